//! Protobuf 2 and 3, compiled by `protox`.

mod compare;
mod imports;
mod shapes;
mod tokens;

use std::collections::HashSet;

use lakebinder_model::{Error, Result};
use miette::Diagnostic;
use protox::Compiler;
use protox::prost_reflect::{FileDescriptor, Kind, MessageDescriptor};

pub(crate) use compare::reads;
pub(crate) use shapes::{columns, outline};
pub(crate) use tokens::canonical;

use crate::malformed;

const FILE: &str = "schema.proto";
const IMPORT_RULE: &str = "only well-known files can be imported";

pub(crate) struct Schema {
    file: FileDescriptor,
    /// Nested ones too.
    messages: Vec<MessageDescriptor>,
    /// The outer messages that are no field of another, and so are written on their own.
    records: Vec<MessageDescriptor>,
}

pub(crate) fn parse(text: &str) -> Result<Schema> {
    canonical(text)?;
    let mut compiler = Compiler::with_file_resolver(imports::Resolver::new(text));
    compiler.open_file(FILE).map_err(|error| {
        let offset = error.labels().into_iter().flatten().map(|label| label.offset()).max();
        let problem = match error.to_string() {
            // That is its message for an import that is no relative path.
            problem if problem == "invalid group name" => IMPORT_RULE.into(),
            problem if error.is_file_not_found() => format!("{problem}; {IMPORT_RULE}"),
            problem => problem,
        };
        malformed(text, offset.unwrap_or(0), &problem)
    })?;
    let pool = compiler.descriptor_pool();
    let file =
        pool.get_file_by_name(FILE).ok_or_else(|| Error::internal("No file was compiled."))?;
    let messages = Vec::from_iter(pool.all_messages().filter(|it| it.parent_file() == file));
    let mut parts = HashSet::new();
    for message in &messages {
        let outermost =
            std::iter::successors(Some(message.clone()), |it| it.parent_message()).last();
        parts.extend(message.fields().filter_map(|field| match field.kind() {
            Kind::Message(part) if Some(&part) != outermost.as_ref() => {
                Some(part.full_name().to_owned())
            }
            _ => None,
        }));
    }
    let mut records = Vec::from_iter(file.messages().filter(|it| !parts.contains(it.full_name())));
    if records.is_empty() {
        records.extend(file.messages().next());
    }
    Ok(Schema { file, messages, records })
}

fn type_name(kind: &Kind) -> String {
    match kind {
        Kind::Message(message) => message.full_name().into(),
        Kind::Enum(values) => values.full_name().into(),
        scalar => format!("{scalar:?}"),
    }
}
