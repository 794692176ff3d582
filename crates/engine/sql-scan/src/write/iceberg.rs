//! The data files of an Iceberg table: Parquet with field ids, and the statistics for its manifest.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use datafusion::arrow::array::*;
use datafusion::arrow::compute::{CastOptions, cast_with_options, take_record_batch};
use datafusion::arrow::datatypes::{
    DataType, Decimal128Type, Float32Type, Float64Type, SchemaRef, TimestampMicrosecondType,
};
use iceberg::arrow::schema_to_arrow_schema;
use lakebinder_iceberg::guarded;
use lakebinder_iceberg::spec::{
    DataContentType, DataFile, DataFileBuilder, DataFileFormat, Datum, PrimitiveType, Struct,
    TableMetadata,
};
use lakebinder_lake::Upload;
use lakebinder_sql_syntax::{ErrorCode, FileFormat, Result, Type};
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::statistics::Statistics;

use super::columnar::parquet_writer;
use super::iceberg_partitions::Partitioner;
use super::{Compression, Sink, write_failure};

const DEFAULT_FILE_BYTES: usize = 512 << 20;

/// How the rows of one table are written.
pub struct IcebergLayout<'a> {
    table: &'a TableMetadata,
    schema: SchemaRef,
    partitioner: Partitioner,
    compression: Compression,
}

pub struct IcebergFile {
    writer: ArrowWriter<Sink>,
    sink: Sink,
    partition: Struct,
    /// The NaNs of each floating-point column, by its position. Parquet does not count them.
    nans: HashMap<usize, u64>,
}

impl<'a> IcebergLayout<'a> {
    pub fn new(table: &'a TableMetadata) -> Result<Self> {
        let property = |name: &str| table.properties().get(name).map(String::as_str);
        let codec = property("write.parquet.compression-codec").unwrap_or("zstd");
        let level = property("write.parquet.compression-level")
            .filter(|_| codec.eq_ignore_ascii_case("zstd"));
        Ok(Self {
            table,
            schema: guarded(|| schema_to_arrow_schema(table.current_schema()))?.into(),
            partitioner: Partitioner::new(table)?,
            compression: Compression::named(
                Some(codec),
                level.and_then(|it| it.parse().ok()).map(|it: i32| it.clamp(1, 22)),
                FileFormat::Parquet,
            )?,
        })
    }

    pub fn by_partition(
        &self,
        rows: &RecordBatch,
        kinds: &[Type],
    ) -> Result<Vec<(Struct, RecordBatch)>> {
        let partitions = match self.partitioner.is_empty() {
            true => [(Struct::empty(), Vec::from_iter(0..rows.num_rows() as u32))].into(),
            false => self.partitioner.split(rows, kinds)?,
        };
        // Taking the rows also drops the items of lists that a limit has cut off, which may be NULL.
        let own = |numbers: Vec<u32>| {
            self.in_file_types(&take_record_batch(rows, &UInt32Array::from(numbers))?, kinds)
        };
        let filled = partitions.into_iter().filter(|(_, numbers)| !numbers.is_empty());
        filled.map(|(partition, numbers)| Ok((partition, own(numbers)?))).collect()
    }

    fn in_file_types(&self, rows: &RecordBatch, kinds: &[Type]) -> Result<RecordBatch> {
        let mut columns = Vec::new();
        for ((array, kind), field) in rows.columns().iter().zip(kinds).zip(self.schema.fields()) {
            let failure =
                |why: &str| ErrorCode::Constraint.because(format!("Column {} {why}", field.name()));
            if !field.is_nullable() && array.null_count() > 0 {
                return Err(failure("is required, and cannot be NULL"));
            }
            let fitted = fitted(array, kind, field.data_type());
            columns.push(fitted.map_err(|_| {
                failure("has a NULL in a required part, or bytes of another length than its own")
            })?);
        }
        Ok(RecordBatch::try_new(Arc::clone(&self.schema), columns)?)
    }

    pub fn start(&self, upload: Upload, partition: Struct) -> Result<IcebergFile> {
        let sink = Sink(Arc::new(Mutex::new(upload)));
        Ok(IcebergFile {
            writer: parquet_writer(sink.clone(), &self.schema, self.compression)?,
            sink,
            partition,
            nans: HashMap::new(),
        })
    }

    pub fn is_full(&self, file: &IcebergFile) -> bool {
        let max = self
            .table
            .properties()
            .get("write.target-file-size-bytes")
            .and_then(|it| it.parse().ok());
        file.writer.bytes_written() + file.buffered() >= max.unwrap_or(DEFAULT_FILE_BYTES)
    }

    /// `url` is how the manifest will name it.
    pub fn close(&self, mut file: IcebergFile, url: String) -> Result<(Upload, DataFile)> {
        let footer = file.writer.finish().map_err(write_failure)?;
        let (mut described, fields) =
            (DataFileBuilder::default(), self.table.current_schema().as_struct().fields());
        described
            .content(DataContentType::Data)
            .file_path(url)
            .file_format(DataFileFormat::Parquet)
            .partition(file.partition)
            .nan_value_counts(
                file.nans.iter().map(|(at, count)| (fields[*at].id, *count)).collect(),
            )
            .partition_spec_id(self.table.default_partition_spec_id())
            .record_count(footer.file_metadata().num_rows().cast_unsigned())
            .file_size_in_bytes(file.writer.bytes_written() as u64);
        self.add_statistics(&footer, &mut described);
        drop(file.writer);
        Ok((file.sink.into_upload()?, described.build().map_err(write_failure)?))
    }

