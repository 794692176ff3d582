//! The syntax of SQL: the lexer, the parser, the syntax tree, the data types that it names, and the error type
//! of all the SQL crates. It needs no catalog, and needs DataFusion only for the feature `datafusion`.
//!
//! [`parse_statement`] reads Athena's dialect, and [`redshift::parse_commands`] Redshift's. The engine takes only a
//! [`ParsedStatement`], so the service that receives a text chooses the parser.

pub mod ast;
mod error;
#[cfg(feature = "datafusion")]
mod error_conversions;
mod file_format;
pub mod json;
mod lexer;
mod parser;
pub mod redshift;
mod spelling;
mod types;

pub use error::{At, ErrorCode, Position, Result, SqlError, bad_argument, unsupported};
pub use file_format::{FileFormat, unsupported_format};
pub use parser::{
    ParsedStatement, check_preparable, is_hive_type, parse_condition, parse_parameter,
    parse_partition_term, parse_query, parse_sort_order, parse_statement, parse_type,
    split_statements,
};
pub use spelling::did_you_mean;
pub use types::{Encoded, RowField, Type};

/// Whose grammar a text is in, and whose meanings it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Dialect {
    Athena,
    Redshift,
}
