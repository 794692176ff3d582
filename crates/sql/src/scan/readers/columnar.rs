//! ORC, and what it shares with Parquet and Avro: columns that are found by name.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{ArrayRef, AsArray, new_null_array};
use datafusion::arrow::datatypes::{
    DataType, Decimal128Type, FieldRef, Schema, TimestampMicrosecondType,
};
use lakebinder_formats::{Inspector, Source, Unreadable};
use lakebinder_model::{ColumnHistory, ColumnMapping};
use orc_rust::projection::ProjectionMask;

use super::{BATCH_ROWS, Batches, Request, Unread};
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
            let by_index =
                reading.positions.get(*position).copied().flatten().filter(|at| *at < names.len());
            if reading.mapping == ColumnMapping::Position {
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

impl orc_rust::reader::ChunkReader for Cursor {
    type T = Self;

    fn len(&self) -> u64 {
        self.source.size()
    }

    fn get_read(&self, position: u64) -> io::Result<Self> {
        Ok(Self { source: Arc::clone(&self.source), position })
    }

    fn get_bytes(&self, start: u64, length: u64) -> io::Result<Bytes> {
        self.source.read(start..start.saturating_add(length)).map(Bytes::from)
    }
}

pub(super) fn open_orc(request: &Request<'_>) -> Result<Batches, Unread> {
    let builder = orc_rust::ArrowReaderBuilder::try_new(Cursor {
        source: checked(request, "orc")?,
        position: 0,
    })?;
    let root = builder.file_metadata().root_data_type();
    let matched =
        Matched::new(request, &root.children().iter().map(|it| it.name()).collect::<Vec<_>>())?;
    let projection = ProjectionMask::roots(
        root,
        matched.in_file.iter().map(|at| root.children()[*at].data_type().column_index()),
    );
    let bytes = request.split.bytes.start as usize..request.split.bytes.end as usize;
    let builder = builder.with_projection(projection);
    // As nanoseconds, the crate's timestamps end in the year 2262. It can also give them as decimals.
    let natural = builder.schema();
    let is_time = move |at: usize| matches!(natural.field(at).data_type(), DataType::Timestamp(..));
    let field = |(at, it): (usize, &FieldRef)| match is_time(at) {
        true => it.as_ref().clone().with_data_type(DataType::Decimal128(38, 9)),
        false => it.as_ref().clone(),
    };
    let schema =
        Schema::new(builder.schema().fields().iter().enumerate().map(field).collect::<Vec<_>>());
    let reader = builder
        .with_schema(schema.into())
        .with_file_byte_range(bytes)
        .with_batch_size(BATCH_ROWS)
        .build();
    Ok(Box::new(reader.map(move |batch| {
        let (_, columns, rows) = batch?.into_parts();
        let column = |(at, it): (usize, ArrayRef)| match is_time(at) {
            true => Arc::new(
                it.as_primitive::<Decimal128Type>()
                    .unary::<_, TimestampMicrosecondType>(orc_micros),
            ),
            false => it,
        };
        matched.conform(&columns.into_iter().enumerate().map(column).collect::<Vec<_>>(), rows)
    })))
}

/// Arrow writes a time before 1970 with a negative fraction. The crate takes that as one without a
/// sign, which shows in the last digits.
fn orc_micros(nanos: i128) -> i64 {
    const WRAPPED: i128 = (1 << 64) - 1_000_000_000;
    let is_wrapped = (WRAPPED / 2..WRAPPED).contains(&nanos) && nanos % 1000 == WRAPPED % 1000;
    (nanos - WRAPPED * i128::from(is_wrapped)).div_euclid(1000) as i64
}
