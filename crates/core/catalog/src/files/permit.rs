//! The one check before the server touches a file for a caller.

use std::collections::BTreeSet;
use std::sync::Arc;

use lakebinder_model::{
    Anchor, Caller, Column, ColumnMapping, Error, ErrorObject, Location, Permissions, Principal,
    RegionalAccount, Registration, Result, RowFormat, Table, TableRef,
};
use lakebinder_policy::iam::{Decision, Key, Resource};
use lakebinder_policy::lake::{Columns, Rights};
use lakebinder_store::TableRecord;

use super::claims::AccessLevel;
use super::leftovers::Claimant;
use super::locations::resolve;
use super::pointers::named_locations;
use super::{EncryptionSupport, FilesApi};
use crate::access::{Checked, IamRequest, Located, insufficient};
use crate::files::{QueryIds, ResultFile};
use crate::transaction::Scope;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileAction {
    List,
    Read,
    Write,
    Delete,
    /// Iceberg's metadata, which the server reads and writes for the caller.
    ReadMetadata,
    WriteMetadata,
}

/// The table on whose behalf files are accessed.
pub(crate) struct TableContext<'a> {
    pub(super) anchor: Anchor,
    pub(super) rights: &'a Rights,
    /// The table's own locations. Set if a manifest or a credential can send its readers to any file that a permit
    /// opens, in which case another table's files never count as this table's.
    named_locations: Option<BTreeSet<Location>>,
    /// A client asks the S3 endpoint for each object itself.
    is_for_client: bool,
}

impl<'a> TableContext<'a> {
    pub fn table(table: &'a Checked<TableRecord>) -> Self {
        Self::new(table, &table.rights)
    }

    pub fn new(table: &Table, rights: &'a Rights) -> Self {
        let is_symlinked =
            table.definition.storage.as_ref().is_some_and(|it| it.layout.is_symlinked());
        let has_manifests = is_symlinked || table.definition.has_own_metadata();
        let named_locations = has_manifests.then(|| named_locations(&table.definition));
        Self { anchor: Anchor::of_table(table), rights, named_locations, is_for_client: false }
    }

    pub fn for_client(table: &Table, rights: &'a Rights) -> Self {
        Self {
            named_locations: Some(named_locations(&table.definition)),
            is_for_client: true,
            ..Self::new(table, rights)
        }
    }

    pub fn named_locations(table: &'a Checked<TableRecord>, locations: BTreeSet<Location>) -> Self {
        Self {
            anchor: Anchor::of_table(table),
            rights: &table.rights,
            named_locations: Some(locations),
            is_for_client: false,
        }
    }
}

/// Permission for one action on the files under one location. Only the location check can create one.
///
/// It opens whole files: whoever reads a table's must still apply the caller's effective policy.
#[derive(Clone, Debug)]
pub struct Permit {
    action: FileAction,
    location: Location,
    root: Location,
    /// Locations inside it that belong to someone else.
    excluded: Vec<Location>,
    /// The reader, unless it is allowed to read the results of other principals' queries.
    reader: Option<(Arc<QueryIds>, Principal)>,
    encryption: EncryptionSupport,
}

impl Permit {
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The lake root that it lies in.
    pub fn root(&self) -> &Location {
        &self.root
    }

    pub fn allows_writing(&self) -> bool {
        matches!(self.action, FileAction::Write | FileAction::WriteMetadata)
    }

    pub fn action(&self) -> FileAction {
        self.action
    }

    pub fn encryption(&self) -> &EncryptionSupport {
        &self.encryption
    }

    pub fn exclusions(&self) -> &[Location] {
        &self.excluded
    }

    pub(super) fn exclude(&mut self, locations: Vec<Location>) {
        self.excluded.extend(locations);
    }

    /// The same folder, for an action that the rights allow.
    pub(super) fn with_action(&self, action: FileAction, rights: &Rights) -> Result<Self> {
        match rights.has(action.permissions()) {
            true => Ok(Self { action, ..self.clone() }),
            false => Err(insufficient(action.permissions(), "the table")),
        }
    }

    pub fn has_exclusions(&self) -> bool {
        !self.excluded.is_empty()
    }

    /// For a location that is known to have no link in its path.
    pub fn excludes(&self, location: &Location) -> bool {
        let is_anothers = |(ids, reader): &(Arc<QueryIds>, _)| {
            ids.result_file(location.name(), reader) == ResultFile::OfAnother
        };
        !self.location.contains(location)
            || self.excluded.iter().any(|closed| closed.contains(location))
            || self.reader.as_ref().is_some_and(is_anothers)
    }

