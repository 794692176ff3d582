//! Resource links: following one hop, and showing a link as its target.

use lakebinder_model::{
    Database, DatabaseDefinition, DatabaseLink, Error, ErrorKind, Name, Result, Table,
    TableDefinition, TableLink, words,
};
use lakebinder_store::{Lock, TableRecord};

use crate::scope::{Scope, denied};

impl Scope<'_> {
    pub fn linked_database(&self, link: &DatabaseLink, lock: Lock) -> Result<Database> {
        self.check_reach(link.catalog_id.as_deref(), link.region.as_deref())?;
        let name = target_name(link.database_name.as_deref())?;
        let target = self.tx.database(self.account, &name, lock)?;
        target
            .filter(|target| target.definition.target_database.is_none())
            .ok_or_else(|| missing_target(name.as_str()))
    }

    pub fn linked_table(&self, link: &TableLink) -> Result<TableRecord> {
        self.check_reach(link.catalog_id.as_deref(), link.region.as_deref())?;
        let (database, name) =
            (target_name(link.database_name.as_deref())?, target_name(link.name.as_deref())?);
        let target = self.tx.table(self.account, &database, &name, self.lock())?;
        target
            .filter(|target| target.definition.target_table.is_none())
            .ok_or_else(|| missing_target(&format!("{database}.{name}")))
    }

    /// The target of a table that is a link, if it can be read.
    pub fn readable_target(&self, table: &Table) -> Result<Option<TableRecord>> {
        table
            .definition
            .target_table
            .as_ref()
            .map_or(Ok(None), |link| if_readable(self.linked_table(link)))
    }

    /// A link shows its target's properties where it can, and otherwise its own. Also returns
    /// about how many bytes that added.
    pub fn show_database(&self, mut database: Database) -> Result<(Database, usize)> {
        let mut added_bytes = 0;
        if let Some(link) = &database.definition.target_database
            && let Some(target) = if_readable(self.linked_database(link, Lock::None))?
        {
            added_bytes = words::database_texts(&target).into_iter().map(str::len).sum();
            database.definition =
                DatabaseDefinition { target_database: Some(link.clone()), ..target.definition };
        }
        Ok((database, added_bytes))
    }

    pub fn show_table(&self, table: Table) -> Result<(Table, usize)> {
        Ok(match self.readable_target(&table)? {
            Some(target) => (seen_through(&table, target.table), target.bytes),
            None => (table, 0),
        })
    }

    /// Where a link points, however it is spelled.
    pub fn database_target(&self, link: &DatabaseLink) -> [String; 3] {
        [
            link.catalog_id.clone().unwrap_or_else(|| self.account.to_string()),
            link.region.clone().unwrap_or_else(|| self.region.to_owned()),
            link.database_name.as_deref().unwrap_or_default().to_lowercase(),
        ]
    }

    pub fn table_target(&self, link: &TableLink) -> ([String; 3], Option<String>) {
        let TableLink { catalog_id, database_name, name, region } = link.clone();
        (
            self.database_target(&DatabaseLink { catalog_id, database_name, region }),
            name.map(|name| name.to_lowercase()),
        )
    }

    fn check_reach(&self, catalog: Option<&str>, region: Option<&str>) -> Result<()> {
        if let Some(other) = catalog.filter(|catalog| *catalog != self.account.to_string()) {
            return Err(denied(self.caller, other));
        }
        match region.filter(|region| *region != self.region) {
            Some(other) => Err(Error::not_found(format!(
                "The link points to region {other}, and this server has only {}.",
                self.region
            ))),
            None => Ok(()),
        }
    }
}

/// The target under the link's names. The version is the target's, because updates go there.
pub(crate) fn seen_through(link: &Table, target: Table) -> Table {
    let definition = TableDefinition {
        description: link.definition.description.clone().or(target.definition.description),
        target_table: link.definition.target_table.clone(),
        ..target.definition
    };
    Table { version: target.version, updated_at: target.updated_at, definition, ..link.clone() }
}

pub(crate) fn if_readable<T>(target: Result<T>) -> Result<Option<T>> {
    match target {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AccessDenied) => {
            Ok(None)
        }
        target => target.map(Some),
    }
}

/// An update may leave a link's target out or repeat it, but not change it or add one.
pub(crate) fn check_same_target<L, T: PartialEq>(
    current: Option<&L>,
    sent: Option<&L>,
    target: impl Fn(&L) -> T,
) -> Result<()> {
    if sent.is_some() && sent.map(&target) != current.map(&target) {
        return Err(Error::invalid(
            "An update cannot make or re-point a resource link. Delete it and create it again.",
        ));
    }
    Ok(())
}

fn target_name(name: Option<&str>) -> Result<Name> {
    name.and_then(|name| Name::parse(name).ok())
        .ok_or_else(|| Error::not_found("The link does not name its target."))
}

fn missing_target(name: &str) -> Error {
    Error::not_found(format!("The link's target {name} was not found, or is itself a link."))
}
