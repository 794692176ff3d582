//! The Iceberg REST catalog, at `/iceberg`. A namespace is a database, and the warehouse an account.

mod call;
mod error;
mod namespaces;
mod routes;
mod storage;
mod tables;
mod tokens;
mod views;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use axum::body::Body;
use http::request::Parts;
use lakebinder_model::{Caller, Error, ErrorKind, Principal};

use self::call::Call;
use self::routes::Route;
pub(crate) use self::tokens::Tokens;
use crate::body::Held;
use crate::door::Door;
use crate::error::{AwsError, Code};
use crate::exchange::Exchange;
use crate::operations::Cost;
use crate::sigv4::{authorization, header};

const ROOT: &str = "/iceberg";
const TOKEN_PATH: &str = "/v1/oauth/tokens";
/// It is read before anyone has signed in.
const MOST_TOKEN_REQUEST_BYTES: usize = 16 << 10;

/// The rest of the path, if the request is for this catalog.
pub(crate) fn path_of(head: &Parts) -> Option<&str> {
    head.uri.path().strip_prefix(ROOT).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl Door {
    pub(crate) async fn answer_iceberg(
        &self,
        exchange: &mut Exchange<'_>,
        (head, path): (&Parts, &str),
        body: &mut Body,
    ) -> Result<Held, AwsError> {
        if head.method == "POST" && path == TOKEN_PATH {
            exchange.operation = "GetToken";
            let form =
                self.requests.read_up_to(MOST_TOKEN_REQUEST_BYTES, body, self.body_timeout).await;
            let form = form.map_err(|failure| error::in_spec(failure, None))?;
            return self
                .issue_token(exchange, head, form.as_ref())
                .await
                .map(|it| self.replies.hold(it));
        }
        let found = Route::of(head.method.as_str(), path);
        let route = found.as_ref().ok().map(|found| found.route);
        exchange.operation = route.map_or("-", |route| route.name);
        let answer = async {
            let (principal, key_id, body) = self.sign_in_to_iceberg(head, body).await?;
            let found = found?;
            let caller =
                self.caller(exchange, (principal, key_id.as_deref()), found.route.actions, None);
            self.run_route(
                found.route,
                Call::new(self.backend.iceberg.clone(), caller, found, head, body),
            )
            .await
        };
        answer.await.map_err(|failure| error::in_spec(failure, route))
    }

    /// With the id of the access key, and the body.
    async fn sign_in_to_iceberg(
        &self,
        head: &Parts,
        body: &mut Body,
    ) -> Result<(Principal, Option<String>, Held), AwsError> {
        let sent = header(&head.headers, "authorization").unwrap_or_default();
        let (principal, key_id) = match sent.split_once(' ') {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
                self.bearer(token.trim()).await?
            }
            Some((lakebinder_sigv4::ALGORITHM, _)) => {
                let authorization = authorization(&head.headers)?;
                let claim = self.sign_in.claim(&authorization, head, &self.reads).await?;
                let body = self.requests.read(body, self.body_timeout).await?;
                let principal = self.sign_in.prove(claim, &authorization, head, body.as_ref())?;
                return Ok((principal, Some(authorization.access_key_id.to_owned()), body));
            }
            _ if self.sign_in.keyring.trusts_strangers => (self.sign_in.root(), None),
            _ => {
                return Err(Code::MissingSignature.because(
                    "The request needs a SigV4 signature, or a token from /iceberg/v1/oauth/tokens for an access key's id and secret.",
                ));
            }
        };
        Ok((principal, key_id, self.requests.read(body, self.body_timeout).await?))
    }

    async fn run_route(&self, route: &'static Route, call: Call) -> Result<Held, AwsError> {
        self.replies.check()?;
        // Handing a lookup in SQLite to another thread would take longer than doing it.
        if let Some(at_once) = route.at_once.filter(|_| self.backend.is_embedded())
            && let Some(reply) = at_once(&call)?
        {
            return Ok(self.replies.hold(reply));
        }
        let budget = self.replies.clone();
        let run = move || {
            let unknown = |_| Err(Error::new(ErrorKind::OutcomeUnknown, "The call failed."));
            let reply =
                catch_unwind(AssertUnwindSafe(|| (route.run)(&call))).unwrap_or_else(unknown);
            Ok(budget.hold(reply?))
        };
        self.workers_for(route.cost).run(run).await
    }

    async fn check_signed_in(&self, caller: Caller) -> Result<(), AwsError> {
        let backend = Arc::clone(&self.backend);
        self.workers_for(Cost::Read).run(move || Ok(backend.check_signed_in(&caller)?)).await
    }
}
