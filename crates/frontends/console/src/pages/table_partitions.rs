//! A page of partitions, and a chart of their sizes.

use lakebinder_model::Result;
use serde_json::{Value, json};

use super::table::about;
use crate::context::PageContext;
use crate::form::ANY;
use crate::json::{Json, format_size};

const PAGE_SIZE: usize = 100;
/// The chart is 100 units high, and each partition has 10 of its width.
const MIN_SLOTS: usize = 24;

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

pub(super) fn tab(context: &PageContext, table: &Value) -> Result<String> {
    let request = json!({"Expression": context.given("filter"), "ExcludeColumnSchema": true, "MaxResults": PAGE_SIZE, "NextToken": context.given("after")});
    let found = context.filtered(
        context.call("glue:GetPartitions", about(context, request)),
        &[("filter", ANY)],
    )?;
    let partitions = found.list("Partitions");
    let largest = partitions.iter().filter_map(size_of).reduce(f64::max);
    let row = |own| {
        let size = size_of(own);
        Row {
            own,
            size: size.map(format_size).unwrap_or_default(),
            height: size.zip(largest).map(|(own, max)| (own / max.max(1.0) * 100.0).max(1.0)),
        }
    };
    render!(
        "table/partitions.html",
        context,
        table: &'a Value = table,
        found: &'a Value = &found,
        rows: Vec<Row<'a>> = partitions.iter().map(row).collect(),
        largest: Option<String> = largest.map(format_size),
        width: usize = partitions.len().max(MIN_SLOTS) * 10,
    )
}
