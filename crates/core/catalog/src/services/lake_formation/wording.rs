//! Resources in words, for the audit and for explanations.

use std::collections::BTreeSet;

use lakebinder_model::{
    ColumnChoice, LakeResource, TagExpression, TagSelector, TaggedKind, Target,
};

pub(crate) fn describe_resource(resource: &LakeResource) -> String {
    let names = [&resource.database, &resource.table].into_iter().flatten();
    let object = names.map(ToString::to_string).collect::<Vec<_>>().join(".");
    match &resource.target {
        Target::Catalog => "the catalog".into(),
        Target::Location(spelled) => format!("location {}", spelled.location),
        Target::Tag(key, values) => format!("LF-Tag {key}={}", listed(values, "|")),
        Target::TagPolicy(kind, selector) => {
            let objects = if *kind == TaggedKind::Table { "tables" } else { "databases" };
            match selector {
                TagSelector::Inline(expression) => {
                    format!("{objects} tagged {}", describe_expression(expression))
                }
                TagSelector::Named(name) => {
                    format!("{objects} that match LF-Tag expression {name}")
                }
            }
        }
        Target::Expression(name) => format!("LF-Tag expression {name}"),
        Target::Database => format!("database {object}"),
        Target::AllTables | Target::ColumnsOfAllTables => format!("all tables of {object}"),
        Target::Columns(ColumnChoice::Only(names)) => {
            format!("columns {} of {object}", listed(names, ", "))
        }
        Target::Columns(ColumnChoice::Except(names)) if !names.is_empty() => {
            format!("all columns of {object} but {}", listed(names, ", "))
        }
        Target::Table | Target::Columns(_) => format!("table {object}"),
        Target::Filter(_, name) => format!("filter {name} of {object}"),
    }
}

fn describe_expression(expression: &TagExpression) -> String {
    let terms = expression.iter().map(|(key, values)| format!("{key}={}", listed(values, "|")));
    terms.collect::<Vec<_>>().join(" and ")
}

fn listed(items: &BTreeSet<String>, separator: &str) -> String {
    Vec::from_iter(items.iter().map(String::as_str)).join(separator)
}
