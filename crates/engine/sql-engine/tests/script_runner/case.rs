//! Splits a script into cases, and compares an outcome with what its case expects.

use lakebinder_testkit::ApiError;

/// A result as a script writes it, or an error.
pub type Outcome = Result<String, ApiError>;

pub struct Case {
    /// The number of the case's first line.
    pub line: usize,
    /// The statement or directive, without the comments above it.
    pub action: String,
    pub expected: String,
}

pub fn cases(script: &str) -> Vec<Case> {
    let (mut cases, mut line) = (Vec::new(), 1);
    for block in script.split("\n\n") {
        let text = block.trim_matches('\n');
        let (action, expected) = text.split_once("\n----\n").unwrap_or((text, ""));
        let action = Vec::from_iter(action.lines().skip_while(|it| it.starts_with("--")));
        if action.is_empty() {
            assert!(expected.is_empty(), "The case at line {line} has no statement.");
        } else {
            cases.push(Case { line, action: action.join("\n"), expected: expected.to_owned() });
        }
        line += block.matches('\n').count() + 2;
    }
    cases
}

pub fn is_expected(outcome: &Outcome, expected: &str) -> bool {
    let (patterns, exact): (Vec<_>, Vec<_>) =
        expected.lines().partition(|it| it.starts_with("~ ") || it.starts_with("!~ "));
    let exact = exact.join("\n");
    let (is_exact, text) = match outcome {
        Ok(result) => (exact.is_empty() || exact == *result, result),
        Err(error) => (exact == format!("! {}", error.code), &error.message),
    };
    let holds = |pattern: &&str| match pattern.strip_prefix("!~ ") {
        Some(part) => !text.contains(part),
        None => text.contains(&pattern["~ ".len()..]),
    };
    is_exact && patterns.iter().all(holds)
}
