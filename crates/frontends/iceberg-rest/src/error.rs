//! Failures under the types and statuses of Iceberg's specification.

use http::StatusCode;
use lakebinder_http::{Failure, Rejection, cause_for_log};
use lakebinder_model::{Error, ErrorKind, ErrorObject};
use serde_json::json;

use crate::routes::Route;

pub(crate) enum RestError {
    Rejected(Rejection),
    UnknownRoute(String),
    /// The code, the status and the description of an error of the token endpoint.
    OAuth(&'static str, u16, String),
}

impl<T: Into<Rejection>> From<T> for RestError {
    fn from(error: T) -> Self {
        Self::Rejected(error.into())
    }
}

impl RestError {
    pub fn failure(&self, route: Option<&Route>) -> Failure {
        use Rejection::*;
        let ((name, status), message, cause) = match self {
            Self::Rejected(Catalog(error)) => {
                (type_and_status(error, route), error.message(), cause_for_log(error))
            }
            Self::Rejected(
                MissingSignature(why) | IncompleteSignature(why) | WrongSignature(why),
            ) => (("NotAuthorizedException", 401), &**why, None),
            Self::Rejected(BodyTooLarge(why) | BodyTruncated(why)) => {
                (("BadRequestException", 400), &**why, None)
            }
            Self::Rejected(Timeout(why)) => (("RequestTimeoutException", 400), &**why, None),
            Self::Rejected(Throttled(why)) => (("SlowDownException", 429), &**why, None),
            Self::UnknownRoute(why) => (("UnsupportedOperationException", 406), &**why, None),
            Self::OAuth(name, status, why) => ((*name, *status), &**why, None),
        };
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST);
        Failure {
            name,
            status,
            message: message.into(),
            is_denial: status == StatusCode::FORBIDDEN,
            cause,
        }
    }

    pub fn body(&self, Failure { name, status, message, .. }: &Failure) -> String {
        match self {
            Self::OAuth(..) => json!({ "error": name, "error_description": message }),
            _ => json!({ "error": { "type": name, "code": status.as_u16(), "message": message } }),
        }
        .to_string()
    }
}

/// A client treats any 5xx after a commit as "state unknown", so a write gets one only if that is true.
fn type_and_status(error: &Error, route: Option<&Route>) -> (&'static str, u16) {
    use ErrorKind::*;
    let is_read =
        route.is_none_or(|it| matches!(it.method, "GET" | "HEAD") || it.path.ends_with("/sign"));
    let path = route.map_or("", |route| route.path);
    match error.kind() {
        NotFound if error.object() == Some(ErrorObject::Database) => {
            ("NoSuchNamespaceException", 404)
        }
        NotFound if path.contains("view") => ("NoSuchViewException", 404),
        NotFound if path.contains("table") || path.contains("commit") => {
            ("NoSuchTableException", 404)
        }
        NotFound => ("NoSuchNamespaceException", 404),
        AlreadyExists => ("AlreadyExistsException", 409),
        StaleVersion | Contention => ("CommitFailedException", 409),
        InvalidState if path == "namespaces/{namespace}" => ("NamespaceNotEmptyException", 409),
        InvalidState if path.ends_with("properties") => ("UnprocessableEntityException", 422),
        AccessDenied | UnsupportedPermissionType => ("ForbiddenException", 403),
        Unauthenticated | SessionExpired => ("NotAuthorizedException", 401),
        Unavailable if is_read => ("ServiceUnavailableException", 503),
        Unavailable | Busy => ("SlowDownException", 429),
        Internal | OutcomeUnknown if is_read => ("InternalServerError", 500),
        OutcomeUnknown => ("CommitStateUnknownException", 500),
        _ => ("BadRequestException", 400),
    }
}
