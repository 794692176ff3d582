//! Avro's schema resolution: how the values of a file's schema become those of its table's.
//!
//! Where Avro would give up, the value stays as it was written, and the column's type decides. So does a
//! field that the table's schema does not name, since the table may have a column for it all the same.

use std::collections::HashSet;

use super::defaults::encoded;
use super::schema::{Member, Name, Schema};
use crate::binary::Parsed;

/// What to do with one value.
pub(super) enum Step {
    Copy(Schema),
    /// From this primitive to a `float` or a `double`.
    Promote(&'static str, &'static str),
    /// Maps each enum index in the file to its new index.
    Symbols(Vec<usize>),
    Items(Box<Step>),
    Entries(Box<Step>),
    /// A step for each of the file's fields, and then the defaults of those that it lacks.
    Fields(Vec<Step>, Vec<u8>),
    /// One step for each branch of the file's union.
    Branches(Vec<Step>),
    /// Writes the value as this branch of a union.
    Branch(usize, Box<Step>),
    /// A recursive record becomes JSON text.
    Json(Schema),
    NoBranch,
}

/// Returns the step and the schema of its output.
pub(super) fn resolve(written: &Schema, wanted: &Schema) -> Parsed<(Step, Schema)> {
    let (step, given) = match (written, &written.branches()[..], &wanted.branches()[..]) {
        (_, [_, ..], wanted @ [_, _, ..]) | (_, [_, _, ..], wanted @ [_]) => {
            union(written, wanted)?
        }
        (Schema::Union(all), [_], [wanted]) => {
            let each = all.iter().map(|branch| resolve(branch, wanted));
            let (steps, given) = each.collect::<Parsed<(Vec<_>, Vec<_>)>>()?;
            (Step::Branches(steps), Schema::Union(given))
        }
        (_, [_], [wanted]) => value(written, wanted)?,
        (_, [], _) => (Step::Copy(written.clone()), written.clone()),
        _ => return resolve(written, written),
    };
    Ok(if given == *written { (Step::Copy(given.clone()), given) } else { (step, given) })
}

fn value(written: &Schema, wanted: &Schema) -> Parsed<(Step, Schema)> {
    use Schema::*;
    let copy = |given: Schema| (Step::Copy(written.clone()), given);
    Ok(match (written, wanted) {
        (Primitive(own, None), Primitive(other, Some(_)))
            if own == other || (*own, *other) == ("int", "long") =>
        {
            copy(wanted.clone())
        }
        (Fixed(name, size, None), Fixed(_, other, logical)) if size == other => {
            copy(Fixed(name.clone(), *size, logical.clone()))
        }
        (Enum(name, symbols, _), Enum(_, known, Some(default))) => {
            let known: HashSet<_> = known.iter().collect();
            let mut kept = vec![default.clone()];
            let number = |symbol: &String| match known.contains(symbol) && symbol != default {
                true => {
                    kept.push(symbol.clone());
                    kept.len() - 1
                }
                false => 0,
            };
            match symbols.iter().all(|it| known.contains(it)) {
                true => copy(written.clone()),
                false => {
                    let numbers = symbols.iter().map(number).collect();
                    (Step::Symbols(numbers), Enum(name.clone(), kept, None))
                }
            }
        }
        (Array(own), Array(other)) => {
            resolve(own, other).map(|(step, it)| (Step::Items(step.into()), Array(it.into())))?
        }
        (Map(own), Map(other)) => {
            resolve(own, other).map(|(step, it)| (Step::Entries(step.into()), Map(it.into())))?
        }
        (Record(name, own), Record(_, others)) => record(name, own, others)?,
        (Array(_) | Map(_) | Record(..), _) => value(written, written)?,
        (Recursive(_), _) => (Step::Json(written.clone()), Primitive("string", None)),
        _ => copy(written.clone()),
    })
}

/// For each of the file's fields, the index of the matching reader field. Names take precedence over aliases.
pub(super) fn matches(written: &[Member], wanted: &[Member]) -> Vec<Option<usize>> {
    let indexes = written.iter().enumerate().map(|(at, it)| (it.name.full.to_lowercase(), at));
    let mut free = std::collections::HashMap::<_, _>::from_iter(indexes);
    let mut take = |name: &String| free.remove(&name.to_lowercase());
    let by_name = Vec::from_iter(wanted.iter().map(|it| take(&it.name.full)));
    let mut found = vec![None; written.len()];
    for (at, (member, index)) in wanted.iter().zip(by_name).enumerate() {
        if let Some(index) = index.or_else(|| member.name.aliases.iter().find_map(&mut take)) {
            found[index] = Some(at);
        }
    }
    found
}

