//! Rows and their descriptions.

use bytes::BufMut;
use lakebinder_redshift::{OutputColumn, Rows};
use lakebinder_sql_functions::arrays::Reader;
use lakebinder_sql_functions::redshift::write_text;

use lakebinder_sql_syntax::redshift::PgType;
use lakebinder_sql_syntax::{ErrorCode, Result, Type};
use pgwire::messages::data::{FieldDescription, RowDescription};

use crate::binary::{self, Style};
use crate::parameters::Formats;
use crate::wire::{Outcome, Wire, as_field};

fn column_count(columns: &[OutputColumn], formats: &Formats) -> Result<i16> {
    formats.check_count(columns.len())?;
    i16::try_from(columns.len())
        .map_err(|_| ErrorCode::Limit.because(format!("A result has at most {} columns", i16::MAX)))
}

pub(crate) fn row_description(
    columns: &[OutputColumn],
    formats: &Formats,
) -> Result<RowDescription> {
    let field = |(at, OutputColumn { name, kind }): (usize, &OutputColumn)| {
        let oid = PgType::sent_oid(kind);
        let length = PgType::with_oid(oid).map_or(-1, |it| it.length);
        FieldDescription::new(
            as_field(name),
            0,
            0,
            oid,
            length,
            PgType::modifier(kind),
            formats.is_binary(at).into(),
        )
    };
    column_count(columns, formats)
        .map(|_| RowDescription::new(columns.iter().enumerate().map(field).collect()))
}

/// Writes a length, and then what `write` adds. `own` is 4 where the length counts itself.
#[inline]
pub(crate) fn with_length(
    out: &mut Vec<u8>,
    own: usize,
    write: impl FnOnce(&mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    out.put_i32(0);
    let start = out.len();
    write(out)?;
    let length = i32::try_from(out.len() - start + own)
        .map_err(|_| ErrorCode::Limit.because("A row takes at most 2 GiB"))?;
    out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    Ok(())
}

/// Sends up to `max` rows, and says how many there were. They are written straight into the buffer.
pub(crate) fn send_rows(
    style: Style,
    wire: &mut Wire,
    rows: &mut Rows,
    formats: &Formats,
    max: u64,
) -> Outcome<u64> {
    let (count, mut sent) = (column_count(rows.columns(), formats)?, 0);
    while sent < max
        && let Some(batch) = rows.next(max - sent)?
    {
        let columns = batch.columns().iter().zip(rows.columns()).enumerate();
        let readers: Vec<(_, &Type, _)> = columns
            .map(|(at, (array, it))| {
                (Reader::new(array, &it.kind), &it.kind, formats.is_binary(at))
            })
            .collect();
        for row in 0..batch.num_rows() {
            let start = wire.output.len();
            wire.output.push(b'D');
            let written = with_length(&mut wire.output, 4, |out| {
                out.put_i16(count);
                for (reader, kind, is_binary) in &readers {
                    match reader.get(row) {
                        value if value.is_null() => out.put_i32(-1),
                        value if *is_binary => {
                            with_length(out, 0, |out| binary::write(out, &value, kind, style))?
                        }
                        value => {
                            with_length(out, 0, |out| write_text(out, &value, kind, style.zone))?
                        }
                    }
                }
                Ok(())
            });
            written.inspect_err(|_| wire.output.truncate(start))?;
            wire.flush_if_full()?;
        }
        sent += batch.num_rows() as u64;
    }
    Ok(sent)
}
