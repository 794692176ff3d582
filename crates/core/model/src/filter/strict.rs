//! What our partition filters allow and AWS's do not.

use super::lexer::{self, Backslash, Kind, Token};
use super::{KeyPredicate, PartitionFilter};
use crate::{Column, Error, KeyType, KeyValue, Result};

const MAX_CHARACTERS: usize = 2048;
/// Words that AWS's parser keeps for itself, and that a table may have as the name of a key.
const KEYWORDS: &str = "all and as by case column desc distinct else end from full group in index inner is join key \
                        left like limit not null on open or order outer right select set table then top union values \
                        when where with";

impl PartitionFilter {
    /// For the text that this filter was parsed from.
    pub fn check_is_valid_on_aws(&self, text: &str, keys: &[Column]) -> Result<()> {
        let tokens = lexer::tokens(text, Backslash::EscapesQuote)
            .or_else(|_| lexer::tokens(text, Backslash::Plain))
            .unwrap_or_default();
        let tested = Vec::from_iter(self.keys().into_iter().filter_map(|at| keys.get(at)));
        let is_long = text.chars().count() > MAX_CHARACTERS;
        let why = is_long
            .then(|| format!("AWS takes a filter of at most {MAX_CHARACTERS} characters"))
            .or_else(|| tested.iter().find_map(|key| refusal_of_key(key)))
            .or_else(|| tokens.iter().find_map(|token| refusal_of_token(token, &tested)))
            .or_else(|| tokens.windows(2).find_map(refusal_of_pattern))
            .or_else(|| self.refusal_of_default_partition(&tokens, keys));
        why.map_or(Ok(()), |why| {
            Err(Error::not_on_aws(&format!("Invalid partition expression! {why}")))
        })
    }

    fn refusal_of_default_partition(&self, tokens: &[Token], keys: &[Column]) -> Option<String> {
        let is_default = |token: &Token| matches!(&token.kind, Kind::SingleQuoted(text) if KeyType::Integer.read(text) == KeyValue::Null);
        (tokens.iter().any(is_default) && self.tests_typed_key_for_null(keys))
            .then(|| "AWS compares only a string key with __HIVE_DEFAULT_PARTITION__".to_owned())
    }

    fn tests_typed_key_for_null(&self, keys: &[Column]) -> bool {
        match self {
            Self::All(parts) | Self::Any(parts) => {
                parts.iter().any(|it| it.tests_typed_key_for_null(keys))
            }
            Self::Key(at, test) => {
                matches!(test, KeyPredicate::IsNull | KeyPredicate::IsNotNull)
                    && keys.get(*at).is_some_and(|key| KeyType::of(key) != KeyType::Text)
            }
        }
    }
}

fn refusal_of_key(key: &Column) -> Option<String> {
    let declared = key.r#type.as_deref().unwrap_or_default().trim().to_ascii_lowercase();
    matches!(&*declared, "float" | "double" | "boolean")
        .then(|| format!("AWS cannot filter on '{}', a key of type {declared}", key.name))
}

fn refusal_of_token(token: &Token, tested: &[&Column]) -> Option<String> {
    let key_named = |name: &str| tested.iter().find(|key| key.name == name.to_lowercase());
    match &token.kind {
        Kind::DoubleQuoted(text) if key_named(text).is_none() => {
            Some("AWS takes a string only in single quotes".into())
        }
        Kind::Word(word) if matches!(KeyType::Timestamp.read(word), KeyValue::Text(_)) => {
            Some("AWS takes a date or a timestamp only in single quotes".into())
        }
        Kind::Word(word) => key_named(word)
            .filter(|key| KEYWORDS.split_whitespace().any(|it| it == key.name))
            .map(|key| format!("AWS cannot filter on '{}', which is a keyword", key.name)),
        _ => None,
    }
}

fn refusal_of_pattern(pair: &[Token]) -> Option<String> {
    let (Kind::Word(word), Kind::SingleQuoted(pattern)) = (&pair[0].kind, &pair[1].kind) else {
        return None;
    };
    (word.eq_ignore_ascii_case("like") && (pattern.starts_with(".*") || pattern.ends_with(".*")))
        .then(|| "AWS takes '.*' in a LIKE pattern literally, and not as a wildcard".to_owned())
}
