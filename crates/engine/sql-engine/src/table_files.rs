//! The files that a query of a table would read, for another engine to read instead.

use std::collections::HashSet;

use lakebinder_model::{Caller, TableRef, Timestamp};
use lakebinder_sql_functions::{Value, text};
use lakebinder_sql_scan::{PruningPredicate, TableFormat, TableSource};
use lakebinder_sql_syntax::{Result, Type};

use crate::Engine;

/// A partition's value for each key.
type Values = Vec<Option<String>>;

#[derive(Default)]
pub struct TableFiles {
    /// Whether the caller may see only some rows or columns.
    pub is_restricted: bool,
    /// `None` unless the table's rows are simply those of its files, and the caller may see them all.
    pub partitions: Option<Vec<Values>>,
    pub files: Vec<TableFile>,
}

pub struct TableFile {
    pub url: String,
    pub size: u64,
    pub modified_at: Timestamp,
    pub values: Values,
}

impl Engine {
    /// Lists the files of the `wanted` partitions, or of all.
    pub fn table_files(
        &self,
        caller: &Caller,
        at: &TableRef,
        wanted: Option<&HashSet<Values>>,
    ) -> Result<TableFiles> {
        let open = self.catalog().files().open_table(caller, at)?;
        let (definition, is_restricted) =
            (&open.table.definition, !lakebinder_sql_scan::sees_every_cell(&open));
        if is_restricted
            || definition.is_view()
            || !matches!(TableFormat::of(definition), TableFormat::Hive)
        {
            return Ok(TableFiles { is_restricted, ..TableFiles::default() });
        }
        let kinds = definition.keys().iter().map(|it| Ok(Type::of_column(it)?.with_microseconds()));
        let kinds = kinds.collect::<Result<Vec<_>>>()?;
        let render = |keys: &[Value<'_>]| -> Values {
            keys.iter()
                .zip(&kinds)
                .map(|(it, kind)| (!it.is_null()).then(|| text::render(it, kind).into_owned()))
                .collect()
        };
        let session = self.session(caller, None, None, Default::default());
        let table = TableSource::new(&session.for_scan(), open, None, 0)?;
        if table.spec.is_restricted {
            return Ok(TableFiles { is_restricted: true, ..TableFiles::default() });
        }
        let partitions = Vec::from_iter(
            table.partition_keys(&PruningPredicate::ANYTHING)?.iter().map(|it| render(it)),
        );
        let kept = Vec::from_iter(
            partitions.iter().map(|it| wanted.is_none_or(|wanted| wanted.contains(it))),
        );
        let files = table.files(&PruningPredicate::ANYTHING, Some(&kept))?.into_iter().map(|it| {
            let (url, size, modified_at, keys) = it.description();
            TableFile { url: url.to_owned(), size, modified_at, values: render(keys) }
        });
        Ok(TableFiles { is_restricted, files: files.collect(), partitions: Some(partitions) })
    }
}
