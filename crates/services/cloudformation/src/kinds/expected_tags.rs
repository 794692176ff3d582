//! Keeps a new table or column from being more accessible than intended until its tag associations exist.

use lakebinder_catalog::{Catalog, ExpectedTag};
use lakebinder_model::{DatabaseRef, Name, Result, StackResource, TableRef};
use serde_json::Value;

use super::access::applies_to_any;
use super::lake_formation::ASSOCIATION;
use super::tables::TABLE;
use super::{Calls, properties_of};
use crate::{items, text};

pub(crate) fn is_table(resource: &StackResource) -> bool {
    resource.kind == TABLE.name
}

fn column_names(table: &Value) -> Vec<String> {
    let columns = items(&table["TableInput"]["StorageDescriptor"]["Columns"]);
    columns.iter().map(|it| text(&it["Name"]).to_lowercase()).collect()
}

fn names(list: &Value) -> Vec<String> {
    items(list).iter().map(|it| text(it).to_lowercase()).collect()
}

impl Calls<'_> {
    /// Call this before `new` is created or replaces `old`. Only the table or columns that it adds are restricted ahead
    /// of the tag associations in `resources`.
    pub fn expect_tags(
        &self,
        catalog: &Catalog,
        (old, new): (Option<&StackResource>, &StackResource),
        resources: &[StackResource],
    ) -> Result<()> {
        let table = properties_of(new);
        let present = old.map(|it| column_names(&properties_of(it))).unwrap_or_default();
        let mut added = column_names(&table);
        added.retain(|it| !present.contains(it));
        let mut tags = Vec::new();
        let is_on_it = |it: &&StackResource| {
            it.kind == ASSOCIATION.name && applies_to_any(it, std::slice::from_ref(new))
        };
        for association in resources.iter().filter(is_on_it).map(properties_of) {
            let columns = match association["Resource"].get("TableWithColumns") {
                None => Vec::from_iter(old.is_none().then_some(None)),
                Some(on) => {
                    let is_named = |name: &&String| match on.get("ColumnWildcard") {
                        Some(all) => !names(&all["ExcludedColumnNames"]).contains(name),
                        None => names(&on["ColumnNames"]).contains(name),
                    };
                    added.iter().filter(is_named).map(Some).collect()
                }
            };
            for tag in items(&association["LFTags"]) {
                tags.extend(columns.iter().map(|column| ExpectedTag {
                    column: column.cloned(),
                    key: text(&tag["TagKey"]).into(),
                    value: text(&tag["TagValues"][0]).into(),
                }));
            }
        }
        if tags.is_empty() {
            return Ok(());
        }
        let database = DatabaseRef {
            catalog: text(&table["CatalogId"]).parse().ok(),
            name: Name::parse(text(&table["DatabaseName"]))?,
        };
        let at = TableRef { database, name: Name::parse(text(&table["TableInput"]["Name"]))? };
        catalog.lf_tags().expect_tags(&self.as_service(), &at, old.is_none(), &tags)
    }
}
