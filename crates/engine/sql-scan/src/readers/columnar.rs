//! What Parquet, ORC and Avro share: finding a table's columns among a file's.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, new_null_array};
use lakebinder_formats::{Inspector, Source, Unreadable};
use lakebinder_model::{ColumnHistory, ColumnMapping};

use super::{Request, Unread};
use crate::scan::conform::{conform, is_named};
use crate::types::arrays::scalar;
use crate::types::{Type, Value};

/// The wanted columns, each with its place among the columns that a reader gives.
pub(super) struct Matched {
    columns: Vec<(String, Type, Option<usize>)>,
    /// The places in the file of the columns to read, in order.
    pub in_file: Vec<usize>,
    /// By their place among the wanted, the columns that the file lacks and that are not NULL.
    pub constants: BTreeMap<usize, Value<'static>>,
}

impl Matched {
    pub fn new(request: &Request<'_>, names: &[&str]) -> Result<Self, Unread> {
        // Old versions of Hive wrote no names into ORC files.
        let is_unnamed = !names.is_empty()
            && names.iter().enumerate().all(|(at, name)| *name == format!("_col{at}"));
        let reading = &request.split.file.partition.reading;
        let find = |position: &usize| {
            let by_name = names
                .iter()
                .position(|name| is_named(name, &request.table.columns[*position].name));
            let declared = reading.positions.get(*position).copied().flatten();
            let by_index = declared.filter(|at| *at < names.len());
            // A partition that is older than a column has no position for it, though its newer files have the column.
            if reading.mapping == ColumnMapping::Position && declared.is_some() {
                by_index
            } else {
                by_name.or(by_index.filter(|_| is_unnamed))
            }
        };
        let places = Vec::from_iter(request.columns.iter().map(find));
        if reading.mapping == ColumnMapping::Position {
            let found = request
                .each_column()
                .zip(&places)
                .filter_map(|(it, place)| Some((it.name.as_str(), names[(*place)?])));
            check_fields_are_own(request, found)?;
        }
        Ok(Self::at(request.each_column().map(|it| (it.name.as_str(), &it.kind)), places))
    }

    /// With the place of each in the file.
    pub fn at<'a>(
        wanted: impl Iterator<Item = (&'a str, &'a Type)>,
        places: Vec<Option<usize>>,
    ) -> Self {
        let mut in_file: Vec<_> = places.iter().flatten().copied().collect();
        in_file.sort_unstable();
        in_file.dedup();
        let among_read = |place: Option<usize>| in_file.binary_search(&place?).ok();
        let columns = wanted
            .zip(places)
            .map(|((name, kind), place)| (name.to_owned(), kind.clone(), among_read(place)))
            .collect();
        Self { columns, in_file, constants: BTreeMap::new() }
    }

    pub fn places_in_file(&self) -> impl Iterator<Item = Option<usize>> {
        self.columns.iter().map(|(.., place)| place.map(|it| self.in_file[it]))
    }

    pub fn conform_one(&self, at: usize, stored: &ArrayRef) -> Result<ArrayRef, Unread> {
        let (name, kind, _) = &self.columns[at];
        if let Some(value) = self.constants.get(&at) {
            return Ok(scalar(value, kind)?.to_array_of_size(stored.len())?);
        }
        conform(stored, kind).map_err(|Unread(cause)| Unread(format!("in column {name}, {cause}")))
    }

    pub fn conform(
        &self,
        read: &[ArrayRef],
        rows: usize,
    ) -> Result<(Vec<ArrayRef>, usize), Unread> {
        let column = |(at, (_, kind, place)): (usize, &(String, Type, Option<usize>))| match place {
            Some(place) => self.conform_one(at, &read[*place]),
            None => Ok(new_null_array(&kind.arrow(), rows)),
        };
        Ok((self.columns.iter().enumerate().map(column).collect::<Result<_, _>>()?, rows))
    }
}

/// Each pair is a column, and the file's field that it would read. A reader who is limited gets no field that has
/// the name of another column.
pub(super) fn check_fields_are_own<'a>(
    request: &Request<'_>,
    mut found: impl Iterator<Item = (&'a str, &'a str)>,
) -> Result<(), Unread> {
    if !request.table.is_restricted {
        return Ok(());
    }
    let history = ColumnHistory::of(&request.table.open.table.definition);
    let holders = history.holders();
    let is_anothers = |(column, field): (&str, &str)| {
        let own = holders.get(column).and_then(|all| all.last());
        holders
            .get(field.to_lowercase().as_str())
            .is_some_and(|all| own.is_none_or(|it| !all.contains(it)))
    };
    if found.any(is_anothers) {
        Err("its columns are not in the table's order".into())
    } else {
        Ok(())
    }
}

pub(super) fn cause(unreadable: Unreadable) -> Unread {
    match unreadable {
        Unreadable::Io(error) => error.into(),
        Unreadable::Content(cause) => cause.into(),
    }
}

/// The crawler's reading of a footer or header is bounded, and the crates' own is not.
pub(super) fn checked(request: &Request<'_>, family: &str) -> Result<Arc<dyn Source>, Unread> {
    super::properties::check(request)?;
    let source = request.split.file.open(&request.table.session)?;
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
