//! Checks a definition against its draft's own schema, with `boon`.

use std::sync::LazyLock;

use boon::{Compiler, SchemaIndex, Schemas, ValidationError};
use lakebinder_model::{Error, Result, excerpt};
use serde_json::Value;

use super::parse::PLAIN_KEYWORDS;
use crate::document::Document;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Draft {
    Four,
    Six,
    Seven,
}

const DRAFTS: [(Draft, &str); 3] = [
    (Draft::Four, "json-schema.org/draft-04/schema"),
    (Draft::Six, "json-schema.org/draft-06/schema"),
    (Draft::Seven, "json-schema.org/draft-07/schema"),
];

const AFTER_FOUR: [&str; 4] = ["const", "contains", "if", "propertyNames"];
const AFTER_SEVEN: [&str; 9] = [
    "$dynamicRef",
    "$recursiveRef",
    "dependentRequired",
    "dependentSchemas",
    "maxContains",
    "minContains",
    "prefixItems",
    "unevaluatedItems",
    "unevaluatedProperties",
];

/// These are built into `boon`.
static RULES: LazyLock<Option<(Schemas, Vec<SchemaIndex>)>> = LazyLock::new(|| {
    let (mut schemas, mut compiler) = (Schemas::new(), Compiler::new());
    let compile =
        |(_, url): &(Draft, &str)| compiler.compile(&format!("http://{url}"), &mut schemas).ok();
    let indexes = DRAFTS.iter().map(compile).collect::<Option<_>>()?;
    Some((schemas, indexes))
});

impl Draft {
    /// The draft that the document names and is valid under. If it names none, 7, or else 4.
    pub fn of(document: &Document<'_>) -> Result<Self> {
        let root = &document.root;
        let url = root["$schema"].as_str().unwrap_or_default();
        let url =
            url.trim_start_matches("http://").trim_start_matches("https://").trim_end_matches('#');
        if matches!(url, "" | "json-schema.org/schema") {
            let attempt = |draft: Self| draft.check(document, root).map(|()| draft);
            return attempt(Self::Seven).or_else(|error| attempt(Self::Four).map_err(|_| error));
        }
        let Some((draft, _)) = DRAFTS.iter().find(|it| it.1 == url) else {
            let problem = format!("'{}' is not draft 4, 6 or 7", excerpt(url));
            return Err(document.error(&root["$schema"], problem));
        };
        draft.check(document, root).map(|()| *draft)
    }

    pub fn id_keyword(self) -> &'static str {
        if self == Self::Four { "id" } else { "$id" }
    }

    /// A draft ignores the keywords of later drafts. Unless the author chose that draft, a constraint would go
    /// unchecked.
    pub fn refuse_later_keywords(self, document: &Document<'_>, schema: &Value) -> Result<()> {
        let is_chosen = document.root["$schema"].as_str().is_some_and(|it| it.contains("/draft-"));
        let Some(members) = schema.as_object().filter(|_| !is_chosen) else { return Ok(()) };
        for (key, value) in members.iter().map(|(key, value)| (key.as_str(), value)) {
            let problem = if AFTER_SEVEN.contains(&key) {
                "belongs to a draft after 7"
            } else if self == Self::Four && AFTER_FOUR.contains(&key) {
                "is not in draft 4, the only one that the rest fits"
            } else if members.contains_key("$ref")
                && (key == "properties" || PLAIN_KEYWORDS.contains(&key))
            {
                "counts beside a $ref only after draft 7; put both in an allOf"
            } else {
                continue;
            };
            let problem = format!("'{key}' {problem}. With a $schema it is passed over");
            return Err(document.error(value, problem));
        }
        Ok(())
    }

    pub fn check(self, document: &Document<'_>, schema: &Value) -> Result<()> {
        let (schemas, indexes) =
            RULES.as_ref().ok_or_else(|| Error::internal("The drafts did not compile."))?;
        let mut copy = schema.clone();
        blank_formats(&mut copy);
        schemas.validate(&copy, indexes[self as usize]).map_err(|error| {
            let cause = deepest(&error);
            let pointer = cause.instance_location.to_string();
            let mut holders =
                std::iter::successors(Some(pointer.as_str()), |it| Some(it.rsplit_once('/')?.0));
            let at = holders.find_map(|it| schema.pointer(it)).unwrap_or(schema);
            document.error(at, format!("at #{}, {}", excerpt(&pointer), cause.kind))
        })
    }
}

/// `boon` takes fewer regular expressions and references than validators do, so the parser checks those.
fn blank_formats(value: &mut Value) {
    match value {
        Value::Object(members) => {
            for (key, member) in members {
                match (key.as_str(), member) {
                    ("pattern" | "$ref" | "$id" | "id", Value::String(text)) => text.clear(),
                    ("patternProperties", Value::Object(patterns)) => {
                        patterns.values_mut().for_each(blank_formats);
                        let schemas = std::mem::take(patterns).into_values().enumerate();
                        patterns
                            .extend(schemas.map(|(number, schema)| (number.to_string(), schema)));
                    }
                    ("enum", Value::Array(_)) => {}
                    (_, member) => blank_formats(member),
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(blank_formats),
        _ => {}
    }
}

fn deepest<'a, 's, 'v>(error: &'a ValidationError<'s, 'v>) -> &'a ValidationError<'s, 'v> {
    let causes = error.causes.iter().rev().map(deepest);
    causes.max_by_key(|it| it.instance_location.tokens.len()).unwrap_or(error)
}
