//! JSON as text that is taken apart only as far as needed, so that numbers keep their digits.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use lakebinder_model::excerpt;
use lakebinder_sql_syntax::{ErrorCode, Result, Type, bad_argument};
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{Value, cast, decimal, plain_json, text};

pub(crate) const MAX_DEPTH: usize = 128;

/// One valid JSON value, without blanks around it.
#[derive(Clone, Copy)]
pub struct Json<'a>(pub &'a str);

pub type Member<'a> = (Cow<'a, str>, Json<'a>);

#[derive(Deserialize)]
struct Unescaped<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Clone, Copy, PartialEq)]
enum Keys {
    Unchanged,
    Sorted,
    InLowerCase,
}

struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<Member<'de>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::with_capacity(16);
        while let Some((Unescaped(key), value)) = map.next_entry::<_, &RawValue>()? {
            members.push((key, Json(value.get())));
        }
        Ok(members)
    }
}

/// Follows the keys and positions of a path, in the one pass that also checks the JSON.
struct Path<'a>(&'a [&'a str]);

impl<'de> DeserializeSeed<'de> for Path<'_> {
    type Value = Option<Json<'de>>;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Self::Value, D::Error> {
        match self.0 {
            [] => <&RawValue>::deserialize(json).map(|it| Some(Json(it.get()))),
            _ => json.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for Path<'_> {
    type Value = Option<Json<'de>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some(Unescaped(key)) = map.next_key()? {
            match found {
                None if key == self.0[0] => found = Some(map.next_value_seed(Path(&self.0[1..]))?),
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(found.flatten())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        for _ in 0..self.0[0].parse().unwrap_or(usize::MAX) {
            if items.next_element::<IgnoredAny>()?.is_none() {
                return Ok(None);
            }
        }
        let Some(found) = items.next_element_seed(Path(&self.0[1..]))? else { return Ok(None) };
        while items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(found)
    }
}

impl<'a> Json<'a> {
    /// `None` if the text is not JSON, or has nothing at the path.
    pub fn at(text: &'a str, path: &[&str]) -> Option<Self> {
        if let [first, rest @ ..] = path {
            let mut found = None;
            let end = plain_json::members(text, |key, value| {
                found = found.or((key == *first).then_some(value))
            });
            if end == Some(text.len()) {
                return if rest.is_empty() { found.map(Self) } else { Self::at(found?, rest) };
            }
        }
        let mut json = serde_json::Deserializer::from_str(text);
        Path(path).deserialize(&mut json).ok()?.filter(|_| json.end().is_ok())
    }

    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str::<&RawValue>(text).map(|raw| Self(raw.get()))
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self.0 == "null"
    }

    #[inline]
    pub fn members(self) -> Option<Vec<Member<'a>>> {
        self.0.starts_with('{').then(|| Some(Self::leading_members(self.0)?.0))?
    }

    /// The members of the object that the text starts with, and where that ends.
    pub fn leading_members(text: &'a str) -> Option<(Vec<Member<'a>>, usize)> {
        struct Object<'a>(Vec<Member<'a>>);
        impl<'de> Deserialize<'de> for Object<'de> {
            fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
                json.deserialize_map(Members).map(Self)
            }
        }
        let (object, mut members) =
            (text.trim_start_matches([' ', '\t', '\r', '\n']), Vec::with_capacity(16));
        object.starts_with('{').then_some(())?;
        if let Some(end) =
            plain_json::members(object, |key, value| members.push((key.into(), Self(value))))
        {
            return Some((members, text.len() - object.len() + end));
        }
        let mut objects = serde_json::Deserializer::from_str(text).into_iter();
        let Object(members) = objects.next()?.ok()?;
        Some((members, objects.byte_offset()))
    }

    pub fn items(self) -> Option<Vec<Self>> {
        let items: Vec<&RawValue> =
            self.0.starts_with('[').then(|| serde_json::from_str(self.0).ok())??;
        Some(items.into_iter().map(|item| Self(item.get())).collect())
    }

    /// The text of a string, a number or a boolean.
    #[inline]
    pub fn scalar(self) -> Option<Cow<'a, str>> {
        match self.0.as_bytes().first()? {
            b'"' if !self.0.as_bytes().contains(&b'\\') => Some(self.0[1..self.0.len() - 1].into()),
            b'"' => serde_json::from_str(self.0).ok().map(|Unescaped(text)| text),
            b'{' | b'[' | b'n' => None,
            _ => Some(self.0.into()),
        }
    }

    /// Returns the JSON without whitespace.
    pub fn compact(self, sorts_keys: bool) -> Result<String> {
        let mut out = String::new();
        self.write(&mut out, if sorts_keys { Keys::Sorted } else { Keys::Unchanged }, 0)
            .map(|()| out)
    }

    /// Only its keys are put in lower case.
    pub fn compact_in_lower_case(self) -> Result<String> {
        let mut out = String::new();
        self.write(&mut out, Keys::InLowerCase, 0).map(|()| out)
    }

    fn write(self, out: &mut String, keys: Keys, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return bad_argument(format!("The JSON nests over {MAX_DEPTH} levels deep"));
        }
        if let Some(mut members) = self.members() {
            if keys == Keys::InLowerCase {
                members = in_lower_case(members)?;
            } else if keys == Keys::Sorted {
                members.reverse();
                members.sort_by(|own, other| own.0.cmp(&other.0));
                members.dedup_by(|own, other| own.0 == other.0);
            }
            write_list(out, ['{', '}'], members, |out, (key, value)| {
                *out += &format!("{}:", quoted(&key));
                value.write(out, keys, depth + 1)
            })
        } else if let Some(items) = self.items() {
            write_list(out, ['[', ']'], items, |out, item| item.write(out, keys, depth + 1))
        } else {
            let string = self.scalar().filter(|_| self.0.contains('\\'));
            *out += &string.map_or(Cow::from(self.0), |text| quoted(&text).into());
            Ok(())
        }
    }

    /// Trino's cast from JSON.
    pub fn cast(self, to: &Type) -> Result<Value<'static>> {
        let failure =
            || ErrorCode::InvalidCast.because(format!("Cannot cast '{}' to {to}", excerpt(self.0)));
        Ok(match to {
            Type::Json => self.compact(true)?.into(),
            _ if self.is_null() => Value::Null,
            Type::Array(item) => self
                .items()
                .ok_or_else(failure)?
                .into_iter()
                .map(|it| it.cast(item))
                .collect::<Result<_>>()?,
            Type::Map(_) => {
                let (key_type, value_type) = to.key_and_value();
                let entry = |(key, value): (Cow<'_, str>, Self)| {
                    let key = text::parse(&key, key_type).ok_or_else(failure)?.into_owned();
                    Ok(Value::entry(key, value.cast(value_type)?))
                };
                self.members().ok_or_else(failure)?.into_iter().map(entry).collect::<Result<_>>()?
            }
            Type::Row(members) => {
                let by_name = |found: Vec<(Cow<'a, str>, Self)>| {
                    let named = |name: &String| {
                        found.iter().find(|(key, _)| key.to_lowercase() == name.to_lowercase())
                    };
                    members
                        .iter()
                        .map(|it| it.name.as_ref().and_then(named).map_or(Self("null"), |it| it.1))
                        .collect()
                };
                let values = self.members().map(by_name).or_else(|| self.items());
                let values = values.filter(|it| it.len() == members.len()).ok_or_else(failure)?;
                values
                    .into_iter()
                    .zip(members.iter())
                    .map(|(value, member)| value.cast(&member.kind))
                    .collect::<Result<_>>()?
            }
            _ => {
                let scalar = self.scalar().ok_or_else(failure)?;
                let (value, from) = match self.0.as_bytes()[0] {
                    b't' | b'f' => (Value::Bool(self.0 == "true"), Type::Boolean),
                    b'"' => (Value::from(&*scalar), Type::TEXT),
                    _ if matches!(to, Type::Decimal(..))
                        || !self.0.contains(['.', 'e', 'E']) && *to != Type::Boolean =>
                    {
                        (Value::from(self.0), Type::TEXT)
                    }
                    _ => (Value::Double(self.0.parse().map_err(|_| failure())?), Type::Double),
                };
                cast::cast(&value, &from, to).map_err(|_| failure())?.into_owned()
            }
        })
    }
}

