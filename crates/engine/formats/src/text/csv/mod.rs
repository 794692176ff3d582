//! Delimited text: CSV, TSV and similar formats.

mod body;
mod columns;
mod dialect;
mod format;
mod header;
mod heading;
mod options;
mod records;
mod rows;
mod totals;

use std::collections::BTreeMap;

use lakebinder_model::excerpt;

use super::extent::Extent;
use super::format::Syntax;
use super::sample::Sample;
use super::stream::Text;
use super::{MAX_COLUMNS, Mismatch, ReadContext, Table, names};
use crate::{Field, HiveType};
use body::Body;
use columns::Separator;
use dialect::Head;
use format::CsvFeature;
pub(super) use format::CsvFormat;
use header::Header;
pub use heading::Heading;
pub(super) use options::Options;
use records::Record;
pub use records::{Cell, Dialect, Records};
pub use rows::{CsvRows, Preamble};

/// What the start of a file shows.
struct Start {
    dialect: Dialect,
    heading: Option<Heading>,
    preamble: Preamble,
    /// How many cells a row should have, and how many of them the header names.
    width: usize,
    named: Option<usize>,
    warnings: Vec<String>,
}

impl Start {
    fn of(sample: &Sample, options: &Options, expected: &[Field]) -> Result<Self, String> {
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
        let is_expected = |name: &String| expected.iter().any(|field| field.name == *name);
        let header = options.header.unwrap_or_else(|| match header::classify(rows) {
            Header::Present => Header::Present,
            _ if Heading::plain(&head, start, 0)
                .names
                .iter()
                .filter(|it| is_expected(it))
                .count()
                * 2
                > first.cells.len()
                && first.filled() == first.cells.len() =>
            {
                Header::Present
            }
            classified => classified,
        });
        check_is_table(sample, options, &head, rows, header)?;

        let heading = (header == Header::Present).then(|| match options.names.is_empty() {
            true => Heading::at(&head, start, 0),
            false => Heading::plain(&head, start, 0),
        });
        let mut warnings = Vec::new();
        if start > 0 {
            let (line, title) = (first.line, excerpt(head.records[0].value(0)));
            warnings.push(format!(
                "its table starts at line {line}; what is above, from '{title}', is skipped"
            ));
        }
        if let Some(line) = heading.as_ref().and_then(|it| it.units) {
            warnings.push(format!(
                "line {line} gives the units or other words for its columns, and is skipped"
            ));
        }
        if header == Header::Undecided {
            warnings.push(
                "its first row may be a header, but is like the others and was taken for data; a CSV \
                 classifier's ContainsHeader can settle it"
                    .into(),
            );
        } else if heading.is_some()
            && options.header.is_none()
            && rows.len() == 1
            && sample.is_whole
        {
            warnings.push("its only row was taken for a header".into());
        } else if heading.is_some()
            && options.header.is_none()
            && first.values().filter(|it| header::is_typed(it)).count() == 1
        {
            warnings.push(
                "its first row has a number, but was taken for a header; a CSV classifier's ContainsHeader can settle it"
                    .into(),
            );
        }
        let has_lines_above = start > 0 || dialect::declared_delimiter(sample.text).is_some();
        let named = heading.as_ref().map(Heading::extent);
        Ok(Self {
            dialect: head.dialect,
            preamble: match &heading {
                Some(heading) => heading.preamble.clone(),
                None => Preamble::of_lines(if has_lines_above { first.line - 1 } else { 0 }),
            },
            width: if heading.is_some() { first.cells.len() } else { head.width },
            heading,
            named,
            warnings,
        })
    }
}

/// What a crawl without classifiers takes for the header, if anything. An error if it sees no table.
pub fn detect_header(text: &Text<'_>) -> Result<Option<Heading>, String> {
    Start::of(&Sample::of(text), &Options::default(), &[]).map(|start| start.heading)
}

