//! Failures under the types and statuses of Iceberg's specification.

use lakebinder_model::{ErrorKind, ErrorObject};

use super::routes::Route;
use crate::error::{AwsError, Code};

/// A client takes any 5xx after a commit to mean that it may have succeeded. So a change gets one
/// only if that is so.
pub(super) fn in_spec(failure: AwsError, route: Option<&Route>) -> AwsError {
    use ErrorKind::*;
    let is_read =
        route.is_none_or(|it| matches!(it.method, "GET" | "HEAD") || it.path.ends_with("/sign"));
    let path = route.map_or("", |route| route.path);
    let (name, status) = match failure.code {
        Code::Catalog(NotFound) if failure.object == Some(ErrorObject::Database) => {
            ("NoSuchNamespaceException", 404)
        }
        Code::Catalog(NotFound) if path.contains("view") => ("NoSuchViewException", 404),
        Code::Catalog(NotFound) if path.contains("table") || path.contains("commit") => {
            ("NoSuchTableException", 404)
        }
        Code::Catalog(NotFound) => ("NoSuchNamespaceException", 404),
        Code::Catalog(AlreadyExists) => ("AlreadyExistsException", 409),
        Code::Catalog(StaleVersion | Contention) => ("CommitFailedException", 409),
        Code::Catalog(InvalidState) if path == "namespaces/{namespace}" => {
            ("NamespaceNotEmptyException", 409)
        }
        Code::Catalog(InvalidState) if path.ends_with("properties") => {
            ("UnprocessableEntityException", 422)
        }
        Code::Catalog(AccessDenied | EngineTooWeak) => ("ForbiddenException", 403),
        Code::Catalog(Unauthenticated | SessionExpired)
        | Code::MissingSignature
        | Code::IncompleteSignature
        | Code::WrongSignature => ("NotAuthorizedException", 401),
        Code::Catalog(Unavailable) if is_read => ("ServiceUnavailableException", 503),
        Code::Catalog(Unavailable | Busy) | Code::Throttling => ("SlowDownException", 429),
        Code::Catalog(Internal | OutcomeUnknown) if is_read => ("InternalServerError", 500),
        Code::Catalog(OutcomeUnknown) => ("CommitStateUnknownException", 500),
        Code::UnknownOperation => ("UnsupportedOperationException", 406),
        Code::RequestTimeout => return failure,
        _ => ("BadRequestException", 400),
    };
    AwsError { code: Code::Iceberg(name, status), ..failure }
}
