//! Functions of text.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int64Array, StringViewArray, StringViewBuilder,
};
use datafusion::arrow::buffer::NullBuffer;
use memchr::memmem::Finder;

use super::Batch;
use crate::scalar::{json, max_batch_bytes};
use crate::types::text::truncated;

pub(super) fn run(batch: Batch<'_>) -> Option<ArrayRef> {
    if batch.names == "concat" {
        return concat(batch);
    }
    let texts = batch.column(0)?.as_string_view_opt()?;
    let needle = || batch.constant(1).filter(|it| !it.text().is_empty());
    match (batch.names, batch.types.len()) {
        ("length", _) => numbers(texts, characters),
        ("lower" | "upper", _) => written(texts, |text, out| {
            out.push_str(text);
            if batch.names == "lower" {
                out.make_ascii_lowercase()
            } else {
                out.make_ascii_uppercase()
            }
            text.is_ascii().then_some(())
        }),
        ("substr substring", _) => {
            let skipped = u32::try_from(batch.constant(1)?.int().checked_sub(1)?).ok()?;
            let taken = u32::try_from(batch.constant_or(2, u32::MAX)?.int()).ok()?;
            parts(texts, |text| Some(truncated(&text[truncated(text, skipped).len()..], taken)))
        }
        ("starts_with", _) => {
            let start = batch.constant(1)?;
            Some(Arc::new(BooleanArray::from_unary(texts, |it| it.starts_with(start.text()))))
        }
        ("strpos" | "index", 2) => {
            let needle = needle()?;
            let finder = Finder::new(needle.text());
            numbers(texts, |text| {
                finder.find(text.as_bytes()).map_or(0, |at| characters(&text[..at]) + 1)
            })
        }
        ("split_part", _) => {
            let (needle, skipped) =
                (needle()?, usize::try_from(batch.constant(2)?.int().checked_sub(1)?).ok()?);
            let finder = Finder::new(needle.text());
            parts(texts, |mut rest| {
                for _ in 0..skipped {
                    rest = &rest[finder.find(rest.as_bytes())? + finder.needle().len()..];
                }
                Some(&rest[..finder.find(rest.as_bytes()).unwrap_or(rest.len())])
            })
        }
        ("replace", _) => {
            let (needle, new, max) = (needle()?, batch.constant_or(2, "")?, max_batch_bytes());
            let finder = Finder::new(needle.text());
            written(texts, |mut rest, out| {
                while let Some(at) = finder.find(rest.as_bytes()) {
                    out.extend([&rest[..at], new.text()]);
                    rest =
                        Some(&rest[at + finder.needle().len()..]).filter(|_| out.len() <= max)?;
                }
                out.push_str(rest);
                Some(())
            })
        }
        ("json_extract_scalar", _) => {
            let path = batch.constant(1)?;
            let steps = json::steps(path.text())?;
            let each = texts.iter().map(|it| crate::json::Json::at(it?, &steps)?.scalar());
            Some(Arc::new(StringViewArray::from_iter(each)))
        }
        _ => None,
    }
}

#[inline]
fn characters(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().count() }
}

fn numbers(texts: &StringViewArray, number: impl Fn(&str) -> usize) -> Option<ArrayRef> {
    Some(Arc::new(Int64Array::from_unary(texts, |it| number(it) as i64)))
}

/// `None` from `part` is NULL.
fn parts(texts: &StringViewArray, part: impl Fn(&str) -> Option<&str>) -> Option<ArrayRef> {
    // Rows that share their text would each get a copy.
    (texts.total_buffer_bytes_used() <= max_batch_bytes()).then_some(())?;
    let mut all = StringViewBuilder::with_capacity(texts.len());
    texts.iter().for_each(|it| all.append_option(it.and_then(&part)));
    Some(Arc::new(all.finish()))
}

/// Lets `write` fill an empty text for each row that is not NULL.
pub(super) fn written<T>(
    values: impl IntoIterator<Item = Option<T>>,
    write: impl Fn(T, &mut String) -> Option<()>,
) -> Option<ArrayRef> {
    let (values, mut out, mut room) = (values.into_iter(), String::new(), max_batch_bytes());
    let mut all = StringViewBuilder::with_capacity(values.size_hint().0);
    for value in values {
        let Some(value) = value else {
            all.append_null();
            continue;
        };
        out.clear();
        write(value, &mut out)?;
        room = room.checked_sub(out.len())?;
        all.append_value(&out);
    }
    Some(Arc::new(all.finish()))
}

fn concat(Batch { operands, rows, .. }: Batch<'_>) -> Option<ArrayRef> {
    let columns = operands
        .iter()
        .map(|it| Some((it.array.as_string_view_opt()?, it)))
        .collect::<Option<Vec<_>>>()?;
    let (mut nulls, max) = (None, max_batch_bytes());
    for (texts, operand) in &columns {
        match operand.is_constant {
            true => texts.is_valid(0).then_some(())?,
            false => nulls = NullBuffer::union(nulls.as_ref(), texts.nulls()),
        }
    }
    let present =
        (0..rows).map(|row| nulls.as_ref().is_none_or(|it| it.is_valid(row)).then_some(row));
    written(present, |row, out| {
        columns.iter().try_for_each(|(texts, operand)| {
            out.push_str(texts.value(operand.position(row)));
            (out.len() <= max).then_some(())
        })
    })
}
