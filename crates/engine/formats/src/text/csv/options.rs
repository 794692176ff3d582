//! The settings that a CSV classifier fixes, so that they are not detected.

use lakebinder_model::{CsvClassifier, excerpt};

use super::header::Header;
use crate::HiveType;
use crate::text::MAX_COLUMNS;

pub(in crate::text) struct Options {
    pub(super) is_custom: bool,
    pub(super) delimiter: Option<char>,
    pub(super) quote: Option<char>,
    pub(super) header: Option<Header>,
    pub(super) names: Vec<String>,
    pub(super) kinds: Vec<HiveType>,
    pub(super) trims: bool,
    pub(super) allows_single_column: bool,
    pub(super) wants_open_csv: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            is_custom: false,
            delimiter: None,
            quote: Some('"'),
            header: None,
            names: Vec::new(),
            kinds: Vec::new(),
            trims: true,
            allows_single_column: false,
            wants_open_csv: false,
        }
    }
}

impl Options {
    pub fn new(classifier: &CsvClassifier) -> Result<Self, String> {
        let delimiter = character("Delimiter", classifier.delimiter.as_deref())?;
        let quote = character("QuoteSymbol", classifier.quote_symbol.as_deref())?.or(Some('"'));
        if delimiter == quote {
            return Err("Delimiter and QuoteSymbol must differ".into());
        }
        let header = match classifier.contains_header.as_deref() {
            None | Some("UNKNOWN") => None,
            Some("PRESENT") => Some(Header::Present),
            Some("ABSENT") => Some(Header::Absent),
            Some(other) => {
                return Err(not_one_of("ContainsHeader", other, "UNKNOWN, PRESENT, ABSENT"));
            }
        };
        let (quote, wants_open_csv) = match classifier.serde.as_deref() {
            None | Some("None") => (quote, false),
            Some("OpenCSVSerDe") => (quote, true),
            // This SerDe does not handle quotes, so the columns must be split as it will split them.
            Some("LazySimpleSerDe") => (None, false),
            Some(other) => {
                return Err(not_one_of("Serde", other, "OpenCSVSerDe, LazySimpleSerDe, None"));
            }
        };
        let names = classifier.header.clone().unwrap_or_default();
        let kinds = classifier.custom_datatypes.iter().flatten().map(|name| datatype(name));
        let mut kinds = kinds.collect::<Result<Vec<_>, _>>()?;
        if classifier.custom_datatype_configured != Some(true) {
            kinds.clear();
        }
        if names.len().max(kinds.len()) > MAX_COLUMNS {
            return Err(format!("A classifier can have at most {MAX_COLUMNS} columns"));
        }
        if !names.is_empty() && !kinds.is_empty() && names.len() != kinds.len() {
            return Err("CustomDatatypes must have one type for each name in Header".into());
        }
        Ok(Self {
            is_custom: true,
            delimiter,
            quote,
            header,
            names,
            kinds,
            trims: classifier.disable_value_trimming != Some(true),
            allows_single_column: classifier.allow_single_column == Some(true),
            wants_open_csv,
        })
    }
}

fn not_one_of(member: &str, value: &str, allowed: &str) -> String {
    format!("{member} '{}' is not one of {allowed}", excerpt(value))
}

fn character(member: &str, text: Option<&str>) -> Result<Option<char>, String> {
    let Some(text) = text else { return Ok(None) };
    match text.parse() {
        Ok('\r' | '\n') | Err(_) => {
            Err(format!("{member} must be one character, not a line break"))
        }
        Ok(character) => Ok(Some(character)),
    }
}

fn datatype(name: &str) -> Result<HiveType, String> {
    Ok(match &*name.trim().to_uppercase() {
        "BINARY" => HiveType::Binary,
        "BOOLEAN" => HiveType::Boolean,
        "DATE" => HiveType::Date,
        // Hive's own default has no fraction, and would round every value.
        "DECIMAL" => HiveType::Decimal(38, 18),
        "DOUBLE" => HiveType::Double,
        "FLOAT" => HiveType::Float,
        "INT" => HiveType::Int,
        "LONG" => HiveType::BigInt,
        "SHORT" => HiveType::SmallInt,
        "STRING" => HiveType::String,
        "TIMESTAMP" => HiveType::Timestamp,
        _ => {
            let allowed = "BINARY, BOOLEAN, DATE, DECIMAL, DOUBLE, FLOAT, INT, LONG, SHORT, STRING, TIMESTAMP";
            return Err(not_one_of("CustomDatatypes", name, allowed));
        }
    })
}
