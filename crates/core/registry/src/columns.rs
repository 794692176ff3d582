//! Writes a schema's types as Hive's.

use std::collections::HashSet;

use lakebinder_model::{Column, Error, Result, excerpt};

const MAX_DEPTH: usize = 32;
const MAX_BYTES: usize = 1 << 20;

/// One level of a type.
pub(crate) enum Shape<T> {
    Scalar(String),
    /// As in `array<…>`, `map<…,…>` and `uniontype<…>`.
    Generic(&'static str, Vec<T>),
    StringMap(T),
    Struct(Vec<Member<T>>),
}

pub(crate) struct Member<T> {
    pub name: String,
    pub comment: Option<String>,
    pub kind: T,
}

pub(crate) fn scalar<T>(name: &str) -> Shape<T> {
    Shape::Scalar(name.into())
}

pub(crate) fn columns_of<T>(root: &T, shape: impl Fn(&T) -> Shape<T>) -> Result<Vec<Column>> {
    let Shape::Struct(members) = shape(root) else {
        return Err(Error::invalid("The schema is no record with fields, so it has no columns."));
    };
    let (mut names, mut remaining_bytes) = (HashSet::new(), MAX_BYTES);
    let column = |Member { name, comment, kind }| {
        let refusal = |why| {
            Error::invalid(format!("The field '{}' cannot be a column: {why}.", excerpt(&name)))
        };
        if !names.insert(name.to_lowercase()) {
            return Err(refusal("another differs from it only in case"));
        }
        if name.is_empty() || name.chars().count() > 255 || name.contains(char::is_control) {
            return Err(refusal("a name has 1 to 255 printable characters"));
        }
        let mut writer = Writer { text: String::new(), remaining_bytes, shape: &shape };
        writer.write(&kind, 0).map_err(refusal)?;
        remaining_bytes = remaining_bytes.saturating_sub(writer.text.len());
        // Glue takes no other comment, and a client may send the table back.
        let on_one_line =
            |it: String| it.replace(char::is_control, " ").chars().take(255).collect();
        let (r#type, comment) = (Some(writer.text), comment.map(on_one_line));
        Ok(Column { name: name.to_lowercase(), r#type, comment, parameters: None })
    };
    members.into_iter().map(column).collect()
}

struct Writer<'a, T> {
    text: String,
    remaining_bytes: usize,
    shape: &'a dyn Fn(&T) -> Shape<T>,
}

impl<T> Writer<'_, T> {
    fn write(&mut self, kind: &T, depth: usize) -> Result<(), &'static str> {
        if depth > MAX_DEPTH {
            return Err("its type contains itself, or is nested more than 32 levels deep");
        }
        if self.text.len() > self.remaining_bytes {
            return Err("the types of the table would take more than 1 MiB");
        }
        let unnamed = |kind| (String::new(), kind);
        let (opening, parts): (String, Vec<_>) = match (self.shape)(kind) {
            Shape::Scalar(name) => {
                self.text.push_str(&name);
                return Ok(());
            }
            Shape::Generic(name, parts) => {
                (format!("{name}<"), parts.into_iter().map(unnamed).collect())
            }
            Shape::StringMap(value) => ("map<string,".into(), vec![unnamed(value)]),
            // No engine reads `struct<>`.
            Shape::Struct(members) if members.is_empty() => {
                self.text.push_str("string");
                return Ok(());
            }
            Shape::Struct(members) => {
                let named = |it: Member<T>| (format!("{}:", quoted(&it.name)), it.kind);
                ("struct<".into(), members.into_iter().map(named).collect())
            }
        };
        self.text.push_str(&opening);
        for (position, (label, part)) in parts.iter().enumerate() {
            self.text.extend((position > 0).then_some(','));
            self.text.push_str(label);
            self.write(part, depth + 1)?;
        }
        self.text.push('>');
        Ok(())
    }
}

fn quoted(name: &str) -> String {
    if !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_') {
        name.into()
    } else {
        format!("`{}`", name.replace('`', "``"))
    }
}
