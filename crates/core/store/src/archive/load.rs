use std::fs::File;

use lakebinder_model::{Error, Result};

use super::frames::ArchiveReader;
use super::{COUNTERS, Head, Layout, layouts};
use crate::migrations::{FORMAT, migrate};
use crate::sql::{Dialect, Mode, Params, Session, Value, params};
use crate::{MasterKey, StoreLocation, damaged};

impl Head {
    /// Checks the whole archive, and that this release can load it.
    pub fn of(file: &File, key: &MasterKey) -> Result<Self> {
        ArchiveReader::check(file, key)?;
        let head: Self = ArchiveReader::new(file, key)?.read_frame()?;
        if head.format > FORMAT as i64 {
            return Err(Error::invalid(format!(
                "The archive is from lakebinder {}, which is newer than this.",
                head.release
            )));
        }
        Ok(head)
    }
}

/// Fills an empty store, in one transaction. Returns the number of rows.
/// The store has the archive's format until it is first opened.
/// `entries` gets the rest of the archive before the commit, and can prevent that.
pub fn restore(
    file: &File,
    head: &Head,
    location: &StoreLocation,
    key: &MasterKey,
    entries: &mut dyn FnMut(&mut ArchiveReader<'_>) -> Result<()>,
) -> Result<u64> {
    let (format, mut count) = (head.format as usize, 0);
    let layouts = layouts(format)?;
    location.connect()?.run(Mode::Write, &mut |sql| {
        if migrate(sql, format)? > 0 {
            return Err(Error::invalid(
                "There is a store there already. An archive is restored only into an empty data folder or database.",
            ));
        }
        let mut input = ArchiveReader::new(file, key)?;
        input.read_frame::<Head>()?;
        count = 0;
        for _ in 0..head.tables {
            let layout = Some(input.read_frame()?).filter(|it| layouts.contains(it));
            count += load_table(sql, &layout.ok_or_else(|| damaged("table"))?, &mut input)?;
        }
        COUNTERS
            .iter()
            .zip(&head.counters)
            .try_for_each(|(name, last)| sql.set_last_id(name, *last))?;
        if sql.dialect() == Dialect::Postgres {
            sql.script(
                "SELECT setval(pg_get_serial_sequence('changes', 'id'), MAX(id)) FROM changes",
            )?;
        }
        entries(&mut input)
    })?;
    Ok(count)
}

fn load_table(sql: &dyn Session, layout: &Layout, input: &mut ArchiveReader<'_>) -> Result<u64> {
    // A migration may have put a first row there.
    sql.execute(&format!("DELETE FROM {}", layout.table), params![])?;
    let with_own_ids =
        if sql.dialect() == Dialect::Postgres { "OVERRIDING SYSTEM VALUE" } else { "" };
    let (target, mut count) =
        (format!("{} ({}) {with_own_ids}", layout.table, layout.columns.join(", ")), 0);
    loop {
        let mut rows: Vec<Params<'static>> = input.read_frame()?;
        if rows.is_empty() {
            return Ok(count);
        }
        for (value, kind) in rows.iter_mut().flat_map(|row| row.iter_mut().zip(&layout.types)) {
            if matches!(value, Value::NullBlob) && kind != "BLOB" {
                *value = Value::NullInt;
            }
        }
        sql.insert_all(&target, &rows, "", |_| Ok(()))?;
        count += rows.len() as u64;
    }
}
