//! Whether a schema accepts one value. `None` is for where that is not certain.

use serde_json::{Map, Value};

use super::number::{Bound, Number, Side};
use super::{Id, Kind, NodeRef, Pattern};
use crate::search::Budget;

pub(super) fn is_valid(at: NodeRef<'_>, value: &Value, budget: &Budget) -> Option<bool> {
    let is_listed = |listed: &Vec<Value>| {
        budget.spend(listed.len() / 64).ok().map(|()| listed.iter().any(|it| equal(it, value)))
    };
    let tests: [&dyn Fn() -> Option<bool>; 4] = [
        &|| Some(at.allows(Kind::of(value))),
        &|| at.values.as_ref().map_or(Some(true), is_listed),
        &|| match value {
            Value::Number(number) => is_valid_number(at, number.into()),
            Value::String(text) => is_valid_text(at, text, budget),
            Value::Array(items) => is_valid_array(at, items, budget),
            Value::Object(members) => is_valid_object(at, value, members, budget),
            _ => Some(true),
        },
        &|| passes_combinators(at, value, budget),
    ];
    budget.deeper(|| Ok(all(tests.iter().map(|test| test())))).ok()?
}

fn is_valid_number(at: NodeRef<'_>, number: Number) -> Option<bool> {
    let within = |bound: Option<Bound>, side| {
        Some(bound.is_none_or(|it| it.covers(Bound::at(number), side)))
    };
    let is_multiple = at.multiple_of.map_or(Some(true), |step| number.is_multiple_of(step));
    all([within(at.minimum, Side::Lower), within(at.maximum, Side::Upper), is_multiple])
}

fn is_valid_text(at: NodeRef<'_>, text: &str, budget: &Budget) -> Option<bool> {
    let matches =
        |pattern: &Pattern| budget.spend(Pattern::STEPS).ok().and_then(|()| pattern.matches(text));
    all([
        Some(at.length.holds(text.chars().count())),
        at.pattern.as_ref().map_or(Some(true), matches),
    ])
}

fn is_valid_array(at: NodeRef<'_>, items: &[Value], budget: &Budget) -> Option<bool> {
    let is_unique = || {
        budget.spend(items.len() * items.len() / 64).ok()?;
        Some(
            items
                .iter()
                .enumerate()
                .all(|(index, item)| !items[..index].iter().any(|it| equal(it, item))),
        )
    };
    let contains = |id| any(items.iter().map(|it| is_valid(at.to(id), it, budget)));
    all([
        Some(at.item_count.holds(items.len())),
        if at.has_unique_items { is_unique() } else { Some(true) },
        at.contains.map_or(Some(true), contains),
        all(items.iter().enumerate().map(|(index, item)| is_valid(at.item(index), item, budget))),
    ])
}

fn is_valid_object(
    at: NodeRef<'_>,
    value: &Value,
    members: &Map<String, Value>,
    budget: &Budget,
) -> Option<bool> {
    let member = |(name, member): (&String, &Value)| {
        budget.spend(at.pattern_properties.len() * Pattern::STEPS).ok()?;
        let (schemas, is_known) = at.property(name);
        let of_name = is_valid(at.to(at.property_names), &name.as_str().into(), budget);
        let of_value = schemas.into_iter().map(|it| is_valid(it, member, budget));
        all(of_value.chain([of_name, is_known.then_some(true)]))
    };
    let dependent = at.dependencies.iter().filter(|(name, _)| members.contains_key(name));
    all([
        Some(at.property_count.holds(members.len())),
        Some(at.required.iter().all(|name| members.contains_key(name))),
        all(members.iter().map(member)),
        all(dependent.map(|(_, id)| is_valid(at.to(*id), value, budget))),
    ])
}

fn passes_combinators(at: NodeRef<'_>, value: &Value, budget: &Budget) -> Option<bool> {
    let under = |id: &Id| is_valid(at.to(*id), value, budget);
    let exactly_one =
        || Some(at.one_of.iter().map(|it| under(it).map(usize::from)).sum::<Option<usize>>()? == 1);
    let branch =
        |[test, then, otherwise]: [Id; 3]| under(if under(&test)? { &then } else { &otherwise });
    all([
        all(at.all_of.iter().map(under)),
        if at.any_of.is_empty() { Some(true) } else { any(at.any_of.iter().map(under)) },
        if at.one_of.is_empty() { Some(true) } else { exactly_one() },
        at.not.map_or(Some(true), |it| Some(!under(&it)?)),
        at.condition.map_or(Some(true), branch),
    ])
}

fn all(outcomes: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut so_far = Some(true);
    for outcome in outcomes {
        match outcome {
            Some(false) => return outcome,
            None => so_far = None,
            Some(true) => {}
        }
    }
    so_far
}

fn any(outcomes: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    all(outcomes.map(|it| Some(!it?))).map(|it| !it)
}

/// `1` equals `1.0`.
pub(super) fn equal(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(one), Value::Number(other)) => Number::from(one) == Number::from(other),
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| equal(one, other))
        }
        (Value::Object(one), Value::Object(other)) => {
            one.len() == other.len()
                && one.iter().all(|(key, one)| other.get(key).is_some_and(|it| equal(one, it)))
        }
        _ => one == other,
    }
}

/// The equal value whose whole numbers are all written with a point, or all without.
pub(super) fn respelled(value: &Value, with_point: bool) -> Value {
    match value {
        Value::Number(number) => {
            let exact =
                Some(Number::from(number)).filter(|it| it.is_exact() && it.floor.abs() < 1 << 53);
            match exact {
                Some(whole) if with_point => (whole.floor as f64).into(),
                Some(whole) => (whole.floor as i64).into(),
                None => value.clone(),
            }
        }
        Value::Array(items) => items.iter().map(|it| respelled(it, with_point)).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, it)| (key, respelled(it, with_point))).collect()
        }
        _ => value.clone(),
    }
}
