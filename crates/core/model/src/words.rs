//! What a search looks at, and how that text is split into words.
//!
//! The store indexes these words, so adding a text or changing the split needs a migration.

use crate::{Column, Database, Properties, Table};

/// The runs of letters and digits in `text`, in lower case.
pub fn split(text: &str) -> impl Iterator<Item = String> {
    let runs = text.split(|character: char| !character.is_alphanumeric());
    runs.filter(|run| !run.is_empty()).map(str::to_lowercase)
}

pub fn database_texts(database: &Database) -> Vec<&str> {
    let definition = &database.definition;
    let mut texts = vec![database.name.as_str()];
    texts.extend(present([&definition.description, &definition.location_uri]));
    texts.extend(pairs(&definition.parameters));
    texts
}

pub fn table_texts(table: &Table) -> Vec<&str> {
    let definition = &table.definition;
    let mut texts = vec![table.name.as_str(), &table.created_by];
    texts.extend(present([&definition.description, &definition.owner, &definition.table_type]));
    texts.extend(definition.location());
    texts.extend(pairs(&definition.parameters));
    texts.extend(definition.all_columns().flat_map(column_texts));
    texts
}

fn column_texts(column: &Column) -> impl Iterator<Item = &str> {
    std::iter::once(column.name.as_str()).chain(present([&column.r#type, &column.comment]))
}

fn present<const N: usize>(texts: [&Option<String>; N]) -> impl Iterator<Item = &str> {
    texts.into_iter().flatten().map(String::as_str)
}

fn pairs(properties: &Option<Properties>) -> impl Iterator<Item = &str> {
    properties.iter().flatten().flat_map(|(key, value)| [key.as_str(), value])
}