/// Fails if two keys differ only in case, since a value would then be lost.
pub fn in_lower_case<'a, T>(members: Vec<(Cow<'a, str>, T)>) -> Result<Vec<(Cow<'a, str>, T)>> {
    let mut spellings = HashMap::new();
    let lower = |(key, value): (Cow<'a, str>, T)| match key.to_lowercase() {
        lower if *spellings.entry(lower.clone()).or_insert_with(|| key.clone()) == key => {
            Ok((lower.into(), value))
        }
        lower => ErrorCode::BadData.err(format!(
            "the key '{}' is there in two cases; set case.insensitive to false",
            excerpt(&lower)
        )),
    };
    members.into_iter().map(lower).collect()
}

pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

pub(crate) fn write_list<T>(
    out: &mut String,
    [open, close]: [char; 2],
    items: impl IntoIterator<Item = T>,
    write: impl Fn(&mut String, T) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for (position, item) in items.into_iter().enumerate() {
        out.extend((position > 0).then_some(','));
        write(out, item)?;
    }
    out.push(close);
    Ok(())
}

/// Trino's cast to JSON.
pub fn write(out: &mut String, value: &Value<'_>, kind: &Type) -> Result<()> {
    let member = |out: &mut String, key: &str, value: &Value<'_>, kind: &Type| {
        *out += &format!("{}:", quoted(key));
        write(out, value, kind)
    };
    match (value, kind) {
        (Value::List(entries), Type::Map(_)) => {
            let (key, item) = kind.key_and_value();
            let mut entries: Vec<_> =
                entries.iter().map(|it| (text::render(it.at(0), key), it.at(1))).collect();
            entries.sort();
            return write_list(out, ['{', '}'], entries, |out, (key, value)| {
                member(out, &key, value, item)
            });
        }
        (Value::List(values), Type::Row(members)) => {
            return write_list(out, ['{', '}'], members.iter().zip(values), |out, (it, value)| {
                member(out, it.name.as_deref().unwrap_or_default(), value, &it.kind)
            });
        }
        (Value::List(items), _) => {
            return write_list(out, ['[', ']'], items, |out, item| write(out, item, kind.item()));
        }
        (Value::Double(number), _) if !number.is_finite() => {
            *out += &quoted(&text::render(value, kind))
        }
        (Value::Decimal(number), _) => *out += &decimal::to_text(*number, kind.scale()),
        (Value::Bytes(bytes), _) => {
            *out += &quoted(&base64::Engine::encode(&base64::prelude::BASE64_STANDARD, bytes))
        }
        (Value::Null | Value::Bool(_), _) | (_, Type::Json) => *out += &text::render(value, kind),
        _ if kind.is_number() => *out += &text::render(value, kind),
        _ => *out += &quoted(&text::render(value, kind)),
    }
    Ok(())
}
