//! JSON as a policy needs it. A repeated key is an error, where other readers would drop one of
//! the two, and perhaps a condition with it.

use std::collections::BTreeMap;
use std::fmt;

use lakebinder_model::excerpt;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};

pub(super) type Object = BTreeMap<String, Json>;

pub(super) enum Json {
    /// Also booleans and whole numbers, which IAM takes as their text.
    Text(String),
    List(Vec<Json>),
    Object(Object),
}

impl Json {
    /// Wherever a policy takes a list, one item may stand alone.
    pub fn items(self) -> Vec<Self> {
        match self {
            Self::List(items) => items,
            one => vec![one],
        }
    }

    pub fn object(self, what: &str) -> Result<Object, String> {
        match self {
            Self::Object(members) => Ok(members),
            _ => Err(format!("{what} must be an object")),
        }
    }

    pub fn text(self, what: &str) -> Result<String, String> {
        match self {
            Self::Text(text) => Ok(text),
            _ => Err(format!("{what} must be text")),
        }
    }

    pub fn texts(self, what: &str) -> Result<Vec<String>, String> {
        match self.items() {
            items if items.is_empty() => Err(format!("{what} must not be empty")),
            items => items.into_iter().map(|item| item.text(what)).collect(),
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(JsonVisitor)
    }
}

struct JsonVisitor;

impl<'de> Visitor<'de> for JsonVisitor {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a list or an object")
    }

    fn visit_str<E>(self, text: &str) -> Result<Json, E> {
        Ok(Json::Text(text.to_owned()))
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Json, E> {
        Ok(Json::Text(truth.to_string()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json, E> {
        Ok(Json::Text(number.to_string()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Json, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Json::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Json, A::Error> {
        let mut members = Object::new();
        while let Some((key, value)) = entries.next_entry::<String, Json>()? {
            if members.contains_key(&key) {
                return Err(A::Error::custom(format!("'{}' is given twice", excerpt(&key))));
            }
            members.insert(key, value);
        }
        Ok(Json::Object(members))
    }
}
