//! The S3 frontend: a gateway to the lake's objects, under the catalog's keys and permissions.
//!
//! `s3s` routes requests and speaks XML. Signatures and bodies are checked here, so that every key
//! of the catalog signs in, and no chunk of an upload is ever held whole.

mod attributes;
mod buckets;
mod call;
mod chunks;
mod content;
mod control;
mod direct;
mod frontend;
mod headers;
mod listing;
mod multipart;
mod operations;
mod reading;
mod reply;
mod service;
mod settings;
mod sign_in;
mod tagging;
mod virtual_host;
mod writing;

pub use frontend::{S3Frontend, S3FrontendSettings};
pub use sign_in::is_for_s3;
