//! What the server said when it refused a call or failed a query.

use std::fmt;

/// A refused call, or a failed query.
#[derive(Debug, Clone, PartialEq)]
pub struct ApiError {
    /// The HTTP status. It is 200 for a query that was accepted and then failed.
    pub status: u16,
    /// The protocol's name for the error, such as `EntityNotFoundException` or `COLUMN_NOT_FOUND`.
    pub code: String,
    /// The explanation for a person.
    pub message: String,
}

impl ApiError {
    /// Panics unless the error has this code, and its message contains `text`.
    #[track_caller]
    pub fn assert_is(&self, code: &str, text: &str) {
        let is_it = self.code == code && self.message.contains(text);
        assert!(is_it, "Expected {code} with {text:?}, but got {self}");
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (HTTP {}): {}", self.code, self.status, self.message)
    }
}

impl std::error::Error for ApiError {}
