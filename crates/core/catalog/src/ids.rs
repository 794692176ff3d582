//! Random names.

use lakebinder_model::Result;
use lakebinder_store::random;

pub(crate) fn random_hex<const BYTES: usize>() -> Result<String> {
    Ok(random::<BYTES>()?.iter().map(|byte| format!("{byte:02x}")).collect())
}

/// In the form of a UUID.
pub(crate) fn new_uuid() -> Result<String> {
    let hex = random_hex::<16>()?;
    Ok([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
}
