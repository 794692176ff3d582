//! Queries through Athena, on a real catalog.

#![allow(clippy::unwrap_used)]

mod fixture;
mod results;
