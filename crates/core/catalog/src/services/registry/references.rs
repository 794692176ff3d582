//! A descriptor with a `SchemaReference` gets its columns when the reference is set. So grants, search and every
//! frontend see an ordinary table, and deleting the schema takes nothing from it.

use std::borrow::Cow;
use std::sync::Arc;

use lakebinder_model::{
    Caller, Column, Error, PartitionDefinition, Result, StorageDescriptor, Table,
};
use lakebinder_registry::columns;

use crate::transaction::Scope;

impl Scope<'_> {
    /// A partition that has columns keeps them: its files may be older than its table's schema.
    pub(in crate::services) fn with_registry_columns<'a>(
        &self,
        table: &Table,
        partition: &'a PartitionDefinition,
    ) -> Result<Cow<'a, PartitionDefinition>> {
        let mut partition = Cow::Borrowed(partition);
        if partition
            .storage
            .as_ref()
            .is_some_and(|it| it.layout.schema_reference.is_some() && it.columns().is_empty())
        {
            let (of_table, keys) = (table.definition.storage.as_ref(), table.definition.keys());
            self.take_columns_from_registry(&mut partition.to_mut().storage, of_table, keys)?;
        }
        Ok(partition)
    }

    /// `old` is what `new` replaces or, for a partition, its table's descriptor.
    pub(in crate::services) fn take_columns_from_registry(
        &self,
        new: &mut Option<StorageDescriptor>,
        old: Option<&StorageDescriptor>,
        keys: &[Column],
    ) -> Result<()> {
        let Some(new) = new else { return Ok(()) };
        let Some(mut reference) = new.layout.schema_reference.clone() else { return Ok(()) };
        let mut found = match old {
            Some(old) if old.layout.schema_reference == new.layout.schema_reference => {
                old.columns().to_vec()
            }
            _ => {
                let caller = Caller { actions: &["glue:GetSchemaVersion"], ..self.caller.clone() };
                let (version, text) =
                    self.acting_as(&caller, self.credentials).schema_version(&reference)?;
                if version.has_failed() {
                    return Err(Error::invalid(format!(
                        "Version {} of schema {} failed, so it gives no columns.",
                        version.number, version.schema
                    )));
                }
                if reference.schema_version_id.is_none() {
                    reference.schema_version_number = Some(version.number);
                }
                columns(version.format, &text)?
            }
        };
        found.retain(|column| !keys.iter().any(|key| key.name == column.name));
        let sent = new.columns();
        if are_alike(sent, &found) {
            found = sent.to_vec();
        } else if !sent.is_empty() && !old.is_some_and(|old| are_alike(sent, old.columns())) {
            return Err(Error::invalid(
                "The columns come from the SchemaReference. Refer to another version, or remove the reference with UpdateTable.",
            ));
        }
        let layout = Arc::make_mut(&mut new.layout);
        (layout.columns, layout.schema_reference) = (Some(found), Some(reference));
        Ok(())
    }
}

fn are_alike(one: &[Column], other: &[Column]) -> bool {
    let name_and_type =
        |it: &Column| (it.name.clone(), it.r#type.as_deref().map(str::to_lowercase));
    one.iter().map(name_and_type).eq(other.iter().map(name_and_type))
}
