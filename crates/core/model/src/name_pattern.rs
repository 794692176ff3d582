use regex::{Regex, RegexBuilder};

use crate::{Error, ErrorObject, Result, excerpt};

const MAX_COMPILED_BYTES: usize = 4 << 20;

/// Glue's pattern for names: a Java regular expression matched against the whole name, in which
/// a bare `*` also stands for any run of characters.
#[derive(Debug)]
pub struct NamePattern {
    regex: Regex,
    prefix: String,
}

impl NamePattern {
    pub fn parse(pattern: &str) -> Result<Self> {
        let translated = translate(pattern);
        let compile = |text: &str| RegexBuilder::new(text).size_limit(MAX_COMPILED_BYTES).build();
        // Compiled bare first, or `a)|(b` would be balanced by the wrapping.
        let regex = compile(&translated).and_then(|_| compile(&format!("^(?:{translated})$")));
        let regex = regex.map_err(|error| {
            let diagnosis = error.to_string();
            let cause = diagnosis.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Error::invalid(format!("Invalid pattern '{}': {cause}", excerpt(pattern)))
                .about(ErrorObject::NamePattern)
        })?;
        Ok(Self { regex, prefix: literal_prefix(&translated) })
    }

    pub fn matches(&self, name: &str) -> bool {
        self.regex.is_match(name)
    }

    /// Text that every matching name starts with.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }
}

fn translate(pattern: &str) -> String {
    let mut out = String::new();
    let mut rest = pattern;
    let mut in_class = false;
    // After `.`, a class or a group, `*` can only have been meant as a repetition.
    let mut star_repeats = false;
    while let Some(character) = rest.chars().next() {
        rest = &rest[character.len_utf8()..];
        let repeats = std::mem::take(&mut star_repeats);
        match character {
            '\\' if rest.starts_with('Q') => {
                let (quoted, after) = rest[1..].split_once("\\E").unwrap_or((&rest[1..], ""));
                out.push_str(&regex::escape(quoted));
                rest = after;
            }
            '\\' => {
                let (escaped, after) = rest.split_at(rest.ceil_char_boundary(1));
                out.extend(["\\", escaped]);
                star_repeats = matches!(escaped, "d" | "D" | "w" | "W" | "s" | "S");
                rest = after;
            }
            '*' if !in_class && !repeats => out.push_str(".*"),
            _ => {
                in_class = character == '[' || (in_class && character != ']');
                star_repeats = matches!(character, '.' | ']' | ')');
                out.push(character);
            }
        }
    }
    out
}

fn literal_prefix(regex: &str) -> String {
    if regex.contains('|') {
        return String::new();
    }
    let is_plain = |character: &char| character.is_alphanumeric() || matches!(character, '_' | '-');
    let mut prefix: String = regex.chars().take_while(is_plain).collect();
    if regex[prefix.len()..].starts_with(['?', '*', '{']) {
        prefix.pop();
    }
    prefix
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_whole_names_as_glue_does() {
        let names = ["ev", "ev_one", "ev_two", "e", "t12", "trino__a.b__1"];
        let cases: [(&str, &[&str]); 12] = [
            ("ev?", &["ev", "e"]),
            ("ev_.*", &["ev_one", "ev_two"]),
            ("*", &names),
            ("EV*", &[]),
            ("ev*", &["ev", "ev_one", "ev_two"]),
            ("*two", &["ev_two"]),
            ("e*o*e", &["ev_one"]),
            ("e|t*2", &["e", "t12"]),
            ("t[0-9]*", &["t12"]),
            (r"t\d*", &["t12"]),
            (r"trino__\Qa.b\E__.*", &["trino__a.b__1"]),
            (r"\Qev*\E", &[]),
        ];
        for (text, expected) in cases {
            let pattern = NamePattern::parse(text).unwrap();
            let found: Vec<_> = names.into_iter().filter(|name| pattern.matches(name)).collect();
            assert_eq!(found, expected, "{text}");
            assert!(found.iter().all(|name| name.starts_with(pattern.prefix())), "{text}");
        }
    }

    #[test]
    fn a_broken_pattern_says_why() {
        for (text, cause) in
            [("(ev", "unclosed group"), ("a)|(b", "unopened group"), ("a\\", "escape")]
        {
            let error = NamePattern::parse(text).unwrap_err();
            assert!(error.message().contains(cause), "{error}");
        }
    }
}
