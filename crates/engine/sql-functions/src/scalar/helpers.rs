//! The functions that only the planner calls. They have no signature, and see NULLs.

use lakebinder_sql_syntax::{ErrorCode, Result, Type, bad_argument};
use serde::{Deserialize, Serialize};

use super::collections::{sorted, zipped};
use super::{Body, Call, RowFunction, Run, format, redshift};
use crate::hashes::checksum_term;
use crate::kernel::{KernelCall, Operation, TypedExpr};
use crate::types::Value;

/// Where `listagg` truncates, as in Trino.
const MAX_LIST_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Helper {
    Array,
    Row,
    Format,
    IsDistinct,
    /// An array of as many NULLs as its argument says.
    Copies,
    ZipWithOrdinality,
    NullIfEmpty,
    /// The one item of the rows of a scalar subquery.
    Only,
    /// Fails where a cast would cut text to the length that its second argument gives.
    Fitting,
    /// From an interval to its number of units, and back.
    Length,
    Interval,
    ToMap,
    MostFrequent,
    ChecksumTerm,
    /// From the sum of the terms.
    Checksum,
    /// Takes the values, the separator, the filler, and whether to count what is left out.
    TruncatedList,
    /// The values of the pairs that have the least or the greatest keys.
    Extremes,
    /// Takes a row's rank, and the number of rows.
    PercentRank,
    /// Takes a row's number, the number of rows, and the number of buckets.
    Ntile,
    /// Redshift's casts. The second argument of each is the session's zone.
    FromText,
    ToText,
    FromSuper,
    ToSuper,
}

impl Helper {
    /// The caller has checked the arguments.
    pub fn call(self, arguments: Vec<TypedExpr>, result: Type) -> TypedExpr {
        let function = RowFunction { body: Body::Helper(self), lambdas: Vec::new() };
        // DataFusion tells two results apart by their names.
        let name = match self {
            Self::FromText | Self::FromSuper => format!("{}<{result}>", self.definition().0),
            _ => self.definition().0.to_owned(),
        };
        KernelCall::new(name, arguments, result).of(Operation::Function(function))
    }

    pub(super) fn definition(self) -> (&'static str, Run) {
        match self {
            Self::Array => ("array", |c| Ok(c.values.iter().collect())),
            Self::Row => ("row", |c| Ok(c.values.iter().collect())),
            Self::Format => ("format", format::format),
            Self::IsDistinct => ("is_distinct", |c| Ok((c.value(0) != c.value(1)).into())),
            Self::Copies => ("copies", |c| Ok(vec![Value::Null; c.int(0).max(0) as usize].into())),
            Self::ZipWithOrdinality => ("zip_with_ordinality", |c| {
                let rows = zipped(c.values).into_iter().zip(1_i64..);
                Ok(rows.map(|(items, number)| [items, vec![number.into()]].concat()).collect())
            }),
            Self::NullIfEmpty => ("null_if_empty", |c| {
                Ok(Some(c.value(0)).filter(|it| !it.list().is_empty()).into())
            }),
            Self::Only => ("only", |c| match c.list(0) {
                [_, _, ..] => {
                    ErrorCode::SubqueryRows.err("Scalar sub-query has returned multiple rows")
                }
                rows => Ok(rows.first().into()),
            }),
            Self::Fitting => ("fitting", fitting),
            Self::Length => ("length", |c| Ok(c.value(0).into())),
            Self::Interval => ("interval", |c| Ok(c.value(0).into())),
            // The last entry of a key stays in a map, and Trino keeps the first.
            Self::ToMap => ("to_map", |c| {
                Ok((!c.value(0).is_null())
                    .then(|| c.list(0).iter().rev().collect::<Value<'_>>())
                    .into())
            }),
            Self::MostFrequent => ("most_frequent", most_frequent),
            Self::ChecksumTerm => {
                ("checksum_term", |c| Ok(checksum_term(c.value(0), &c.types[0]).into()))
            }
            Self::Checksum => ("checksum", |c| {
                Ok((!c.value(0).is_null()).then(|| c.int(0).to_le_bytes().to_vec()).into())
            }),
            Self::TruncatedList => ("truncated_list", truncated_list),
            Self::Extremes => ("extremes", extremes),
            Self::PercentRank => ("percent_rank", |c| {
                Ok(Value::Double((c.int(0) - 1) as f64 / (c.int(1) - 1).max(1) as f64))
            }),
            Self::Ntile => ("ntile", ntile),
            Self::FromText => ("from_text", redshift::from_text),
            Self::ToText => ("to_text", redshift::as_text),
            Self::FromSuper => ("from_super", redshift::from_super),
            Self::ToSuper => ("to_super", redshift::as_super),
        }
    }
}

fn fitting<'a>(c: &'a Call<'a>) -> Result<Value<'a>> {
    match c.text(0).trim_end_matches(' ').chars().count() as i64 > c.int(1) {
        true => ErrorCode::InvalidCast.err(format!(
            "Cannot truncate non-space characters to a length of {} on INSERT",
            c.int(1)
        )),
        false => Ok(c.value(0).into()),
    }
}

fn most_frequent<'a>(c: &'a Call<'a>) -> Result<Value<'a>> {
    let mut entries: Vec<_> = c.list(0).iter().collect();
    entries.sort_by_key(|entry| -entry.at(1).int());
    Ok((!entries.is_empty())
        .then(|| entries.into_iter().take(c.int(1) as usize).collect::<Value<'_>>())
        .into())
}

fn truncated_list<'a>(c: &'a Call<'a>) -> Result<Value<'a>> {
    let (all, mut bytes) = (c.list(0), 0);
    let fits = |it: &&str| {
        bytes += it.len() + c.text(1).len();
        bytes <= MAX_LIST_BYTES + c.text(1).len()
    };
    let mut parts = Vec::from_iter(all.iter().map(Value::text).take_while(fits).map(String::from));
    match all.len() - parts.len() {
        0 => {}
        left if c.value(3).is_true() => parts.push(format!("{}({left})", c.text(2))),
        _ => parts.push(c.text(2).to_owned()),
    }
    Ok((!all.is_empty()).then(|| parts.join(c.text(1))).into())
}

/// Takes the pairs, how many to keep, and whether to keep the greatest.
fn extremes<'a>(c: &'a Call<'a>) -> Result<Value<'a>> {
    let mut pairs = sorted(c.list(0));
    if c.value(2).is_true() {
        pairs.reverse();
    }
    match c.int(1) {
        _ if pairs.is_empty() => Ok(Value::Null),
        count @ 1.. => Ok(pairs.into_iter().take(count as usize).map(|pair| pair.at(1)).collect()),
        _ => bad_argument("The number of values to keep must be positive"),
    }
}

/// The first buckets have one row more than the others.
fn ntile<'a>(c: &'a Call<'a>) -> Result<Value<'a>> {
    let (row, size, larger) = (c.int(0) - 1, c.int(1) / c.int(2), c.int(1) % c.int(2));
    Ok((1 + if row < larger * (size + 1) { row / (size + 1) } else { (row - larger) / size })
        .into())
}
