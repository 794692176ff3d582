//! Leaves IAM-only mode, in steps that are each one short transaction: the account's settings, then
//! the defaults of databases, then the grants. In that order nothing that is made meanwhile stays open.

use lakebinder_model::{
    Action, Caller, Database, Error, ErrorKind, ErrorObject, Grant, Grantee, LakeSettings, Name,
    ObjectId, Permissions, Result, Subject,
};
use lakebinder_policy::lake::Rank;
use lakebinder_store::{GrantSource, Lock, Page, Writer};

use super::defaults::table_defaults;
use super::losses::{Loss, Losses};
use super::{GrantRequest, GrantsApi};
use crate::PageRequest;
use crate::access::Located;
use crate::services::glue::edits::step;
use crate::transaction::{Scope, Written};

const DATABASE_BATCH_SIZE: usize = 200;
const REVOKE: &[&str] = &["lakeformation:RevokePermissions"];

pub struct EnforceRequest {
    /// Without it, the whole account.
    pub database: Option<Name>,
    pub is_dry_run: bool,
    pub token: Option<String>,
}

/// What one step changed, or would change.
#[derive(Default)]
pub struct Enforced {
    pub has_changed_settings: bool,
    /// Whether the tables' unregistered files were open to `s3:` policies alone.
    pub has_closed_files: bool,
    /// Databases whose new tables were open.
    pub changed_defaults: usize,
    /// What `IAM_ALLOWED_PRINCIPALS` lost its grants on.
    pub has_closed_catalog: bool,
    pub closed_databases: usize,
    pub closed_tables: usize,
    pub losses: Vec<Loss>,
    pub next_token: Option<String>,
}

/// What the next step starts after.
enum Position {
    Database(String),
    Grant(ObjectId),
}

impl GrantsApi<'_> {
    pub fn enforce_access(&self, caller: &Caller, request: &EnforceRequest) -> Result<Enforced> {
        let only = self.read(caller, None, |scope| scope.database_to_enforce(request))?;
        // A dry run's token must not let a real run skip its first steps.
        let list = (caller.account(), only.as_ref().map(|it| it.id), request.is_dry_run);
        let page = PageRequest { token: request.token.clone(), limit: 1 };
        let pager = self.pager(format_args!("enforcement of {list:?}"), &page)?;
        let position = pager.after_text(|text| match text.split_once(' ')? {
            ("database", name) => Some(Position::Database(name.into())),
            (_, id) => id.parse().ok().map(ObjectId).map(Position::Grant),
        })?;
        let (mut done, writes) = (Enforced::default(), !request.is_dry_run);
        if position.is_none() {
            self.close_settings(caller, only.as_ref().map(|it| it.id), writes, &mut done)?;
        }
        let next = match position.unwrap_or(Position::Database(String::new())) {
            Position::Database(after) => {
                let last = self.close_defaults(caller, (only, &after), writes, &mut done)?;
                Some(last.map_or(Position::Grant(ObjectId::NONE), Position::Database))
            }
            Position::Grant(after) => {
                let only = only.map(|it| it.id);
                self.close_objects(caller, (only, after), writes, &mut done)?.map(Position::Grant)
            }
        };
        let next = next.map(|position| match position {
            Position::Database(name) => format!("database {name}"),
            Position::Grant(id) => format!("grant {}", id.0),
        });
        Ok(Enforced { next_token: next.map(|it| pager.token(it.as_bytes())), ..done })
    }

    fn close_settings(
        &self,
        caller: &Caller,
        only: Option<ObjectId>,
        writes: bool,
        done: &mut Enforced,
    ) -> Result<()> {
        let database = only.unwrap_or(ObjectId::NONE);
        let old = self.read(caller, None, |scope| {
            scope.require_in_own_account()?;
            scope.lake_settings(scope.account)
        })?;
        done.has_changed_settings =
            only.is_none() && (old.opens_new_databases || old.opens_new_tables);
        done.has_closed_files = !old.enforces(database);
        if !writes || !(done.has_changed_settings || done.has_closed_files) {
            return Ok(());
        }
        self.write_policy(
            &caller.doing(&["lakeformation:PutDataLakeSettings"]),
            None,
            |scope, tx| {
                scope.require_lake_call()?;
                let mut new = LakeSettings::clone(&*scope.lake_settings(scope.account)?);
                new.enforced_databases.insert(database);
                if only.is_none() {
                    (new.opens_new_databases, new.opens_new_tables) = (false, false);
                }
                tx.put_record(&new)?;
                Ok((
                    (),
                    Some(scope.change(Action::Update, Subject::LakeSettings, None, new.admins)),
                ))
            },
        )
    }

    /// Returns the last database, if more follow.
    fn close_defaults(
        &self,
        caller: &Caller,
        (only, after): (Option<Database>, &str),
        writes: bool,
        done: &mut Enforced,
    ) -> Result<Option<String>> {
        let open = self.read(caller, None, |scope| {
            scope.require_in_own_account()?;
            let if_open = |it: &Database| {
                table_defaults(&it.definition)
                    .is_ok_and(|it| !it.is_empty())
                    .then(|| it.name.clone())
            };
            match &only {
                Some(database) => {
                    Ok(Page::of(Vec::from_iter(if_open(database)), DATABASE_BATCH_SIZE))
                }
                None => scope
                    .databases(after, DATABASE_BATCH_SIZE, |it| Ok(if_open(&it).map(|it| (it, 0)))),
            }
        })?;
        if writes && !open.items.is_empty() {
            self.write(caller, None, |scope, tx| {
                scope.require_in_own_account()?;
                for name in &open.items {
                    step(scope, tx, &["glue:UpdateDatabase"], |scope| {
                        scope.clear_defaults(tx, name)
                    })?;
                }
                Ok(((), None))
            })?;
        }
        done.changed_defaults = open.items.len();
        Ok(open.resume_after().map(Name::to_string))
    }

    /// Pages by grant id, which no rename or move changes. Returns the last id if more follow.
    fn close_objects(
        &self,
        caller: &Caller,
        (only, after): (Option<ObjectId>, ObjectId),
        writes: bool,
        done: &mut Enforced,
    ) -> Result<Option<ObjectId>> {
        let (open, losses) = self.read(caller, None, |scope| {
            scope.require_in_own_account()?;
            let mut losses = Losses::new(scope)?;
            let source = GrantSource::MadeInFor(scope.account, &Grantee::IamAllowed);
            let next = |last: Option<&Grant>, wanted| {
                let position = (Grantee::IamAllowed.to_string(), last.map_or(after, |it| it.id));
                Ok(Page::of(scope.tx.grants(source, &position, wanted)?, wanted))
            };
            let open = Page::gather(losses.batch_size(), next, |grant| match only {
                Some(database) if database != grant.anchor.database => Ok(None),
                _ => scope.open_object(grant),
            })?;
            open.items.iter().try_for_each(|it| losses.add(&it.located, &it.to_iam, &it.others))?;
            Ok((open, losses.into_list()))
        })?;
        if writes && !open.items.is_empty() {
            self.write_policy(&caller.doing(REVOKE), None, |scope, tx| {
                scope.close(tx, &open.items)
            })?;
        }
        for object in &open.items {
            match object.located {
                Located::Account(_) => done.has_closed_catalog = true,
                Located::Database(_) => done.closed_databases += 1,
                Located::Table(_) => done.closed_tables += 1,
            }
        }
        done.losses = losses;
        Ok(open.resume_after().and_then(|it| it.to_iam.first()).map(|it| it.id))
    }
}

