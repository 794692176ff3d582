use std::sync::Arc;

use super::*;
use crate::{
    ColumnChoice, Layout, METADATA_LOCATION, Properties, SerDe, StorageDescriptor, TABLE_TYPE,
};

const TEXT: &str = "LazySimpleSerDe";
const PARQUET: &str = "ParquetHiveSerDe";

/// A column is `name`, or `name:field id`.
fn table(serde: &str, columns: &str) -> TableDefinition {
    let column = |text: &str| {
        let (name, id) = text.split_once(':').map_or((text, None), |(name, id)| (name, Some(id)));
        let parameters = id.map(|id| [("iceberg.field.id".into(), id.into())].into());
        Column { name: name.into(), parameters, ..Column::default() }
    };
    let serde_info = Some(SerDe { serialization_library: Some(serde.into()), ..SerDe::default() });
    let layout = Layout {
        columns: Some(columns.split(' ').map(column).collect()),
        serde_info,
        ..Layout::default()
    };
    let of_iceberg = [(TABLE_TYPE, "ICEBERG"), (METADATA_LOCATION, "/t/1.json")];
    TableDefinition {
        storage: Some(StorageDescriptor {
            layout: Arc::new(layout),
            ..StorageDescriptor::default()
        }),
        parameters: columns
            .contains(':')
            .then(|| of_iceberg.map(|(key, value)| (key.into(), value.into())).into()),
        ..TableDefinition::default()
    }
}

fn evolve(old: &TableDefinition, mut new: TableDefinition) -> TableDefinition {
    ColumnHistory::after(old, &new, &ColumnHints::default()).keep_in(&mut new);
    new
}

fn evolved(serde: &str, steps: &[&str]) -> TableDefinition {
    steps[1..].iter().fold(table(serde, steps[0]), |old, step| evolve(&old, table(serde, step)))
}

fn names(text: &str) -> BTreeSet<String> {
    text.split(' ').map(String::from).collect()
}

fn read(table: &TableDefinition, choice: &ColumnChoice) -> String {
    let history = ColumnHistory::of(table);
    let coverage = history.coverage(&history.verdicts_of(choice));
    let shown =
        table.columns().iter().map(|it| it.name.as_str()).filter(|it| coverage.names.contains(it));
    if coverage.is_outdated { "closed".into() } else { Vec::from_iter(shown).join(" ") }
}

#[test]
fn a_restriction_follows_the_data_or_closes_the_table() {
    let (but_ssn, only) = (ColumnChoice::Except(names("ssn")), ColumnChoice::Only(names("a b")));
    for (serde, steps, by_exclusion, by_inclusion) in [
        (TEXT, &["a ssn b", "x y z"][..], "x z", "x z"),
        (TEXT, &["a ssn b", "a b"], "closed", "closed"),
        (TEXT, &["a ssn b", "b ssn a"], "b a", "b a"),
        (TEXT, &["a b ssn", "a b", "a b c"], "a b", "a b"),
        (TEXT, &["a ssn b", "a ssn b c"], "a b c", "a b"),
        (TEXT, &["a ssn b", "a tax b", "ssn tax b"], "ssn b", "ssn b"),
        (PARQUET, &["a ssn b", "b a"], "b a", "b a"),
        (PARQUET, &["a ssn b", "a tax b"], "a b", "a b"),
        (PARQUET, &["a ssn b", "a ssn c"], "a c", "a"),
        (PARQUET, &["a ssn b", "a b", "a b ssn"], "a b", "a b"),
        (PARQUET, &["a ssn b", "a ssn", "a ssn b"], "a b", "a b"),
        (PARQUET, &["a ssn b", "x y z"], "", ""),
        ("", &["a:1 ssn:2 b:3", "ssn:1 a:2 c:3"], "ssn c", "ssn c"),
        ("", &["a:1 ssn:2 b:3", "a:1 c:4 b:3"], "a c b", "a b"),
        ("", &["a:1 ssn:2 b:3", "a:1 b:3", "a:1 b:3 ssn:4"], "a b", "a b"),
        ("", &["a:1 ssn:2 b:3", "a:1 b:3", "a:1 b:3 back:2"], "a b", "a b"),
    ] {
        let table = evolved(serde, steps);
        assert_eq!(
            [read(&table, &but_ssn), read(&table, &only)],
            [by_exclusion, by_inclusion],
            "{serde} {steps:?}"
        );
    }
}

#[test]
fn a_new_grant_opens_a_closed_table() {
    let table = evolved(TEXT, &["a ssn b", "a b ssn"]);
    let (history, but_ssn) = (ColumnHistory::of(&table), ColumnChoice::Except(names("ssn")));
    assert_eq!(read(&table, &but_ssn), "closed");
    assert_eq!(history.spell(&but_ssn), but_ssn);
    assert_eq!(read(&table, &history.bind(&but_ssn)), "a b");
}

#[test]
fn a_name_that_parquet_files_hold_stays_restricted_after_a_rename() {
    let rename = |old: &TableDefinition, from: &str, to: &str, columns| {
        let (mut new, renamed) = (table(PARQUET, columns), Some((from.into(), to.into())));
        ColumnHistory::after(old, &new, &ColumnHints { renamed, ..ColumnHints::default() })
            .keep_in(&mut new);
        new
    };
    let first = rename(&table(PARQUET, "a ssn b"), "ssn", "tax", "a tax b");
    let but_tax = ColumnHistory::of(&first).bind(&ColumnChoice::Except(names("tax")));
    assert_eq!(read(&evolve(&first, table(PARQUET, "a tax b ssn")), &but_tax), "a b");
    assert_eq!(read(&rename(&first, "b", "ssn", "a tax ssn"), &but_tax), "closed");
}

#[test]
fn the_ids_of_another_iceberg_table_prove_nothing() {
    let mut other = table("", "a:1 b:2 ssn:3");
    other.parameters.get_or_insert_default().insert(METADATA_LOCATION.into(), "/u/1.json".into());
    let table = evolve(&table("", "a:1 ssn:2 b:3"), other);
    assert_eq!(read(&table, &ColumnChoice::Except(names("ssn"))), "closed");
}

#[test]
fn other_ways_to_split_a_row_close_the_table() {
    for (serde, key, value, columns) in [
        (TEXT, "field.delim", "|", "closed"),
        (TEXT, "serialization.last.column.takes.rest", "true", "closed"),
        (TEXT, "serialization.format", "1", "a b"),
        (PARQUET, "parquet.column.index.access", "true", "closed"),
        ("JsonSerDe", "mapping.b", "SSN", "closed"),
        ("JsonSerDe", "mapping.b", "other", "a b"),
    ] {
        let parameters = Some(Properties::from([(key.into(), value.into())]));
        let new = evolve(
            &table(serde, "a ssn b"),
            TableDefinition { parameters, ..table(serde, "a ssn b") },
        );
        assert_eq!(read(&new, &ColumnChoice::Except(names("ssn"))), columns, "{key}");
    }
}

#[test]
fn a_table_that_only_gains_or_reorders_named_columns_stores_no_history() {
    assert_eq!(evolved(TEXT, &["a", "a b"]).column_history, None);
    assert_eq!(evolved(PARQUET, &["a b", "c b a"]).column_history, None);
}
