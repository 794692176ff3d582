//! The part of JsonPath that Glue's classifiers take.

use lakebinder_model::excerpt;

use crate::HiveType;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Step {
    Key(String),
    Index(usize),
    /// `[*]`
    EveryItem,
    /// `.*`, which takes the values of an object too.
    EveryChild,
}

#[derive(Clone)]
pub struct JsonPath {
    pub(super) text: String,
    pub(super) steps: Vec<Step>,
}

impl JsonPath {
    pub fn root() -> Self {
        Self { text: "$".into(), steps: Vec::new() }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let refusal = |why: &str| format!("JsonPath '{}' {why}", excerpt(text));
        let mut rest = text.strip_prefix('$').ok_or_else(|| refusal("must start with $"))?;
        let mut steps = Vec::new();
        while !rest.is_empty() {
            let (step, after) = first_step(rest).ok_or_else(|| {
                refusal(&format!(
                    "is not supported from '{}': it can have only .name, ['name'], [0], [*] and .*",
                    excerpt(rest)
                ))
            })?;
            steps.push(step);
            rest = after;
        }
        if steps.len() > HiveType::MAX_DEPTH {
            return Err(refusal(&format!("has more than {} steps", HiveType::MAX_DEPTH)));
        }
        Ok(Self { text: text.to_owned(), steps })
    }
}

fn first_step(text: &str) -> Option<(Step, &str)> {
    if let Some(text) = text.strip_prefix('.') {
        return match text.split_at(text.find(['.', '[']).unwrap_or(text.len())) {
            ("", rest) if rest.starts_with('[') => first_step(rest),
            ("*", rest) => Some((Step::EveryChild, rest)),
            (name, _) if name.is_empty() || name.contains(['*', '(', ']']) => None,
            (name, rest) => Some((Step::Key(name.to_owned()), rest)),
        };
    }
    let inside = text.strip_prefix('[')?;
    if let Some(quote) = inside.chars().next().filter(|it| matches!(it, '\'' | '"')) {
        let (name, rest) = inside[1..].split_once(quote)?;
        return Some((Step::Key(name.to_owned()), rest.strip_prefix(']')?));
    }
    match inside.split_once(']')? {
        ("*", rest) => Some((Step::EveryItem, rest)),
        (index, rest) => Some((Step::Index(index.parse().ok()?), rest)),
    }
}
