//! Joins Parquet files of one schema. Values and levels are copied column by column, so no type is converted.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytes::Bytes;
use lakebinder_formats::check_parquet_footer;
use lakebinder_lake::{File, Folder, Lake, Upload};
use lakebinder_model::Result;
use parquet::basic::{Compression, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::column::writer::{ColumnWriter, ColumnWriterImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::metadata::{KeyValue, ParquetMetaDataReader};
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::TypePtr;

use crate::locations::storage_failure;

const ROW_GROUP_BYTES: u64 = 64 << 20;
const RECORDS_PER_BATCH: usize = 8192;
const COPY_CHUNK_BYTES: usize = 8 << 20;
const ORIGINAL_SIZE: &str = "lakebinder.originalSize";
/// Key-value metadata with these prefixes tells a reader how to interpret dates and times.
const DATETIME_KEY_PREFIXES: [&str; 6] = [
    "org.apache.spark.legacy",
    "org.apache.spark.timeZone",
    "org.apache.spark.version",
    "writer.date.proleptic",
    "writer.time.zone",
    "writer.zone.conversion.legacy",
];

/// A file, as its footer describes it.
pub(super) struct Input {
    pub file: File,
    pub rows: i64,
    schema: TypePtr,
    key_values: Vec<KeyValue>,
    compression: Compression,
    /// The writer of a file with INT96 times. Hive shifts those by its zone, or not, depending on this.
    int96_writer: Option<String>,
}

pub(super) fn is_small(file: &File, target_bytes: u64) -> bool {
    file.size < target_bytes / 2
}

/// The library panics on some damaged files.
fn catching_panics<T>(
    folder: &Folder<'_>,
    name: &str,
    work: impl FnOnce() -> Result<T, ParquetError>,
) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(ParquetError::General("it is damaged".into())));
    outcome.map_err(|cause| storage_failure(folder.location(), format_args!("{name}: {cause}")))
}

impl Input {
    pub fn new(lake: &Lake, folder: &Folder<'_>, file: &File) -> Result<Self> {
        catching_panics(folder, &file.name, || {
            let footer = check_parquet_footer(&*lake.open(folder, file)?)
                .map_err(|_| ParquetError::General("it is not a whole Parquet file".into()))?;
            let metadata = ParquetMetaDataReader::decode_metadata(&footer)?;
            let first_chunk = metadata.row_groups().first().and_then(|it| it.columns().first());
            let about = metadata.file_metadata();
            let has_int96 =
                about.schema_descr().columns().iter().any(|it| it.physical_type() == Type::INT96);
            Ok(Self {
                int96_writer: has_int96.then(|| about.created_by().unwrap_or_default().to_owned()),
                file: file.clone(),
                rows: metadata.row_groups().iter().map(|it| it.num_rows()).sum(),
                schema: metadata.file_metadata().schema_descr().root_schema_ptr(),
                key_values: metadata
                    .file_metadata()
                    .key_value_metadata()
                    .cloned()
                    .unwrap_or_default(),
                compression: first_chunk.map_or(Compression::SNAPPY, |it| it.compression()),
            })
        })
    }

    fn can_join(&self, other: &Self) -> bool {
        let is_datetime_key =
            |it: &&KeyValue| DATETIME_KEY_PREFIXES.iter().any(|start| it.key.starts_with(start));
        self.schema.get_fields() == other.schema.get_fields()
            && self.int96_writer == other.int96_writer
            && self
                .key_values
                .iter()
                .filter(is_datetime_key)
                .eq(other.key_values.iter().filter(is_datetime_key))
    }
}

/// The inputs of each new file. A large one is alone, and stays as it is.
pub(super) fn groups(inputs: Vec<Input>, target_bytes: u64) -> Vec<Vec<Input>> {
    let mut groups = Vec::<(u64, Vec<Input>)>::new();
    for mut input in inputs {
        let is_open = |(bytes, group): &&mut (u64, Vec<Input>)| {
            *bytes < target_bytes && group[0].can_join(&input)
        };
        let size = if is_small(&input.file, target_bytes) { input.file.size } else { u64::MAX };
        match groups.iter_mut().rev().find(is_open).filter(|_| size < u64::MAX) {
            Some((bytes, group)) => {
                // Only the metadata that all inputs share is kept, and one copy of the schema is enough.
                let key_values = std::mem::take(&mut input.key_values);
                group[0].key_values.retain(|it| key_values.contains(it));
                input.schema = Arc::clone(&group[0].schema);
                *bytes += size;
                group.push(input);
            }
            None => groups.push((size, vec![input])),
        }
    }
    groups.into_iter().map(|it| it.1).collect()
}

