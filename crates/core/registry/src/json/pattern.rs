//! Regular expressions, which are compiled only when a comparison must run one.

use std::sync::OnceLock;

use fancy_regex::{Expr, Regex, RegexBuilder};

/// The limit for one definition. Each compiled pattern can take a MiB.
const MAX_COMPILED_PATTERNS: usize = 100;

pub(super) struct Pattern {
    pub text: String,
    compiled: OnceLock<Option<Box<Regex>>>,
}

impl Pattern {
    /// What a match may cost, in steps of a search.
    pub const STEPS: usize = 100;

    /// `number` counts the definition's patterns.
    pub fn new(text: &str, number: usize) -> Result<Self, Box<fancy_regex::Error>> {
        // Halves of UTF-16 pairs are valid, but cannot be run.
        if !text.to_ascii_lowercase().contains(r"\ud") {
            Expr::parse_tree(&with_plain_classes(text))?;
        }
        let compiled =
            if number > MAX_COMPILED_PATTERNS { OnceLock::from(None) } else { OnceLock::new() };
        Ok(Self { text: text.into(), compiled })
    }

    /// `None` if the pattern is too large or too slow to run.
    pub fn matches(&self, text: &str) -> Option<bool> {
        let compile = || {
            let mut builder = RegexBuilder::new(&with_plain_classes(&self.text));
            builder.backtrack_limit(10_000).delegate_size_limit(1 << 20).build().ok().map(Box::new)
        };
        self.compiled.get_or_init(compile).as_ref()?.is_match(text).ok()
    }
}

/// In ECMAScript a class does not nest, and has no set operations.
fn with_plain_classes(pattern: &str) -> String {
    let (mut plain, mut is_in_class, mut is_escaped) = (String::new(), false, false);
    for character in pattern.chars() {
        match character {
            _ if is_escaped => {}
            '[' | '&' | '~' if is_in_class => plain.push('\\'),
            '[' | ']' => is_in_class = character == '[',
            _ => {}
        }
        is_escaped = character == '\\' && !is_escaped;
        plain.push(character);
    }
    plain
}
