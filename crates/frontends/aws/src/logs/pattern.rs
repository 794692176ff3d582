//! A `filterPattern` of terms: `ERROR "out of memory" -retry`, or `?ERROR ?WARN`.

use lakebinder_model::{Error, Result};

#[derive(Default)]
pub(super) struct Pattern<'a> {
    required: Vec<&'a str>,
    excluded: Vec<&'a str>,
    /// As on AWS, these count only in a pattern that has no other terms.
    optional: Vec<&'a str>,
}

impl<'a> Pattern<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let (mut pattern, mut rest) = (Self::default(), text.trim());
        while !rest.is_empty() {
            let (terms, unsigned) = match rest.split_at_checked(1) {
                Some(("-", unsigned)) => (&mut pattern.excluded, unsigned),
                Some(("?", unsigned)) => (&mut pattern.optional, unsigned),
                _ => (&mut pattern.required, rest),
            };
            let (term, after) = match unsigned.strip_prefix('"') {
                Some(quoted) => quoted
                    .split_once('"')
                    .ok_or_else(|| Error::invalid("A quote in filterPattern is not closed."))?,
                None if unsigned.starts_with(['{', '[', '%']) => {
                    return Err(Error::unsupported(
                        "A filterPattern for JSON, for fields or with a regular expression",
                    ));
                }
                None => unsigned.split_once(' ').unwrap_or((unsigned, "")),
            };
            terms.extend(Some(term).filter(|it| !it.trim().is_empty()));
            rest = after.trim_start();
        }
        Ok(pattern)
    }

    pub fn matches(&self, message: &str) -> bool {
        let has = |term: &&str| message.contains(term);
        match self.required.is_empty() && self.excluded.is_empty() {
            true => self.optional.is_empty() || self.optional.iter().any(has),
            false => self.required.iter().all(has) && !self.excluded.iter().any(has),
        }
    }
}
