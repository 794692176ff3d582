//! Permits for all of a table at once: for its Iceberg metadata, for credentials, and for a purge.

use std::cell::RefCell;
use std::collections::BTreeSet;

use lakebinder_model::{
    AccountId, Anchor, Caller, Error, ErrorKind, Location, Permissions, Result, Table, TableRef,
};
use lakebinder_store::TableRecord;

use super::permit::Through;
use super::pointers::{folder_of, named_partition_places, named_places};
use super::{FileAction, Permit};
use crate::access::{Checked, Glue, Located, insufficient};
use crate::partitions::existing_partition;
use crate::scope::{Scope, item_outcome};
use crate::{Catalog, Engine, OpenTable, TableEdits, edits};

/// What a caller may do at the places that a table names.
#[derive(Debug, Default)]
pub struct Reach {
    pub permits: Vec<Permit>,
    /// Why it may do no more.
    pub refusals: Vec<(FileAction, Location, Error)>,
}

/// An engine's request for the files of a table, or of one partition.
pub struct EngineRequest<'a> {
    pub at: &'a TableRef,
    pub partition: Option<&'a [String]>,
    /// Narrows the answer to one folder of the table.
    pub folder: Option<&'a str>,
    pub engine: Engine,
    /// `NONE` asks for all that the caller holds.
    pub wanted: Permissions,
}

impl Reach {
    /// The first refusal, if nothing at all may be done.
    pub fn into_permits(self) -> Result<Vec<Permit>> {
        match self.refusals.into_iter().next() {
            _ if !self.permits.is_empty() => Ok(self.permits),
            Some((.., refusal)) => Err(refusal),
            None => Err(Error::invalid("The table has no location in S3 or in a folder.")),
        }
    }
}

impl Catalog {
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
    pub fn reach(&self, caller: &Caller, open: &OpenTable, action: FileAction) -> Result<Reach> {
        self.read(&caller.doing(&["glue:GetTable"]), open.at.database.catalog, |scope| {
            let table = scope.same_table(open)?;
            scope.reach_of(&table, named_places(&table.definition), &[action])
        })
    }

    /// For a client that will open the files itself, as far as its rights on the table go.
    pub fn reach_for_client(&self, caller: &Caller, open: &OpenTable) -> Result<Reach> {
        self.read(&caller.doing(&["glue:GetTable"]), open.at.database.catalog, |scope| {
            let table = scope.same_table(open)?;
            scope.check_may_have_files(&table)?;
            let actions = client_actions(&table, table.rights.held.permissions)?;
            scope.reach_of_client(&table, named_places(&table.definition), &actions)
        })
    }

    pub fn reach_for_engine(&self, caller: &Caller, request: &EngineRequest<'_>) -> Result<Reach> {
        self.look_up(caller, None, |scope| scope.require(scope.ask("*")))?;
        self.read_for_engine(
            &caller.doing(&["glue:GetTable"]),
            request.at,
            &request.engine,
            |scope, table| {
                let held = table.rights.held.permissions;
                let wanted = request.wanted.implied(Permissions::OF_TABLE) - Permissions::ALL;
                if !held.has_all(wanted) {
                    return Err(insufficient(wanted - held, &table.name));
                }
                let mut places = match request.partition {
                    Some(values) => named_partition_places(
                        &table,
                        &existing_partition(scope.tx, &table, values)?,
                    ),
                    None => named_places(&table.definition),
                };
                if let Some(folder) = request.folder.map(Location::parse).transpose()? {
                    if !places.iter().any(|place| place.contains(&folder)) {
                        return Err(Error::denied(format!(
                            "{folder} is no location of the table."
                        )));
                    }
                    places = [folder].into();
                }
                let actions =
                    client_actions(&table, if wanted.is_empty() { held } else { wanted })?;
                scope.reach_of_client(&table, places, &actions)
            },
        )
    }

    /// What the caller could reach after `edits`, which pass every check and are then undone.
    pub fn rehearse(
        &self,
        caller: &Caller,
        at: &TableRef,
        edits: &TableEdits,
        actions: &[FileAction],
    ) -> Result<Reach> {
        let found = RefCell::new(None);
        let caller = caller.doing(&["glue:GetTable"]);
        let undone = self.write::<()>(&caller, at.database.catalog, |scope, tx| {
            edits::apply(scope, tx, at, edits)?;
            let table = scope.holder(&at.database.name, &at.name, Permissions::DESCRIBE)?;
            found.replace(Some(scope.reach_of(
                &table,
                named_places(&table.definition),
                actions,
            )?));
            Err(Error::new(ErrorKind::Cancelled, "It was only a rehearsal."))
        });
        match (undone, found.into_inner()) {
            (Err(error), Some(reach)) if error.kind() == ErrorKind::Cancelled => Ok(reach),
            (undone, _) => undone.and(Err(Error::internal("A rehearsal was not undone."))),
        }
    }

    /// Leave to delete at the table's places, but for those of any other table, whoever asks.
    pub fn permits_to_purge(&self, caller: &Caller, open: &OpenTable) -> Result<Vec<Permit>> {
        self.read(&caller.doing(&["glue:GetTable"]), open.at.database.catalog, |scope| {
            let table = scope.same_table(open)?.require(Permissions::DROP)?;
            let places = named_places(&table.definition);
            let Reach { mut permits, refusals } =
                scope.reach_of(&table, places, &[FileAction::Delete])?;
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
            for mut permit in scope.reach_of(&table, former, &[FileAction::Delete])?.permits {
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

    /// The first lake root of an account.
    pub fn lake_root_of(&self, account: AccountId) -> Option<&Location> {
        let roots = &self.settings.lake_roots;
        let own = roots.iter().find(|it| it.account.unwrap_or(self.first_account()) == account);
        own.map(|root| &root.location)
    }
}

fn shared_place(permit: &Permit) -> Error {
    let why = "so its files cannot be purged. Drop the table without a purge.";
    Error::invalid(format!("{} is also a location of another table, {why}", permit.location()))
}

/// Files are opened whole, so only the permissions on data count.
fn client_actions(table: &Table, permissions: Permissions) -> Result<Vec<FileAction>> {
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

    fn reach_of(
        &self,
        table: &Checked<TableRecord>,
        places: BTreeSet<Location>,
        actions: &[FileAction],
    ) -> Result<Reach> {
        let through = Through::named_places(table, places.clone());
        let mut reach = Reach::default();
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
    fn reach_of_client(
        &self,
        table: &Checked<TableRecord>,
        places: BTreeSet<Location>,
        actions: &[FileAction],
    ) -> Result<Reach> {
        let database = self.database_of(Anchor::of_table(table))?;
        let shared = database.and_then(|it| Location::parse(&it.definition.location_uri?).ok());
        match shared.filter(|shared| places.iter().any(|it| it.contains(shared))) {
            Some(shared) if !self.is_root_of(table.account) => Err(Error::denied(format!(
                "A client cannot be given the files of {}, which holds {shared}, the location of its database. Give it a folder of its own.",
                table.name
            ))),
            _ => self.reach_of(table, places, actions),
        }
    }
}
