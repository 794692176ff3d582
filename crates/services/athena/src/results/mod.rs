//! A query's rows as Athena's CSV, in a file or in the store, and pages of them.

mod pages;
mod writer;

use datafusion::arrow::array::RecordBatch;
use lakebinder_model::ResultColumn;
use lakebinder_sql_functions::arrays::Reader;
use lakebinder_sql_functions::text;
use lakebinder_sql_syntax::Type;

pub use self::pages::ResultPage;
pub(crate) use self::pages::page;
pub(crate) use self::writer::ResultWriter;

pub(crate) fn column(name: &str, kind: &Type) -> ResultColumn {
    let precision = match kind {
        Type::Real | Type::Double => 17,
        Type::Varchar(length) => length.map_or(i32::MAX, |length| length as i32),
        Type::Char(length) => *length as i32,
        Type::Binary => 1 << 30,
        Type::Time(digits) | Type::Timestamp(digits) | Type::TimestampTz(digits) => {
            (*digits).max(3).into()
        }
        _ => kind.digits().map_or(0, |(precision, _)| precision.into()),
    };
    let shown = if *kind == Type::Real { "float" } else { kind.name() };
    ResultColumn {
        name: name.to_owned(),
        kind: shown.to_owned(),
        precision,
        scale: kind.scale().into(),
    }
}

/// Every value is quoted, so that NULL, which is nothing at all, differs from empty text.
pub(crate) fn write_row(
    out: &mut Vec<u8>,
    values: impl IntoIterator<Item = Option<impl AsRef<str>>>,
) {
    for (position, value) in values.into_iter().enumerate() {
        out.extend((position > 0).then_some(b','));
        for part in value.iter().flat_map(|value| value.as_ref().split('"')) {
            out.push(b'"');
            out.extend(part.as_bytes());
            out.push(b'"');
        }
    }
    out.push(b'\n');
}

pub(crate) fn write_batch(out: &mut Vec<u8>, batch: &RecordBatch, kinds: &[Type]) {
    let readers: Vec<_> =
        batch.columns().iter().zip(kinds).map(|(array, kind)| Reader::new(array, kind)).collect();
    let mut values = Vec::new();
    for row in 0..batch.num_rows() {
        values.splice(.., readers.iter().map(|reader| reader.get(row)));
        write_row(
            out,
            values
                .iter()
                .zip(kinds)
                .map(|(value, kind)| (!value.is_null()).then(|| text::render(value, kind))),
        );
    }
}

/// The file beside a result: Protocol Buffers, with the query's id as field 1 and each column as field 4.
pub(crate) fn metadata(id: &str, columns: &[ResultColumn]) -> Vec<u8> {
    fn varint(number: usize) -> Vec<u8> {
        if number < 0x80 {
            vec![number as u8]
        } else {
            [vec![number as u8 | 0x80], varint(number >> 7)].concat()
        }
    }
    let number = |field: usize, number: i32| [varint(field << 3), varint(number as usize)].concat();
    let bytes = |field: usize, bytes: &[u8]| {
        [&varint(field << 3 | 2), &varint(bytes.len()), bytes].concat()
    };
    let column = |it: &ResultColumn| {
        let names = [(1, "hive"), (4, &it.name), (5, &it.name), (6, &it.kind)]
            .map(|(field, text)| bytes(field, text.as_bytes()));
        let numbers =
            [(7, it.precision), (8, it.scale), (9, 3), (10, it.is_case_sensitive().into())]
                .map(|(field, it)| number(field, it));
        bytes(4, &[names.concat(), numbers.concat()].concat())
    };
    bytes(1, id.as_bytes()).into_iter().chain(columns.iter().flat_map(column)).collect()
}
