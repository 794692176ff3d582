mod classifiers;
mod delimited;
mod files;
mod folders;
mod nested;
mod spreadsheets;

use lakebinder_model::ClassifierDefinition;

use super::{READER_PARAMETERS, Reader, TextOptions};
use crate::{Inspection, Shape, Unreadable};

fn inspect_with(
    classifiers: &[ClassifierDefinition],
    name: &str,
    bytes: impl AsRef<[u8]>,
) -> Result<Inspection, String> {
    read(&Reader::new(classifiers, TextOptions::default()).unwrap(), name, bytes)
}

fn inspect_by(
    options: TextOptions,
    name: &str,
    bytes: impl AsRef<[u8]>,
) -> Result<Inspection, String> {
    read(&Reader::new(&[], options).unwrap(), name, bytes)
}

fn read(reader: &Reader, name: &str, bytes: impl AsRef<[u8]>) -> Result<Inspection, String> {
    match reader.inspect(name, &bytes.as_ref().to_vec(), &[]) {
        Ok(found) => Ok(found),
        Err(Unreadable::Content(cause)) => Err(cause),
        Err(Unreadable::Io(error)) => panic!("{error}"),
    }
}

fn inspect(name: &str, bytes: impl AsRef<[u8]>) -> Result<Inspection, String> {
    inspect_with(&[], name, bytes)
}

fn columns(shape: &Shape) -> String {
    let columns = shape.fields.iter().map(|field| format!("{}:{}", field.name, field.kind));
    columns.collect::<Vec<_>>().join(" ")
}

/// The columns, or the cause of the refusal.
fn outcome(found: Result<Inspection, String>) -> String {
    found.map_or_else(|cause| cause, |found| columns(&found.shape))
}

/// From the table or its SerDe, or empty.
fn parameter(shape: &Shape, key: &str) -> String {
    let storage = shape.storage(&[]);
    for key in storage.parameters.keys().map(String::as_str) {
        let is_common = ["classification", "compressionType"].contains(&key);
        assert!(is_common || READER_PARAMETERS.contains(&key), "{key} is not listed");
    }
    let serde = storage.layout.serde_info.unwrap().parameters.unwrap();
    storage.parameters.get(key).or(serde.get(key)).cloned().unwrap_or_default()
}
