//! Whether a reader gets, from the wire, each value of a writer's that it has a field for.

use std::cell::RefCell;
use std::collections::HashSet;

use protox::prost_reflect::{
    Cardinality, EnumDescriptor, FieldDescriptor, Kind, MessageDescriptor, MethodDescriptor,
    OneofDescriptor, Syntax,
};

use super::{Schema, type_name};
use crate::search::{Budget, CompatibilityError, Verdict, require};

struct Comparison {
    is_reader_newer: bool,
    /// Any incompatibility ends the search, so a pair that was seen before either holds or is being checked.
    seen: RefCell<HashSet<(String, String)>>,
    budget: Budget,
}

pub(crate) fn reads(reader: &Schema, writer: &Schema, is_reader_newer: bool) -> Verdict {
    let comparison =
        Comparison { is_reader_newer, seen: RefCell::default(), budget: Budget::default() };
    let pool = reader.file.parent_pool();
    for record in &writer.records {
        require(pool.get_message_by_name(record.full_name()).is_some(), || {
            "the reader lacks this message".into()
        })
        .map_err(|it| it.within(record.full_name()))?;
    }
    for written in writer.records.iter().chain(&writer.messages) {
        if let Some(wanted) = pool.get_message_by_name(written.full_name()) {
            comparison.message(&wanted, written).map_err(|it| it.within(written.full_name()))?;
        }
    }
    for service in writer.file.services() {
        let offered = pool.get_service_by_name(service.full_name());
        for called in service.methods() {
            comparison.budget.spend(offered.as_ref().map_or(0, |it| it.methods().len() / 8))?;
            let found =
                offered.as_ref().and_then(|it| it.methods().find(|it| it.name() == called.name()));
            comparison.method(found, &called).map_err(|it| it.within(called.full_name()))?;
        }
    }
    Ok(())
}

impl Comparison {
    fn newer_and_older<T>(&self, reader: T, writer: T) -> (T, T) {
        if self.is_reader_newer { (reader, writer) } else { (writer, reader) }
    }

    fn method(&self, reader: Option<MethodDescriptor>, writer: &MethodDescriptor) -> Verdict {
        let reader = reader.ok_or_else(|| CompatibilityError::new("the reader lacks this RPC"))?;
        let streams = |it: &MethodDescriptor| (it.is_client_streaming(), it.is_server_streaming());
        require(streams(&reader) == streams(writer), || {
            "the two differ in what is streamed".into()
        })?;
        self.message(&reader.input(), &writer.input()).map_err(|it| it.within("request"))?;
        self.message(&reader.output(), &writer.output()).map_err(|it| it.within("response"))
    }

    fn message(&self, reader: &MessageDescriptor, writer: &MessageDescriptor) -> Verdict {
        let pair = (reader.full_name().into(), writer.full_name().into());
        if !self.seen.borrow_mut().insert(pair) {
            return Ok(());
        }
        let (newer, older) = self.newer_and_older(reader, writer);
        let (ranges, names) = (older.reserved_ranges().len(), older.reserved_names().len());
        self.budget.spend(newer.fields().len() * (ranges + names) / 8)?;
        for field in newer.fields().filter(|_| ranges + names > 0) {
            let is_reserved = older.reserved_ranges().any(|it| it.contains(&field.number()))
                || older.reserved_names().any(|it| it == field.name());
            require(!is_reserved, || reserved(field.number().into()))
                .map_err(|it| it.within(field.name()))?;
        }
        for field in reader.fields() {
            let verdict = self.budget.deeper(|| self.field(&field, writer));
            verdict.map_err(|it| it.within(field.name()))?;
        }
        reader
            .oneofs()
            .try_for_each(|it| oneof(&it, writer).map_err(|broken| broken.within(it.name())))
    }

    fn field(&self, reader: &FieldDescriptor, message: &MessageDescriptor) -> Verdict {
        let writer = message.get_field(reader.number());
        if writer.as_ref().is_none_or(|it| it.name() != reader.name())
            && let Some(moved) = message.get_field_by_name(reader.name())
        {
            return Err(moved_tag(moved.number().into(), reader.number().into()));
        }
        let is_required = |it: &FieldDescriptor| it.cardinality() == Cardinality::Required;
        require(!is_required(reader) || writer.as_ref().is_some_and(is_required), || {
            "the reader requires this field, and the writer may leave it out".into()
        })?;
        let Some(writer) = writer else { return Ok(()) };
        let is_repeated = |it: &FieldDescriptor| it.cardinality() == Cardinality::Repeated;
        require(is_repeated(reader) || !is_repeated(&writer), || {
            "the writer repeats this field, and the reader keeps one value at most".into()
        })?;
        require(!reader.is_map() || writer.is_map(), || {
            "the reader's map would drop the writer's entries that repeat a key".into()
        })?;
        self.kind(&reader.kind(), &writer.kind(), is_required(reader))
    }

