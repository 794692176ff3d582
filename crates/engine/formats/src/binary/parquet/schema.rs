//! A footer's flat list of schema elements, as a tree.

use super::thrift::{BINARY, BYTE, I32, STRUCT, TRUE, Thrift};
use crate::HiveType;
use crate::binary::Parsed;
use crate::binary::columns::{MAX_TYPES, too_deep, too_many_types};

/// A list or a map takes two levels, and the root takes one.
const MAX_LEVELS: usize = 2 * HiveType::MAX_DEPTH + 1;
const OPTIONAL: i64 = 1;
const REPEATED: i64 = 2;

#[derive(Default)]
pub(crate) struct Node<'a> {
    pub name: &'a str,
    /// `None` for a group.
    pub physical: Option<Physical>,
    pub annotation: Option<Annotation>,
    pub is_optional: bool,
    pub is_repeated: bool,
    pub children: Vec<Node<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) enum Physical {
    Boolean,
    Int32,
    Int64,
    Int96,
    Float,
    Double,
    Bytes,
}

/// A logical type, or the older converted type that means the same.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Annotation {
    Text,
    Map,
    List,
    Decimal {
        precision: i64,
        scale: i64,
    },
    Date,
    Timestamp {
        is_nanos: bool,
    },
    Integer {
        bits: u8,
        is_signed: bool,
    },
    Null,
    /// A short description of a type that Hive lacks.
    Unsupported(&'static str),
}

pub(crate) fn parse(schema: &[u8]) -> Parsed<Node<'_>> {
    let mut rest = Thrift(schema);
    let (mut left, kind) = rest.list()?;
    if left > MAX_TYPES {
        return Err(too_many_types());
    }
    let root = node(&mut rest, &mut left, 0)?;
    if left > 0 || kind != STRUCT {
        return Err("its schema is not one tree".into());
    }
    Ok(root)
}

fn node<'a>(rest: &mut Thrift<'a>, left: &mut usize, level: usize) -> Parsed<Node<'a>> {
    if level > MAX_LEVELS {
        return Err(too_deep());
    }
    *left = left.checked_sub(1).ok_or("its schema is cut short")?;
    let mut found = Node::default();
    let (mut children, mut converted, mut precision, mut scale) = (0, None, 0, 0);
    rest.fields(|rest, id, kind| {
        match (id, kind) {
            (1, I32) => found.physical = Some(physical(rest.integer()?)?),
            (3, I32) => {
                let repetition = rest.integer()?;
                found.is_optional = repetition == OPTIONAL;
                found.is_repeated = repetition == REPEATED;
            }
            (4, BINARY) => {
                found.name = str::from_utf8(rest.binary()?).map_err(|_| "a name is not UTF-8")?;
            }
            (5, I32) => children = rest.integer()?,
            (6, I32) => converted = Some(rest.integer()?),
            (7, I32) => scale = rest.integer()?,
            (8, I32) => precision = rest.integer()?,
            (10, STRUCT) => found.annotation = logical_type(rest)?,
            _ => rest.skip(kind)?,
        }
        Ok(())
    })?;
    found.annotation = found.annotation.or_else(|| converted_type(converted?, precision, scale));
    for _ in 0..children {
        found.physical = None;
        found.children.push(node(rest, left, level + 1)?);
    }
    Ok(found)
}

fn physical(code: i64) -> Parsed<Physical> {
    Ok(match code {
        0 => Physical::Boolean,
        1 => Physical::Int32,
        2 => Physical::Int64,
        3 => Physical::Int96,
        4 => Physical::Float,
        5 => Physical::Double,
        6 | 7 => Physical::Bytes,
        _ => return Err(format!("it has the unknown physical type {code}")),
    })
}

fn converted_type(code: i64, precision: i64, scale: i64) -> Option<Annotation> {
    Some(match code {
        0 | 4 | 19 => Annotation::Text,
        1 | 2 => Annotation::Map,
        3 => Annotation::List,
        5 => Annotation::Decimal { precision, scale },
        6 => Annotation::Date,
        7 | 8 => Annotation::Unsupported("times of day"),
        9 | 10 => Annotation::Timestamp { is_nanos: false },
        11..=14 => Annotation::Integer { bits: 8 << (code - 11), is_signed: false },
        15..=18 => Annotation::Integer { bits: 8 << (code - 15), is_signed: true },
        21 => Annotation::Unsupported("intervals"),
        _ => return None,
    })
}

fn logical_type(rest: &mut Thrift) -> Parsed<Option<Annotation>> {
    let mut annotation = None;
    rest.fields(|rest, member, kind| {
        if kind != STRUCT {
            return rest.skip(kind);
        }
        let (mut precision, mut scale, mut bits) = (0, 0, 0);
        let (mut is_signed, mut is_nanos) = (false, false);
        rest.fields(|rest, id, kind| {
            match (member, id, kind) {
                (5, 1, I32) => scale = rest.integer()?,
                (5, 2, I32) => precision = rest.integer()?,
                (8, 2, STRUCT) => rest.fields(|rest, unit, kind| {
                    is_nanos = unit == 3;
                    rest.skip(kind)
                })?,
                (10, 1, BYTE) => bits = rest.byte()?,
                (10, 2, TRUE) => is_signed = true,
                _ => rest.skip(kind)?,
            }
            Ok(())
        })?;
        annotation = match member {
            1 | 4 | 12 => Some(Annotation::Text),
            2 => Some(Annotation::Map),
            3 => Some(Annotation::List),
            5 => Some(Annotation::Decimal { precision, scale }),
            6 => Some(Annotation::Date),
            7 => Some(Annotation::Unsupported("times of day")),
            8 => Some(Annotation::Timestamp { is_nanos }),
            10 => Some(Annotation::Integer { bits, is_signed }),
            11 => Some(Annotation::Null),
            14 => Some(Annotation::Unsupported("UUIDs")),
            15 => Some(Annotation::Unsupported("16-bit floats")),
            16 => Some(Annotation::Unsupported("variants")),
            17 | 18 => Some(Annotation::Unsupported("geometries")),
            _ => None,
        };
        Ok(())
    })?;
    Ok(annotation)
}
