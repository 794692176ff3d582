//! The values that a client binds. Each becomes a constant in the syntax tree, and never a part of the text.

use lakebinder_sql_syntax::ast::{Expr, ExprKind};
use lakebinder_sql_syntax::redshift::{PgType, bytea_as_hex};
use lakebinder_sql_syntax::{ErrorCode, Position, Result, Type};

use crate::binary::{self, UUID};
use crate::wire::utf8;

const START: Position = Position { line: 1, column: 1 };
const MAX_DIGITS: i64 = 38;

/// Whether each value is binary. One code stands for all values, and none for text.
pub(crate) struct Formats(Vec<i16>);

impl Formats {
    pub const TEXT: Self = Self(Vec::new());

    pub fn new(codes: Vec<i16>) -> Result<Self> {
        match codes.iter().find(|it| !matches!(it, 0 | 1)) {
            Some(other) => ErrorCode::Protocol.err(format!("unsupported format code: {other}")),
            None => Ok(Self(codes)),
        }
    }

    pub fn check_count(&self, values: usize) -> Result<()> {
        match self.0.len() {
            count if count <= 1 || count == values => Ok(()),
            count => ErrorCode::Protocol
                .err(format!("bind message has {count} formats for {values} values")),
        }
    }

    pub fn is_binary(&self, at: usize) -> bool {
        self.0.get(at).or(self.0.first()) == Some(&1)
    }
}

/// A type that Redshift lacks counts as none, so that its text becomes whatever it meets.
pub(crate) fn declared_type(oid: u32) -> Option<Type> {
    let array = || PgType::in_array(oid).map(|item| Type::Array(item.sql_type().into()));
    PgType::with_oid(oid)
        .map(PgType::sql_type)
        .or_else(array)
        .or((oid == UUID).then_some(Type::TEXT))
}

/// `binary_oid` is given for a binary value.
pub(crate) fn literal(
    bytes: Option<&[u8]>,
    kind: Option<&Type>,
    binary_oid: Option<u32>,
) -> Result<Expr> {
    let text = bytes
        .map(|it| {
            binary_oid.map_or_else(|| utf8(it).map(String::from), |oid| binary::to_text(it, oid))
        })
        .transpose()?;
    let text = text
        .map(|it| if kind == Some(&Type::Binary) { bytea_as_hex(&it) } else { Ok(it) })
        .transpose()?;
    let to = match (kind, &text) {
        (Some(Type::Decimal(..)), Some(text)) => Some(decimal_for([text.as_str()])),
        (Some(Type::Array(item)), Some(text)) if matches!(**item, Type::Decimal(..)) => {
            Some(Type::Array(decimal_for(text.split(['{', ',', '"', '}'])).into()))
        }
        // A length or a precision is the column's to enforce.
        (Some(kind), _) => Some(kind)
            .filter(|it| !it.is_text() || text.is_none())
            .map(|it| if it.is_text() { Type::TEXT } else { it.clone() }),
        (None, _) => None,
    };
    let value = text.map_or(ExprKind::Null, ExprKind::Text).at(START);
    Ok(match to {
        Some(to) => ExprKind::Cast { value, to, is_try: false }.at(START),
        None => value,
    })
}

/// The narrowest type that holds these numbers whole, or else their first 38 digits.
fn decimal_for<'a>(texts: impl IntoIterator<Item = &'a str>) -> Type {
    let digits = |text: &str| {
        let (number, exponent) = text.trim().split_once(['e', 'E']).unwrap_or((text.trim(), "0"));
        let (whole, fraction) = number
            .trim_start_matches(['+', '-', '0'])
            .split_once('.')
            .unwrap_or((number.trim_start_matches(['+', '-', '0']), ""));
        let exponent = i64::from(exponent.parse::<i32>().unwrap_or(0));
        (whole.len() as i64 + exponent, fraction.len() as i64 - exponent)
    };
    let (whole, scale) =
        texts.into_iter().map(digits).fold((0, 0), |most, it| (most.0.max(it.0), most.1.max(it.1)));
    let whole = whole.min(MAX_DIGITS);
    let scale = scale.min(MAX_DIGITS - whole);
    Type::Decimal((whole + scale).max(1) as u8, scale as u8)
}
