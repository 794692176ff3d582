//! A definition written in JSON, and where in its text each value stands.

use std::collections::{BTreeMap, HashMap};

use lakebinder_model::{Error, Result};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::malformed;

pub(crate) struct Document<'a> {
    text: &'a str,
    pub root: Value,
}

impl<'a> Document<'a> {
    /// The parser refuses more than 127 levels, which bounds every walk of a value.
    pub fn parse(text: &'a str) -> Result<Self> {
        let root = serde_json::from_str(text).map_err(|error| {
            let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
            let offset = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
            let message = error.to_string();
            let problem = match message.split(" at line ").next().unwrap_or_default() {
                "recursion limit exceeded" => "it is nested more than 127 levels deep".into(),
                problem => format!("it is not JSON ({problem})"),
            };
            malformed(text, offset, &problem)
        })?;
        Ok(Self { text, root })
    }

    /// `at` must be a part of the root.
    pub fn error(&self, at: &Value, problem: impl AsRef<str>) -> Error {
        let offset = self.offsets().get(&std::ptr::from_ref(at)).copied();
        malformed(self.text, offset.unwrap_or(0), problem.as_ref())
    }

    /// Reads the text once more for each level, so it is not for every parse.
    pub fn offsets(&self) -> HashMap<*const Value, usize> {
        let mut offsets = HashMap::new();
        let mut waiting = vec![(&self.root, self.text.trim_start())];
        while let Some((value, text)) = waiting.pop() {
            offsets.insert(value as _, text.as_ptr().addr() - self.text.as_ptr().addr());
            match value {
                Value::Array(items) => {
                    let texts: Vec<&RawValue> = serde_json::from_str(text).unwrap_or_default();
                    waiting.extend(items.iter().zip(texts.into_iter().map(RawValue::get)));
                }
                Value::Object(members) => {
                    let texts: BTreeMap<String, &RawValue> =
                        serde_json::from_str(text).unwrap_or_default();
                    let paired = |(key, text): (String, &'a RawValue)| {
                        Some((members.get(&key)?, text.get()))
                    };
                    waiting.extend(texts.into_iter().filter_map(paired));
                }
                _ => {}
            }
        }
        offsets
    }
}
