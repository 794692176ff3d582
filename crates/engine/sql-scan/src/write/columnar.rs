//! Parquet and Avro, with the names and layouts that other engines expect.

use std::io::Write;
use std::sync::Arc;

use arrow_avro::compression::CompressionCodec;
use arrow_avro::writer::format::AvroOcfFormat;
use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, RecordBatch, StructArray,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{
    DataType, Decimal128Type, Field, Schema, SchemaRef, TimeUnit, TimestampMicrosecondType,
};
use lakebinder_sql_functions::arrays::build;
use lakebinder_sql_syntax::{FileFormat, Result, Type, unsupported};
use parquet::arrow::arrow_writer::{ArrowWriter, ArrowWriterOptions};
use parquet::basic::{self, ZstdLevel};
use parquet::file::properties::WriterProperties;

use super::{Compression, write_failure};

enum Writer<W: Write + Send> {
    Parquet(Box<ArrowWriter<W>>),
    Avro(arrow_avro::writer::Writer<W, AvroOcfFormat>),
}

pub struct Columnar<W: Write + Send> {
    writer: Writer<W>,
    format: FileFormat,
    schema: SchemaRef,
    kinds: Vec<Type>,
}

impl<W: Write + Send> Columnar<W> {
    pub fn parquet(sink: W, columns: &[(String, Type)]) -> Result<Self> {
        Self::new(sink, columns, FileFormat::Parquet, Compression::Snappy)
    }

    pub(super) fn new(
        sink: W,
        columns: &[(String, Type)],
        format: FileFormat,
        compression: Compression,
    ) -> Result<Self> {
        let field = |(name, kind): &(String, Type)| match format != FileFormat::Avro
            || fits_avro(name, kind)
        {
            true => Ok(Field::new(
                name,
                external(&build(kind, [])?, kind, format)?.data_type().clone(),
                true,
            )),
            false => unsupported(format!("Writing the column {name} of type {kind} as {format:?}")),
        };
        let schema = Arc::new(Schema::new(columns.iter().map(field).collect::<Result<Vec<_>>>()?));
        let writer = match format {
            FileFormat::Avro => {
                let builder = arrow_avro::writer::WriterBuilder::new(Schema::clone(&schema))
                    .with_compression(match compression {
                        Compression::None => None,
                        Compression::Gzip => Some(CompressionCodec::Deflate),
                        Compression::Snappy => Some(CompressionCodec::Snappy),
                        Compression::Zstd(_) => Some(CompressionCodec::ZStandard),
                    });
                Writer::Avro(builder.build(sink).map_err(write_failure)?)
            }
            _ => Writer::Parquet(parquet_writer(sink, &schema, compression)?.into()),
        };
        Ok(Self {
            writer,
            format,
            schema,
            kinds: columns.iter().map(|(_, kind)| kind.clone()).collect(),
        })
    }

    pub fn write(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let columns =
            columns.iter().zip(&self.kinds).map(|(array, kind)| external(array, kind, self.format));
        let batch =
            RecordBatch::try_new(Arc::clone(&self.schema), columns.collect::<Result<_>>()?)?;
        match &mut self.writer {
            Writer::Parquet(writer) => writer.write(&batch).map_err(write_failure),

            Writer::Avro(writer) => writer.write(&batch).map_err(write_failure),
        }
    }

    pub fn buffered(&self) -> usize {
        if let Writer::Parquet(writer) = &self.writer { writer.memory_size() } else { 0 }
    }

    pub fn flush(&mut self) -> Result<()> {
        if let Writer::Parquet(writer) = &mut self.writer {
            writer.flush().map_err(write_failure)
        } else {
            Ok(())
        }
    }

    pub fn close(self) -> Result<()> {
        match self.writer {
            Writer::Parquet(writer) => writer.close().map(drop).map_err(write_failure),

            Writer::Avro(mut writer) => writer.finish().map_err(write_failure),
        }
    }
}

