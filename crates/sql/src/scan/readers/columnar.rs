//! ORC and Avro, and what they share with Parquet: columns that are found by name.

use std::io::{self, BufReader, Read};
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{ArrayRef, RecordBatch, new_null_array};
use lakebinder_formats::{Inspector, Source, Unreadable};
use orc_rust::projection::ProjectionMask;

use super::{BATCH_ROWS, Batches, Request, Unread};
use crate::scan::conform::{conform, is_named};
use crate::types::Type;

/// The wanted columns, each with its place among the columns that a reader gives.
pub(super) struct Matched {
    columns: Vec<(String, Type, Option<usize>)>,
    /// The places in the file of the columns to read, in order.
    pub in_file: Vec<usize>,
}

impl Matched {
    pub fn new(request: &Request<'_>, names: &[&str]) -> Self {
        // Old versions of Hive wrote no names into ORC files.
        let is_unnamed = !names.is_empty()
            && names.iter().enumerate().all(|(at, name)| *name == format!("_col{at}"));
        let find = |position: &usize| {
            let by_name = names
                .iter()
                .position(|name| is_named(name, &request.table.columns[*position].name));
            by_name.or(request.split.file.partition.reading.positions[*position]
                .filter(|at| is_unnamed && *at < names.len()))
        };
        let places: Vec<_> = request.columns.iter().map(find).collect();
        let mut in_file: Vec<_> = places.iter().flatten().copied().collect();
        in_file.sort_unstable();
        in_file.dedup();
        let among_read = |place: Option<usize>| in_file.binary_search(&place?).ok();
        let columns = request
            .each_column()
            .zip(places)
            .map(|(it, place)| (it.name.clone(), it.kind.clone(), among_read(place)))
            .collect();
        Self { columns, in_file }
    }

    pub fn places_in_file(&self) -> impl Iterator<Item = Option<usize>> {
        self.columns.iter().map(|(.., place)| place.map(|it| self.in_file[it]))
    }

    pub fn conform_one(&self, at: usize, stored: &ArrayRef) -> Result<ArrayRef, Unread> {
        let (name, kind, _) = &self.columns[at];
        conform(stored, kind).map_err(|Unread(cause)| Unread(format!("in column {name}, {cause}")))
    }

    fn conform(&self, batch: &RecordBatch) -> Result<(Vec<ArrayRef>, usize), Unread> {
        let column = |(at, (_, kind, place)): (usize, &(String, Type, Option<usize>))| match place {
            Some(place) => self.conform_one(at, batch.column(*place)),
            None => Ok(new_null_array(&kind.arrow(), batch.num_rows())),
        };
        Ok((
            self.columns.iter().enumerate().map(column).collect::<Result<_, _>>()?,
            batch.num_rows(),
        ))
    }
}

pub(super) fn cause(unreadable: Unreadable) -> Unread {
    match unreadable {
        Unreadable::Io(error) => error.into(),
        Unreadable::Content(cause) => cause.into(),
    }
}

/// The crawler's reading of a footer or header is bounded, and the crates' own is not.
fn checked(request: &Request<'_>, family: &str) -> Result<Arc<dyn Source>, Unread> {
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

struct Cursor {
    source: Arc<dyn Source>,
    position: u64,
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
        Matched::new(request, &root.children().iter().map(|it| it.name()).collect::<Vec<_>>());
    let projection = ProjectionMask::roots(
        root,
        matched.in_file.iter().map(|at| root.children()[*at].data_type().column_index()),
    );
    let bytes = request.split.bytes.start as usize..request.split.bytes.end as usize;
    let reader = builder
        .with_projection(projection)
        .with_file_byte_range(bytes)
        .with_batch_size(BATCH_ROWS)
        .build();
    Ok(Box::new(reader.map(move |batch| matched.conform(&batch?))))
}

pub(super) fn open_avro(request: &Request<'_>) -> Result<Batches, Unread> {
    let source = checked(request, "avro")?;
    let input = BufReader::with_capacity(
        source.size().min(4 << 20) as usize,
        Cursor { source, position: 0 },
    );
    let reader =
        arrow_avro::reader::ReaderBuilder::new().with_batch_size(BATCH_ROWS).build(input)?;
    let schema = reader.schema();
    let matched = Matched::new(
        request,
        &schema.fields().iter().map(|it| it.name().as_str()).collect::<Vec<_>>(),
    );
    Ok(Box::new(reader.map(move |batch| matched.conform(&batch?.project(&matched.in_file)?))))
}
