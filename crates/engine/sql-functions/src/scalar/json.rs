//! JSON's functions. They take text or JSON, and most give NULL for text that is not JSON.

use lakebinder_model::excerpt;
use lakebinder_sql_syntax::{Result, Type, bad_argument};

use super::{Call, Definition};
use crate::types::json::Json;

pub(super) static ALL: &[Definition] = of_either_type![
    "varchar" "json";
    ("json_extract", ",varchar->json", |c| Ok(at_path(c)?.map(|it| it.compact(false)).transpose()?.into())),
    ("json_extract_scalar", ",varchar->varchar", |c| Ok(at_path(c)?.and_then(Json::scalar).into())),
    ("json_size", ",varchar->bigint", |c| {
        let size = |it: Json<'_>| it.items().map(|all| all.len()).or_else(|| Some(it.members()?.len())).unwrap_or(0);
        Ok(at_path(c)?.map(size).into())
    }),
    ("json_array_length", "->bigint", |c| Ok(items(c).map(|all| all.len()).into())),
    ("json_array_get", ",bigint->json", |c| {
        let item = items(c).and_then(|all| {
            let position = if c.int(1) < 0 { all.len() as i64 + c.int(1) } else { c.int(1) };
            all.get(usize::try_from(position).ok()?).copied().filter(|it| !it.is_null())
        });
        Ok(item.map(|it| it.compact(false)).transpose()?.into())
    }),
    ("json_array_contains", ",T->boolean", |c| {
        let kind = &c.types[1];
        let is_it = |item: &Json<'_>| {
            let is_alike = match item.0.as_bytes()[0] {
                b'"' => kind.is_text(),
                b't' | b'f' => *kind == Type::Boolean,
                _ => kind.is_number() && kind.is_integer() != item.0.contains(['.', 'e', 'E']),
            };
            is_alike && item.cast(if kind.is_text() { &Type::TEXT } else { kind }).is_ok_and(|it| it == *c.value(1))
        };
        Ok(items(c).map(|all| all.iter().any(is_it)).into())
    }),
    ("is_json_scalar", "->boolean", |c| Ok((!parsed(c.text(0))?.0.starts_with(['{', '['])).into())),
    @
    ("json_parse", "varchar->json", |c| Ok(parsed(c.text(0))?.compact(true)?.into())),
    ("json_format", "json->varchar", |c| Ok(c.value(0).into())),
];

fn parsed(text: &str) -> Result<Json<'_>> {
    Json::parse(text)
        .or_else(|_| bad_argument(format!("Cannot convert '{}' to JSON", excerpt(text))))
}

fn items<'a>(c: &Call<'a>) -> Option<Vec<Json<'a>>> {
    Json::parse(c.text(0)).ok()?.items()
}

fn at_path<'a>(c: &Call<'a>) -> Result<Option<Json<'a>>> {
    let Some(steps) = steps(c.text(1)) else {
        return bad_argument(format!("Invalid JSON path: '{}'", excerpt(c.text(1))));
    };
    Ok(Json::at(c.text(0), &steps))
}

/// Splits a JSON path such as `$.a[0]["b c"]` into its steps.
pub(super) fn steps(path: &str) -> Option<Vec<&str>> {
    let is_plain = |it: char| it.is_alphanumeric() || "_:|".contains(it);
    let (mut steps, mut rest) = (Vec::new(), path.strip_prefix('$')?);
    while !rest.is_empty() {
        let step;
        (step, rest) = if let Some(quoted) = rest.strip_prefix("[\"") {
            quoted.split_once("\"]")?
        } else if let Some(inside) = rest.strip_prefix('[') {
            inside
                .split_once(']')
                .filter(|(step, _)| !step.is_empty() && step.chars().all(is_plain))?
        } else {
            let name = rest.strip_prefix('.')?;
            Some(name.split_at(name.find(|it| !is_plain(it)).unwrap_or(name.len())))
                .filter(|it| !it.0.is_empty())?
        };
        steps.push(step);
    }
    Some(steps)
}
