//! The rules for numbers and strings.

use super::cases::Case;
use super::inclusion::unproven;
use super::number::{Number, Side};
use super::{Kind, Node, Size};
use crate::search::{Verdict, require};

pub(super) fn numbers(reader: &Node, case: &Case<'_>, kind: Kind) -> Verdict {
    for (wanted, side, word) in
        [(reader.minimum, Side::Lower, "minimum"), (reader.maximum, Side::Upper, "maximum")]
    {
        let Some(wanted) = wanted else { continue };
        require(case.bound(kind, side).is_some_and(|given| wanted.covers(given, side)), || {
            let qualifier = if wanted.is_exclusive { "exclusive " } else { "" };
            format!(
                "the writer allows numbers beyond the reader's {qualifier}{word} of {}",
                wanted.value
            )
        })?;
    }
    let Some(wanted) = reader.multiple_of else { return Ok(()) };
    let of_whole = (kind != Kind::Fraction).then(|| Number::whole(1));
    let mut steps = case.0.iter().filter_map(|it| it.multiple_of).chain(of_whole);
    if steps.any(|step| step.is_multiple_of(wanted) == Some(true)) {
        return Ok(());
    }
    Err(unproven(&format!("the writer's numbers may not be multiples of {wanted}")))
}

pub(super) fn strings(reader: &Node, case: &Case<'_>) -> Verdict {
    sizes(reader.length, case.size(|it| it.length), "Length")?;
    if let Some(wanted) = &reader.pattern
        && !case.0.iter().filter_map(|it| it.pattern.as_ref()).any(|it| it.text == wanted.text)
    {
        return Err(unproven("the reader has a pattern that the writer does not have"));
    }
    require(reader.format.is_none() || case.0.iter().any(|it| it.format == reader.format), || {
        "the reader asks for a format that the writer does not".into()
    })
}

/// `word` ends the two keywords, as in `minItems`.
pub(super) fn sizes(wanted: Size, given: Size, word: &str) -> Verdict {
    require(given.min >= wanted.min, || {
        format!("the writer allows less than the reader's min{word} of {}", wanted.min)
    })?;
    let Some(max) = wanted.max else { return Ok(()) };
    require(given.max.is_some_and(|it| it <= max), || {
        format!("the writer allows more than the reader's max{word} of {max}")
    })
}
