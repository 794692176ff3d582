//! Steps through Thrift's compact encoding without allocating.
//!
//! The `parquet` crate cannot say where a schema's bytes end, and trusts the counts in them.

use crate::binary::{Parsed, take_varint, take_zigzag};

pub(crate) const TRUE: u8 = 1;
const FALSE: u8 = 2;
pub(crate) const BYTE: u8 = 3;
const I16: u8 = 4;
pub(crate) const I32: u8 = 5;
pub(crate) const I64: u8 = 6;
const DOUBLE: u8 = 7;
pub(crate) const BINARY: u8 = 8;
pub(crate) const LIST: u8 = 9;
const SET: u8 = 10;
pub(crate) const STRUCT: u8 = 12;

const MAX_NESTING: u8 = 16;

/// The bytes that are still to be read.
pub(crate) struct Thrift<'a>(pub &'a [u8]);

#[cold]
fn corrupt() -> String {
    "its metadata is corrupt".into()
}

impl<'a> Thrift<'a> {
    pub fn byte(&mut self) -> Parsed<u8> {
        self.0.split_off_first().copied().ok_or_else(corrupt)
    }

    pub fn integer(&mut self) -> Parsed<i64> {
        take_zigzag(&mut self.0).ok_or_else(corrupt)
    }

    fn length(&mut self) -> Parsed<usize> {
        let length = take_varint(&mut self.0).filter(|&length| length <= self.0.len() as u64);
        length.map(|length| length as usize).ok_or_else(corrupt)
    }

    pub fn binary(&mut self) -> Parsed<&'a [u8]> {
        let length = self.length()?;
        self.0.split_off(..length).ok_or_else(corrupt)
    }

    /// The number of items, and their type.
    pub fn list(&mut self) -> Parsed<(usize, u8)> {
        let header = self.byte()?;
        let count = if header >> 4 == 15 { self.length()? } else { usize::from(header >> 4) };
        Ok((count, header & 15))
    }

    /// The id and type of the field after the one with `id`, or `None` at the struct's end.
    pub fn field(&mut self, id: &mut i64) -> Parsed<Option<(i64, u8)>> {
        let header = self.byte()?;
        *id = match header >> 4 {
            _ if header == 0 => return Ok(None),
            0 => self.integer()?,
            step => id.wrapping_add(step.into()),
        };
        Ok(Some((*id, header & 15)))
    }

    /// Reads a struct. `each` must read or skip the field whose id and type it is given.
    pub fn fields(&mut self, mut each: impl FnMut(&mut Self, i64, u8) -> Parsed<()>) -> Parsed<()> {
        let mut last = 0;
        while let Some((id, kind)) = self.field(&mut last)? {
            each(self, id, kind)?;
        }
        Ok(())
    }

    pub fn skip(&mut self, kind: u8) -> Parsed<()> {
        self.skip_within(kind, MAX_NESTING)
    }

    fn skip_within(&mut self, kind: u8, levels: u8) -> Parsed<()> {
        match kind {
            TRUE | FALSE => Ok(()),
            BYTE => self.byte().map(drop),
            I16 | I32 | I64 => self.integer().map(drop),
            DOUBLE => self.0.split_off(..8).map(drop).ok_or_else(corrupt),
            BINARY => self.binary().map(drop),
            LIST | SET if levels > 0 => {
                let (count, item) = self.list()?;
                // Only in a list does a boolean take a byte of its own.
                let item = if matches!(item, TRUE | FALSE) { BYTE } else { item };
                (0..count).try_for_each(|_| self.skip_within(item, levels - 1))
            }
            STRUCT if levels > 0 => self.fields(|rest, _, kind| rest.skip_within(kind, levels - 1)),
            _ => Err(corrupt()),
        }
    }
}