pub(super) fn read(
    text: Text<'_>,
    options: &Options,
    context: &ReadContext<'_>,
) -> Result<Table, Mismatch> {
    let Start { dialect, heading, preamble, width, named, mut warnings } =
        Start::of(&Sample::of(&text), options, context.neighbours)?;
    let (skipped_lines, header_width) = (preamble.lines, preamble.width());
    let mut body = Body::new(dialect, width, options.trims && !text.is_written_by_sql());
    let mut rows = CsvRows::new(text, dialect, preamble, true)?;
    let mut is_whole = false;
    while !is_whole && rows.text.position() <= context.max_bytes {
        is_whole = rows.next_row(|row| body.add(row))?.is_none();
    }

    let count = body.column_count(named);
    if count > MAX_COLUMNS {
        return Err(format!("it has more than {MAX_COLUMNS} columns").into());
    }
    for (member, given) in
        [("Header", options.names.len()), ("CustomDatatypes", options.kinds.len())]
    {
        if given > 0 && given != count {
            return Err(format!("it has {count} columns, and {member} has {given}").into());
        }
    }
    body.columns.resize_with(count, Default::default);
    let mut names = match &heading {
        Some(heading) if options.names.is_empty() => heading.names.clone(),
        _ => options.names.iter().map(|given| names::column_name(given)).collect(),
    };
    names.resize(count, String::new());
    let fields = names::distinct(names).into_iter();
    let mut fields: Vec<_> = fields.map(|name| Field { name, kind: HiveType::Unknown }).collect();
    let separator = Separator::of(&body.columns, dialect.delimiter, context.decimal_separator);
    let mut format = CsvFormat {
        delimiter: dialect.delimiter,
        quote: dialect
            .quote
            .filter(|quote| body.is_quoted || options.wants_open_csv || *quote != '"'),
        has_names: heading.is_some() || !options.names.is_empty(),
        is_by_header: heading.is_some() && options.names.is_empty(),
        names: fields.iter().map(|field| field.name.clone()).collect(),
        skipped_lines,
        decimal_separator: separator.character(),
        null_words: Default::default(),
        habits: body.habits.clone(),
    };
    let mut dates = BTreeMap::new();
    for (position, (column, field)) in body.columns.iter().zip(&mut fields).enumerate() {
        let warning = column.decide(field, separator);
        match options.kinds.get(position) {
            Some(kind) => field.kind = kind.clone(),
            None => warnings.extend(warning),
        }
        dates.extend(column.dates.spelling().map(|it| (vec![field.name.clone()], it)));
        if field.kind != HiveType::String {
            format.null_words.extend(column.null_words.iter().cloned());
            format.habits.extend(
                column
                    .is_formatted(format.decimal_separator)
                    .then_some(CsvFeature::FormattedNumbers),
            );
        } else if !column.null_words.is_empty() {
            format.habits.insert(CsvFeature::NullWordsInText);
        }
    }
    let skipped_rows = &rows.skipped_rows;
    format.habits.extend(skipped_rows.has_blank_rows.then_some(CsvFeature::BlankRows));
    format.habits.extend(
        skipped_rows.total.or(skipped_rows.repeated_header).map(|_| CsvFeature::RowsOfNoData),
    );
    format.habits.extend(dialect.quote.is_none().then_some(CsvFeature::NoQuoting));
    format.habits.extend(
        header_width.filter(|it| body.has_more_cells_than(*it)).map(|_| CsvFeature::LongRows),
    );
    warnings.extend(body.warnings(count));
    warnings.extend(
        skipped_rows
            .repeated_header
            .map(|line| format!("line {line} repeats the header, and is skipped")),
    );
    warnings.extend(skipped_rows.total.map(|line| {
        format!(
            "line {line} is the total of the rows above it, and is skipped with any notes below it"
        )
    }));
    warnings.extend(
        skipped_rows.doubtful_total.map(|line| {
            format!("line {line} may be a total, but has no label and is read as a row")
        }),
    );
    let extent = Extent::of(&rows.text, body.rows, is_whole);
    Ok(Table { syntax: Syntax::Csv(format), fields, dates, extent, warnings })
}

/// Rejects text that is not a table. Prose has commas too.
fn check_is_table(
    sample: &Sample,
    options: &Options,
    head: &Head,
    rows: &[Record],
    header: Header,
) -> Result<(), String> {
    let is_expected = options.is_custom || sample.is_named_as_table();
    // One line with a comma below several without is not a table under a title.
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