    /// Where `file` really is, if that is within the permit. Ask for each file, since any may be a link.
    pub fn resolve(&self, file: &Location) -> Result<Location> {
        let real = resolve(file)?;
        if !self.excludes(&real) {
            return Ok(real);
        }
        Err(Error::denied(format!(
            "{file} lies outside what may be reached through {}.",
            self.location
        )))
    }
}

impl FileAction {
    /// Any one of these on the table will do.
    pub(crate) fn permissions(self) -> Permissions {
        match self {
            Self::List => {
                Permissions::SELECT
                    | Permissions::INSERT
                    | Permissions::DELETE
                    | Permissions::ALTER
                    | Permissions::DROP
            }
            Self::Read => Permissions::SELECT,
            Self::Write => Permissions::INSERT,
            Self::Delete => Permissions::DELETE | Permissions::DROP,
            Self::ReadMetadata => Permissions::DESCRIBE,
            Self::WriteMetadata => Permissions::INSERT | Permissions::DELETE | Permissions::ALTER,
        }
    }

    pub(crate) fn in_iam(self) -> &'static str {
        match self {
            Self::List => "s3:ListBucket",
            Self::Read | Self::ReadMetadata => "s3:GetObject",
            Self::Write | Self::WriteMetadata => "s3:PutObject",
            Self::Delete => "s3:DeleteObject",
        }
    }

    fn access_level(self) -> AccessLevel {
        if matches!(self, Self::List | Self::Read | Self::ReadMetadata) {
            AccessLevel::Read
        } else {
            AccessLevel::Write
        }
    }
}

impl FilesApi<'_> {
    /// For the server's own work at a location that a record names. `None` if that is under no lake root.
    pub(crate) fn own_permit(
        &self,
        location: &Location,
        action: FileAction,
    ) -> Result<Option<Permit>> {
        let roots = self.lake_roots()?;
        let root = roots.around(location).map(|(root, _)| root.clone());
        Ok(root.map(|root| Permit {
            action,
            location: location.clone(),
            root,
            excluded: Vec::new(),
            reader: None,
            encryption: roots.encryption_at(&self.settings, Some(location)),
        }))
    }

    /// Checks that `caller` may do `action` under `location`, as the data of `table` or of no table.
    pub fn permit(
        &self,
        caller: &Caller,
        location: &str,
        action: FileAction,
        table: Option<&TableRef>,
    ) -> Result<Permit> {
        self.read(caller, table.and_then(|table| table.database.catalog), |scope| match table {
            Some(at) => {
                let table =
                    scope.resolve_table(&at.database.name, &at.name, Permissions::DESCRIBE)?;
                scope.permit(location, action, Some(&TableContext::table(&table)))
            }
            None => scope.permit(location, action, None),
        })
    }
}

