//! The common cases of the common functions, on whole arrays.
//!
//! The body that takes one row defines a function. A kernel here gives `None` for any case that it does not know, and
//! for a batch in which a row would fail, so it needs no errors of its own.

mod collections;
mod dates;
mod numbers;
mod texts;

use datafusion::arrow::array::{Array, ArrayRef};
use lakebinder_sql_syntax::Type;

pub(crate) use self::dates::cast as cast_dates;
pub(super) use self::dates::resolution;
use super::Lambda;
use crate::kernel::Operand;
use crate::types::Value;
use crate::types::arrays::Reader;

/// A function's arguments for a batch of rows.
#[derive(Clone, Copy)]
pub(super) struct Batch<'a> {
    /// The names of its definition.
    pub names: &'a str,
    pub operands: &'a [Operand],
    pub types: &'a [Type],
    pub result: &'a Type,
    pub lambdas: &'a [Lambda],
    pub rows: usize,
}

impl<'a> Batch<'a> {
    pub fn run(self) -> Option<ArrayRef> {
        texts::run(self)
            .or_else(|| dates::run(self))
            .or_else(|| numbers::run(self))
            .or_else(|| collections::run(self))
    }

    /// An argument that is not a constant.
    fn column(self, position: usize) -> Option<&'a ArrayRef> {
        self.operands.get(position).filter(|it| !it.is_constant).map(|it| &it.array)
    }

    /// An argument that is a constant, and not NULL.
    fn constant(self, position: usize) -> Option<Value<'a>> {
        let (kind, operand) = (self.types.get(position)?, &self.operands[position]);
        (operand.is_constant && operand.array.is_valid(0))
            .then(|| Reader::new(&operand.array, kind).get(0))
    }

    /// As [`Self::constant`], for an argument that may be left out.
    fn constant_or(self, position: usize, default: impl Into<Value<'a>>) -> Option<Value<'a>> {
        if position < self.types.len() { self.constant(position) } else { Some(default.into()) }
    }
}
