use lakebinder_model::{Error, ErrorKind};
use lakebinder_sigv4::Flaw;

/// Why a request did not reach its handler. Each API gives these its own names and statuses.
#[derive(Debug)]
pub enum Rejection {
    Catalog(Error),
    MissingSignature(String),
    IncompleteSignature(String),
    WrongSignature(String),
    BodyTooLarge(String),
    BodyBrokeOff(String),
    Timeout(String),
    Throttled(String),
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        Self::Catalog(error)
    }
}

impl From<Flaw> for Rejection {
    fn from(flaw: Flaw) -> Self {
        match flaw {
            Flaw::Incomplete(why) => Self::IncompleteSignature(why),
            Flaw::Skewed(why) | Flaw::Expired(why) | Flaw::Wrong(why) => Self::WrongSignature(why),
        }
    }
}

/// `None` unless the trouble is the server's own.
pub fn cause_for_log(error: &Error) -> Option<String> {
    use ErrorKind::{Internal, OutcomeUnknown, StorageFull, Unavailable};
    matches!(error.kind(), Internal | OutcomeUnknown | StorageFull | Unavailable)
        .then(|| error.for_log())
}
