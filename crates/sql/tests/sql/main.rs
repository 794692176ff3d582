//! Queries through the engine, on a real catalog and real files.

mod fixture;
mod masking;
mod scripts;
