//! One schema that reads the data of two, by Avro's rules of resolution.

use std::collections::{HashMap, HashSet};

use super::schema::{Logical, Member, Name, Schema};

pub(super) fn merge(own: &Schema, other: &Schema) -> Schema {
    if own == other {
        return own.clone();
    }
    let merged = match (&own.branches()[..], &other.branches()[..]) {
        ([], _) => other.clone(),
        (_, []) => own.clone(),
        ([own], [other]) => merge_values(own, other),
        (owns, others) if owns.len() == others.len() => {
            let pairs = owns.iter().zip(others);
            let all: Vec<_> = pairs.map(|(own, other)| merge_values(own, other)).collect();
            let repeats = |(at, branch)| all[..at].contains(branch);
            let is_valid = all.len() <= 256
                && !all.contains(&Schema::Conflict)
                && !all.iter().enumerate().any(repeats);
            if is_valid { Schema::Union(all) } else { Schema::Conflict }
        }
        _ => Schema::Conflict,
    };
    if own.is_nullable() || other.is_nullable() { merged.or_null() } else { merged }
}

fn merge_values(own: &Schema, other: &Schema) -> Schema {
    use Schema::*;
    let merged = match (own, other) {
        _ if own == other => Some(own.clone()),
        (Primitive(own, logical), Primitive(other, others)) => promote(own, other)
            .zip(merge_logical(logical, others))
            .map(|(primitive, logical)| Primitive(primitive, logical)),
        (Fixed(name, size, logical), Fixed(other, other_size, others)) if size == other_size => {
            merge_logical(logical, others).map(|it| Fixed(merge_names(name, other), *size, it))
        }
        (Enum(name, symbols, default), Enum(other, others, _)) => {
            let mut seen = HashSet::new();
            let all = symbols.iter().chain(others).filter(|&symbol| seen.insert(symbol));
            Some(Enum(merge_names(name, other), all.cloned().collect(), default.clone()))
        }
        (Array(own), Array(other)) => Some(Array(merge(own, other).into())),
        (Map(own), Map(other)) => Some(Map(merge(own, other).into())),
        (Record(name, members), Record(other, others)) => {
            Some(Record(merge_names(name, other), merge_members(members, others)))
        }
        _ => None,
    };
    merged.unwrap_or(Conflict)
}

fn promote(own: &'static str, other: &str) -> Option<&'static str> {
    match (own, other) {
        _ if own == other => Some(own),
        ("int" | "long", "int" | "long") => Some("long"),
        ("int" | "long" | "float" | "double", "int" | "long" | "float" | "double") => {
            Some("double")
        }
        ("string" | "bytes", "string" | "bytes") => Some("string"),
        _ => None,
    }
}

/// `None` if the same bytes would mean different values.
fn merge_logical(own: &Option<Logical>, other: &Option<Logical>) -> Option<Option<Logical>> {
    use Logical::*;
    match (own, other) {
        _ if own == other => Some(own.clone()),
        (Some(Decimal { precision, scale }), Some(Decimal { precision: more, scale: same }))
            if scale == same =>
        {
            Some(Some(Decimal { precision: *precision.max(more), scale: *scale }))
        }
        (Some(Other(name)), None) | (None, Some(Other(name))) if name == "uuid" => Some(None),
        _ => None,
    }
}

fn merge_names(own: &Name, other: &Name) -> Name {
    let mut aliases = &own.aliases | &other.aliases;
    aliases.insert(other.full.clone());
    aliases.remove(&own.full);
    Name { full: own.full.clone(), aliases }
}

fn merge_members(own: &[Member], other: &[Member]) -> Vec<Member> {
    let key = |member: &Member| member.name.full.to_lowercase();
    let optional = |member: &Member| Member::optional(member.name.clone(), &member.schema);
    let mut unmatched: HashMap<_, _> = other.iter().map(|member| (key(member), member)).collect();
    let mut merged = Vec::new();
    for member in own {
        merged.push(match unmatched.remove(&key(member)) {
            Some(counterpart) if counterpart == member => member.clone(),
            Some(counterpart) => {
                let name = merge_names(&member.name, &counterpart.name);
                match merge(&member.schema, &counterpart.schema) {
                    schema if schema.is_nullable() => Member::optional(name, &schema),
                    schema => Member { name, schema, default: None },
                }
            }
            None => optional(member),
        });
    }
    merged.extend(other.iter().filter(|member| unmatched.contains_key(&key(member))).map(optional));
    // After a rename both names are columns, and an alias would take the old one's values.
    let names: HashSet<_> = merged.iter().map(|member| member.name.full.clone()).collect();
    for member in &mut merged {
        member.name.aliases.retain(|alias| !names.contains(alias));
    }
    merged
}
