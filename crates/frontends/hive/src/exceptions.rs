//! A failure as one of the exceptions that its method declares. All of Hive's have just a message.

use lakebinder_model::{Error, ErrorKind};

use crate::thrift::{EXCEPTION, REPLY, Record, record};

pub(crate) const UNKNOWN_METHOD: i32 = 1;
const INTERNAL_ERROR: i32 = 6;
pub(crate) const PROTOCOL_ERROR: i32 = 7;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Exception {
    AlreadyExists,
    InvalidInput,
    InvalidObject,
    InvalidOperation,
    Meta,
    NoSuchLock,
    NoSuchObject,
    UnknownTable,
    /// One that is declared, and never thrown here.
    Unused,
}

/// A `TApplicationException`, which every method can throw.
pub(crate) fn application_exception(kind: i32, message: &str) -> (u8, Record) {
    (EXCEPTION, record![1 => message, 2 => kind])
}

/// `declared` is in the order of the result's fields.
pub(crate) fn exception(error: &Error, declared: &[Exception]) -> (u8, Record) {
    use Exception::*;
    let fitting: &[_] = match error.kind() {
        ErrorKind::NotFound => {
            &[NoSuchObject, NoSuchLock, UnknownTable, InvalidObject, InvalidOperation]
        }
        ErrorKind::AlreadyExists => &[AlreadyExists, InvalidOperation],
        ErrorKind::InvalidInput => &[InvalidInput, InvalidObject, InvalidOperation],
        ErrorKind::InvalidState => &[InvalidOperation],
        _ => &[],
    };
    let id_of = |wanted| (1_i16..).zip(declared).find(|(_, it)| *it == wanted).map(|(id, _)| id);
    match fitting.iter().chain([&Meta]).find_map(id_of) {
        Some(id) => (REPLY, record![id => record![1 => error.message()]]),
        None => application_exception(INTERNAL_ERROR, error.message()),
    }
}

/// What Hive refuses with a `MetaException`, whatever else the method declares.
pub(crate) fn meta(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unsupported, message)
}
