//! How Hive names databases, tables and partitions.

use lakebinder_model::{
    Column, DatabaseRef, Error, Name, Result, TableRef, excerpt, partition_of, partition_path,
};

use crate::exceptions::meta;
use crate::thrift::Fields;

/// Hive 3 can have several catalogs. This is the one that its clients ask for.
pub(crate) const CATALOG: &str = "hive";

pub(crate) fn check_catalog(name: &str) -> Result<()> {
    match name.is_empty() || name.eq_ignore_ascii_case(CATALOG) {
        true => Ok(()),
        false => Err(Error::not_found(format!(
            "There is no catalog '{}', only '{CATALOG}'.",
            excerpt(name)
        ))),
    }
}

/// Hive 3 writes `@catalog#database` where a method has no argument for the catalog.
fn without_catalog(text: &str) -> Result<&str> {
    match text.strip_prefix('@').and_then(|rest| rest.split_once('#')) {
        Some((catalog, rest)) => check_catalog(catalog).map(|()| rest.trim_start_matches('!')),
        None => Ok(text),
    }
}

impl<'a> Fields<'a> {
    pub fn in_catalog(&self, id: i16) -> Result<&Self> {
        check_catalog(self.or_default(id)?).map(|()| self)
    }

    pub fn database(&self, id: i16) -> Result<DatabaseRef> {
        let name = without_catalog(self.need(id, "the name of a database")?)?;
        Ok(DatabaseRef { catalog: None, name: Name::parse(name.trim())? })
    }

    pub fn table(&self, database: i16, name: i16) -> Result<TableRef> {
        Ok(self.database(database)?.table(Name::parse(self.need::<&str>(name, "a name")?.trim())?))
    }

    pub fn pattern(&self, id: i16) -> Result<&'a str> {
        without_catalog(self.or_default(id)?).map(|it| if it.is_empty() { "*" } else { it })
    }

    /// A negative limit means no limit.
    pub fn limit(&self, id: i16) -> Result<usize> {
        Ok(self.get::<i16>(id)?.and_then(|it| usize::try_from(it).ok()).unwrap_or(usize::MAX))
    }
}

/// As in `day=1/kind=a%2Fb`.
pub(crate) fn partition_name(keys: &[Column], values: &[String]) -> String {
    let mut name = partition_path(keys, values);
    name.pop();
    name
}

/// Each key with its value.
pub(crate) fn name_parts(name: &str) -> Result<Vec<(String, String)>> {
    let part = |text| match partition_of(text) {
        (Some(key), value) => Ok((key, value)),
        (None, _) => Err(meta(format!("Partition name is invalid. {}", excerpt(name)))),
    };
    name.split_terminator('/').map(part).collect()
}
