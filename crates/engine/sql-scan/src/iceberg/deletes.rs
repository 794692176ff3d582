//! The rows of a data file that delete files take away: by position, or by the values of some columns.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use datafusion::arrow::compute::{FilterBuilder, partition};
use datafusion::arrow::datatypes::Int64Type;
use lakebinder_formats::Source;
use lakebinder_sql_functions::Value;
use lakebinder_sql_functions::arrays::Reader;
use lakebinder_sql_functions::codec::shared::Shared;
use lakebinder_sql_syntax::{Result, Type};
use roaring::RoaringTreemap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_bytes::ByteBuf;

use super::IcebergFile;
use crate::Table;
use crate::files::DataFile;
use crate::readers::{ReadError, parquet};

/// The memory that the deletes of one table may take in one query.
const MAX_DELETE_BYTES: usize = 1 << 30;
const BYTES_PER_POSITION: usize = 2;
const BYTES_PER_KEY: usize = 64;
pub(crate) const VECTOR_MAGIC: &[u8] = &[0xd1, 0xd3, 0x39, 0x64];

/// The positions of some rows in a file.
#[derive(Clone, Default)]
pub struct Positions(pub RoaringTreemap);

impl Serialize for Positions {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut bytes = Vec::new();
        self.0.serialize_into(&mut bytes).map_err(ser::Error::custom)?;
        to.serialize_bytes(&bytes)
    }
}

impl<'de> Deserialize<'de> for Positions {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        RoaringTreemap::deserialize_from(&ByteBuf::deserialize(from)?[..])
            .map(Self)
            .map_err(de::Error::custom)
    }
}

type Key = Vec<Value<'static>>;

enum Loaded {
    /// The deleted positions of each data file.
    Positions(HashMap<String, RoaringTreemap>),
    /// The positions of the compared columns in the table, and the deleted keys.
    Keys(Arc<(Vec<usize>, BTreeSet<Key>)>),
}

#[derive(Serialize, Deserialize)]
pub(super) enum DeleteKind {
    Positions,
    /// A deletion vector: its data file, and its bytes within a Puffin file.
    Vector(String, Range<u64>),
    /// With the positions in the table of the columns that are compared.
    Equalities(Vec<usize>),
}

/// It is read once, however many data files it applies to.
#[derive(Serialize, Deserialize)]
pub(super) struct DeleteFile {
    file: DataFile,
    kind: DeleteKind,
    #[serde(skip)]
    loaded: OnceLock<Result<Loaded, String>>,
}

impl DeleteFile {
    pub fn new(file: DataFile, kind: DeleteKind) -> Self {
        Self { file, kind, loaded: OnceLock::new() }
    }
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

impl IcebergFile {
    /// Its URL, and the positions of all its deleted rows. `None` if no row is left.
    pub(crate) fn deleted_positions(
        &self,
        table: &Table,
    ) -> Result<Option<(&str, RoaringTreemap)>, ReadError> {
        let mut positions = Arc::unwrap_or_clone(self.deleted(table)?.positions);
        positions.remove_range(self.rows..);
        Ok((positions.len() < self.rows).then_some((&self.url, positions)))
    }

    pub(super) fn deleted(&self, table: &Table) -> Result<Deleted, ReadError> {
        let (mut positions, mut keys) = (self.newly_deleted.0.clone(), Vec::new());
        for Shared(delete) in &self.deletes {
            let load = || {
                self.load(table, delete).map_err(|ReadError(cause)| {
                    format!("its delete file {}: {cause}", delete.file.url)
                })
            };
            match delete.loaded.get_or_init(load).as_ref()? {
                Loaded::Positions(by_file) => {
                    by_file.get(&self.url).into_iter().for_each(|own| positions |= own)
                }
                Loaded::Keys(more) => keys.push(Arc::clone(more)),
            }
        }
        Ok(Deleted { positions: positions.into(), keys })
    }

    fn load(
        &self,
        table: &Table,
        DeleteFile { file, kind, .. }: &DeleteFile,
    ) -> Result<Loaded, ReadError> {
        match kind {
            DeleteKind::Vector(data_file, bytes) => {
                self.reserve(usize::try_from(bytes.end - bytes.start)?)?;
                let vector = vector(&file.open(&table.context)?.read(bytes.clone())?)
                    .ok_or("it is not a sound deletion vector")?;
                Ok(Loaded::Positions([(data_file.clone(), vector)].into()))
            }
            DeleteKind::Equalities(compared) => self.load_keys(table, file, compared.clone()),
            DeleteKind::Positions => self.load_positions(table, file),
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
                (columns[0].as_string_view(), columns[1].as_primitive::<Int64Type>());
            if urls.null_count() + positions.null_count() > 0
                || positions.values().iter().any(|it| *it < 0)
            {
                return Err("a row of it has no position".into());
            }
            // The rows of one data file follow each other.
            for run in partition(&columns[..1])?.ranges() {
                let url = urls.value(run.start);
                if !by_file.contains_key(url) {
                    self.reserve(url.len() + BYTES_PER_KEY)?;
                }
                let own = by_file.entry(url.to_owned()).or_default();
                own.extend(positions.values()[run].iter().map(|it| it.cast_unsigned()));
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
            || self.schema.delete_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes
                > MAX_DELETE_BYTES
        {
            return Err(format!(
                "the table's deletes take over {} GiB of memory, so it needs OPTIMIZE",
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
