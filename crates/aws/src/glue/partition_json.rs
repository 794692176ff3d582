//! Writes partitions as JSON. Most of a reply's bytes are the same for every partition, so those
//! members are rendered once and copied.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use lakebinder_model::{Caller, Layout, Partition, Result, StorageDescriptor, TableRef};
use serde::Serialize;

use super::convert::Convert;
use super::{Reply, wire, write_json};

/// A reply that is already JSON.
pub(super) struct Rendered(Vec<u8>);

impl Reply for Rendered {
    fn into_json(self) -> Result<Vec<u8>> {
        Ok(self.0)
    }
}

pub(super) struct PartitionJson {
    out: Vec<u8>,
    with_columns: bool,
    /// The members that name the table, as the caller named it: Trino insists, also through a link.
    names: Vec<u8>,
    /// By address, with the layout kept alive so that the address stays its own.
    layouts: HashMap<*const Layout, (Arc<Layout>, Vec<u8>)>,
}

impl PartitionJson {
    pub fn new(table: &TableRef, caller: &Caller, with_columns: bool) -> Result<Self> {
        let names = wire::Partition {
            catalog_id: Some(table.database.catalog.unwrap_or(caller.account()).to_string()),
            database_name: Some(table.database.name.to_string()),
            table_name: Some(table.name.to_string()),
            ..Default::default()
        };
        Ok(Self { out: Vec::new(), with_columns, names: members(&names)?, layouts: HashMap::new() })
    }

    pub fn one(mut self, partition: Partition) -> Result<Rendered> {
        self.out.extend(br#"{"Partition":"#);
        self.partition(partition)?;
        self.out.push(b'}');
        Ok(Rendered(self.out))
    }

    /// A reply of `Partitions` and the members of `rest`.
    pub fn list(mut self, partitions: Vec<Partition>, rest: &impl Serialize) -> Result<Rendered> {
        let count = partitions.len();
        self.out.extend(br#"{"Partitions":["#);
        for (position, partition) in partitions.into_iter().enumerate() {
            self.out.extend((position > 0).then_some(b','));
            self.partition(partition)?;
            if position == 0 {
                // The others are probably about as long as the first.
                self.out.reserve(((self.out.len() + 16) * count).min(16 << 20));
            }
        }
        self.out.push(b']');
        self.out.extend(members(rest)?);
        self.out.push(b'}');
        Ok(Rendered(self.out))
    }

    fn partition(&mut self, partition: Partition) -> Result<()> {
        let definition = partition.definition;
        let own = wire::Partition {
            values: Some(definition.values),
            creation_time: Some(partition.created_at.convert()),
            last_access_time: definition.last_access_time.convert(),
            last_analyzed_time: definition.last_analyzed_time.convert(),
            parameters: definition.parameters,
            ..Default::default()
        };
        write_json(&mut self.out, &own)?;
        self.out.pop();
        self.out.extend(&self.names);
        if let Some(storage) = definition.storage {
            self.out.extend(br#","StorageDescriptor":"#);
            self.storage(storage)?;
        }
        self.out.push(b'}');
        Ok(())
    }

    fn storage(&mut self, storage: StorageDescriptor) -> Result<()> {
        let StorageDescriptor { location, additional_locations, parameters, layout } = storage;
        let (_, shared) = match self.layouts.entry(Arc::as_ptr(&layout)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let mut shown: wire::StorageDescriptor = Layout::clone(&layout).convert();
                shown.columns.take_if(|_| !self.with_columns);
                unknown.insert((layout, members(&shown)?))
            }
        };
        write_json(
            &mut self.out,
            &wire::StorageDescriptor {
                location,
                additional_locations,
                parameters,
                ..Default::default()
            },
        )?;
        self.out.pop();
        let has_no_own_members = self.out.ends_with(b"{");
        self.out.extend(&shared[usize::from(has_no_own_members)..]);
        self.out.push(b'}');
        Ok(())
    }
}

/// An object's members without its braces, each after a comma.
fn members(object: &impl Serialize) -> Result<Vec<u8>> {
    let mut json = Vec::new();
    write_json(&mut json, object)?;
    Ok(match &json[..] {
        [b'{', inner @ .., b'}'] if !inner.is_empty() => [b",", inner].concat(),
        _ => Vec::new(),
    })
}
