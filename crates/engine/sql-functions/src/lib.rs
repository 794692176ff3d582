//! Trino's values, casts, operators, and scalar, aggregate and window functions, as DataFusion expressions
//! over Arrow arrays. It knows no catalog and no table.
//!
//! To add a scalar function, add its names, its signature and its body to the table `ALL` of one file in
//! `src/scalar/`, and list it in `docs/sql-functions.md`.

pub mod aggregates;
mod compiled;
pub mod date_formats;
mod kernel;
pub mod operators;
mod scalar;
mod types;

pub use compiled::{CompiledExpr, null_on_failure, short_circuited};
pub use kernel::{KernelCall, TypedExpr};
pub use scalar::{Call, call, call_with_lambdas, format, like, row_by_row, zipped};
pub use types::{ToArrow, Value, arrays, cast, decimal, json, text, time};
