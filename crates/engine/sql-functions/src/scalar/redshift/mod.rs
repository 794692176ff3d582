//! The bodies of those of Redshift's functions that Trino has none for. The planner gives them their names.

mod date_formats;
mod dates;
mod json;
mod number_formats;
mod numbers;
mod patterns;
mod strings;
mod supers;

use lakebinder_sql_syntax::Result;

pub(crate) use self::dates::DatePart;
use super::{Call, Definition};
use crate::redshift::{parse_value, to_text, write_json};
use crate::types::Value;
use crate::types::time::Zone;

pub(super) static TABLES: [&[Definition]; 6] =
    [dates::ALL, json::ALL, numbers::ALL, patterns::ALL, strings::ALL, supers::ALL];

/// The session's zone, which the planner passes as its number.
fn zone(c: &Call<'_>, position: usize) -> Zone {
    Zone(c.int(position) as u16)
}

pub(super) fn from_text<'a>(c: &'a Call<'a>) -> Result<Value<'a>> {
    if c.value(0).is_null() {
        Ok(Value::Null)
    } else {
        parse_value(c.text(0), c.result, zone(c, 1))
    }
}

pub(super) fn as_text<'a>(c: &'a Call<'a>) -> Result<Value<'a>> {
    match c.value(0) {
        Value::Null => Ok(Value::Null),
        Value::Bool(truth) => Ok(truth.to_string().into()),
        value => to_text(value, &c.types[0], zone(c, 1)).map(Value::from),
    }
}

pub(super) fn as_super<'a>(c: &'a Call<'a>) -> Result<Value<'a>> {
    let mut text = String::new();
    write_json(&mut text, c.value(0), &c.types[0], zone(c, 1))?;
    Ok((!c.value(0).is_null()).then_some(text).into())
}

/// NULL where the value is not of that type.
pub(super) fn from_super<'a>(c: &'a Call<'a>) -> Result<Value<'a>> {
    let scalar = crate::types::json::Json::parse(c.text(0)).ok().and_then(|it| it.scalar());
    let read = |text: &str| {
        let parse =
            |text: &str| parse_value(text, c.result, zone(c, 1)).ok().map(Value::into_owned);
        let rounded = || crate::types::decimal::parse(text, 0).filter(|_| c.result.is_integer());
        parse(text).or_else(|| parse(&rounded()?.to_string()))
    };
    Ok(scalar.and_then(|it| read(&it)).into())
}
