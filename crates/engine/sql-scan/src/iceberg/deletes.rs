//! The rows of a data file that delete files take away: by position, or by the values of some columns.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use datafusion::arrow::array::{ArrayRef, BooleanArray};
use datafusion::arrow::compute::FilterBuilder;
use lakebinder_iceberg::{Content, Entry, PlannedFile};
use lakebinder_model::excerpt;
use lakebinder_sql_functions::Value;
use lakebinder_sql_functions::arrays::Reader;
use lakebinder_sql_syntax::{Result, Type, unsupported};
use roaring::RoaringTreemap;

use super::{IcebergSnapshot, ManifestFile};
use crate::Table;
use crate::files::DataFile;
use crate::readers::{ReadError, parquet};

/// The memory that the deletes of one table may take in one query.
const MAX_DELETE_BYTES: usize = 1 << 30;
const BYTES_PER_POSITION: usize = 2;
const BYTES_PER_KEY: usize = 64;
const VECTOR_MAGIC: &[u8] = &[0xd1, 0xd3, 0x39, 0x64];

type Key = Vec<Value<'static>>;

enum Loaded {
    /// The deleted positions of each data file.
    Positions(HashMap<String, RoaringTreemap>),
    /// The positions of the compared columns in the table, and the deleted keys.
    Keys(Arc<(Vec<usize>, BTreeSet<Key>)>),
}

type Slot = Arc<OnceLock<Result<Loaded, String>>>;

/// A cache of delete files. Each is read once, however many data files it applies to.
#[derive(Default)]
pub(super) struct DeleteFiles {
    by_url: Mutex<HashMap<String, Slot>>,
    bytes: AtomicUsize,
}

#[derive(Default)]
pub(crate) struct Deleted {
    pub positions: Arc<RoaringTreemap>,
    keys: Vec<Arc<(Vec<usize>, BTreeSet<Key>)>>,
}

impl Deleted {
    /// The positions in the table of the columns that it compares.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.keys.iter().flat_map(|it| it.0.iter().copied())
    }

    /// `read` gives the position in the table, and the type, of each column of the batch.
    pub fn apply(
        &self,
        read: &[(usize, Type)],
        columns: Vec<ArrayRef>,
        rows: usize,
    ) -> Result<(Vec<ArrayRef>, usize), ReadError> {
        if self.keys.is_empty() {
            return Ok((columns, rows));
        }
        let readers = read
            .iter()
            .zip(&columns)
            .map(|((position, kind), it)| (*position, Reader::new(it, kind)));
        let readers = HashMap::<_, _>::from_iter(readers);
        let stays = |row: usize| {
            self.keys.iter().all(|it| {
                let (compared, keys) = &**it;
                !keys.contains(&Vec::from_iter(
                    compared.iter().map(|at| readers[at].get(row).into_owned()),
                ))
            })
        };
        let filter =
            FilterBuilder::new(&BooleanArray::from_iter((0..rows).map(|row| Some(stays(row)))))
                .optimize()
                .build();
        Ok((columns.iter().map(|it| filter.filter(it)).collect::<Result<_, _>>()?, filter.count()))
    }
}

impl IcebergSnapshot {
    pub(super) fn check_delete(&self, delete: &Entry) -> Result<()> {
        match &delete.content {
            Content::Vector(..) => Ok(()),
            _ if delete.format != "PARQUET" => unsupported(format!(
                "Reading an Iceberg delete file in {}",
                excerpt(&delete.format)
            )),
            Content::Equalities(ids) if self.compared(ids).is_none() => {
                unsupported("An equality delete on a nested or unknown field")
            }
            _ => Ok(()),
        }
    }

    fn compared(&self, ids: &[i32]) -> Option<Vec<usize>> {
        let position = |id: &i32| {
            self.fields.iter().position(|it| it.id == *id && it.field_type.is_primitive())
        };
        ids.iter().map(position).collect()
    }

    pub fn deleted(
        self: &Arc<Self>,
        table: &Table,
        data: &DataFile,
        planned: &PlannedFile,
    ) -> Result<Deleted, ReadError> {
        let (mut positions, mut keys) = (RoaringTreemap::new(), Vec::new());
        for delete in &planned.deletes {
            let name = match &delete.content {
                Content::Vector(_, bytes) => format!("{}#{}", delete.url, bytes.start),
                _ => delete.url.clone(),
            };
            let slot = Arc::clone(
                self.deletes
                    .by_url
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .entry(name)
                    .or_default(),
            );
            let load = || {
                self.load(table, data, delete)
                    .map_err(|ReadError(cause)| format!("its delete file {}: {cause}", delete.url))
            };
            match slot.get_or_init(load).as_ref()? {
                Loaded::Positions(by_file) => {
                    by_file.get(&planned.data.url).into_iter().for_each(|own| positions |= own)
                }
                Loaded::Keys(more) => keys.push(Arc::clone(more)),
            }
        }
        Ok(Deleted { positions: positions.into(), keys })
    }