impl Scope<'_> {
    pub fn permit(
        &self,
        text: &str,
        action: FileAction,
        table: Option<&TableContext<'_>>,
    ) -> Result<Permit> {
        if table.is_some_and(|table| !table.rights.has(action.permissions())) {
            return Err(insufficient(action.permissions(), "the table"));
        }
        let permit = self.permit_at(&Location::parse(text)?, action, table)?;
        for other in Location::readings(text).iter().skip(1) {
            self.permit_at(other, action, table)?;
        }
        Ok(permit)
    }

    /// For a location that can be interpreted in only one way. It does not check the rights on `table`.
    pub fn permit_at(
        &self,
        given: &Location,
        action: FileAction,
        table: Option<&TableContext<'_>>,
    ) -> Result<Permit> {
        let location = resolve(given)?;
        let governance = self.governance_of(&location, self.account)?;
        let (owner, roots) = (governance.owner, self.roots()?);
        let Some((root, _)) = roots.around(&location).cloned() else {
            let advice = match location
                .bucket_and_prefix()
                .filter(|_| self.catalog.settings.has_embedded_buckets)
            {
                Some((bucket, _)) => {
                    format!("The bucket {bucket} does not exist. Create it first.")
                }
                None => {
                    "The roots are its buckets, and what `lakebinder serve --lake` names.".into()
                }
            };
            return Err(Error::denied(format!(
                "{given} is under no lake root of this server, so its files cannot be touched. {advice}"
            )).about(ErrorObject::Location));
        };
        let mut excluded = roots.foreign_inside(&location, owner.id);
        for private in &self.catalog.settings.private_locations {
            let private = resolve(private)?;
            // A root inside the data folder was put there on purpose.
            if private.contains(&location) && (private == root || !private.contains(&root)) {
                return Err(Error::denied(format!("{given} is among the server's own files."))
                    .about(ErrorObject::Location));
            }
            excluded.extend(location.contains(&private).then_some(private));
        }
        match &governance.registration {
            _ if self.is_root_of(owner) => self.require_s3(&location, action, owner)?,
            None => {
                self.require_s3(&location, action, owner)?;
                excluded.extend(self.registrations()?.inside(&location, owner.id));
                excluded.extend(self.closed_tables(&location, action, owner, table)?);
            }
            Some(registration) => {
                excluded.extend(self.check_registered(&location, action, registration, table)?);
                if table.is_none_or(|it| !it.is_for_client) {
                    self.in_account(owner).check_bucket_policy_at(&location, action)?;
                }
            }
        }
        let is_non_root_read = action == FileAction::Read && !self.is_root_of(owner);
        if let Some(table) = table.filter(|_| is_non_root_read) {
            self.check_limits_on_same_files(&location, owner, table)?;
        }
        let reader = is_non_root_read
            .then(|| (Arc::clone(&self.catalog.query_ids), self.caller.principal.clone()));
        let encryption = roots.encryption_at(&self.catalog.settings, Some(&location));
        Ok(Permit { action, location, root, excluded, reader, encryption })
    }

    /// A grant that reaches all tables of a database, by LF-Tags or to `IAM_ALLOWED_PRINCIPALS`, must not bypass a
    /// row or column restriction on another table that has the same files.
    fn check_limits_on_same_files(
        &self,
        location: &Location,
        owner: RegionalAccount,
        table: &TableContext<'_>,
    ) -> Result<()> {
        let (is_whole, by_tags) =
            (table.rights.held.is_unrestricted(), &table.rights.columns_by_tags);
        if table.rights.is_whole_by_name || (!is_whole && *by_tags == Columns::NONE) {
            return Ok(());
        }
        let others = self.claims_of_others(Some(table.anchor), location, owner)?;
        if others.is_empty() {
            return Ok(());
        }
        let own = self.tx.claims_over(table.anchor.object, location)?;
        for other in others {
            if !own.iter().all(|own| other.binds(own)) {
                continue;
            }
            let Some(Claimant { rights, has_left: false }) =
                self.claimant(self.actor()?, &other)?
            else {
                continue;
            };
            let is_enforced = table.rights.through_iam.has_any(Permissions::SELECT)
                && self.lake_settings(other.anchor.account)?.enforces(other.anchor.database);
            let is_undone = if is_whole {
                rights.is_restricted() || (is_enforced && !rights.held.is_unrestricted())
            } else {
                self.shows_hidden_column(table, other.anchor, &rights)?
            };
            if is_undone {
                return Err(Error::denied(format!(
                    "Insufficient Lake Formation permission(s) on {location}: it shares files with a table that the caller \
                     may not read whole. Reading them takes a grant of SELECT that names this table."
                )));
            }
        }
        Ok(())
    }

    /// Whether a grant by LF-Tags on `table` gives a column that `rights` on `other` hide.
    fn shows_hidden_column(
        &self,
        table: &TableContext<'_>,
        other: Anchor,
        rights: &Rights,
    ) -> Result<bool> {
        let (Some(Located::Table(own)), Some(Located::Table(other))) =
            (self.locate_anchor(table.anchor)?, self.locate_anchor(other)?)
        else {
            return Ok(false);
        };
        let (readable, by_tags) = (rights.held.readable_columns(), &table.rights.columns_by_tags);
        let is_positional = own.definition.iceberg_kind().is_none()
            && RowFormat::of_table(&own.definition).mapping() == ColumnMapping::Position;
        let is_shown = |(at, column): (usize, &Column)| {
            let at_same_position = own.definition.columns().get(at).filter(|_| is_positional);
            !readable.has(&column.name)
                && at_same_position.into_iter().chain([column]).any(|it| by_tags.has(&it.name))
        };
        Ok(readable != Columns::NONE && other.definition.columns().iter().enumerate().any(is_shown))
    }

    /// Returns the locations inside `location` that the permit must exclude.
    fn check_registered(
        &self,
        location: &Location,
        action: FileAction,
        registration: &Registration,
        table: Option<&TableContext<'_>>,
    ) -> Result<Vec<Location>> {
        let (actor, owner, needed) = (self.actor()?, registration.account, action.access_level());
        let is_ungranted =
            table.is_some_and(|table| !table.rights.through_grants.has_any(action.permissions()));
        if table.is_some_and(|table| table.anchor.account.id != actor.account) && is_ungranted {
            return Err(Error::denied(format!(
                "Insufficient Lake Formation permission(s) on {location}: a resource policy or a resource share opens \
                 only the catalog. The files take a Lake Formation grant."
            )));
        } else if registration.is_hybrid
            && table.is_some_and(|table| {
                table.anchor.account.id == actor.account
                    && table.rights.through_iam.has_any(action.permissions())
            })
        {
            self.require_s3(location, action, owner)?;
        } else {
            self.require(IamRequest {
                actions: &["lakeformation:GetDataAccess"],
                ..self.iam_request("*")
            })?;
        }
        let refusal = |why: &str| {
            Error::denied(format!(
                "Insufficient Lake Formation permission(s) on {location}: {why}."
            ))
        };
        // First, since the table's own claims are then known too.
        let others = self.claims_of_others(table.map(|table| table.anchor), location, owner)?;
        let mut claim = None;
        if let Some(TableContext { anchor, .. }) = table {
            let claims = self.registered_claims(*anchor, location, owner)?;
            let author = claims.first().map(|claim| claim.author.clone());
            let author = author.ok_or_else(|| {
                refusal("it is registered, and lies in no registered location of the table")
            })?;
            for candidate in claims {
                if claim.is_none() && self.is_claim_authorized(&candidate, owner, needed)? {
                    claim = Some(candidate);
                }
            }
            if claim.is_none() {
                return Err(refusal(&format!(
                    "{author}, who pointed the table there, was not entitled to those files. \
                     It needs DATA_LOCATION_ACCESS, and unrestricted rights on any table that overlaps"
                )));
            }
        } else if !self.has_location_access(actor, location, owner)? {
            return Err(refusal(
                "outside a table, a registered location takes DATA_LOCATION_ACCESS",
            ));
        }

        let (mut closed, named) =
            (Vec::new(), table.and_then(|table| table.named_locations.as_ref()));
        let is_named = named.is_none_or(|locations| {
            locations.iter().filter_map(|it| resolve(it).ok()).any(|it| it.contains(location))
        });
        for other in others {
            // A newer table does not block access if it contains this location, since its author knew of these files,
            // or if its author could only read, and so wrote none. An older table's files require rights on that
            // table, which may have been revoked since.
            // A region that is still open to `IAM_ALLOWED_PRINCIPALS` must not open another region's table.
            let claim = claim.as_ref().filter(|own| {
                !is_ungranted
                    || own.anchor.account.region == other.anchor.account.region
                    || (other.number > own.number && other.only_reads())
            });
            let is_exempt = claim.is_some_and(|own| {
                let is_around = other.location.contains(&own.location) && is_named;
                other.number > own.number && (is_around || other.only_reads())
            });
            if is_exempt || self.access_level_on(actor, &other, owner)? >= needed {
                continue;
            }
            if let Some(own) = claim.filter(|own| {
                named.is_none() || (is_named && other.location.contains(&own.location))
            }) && self.access_level_on(&self.author_of(own)?, &other, owner)? >= needed
            {
                continue;
            }
            if other.location.contains(location) {
                return Err(self.overlap(location, &other)?);
            }
            closed.push(other.location);
        }
        Ok(closed)
    }

    /// Another account's principal needs the bucket's policy too.
    pub fn require_in_bucket(
        &self,
        location: &Location,
        owner: RegionalAccount,
        iam_request: IamRequest<'_>,
    ) -> Result<()> {
        if self.caller.principal.account() == owner.id || self.is_admitted_to_bucket(iam_request)? {
            return self.in_account(owner).require(iam_request);
        }
        Err(Error::denied(format!(
            "{location} belongs to another account, which has not registered it, or opened it by a bucket policy."
        ))
        .about(ErrorObject::Location))
    }

    /// The rule for a location that Lake Formation does not govern.
    pub fn require_s3(
        &self,
        location: &Location,
        action: FileAction,
        owner: RegionalAccount,
    ) -> Result<()> {
        let folder = location.policy_resource();
        let scope = self.in_account(owner);
        let actions = &[action.in_iam()];
        match location.bucket_and_prefix().filter(|_| action == FileAction::List) {
            Some((bucket, prefix)) => {
                let resource = Resource::One(&format!("arn:aws:s3:::{bucket}"));
                self.require_in_bucket(
                    location,
                    owner,
                    IamRequest { actions, resource, keys: &[(Key::S3Prefix, prefix)] },
                )
            }
            None => {
                // It may be one object, which a policy names without the closing slash.
                let object = IamRequest {
                    actions,
                    resource: Resource::One(folder.trim_end_matches('/')),
                    keys: &[],
                };
                if matches!(scope.decide(object)?, Some(Decision::Denied { .. })) {
                    return scope.require(object);
                }
                self.require_in_bucket(
                    location,
                    owner,
                    IamRequest { resource: Resource::AllUnder(&folder), ..object },
                )
            }
        }
    }
}