pub(super) fn parquet_writer<W: Write + Send>(
    sink: W,
    schema: &SchemaRef,
    compression: Compression,
) -> Result<ArrowWriter<W>> {
    let properties = WriterProperties::builder().set_compression(match compression {
        Compression::None => basic::Compression::UNCOMPRESSED,
        Compression::Gzip => basic::Compression::GZIP(Default::default()),
        Compression::Snappy => basic::Compression::SNAPPY,
        Compression::Zstd(level) => {
            basic::Compression::ZSTD(ZstdLevel::try_new(level).map_err(write_failure)?)
        }
    });
    let options = ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_skip_arrow_metadata(true);
    ArrowWriter::try_new_with_options(sink, Arc::clone(schema), options).map_err(write_failure)
}

/// The writer would change any other name, and the column would then read as NULL.
fn fits_avro(name: &str, kind: &Type) -> bool {
    let is_plain = !name.starts_with(|it: char| it.is_ascii_digit())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    is_plain
        && match kind {
            Type::Array(item) => fits_avro(name, item),
            Type::Map(_) => {
                kind.key_and_value().0.is_text() && fits_avro(name, kind.key_and_value().1)
            }
            _ => kind
                .members()
                .iter()
                .all(|it| fits_avro(it.name.as_deref().unwrap_or_default(), &it.kind)),
        }
}

fn external(array: &ArrayRef, kind: &Type, format: FileFormat) -> Result<ArrayRef> {
    let field = |name: &str, array: &ArrayRef, is_nullable| {
        Arc::new(Field::new(name, array.data_type().clone(), is_nullable))
    };
    let nulls = array.nulls().cloned();
    Ok(match kind {
        Type::Varchar(_) | Type::Char(_) => cast(array, &DataType::Utf8)?,
        Type::Binary => cast(array, &DataType::Binary)?,
        Type::TinyInt | Type::SmallInt if format == FileFormat::Avro => {
            cast(array, &DataType::Int32)?
        }
        Type::Timestamp(digits) => cast(
            array,
            &DataType::Timestamp(
                if *digits > 3 { TimeUnit::Microsecond } else { TimeUnit::Millisecond },
                (format == FileFormat::Avro).then(|| "+00:00".into()),
            ),
        )?,
        Type::TimestampTz(_) => {
            let instants = array
                .as_primitive::<Decimal128Type>()
                .unary::<_, TimestampMicrosecondType>(|it| (it >> 16) as i64);
            Arc::new(instants.with_timezone("+00:00"))
        }
        Type::Array(item) => {
            let (list, items) =
                (array.as_list::<i32>(), external(array.as_list::<i32>().values(), item, format)?);
            Arc::new(ListArray::try_new(
                field("element", &items, true),
                list.offsets().clone(),
                items,
                nulls,
            )?)
        }
        Type::Map(_) => {
            let (list, (key, value)) = (array.as_list::<i32>(), kind.key_and_value());
            let (keys, values) = (
                external(list.values().as_struct().column(0), key, format)?,
                external(list.values().as_struct().column(1), value, format)?,
            );
            let entries = StructArray::try_new(
                vec![field("key", &keys, false), field("value", &values, true)].into(),
                vec![keys, values],
                None,
            )?;
            let entry = Arc::new(Field::new("key_value", entries.data_type().clone(), false));
            Arc::new(MapArray::try_new(entry, list.offsets().clone(), entries, nulls, false)?)
        }
        Type::Row(members) => {
            let columns = array
                .as_struct()
                .columns()
                .iter()
                .zip(members.iter())
                .map(|(column, it)| external(column, &it.kind, format));
            let columns = columns.collect::<Result<Vec<_>>>()?;
            let fields = columns
                .iter()
                .zip(members.iter())
                .map(|(column, it)| field(it.name.as_deref().unwrap_or_default(), column, true));
            Arc::new(StructArray::try_new_with_length(
                fields.collect(),
                columns,
                nulls,
                array.len(),
            )?)
        }
        _ => Arc::clone(array),
    })
}
