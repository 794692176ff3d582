//! The values of Trino's types, how Arrow holds them, and how they are cast and written as text.

pub mod arrays;
mod arrow;
pub mod cast;
pub mod decimal;
pub(crate) mod geometry;
pub(crate) mod ip_address;
pub mod json;
mod plain_json;
pub mod text;
pub mod time;
mod value;

pub use self::arrow::ToArrow;
pub use self::value::Value;
