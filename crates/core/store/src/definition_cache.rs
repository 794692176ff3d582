//! Saves decoding a table's definition again. The row is always read, and a cached definition is
//! used only if it came from the very same bytes, so the cache can never be stale.

use std::sync::Arc;

use lakebinder_model::{ObjectId, Result, TableDefinition};
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use crate::codec::decode;

/// In stored bytes. Decoded, a definition takes several times that.
const CAPACITY: u64 = 2 << 20;

struct Decoded {
    stored: Vec<u8>,
    definition: TableDefinition,
}

#[derive(Clone)]
struct ByStoredSize;

impl Weighter<ObjectId, Arc<Decoded>> for ByStoredSize {
    fn weight(&self, _: &ObjectId, decoded: &Arc<Decoded>) -> u64 {
        decoded.stored.len() as u64 + 128
    }
}

pub(crate) struct DefinitionCache(Cache<ObjectId, Arc<Decoded>, ByStoredSize>);

impl DefinitionCache {
    pub fn new() -> Self {
        Self(Cache::with_weighter(2048, CAPACITY, ByStoredSize))
    }

    pub fn decode(&self, table: ObjectId, stored: &[u8]) -> Result<TableDefinition> {
        if let Some(known) = self.0.get(&table).filter(|known| known.stored == stored) {
            return Ok(known.definition.clone());
        }
        let definition: TableDefinition = decode(stored)?;
        self.0.insert(
            table,
            Arc::new(Decoded { stored: stored.to_vec(), definition: definition.clone() }),
        );
        Ok(definition)
    }
}
