//! Thrift's binary protocol. A request is measured as it arrives, and only then taken apart.

mod incoming;
mod reading;
mod writing;

pub(crate) use incoming::{Budget, Incoming, Message};
pub(crate) use reading::{Fields, Get, Source};
pub(crate) use writing::{Binary, Put, Record, put_field, put_fields, record};

const STOP: u8 = 0;
const BOOL: u8 = 2;
const BYTE: u8 = 3;
const DOUBLE: u8 = 4;
const I16: u8 = 6;
const I32: u8 = 8;
const I64: u8 = 10;
const STRING: u8 = 11;
pub(crate) const STRUCT: u8 = 12;
const MAP: u8 = 13;
const SET: u8 = 14;
const LIST: u8 = 15;

const VERSION: [u8; 3] = [0x80, 1, 0];
pub(crate) const CALL: u8 = 1;
pub(crate) const REPLY: u8 = 2;
pub(crate) const EXCEPTION: u8 = 3;
const ONE_WAY: u8 = 4;

#[cfg(test)]
mod tests;
