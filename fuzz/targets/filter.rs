//! Partition filters in both dialects, and row filters. The lines after the first are a partition's values.
#![no_main]

use lakebinder_model::filter::{PartitionFilter, RowFilter};
use lakebinder_model::{Column, KeyType};

const KEYS: [(&str, &str); 7] = [
    ("s", "string"),
    ("n", "int"),
    ("b", "bigint"),
    ("d", "date"),
    ("t", "timestamp"),
    ("m", "decimal(10,2)"),
    ("f", "double"),
];

libfuzzer_sys::fuzz_target!(|input: &str| {
    let keys = KEYS.map(|(name, kind)| Column {
        name: name.into(),
        r#type: Some(kind.into()),
        ..Column::default()
    });
    let mut lines = input.lines();
    let text = lines.next().unwrap_or_default();
    let values = keys.each_ref().map(|key| KeyType::of(key).read(lines.next().unwrap_or_default()));
    for filter in [PartitionFilter::parse(text, &keys), PartitionFilter::parse_hive(text, &keys)]
        .into_iter()
        .flatten()
    {
        assert!(filter.keys().iter().all(|key| *key < keys.len()));
        filter.matches(&values);
    }
    if let Ok(filter) = RowFilter::parse(text, &keys, &[]) {
        assert!(filter.columns().iter().all(|name| KEYS.iter().any(|key| key.0 == *name)));
    }
});
