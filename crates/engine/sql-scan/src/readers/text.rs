//! What the readers of text share: a file into rows, and rows into columns.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use lakebinder_formats::{Preamble, Text, TextFile};
use lakebinder_sql_functions::Value;
use lakebinder_sql_functions::arrays::Builder;
use lakebinder_sql_syntax::Type;

use super::header::{self, Layout};
use super::pieces::{self, is_read_in_pieces};
use super::text_parser::Dates;
use super::{Batches, ReadError, ReadRequest};
use crate::storage::StorageFormat;

pub(super) struct Column {
    pub name: String,
    pub kind: Type,
    /// The column's position in a row of delimited text.
    pub position: Option<usize>,
    pub dates: Dates,
}

/// The columns that are being filled.
pub(super) struct Batch<'a> {
    pub columns: &'a [Column],
    builders: Vec<Builder>,
}

impl Batch<'_> {
    pub fn add_row<'v>(
        &mut self,
        mut value: impl FnMut(&Column) -> Result<Value<'v>, ReadError>,
    ) -> Result<(), ReadError> {
        for (column, builder) in self.columns.iter().zip(&mut self.builders) {
            builder.push(
                &value(column)
                    .map_err(|ReadError(cause)| format!("in column {}, {cause}", column.name))?,
            )?;
        }
        Ok(())
    }
}

pub(super) trait Rows: Send + Sized + 'static {
    /// False at the end of the file.
    fn read_row(&mut self, batch: &mut Batch<'_>) -> Result<bool, ReadError>;

    /// Takes the next rows, for another thread to read. `None` if they have to be read here.
    fn split_off(&mut self) -> Result<Option<Self>, ReadError> {
        Ok(None)
    }
}

/// Makes a row reader from a file at its start, and the preamble above its rows.
type NewRows<R> = fn(Text<'static>, Preamble, Arc<StorageFormat>) -> Result<R, ReadError>;

/// How rows become batches.
pub(super) struct Batching {
    columns: Vec<Column>,
    max_rows: usize,
    pub max_bytes: usize,
}

impl Batching {
    /// `done` rows have come before.
    pub fn next(
        &self,
        rows: &mut impl Rows,
        done: usize,
    ) -> Result<Option<(Vec<ArrayRef>, usize)>, ReadError> {
        let builders = self.columns.iter().map(|it| Builder::new(&it.kind)).collect();
        let (mut batch, mut count) = (Batch { columns: &self.columns, builders }, 0);
        let is_full = |batch: &Batch<'_>, count| {
            count == self.max_rows
                || count > 0
                    && (count < 16 || count % 16 == 0)
                    && batch.builders.iter().map(Builder::bytes).sum::<usize>() > self.max_bytes
        };
        while !is_full(&batch, count)
            && rows
                .read_row(&mut batch)
                .map_err(|ReadError(cause)| format!("at row {}, {cause}", done + count + 1))?
        {
            count += 1;
        }
        Ok((count > 0).then(|| (batch.builders.into_iter().map(Builder::finish).collect(), count)))
    }

    /// The batches of `rows`, read on the calling thread.
    pub fn all(self: Arc<Self>, mut rows: impl Rows) -> Batches {
        let mut done = 0;
        Box::new(std::iter::from_fn(move || {
            self.next(&mut rows, done)
                .transpose()
                .inspect(|it| done += it.as_ref().map_or(0, |it| it.1))
        }))
    }
}

pub(super) fn open<R: Rows>(
    request: &ReadRequest<'_>,
    rows: NewRows<R>,
) -> Result<Batches, ReadError> {
    let (file, storage_format) =
        (&request.split.file, Arc::clone(&request.split.file.partition.storage_format));
    let source = file.open(&request.table.context)?;
    let stored =
        TextFile { name: file.name().to_owned(), source, decoding: storage_format.decoding()? };
    let kind = storage_format.text_kind().filter(|_| storage_format.is_crawled());
    let open_text =
        move || kind.map_or_else(|| stored.open().map(Some), |kind| stored.open_as(kind));
    let text = open_text()?;
    let layout = text.as_ref().map(|text| header::layout(request, text)).transpose()?.flatten();
    let (Some(text), Some(Layout { preamble, positions })) = (text, layout) else {
        return Ok(Box::new(std::iter::empty()));
    };
    let rows_of = move |mut text: Text<'static>| {
        if let count @ 1.. = storage_format.count("skip.footer.line.count")? {
            text.drop_last_lines(count)?;
        }
        rows(text, preamble.clone(), Arc::clone(&storage_format))
    };
    let declared = &request.table.definition.columns;
    let columns = request.each_column().zip(request.columns).map(|(it, at)| {
        let dates = Dates::of(&declared[*at])?;
        Ok(Column { name: it.name.clone(), kind: it.kind.clone(), position: positions[*at], dates })
    });
    let batching = Arc::new(Batching {
        columns: columns.collect::<Result<_, ReadError>>()?,
        max_rows: request.batch_rows,
        max_bytes: request.table.context.batch_bytes(),
    });
    let rows = rows_of(text)?;
    if request.threads < 2 || !is_read_in_pieces(file) {
        return Ok(batching.all(rows));
    }
    let reopen = move || rows_of(open_text()?.ok_or("it has changed since it was opened")?);
    Ok(pieces::read(rows, batching, request.threads, reopen))
}
