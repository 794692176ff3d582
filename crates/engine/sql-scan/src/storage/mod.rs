//! What a storage descriptor says about how its files are written.

mod text;

use lakebinder_model::{
    Column, ColumnHistory, ColumnMapping, Layout, Properties, RowFormat, SerDe, StorageDescriptor,
    TableDefinition, excerpt,
};

use crate::error::{Fault, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FileFormat {
    Parquet,
    Orc,
    Avro,
    /// Delimited, without quotes.
    Text,
    QuotedText,
    Json,
    Xml,
    Grok,
    Regex,
}

const CLOUD_TRAIL: &str = "CloudTrailInputFormat";
const HIVE: &str = "org.apache.hadoop.hive";

fn class_name(class: &str) -> &str {
    class.rsplit('.').next().unwrap_or_default()
}

fn unreadable<T>(what: &str) -> Result<T> {
    Fault::UnsupportedFormat
        .err(format!("{} is not a format that lakebinder reads or writes", excerpt(what)))
}

impl FileFormat {
    /// As `STORED AS` and the option `format` spell it.
    pub fn named(name: &str) -> Result<Self> {
        Ok(match name.to_lowercase().as_str() {
            "parquet" => Self::Parquet,
            "orc" => Self::Orc,
            "avro" => Self::Avro,
            "textfile" => Self::Text,
            "json" | "jsonfile" => Self::Json,
            _ => return unreadable(&name.to_uppercase()),
        })
    }

    /// Without columns.
    pub fn layout(self) -> Layout {
        let (input, output, serde) = match self {
            Self::Parquet => (
                "parquet.MapredParquetInputFormat",
                "parquet.MapredParquetOutputFormat",
                format!("{HIVE}.ql.io.parquet.serde.ParquetHiveSerDe"),
            ),
            Self::Orc => {
                ("orc.OrcInputFormat", "orc.OrcOutputFormat", format!("{HIVE}.ql.io.orc.OrcSerde"))
            }
            Self::Avro => (
                "avro.AvroContainerInputFormat",
                "avro.AvroContainerOutputFormat",
                format!("{HIVE}.serde2.avro.AvroSerDe"),
            ),
            Self::Json => (
                "",
                "HiveIgnoreKeyTextOutputFormat",
                "org.apache.hive.hcatalog.data.JsonSerDe".to_owned(),
            ),
            _ => {
                ("", "HiveIgnoreKeyTextOutputFormat", format!("{HIVE}.serde2.lazy.LazySimpleSerDe"))
            }
        };
        let parameters = Some(Properties::from([("serialization.format".into(), "1".into())]));
        Layout {
            input_format: Some(if input.is_empty() {
                "org.apache.hadoop.mapred.TextInputFormat".into()
            } else {
                format!("{HIVE}.ql.io.{input}")
            }),
            output_format: Some(format!("{HIVE}.ql.io.{output}")),
            serde_info: Some(SerDe { name: None, serialization_library: Some(serde), parameters }),
            number_of_buckets: -1,
            ..Layout::default()
        }
    }

    fn of(layout: &Layout, settings: &Properties) -> Result<Self> {
        let input = layout.input_format.as_deref().unwrap_or_default();
        let by_input = match class_name(input) {
            "MapredParquetInputFormat" | "DeprecatedParquetInputFormat" => Some(Self::Parquet),
            "OrcInputFormat" => Some(Self::Orc),
            "AvroContainerInputFormat" => Some(Self::Avro),
            "TextInputFormat" | CLOUD_TRAIL | "" => None,
            _ => return unreadable(input),
        };
        let library = layout
            .serde_info
            .as_ref()
            .and_then(|it| it.serialization_library.as_deref())
            .unwrap_or_default();
        Ok(match (class_name(library), by_input) {
            ("ParquetHiveSerDe", _) => Self::Parquet,
            ("OrcSerde", _) => Self::Orc,
            ("AvroSerDe", _) => Self::Avro,
            ("LazySimpleSerDe" | "", Some(format)) => format,
            ("LazySimpleSerDe", _) => Self::Text,
            ("OpenCSVSerde", _) => Self::QuotedText,
            ("JsonSerDe" | "CloudTrailSerde", _) => Self::Json,
            ("GrokSerDe", _) => Self::Grok,
            ("RegexSerDe", _) => Self::Regex,
            ("", _) if settings.contains_key("rowTag") => Self::Xml,
            ("", _) => {
                return unreadable(
                    settings
                        .get("classification")
                        .map_or("A table without a SerDe", String::as_str),
                );
            }
            _ => return unreadable(library),
        })
    }
}

/// How to read the files of one table or partition.
#[derive(Debug, PartialEq)]
pub(crate) struct Reading {
    pub format: FileFormat,
    pub mapping: ColumnMapping,
    /// Whether its JSON is read by the OpenX SerDe, and not by Hive's.
    pub is_openx: bool,
    settings: Properties,
    /// For each of the table's columns, its place in a row of text.
    pub positions: Vec<Option<usize>>,
    pub width: usize,
    /// Those of a partition whose columns are not its table's.
    pub own_columns: Vec<String>,
}

/// The table formats that say in files of their own which data files count.
pub(crate) fn check_is_plain(table: &TableDefinition) -> Result<()> {
    let parameter = |key: &str| table.parameter(key).map(str::to_lowercase);
    let kinds = ["table_type", "spark.sql.sources.provider"].map(parameter);
    match kinds.iter().flatten().find(|kind| matches!(kind.as_str(), "iceberg" | "delta" | "hudi"))
    {
        Some(kind) if kind == "iceberg" => Fault::NotSupported.err("This statement is not for Iceberg tables. One is made by CREATE TABLE, without EXTERNAL"),
Some(kind) => unreadable(&kind.to_uppercase()),
        None if parameter("transactional").is_some_and(|it| it == "true") => {
            unreadable("A transactional Hive table")
        }
        None => Ok(()),
    }
}

/// Those that count files differ between any two partitions, and no reader needs them.
fn is_for_readers(key: &str) -> bool {
    let others = [
        "sizeKey",
        "objectCount",
        "recordCount",
        "averageRecordSize",
        "transient_lastDdlTime",
        "CRAWL_RUN_ID",
        "numFiles",
        "numRows",
        "totalSize",
        "rawDataSize",
    ];
    let is_schema =
        key.starts_with("spark.") || key.starts_with("avro.") && key != "avro.output.codec";
    !others.contains(&key) && !is_schema
}

impl Reading {
    pub fn of_iceberg() -> Self {
        Self {
            format: FileFormat::Parquet,
            mapping: ColumnMapping::Name,
            is_openx: false,
            settings: Properties::new(),
            positions: Vec::new(),
            width: 0,
            own_columns: Vec::new(),
        }
    }

    /// `own` is a partition's descriptor and parameters.
    pub fn new(
        table: &TableDefinition,
        own: Option<(&StorageDescriptor, &Option<Properties>)>,
    ) -> Result<Self> {
        let none = StorageDescriptor::default();
        let whole = (table.storage.as_ref().unwrap_or(&none), &table.parameters);
        let has_format = |layout: &Layout| {
            layout.input_format.is_some()
                || layout.serde_info.as_ref().is_some_and(|it| it.serialization_library.is_some())
        };
        let described = own.filter(|(storage, _)| has_format(&storage.layout));
        let entries =
            |(storage, parameters): (&StorageDescriptor, &Option<Properties>)| -> Properties {
                let serde = storage.layout.serde_info.iter().flat_map(|it| &it.parameters);
                let all = serde.chain(&storage.parameters).chain(parameters).flatten();
                all.filter(|(key, _)| is_for_readers(key))
                    .map(|(key, value)| (key.clone(), value.clone()))
                    .collect()
            };
        let mut settings = match described.map(entries) {
            None => entries(whole),
            Some(own) => {
                // A crawler describes each partition in full, so what it left out does not apply.
                let is_crawled = own.contains_key("classification");
                let applies = |key: &String| {
                    is_for_readers(key)
                        && !(is_crawled
                            && (key.starts_with("lakebinder.")
                                || key.starts_with("serialization.")))
                };
                let inherited = table.parameters.iter().flatten().filter(|(key, _)| applies(key));
                inherited.map(|(key, value)| (key.clone(), value.clone())).chain(own).collect()
            }
        };
        let layout = &described.unwrap_or(whole).0.layout;
        let format = FileFormat::of(layout, &settings)?;
        if layout.input_format.as_deref().map(class_name) == Some(CLOUD_TRAIL) {
            settings.insert("jsonPath".into(), "$.Records[*]".into());
        }
        let in_files = own
            .map(|(storage, _)| storage.columns())
            .filter(|it| !it.is_empty())
            .unwrap_or(table.columns());
        let library = layout.serde_info.as_ref().and_then(|it| it.serialization_library.as_deref());
        let reading = Self {
            format,
            is_openx: library.is_some_and(|it| it.contains("openx")),
            mapping: RowFormat::of_partition(
                table,
                own.map(|it| it.0),
                own.and_then(|it| it.1.as_ref()),
            )
            .mapping(),
            settings,
            positions: positions(table, in_files),
            width: in_files.len(),
            own_columns: match column_names(in_files).eq(column_names(table.columns())) {
                true => Vec::new(),
                false => column_names(in_files).cloned().collect(),
            },
        };
        reading.check_text_settings().map(|()| reading)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(String::as_str)
    }

    /// Each setting whose key starts so, without that start.
    pub fn starting_with(&self, start: &str) -> impl Iterator<Item = (&str, &str)> {
        self.settings
            .iter()
            .filter_map(move |(key, value)| Some((key.strip_prefix(start)?, value.as_str())))
    }

    pub fn is(&self, key: &str, value: &str) -> bool {
        self.get(key).is_some_and(|own| own.eq_ignore_ascii_case(value))
    }

    pub fn count(&self, key: &str) -> Result<usize> {
        let invalid =
            |_| Fault::InvalidMetadata.because(format!("The table property {key} is not a count"));
        self.get(key).map_or(Ok(0), |count| count.trim().parse().map_err(invalid))
    }

    /// Whether a crawler has guessed its types, where a person would have declared them.
    pub fn is_crawled(&self) -> bool {
        self.get("UPDATED_BY_CRAWLER").is_some()
    }
}

fn column_names(columns: &[Column]) -> impl Iterator<Item = &String> {
    columns.iter().map(|column| &column.name)
}

/// By name. A column that has been renamed in the table keeps its place, unless that is another column's.
fn positions(table: &TableDefinition, in_files: &[Column]) -> Vec<Option<usize>> {
    let columns = table.columns();
    if column_names(columns).eq(column_names(in_files)) {
        return (0..columns.len()).map(Some).collect();
    }
    let history = ColumnHistory::of(table);
    let (names, known) = (history.names_in_files(), history.holders());
    let find = |(position, column): (usize, &Column)| match in_files.get(position) {
        Some(same) if same.name == column.name => Some(position),
        other => {
            let mut own = names.get(column.name.as_str()).into_iter().flatten();
            let by_name = own.find_map(|name| in_files.iter().position(|it| it.name == *name));
            by_name.or(other.filter(|it| !known.contains_key(it.name.as_str())).map(|_| position))
        }
    };
    columns.iter().enumerate().map(find).collect()
}