    fn load(
        self: &Arc<Self>,
        table: &Table,
        data: &DataFile,
        delete: &Entry,
    ) -> Result<Loaded, ReadError> {
        let file = self.data_file(table, delete, &data.partition).map_err(|error| error.message)?;
        match &delete.content {
            Content::Vector(data_file, bytes) => {
                self.reserve(usize::try_from(bytes.end - bytes.start)?)?;
                let vector = vector(&file.open(&table.session)?.read(bytes.clone())?)
                    .ok_or("it is not a sound deletion vector")?;
                Ok(Loaded::Positions([(data_file.clone(), vector)].into()))
            }
            Content::Equalities(ids) => {
                let planned = PlannedFile { data: delete.clone(), deletes: Vec::new() };
                let handle = Box::new(ManifestFile { snapshot: Arc::clone(self), planned });
                self.load_keys(
                    table,
                    &DataFile { handle, ..file },
                    self.compared(ids).unwrap_or_default(),
                )
            }
            _ => self.load_positions(table, &file),
        }
    }

    fn load_positions(&self, table: &Table, file: &DataFile) -> Result<Loaded, ReadError> {
        let mut by_file = HashMap::<String, RoaringTreemap>::new();
        for batch in parquet::whole_columns(
            table,
            file,
            &[("file_path", &Type::TEXT), ("pos", &Type::BigInt)],
        )? {
            let (columns, rows) = batch?;
            self.reserve(rows * BYTES_PER_POSITION)?;
            let (urls, positions) =
                (Reader::new(&columns[0], &Type::TEXT), Reader::new(&columns[1], &Type::BigInt));
            for row in 0..rows {
                let (url, Value::Int(position @ 0..)) = (urls.get(row), positions.get(row)) else {
                    return Err("a row of it has no position".into());
                };
                if !by_file.contains_key(url.text()) {
                    self.reserve(url.size() + BYTES_PER_KEY)?;
                    by_file.insert(url.text().to_owned(), RoaringTreemap::new());
                }
                by_file.get_mut(url.text()).map(|own| own.insert(position.cast_unsigned()));
            }
        }
        Ok(Loaded::Positions(by_file))
    }

    fn load_keys(
        &self,
        table: &Table,
        file: &DataFile,
        compared: Vec<usize>,
    ) -> Result<Loaded, ReadError> {
        let wanted = Vec::from_iter(
            compared.iter().map(|at| (&*table.columns[*at].name, &table.columns[*at].kind)),
        );
        let mut keys = BTreeSet::new();
        for batch in parquet::whole_columns(table, file, &wanted)? {
            let (columns, rows) = batch?;
            let readers = Vec::from_iter(
                columns.iter().zip(&wanted).map(|(it, (_, kind))| Reader::new(it, kind)),
            );
            for row in 0..rows {
                let key = Vec::from_iter(readers.iter().map(|it| it.get(row).into_owned()));
                self.reserve(key.iter().map(|it| it.size() + BYTES_PER_KEY).sum())?;
                keys.insert(key);
            }
        }
        Ok(Loaded::Keys((compared, keys).into()))
    }

    fn reserve(&self, bytes: usize) -> Result<(), ReadError> {
        if bytes > MAX_DELETE_BYTES
            || self.deletes.bytes.fetch_add(bytes, Ordering::Relaxed) + bytes > MAX_DELETE_BYTES
        {
            return Err(format!(
                "the table's deletes take over {} GiB of memory, so it needs compacting",
                MAX_DELETE_BYTES >> 30
            )
            .into());
        }
        Ok(())
    }
}

/// A length, the magic, a 64-bit Roaring bitmap, and a checksum of the two before it.
fn vector(blob: &[u8]) -> Option<RoaringTreemap> {
    let (_length, rest) = blob.split_first_chunk::<4>()?;
    let (content, checksum) = rest.split_last_chunk::<4>()?;
    let mut crc = flate2::Crc::new();
    crc.update(content);
    let bitmap = content
        .strip_prefix(VECTOR_MAGIC)
        .filter(|_| crc.sum() == u32::from_be_bytes(*checksum))?;
    RoaringTreemap::deserialize_from(bitmap).ok()
}
