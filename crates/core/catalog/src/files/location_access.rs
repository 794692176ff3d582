//! Permits for all of a table at once: for its Iceberg metadata, for credentials, and for a purge.

use std::collections::BTreeSet;

use lakebinder_model::{Anchor, Caller, Error, Location, Permissions, Result, Table, TableRef};
use lakebinder_store::TableRecord;

use super::permit::Through;
use super::pointers::{folder_of, named_locations};
use super::{FileAction, FilesApi, Permit};
use crate::OpenTable;
use crate::access::{Checked, Glue, Located, insufficient};
use crate::transaction::{Scope, item_outcome};

/// What a caller may do at the places that a table names.
#[derive(Debug, Default)]
pub struct LocationAccess {
    pub permits: Vec<Permit>,
    /// Why it may do no more.
    pub refusals: Vec<(FileAction, Location, Error)>,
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
    /// A table for a client that will be shown its metadata file, and leave to read that.
    pub fn open_for_client(
        &self,
        caller: &Caller,
        at: &TableRef,
    ) -> Result<(OpenTable, Option<Result<Permit>>)> {
        self.look_up(&caller.doing(&["glue:GetTable"]), at.database.catalog, |scope| {
            let table = scope.holder(&at.database.name, &at.name, Permissions::DESCRIBE)?;
            let permit = |file| {
                scope.check_may_have_files(&table)?;
                let through = Through::table(&table);
                scope.permit(folder_of(file), FileAction::ReadMetadata, Some(&through))
            };
            let permit =
                table.definition.iceberg_file().map(permit).map(item_outcome).transpose()?;
            Ok((OpenTable::new(table, at)?, permit))
        })
    }

    /// For the server, which applies the caller's effective policy itself.
    pub fn location_access(
        &self,
        caller: &Caller,
        open: &OpenTable,
        action: FileAction,
    ) -> Result<LocationAccess> {
        self.read(&caller.doing(&["glue:GetTable"]), open.at.database.catalog, |scope| {
            let table = scope.same_table(open)?;
            scope.location_access_of(&table, named_locations(&table.definition), &[action])
        })
    }

    /// For a client that will open the files itself, as far as its rights on the table go.
    pub fn location_access_for_client(
        &self,
        caller: &Caller,
        open: &OpenTable,
    ) -> Result<LocationAccess> {
        self.read(&caller.doing(&["glue:GetTable"]), open.at.database.catalog, |scope| {
            let table = scope.same_table(open)?;
            scope.check_may_have_files(&table)?;
            let actions = client_actions(&table, table.rights.held.permissions)?;
            scope.location_access_of_client(&table, named_locations(&table.definition), &actions)
        })
    }

    /// Leave to delete at the table's places, but for those of any other table, whoever asks.
    pub fn permits_to_purge(&self, caller: &Caller, open: &OpenTable) -> Result<Vec<Permit>> {
        self.read(&caller.doing(&["glue:GetTable"]), open.at.database.catalog, |scope| {
            let table = scope.same_table(open)?.require(Permissions::DROP)?;
            let places = named_locations(&table.definition);
            let LocationAccess { mut permits, refusals } =
                scope.location_access_of(&table, places, &[FileAction::Delete])?;
            if let Some((.., refusal)) = refusals.into_iter().next() {
                return Err(refusal);
            }
            for permit in &mut permits {
                if !scope.keep_from_others(&table, permit)? {
                    return Err(shared_place(permit));
                }
            }
            // A place that the table has left is passed over if it is closed, or another's by now.
            let claimed = scope.tx.claims_of(table.id)?.into_iter().map(|claim| claim.location);
            let former =
                claimed.filter(|place| permits.iter().all(|it| it.excludes(place))).collect();
            for mut permit in
                scope.location_access_of(&table, former, &[FileAction::Delete])?.permits
            {
                permits.extend(scope.keep_from_others(&table, &mut permit)?.then_some(permit));
            }
            Ok(permits)
        })
    }

    /// The Iceberg tables that the caller may see and that have claimed a place around `file`.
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

