//! `lakebinder reset`.

use anyhow::Result;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::client::Client;

pub const HELP: &str = "\
The server must have been started with --ephemeral. It keeps its address and its root key, and the
files under its --lake roots stay.

Example:
  lakebinder reset";

pub fn run() -> Result<()> {
    Client::from_environment()?.call::<IgnoredAny>("Reset", &json!({})).map(drop)
}
