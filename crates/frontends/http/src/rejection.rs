use lakebinder_model::{Error, ErrorKind};
use lakebinder_sigv4::SignatureError;

/// Why a request did not reach its handler. Each API gives these its own names and statuses.
#[derive(Debug)]
pub enum Rejection {
    Catalog(Error),
    MissingSignature(String),
    IncompleteSignature(String),
    WrongSignature(String),
    BodyTooLarge(String),
    BodyTruncated(String),
    Timeout(String),
    Throttled(String),
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        Self::Catalog(error)
    }
}

impl From<SignatureError> for Rejection {
    fn from(error: SignatureError) -> Self {
        match error {
            SignatureError::Incomplete(why) => Self::IncompleteSignature(why),
            SignatureError::Skewed(why)
            | SignatureError::Expired(why)
            | SignatureError::Wrong(why) => Self::WrongSignature(why),
        }
    }
}

/// The cause to log. `None` unless the error is on the server's side.
pub fn cause_for_log(error: &Error) -> Option<String> {
    use ErrorKind::{Internal, OutcomeUnknown, StorageFull, Unavailable};
    matches!(error.kind(), Internal | OutcomeUnknown | StorageFull | Unavailable)
        .then(|| error.for_log())
}
