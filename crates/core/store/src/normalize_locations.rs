//! The rewrite from format 8, which dropped the empty segments of a location, and spaces at its end. A table that
//! relied on that gets the location that it really read.

use lakebinder_model::filter::PartitionFilter;
use lakebinder_model::{Location, Result, Segment, StorageDescriptor, TableDefinition};

use crate::{PartitionQuery, TableRecord, Writer};

const PARTITIONS_PER_BATCH: usize = 1000;

pub(crate) fn normalize_table_locations(
    tx: &Writer<'_>,
    table: &TableRecord,
    definition: &mut TableDefinition,
) -> Result<()> {
    if table.definition.iceberg_kind().is_some()
        || !normalize(&mut definition.storage, str::trim_end)
    {
        return Ok(());
    }
    let (filter, segment, mut after) = (&PartitionFilter::EVERYTHING, Segment::default(), None);
    loop {
        let page;
        (page, after) = tx.partitions(
            table,
            &PartitionQuery { filter, segment, after, limit: PARTITIONS_PER_BATCH },
        )?;
        for old in page {
            let mut new = old.definition.clone();
            // A trailing space in a partition's location comes from its value, so it is kept.
            if normalize(&mut new.storage, |text| text) {
                tx.replace_partition(table, &old, &new)?;
            }
        }
        if after.is_none() {
            return Ok(());
        }
    }
}

/// False if it meant the same already.
fn normalize(storage: &mut Option<StorageDescriptor>, trim: fn(&str) -> &str) -> bool {
    let Some(text) = storage.as_mut().and_then(|it| it.location.as_mut()) else { return false };
    let Ok(meant) = Location::parse(trim(text)).map(|it| it.without_empty_segments()) else {
        return false;
    };
    let needs_rewrite = Location::parse(text).is_ok_and(|exact| exact != meant);
    if needs_rewrite {
        *text = meant.as_str().trim_end_matches('/').to_owned();
    }
    needs_rewrite
}
