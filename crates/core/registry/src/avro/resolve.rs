//! Avro's rules of schema resolution, for all the data that a writer could write.

use std::cell::RefCell;
use std::collections::HashSet;

use lakebinder_avro::{Body, Field, Logical, Primitive, Record, Schema, Type, short};

use crate::search::{Budget, CompatibilityError, Verdict, require};

struct Resolution<'a> {
    reader: &'a Schema,
    writer: &'a Schema,
    /// Any incompatibility ends the search, so a pair that was seen before either holds or is being checked.
    seen: RefCell<HashSet<(usize, usize)>>,
    budget: Budget,
}

pub(crate) fn reads(reader: &Schema, writer: &Schema) -> Verdict {
    let resolution =
        Resolution { reader, writer, seen: RefCell::default(), budget: Budget::default() };
    let root = short(reader.name_of(&reader.root));
    resolution.kind(&reader.root, &writer.root).map_err(|it| it.within(root))
}

impl Resolution<'_> {
    fn kind(&self, reader: &Type, writer: &Type) -> Verdict {
        if let Type::Union(branches) = writer {
            return branches.iter().try_for_each(|branch| self.kind(reader, branch));
        }
        let branches = match reader {
            Type::Union(branches) => branches,
            only => std::slice::from_ref(only),
        };
        self.budget.spend(branches.len())?;
        let matching = || branches.iter().filter(|branch| self.matches(branch, writer));
        let is_exact = |it: &&Type| self.reader.name_of(it) == self.writer.name_of(writer);
        let Some(branch) = matching().find(is_exact).or_else(|| matching().next()) else {
            let (wanted, written) = (self.reader.describe(reader), self.writer.describe(writer));
            return Err(CompatibilityError::new(format!(
                "the writer's {written} cannot be read as {wanted}"
            )));
        };
        self.budget.deeper(|| match (branch, writer) {
            (
                Type::Primitive(Primitive::String, _),
                Type::Primitive(_, Some(Logical::Decimal { .. })),
            )
            | (
                Type::Primitive(_, Some(Logical::Decimal { .. })),
                Type::Primitive(Primitive::String, _),
            ) => Err(CompatibilityError::new("the bytes of a decimal are no text")),
            (Type::Primitive(_, wanted), Type::Primitive(_, written)) => {
                logical(wanted.as_ref(), written.as_ref())
            }
            (Type::Array(reader), Type::Array(writer)) | (Type::Map(reader), Type::Map(writer)) => {
                self.kind(reader, writer).map_err(|it| it.within("[]"))
            }
            (Type::Named(reader), Type::Named(writer)) => self.named(*reader, *writer),
            _ => Ok(()),
        })
    }

    /// Whether a reader would pick this type for the writer's, before it looks inside.
    fn matches(&self, reader: &Type, writer: &Type) -> bool {
        use Primitive::{Bytes, Double, Float, Int, Long, String};
        match (reader, writer) {
            (Type::Primitive(reader, _), Type::Primitive(writer, _)) => {
                reader == writer
                    || matches!(
                        (writer, reader),
                        (Int, Long)
                            | (Int | Long, Float)
                            | (Int | Long | Float, Double)
                            | (String, Bytes)
                            | (Bytes, String)
                    )
            }
            (Type::Array(_), Type::Array(_)) | (Type::Map(_), Type::Map(_)) => true,
            (Type::Named(reader), Type::Named(writer)) => {
                let (reader, writer) = (&self.reader.named[*reader], &self.writer.named[*writer]);
                let is_alias =
                    |it: &std::string::String| *it == writer.name || it == short(&writer.name);
                std::mem::discriminant(&reader.body) == std::mem::discriminant(&writer.body)
                    && (short(&reader.name) == short(&writer.name)
                        || reader.aliases.iter().any(is_alias))
            }
            _ => false,
        }
    }

    fn named(&self, reader: usize, writer: usize) -> Verdict {
        if !self.seen.borrow_mut().insert((reader, writer)) {
            return Ok(());
        }
        match (&self.reader.named[reader].body, &self.writer.named[writer].body) {
            (Body::Record(reader), Body::Record(writer)) => {
                reader.fields.iter().try_for_each(|field| {
                    self.field(field, reader, writer).map_err(|it| it.within(&field.name))
                })
            }
            (
                Body::Enum { symbol_set, default: None, .. },
                Body::Enum { symbol_set: written, .. },
            ) => {
                self.budget.spend(written.len())?;
                written.difference(symbol_set).next().map_or(Ok(()), |symbol| {
                    Err(CompatibilityError::new(format!(
                        "the reader's enum lacks the writer's symbol {symbol}, and has no default"
                    )))
                })
            }
            (Body::Fixed(size, wanted), Body::Fixed(written_size, written)) => {
                require(size == written_size, || {
                    format!("the writer's fixed has {written_size} bytes, and the reader's {size}")
                })?;
                logical(wanted.as_ref(), written.as_ref())
            }
            _ => Ok(()),
        }
    }

    fn field(&self, field: &Field, reader: &Record, writer: &Record) -> Verdict {
        self.budget.spend(1 + field.aliases.len())?;
        let (mut is_filled, mut source) = (field.default.is_some(), None);
        for name in [&field.name].into_iter().chain(&field.aliases) {
            let Some(position) = writer.positions.get(name) else { continue };
            let is_own = *name == field.name;
            if !is_own && reader.positions.contains_key(name) {
                // It goes to the field that has this name.
                continue;
            }
            if let Some(other) = source.replace(name).filter(|it| *it != name) {
                return Err(CompatibilityError::new(format!(
                    "the writer has both {other} and {name}, and this field takes either"
                )));
            }
            self.kind(&field.kind, &writer.fields[*position].kind)?;
            is_filled |= is_own || {
                self.budget.spend(reader.fields.len())?;
                reader.fields.iter().filter(|it| it.aliases.contains(name)).count() == 1
            };
        }
        require(is_filled, || {
            "the writer lacks this field, and the reader has no default for it".into()
        })
    }
}

/// The bytes would be read, but as another value.
fn logical(reader: Option<&Logical>, writer: Option<&Logical>) -> Verdict {
    let Some((reader, writer)) = reader.zip(writer) else { return Ok(()) };
    let holds = match (reader, writer) {
        (Logical::Decimal { precision, scale }, Logical::Decimal { precision: p, scale: s }) => {
            scale == s && precision >= p
        }
        _ => reader == writer,
    };
    let name = |logical: &Logical| match logical {
        Logical::Decimal { precision, scale } => format!("decimal({precision},{scale})"),
        Logical::Other(name) => name.clone(),
    };
    require(holds, || format!("the writer's {} cannot be read as {}", name(writer), name(reader)))
}
