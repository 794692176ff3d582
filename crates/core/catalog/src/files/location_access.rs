//! Permits for all of a table at once: for its Iceberg metadata, for credentials, and for deleting its files.

use std::collections::BTreeSet;

use lakebinder_model::{Anchor, Caller, Error, Location, Permissions, Result, Table, TableRef};
use lakebinder_store::{SortField, TableOrder, TableRecord};

use super::permit::TableContext;
use super::pointers::{folder_of, named_locations};
use super::{FileAction, FilesApi, Permit};
use crate::OpenTable;
use crate::access::{Checked, Glue, Located, insufficient};
use crate::transaction::{Scope, item_outcome};

const TABLE_BATCH_SIZE: usize = 1000;

/// What a caller may do at the locations that a table names.
#[derive(Debug, Default)]
pub struct LocationAccess {
    pub permits: Vec<Permit>,
    /// Each action that was denied, with its location and the reason.
    pub refusals: Vec<(FileAction, Location, Error)>,
}

pub struct ClientTable {
    pub open: OpenTable,
    /// The permit to read its metadata file, if it names one.
    pub metadata: Option<Result<Permit>>,
    /// What the client may open itself, if that was asked.
    pub files: Option<Result<Vec<Permit>>>,
}

impl LocationAccess {
    /// The first refusal, if nothing at all may be done.
    pub fn into_permits(self) -> Result<Vec<Permit>> {
        match self.refusals.into_iter().next() {
            _ if !self.permits.is_empty() => Ok(self.permits),
            Some((.., refusal)) => Err(refusal),
            None => Err(Error::invalid("The table has no location in S3 or in a folder.")),
        }
    }
}

impl FilesApi<'_> {
    /// Opens a table for a client that will be shown its metadata file. With `opens_files`, it will open the others itself.
    pub fn open_for_client(
        &self,
        caller: &Caller,
        at: &TableRef,
        opens_files: bool,
    ) -> Result<ClientTable> {
        self.look_up(&caller.doing(&["glue:GetTable"]), at.database.catalog, |scope| {
            let table = scope.resolve_table(&at.database.name, &at.name, Permissions::DESCRIBE)?;
            let permit = |file| {
                scope.check_may_have_files(&table)?;
                let context = TableContext::table(&table);
                scope.permit(folder_of(file), FileAction::ReadMetadata, Some(&context))
            };
            let metadata =
                table.definition.iceberg_file().map(permit).map(item_outcome).transpose()?;
            let files =
                opens_files.then(|| item_outcome(scope.client_permits(&table))).transpose()?;
            Ok(ClientTable { open: OpenTable::new(table, at)?, metadata, files })
        })
    }

    /// For the server, which applies the caller's effective policy itself.
    pub fn location_access(
        &self,
        caller: &Caller,
        open: &OpenTable,
        action: FileAction,
    ) -> Result<LocationAccess> {
        if let Some(own) = &open.own_folder {
            return Ok(LocationAccess {
                permits: vec![own.with_action(action, &open.rights)?],
                refusals: Vec::new(),
            });
        }
        self.read(&caller.doing(&["glue:GetTable"]), open.at.database.catalog, |scope| {
            let table = scope.same_table(open)?;
            scope.location_access_of(&table, named_locations(&table.definition), &[action])
        })
    }

    /// For a client that will open the files itself, as far as its rights on the table go.
    pub fn client_permits(&self, caller: &Caller, open: &OpenTable) -> Result<Vec<Permit>> {
        self.read(&caller.doing(&["glue:GetTable"]), open.at.database.catalog, |scope| {
            scope.client_permits(&scope.same_table(open)?)
        })
    }

    pub fn permits_to_purge(&self, caller: &Caller, open: &OpenTable) -> Result<Vec<Permit>> {
        self.read(&caller.doing(&["glue:GetTable"]), open.at.database.catalog, |scope| {
            let table = scope.same_table(open)?.require(Permissions::DROP)?;
            scope.permits_to_delete(
                &table,
                "so its files cannot be purged. Drop the table without a purge",
            )
        })
    }

    /// It takes what a commit takes that expires snapshots, whether or not one will expire.
    pub fn permits_to_vacuum(&self, caller: &Caller, open: &OpenTable) -> Result<Vec<Permit>> {
        self.read(&caller.doing(&["glue:UpdateTable"]), open.at.database.catalog, |scope| {
            let table = scope.same_table(open)?;
            open.check_may_change(Permissions::INSERT | Permissions::DELETE)?;
            scope.permits_to_delete(&table, "which may use its files, so none can be deleted")
        })
    }

    /// The Iceberg tables that the caller may see and that have claimed a location around `file`.
    pub fn iceberg_tables_around(&self, caller: &Caller, file: &Location) -> Result<Vec<TableRef>> {
        self.read(&caller.doing(&["glue:GetTable"]), None, |scope| {
            scope.require_on(Glue::Catalog)?;
            let mut tables = Vec::new();
            for claim in scope.tx.claims_around(file)? {
                if let Some(Located::Table(table)) = scope.locate_anchor(claim.anchor)?
                    && table.definition.iceberg_kind().is_some()
                    && scope.table_rights(&table)?.is_visible()
                {
                    tables.push(table.reference());
                }
            }
            Ok(tables)
        })
    }

    /// Calls `visit` with each Iceberg table of the caller's account. Only its root may ask.
    pub fn each_iceberg_table(
        &self,
        caller: &Caller,
        mut visit: impl FnMut(Table) -> Result<()>,
    ) -> Result<()> {
        let (order, mut after) =
            (TableOrder { field: SortField::CreateTime, descending: false }, None);
        loop {
            let (tables, last) = self.read(&caller.doing(&["glue:GetTables"]), None, |scope| {
                scope.require_on(Glue::Catalog)?;
                let mut keys = scope.tx.tables_in_order(
                    scope.account,
                    order,
                    after.as_ref(),
                    TABLE_BATCH_SIZE,
                )?;
                let tables = scope.iceberg_tables(&Vec::from_iter(keys.iter().map(|it| it.id)))?;
                Ok((tables, keys.pop()))
            })?;
            tables.into_iter().try_for_each(&mut visit)?;
            let Some(last) = last else { return Ok(()) };
            after = Some(last);
        }
    }

    /// Check this first if a change's validation errors could reveal hidden columns.
    pub fn check_may_alter(&self, caller: &Caller, open: &OpenTable) -> Result<()> {
        self.look_up(&caller.doing(&["glue:UpdateTable"]), open.at.database.catalog, |scope| {
            scope.same_table(open)?.require(Permissions::ALTER).map(drop)
        })
    }
}

