//! Stores what a table's partitions have in common once: their layout, and the shape of their
//! locations.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use lakebinder_model::{Layout, ObjectId, Result, StorageDescriptor, Table};

use crate::codec::{encode, stored_structs};
use crate::sql::params;
use crate::{Reader, Writer, damaged};

#[derive(PartialEq)]
pub(super) struct Template {
    pub layout: Arc<Layout>,
    /// A location is this, each folder prefix followed by its value, and the partition's own rest.
    base: String,
    folder_prefixes: Vec<String>,
}

stored_structs! { Template { layout, base, folder_prefixes } }

impl Template {
    /// Splits a descriptor into its template and the rest of its location.
    pub fn extract<'a>(
        table: &Table,
        values: &[String],
        storage: &'a StorageDescriptor,
    ) -> (Self, Option<&'a str>) {
        let mut template = Self {
            layout: Arc::clone(&storage.layout),
            base: String::new(),
            folder_prefixes: Vec::new(),
        };
        let base = table.definition.location().unwrap_or_default().trim_end_matches('/');
        let Some(mut rest) =
            storage.location.as_deref().and_then(|location| location.strip_prefix(base))
        else {
            return (template, storage.location.as_deref());
        };
        base.clone_into(&mut template.base);
        for (key, value) in table.definition.keys().iter().zip(values) {
            let folder =
                [format!("/{}=", key.name), "/".to_owned()].into_iter().find_map(|prefix| {
                    let after = rest.strip_prefix(&prefix)?.strip_prefix(value)?;
                    Some((prefix, after))
                });
            let Some((prefix, after)) = folder else { break };
            template.folder_prefixes.push(prefix);
            rest = after;
        }
        (template, Some(rest))
    }

    pub fn location(&self, values: &[String], rest: &str) -> String {
        let mut location = String::with_capacity(self.base.len() + rest.len() + 64);
        location.push_str(&self.base);
        for (prefix, value) in self.folder_prefixes.iter().zip(values) {
            location.extend([prefix.as_str(), value]);
        }
        location + rest
    }
}

/// The templates that one call has read, each with its stored size.
pub(super) struct TemplateReader<'a> {
    tx: &'a Reader<'a>,
    table: ObjectId,
    known: HashMap<i64, (Template, usize)>,
}

impl<'a> TemplateReader<'a> {
    pub fn new(tx: &'a Reader<'a>, table: &Table) -> Self {
        Self { tx, table: table.id, known: HashMap::new() }
    }

    pub fn get(&mut self, id: i64) -> Result<&(Template, usize)> {
        Ok(match self.known.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let sql = "SELECT body FROM partition_templates WHERE table_id = ?1 AND id = ?2";
                let found = self.tx.sql.one(sql, params![self.table, id], |row| {
                    Ok((row.record(0)?, row.blob(0)?.len()))
                })?;
                unknown.insert(found.ok_or_else(|| damaged("partition"))?)
            }
        })
    }
}

/// Finds or stores the templates of one call. The table must be locked.
pub(super) struct TemplateWriter<'a> {
    tx: &'a Writer<'a>,
    table: ObjectId,
    latest: Option<(Template, i64)>,
}

impl<'a> TemplateWriter<'a> {
    pub fn new(tx: &'a Writer<'a>, table: &Table) -> Self {
        Self { tx, table: table.id, latest: None }
    }

    pub fn id_of(&mut self, template: Template) -> Result<i64> {
        if let Some((_, id)) = self.latest.as_ref().filter(|(latest, _)| *latest == template) {
            return Ok(*id);
        }
        let body = encode(&template);
        let digest = digest(&SHA256, &[&self.table.0.to_be_bytes(), &body[..]].concat());
        let sql = "SELECT id FROM partition_templates WHERE digest = ?1";
        let id = match self.tx.sql.one(sql, params![digest.as_ref()], |row| row.int(0))? {
            Some(id) => id,
            None => {
                let id = self.tx.new_object_id()?.0;
                let sql = "INSERT INTO partition_templates VALUES (?1, ?2, ?3, ?4)";
                self.tx.sql.execute(sql, params![self.table, id, digest.as_ref(), body])?;
                id
            }
        };
        self.latest = Some((template, id));
        Ok(id)
    }
}
