//! A page of partitions, and a chart of their sizes.

use lakebinder_model::Result;
use serde_json::{Value, json};

use super::table::about;
use crate::form::ANY;
use crate::json::{Json, size_in_words};
use crate::visit::Visit;

const PAGE_SIZE: usize = 100;
/// The chart is 100 units high, and each partition has 10 of its width.
const FEWEST_SLOTS: usize = 24;

struct Row<'a> {
    own: &'a Value,
    size: String,
    /// Empty unless the size is known.
    height: Option<f64>,
}

/// Crawlers and Hive each have their own parameter.
fn size_of(partition: &Value) -> Option<f64> {
    let paths =
        ["Parameters.sizeKey", "Parameters.totalSize", "StorageDescriptor.Parameters.sizeKey"];
    paths.iter().find_map(|path| partition.number(path))
}

pub(super) fn tab(visit: &Visit, table: &Value) -> Result<String> {
    let request = json!({"Expression": visit.given("filter"), "ExcludeColumnSchema": true, "MaxResults": PAGE_SIZE, "NextToken": visit.given("after")});
    let found = visit
        .filtered(visit.call("glue:GetPartitions", about(visit, request)), &[("filter", ANY)])?;
    let partitions = found.list("Partitions");
    let largest = partitions.iter().filter_map(size_of).reduce(f64::max);
    let row = |own| {
        let size = size_of(own);
        Row {
            own,
            size: size.map(size_in_words).unwrap_or_default(),
            height: size.zip(largest).map(|(own, most)| (own / most.max(1.0) * 100.0).max(1.0)),
        }
    };
    render!(
        "table/partitions.html",
        visit,
        table: &'a Value = table,
        found: &'a Value = &found,
        rows: Vec<Row<'a>> = partitions.iter().map(row).collect(),
        largest: Option<String> = largest.map(size_in_words),
        width: usize = partitions.len().max(FEWEST_SLOTS) * 10,
    )
}
