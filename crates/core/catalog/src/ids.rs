//! Random names.

use lakebinder_model::Result;
use lakebinder_store::random;

pub(crate) fn random_hex<const BYTES: usize>() -> Result<String> {
    random::<BYTES>().map(|bytes| hex(&bytes))
}

pub(crate) fn new_uuid() -> Result<String> {
    random::<16>().map(|bytes| as_uuid(&bytes))
}

/// The first 16 bytes in the form of a UUID.
pub(crate) fn as_uuid(bytes: &[u8]) -> String {
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex(&bytes[part])).join("-")
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