    /// For a change whose refusal could otherwise tell of hidden columns.
    pub fn check_may_alter(&self, caller: &Caller, open: &OpenTable) -> Result<()> {
        self.look_up(&caller.doing(&["glue:UpdateTable"]), open.at.database.catalog, |scope| {
            scope.same_table(open)?.require(Permissions::ALTER).map(drop)
        })
    }
}

fn shared_place(permit: &Permit) -> Error {
    let why = "so its files cannot be purged. Drop the table without a purge.";
    Error::invalid(format!("{} is also a location of another table, {why}", permit.location()))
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
    /// Metadata and credentials show every row and column.
    fn check_may_have_files(&self, table: &Checked<TableRecord>) -> Result<()> {
        if !table.rights.is_limited() {
            return Ok(());
        }
        self.engine_obstacle(table)?.map_or(Ok(()), |obstacle| {
            Err(Error::denied(format!(
                "Insufficient Lake Formation permission(s) on {}: a caller that is limited to some rows or columns gets \
                 no Iceberg metadata and no credentials. It can use SQL. It is not a trusted engine: {obstacle}.",
                table.name
            )))
        })
    }

    pub fn location_access_of(
        &self,
        table: &Checked<TableRecord>,
        places: BTreeSet<Location>,
        actions: &[FileAction],
    ) -> Result<LocationAccess> {
        let through = Through::named_locations(table, places.clone());
        let mut reach = LocationAccess::default();
        for place in places {
            for action in actions {
                match item_outcome(self.permit(place.as_str(), *action, Some(&through)))? {
                    Ok(permit) => reach.permits.push(permit),
                    Err(refusal) => reach.refusals.push((*action, place.clone(), refusal)),
                }
            }
        }
        Ok(reach)
    }

    /// Closes the places of other tables in a permit. False if one of them takes in all of it.
    pub fn keep_from_others(&self, table: &Table, permit: &mut Permit) -> Result<bool> {
        let place = permit.location().clone();
        let owner = self.standing_of(&place, table.account)?.owner;
        let own = self.tx.claims_over(table.id, &place)?.first().map_or(i64::MAX, |it| it.number);
        let mut others = Vec::new();
        for other in self.claims_of_others(Some(Anchor::of_table(table)), &place, owner)? {
            // A later table that a mere reader pointed here has no files of its own.
            if other.left_at.is_none() && (other.number < own || !other.only_reads()) {
                others.extend(self.locate_anchor(other.anchor)?.map(|_| other.location));
            }
        }
        permit.exclude(others);
        Ok(!permit.excludes(&place))
    }

    /// Closes the folders of databases in a permit. False if one of them is all of it.
    pub fn keep_from_databases(&self, table: &Table, permit: &mut Permit) -> Result<bool> {
        let place = permit.location().clone();
        let owner = self.standing_of(&place, table.account)?.owner;
        let mut folders = Vec::new();
        for claim in self.tx.claims_overlapping(&place)? {
            if !claim.anchor.is_table()
                && [owner, table.account].contains(&claim.anchor.account)
                && place.contains(&claim.location)
            {
                folders.extend(self.locate_anchor(claim.anchor)?.map(|_| claim.location));
            }
        }
        permit.exclude(folders);
        Ok(!permit.excludes(&place))
    }

    /// A session outlives a drop, and would then open the tables that are made in that database next.
    pub fn location_access_of_client(
        &self,
        table: &Checked<TableRecord>,
        places: BTreeSet<Location>,
        actions: &[FileAction],
    ) -> Result<LocationAccess> {
        let database = self.database_of(Anchor::of_table(table))?;
        let shared = database.and_then(|it| Location::parse(&it.definition.location_uri?).ok());
        match shared.filter(|shared| places.iter().any(|it| it.contains(shared))) {
            Some(shared) if !self.is_root_of(table.account) => Err(Error::denied(format!(
                "A client cannot be given the files of {}, which holds {shared}, the location of its database. Give it a folder of its own.",
                table.name
            ))),
            _ => self.location_access_of(table, places, actions),
        }
    }
}
