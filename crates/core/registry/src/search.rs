//! What the three comparisons share: their answer, and the bounds on their work.

use std::cell::Cell;

use lakebinder_model::excerpt;

const MAX_STEPS: usize = 1_000_000;
const MAX_DEPTH: usize = 200;

/// Why a reader may fail on a writer's data.
#[derive(Clone, Debug, PartialEq)]
pub struct CompatibilityError {
    /// Innermost first.
    steps: Vec<String>,
    pub rule: String,
}

pub(crate) type Verdict = Result<(), CompatibilityError>;

impl CompatibilityError {
    pub(crate) fn new(rule: impl Into<String>) -> Self {
        Self { steps: Vec::new(), rule: rule.into() }
    }

    pub(crate) fn within(mut self, step: &str) -> Self {
        self.steps.push(excerpt(step));
        self
    }

    /// Such as `Order.lines[].price`.
    pub fn path(&self) -> String {
        let mut path = String::new();
        for step in self.steps.iter().rev() {
            path.extend((!path.is_empty() && !step.starts_with('[')).then_some('.'));
            path.push_str(step);
        }
        path
    }
}

pub(crate) fn require(holds: bool, rule: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(CompatibilityError::new(rule())) }
}

/// References let a short definition stand for a vast or endless one.
#[derive(Default)]
pub(crate) struct Budget {
    steps: Cell<usize>,
    depth: Cell<usize>,
}

impl Budget {
    pub fn spend(&self, steps: usize) -> Verdict {
        self.steps.set(self.steps.get().saturating_add(steps));
        require(self.steps.get() <= MAX_STEPS, || {
            format!("compatibility cannot be shown within {MAX_STEPS} steps")
        })
    }

    pub fn deeper<T>(
        &self,
        work: impl FnOnce() -> Result<T, CompatibilityError>,
    ) -> Result<T, CompatibilityError> {
        self.spend(1)?;
        require(self.depth.get() < MAX_DEPTH, || {
            format!("compatibility cannot be shown within {MAX_DEPTH} levels")
        })?;
        self.depth.update(|depth| depth + 1);
        let outcome = work();
        self.depth.update(|depth| depth - 1);
        outcome
    }
}
