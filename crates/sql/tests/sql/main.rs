//! Queries through the engine, on a real catalog.

mod fixture;
mod scripts;
