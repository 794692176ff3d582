//! What files must have in common to be read as one table.

use std::collections::BTreeSet;

use lakebinder_model::{Column, Layout, Properties, SerDe};
use serde::{Deserialize, Serialize};

use crate::binary::BinaryFormat;
use crate::text::TextFormat;
use crate::types::{conflicting, merge_fields};
use crate::{Field, HiveType};

/// The format and columns of one file, or of several together.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    pub(crate) format: Format,
    /// Their names are distinct, in lower case, and not empty.
    pub fields: Vec<Field>,
    /// Columns whose types in Parquet or ORC files could only be joined as text.
    pub(crate) conflicts: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Format {
    Binary(BinaryFormat),
    Text(TextFormat),
}

/// What the catalog must hold for a reader to read files of one shape.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Storage {
    /// The columns, formats and SerDe.
    pub layout: Layout,
    /// Always has `classification` and `compressionType`.
    pub parameters: Properties,
    /// Where Spark or Trino would not read the files correctly, and why.
    pub warnings: Vec<String>,
}

impl Shape {
    /// In a few words, such as `parquet` or `csv separated by ';'`. Files of different families
    /// cannot be in one table.
    pub fn family(&self) -> String {
        match &self.format {
            Format::Binary(format) => format.family(),
            Format::Text(format) => format.family(),
        }
    }

    /// Whether Hive's readers find a column by its position, not its name.
    pub fn is_positional(&self) -> bool {
        matches!(&self.format, Format::Text(format) if format.is_positional())
    }

    /// Whether it is delimited text whose columns each file names in a header.
    pub fn is_by_header(&self) -> bool {
        matches!(&self.format, Format::Text(format) if format.is_by_header())
    }

    /// Whether one descriptor can read files of both shapes correctly, as it must within a folder.
    pub fn can_share_folder(&self, other: &Self) -> bool {
        self.family() == other.family()
            && match (&self.format, &other.format) {
                (Format::Text(own), Format::Text(others)) => {
                    own.can_share_folder(&self.fields, others, &other.fields)
                }
                _ => true,
            }
    }

    /// For shapes of one family: all columns of both, widened, with this one's first.
    #[must_use]
    pub fn merge(&self, other: &Self) -> Self {
        let format = match (&self.format, &other.format) {
            (Format::Binary(own), Format::Binary(others)) => Format::Binary(own.merge(others)),
            (Format::Text(own), Format::Text(others)) => Format::Text(own.merge(others)),
            (own, _) => own.clone(),
        };
        let mut conflicts = &self.conflicts | &other.conflicts;
        // Text reads as any type, and Avro has its own rules and warnings.
        if matches!(&format, Format::Binary(binary) if binary.family() != "avro") {
            conflicts.extend(conflicting(&self.fields, &other.fields).cloned());
        }
        Self {
            format,
            conflicts,
            fields: merge_fields(&self.fields, &other.fields, HiveType::widen),
        }
    }

    /// A column cannot have the name of one of the partition `keys`. It is left out or, where its
    /// position matters, renamed.
    pub fn storage(&self, keys: &[String]) -> Storage {
        let mut fields = self.fields.clone();
        if !self.is_positional() {
            fields.retain(|field| !keys.contains(&field.name));
        }
        for field in fields.iter_mut().filter(|field| keys.contains(&field.name)) {
            while keys.contains(&field.name)
                || self.fields.iter().any(|other| other.name == field.name)
            {
                field.name += "_in_file";
            }
        }
        let mut storage = match &self.format {
            Format::Binary(format) => format.storage(&fields),
            Format::Text(format) => format.storage(&fields),
        };
        storage.warnings.extend(fields.iter().filter(|field| self.conflicts.contains(&field.name)).map(|Field { name, .. }| {
            format!("column {name} has conflicting types in different files, and is string where they conflict; Spark and Trino may refuse the other files")
        }));
        storage
    }
}

impl Storage {
    /// With the input format, the output format and the SerDe's library, in that order.
    pub(crate) fn new(
        classification: &str,
        compression: &str,
        fields: &[Field],
        [input, output, library]: [&str; 3],
        serde_parameters: Properties,
    ) -> Self {
        let column = |field: &Field| Column {
            name: field.name.clone(),
            r#type: Some(field.kind.to_string()),
            ..Column::default()
        };
        let layout = Layout {
            columns: Some(fields.iter().map(column).collect()),
            input_format: Some(input.to_owned()),
            output_format: Some(output.to_owned()),
            compressed: compression != "none",
            number_of_buckets: -1,
            serde_info: Some(SerDe {
                name: None,
                serialization_library: Some(library.to_owned()),
                parameters: Some(serde_parameters),
            }),
            bucket_columns: Some(Vec::new()),
            ..Layout::default()
        };
        let parameters = [("classification", classification), ("compressionType", compression)];
        Self {
            layout,
            parameters: parameters.map(|(key, value)| (key.into(), value.into())).into(),
            warnings: Vec::new(),
        }
    }
}