    /// Adds the statistics of the columns that are not nested.
    fn add_statistics(&self, footer: &ParquetMetaData, file: &mut DataFileBuilder) {
        let [mut sizes, mut values, mut nulls] = [(); 3].map(|()| HashMap::new());
        let [mut least, mut greatest] = [(); 2].map(|()| HashMap::new());
        for (leaf, column) in footer.file_metadata().schema_descr().columns().iter().enumerate() {
            let (id, is_plain) =
                (column.self_type().get_basic_info().id(), column.path().parts().len() == 1);
            let field = self.table.current_schema().field_by_id(id).filter(|_| is_plain);
            let Some(kind) = field.and_then(|it| it.field_type.as_primitive_type()) else {
                continue;
            };
            let chunks = || footer.row_groups().iter().map(|group| group.column(leaf));
            sizes.insert(id, chunks().map(|it| it.compressed_size().cast_unsigned()).sum());
            values.insert(id, chunks().map(|it| it.num_values().cast_unsigned()).sum());
            nulls.extend(
                chunks()
                    .map(|it| it.statistics()?.null_count_opt())
                    .sum::<Option<u64>>()
                    .map(|count| (id, count)),
            );
            let filled = chunks().filter(|it| {
                it.statistics().and_then(Statistics::null_count_opt)
                    != Some(it.num_values().cast_unsigned())
            });
            let Some(bounds) =
                filled.map(|it| bounds(it.statistics()?, kind)).collect::<Option<Vec<_>>>()
            else {
                continue;
            };
            let (lows, highs): (Vec<_>, Vec<_>) = bounds.into_iter().unzip();
            least.extend(
                lows.into_iter()
                    .reduce(|own, other| if other < own { other } else { own })
                    .map(|it| (id, it)),
            );
            greatest.extend(
                highs
                    .into_iter()
                    .reduce(|own, other| if other > own { other } else { own })
                    .map(|it| (id, it)),
            );
        }
        file.column_sizes(sizes)
            .value_counts(values)
            .null_value_counts(nulls)
            .lower_bounds(least)
            .upper_bounds(greatest);
    }
}

impl IcebergFile {
    pub fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        for (position, column) in rows.columns().iter().enumerate() {
            let nans = match column.data_type() {
                DataType::Float32 => column
                    .as_primitive::<Float32Type>()
                    .iter()
                    .flatten()
                    .filter(|it| it.is_nan())
                    .count(),
                DataType::Float64 => column
                    .as_primitive::<Float64Type>()
                    .iter()
                    .flatten()
                    .filter(|it| it.is_nan())
                    .count(),
                _ => continue,
            };
            *self.nans.entry(position).or_default() += nans as u64;
        }
        self.writer.write(rows).map_err(write_failure)
    }

    pub fn buffered(&self) -> usize {
        self.writer.in_progress_size()
    }

    pub fn flush(&mut self) -> Result<()> {
        self.writer.flush().map_err(write_failure)
    }
}

/// Parquet's form of a value is Iceberg's, but for a decimal that it keeps in an integer.
fn bounds(statistics: &Statistics, kind: &PrimitiveType) -> Option<(Datum, Datum)> {
    let is_reversed = matches!(
        (kind, statistics),
        (PrimitiveType::Decimal { .. }, Statistics::Int32(_) | Statistics::Int64(_))
    );
    let datum = |bytes: Option<&[u8]>| {
        let mut bytes = bytes?.to_vec();
        if is_reversed {
            bytes.reverse();
        }
        Datum::try_from_bytes(&bytes, kind.clone()).ok().filter(|it| !it.is_nan())
    };
    datum(statistics.min_bytes_opt()).zip(datum(statistics.max_bytes_opt()))
}

fn fitted(array: &ArrayRef, kind: &Type, to: &DataType) -> Result<ArrayRef> {
    let cast = |array: &dyn Array, to: &DataType| {
        cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
    };
    let nulls = array.nulls().cloned();
    Ok(match (kind, to) {
        (Type::TimestampTz(_), _) => {
            let instants = array
                .as_primitive::<Decimal128Type>()
                .unary::<_, TimestampMicrosecondType>(|it| (it >> 16) as i64);
            Arc::new(instants.with_data_type(to.clone()))
        }
        (Type::Uuid, _) => {
            let bytes = array
                .as_string_view()
                .iter()
                .map(|it| uuid::Uuid::try_parse(it?).ok().map(uuid::Uuid::into_bytes));
            Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(bytes, 16)?)
        }
        (Type::Binary, _) => cast(&cast(array, &DataType::Binary)?, to)?,
        (Type::Array(item), DataType::List(field)) => {
            let list = array.as_list::<i32>();
            let items = fitted(list.values(), item, field.data_type())?;
            Arc::new(ListArray::try_new(Arc::clone(field), list.offsets().clone(), items, nulls)?)
        }
        (Type::Map(entry), DataType::Map(field, is_sorted)) => {
            let list = array.as_list::<i32>();
            let entries = fitted(list.values(), entry, field.data_type())?.as_struct().clone();
            Arc::new(MapArray::try_new(
                Arc::clone(field),
                list.offsets().clone(),
                entries,
                nulls,
                *is_sorted,
            )?)
        }
        (Type::Row(members), DataType::Struct(fields)) => {
            let parts = array.as_struct().columns().iter().zip(members.iter()).zip(fields);
            let columns = parts
                .map(|((column, member), field)| fitted(column, &member.kind, field.data_type()));
            Arc::new(StructArray::try_new_with_length(
                fields.clone(),
                columns.collect::<Result<_>>()?,
                nulls,
                array.len(),
            )?)
        }
        _ => cast(array, to)?,
    })
}
