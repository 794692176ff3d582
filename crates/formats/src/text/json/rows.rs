//! Finds the rows of a JSON document as it is parsed, so that one cut short still gives its first.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::VALUE_COLUMN;
use super::path::Step;
use crate::HiveType;
use crate::text::tree::{Tree, Value};

static LONG_INTEGER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?-u)[:\[,]\s*-?\d{19,}\s*[,\]}]").ok());

pub(super) struct Rows {
    pub tree: Tree,
    pub count: u64,
    pub bare_values: u64,
    /// The parser gives an integer beyond 64 bits as a float, so only the text can tell.
    has_long_integers: bool,
}

impl Rows {
    pub fn new(text: &str) -> Self {
        let has_long_integers = LONG_INTEGER.as_ref().is_some_and(|long| long.is_match(text));
        Self { tree: Tree::default(), count: 0, bare_values: 0, has_long_integers }
    }

    fn typer(&self) -> Typer {
        Typer { depth: 0, has_long_integers: self.has_long_integers }
    }

    fn add(&mut self, row: Value) {
        match row {
            Value::Scalar(HiveType::Unknown) => return,
            Value::Object(members) => self.tree.add(members),
            bare => {
                self.bare_values += 1;
                self.tree.add(vec![(VALUE_COLUMN.to_owned(), bare)]);
            }
        }
        self.count += 1;
    }
}

/// Follows the steps. What they lead to is a row or, if it is an array, its items are.
pub(super) struct Walk<'a> {
    pub steps: &'a [Step],
    pub rows: &'a mut Rows,
}

impl Walk<'_> {
    fn scalar<E>(self, value: Result<Value, E>) -> Result<(), E> {
        if self.steps.is_empty() {
            self.rows.add(value?);
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_scalars_as_rows {
    ($($method:ident($($value:ident: $kind:ty)?)),*) => {$(
        fn $method<E: Error>(self $(, $value: $kind)?) -> Result<(), E> {
            let typer = self.rows.typer();
            self.scalar(typer.$method($($value)?))
        }
    )*};
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    visit_scalars_as_rows!(visit_unit(), visit_bool(it: bool), visit_i64(it: i64),
        visit_u64(it: u64), visit_f64(it: f64), visit_str(it: &str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let ([] | [Step::EveryItem]) = self.steps else {
            for index in 0.. {
                let item = match self.steps {
                    [Step::EveryItem | Step::EveryChild, steps @ ..] => Some(steps),
                    [Step::Index(wanted), steps @ ..] if *wanted == index => Some(steps),
                    _ => None,
                };
                let found = match item {
                    Some(steps) => items.next_element_seed(Walk { steps, rows: self.rows })?,
                    None => items.next_element::<IgnoredAny>()?.map(drop),
                };
                if found.is_none() {
                    break;
                }
            }
            return Ok(());
        };
        while let Some(row) = items.next_element_seed(self.rows.typer())? {
            self.rows.add(row);
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let Some((step, steps)) = self.steps.split_first() else {
            let row = self.rows.typer().visit_map(members)?;
            self.rows.add(row);
            return Ok(());
        };
        while let Some(key) = members.next_key()? {
            if *step == Step::EveryChild || *step == Step::Key(key) {
                members.next_value_seed(Walk { steps, rows: self.rows })?;
            } else {
                members.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

/// Keeps only the types of a value.
#[derive(Clone, Copy)]
struct Typer {
    depth: usize,
    has_long_integers: bool,
}

impl Typer {
    fn deeper<E: Error>(self) -> Result<Self, E> {
        if self.depth >= HiveType::MOST_DEPTH {
            return Err(E::custom(format!("it nests over {} levels deep", HiveType::MOST_DEPTH)));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }
}

impl<'de> DeserializeSeed<'de> for Typer {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Typer {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Scalar(HiveType::Unknown))
    }

    fn visit_bool<E: Error>(self, _: bool) -> Result<Value, E> {
        Ok(Value::Scalar(HiveType::Boolean))
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Scalar(i32::try_from(number).map_or(HiveType::BigInt, |_| HiveType::Int)))
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Value, E> {
        i64::try_from(number).map_or(Ok(Value::Scalar(HiveType::String)), |it| self.visit_i64(it))
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Value, E> {
        let is_integer = self.has_long_integers && number.abs() >= i64::MAX as f64;
        Ok(Value::Scalar(if is_integer { HiveType::String } else { HiveType::Double }))
    }

    fn visit_str<E: Error>(self, _: &str) -> Result<Value, E> {
        Ok(Value::Scalar(HiveType::String))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let (inner, mut values) = (self.deeper()?, Vec::new());
        while let Some(value) = items.next_element_seed(inner)? {
            // A long array has few kinds of item, and only those need keeping.
            if !values.iter().take(8).any(|known| *known == value) {
                values.push(value);
            }
        }
        Ok(Value::List(values))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let (inner, mut values) = (self.deeper()?, Vec::new());
        while let Some(key) = members.next_key()? {
            values.push((key, members.next_value_seed(inner)?));
        }
        Ok(Value::Object(values))
    }
}
