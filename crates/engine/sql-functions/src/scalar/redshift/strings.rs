//! Text. Positions count characters, and the length of a type counts bytes.

use lakebinder_sql_syntax::redshift::{PgType, quote_name, quote_text};
use lakebinder_sql_syntax::{ErrorCode, Result, bad_argument};

use crate::scalar::{Call, Definition, check_size};
use crate::types::{Value, text};

pub(super) static ALL: &[Definition] = &[
    ("$substring", "varchar,bigint,[bigint]->varchar", |c| match c.optional(2).map(Value::int) {
        Some(..0) => bad_argument("negative substring length not allowed"),
        length => {
            let start = c.int(1).saturating_sub(1);
            Ok(characters(c.text(0), start, length.map_or(i64::MAX, |it| start.saturating_add(it)))
                .into())
        }
    }),
    ("$left", "varchar,bigint->varchar", |c| Ok(characters(c.text(0), 0, kept(c)).into())),
    ("$right", "varchar,bigint->varchar", |c| {
        Ok(characters(
            c.text(0),
            (c.text(0).chars().count() as i64).saturating_sub(kept(c)),
            i64::MAX,
        )
        .into())
    }),
    ("$split_part", "varchar,varchar,bigint->varchar", |c| match c.int(2) {
        ..=0 => bad_argument("field position must be greater than zero"),
        position if c.text(1).is_empty() => Ok(if position == 1 { c.text(0) } else { "" }.into()),
        position => {
            Ok(c.text(0).split(c.text(1)).nth(position as usize - 1).unwrap_or_default().into())
        }
    }),
    ("$initcap", "varchar->varchar", |c| {
        let (mut out, mut is_in_word) = (String::new(), false);
        for character in c.text(0).chars() {
            match is_in_word {
                true => out.extend(character.to_lowercase()),
                false => out.extend(character.to_uppercase()),
            }
            is_in_word = character.is_alphanumeric();
        }
        Ok(out.into())
    }),
    ("$ascii", "varchar->integer", |c| Ok(c.text(0).chars().next().map_or(0, u32::from).into())),
    ("$octet_length", "varchar->integer", |c| Ok(c.text(0).len().into())),
    ("$repeat", "varchar,bigint->varchar", |c| {
        let count = c.int(1).max(0) as usize;
        check_size(c.text(0).len().saturating_mul(count)).map(|()| c.text(0).repeat(count).into())
    }),
    ("$quote_ident", "varchar->varchar", |c| Ok(quote_name(c.text(0)).into())),
    ("$quote_literal", "varchar->varchar", |c| Ok(quote_text(c.text(0)).into())),
    ("$cut_bytes", "varchar,bigint->varchar", |c| Ok(cut(c).into())),
    ("$if_fitting", "varchar,bigint->varchar", |c| Ok(fitting(c).into())),
    ("$fitting", "varchar,bigint,varchar->varchar", |c| match fitting(c) {
        Some(text) => Ok(text.into()),
        None => ErrorCode::TooLong.err(format!("value too long for type {}", c.text(2))),
    }),
    ("$not_null", "?T,varchar->T", |c| match c.value(0) {
        Value::Null => ErrorCode::Constraint
            .err(format!("Cannot insert a NULL value into column {}", c.text(1))),
        value => Ok(value.into()),
    }),
    ("$format_type", "?bigint,bigint->varchar", format_type),
];

/// From the position `start` up to `end`, which count from 0 and may lie outside the text.
fn characters(text: &str, start: i64, end: i64) -> &str {
    let before = |position: i64| text::truncated(text, position.clamp(0, u32::MAX.into()) as u32);
    before(end).get(before(start).len()..).unwrap_or_default()
}

/// A negative count says how many characters to leave out.
fn kept(c: &Call<'_>) -> i64 {
    if c.int(1) < 0 { c.text(0).chars().count() as i64 + c.int(1) } else { c.int(1) }
}

fn cut<'a>(c: &Call<'a>) -> &'a str {
    &c.text(0)[..c.text(0).floor_char_boundary(c.int(1).max(0) as usize)]
}

/// Only blanks may be cut off.
fn fitting<'a>(c: &Call<'a>) -> Option<&'a str> {
    Some(cut(c)).filter(|kept| c.text(0)[kept.len()..].bytes().all(|it| it == b' '))
}

fn format_type<'a>(c: &'a Call<'a>) -> Result<Value<'a>> {
    let (oid, modifier) =
        (c.int(0) as u32, if c.value(1).is_null() { -1 } else { c.int(1) as i32 });
    let array = || PgType::in_array(oid).map(|it| it.formatted(modifier) + "[]");
    let name = PgType::with_oid(oid).map(|it| it.formatted(modifier)).or_else(array);
    Ok((!c.value(0).is_null()).then(|| name.unwrap_or("???".into())).into())
}
