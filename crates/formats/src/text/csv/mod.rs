//! Delimited text: CSV, TSV and their kin.

mod body;
mod columns;
mod dialect;
mod format;
mod header;
mod options;
mod records;

use lakebinder_model::excerpt;

use super::format::Syntax;
use super::sample::Sample;
use super::{MOST_COLUMNS, Mismatch, Table, names};
use crate::{Field, HiveType};
use body::Body;
use dialect::Head;
pub(super) use format::CsvFormat;
use format::Habit;
use header::Header;
pub(super) use options::Options;
use records::Record;
pub use records::{Cell, Dialect, Records};

pub(super) fn read(sample: &Sample, options: &Options) -> Result<Table, Mismatch> {
    if crate::is_document(&sample.name) {
        return Err("its name says that it is a document or a script, not data".into());
    }
    let head = Head::detect(sample, options).ok_or("its delimiter is also its quote")?;
    let start = header::table_start(&head);
    let rows = &head.records[start..];
    let first = rows.first().ok_or(if sample.is_whole {
        "it has no rows"
    } else {
        "no row ends within its first MiB"
    })?;
    let header = options.header.unwrap_or_else(|| header::judge(rows));
    check_is_table(sample, options, &head, rows, header)?;

    let has_header = header == Header::Present;
    let skipped_lines = match (has_header, start, dialect::declared_delimiter(&sample.text)) {
        (true, ..) => first.last_line,
        (false, 0, None) => 0,
        (false, ..) => first.line - 1,
    };
    let records = Records::new(&sample.text, sample.is_whole, head.dialect);
    let width = if has_header { first.cells.len() } else { head.width };
    let mut body = Body::new(head.dialect, width, options.trims);
    records.filter(|record| record.line > skipped_lines).for_each(|record| body.add(&record));

    let mut warnings = Vec::new();
    if start > 0 {
        let (line, title) = (first.line, excerpt(head.records[0].value(0)));
        warnings.push(format!(
            "its table starts at line {line}; what is above, from '{title}', is skipped"
        ));
    }
    if header == Header::Undecided {
        warnings.push(
            "its first row may be a header, but is like the others and was taken for data; a CSV \
             classifier's ContainsHeader can settle it"
                .into(),
        );
    }
    if has_header && body.rows == 0 && options.header.is_none() {
        warnings.push("its only row was taken for a header".into());
    }
    let count = body.column_count(has_header.then(|| first.extent()));
    if count > MOST_COLUMNS {
        return Err(format!("it has more than {MOST_COLUMNS} columns").into());
    }
    for (member, given) in
        [("Header", options.names.len()), ("CustomDatatypes", options.kinds.len())]
    {
        if given > 0 && given != count {
            return Err(format!("it has {count} columns, and {member} has {given}").into());
        }
    }
    body.columns.resize_with(count, Default::default);
    let name = |column: usize| match (options.names.get(column), first.cells.get(column)) {
        (Some(given), _) => names::column_name(given),
        (None, Some(cell)) if has_header => names::column_name(&cell.unescaped(head.dialect)),
        _ => String::new(),
    };
    let fields = names::distinct((0..count).map(name).collect()).into_iter();
    let mut fields: Vec<_> = fields.map(|name| Field { name, kind: HiveType::Unknown }).collect();
    let mut format = CsvFormat {
        delimiter: head.dialect.delimiter,
        quote: head.dialect.quote.filter(|_| body.is_quoted || options.wants_open_csv),
        has_names: has_header || !options.names.is_empty(),
        is_by_header: has_header && options.names.is_empty(),
        names: fields.iter().map(|field| field.name.clone()).collect(),
        skipped_lines,
        decimal_separator: columns::decimal_separator(&body.columns, head.dialect.delimiter),
        null_words: Default::default(),
        habits: body.habits.clone(),
    };
    for (position, (column, field)) in body.columns.iter().zip(&mut fields).enumerate() {
        let warning = column.decide(field, format.decimal_separator);
        match options.kinds.get(position) {
            Some(kind) => field.kind = kind.clone(),
            None => warnings.extend(warning),
        }
        if field.kind != HiveType::String {
            format.null_words.extend(column.null_words.iter().map(|&word| word.to_owned()));
        } else if !column.null_words.is_empty() {
            format.habits.insert(Habit::NullWordsInText);
        }
    }
    warnings.extend(body.warnings(count));
    let (records, bytes) = (body.rows, body.end);
    Ok(Table { syntax: Syntax::Csv(format), fields, records, bytes, warnings })
}

/// The columns that a crawl would make of this header, and at least `width` of them.
pub fn header_names(header: &Record, dialect: Dialect, width: usize) -> Vec<String> {
    let mut names = Vec::from_iter(
        header.cells.iter().map(|cell| names::column_name(&cell.unescaped(dialect))),
    );
    names.resize(names.len().max(width), String::new());
    names::distinct(names)
}

/// Prose has commas too.
fn check_is_table(
    sample: &Sample,
    options: &Options,
    head: &Head,
    rows: &[Record],
    header: Header,
) -> Result<(), String> {
    let is_expected = options.is_custom || sample.is_named_as_table();
    // A line with a comma below some without is no table under a title.
    let is_mostly_title = !is_expected
        && rows.len() * 2 <= head.records.len()
        && (header != Header::Present || rows.len() == 1);
    if head.width == 1 || is_mostly_title {
        return match (options.allows_single_column, is_expected) {
            (true, _) => Ok(()),
            (false, true) => Err("no delimiter was found in it; a CSV classifier can name its \
                Delimiter, or AllowSingleColumn"
                .into()),
            (false, false) => {
                Err("it is text of no known format; a grok classifier can read a log".into())
            }
        };
    }
    let split = rows.iter().filter(|row| row.cells.len() > 1).count();
    let regular = rows.iter().filter(|row| row.cells.len() == head.width).count();
    let is_ragged_table = is_expected && header == Header::Present && split * 2 > rows.len();
    if regular * 3 < rows.len() * 2 && !is_ragged_table {
        let odd = rows.iter().find(|row| row.cells.len() != head.width);
        let (line, cells) = odd.map_or((0, 0), |row| (row.line, row.cells.len()));
        return Err(format!(
            "it is not a table: split at {:?}, line {line} has {cells} cells and others have {}",
            head.dialect.delimiter, head.width
        ));
    }
    let later_cells = || rows.iter().flat_map(|row| row.cells.iter().skip(1));
    let is_spaced = later_cells().all(|cell| cell.raw.is_empty() || cell.raw.starts_with(' '));
    let is_sentence = |cell: &records::Cell| {
        cell.value().split(' ').count() > 2 || cell.raw.ends_with(['.', '!', '?'])
    };
    if !is_expected && is_spaced && (rows.len() == 1 || later_cells().any(is_sentence)) {
        return Err(
            "it reads as prose; if it is a table, name it .csv or use a CSV classifier".into()
        );
    }
    Ok(())
}
