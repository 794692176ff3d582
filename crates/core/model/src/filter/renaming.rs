//! Respells the columns of a row expression, and leaves the rest as it was written.

use super::lexer::{self, Backslash, Kind};
use super::rows::is_plain_name;

const KEYWORDS: [&str; 9] = ["and", "between", "in", "is", "like", "not", "null", "or", "true"];

fn is_one_of(kind: &Kind, keywords: &[&str]) -> bool {
    matches!(kind, Kind::Word(word) if keywords.iter().any(|it| it.eq_ignore_ascii_case(word)))
}

/// `text` has been parsed before. `rename` gets each column's name in lower case.
pub fn with_columns_renamed<'a, E>(
    text: &str,
    rename: impl Fn(&str) -> Result<&'a str, E>,
) -> Result<String, E> {
    let tokens = lexer::tokens(text, Backslash::Plain).unwrap_or_default();
    let (mut renamed, mut copied) = (String::new(), 0);
    // A predicate starts with its column, and ends at the first AND or OR that is not a BETWEEN's.
    let (mut is_in_predicate, mut is_in_between) = (false, false);
    for (token, next) in tokens.iter().zip(tokens.iter().skip(1)) {
        if is_in_predicate {
            is_in_between |= is_one_of(&token.kind, &["between"]);
            if is_one_of(&token.kind, &["and", "or"]) {
                is_in_predicate = std::mem::take(&mut is_in_between);
            }
            continue;
        }
        is_in_predicate = token.kind != Kind::Open && !is_one_of(&token.kind, &["not"]);
        let (name, length) = match &token.kind {
            kind if is_one_of(kind, &["not", "true"]) => continue,
            Kind::Word(path) => path.split('.').next().map_or(("", 0), |name| (name, name.len())),
            Kind::DoubleQuoted(name) => {
                (name.as_str(), text[token.offset..next.offset].trim_end().len())
            }
            _ => continue,
        };
        let name = name.to_lowercase();
        let new = rename(&name)?;
        if new != name {
            let is_plain = matches!(token.kind, Kind::Word(_))
                && is_plain_name(new)
                && !KEYWORDS.contains(&new);
            renamed += &text[copied..token.offset];
            renamed += &if is_plain {
                new.to_owned()
            } else {
                format!("\"{}\"", new.replace('"', "\"\""))
            };
            copied = token.offset + length;
        }
    }
    Ok(renamed + &text[copied..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_columns_are_renamed() {
        let rename = |name: &str| match name {
            "a" => Ok("b"),
            "b" => Ok("a \"b"),
            "c" => Ok("c"),
            _ => Err(name.to_owned()),
        };
        for (text, renamed) in [
            (
                "A = 'a' and NOT (b.a IS NOT NULL or C in (1,2))",
                r#"b = 'a' and NOT ("a ""b".a IS NOT NULL or C in (1,2))"#,
            ),
            (
                r#"TRUE AND "a" ."b" not between false and true and a<1"#,
                r#"TRUE AND "b" ."b" not between false and true and b<1"#,
            ),
        ] {
            assert_eq!(with_columns_renamed(text, rename).unwrap(), renamed);
        }
        assert_eq!(with_columns_renamed("a = 1 or d = 2", rename), Err("d".into()));
    }
}
