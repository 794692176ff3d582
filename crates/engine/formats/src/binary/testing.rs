//! Small files for tests, and ways to damage them.

use std::sync::Arc;

use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use super::Reader;
use crate::{Inspection, Shape, Unreadable};

pub fn parquet_file(fields: &str) -> Vec<u8> {
    let schema = parse_message_type(&format!("message m {{ {fields} }}")).unwrap();
    let writer = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::default());
    writer.unwrap().into_inner().unwrap()
}

pub fn avro_file(fields: &str) -> Vec<u8> {
    let schema = format!(r#"{{"type":"record","name":"Row","fields":{fields}}}"#);
    let mut file = b"Obj\x01\x02\x16avro.schema".to_vec();
    prost::encode_length_delimiter(schema.len() * 2, &mut file).unwrap();
    [&file, schema.as_bytes(), &[0; 17]].concat()
}

pub fn inspect(file: &[u8]) -> Result<Inspection, Unreadable> {
    Reader::default().inspect("file", &file.to_vec()).map(Option::unwrap)
}

pub fn described(shape: &Shape) -> String {
    let columns = shape.fields.iter().map(|field| format!("{}:{}", field.name, field.kind));
    columns.collect::<Vec<_>>().join(" ")
}

pub fn refused<T: std::fmt::Debug>(outcome: Result<T, Unreadable>) -> String {
    match outcome {
        Err(Unreadable::Content(cause)) => cause,
        other => panic!("not refused: {other:?}"),
    }
}

pub fn damaged(file: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(5);
    (0..1500).map(move |round| {
        let mut file = file.to_vec();
        let position = random.usize(..file.len());
        match round % 5 {
            0 => file.truncate(position),
            1 => drop(file.drain(position..random.usize(position..file.len()))),
            2 => file[position..].iter_mut().take(4).for_each(|byte| *byte = 0xff),
            _ => file[position] = random.u8(..),
        }
        file
    })
}

pub fn survives_damage(file: &[u8]) {
    let original = inspect(file).unwrap().shape;
    let reader = Reader::default();
    for file in damaged(file) {
        match reader.inspect("file", &file) {
            Ok(Some(found)) => drop(original.merge(&found.shape).storage(&[])),
            Ok(None) | Err(Unreadable::Content(_)) => {}
            Err(Unreadable::Io(error)) => panic!("read outside the file: {error}"),
        }
    }
}
