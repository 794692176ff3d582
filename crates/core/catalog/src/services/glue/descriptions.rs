//! Changes only what a table says about itself, so that even a view needs no new validation.

use std::sync::Arc;

use lakebinder_model::{
    Action, Caller, Change, Column, Error, Permissions, Result, Subject, Table, TableDefinition,
    TableRef, Timestamp, excerpt,
};

use super::TablesApi;
use super::tables::archive;
use crate::services::views;

/// Glue's own limits.
const MAX_DESCRIPTION: usize = 2048;
const MAX_COMMENT: usize = 255;
/// Where Hive and Spark look for a description.
const COMMENT: &str = "comment";

impl TablesApi<'_> {
    /// With `column`, the text is that column's comment. A link's own description is changed, and not its target's.
    pub fn describe_table(
        &self,
        caller: &Caller,
        at: &TableRef,
        column: Option<&str>,
        text: Option<&str>,
    ) -> Result<()> {
        let max_chars = if column.is_some() { MAX_COMMENT } else { MAX_DESCRIPTION };
        let is_forbidden = |it: char| {
            it.is_control() && it != '\t' && (column.is_some() || !matches!(it, '\r' | '\n'))
        };
        if text.is_some_and(|it| it.chars().count() > max_chars || it.contains(is_forbidden)) {
            return Err(Error::invalid(format!(
                "The text has at most {max_chars} characters, and no control character."
            )));
        }
        self.write(caller, at.database.catalog, |scope, tx| {
            let old = scope
                .named_table(&at.database.name, &at.name)?
                .table
                .require(Permissions::ALTER)?
                .object;
            views::check_is_validated(&old)?;
            let mut new = Table {
                version: old.version + 1,
                updated_at: Timestamp::this_second(),
                ..old.table.clone()
            };
            match column {
                Some(name) => {
                    commentable(&mut new.definition, name)?.comment = text.map(String::from)
                }
                None => describe(&mut new.definition, text),
            }
            archive(scope, tx, &old)?;
            tx.update_table(&old, &new)?;
            let change = scope.change_in(&new, Action::Update, Subject::Table, Vec::new());
            Ok(((), Some(Change { table_version: Some(new.version), ..change })))
        })
    }
}

fn describe(table: &mut TableDefinition, text: Option<&str>) {
    table.description = text.map(String::from);
    if let Some(parameters) = &mut table.parameters
        // Trino knows its views by a fixed comment.
        && !parameters.contains_key("presto_view")
        && parameters.remove(COMMENT).is_some()
    {
        parameters.extend(text.map(|it| (COMMENT.into(), it.into())));
    }
}

fn commentable<'a>(table: &'a mut TableDefinition, name: &str) -> Result<&'a mut Column> {
    if table.iceberg_kind().is_some() || table.target_table.is_some() {
        return Err(Error::invalid(
            "The comments of an Iceberg table come from its metadata, and those of a link from its target.",
        ));
    }
    let own = table
        .storage
        .iter_mut()
        .flat_map(|it| Arc::make_mut(&mut it.layout).columns.iter_mut().flatten());
    let found = own.chain(table.partition_keys.iter_mut().flatten()).find(|it| it.name == name);
    found.ok_or_else(|| Error::not_found(format!("The table has no column {}.", excerpt(name))))
}
