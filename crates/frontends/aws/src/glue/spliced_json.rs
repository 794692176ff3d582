//! Builds a reply from pieces that are rendered once and copied. Columns are most of the bytes of
//! a table or a partition, and seldom change.

use std::sync::{Arc, LazyLock};

use lakebinder_model::{Layout, Result, StorageDescriptor};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde::Serialize;

use super::convert::Convert;
use super::{Reply, wire, write_json};

const CACHED_JSON_BYTES: u64 = 4 << 20;

/// Keyed by the layout's address. An entry keeps its layout alive, so the address cannot be reused.
static LAYOUTS: LazyLock<Cache<usize, Arc<LayoutJson>, BySize>> =
    LazyLock::new(|| Cache::with_weighter(2048, CACHED_JSON_BYTES, BySize));

/// A reply that is already JSON.
pub(super) struct Rendered(pub Vec<u8>);

impl Reply for Rendered {
    fn into_json(self) -> Result<Vec<u8>> {
        Ok(self.0)
    }
}

pub(super) struct LayoutJson {
    _layout: Arc<Layout>,
    members: Vec<u8>,
}

#[derive(Clone)]
struct BySize;

impl Weighter<usize, Arc<LayoutJson>> for BySize {
    fn weight(&self, _: &usize, json: &Arc<LayoutJson>) -> u64 {
        json.members.len() as u64 + 256
    }
}

impl LayoutJson {
    pub fn new(layout: &Arc<Layout>, with_columns: bool) -> Result<Self> {
        let mut shown: wire::StorageDescriptor = Layout::clone(layout).convert();
        shown.columns.take_if(|_| !with_columns);
        Ok(Self { _layout: Arc::clone(layout), members: members(&shown)? })
    }

    /// For a table's layout, which the store hands out again and again.
    pub fn cached(layout: &Arc<Layout>) -> Result<Arc<Self>> {
        LAYOUTS.get_or_insert_with(&Arc::as_ptr(layout).addr(), || {
            Self::new(layout, true).map(Arc::new)
        })
    }

    /// Adds the member `StorageDescriptor`, whose layout this is, to the object that ends `out`.
    pub fn add_descriptor(&self, out: &mut Vec<u8>, storage: StorageDescriptor) -> Result<()> {
        let StorageDescriptor { location, additional_locations, parameters, .. } = storage;
        out.pop();
        out.extend(br#","StorageDescriptor":"#);
        write_json(
            out,
            &wire::StorageDescriptor {
                location,
                additional_locations,
                parameters,
                ..Default::default()
            },
        )?;
        add_members(out, &self.members);
        out.push(b'}');
        Ok(())
    }
}

/// An object's members, without its braces.
pub(super) fn members(object: &impl Serialize) -> Result<Vec<u8>> {
    let mut json = Vec::new();
    write_json(&mut json, object)?;
    Ok(json[1..json.len() - 1].to_vec())
}

/// Adds `members` to the object that ends `out`.
pub(super) fn add_members(out: &mut Vec<u8>, members: &[u8]) {
    out.pop();
    out.extend((!out.ends_with(b"{") && !members.is_empty()).then_some(b','));
    out.extend_from_slice(members);
    out.push(b'}');
}