/// Something on which `IAM_ALLOWED_PRINCIPALS` has grants.
struct OpenObject {
    located: Located,
    /// In order of id.
    to_iam: Vec<Grant>,
    others: Vec<Grantee>,
}

impl Scope<'_> {
    /// Checks the caller too, so that a run does not stop halfway for want of the right to revoke.
    fn database_to_enforce(&self, request: &EnforceRequest) -> Result<Option<Database>> {
        self.require_in_own_account()?;
        if self.rank()? < if request.is_dry_run { Rank::ReadOnlyAdmin } else { Rank::Admin } {
            return Err(Error::denied(
                "Insufficient Lake Formation permission(s): leaving IAM-only mode takes a data lake administrator.",
            ));
        } else if !request.is_dry_run {
            self.acting_as(&self.caller.doing(REVOKE), self.credentials).require_lake_call()?;
        }
        let Some(name) = &request.database else { return Ok(None) };
        self.caller.trace.touch(self.account, Some(name), None);
        match self.locate_named(Some(name), None)? {
            Some(located) if located.is_link() => Err(Error::invalid(format!(
                "Database {name} is a resource link. Its tables are closed where they are, by their owner."
            ))),
            Some(Located::Database(database)) => Ok(Some(Database::clone(&database))),
            _ => Err(Error::not_found(format!("Database {name} not found."))
                .about(ErrorObject::Database)),
        }
    }

    /// An administrator needs no `ALTER` for this, which it could grant itself.
    fn clear_defaults(&self, tx: &Writer<'_>, name: &Name) -> Written<()> {
        let old = match self.checked_database(name, Lock::Exclusive, |_| Permissions::DESCRIBE) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(((), None)),
            found => found?.object,
        };
        let mut new = old.clone();
        new.definition.create_table_default_permissions = Some(Vec::new());
        tx.update_database(&old, &new)?;
        Ok(((), Some(self.change(Action::Update, Subject::Database, Some(name), Vec::new()))))
    }

    /// Returns the object with its size. An object can have several such grants, and is returned only for the first.
    fn open_object(&self, grant: &Grant) -> Result<Option<(OpenObject, usize)>> {
        let start = (String::new(), ObjectId::NONE);
        let all = self.tx.grants(GrantSource::On(grant.anchor), &start, usize::MAX)?;
        let (to_iam, others): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|it| it.grantee == Grantee::IamAllowed);
        if to_iam.first().is_none_or(|first| first.id != grant.id) {
            return Ok(None);
        }
        let others = others.into_iter().map(|it| it.grantee).collect();
        Ok(self.locate_anchor(grant.anchor)?.map(|located| {
            let bytes = if let Located::Table(table) = &located { table.bytes } else { 0 };
            (OpenObject { located, to_iam, others }, bytes)
        }))
    }

    fn close(&self, tx: &Writer<'_>, objects: &[OpenObject]) -> Written<()> {
        self.require_lake_call()?;
        let (mut grants, mut revoked) = (Vec::new(), Vec::new());
        for OpenObject { located, to_iam, .. } in objects {
            grants.extend_from_slice(to_iam);
            revoked.extend(to_iam.iter().map(|grant| GrantRequest {
                grantee: Grantee::IamAllowed,
                resource: located.resource(grant.target.clone()),
                permissions: grant.permissions,
                grantable: Permissions::NONE,
            }));
        }
        tx.delete_grants(&grants)?;
        Ok(((), Some(self.grant_change(Action::Delete, &revoked))))
    }
}