fn record(name: &Name, written: &[Member], wanted: &[Member]) -> Parsed<(Step, Schema)> {
    let (found, mut steps, mut given) = (matches(written, wanted), Vec::new(), Vec::new());
    for (own, found) in written.iter().zip(&found) {
        let other = found.map_or(own, |at| &wanted[at]);
        let (step, schema) = resolve(&own.schema, &other.schema)?;
        let is_same = schema == own.schema && other.name.full.eq_ignore_ascii_case(&own.name.full);
        let renamed = || Member { name: Name::new(&other.name.full), schema, default: None };
        given.push(if is_same { own.clone() } else { renamed() });
        steps.push(step);
    }
    let (found, mut defaults) = (HashSet::<_>::from_iter(found.into_iter().flatten()), Vec::new());
    for (_, member) in wanted.iter().enumerate().filter(|(at, _)| !found.contains(at)) {
        let Some(default) = member.default.as_ref().filter(|it| !it.is_null()) else { continue };
        let (name, schema) = (&member.name.full, resolve(&member.schema, &member.schema)?.1);
        let invalid =
            || format!("in avro.schema.literal, the default of {name} is not of its type");
        defaults.extend(encoded(default, &schema).ok_or_else(invalid)?);
        given.push(Member { name: Name::new(name), schema, default: None });
    }
    Ok((Step::Fields(steps, defaults), Schema::Record(name.clone(), given)))
}

/// A row records which branch of the reader's union it has, so each of the file's branches must map to one of them.
fn union(written: &Schema, wanted: &[&Schema]) -> Parsed<(Step, Schema)> {
    let mut given = vec![Schema::Null];
    for branch in wanted {
        given.push(value(branch, branch)?.1);
    }
    let mut taken = HashSet::new();
    let mut branch = |own: &Schema| -> Parsed<Step> {
        let fitting =
            wanted.iter().enumerate().filter_map(|(at, it)| Some((distance(own, it)?, at)));
        let (at, step) = match (own, fitting.min().map(|(_, at)| (at + 1, wanted[at]))) {
            (Schema::Null, _) => (0, Step::Copy(Schema::Null)),
            (_, None) => return Ok(Step::NoBranch),
            (Schema::Primitive(from, _), Some((at, Schema::Primitive(to, _)))) => {
                let is_promoted = from != to && matches!(*to, "float" | "double");
                (at, if is_promoted { Step::Promote(from, to) } else { Step::Copy(own.clone()) })
            }
            (_, Some((at, other))) => {
                let (step, schema) = value(own, other)?;
                if !taken.insert(at) && given[at] != schema {
                    return Ok(Step::NoBranch);
                }
                given[at] = schema;
                (at, step)
            }
        };
        Ok(Step::Branch(at, step.into()))
    };
    let step = match written {
        Schema::Union(all) => Step::Branches(all.iter().map(branch).collect::<Parsed<_>>()?),
        only => branch(only)?,
    };
    Ok((step, Schema::Union(given)))
}

/// How well a branch fits, the lower the better.
fn distance(written: &Schema, wanted: &Schema) -> Option<u8> {
    use Schema::*;
    let short = |name: &str| name.rsplit('.').next().map(str::to_owned);
    match (written, wanted) {
        (Primitive(own, Some(logical)), Primitive(other, others)) => {
            (own == other && others.as_ref().is_none_or(|it| it == logical)).then_some(0)
        }
        (Primitive(own, None), Primitive(other, _)) => match (*own, *other) {
            _ if own == other => Some(0),
            ("int", "long") | ("int" | "long", "float") | ("int" | "long" | "float", "double") => {
                Some(1)
            }
            ("string", "bytes") | ("bytes", "string") => Some(1),
            _ => None,
        },
        (Array(_), Array(_)) | (Map(_), Map(_)) => Some(0),
        (Record(own, _), Record(other, _))
        | (Enum(own, ..), Enum(other, ..))
        | (Fixed(own, ..), Fixed(other, ..)) => {
            let mut names = [&other.full].into_iter().chain(&other.aliases);
            Some(
                u8::from(own.full != other.full)
                    + u8::from(!names.any(|it| short(it) == short(&own.full))),
            )
        }
        (Recursive(own), Recursive(other)) => Some(u8::from(own != other)),
        _ => None,
    }
}
