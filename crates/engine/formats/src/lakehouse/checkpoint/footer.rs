//! A checkpoint's footer, as if the file had only the wanted columns.
//!
//! The `parquet` crate's own decoder allocates whatever a corrupt footer claims.

use std::sync::Arc;

use parquet::basic::{Compression, ConvertedType, Repetition, Type as Physical};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::schema::types::{SchemaDescPtr, SchemaDescriptor, Type, TypePtr};

use crate::binary::Parsed;
use crate::binary::parquet::schema::{self, Annotation, Node};
use crate::binary::parquet::schema_and_rows;
use crate::binary::parquet::thrift::{I32, I64, LIST, STRUCT, Thrift};

const ACTION: &str = "metaData";
const MEMBERS: [&str; 3] = ["schemaString", "partitionColumns", "description"];
const MAX_ROW_GROUPS: usize = 10_000;

/// Empty if the file has no column for the action.
pub(super) fn row_groups(footer: &[u8]) -> Parsed<Vec<RowGroupMetaData>> {
    let root = schema::parse(schema_and_rows(footer)?.0)?;
    let Some(mut action) = root.children.into_iter().find(|node| node.name == ACTION) else {
        return Ok(Vec::new());
    };
    action.children.retain(|member| MEMBERS.contains(&member.name));
    let root = Node { name: root.name, children: vec![action], ..Node::default() };
    let root = text_type(&root).map_err(|error| error.to_string())?;
    let projection = Arc::new(SchemaDescriptor::new(root));
    if !(1..=MEMBERS.len()).contains(&projection.num_columns()) {
        return Err(format!("its {ACTION} column is malformed"));
    }
    let mut groups = Vec::new();
    Thrift(footer).fields(|rest, id, kind| match (id, kind) {
        (4, LIST) => (0..rest.list()?.0).try_for_each(|_| {
            if groups.len() == MAX_ROW_GROUPS {
                return Err(format!("it has more than {MAX_ROW_GROUPS} row groups"));
            }
            groups.push(row_group(rest, &projection)?);
            Ok(())
        }),
        _ => rest.skip(kind),
    })?;
    Ok(groups)
}

/// Every wanted leaf is text.
fn text_type(node: &Node) -> ParquetResult<TypePtr> {
    let repetition = match node {
        Node { is_repeated: true, .. } => Repetition::REPEATED,
        Node { is_optional: true, .. } => Repetition::OPTIONAL,
        _ => Repetition::REQUIRED,
    };
    let built = if node.physical.is_some() {
        Type::primitive_type_builder(node.name, Physical::BYTE_ARRAY)
            .with_repetition(repetition)
            .with_converted_type(ConvertedType::UTF8)
            .build()
    } else {
        let is_list = node.annotation == Some(Annotation::List);
        Type::group_type_builder(node.name)
            .with_repetition(repetition)
            .with_converted_type(if is_list { ConvertedType::LIST } else { ConvertedType::NONE })
            .with_fields(node.children.iter().map(text_type).collect::<ParquetResult<_>>()?)
            .build()
    };
    built.map(Arc::new)
}

fn row_group(rest: &mut Thrift, projection: &SchemaDescPtr) -> Parsed<RowGroupMetaData> {
    let (mut rows, mut columns) = (0, Vec::new());
    rest.fields(|rest, id, kind| match (id, kind) {
        (1, LIST) => (0..rest.list()?.0).try_for_each(|_| {
            rest.fields(|rest, id, kind| match (id, kind) {
                (3, STRUCT) if columns.len() < projection.num_columns() => {
                    column(rest, projection, columns.len()).map(|found| columns.extend(found))
                }
                _ => rest.skip(kind),
            })
        }),
        (3, I64) => rest.integer().map(|count| rows = count),
        _ => rest.skip(kind),
    })?;
    let group = RowGroupMetaData::builder(projection.clone()).set_num_rows(rows);
    group.set_column_metadata(columns).build().map_err(|error| error.to_string())
}

/// `None` unless it is the column at `position` in the projection.
fn column(
    rest: &mut Thrift,
    projection: &SchemaDescriptor,
    position: usize,
) -> Parsed<Option<ColumnChunkMetaData>> {
    let wanted = projection.column(position);
    let path = wanted.path().parts();
    let (mut is_wanted, mut codec, mut length, mut data, mut dictionary) = (false, 0, 0, 0, 0);
    rest.fields(|rest, id, kind| {
        match (id, kind) {
            (3, LIST) => {
                let (count, _) = rest.list()?;
                is_wanted = count == path.len();
                for level in 0..count {
                    is_wanted &= Some(rest.binary()?) == path.get(level).map(String::as_bytes);
                }
            }
            (4, I32) => codec = rest.integer()?,
            (7, I64) => length = rest.integer()?,
            (9, I64) => data = rest.integer()?,
            (11, I64) => dictionary = rest.integer()?,
            _ => rest.skip(kind)?,
        }
        Ok(())
    })?;
    let compression = match codec {
        _ if !is_wanted => return Ok(None),
        0 => Compression::UNCOMPRESSED,
        1 => Compression::SNAPPY,
        6 => Compression::ZSTD(Default::default()),
        _ => return Err("it is compressed with neither Snappy nor zstd".into()),
    };
    // Pages are read in order from the first, whichever kind that is.
    let chunk = ColumnChunkMetaData::builder(wanted)
        .set_compression(compression)
        .set_data_page_offset(if dictionary > 0 { dictionary } else { data })
        .set_total_compressed_size(length);
    chunk.build().map(Some).map_err(|error| error.to_string())
}
