//! Measures, splits and serialises batches.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, ListArray, RecordBatch, StructArray, UInt32Array,
};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{DataType, FieldRef, Int32Type};
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use lakebinder_sql_syntax::{ErrorCode, Result};

use crate::types::arrays::batch_of;

/// The same type with its text in plain arrays. A view keeps all the text that it points into, and DataFusion does not
/// charge it for that.
pub fn without_views(kind: &DataType) -> DataType {
    let field =
        |it: &FieldRef| Arc::new(it.as_ref().clone().with_data_type(without_views(it.data_type())));
    match kind {
        DataType::Utf8View => DataType::LargeUtf8,
        DataType::BinaryView => DataType::LargeBinary,
        DataType::List(item) => DataType::List(field(item)),
        DataType::Struct(members) => DataType::Struct(members.iter().map(field).collect()),
        other => other.clone(),
    }
}

/// The size that an array would have if its rows shared nothing.
pub fn expanded_bytes(array: &dyn Array) -> usize {
    sizes_of(array).iter().sum()
}

fn sizes_of(array: &dyn Array) -> Vec<usize> {
    let mut sizes = vec![0; array.len()];
    add_sizes(array, &mut sizes);
    sizes
}

fn add_sizes(array: &dyn Array, sizes: &mut [usize]) {
    fn add(sizes: &mut [usize], more: impl Iterator<Item = usize>) {
        sizes.iter_mut().zip(more).for_each(|(size, more)| *size += more);
    }
    let of_view = |view: &u128| 16 + *view as u32 as usize;
    let of_span = |span: &[i64]| 8 + (span[1] - span[0]) as usize;
    match array.data_type() {
        DataType::Utf8View => add(sizes, array.as_string_view().views().iter().map(of_view)),
        DataType::BinaryView => add(sizes, array.as_binary_view().views().iter().map(of_view)),
        DataType::LargeUtf8 => {
            add(sizes, array.as_string::<i64>().offsets().windows(2).map(of_span))
        }
        DataType::LargeBinary => {
            add(sizes, array.as_binary::<i64>().offsets().windows(2).map(of_span))
        }
        DataType::Struct(_) => {
            array.as_struct().columns().iter().for_each(|it| add_sizes(it, sizes))
        }
        DataType::List(_) => {
            let (list, offsets) = (array.as_list::<i32>(), array.as_list::<i32>().offsets());
            let (first, end) = (offsets[0] as usize, offsets[array.len()] as usize);
            let mut items = sizes_of(&list.values().slice(first, end - first)).into_iter();
            add(
                sizes,
                offsets.lengths().map(|length| 4 + items.by_ref().take(length).sum::<usize>()),
            );
        }
        DataType::Dictionary(..) => {
            let Some(shared) = array.as_dictionary_opt::<Int32Type>() else { return };
            let mut known = HashMap::new();
            let mut size = |key: i32| {
                *known
                    .entry(key)
                    .or_insert_with(|| expanded_bytes(&shared.values().slice(key as usize, 1)))
            };
            add(sizes, shared.keys().iter().map(|key| key.map_or(0, &mut size)));
        }
        other => add(sizes, std::iter::repeat(other.primitive_width().unwrap_or(1))),
    }
}

/// Slices of at most `max_rows`, each with its expanded size. Only a single row can be over `max_bytes`. Each row
/// counts `extra_bytes` more than its columns have.
pub fn split(
    batch: &RecordBatch,
    max_rows: usize,
    max_bytes: usize,
    extra_bytes: usize,
) -> Vec<(RecordBatch, usize)> {
    let mut sizes = vec![extra_bytes; batch.num_rows()];
    batch.columns().iter().for_each(|it| add_sizes(it, &mut sizes));
    let (mut slices, mut start, mut bytes) = (Vec::new(), 0, 0);
    for (row, size) in sizes.iter().enumerate() {
        if row > start && (row - start == max_rows || bytes + size > max_bytes) {
            slices.push((batch.slice(start, row - start), bytes));
            (start, bytes) = (row, 0);
        }
        bytes += size;
    }
    slices.extend((start < sizes.len()).then(|| (batch.slice(start, sizes.len() - start), bytes)));
    slices
}

/// Lets go of the text that no row points to. A slice of a batch holds all the text of the whole.
pub fn compacted(batch: RecordBatch) -> Result<RecordBatch> {
    let (schema, columns, rows) = batch.into_parts();
    batch_of(schema, columns.iter().map(compact).collect::<Result<_>>()?, rows)
}

pub fn compact(array: &ArrayRef) -> Result<ArrayRef> {
    // Rows that share their text would each get a copy.
    let is_sparse = |used: usize| used < array.get_buffer_memory_size();
    Ok(match array.data_type() {
        DataType::Utf8View if is_sparse(array.as_string_view().total_buffer_bytes_used()) => {
            Arc::new(array.as_string_view().gc())
        }
        DataType::BinaryView if is_sparse(array.as_binary_view().total_buffer_bytes_used()) => {
            Arc::new(array.as_binary_view().gc())
        }
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            if list.offsets().lengths().sum::<usize>() < list.values().len() {
                let all = UInt32Array::from_iter_values(0..array.len() as u32);
                return compact(&take(array, &all, None)?);
            }
            let (field, offsets, items, nulls) = list.clone().into_parts();
            Arc::new(ListArray::try_new(field, offsets, compact(&items)?, nulls)?)
        }
        DataType::Struct(_) => {
            let (fields, members, nulls) = array.as_struct().clone().into_parts();
            let members = members.iter().map(compact).collect::<Result<_>>()?;
            Arc::new(StructArray::try_new_with_length(fields, members, nulls, array.len())?)
        }
        _ => Arc::clone(array),
    })
}

/// In Arrow's stream format.
pub fn encode(batch: RecordBatch) -> Result<Vec<u8>> {
    let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
    writer.write(&compacted(batch)?)?;
    Ok(writer.into_inner()?)
}

pub fn decode(bytes: &[u8]) -> Result<RecordBatch> {
    let batch = StreamReader::try_new(bytes, None)?.next().transpose()?;
    batch.ok_or_else(|| ErrorCode::Internal.because("A batch of rows is missing"))
}

#[cfg(test)]
mod tests {
    use lakebinder_sql_syntax::Type;

    use super::*;
    use crate::Value;
    use crate::arrays::build;

    fn lists_of_text(lengths: &[usize]) -> Result<RecordBatch> {
        let row = |length: &usize| Value::List(vec!["x".repeat(*length).into()]);
        let column = build(&Type::array(Type::TEXT), &Vec::from_iter(lengths.iter().map(row)))?;
        Ok(RecordBatch::try_from_iter([("a", column)])?)
    }

    #[test]
    fn a_batch_is_split_by_rows_and_by_bytes() -> Result<()> {
        let batch = lists_of_text(&[10, 10, 10, 10, 5000, 400, 400, 400])?;
        let slices = split(&batch, 3, 1000, 0);
        assert_eq!(Vec::from_iter(slices.iter().map(|it| it.0.num_rows())), [3, 1, 1, 2, 1]);
        Ok(())
    }

    #[test]
    fn a_slice_is_encoded_without_the_text_of_other_rows() -> Result<()> {
        let slice = lists_of_text(&[100_000, 20, 100_000])?.slice(1, 1);
        let bytes = encode(slice.clone())?;
        assert!(bytes.len() < 2000, "{}", bytes.len());
        assert_eq!(decode(&bytes)?, slice);
        Ok(())
    }
}
