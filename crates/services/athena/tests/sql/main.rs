//! Queries through the engine, on a real catalog.

#![allow(clippy::unwrap_used)]

mod fixture;
mod scripts;
