//! Trino's values, casts, operators, and scalar, aggregate and window functions, as DataFusion expressions
//! over Arrow arrays. It knows no catalog and no table. Every function is data, which [`codec`] turns into bytes.
//!
//! To add a scalar function, add its names, its signature and its body to the table `ALL` of one file in
//! `src/scalar/`, and run the tests with `LAKEBINDER_RECORD=1`, which writes `docs/sql-functions.md`.

pub mod aggregates;
pub mod batches;
mod choice;
pub mod codec;
mod compiled;
pub mod date_formats;
mod hashes;
mod kernel;
mod names;
pub mod operators;
pub mod redshift;
mod repeats;
mod scalar;
pub mod shared_values;
mod sketches;
mod types;

pub use choice::with_choices;
pub use compiled::{CompiledExpr, null_on_failure, short_circuited};
pub use kernel::{KernelCall, Operation, TypedExpr};
pub use names::no_such_function;
pub use scalar::{Helper, call, call_with_lambdas, json_function, like, limit_column_bytes};
pub use types::{ToArrow, Value, arrays, cast, decimal, json, text, time};
