//! JSON in text, and `super`, which is held as JSON.

use lakebinder_model::excerpt;
use lakebinder_sql_syntax::{ErrorCode, Result};

use crate::scalar::{Call, Definition};
use crate::types::Value;
use crate::types::json::Json;

pub(super) static ALL: &[Definition] = &[
    ("$json_path_text", "varchar,boolean,varchar...->varchar", |c| {
        let follow = |json, key: &Value<'_>| {
            member(json, key.text(), str::eq).or_else(|| item(json, key.text().parse().ok()?))
        };
        Ok(parsed(c, Some)?
            .and_then(|whole| text_of(c.values[2..].iter().try_fold(whole, follow)))
            .into())
    }),
    ("$json_item_text", "varchar,boolean,bigint->varchar", |c| {
        let at = |all: Vec<_>| {
            text_of(usize::try_from(c.int(2)).ok().and_then(|at| all.get(at).copied()))
        };
        Ok(parsed(c, Json::items)?.and_then(at).into())
    }),
    ("$json_length", "varchar,boolean->integer", |c| {
        Ok(parsed(c, Json::items)?.map(|it| it.len()).into())
    }),
    ("$json_parse", "varchar,boolean->json", |c| {
        Ok(parsed(c, Some)?.map(|it| it.compact(false)).transpose()?.into())
    }),
    ("$super_member", "json,varchar->json", |c| {
        let found = Json::parse(c.text(0))
            .ok()
            .and_then(|it| member(it, c.text(1), |key, name| key.to_lowercase() == name));
        Ok(found.filter(|it| !it.is_null()).map(|it| it.0).into())
    }),
    ("$super_item", "json,bigint->json", |c| {
        let found = Json::parse(c.text(0)).ok().and_then(|it| item(it, c.int(1).try_into().ok()?));
        Ok(found.filter(|it| !it.is_null()).map(|it| it.0).into())
    }),
    ("$super_items", "json->array(json)", |c| {
        let items = Json::parse(c.text(0)).ok().and_then(Json::items);
        Ok(items
            .map(|all| {
                all.into_iter().map(|it| (!it.is_null()).then_some(it.0)).collect::<Value<'_>>()
            })
            .into())
    }),
    ("$json_typeof", "?json->varchar", |c| {
        Ok(match c.text(0).bytes().next() {
            Some(b'{') => "object",
            Some(b'[') => "array",
            Some(b'"') => "string",
            Some(b't' | b'f') => "boolean",
            Some(b'n') | None => "null",
            Some(_) => "number",
        }
        .into())
    }),
];

/// The second argument says whether text that `read` cannot take gives NULL.
fn parsed<'a, T>(c: &Call<'a>, read: fn(Json<'a>) -> Option<T>) -> Result<Option<T>> {
    match Json::parse(c.text(0)).ok().and_then(read) {
        None if !c.value(1).is_true() => ErrorCode::InvalidCast.err(format!(
            "JSON parsing error: \"{}\" is not the JSON that is needed",
            excerpt(c.text(0))
        )),
        found => Ok(found),
    }
}

fn member<'a>(json: Json<'a>, name: &str, is_same: fn(&str, &str) -> bool) -> Option<Json<'a>> {
    json.members()?.into_iter().find(|(key, _)| is_same(key, name)).map(|it| it.1)
}

fn item(json: Json<'_>, position: usize) -> Option<Json<'_>> {
    json.items()?.get(position).copied()
}

fn text_of(found: Option<Json<'_>>) -> Option<String> {
    let found = found.filter(|it| !it.is_null())?;
    found.scalar().map(String::from).or_else(|| found.compact(false).ok())
}
