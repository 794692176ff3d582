//! Tables for the SQL engine, which needs the unredacted definition to read their files.

use std::sync::Arc;

use lakebinder_model::filter::PartitionFilter;
use lakebinder_model::{
    Caller, Error, ErrorKind, Location, Partition, Permissions, Result, Segment, Table, TableRef,
};
use lakebinder_policy::lake::Rights;
use lakebinder_store::{PartitionCursor, PartitionQuery, TableRecord};

use super::FilesApi;
use crate::access::{Checked, insufficient, two_links};
use crate::files::TableContext;
use crate::transaction::Scope;
use crate::{FileAction, Permit};

const PARTITION_BATCH_SIZE: usize = 2000;

/// A table with all its columns. Whoever holds one must show no more of it than `rights` allow.
#[derive(Clone, Debug)]
pub struct OpenTable {
    pub table: Table,
    pub rights: Arc<Rights>,
    /// The name that it was opened by, which may be a link's.
    pub at: TableRef,
    /// Set for one of Redshift's native tables, which is not in the Data Catalog. It opens no other files.
    pub(crate) own_folder: Option<Arc<Permit>>,
}

impl OpenTable {
    pub(crate) fn new(
        Checked { object, rights }: Checked<TableRecord>,
        at: &TableRef,
    ) -> Result<Self> {
        match object.definition.target_table {
            Some(_) => Err(two_links(&at.name)),
            None => Ok(Self { table: object.table, rights, at: at.clone(), own_folder: None }),
        }
    }

    pub fn is_native(&self) -> bool {
        self.own_folder.is_some()
    }

    /// For a statement that changes or rewrites an Iceberg table's rows. `needed` is what its commit takes without `ALTER`.
    /// A limited caller is refused, because it would change or count what is hidden from it.
    pub fn check_may_change(&self, needed: Permissions) -> Result<()> {
        let lacking = needed - self.rights.held.permissions;
        if !lacking.is_empty() && !self.rights.has(Permissions::ALTER) {
            Err(insufficient(lacking, &self.at.name))
        } else if self.rights.is_limited() {
            Err(Error::denied(format!(
                "Insufficient Lake Formation permission(s) on {}: a caller that is limited to some rows or columns can only insert.",
                self.at.name
            )))
        } else {
            Ok(())
        }
    }
}

impl FilesApi<'_> {
    pub fn open_table(&self, caller: &Caller, at: &TableRef) -> Result<OpenTable> {
        self.look_up(&caller.doing(&["glue:GetTable"]), at.database.catalog, |scope| {
            OpenTable::new(
                scope.resolve_table(&at.database.name, &at.name, Permissions::DESCRIBE)?,
                at,
            )
        })
    }

    /// Checks that `caller` may do each of `actions` under `location`, as the data of this very table.
    pub fn permit_in(
        &self,
        caller: &Caller,
        open: &OpenTable,
        location: &str,
        actions: &[FileAction],
    ) -> Result<Permit> {
        if let Some(own) = &open.own_folder {
            own.resolve(&Location::parse(location)?)?;
            return actions
                .iter()
                .try_fold(Permit::clone(own), |_, action| own.with_action(*action, &open.rights));
        }
        self.read(&caller.doing(&["glue:GetTable"]), open.at.database.catalog, |scope| {
            let table = scope.same_table(open)?;
            let permit = |action: &FileAction| {
                scope.permit(location, *action, Some(&TableContext::table(&table)))
            };
            actions
                .iter()
                .map(permit)
                .reduce(Result::and)
                .unwrap_or_else(|| Err(Error::internal("No action was asked for.")))
        })
    }

    /// Calls `visit` with the partitions that match the filter, unredacted and one page at a time.
    pub fn each_partition<E: From<Error>>(
        &self,
        caller: &Caller,
        open: &OpenTable,
        filter: &PartitionFilter,
        mut visit: impl FnMut(Vec<Partition>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (caller, mut after) = (caller.doing(&["glue:GetPartitions"]), None::<Vec<u8>>);
        loop {
            let (page, cursor) = self.read(&caller, open.at.database.catalog, |scope| {
                let table = scope.same_table(open)?;
                if table.definition.keys() != open.table.definition.keys() {
                    return Err(replaced(open));
                }
                let after = after.as_deref().and_then(PartitionCursor::from_bytes);
                scope.tx.partitions(
                    &table,
                    &PartitionQuery {
                        filter,
                        segment: Segment::default(),
                        after,
                        limit: PARTITION_BATCH_SIZE,
                    },
                )
            })?;
            visit(page)?;
            let Some(cursor) = cursor else { return Ok(()) };
            after = Some(cursor.to_bytes());
        }
    }
}

impl Scope<'_> {
    /// The rights that were found for one table must never open the files of another.
    pub fn same_table(&self, open: &OpenTable) -> Result<Checked<TableRecord>> {
        let table =
            self.resolve_table(&open.at.database.name, &open.at.name, Permissions::DESCRIBE)?;
        if table.id == open.table.id { Ok(table) } else { Err(replaced(open)) }
    }
}

fn replaced(open: &OpenTable) -> Error {
    Error::new(ErrorKind::StaleVersion, format!("Table {} was replaced meanwhile.", open.at.name))
}
