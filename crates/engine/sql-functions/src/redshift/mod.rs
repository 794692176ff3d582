//! Redshift's values as text, and its intervals. Both are as in PostgreSQL.

mod input;
mod interval;
mod output;

pub use self::input::{parse_array, parse_value};
pub use self::interval::Interval;
pub(crate) use self::output::write_json;
pub use self::output::{to_text, write_text};