    fn kind(&self, reader: &Kind, writer: &Kind, is_required: bool) -> Verdict {
        let holds = match (reader, writer) {
            (Kind::Message(reader), Kind::Message(writer))
                if !differ_in_meaning(reader, writer) =>
            {
                return self.message(reader, writer);
            }
            (Kind::Message(_), _) => false,
            (Kind::Enum(reader), Kind::Enum(writer)) => {
                return self.values(reader, writer, is_required);
            }
            (Kind::Enum(values), _) if is_closed(values) => false,
            (Kind::Bytes, Kind::String | Kind::Message(_)) => true,
            _ => encoding(reader) == encoding(writer),
        };
        require(holds, || {
            format!("the writer's {} cannot be read as {}", type_name(writer), type_name(reader))
        })
    }

    fn values(
        &self,
        reader: &EnumDescriptor,
        writer: &EnumDescriptor,
        is_required: bool,
    ) -> Verdict {
        self.budget.spend(writer.values().len())?;
        for value in writer.values() {
            let verdict = match reader.get_value_by_name(value.name()) {
                Some(same) if same.number() != value.number() => {
                    Err(moved_tag(value.number().into(), same.number().into()))
                }
                // A closed enum leaves its field unset.
                None if is_required && is_closed(reader) => {
                    require(reader.get_value(value.number()).is_some(), || {
                        "the reader lacks this value, in a field that it requires".into()
                    })
                }
                _ => Ok(()),
            };
            verdict.map_err(|it| it.within(value.name()))?;
        }
        let (newer, older) = self.newer_and_older(reader, writer);
        let reservations = older.reserved_ranges().len() + older.reserved_names().len();
        self.budget.spend(newer.values().len() * reservations / 8)?;
        newer.values().try_for_each(|value| {
            let is_reserved = older.reserved_ranges().any(|it| it.contains(&value.number()))
                || older.reserved_names().any(|it| it == value.name());
            require(!is_reserved, || reserved(value.number().into()))
                .map_err(|it| it.within(value.name()))
        })
    }
}

fn oneof(reader: &OneofDescriptor, message: &MessageDescriptor) -> Verdict {
    let mut written = reader.fields().filter_map(|it| message.get_field(it.number()));
    let Some(first) = written.next() else { return Ok(()) };
    written.try_for_each(|other| {
        let group = first.containing_oneof();
        require(group.is_some() && group == other.containing_oneof(), || {
            let (first, other) = (first.name(), other.name());
            format!("the writer may set both {first} and {other}, and the reader's oneof keeps one")
        })
    })
}

fn reserved(tag: i64) -> String {
    format!("the earlier version reserves this name or its number, {tag}")
}

fn moved_tag(written: i64, wanted: i64) -> CompatibilityError {
    CompatibilityError::new(format!(
        "its number is {written} for the writer, and {wanted} for the reader"
    ))
}

fn is_closed(values: &EnumDescriptor) -> bool {
    values.parent_file().syntax() == Syntax::Proto2
}

/// A `Duration` has the fields of a `Timestamp`.
fn differ_in_meaning(reader: &MessageDescriptor, writer: &MessageDescriptor) -> bool {
    let has_meaning = |it: &MessageDescriptor| {
        let file = it.parent_file();
        file.name().starts_with("google/") && file.name() != "google/protobuf/wrappers.proto"
    };
    reader.full_name() != writer.full_name() && has_meaning(reader) && has_meaning(writer)
}

/// Equal for the types that Protobuf lets stand for each other.
fn encoding(kind: &Kind) -> &'static str {
    match kind {
        Kind::Int32 | Kind::Int64 | Kind::Uint32 | Kind::Uint64 | Kind::Bool | Kind::Enum(_) => {
            "varint"
        }
        Kind::Sint32 | Kind::Sint64 => "zigzag",
        Kind::Fixed32 | Kind::Sfixed32 => "fixed32",
        Kind::Fixed64 | Kind::Sfixed64 => "fixed64",
        Kind::Float => "float",
        Kind::Double => "double",
        Kind::String => "string",
        Kind::Bytes => "bytes",
        Kind::Message(_) => "message",
    }
}
