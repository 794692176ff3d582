//! One request, as a handler sees it.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use http::HeaderMap;
use lakebinder_catalog::{Catalog, FileAction, Keyring, ObjectCaller, ObjectPermit};
use lakebinder_lake::Lake;
use lakebinder_lake::objects::{Incoming, ObjectError, Objects, Outcome};
use lakebinder_model::{Caller, Error, ObjectName, RequestContext};

use crate::content::{self, Source};
use crate::sign_in::SignedIn;

pub(crate) struct Shared {
    pub keyring: Arc<Keyring>,
    pub lake: Lake,
    pub is_encrypted: bool,
    pub domains: Vec<String>,
}

/// What is known about a request before `s3s` has identified its operation.
pub(crate) struct RequestState {
    pub shared: Arc<Shared>,
    pub headers: HeaderMap,
    /// An authentication error is held until the operation is known, so that the audit log can name it.
    pub signed_in: Outcome<SignedIn>,
    pub request: RequestContext,
    pub source: Mutex<Option<Source>>,
    pub known: OnceLock<(RequestContext, Option<Caller>)>,
    /// The cause of a server-side failure, for the log.
    pub cause: OnceLock<String>,
}

#[derive(Clone)]
pub(crate) struct Call {
    pub state: Arc<RequestState>,
    pub who: ObjectCaller,
    pub query: Vec<(String, String)>,
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub(crate) fn query_of(uri: &http::Uri) -> Vec<(String, String)> {
    form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect()
}

impl Shared {
    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        let shared = Arc::clone(self);
        let outcome = tokio::task::spawn_blocking(move || work(&shared)).await;
        outcome.map_err(|panic| Error::internal("The call failed.").caused_by(panic))?
    }
}

impl Call {
    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.state.headers, name)
    }

    pub fn objects(&self) -> Objects<'_> {
        self.state.shared.lake.objects()
    }

    pub fn region(&self) -> &str {
        self.state.shared.keyring.catalog.region()
    }

    pub async fn with_catalog<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Catalog, &ObjectCaller) -> lakebinder_model::Result<T> + Send + 'static,
    ) -> Outcome<T> {
        let who = self.who.clone();
        self.state.shared.blocking(move |shared| Ok(work(&shared.keyring.catalog, &who)?)).await
    }

    pub async fn permit(
        &self,
        action: FileAction,
        bucket: &str,
        key: &str,
    ) -> Outcome<ObjectPermit> {
        let name = ObjectName::new(bucket, key)?;
        self.with_catalog(move |catalog, who| catalog.s3().permit_object(who, action, name)).await
    }

    /// The request's body.
    pub fn incoming(&self) -> Outcome<Incoming> {
        let source = self.state.source.lock().unwrap_or_else(PoisonError::into_inner).take();
        let source = source
            .ok_or_else(|| ObjectError::new("InvalidRequest", "The request has no content."))?;
        let signer = self.state.signed_in.as_ref().ok().and_then(|it| it.chunk_signer.clone());
        content::incoming(&self.state.headers, signer, source)
    }

    /// Tells the crawlers in event mode. The change stands whether or not they hear of it.
    pub async fn announce<'a>(
        &self,
        action: FileAction,
        changed: impl IntoIterator<Item = &'a ObjectPermit>,
    ) {
        let changed = Vec::from_iter(changed.into_iter().cloned());
        if let Err(error) = self
            .with_catalog(move |catalog, _| {
                catalog.crawlers().note_changed_objects(action, &changed)
            })
            .await
        {
            tracing::warn!(
                cause = error.cause.unwrap_or(error.message),
                "crawlers were not told of a changed object"
            );
        }
    }
}