/// Files are opened whole, so only the permissions on data count.
pub(crate) fn client_actions(table: &Table, permissions: Permissions) -> Result<Vec<FileAction>> {
    let by_permission = [
        (Permissions::SELECT, FileAction::Read),
        (Permissions::SELECT, FileAction::List),
        (Permissions::INSERT, FileAction::Write),
        (Permissions::DELETE, FileAction::Delete),
    ];
    let held = by_permission.into_iter().filter(|(needed, _)| permissions.has_all(*needed));
    let none = || {
        insufficient(Permissions::SELECT | Permissions::INSERT | Permissions::DELETE, &table.name)
    };
    Some(Vec::from_iter(held.map(|(_, action)| action)))
        .filter(|it| !it.is_empty())
        .ok_or_else(none)
}

impl Scope<'_> {
    fn client_permits(&self, table: &Checked<TableRecord>) -> Result<Vec<Permit>> {
        self.check_may_have_files(table)?;
        let actions = client_actions(table, table.rights.held.permissions)?;
        self.location_access_of_client(table, named_locations(&table.definition), &actions)?
            .into_permits()
    }

    /// Permits to delete in the table's locations. They exclude the locations of other tables, whoever the caller is.
    /// `if_shared` ends the error for a location that is wholly another table's too.
    fn permits_to_delete(
        &self,
        table: &Checked<TableRecord>,
        if_shared: &str,
    ) -> Result<Vec<Permit>> {
        let locations = named_locations(&table.definition);
        let LocationAccess { mut permits, refusals } =
            self.location_access_of(table, locations, &[FileAction::Delete])?;
        if let Some((.., refusal)) = refusals.into_iter().next() {
            return Err(refusal);
        }
        for permit in &mut permits {
            if !self.exclude_other_tables(table, permit)? {
                let location = permit.location();
                return Err(Error::invalid(format!(
                    "{location} is also a location of another table, {if_shared}."
                )));
            }
        }
        // A former location is skipped if access to it is denied, or if it now belongs to another table.
        let claimed = self.tx.claims_of(table.id)?.into_iter().map(|claim| claim.location);
        let former =
            claimed.filter(|location| permits.iter().all(|it| it.excludes(location))).collect();
        for mut permit in self.location_access_of(table, former, &[FileAction::Delete])?.permits {
            permits.extend(self.exclude_other_tables(table, &mut permit)?.then_some(permit));
        }
        Ok(permits)
    }

    /// Refuses a caller with row or column filters, since metadata and credentials expose every row and column.
    fn check_may_have_files(&self, table: &Checked<TableRecord>) -> Result<()> {
        if !table.rights.is_limited() {
            return Ok(());
        }
        self.why_engine_is_refused(table)?.map_or(Ok(()), |reason| {
            Err(Error::denied(format!(
                "Insufficient Lake Formation permission(s) on {}: a caller that is limited to some rows or columns gets \
                 no Iceberg metadata and no credentials. It can use SQL. It is not a trusted engine: {reason}.",
                table.name
            )))
        })
    }

    pub fn location_access_of(
        &self,
        table: &Checked<TableRecord>,
        locations: BTreeSet<Location>,
        actions: &[FileAction],
    ) -> Result<LocationAccess> {
        let context = TableContext::named_locations(table, locations.clone());
        let mut access = LocationAccess::default();
        for location in locations {
            for action in actions {
                match item_outcome(self.permit(location.as_str(), *action, Some(&context)))? {
                    Ok(permit) => access.permits.push(permit),
                    Err(refusal) => access.refusals.push((*action, location.clone(), refusal)),
                }
            }
        }
        Ok(access)
    }

    /// Excludes the locations of other tables from a permit. Returns false if one of them contains the whole permit.
    pub fn exclude_other_tables(&self, table: &Table, permit: &mut Permit) -> Result<bool> {
        let location = permit.location().clone();
        let owner = self.governance_of(&location, table.account)?.owner;
        let own =
            self.tx.claims_over(table.id, &location)?.first().map_or(i64::MAX, |it| it.number);
        let mut others = Vec::new();
        for other in self.claims_of_others(Some(Anchor::of_table(table)), &location, owner)? {
            // A newer table whose author could only read this location has no files of its own here.
            if other.left_at.is_none() && (other.number < own || !other.only_reads()) {
                others.extend(self.locate_anchor(other.anchor)?.map(|_| other.location));
            }
        }
        permit.exclude(others);
        Ok(!permit.excludes(&location))
    }

    /// Excludes the folders of databases from a permit. Returns false if one of them is the permit's own location.
    pub fn exclude_databases(&self, table: &Table, permit: &mut Permit) -> Result<bool> {
        let location = permit.location().clone();
        let owner = self.governance_of(&location, table.account)?.owner;
        let mut folders = Vec::new();
        for claim in self.tx.claims_overlapping(&location)? {
            if !claim.anchor.is_table()
                && [owner.id, table.account.id].contains(&claim.anchor.account.id)
                && location.contains(&claim.location)
            {
                folders.extend(self.locate_anchor(claim.anchor)?.map(|_| claim.location));
            }
        }
        permit.exclude(folders);
        Ok(!permit.excludes(&location))
    }

    /// Refuses a table whose location contains its database's. Vended credentials outlive a drop, and would then open
    /// the tables that are created in that database next.
    pub fn location_access_of_client(
        &self,
        table: &Checked<TableRecord>,
        locations: BTreeSet<Location>,
        actions: &[FileAction],
    ) -> Result<LocationAccess> {
        let database = self.database_of(Anchor::of_table(table))?;
        let shared = database.and_then(|it| Location::parse(&it.definition.location_uri?).ok());
        match shared.filter(|shared| locations.iter().any(|it| it.contains(shared))) {
            Some(shared) if !self.is_root_of(table.account) => Err(Error::denied(format!(
                "A client cannot be given the files of {}, which holds {shared}, the location of its database. Give it a folder of its own.",
                table.name
            ))),
            _ => self.location_access_of(table, locations, actions),
        }
    }
}
