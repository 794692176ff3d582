//! What the AWS APIs and the Iceberg REST catalog share: SigV4 authentication, limits on bodies, the thread pools
//! that run blocking calls, and each request's line in the log and record in the audit.

mod authenticator;
mod body;
mod exchange;
mod ingress;
mod pool;
mod rejection;
mod signature;

pub use body::{Budget, Held};
pub use exchange::{Exchange, Failure};
pub use ingress::{Cost, Ingress, IngressSettings};
pub use pool::Pool;
pub use rejection::{Rejection, cause_for_log};
pub use signature::{authorization, header};
