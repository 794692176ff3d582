//! The data files of a Hive table: one for each partition, in that partition's format.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use lakebinder_model::{ColumnMapping, HIVE_NULL};
use lakebinder_sql_functions::arrays::Reader;
use lakebinder_sql_functions::codec::shared;
use lakebinder_sql_functions::text;
use lakebinder_sql_syntax::{FileFormat, Result, Type, unsupported};
use serde::{Deserialize, Serialize};

use super::columnar::Columnar;
use super::orc::Orc;
use super::partitioned::{DataWriter, Layout};
use super::text::Lines;
use super::{Compression, MAX_PARTITIONS, Sink, WriteServer, WrittenFile, too_many_partitions};
use crate::{Buckets, StorageFormat};

/// Starts the suffix of a bucket's file.
pub const BUCKET_MARK: &str = "-bucket-";

/// The rows have the columns and then the keys.
#[derive(Clone, Serialize, Deserialize)]
pub struct HiveTarget {
    pub columns: Vec<(String, Type)>,
    /// The columns under the names that a header must have.
    pub in_header: Vec<(String, Type)>,
    pub keys: Vec<Type>,
    pub buckets: Option<Buckets>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FileSettings {
    #[serde(with = "shared")]
    pub storage_format: Arc<StorageFormat>,
    pub compression: Compression,
}

pub(super) struct HiveLayout {
    target: HiveTarget,
    server: Arc<dyn WriteServer>,
    settings: HashMap<Vec<String>, FileSettings>,
}

impl HiveLayout {
    pub fn new(target: HiveTarget, server: Arc<dyn WriteServer>) -> Self {
        Self { target, server, settings: HashMap::new() }
    }

    fn by_partition(&self, batch: &RecordBatch) -> Result<Vec<(Vec<String>, Vec<u32>)>> {
        let (values, kinds) = (&batch.columns()[self.target.columns.len()..], &self.target.keys);
        if kinds.is_empty() {
            return Ok(vec![(Vec::new(), Vec::from_iter(0..batch.num_rows() as u32))]);
        }
        let readers = Vec::from_iter(
            values.iter().zip(kinds).map(|(it, kind)| (Reader::new(it, kind), kind)),
        );
        let mut rows = BTreeMap::<_, Vec<u32>>::new();
        for row in 0..batch.num_rows() {
            let text = |(reader, kind): &(Reader<'_>, &Type)| match reader.get(row) {
                value if value.is_null() || kind.is_text() && value.text().is_empty() => {
                    HIVE_NULL.to_owned()
                }
                value => text::render(&value, kind).into_owned(),
            };
            rows.entry(readers.iter().map(text).collect::<Vec<_>>()).or_default().push(row as u32);
        }
        Ok(rows.into_iter().collect())
    }
}

impl Layout for HiveLayout {
    /// With the number of a bucket.
    type Partition = (Vec<String>, Option<u32>);

    /// Readers expect a file for every bucket, so those without rows are there too.
    fn split(&self, batch: &RecordBatch) -> Result<Vec<(Self::Partition, Vec<u32>)>> {
        let partitions = self.by_partition(batch)?;
        let Some(buckets) = &self.target.buckets else {
            return Ok(partitions
                .into_iter()
                .map(|(values, rows)| ((values, None), rows))
                .collect());
        };
        if partitions.len() * buckets.count as usize > MAX_PARTITIONS {
            return too_many_partitions(MAX_PARTITIONS);
        }
        let readers = Vec::from_iter(
            buckets.columns.iter().map(|(at, kind)| Reader::new(batch.column(*at), kind)),
        );
        let mut all = Vec::new();
        for (values, rows) in partitions {
            let first = all.len();
            all.extend(
                (0..buckets.count).map(|number| ((values.clone(), Some(number)), Vec::new())),
            );
            for row in rows {
                all[first + buckets.number(readers.iter().map(|it| it.get(row as usize))) as usize]
                    .1
                    .push(row);
            }
        }
        Ok(all)
    }

    fn announce(&mut self, new: Vec<Self::Partition>) -> Result<()> {
        let new =
            Vec::from_iter(new.into_iter().filter(|it| it.1.unwrap_or(0) == 0).map(|it| it.0));
        let settings = self.server.open_partitions(new.clone())?;
        self.settings.extend(new.into_iter().zip(settings));
        Ok(())
    }

    fn start(&self, (partition, bucket): &Self::Partition) -> Result<Box<dyn DataWriter>> {
        let FileSettings { storage_format, compression } = self.settings[partition].clone();
        let (format, has_header) =
            (storage_format.format, storage_format.mapping == ColumnMapping::Header);
        let columns = if has_header { &self.target.in_header } else { &self.target.columns };
        let suffix = match (format, compression) {
            _ if storage_format.is_symlinked => return unsupported("Writing a table of symlinks"),
            _ if storage_format.separator.is_some() => {
                return unsupported("Writing with MultiDelimitSerDe");
            }
            (FileFormat::Parquet, _) => ".parquet",
            (FileFormat::Orc, _) => ".orc",
            (FileFormat::Avro, _) => ".avro",
            (FileFormat::Xml | FileFormat::Grok | FileFormat::Regex, _) => {
                return unsupported(format!("Writing {format:?}"));
            }
            (_, Compression::Gzip) => ".gz",
            (_, Compression::Zstd(_)) => ".zst",
            _ => "",
        };
        let suffix = bucket.map(|it| format!("{BUCKET_MARK}{it:05}")).unwrap_or_default() + suffix;
        let sink = Sink::create(&self.server, partition.clone(), &suffix)?;
        let encoder = match format {
            FileFormat::Orc => Encoder::Orc(Orc::new(sink.clone(), columns, compression)?.into()),
            FileFormat::Parquet | FileFormat::Avro => {
                Encoder::Columnar(Columnar::new(sink.clone(), columns, format, compression)?.into())
            }
            _ => Encoder::Lines(
                Lines::new(sink.clone(), columns, storage_format, compression)?.into(),
            ),
        };
        Ok(Box::new(HiveWriter { encoder, sink, columns: columns.len(), rows: 0 }))
    }
}

enum Encoder {
    Columnar(Box<Columnar<Sink>>),
    Orc(Box<Orc>),
    Lines(Box<Lines>),
}

struct HiveWriter {
    encoder: Encoder,
    sink: Sink,
    columns: usize,
    rows: usize,
}

impl DataWriter for HiveWriter {
    fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        let columns = &rows.columns()[..self.columns];
        self.rows += rows.num_rows();
        match &mut self.encoder {
            Encoder::Columnar(file) => file.write(columns),
            Encoder::Orc(file) => file.write(columns),
            Encoder::Lines(file) => file.write(columns),
        }
    }

    fn buffered(&self) -> usize {
        match &self.encoder {
            Encoder::Columnar(file) => file.buffered(),
            Encoder::Orc(file) => file.buffered(),
            Encoder::Lines(_) => 0,
        }
    }

    fn flush(&mut self) -> Result<()> {
        match &mut self.encoder {
            Encoder::Columnar(file) => file.flush(),
            Encoder::Orc(file) => file.flush(),
            Encoder::Lines(_) => Ok(()),
        }
    }

    fn close(self: Box<Self>) -> Result<()> {
        match self.encoder {
            Encoder::Columnar(file) => file.close()?,
            Encoder::Orc(file) => file.close()?,
            Encoder::Lines(file) => file.close()?,
        }
        self.sink.close(WrittenFile { rows: self.rows, statistics: Default::default() })
    }
}
