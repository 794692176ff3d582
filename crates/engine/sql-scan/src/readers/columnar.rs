//! What Parquet, ORC and Avro share: finding a table's columns among a file's.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, new_null_array};
use lakebinder_formats::{Inspector, Source, Unreadable};
use lakebinder_model::ColumnMapping;
use lakebinder_sql_functions::arrays::scalar;
use lakebinder_sql_functions::{ToArrow, Value};
use lakebinder_sql_syntax::Type;

use super::{ReadError, ReadRequest};
use crate::conform::{conform, is_named};

const FEW_COLUMNS: usize = 32;

/// The wanted columns, each with its position among the columns that a reader gives.
pub(super) struct MatchedColumns {
    columns: Vec<(String, Type, Option<usize>)>,
    /// The positions in the file of the columns to read, in order.
    pub in_file: Vec<usize>,
    /// The defaults of the columns that the file lacks, by their position among the wanted columns.
    pub constants: BTreeMap<usize, Value<'static>>,
}

impl MatchedColumns {
    pub fn new(request: &ReadRequest<'_>, names: &[&str]) -> Result<Self, ReadError> {
        // Old versions of Hive wrote no names into ORC files.
        let is_unnamed = !names.is_empty()
            && names.iter().enumerate().all(|(at, name)| *name == format!("_col{at}"));
        let storage_format = &request.split.file.partition.storage_format;
        // Where the search for a name starts, unless there are so few that this would not pay.
        let starts = (request.columns.len() > FEW_COLUMNS).then(|| {
            HashMap::<_, _>::from_iter(
                names.iter().enumerate().rev().map(|(at, name)| (name.to_lowercase(), at)),
            )
        });
        let find = |position: &usize| {
            let wanted = &request.table.columns[*position].name;
            let start = starts.as_ref().map_or(Some(&0), |it| it.get(&wanted.to_lowercase()));
            let by_name = start
                .and_then(|start| (*start..names.len()).find(|at| is_named(names[*at], wanted)));
            let declared = storage_format.positions.get(*position).copied().flatten();
            let by_index = declared.filter(|at| *at < names.len());
            // A partition that is older than a column has no position for it, though its newer files have the column.
            if storage_format.mapping == ColumnMapping::Position && declared.is_some() {
                by_index
            } else {
                by_name.or(by_index.filter(|_| is_unnamed))
            }
        };
        let indexes = Vec::from_iter(request.columns.iter().map(find));
        if storage_format.mapping == ColumnMapping::Position {
            let found = request
                .each_column()
                .zip(&indexes)
                .filter_map(|(it, index)| Some((it.name.as_str(), names[(*index)?])));
            check_fields_are_own(request, found)?;
        }
        Ok(Self::at(request.each_column().map(|it| (it.name.as_str(), &it.kind)), indexes))
    }

    /// Takes the columns, and the position of each in the file.
    pub fn at<'a>(
        wanted: impl Iterator<Item = (&'a str, &'a Type)>,
        indexes: Vec<Option<usize>>,
    ) -> Self {
        let mut in_file: Vec<_> = indexes.iter().flatten().copied().collect();
        in_file.sort_unstable();
        in_file.dedup();
        let among_read = |index: Option<usize>| in_file.binary_search(&index?).ok();
        let columns = wanted
            .zip(indexes)
            .map(|((name, kind), index)| (name.to_owned(), kind.clone(), among_read(index)))
            .collect();
        Self { columns, in_file, constants: BTreeMap::new() }
    }

    pub fn indexes_in_file(&self) -> impl Iterator<Item = Option<usize>> {
        self.columns.iter().map(|(.., index)| index.map(|it| self.in_file[it]))
    }

    pub fn conform_one(&self, at: usize, stored: &ArrayRef) -> Result<ArrayRef, ReadError> {
        let (name, kind, _) = &self.columns[at];
        if let Some(value) = self.constants.get(&at) {
            return Ok(scalar(value, kind)?.to_array_of_size(stored.len())?);
        }
        conform(stored, kind)
            .map_err(|ReadError(cause)| ReadError(format!("in column {name}, {cause}")))
    }

    pub fn conform(
        &self,
        read: &[ArrayRef],
        rows: usize,
    ) -> Result<(Vec<ArrayRef>, usize), ReadError> {
        let column = |(at, (_, kind, index)): (usize, &(String, Type, Option<usize>))| match index {
            Some(index) => self.conform_one(at, &read[*index]),
            None => Ok(new_null_array(&kind.arrow(), rows)),
        };
        Ok((self.columns.iter().enumerate().map(column).collect::<Result<_, _>>()?, rows))
    }
}

/// Each pair is a column and the file's field that it would read. A caller with limited permissions may not read a
/// field that has the name of another column.
pub(super) fn check_fields_are_own<'a>(
    request: &ReadRequest<'_>,
    mut found: impl Iterator<Item = (&'a str, &'a str)>,
) -> Result<(), ReadError> {
    if !request.table.is_restricted {
        return Ok(());
    }
    let history = &request.table.definition.history;
    let holders = history.holders();
    let belongs_to_other_column = |(column, field): (&str, &str)| {
        let own = holders.get(column).and_then(|all| all.last());
        holders
            .get(field.to_lowercase().as_str())
            .is_some_and(|all| own.is_none_or(|it| !all.contains(it)))
    };
    if found.any(belongs_to_other_column) {
        Err("its columns are not in the table's order".into())
    } else {
        Ok(())
    }
}

pub(super) fn cause(unreadable: Unreadable) -> ReadError {
    match unreadable {
        Unreadable::Io(error) => error.into(),
        Unreadable::Content(cause) => cause.into(),
    }
}

/// Opens a file after the crawler's inspector has validated its footer or header. The inspector bounds what it reads,
/// and the reader crates do not.
pub(super) fn checked(
    request: &ReadRequest<'_>,
    family: &str,
) -> Result<Arc<dyn Source>, ReadError> {
    super::properties::check(request)?;
    let source = request.split.file.open(&request.table.context)?;
    let found = Inspector::new(&[])?
        .inspect(&format!("file.{family}"), &*source)
        .map_err(cause)?
        .shape
        .family();
    if found == family {
        Ok(source)
    } else {
        Err(format!("it is {found}, and its table says {family}").into())
    }
}

pub(super) struct Cursor {
    pub source: Arc<dyn Source>,
    pub position: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let end = self.source.size().min(self.position.saturating_add(buffer.len() as u64));
        let bytes = self.source.read(std::mem::replace(&mut self.position, end)..end)?;
        (&bytes[..]).read(buffer)
    }
}