pub(super) fn write(
    lake: &Lake,
    folder: &Folder<'_>,
    group: &[Input],
    upload: Upload,
) -> Result<Upload> {
    let first = &group[0];
    catching_panics(folder, &format!("{} or a file after it", first.file.name), || {
        let key_values = Some(first.key_values.clone()).filter(|it| !it.is_empty());
        let mut properties = WriterProperties::builder()
            .set_compression(first.compression)
            .set_key_value_metadata(key_values);
        if let Some(writer) = &first.int96_writer {
            properties = properties.set_created_by(writer.clone());
        }
        let mut writer = SerializedFileWriter::new(
            upload,
            Arc::clone(&first.schema),
            properties.build().into(),
        )?;
        let (mut files, mut bytes) = (Vec::new(), 0);
        for input in group {
            files.push(SerializedFileReader::new(Bytes::from(
                lake.open(folder, &input.file)?.read(0..input.file.size)?,
            ))?);
            bytes += input.file.size;
            if bytes >= ROW_GROUP_BYTES {
                write_row_group(&mut writer, &std::mem::take(&mut files))?;
                bytes = 0;
            }
        }
        write_row_group(&mut writer, &files)?;
        writer.into_inner()
    })
}

/// Copies `file` with a second footer behind it, which has its schema and no rows. So a reader that
/// takes every file under a table's folder, as awswrangler does, gets no row twice.
pub(super) fn write_without_rows(
    lake: &Lake,
    folder: &Folder<'_>,
    file: &File,
    mut upload: Upload,
) -> Result<Upload> {
    let Input { schema, mut key_values, .. } = Input::new(lake, folder, file)?;
    catching_panics(folder, &file.name, || {
        let source = lake.open(folder, file)?;
        for start in (0..file.size).step_by(COPY_CHUNK_BYTES) {
            upload
                .write_all(&source.read(start..file.size.min(start + COPY_CHUNK_BYTES as u64))?)?;
        }
        key_values.push(KeyValue::new(ORIGINAL_SIZE.into(), file.size.to_string()));
        let properties = WriterProperties::builder().set_key_value_metadata(Some(key_values));
        SerializedFileWriter::new(upload, schema, properties.build().into())?.into_inner()
    })
}

fn write_row_group(
    writer: &mut SerializedFileWriter<Upload>,
    files: &[SerializedFileReader<Bytes>],
) -> Result<(), ParquetError> {
    let each = files
        .iter()
        .flat_map(|file| (0..file.num_row_groups()).map(|number| file.get_row_group(number)));
    let mut parts: Vec<Box<dyn RowGroupReader>> = each.collect::<Result<_, _>>()?;
    parts.retain(|it| it.metadata().num_rows() > 0);
    if parts.is_empty() {
        return Ok(());
    }
    let (mut group, mut column_index) = (writer.next_row_group()?, 0);
    while let Some(mut column) = group.next_column()? {
        for part in &parts {
            if copy_column(part.get_column_reader(column_index)?, column.untyped())? as i64
                != part.metadata().num_rows()
            {
                return Err(ParquetError::General(
                    "a column has another number of rows than its footer says".into(),
                ));
            }
        }
        column.close()?;
        column_index += 1;
    }
    group.close().map(drop)
}

/// Returns the number of rows.
fn copy_column(reader: ColumnReader, writer: &mut ColumnWriter<'_>) -> Result<usize, ParquetError> {
    macro_rules! by_type {
        ($($reader:ident => $writer:ident),*) => {
            match (reader, writer) {
                $((ColumnReader::$reader(reader), ColumnWriter::$writer(writer)) => copy_values(reader, writer),)*
                _ => Err(ParquetError::General("a column has another type than its schema says".into())),
            }
        };
    }
    by_type!(
        BoolColumnReader => BoolColumnWriter,
        Int32ColumnReader => Int32ColumnWriter,
        Int64ColumnReader => Int64ColumnWriter,
        Int96ColumnReader => Int96ColumnWriter,
        FloatColumnReader => FloatColumnWriter,
        DoubleColumnReader => DoubleColumnWriter,
        ByteArrayColumnReader => ByteArrayColumnWriter,
        FixedLenByteArrayColumnReader => FixedLenByteArrayColumnWriter
    )
}

fn copy_values<T: DataType>(
    mut reader: ColumnReaderImpl<T>,
    writer: &mut ColumnWriterImpl<'_, T>,
) -> Result<usize, ParquetError> {
    let column = writer.get_descriptor();
    let (is_optional, is_repeated, mut rows) =
        (column.max_def_level() > 0, column.max_rep_level() > 0, 0);
    loop {
        let (mut values, mut defined, mut repeated) = (Vec::new(), Vec::new(), Vec::new());
        let (records, _, levels) = reader.read_records(
            RECORDS_PER_BATCH,
            Some(&mut defined),
            Some(&mut repeated),
            &mut values,
        )?;
        if levels == 0 && records == 0 {
            return Ok(rows);
        }
        writer.write_batch(
            &values,
            is_optional.then_some(&defined),
            is_repeated.then_some(&repeated),
        )?;
        rows += records;
    }
}
