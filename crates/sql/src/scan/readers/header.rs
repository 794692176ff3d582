//! Finds the columns of a crawled CSV file by the names in its own header.

use std::collections::HashMap;

use lakebinder_formats::{Dialect, Records, Text, header_names};
use lakebinder_model::{CSV_COLUMNS_PARAMETER, ColumnHistory};

use super::{Request, Unread};
use crate::storage::FileFormat;

/// A later file may have more title lines than those that the crawl saw.
const MAX_FURTHER_ROWS: usize = 30;

/// Takes the header and what is above it off `text`, and gives the place of each of the table's columns.
/// `None` where the table does not say that it goes by headers, and this file has none that fits.
pub(super) fn read(
    request: &Request<'_>,
    text: &mut Text,
) -> Result<Option<Vec<Option<usize>>>, Unread> {
    let (table, reading) =
        (&request.table.open.table.definition, &request.split.file.partition.reading);
    let dialect = match reading.format {
        FileFormat::QuotedText => Dialect {
            delimiter: reading.character("separatorChar").unwrap_or(','),
            quote: reading.character("quoteChar").or(Some('"')),
            has_backslash_escapes: reading.has_backslash_escapes().map_err(|it| it.message)?,
        },
        _ => Dialect {
            delimiter: reading.delimiters()[0],
            quote: Some('"'),
            has_backslash_escapes: false,
        },
    };
    let history = ColumnHistory::of(table);
    let names = history.names_in_files();
    // A column that has the name of a partition key gets a suffix in the table.
    let without_suffix = |name: &'_ str| {
        let bare = name.trim_end_matches("_in_file");
        table.keys().iter().find(|key| key.name == bare).map(|key| key.name.as_str())
    };
    let (expected_line, width) = (reading.count("skip.header.line.count")?, table.columns().len());
    let mut best = None::<(usize, usize, Vec<Option<usize>>)>;
    let records =
        Records::new(text.pending(), text.is_whole(), dialect).filter(|it| it.filled() > 0);
    for record in records.take(expected_line.saturating_add(MAX_FURTHER_ROWS)) {
        let cells =
            HashMap::<_, _>::from_iter(header_names(&record, dialect, width).into_iter().zip(0..));
        let places = Vec::from_iter(table.columns().iter().map(|column| {
            let own = names.get(column.name.as_str()).into_iter().flatten().copied();
            own.chain(without_suffix(&column.name)).find_map(|name| cells.get(name).copied())
        }));
        let named = places.iter().flatten().filter(|it| !record.value(**it).is_empty()).count();
        let least = if record.last_line == expected_line { 1 } else { width.min(2) };
        if named >= least && best.as_ref().is_none_or(|(most, ..)| named > *most) {
            best = Some((named, record.end, places));
            if named == record.filled() {
                break;
            }
        }
    }
    let is_numbered =
        table.columns().iter().enumerate().all(|(at, it)| it.name == format!("col{at}"));
    match best {
        Some((_, end, places)) => {
            text.advance(end);
            Ok(Some(places))
        }
        None if text.pending().trim().is_empty() || is_numbered => Ok(None),
        None if reading.get(CSV_COLUMNS_PARAMETER).is_none() && !request.table.is_restricted => {
            Ok(None)
        }
        None => {
            Err("it has no header that names a column of the table; crawl it, or move it away"
                .into())
        }
    }
}
