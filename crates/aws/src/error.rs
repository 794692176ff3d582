//! AWS's errors, in its JSON and query protocols.

use http::StatusCode;
use lakebinder_model::{Error, ErrorKind};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Protocol {
    Json,
    Query,
}

impl Protocol {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Json => "application/x-amz-json-1.1",
            Self::Query => "text/xml",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Code {
    Catalog(ErrorKind),
    Validation,
    Serialization,
    UnknownOperation,
    MissingSignature,
    IncompleteSignature,
    WrongSignature,
    UnknownKey,
    Throttling,
    RequestTimeout,
}

#[derive(Debug)]
pub(crate) struct AwsError {
    pub code: Code,
    pub message: String,
    /// For the log alone.
    pub detail: Option<String>,
}

impl Code {
    /// The name in the JSON protocol.
    pub fn name(self) -> &'static str {
        match self {
            Self::Catalog(ErrorKind::NotFound) => "EntityNotFoundException",
            Self::Catalog(ErrorKind::AlreadyExists) => "AlreadyExistsException",
            Self::Catalog(ErrorKind::InvalidInput | ErrorKind::Unsupported) => {
                "InvalidInputException"
            }
            Self::Catalog(ErrorKind::InvalidState) => "InvalidStateException",
            Self::Catalog(ErrorKind::StaleVersion | ErrorKind::Contention) => {
                "ConcurrentModificationException"
            }
            Self::Catalog(ErrorKind::AccessDenied) => "AccessDeniedException",
            Self::Catalog(ErrorKind::LimitExceeded | ErrorKind::StorageFull) => {
                "ResourceNumberLimitExceededException"
            }
            Self::Catalog(ErrorKind::OutcomeUnknown | ErrorKind::Internal) => {
                "InternalServiceException"
            }
            // Every SDK retries this. A 5xx would make Iceberg take a failed commit for an unknown one.
            Self::Catalog(ErrorKind::Unavailable | ErrorKind::Busy) | Self::Throttling => {
                "ThrottlingException"
            }
            Self::Validation => "ValidationException",
            Self::Serialization => "SerializationException",
            Self::UnknownOperation => "UnknownOperationException",
            Self::MissingSignature => "MissingAuthenticationTokenException",
            Self::IncompleteSignature => "IncompleteSignatureException",
            Self::WrongSignature => "InvalidSignatureException",
            Self::UnknownKey => "UnrecognizedClientException",
            Self::RequestTimeout => "RequestTimeoutException",
        }
    }

    pub fn name_and_status(self, protocol: Protocol) -> (&'static str, StatusCode) {
        match (protocol, self) {
            (_, Self::Catalog(ErrorKind::OutcomeUnknown | ErrorKind::Internal)) => {
                (self.name(), StatusCode::INTERNAL_SERVER_ERROR)
            }
            (Protocol::Json, _) => (self.name(), StatusCode::BAD_REQUEST),
            (Protocol::Query, Self::MissingSignature) => {
                ("MissingAuthenticationToken", StatusCode::FORBIDDEN)
            }
            (Protocol::Query, Self::WrongSignature) => {
                ("SignatureDoesNotMatch", StatusCode::FORBIDDEN)
            }
            (Protocol::Query, Self::UnknownKey) => ("InvalidClientTokenId", StatusCode::FORBIDDEN),
            (Protocol::Query, Self::UnknownOperation) => ("InvalidAction", StatusCode::BAD_REQUEST),
            (Protocol::Query, _) => {
                (self.name().trim_end_matches("Exception"), StatusCode::BAD_REQUEST)
            }
        }
    }

    pub fn because(self, message: impl Into<String>) -> AwsError {
        AwsError { code: self, message: message.into(), detail: None }
    }
}

impl From<Error> for AwsError {
    fn from(error: Error) -> Self {
        use ErrorKind::{Internal, OutcomeUnknown, StorageFull, Unavailable};
        let is_ours = matches!(error.kind(), Internal | OutcomeUnknown | StorageFull | Unavailable);
        Self {
            detail: is_ours.then(|| error.for_log()),
            ..Code::Catalog(error.kind()).because(error.message())
        }
    }
}

impl AwsError {
    pub fn body(&self, protocol: Protocol, request_id: &str) -> Vec<u8> {
        let (name, status) = self.code.name_and_status(protocol);
        let mut message = self.message.clone();
        if status.is_server_error() {
            message += &format!(" The server's log has the cause, under request {request_id}.");
        }
        match protocol {
            Protocol::Json => serde_json::json!({ "__type": name, "Message": message }).to_string(),
            Protocol::Query => format!(
                "<ErrorResponse><Error><Type>{}</Type><Code>{name}</Code><Message>{}</Message></Error>\
                 <RequestId>{request_id}</RequestId></ErrorResponse>",
                if status.is_server_error() { "Receiver" } else { "Sender" },
                xml_text(&message)
            ),
        }
        .into_bytes()
    }
}

pub(crate) fn xml_text(text: &str) -> String {
    let is_illegal =
        |character: char| character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}');
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace(is_illegal, "\u{fffd}")
}
