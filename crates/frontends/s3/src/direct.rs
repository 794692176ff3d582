//! The calls that bypass `s3s`: it lacks some of them, and it would refuse the newer elements of others.

use http::request::Parts;
use http::{Method, Response, StatusCode};
use lakebinder_lake::objects::{ObjectError, Outcome};
use percent_encoding::percent_decode_str;

use crate::call::{Call, query_of};
use crate::settings::{self, Setting};
use crate::{attributes, control, tagging};

pub(crate) type XmlReply = Outcome<Response<s3s::Body>>;

pub(crate) struct Route {
    pub operation: &'static str,
    pub bucket: String,
    pub key: Option<String>,
    handler: Handler,
}

enum Handler {
    Setting(&'static Setting),
    ObjectTags,
    ObjectAttributes,
    ResourceTags,
}

/// An empty document is S3's 204.
pub(crate) fn xml(document: String) -> XmlReply {
    let reply = match document.is_empty() {
        true => Response::builder().status(StatusCode::NO_CONTENT),
        false => Response::builder().header("content-type", "application/xml"),
    };
    reply.body(document.into()).map_err(|it| ObjectError::new("InternalError", it.to_string()))
}

/// S3 answers most puts with 200, and no body.
pub(crate) fn done() -> XmlReply {
    Ok(Response::new(s3s::Body::empty()))
}

impl Route {
    pub fn of(head: &Parts) -> Option<Self> {
        let path = percent_decode_str(head.uri.path()).decode_utf8().ok()?;
        let verb = [Method::GET, Method::PUT, Method::DELETE, Method::POST]
            .iter()
            .position(|it| *it == head.method)?;
        let route = |operations: &[&'static str], bucket: &str, key: Option<&str>, handler| {
            let operation = *operations.get(verb).filter(|it| !it.is_empty())?;
            Some(Self { operation, bucket: bucket.into(), key: key.map(str::to_owned), handler })
        };
        if control::is_request(head) {
            return route(
                &control::OPERATIONS,
                control::bucket(&path)?,
                None,
                Handler::ResourceTags,
            );
        }
        let (path, query) = (path.strip_prefix('/')?, query_of(&head.uri));
        let has = |name: &str| query.iter().any(|it| it.0 == name);
        match path.split_once('/').unwrap_or((path, "")) {
            ("", _) => None,
            (bucket, "") => {
                let setting = settings::ALL.iter().find(|it| has(it.name))?;
                route(&setting.operations, bucket, None, Handler::Setting(setting))
            }
            (bucket, key) if has("tagging") => {
                route(&tagging::OPERATIONS, bucket, Some(key), Handler::ObjectTags)
            }
            (bucket, key) if has("attributes") => {
                route(&["GetObjectAttributes"], bucket, Some(key), Handler::ObjectAttributes)
            }
            _ => None,
        }
    }

    pub async fn answer(&self, call: &Call, method: &Method) -> XmlReply {
        let (bucket, key) = (self.bucket.as_str(), self.key.as_deref().unwrap_or_default());
        match self.handler {
            Handler::Setting(setting) => setting.answer(call, method, bucket).await,
            Handler::ObjectTags => tagging::answer(call, method, bucket, key).await,
            Handler::ObjectAttributes => attributes::get(call, bucket, key).await,
            Handler::ResourceTags => control::answer(call, method, bucket).await,
        }
    }
}
