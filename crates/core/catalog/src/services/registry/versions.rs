use std::collections::HashSet;
use std::ops::RangeInclusive;

use lakebinder_model::{
    Action, Caller, Change, Compatibility, Error, Incompatibility, Result, Schema, SchemaFormat,
    SchemaName, SchemaReference, SchemaVersion, Subject, Timestamp,
};
use lakebinder_registry::{Parsed, diff, fingerprint};
use lakebinder_store::Writer;

use super::compatibility::{Candidate, SchemaVerdict};
use super::{RegistryApi, missing_version};
use crate::ids::new_uuid;
use crate::transaction::Scope;
use crate::{Listing, PageRequest};

/// Clients take no higher number.
const MAX_VERSIONS: i64 = 100_000;

impl RegistryApi<'_> {
    /// An incompatible definition becomes a version too, which has failed.
    pub fn register_schema_version(
        &self,
        caller: &Caller,
        at: &SchemaName,
        text: &str,
    ) -> Result<SchemaVersion> {
        let (candidate, verdict) = self.check_compatibility(caller, at, text, None)?;
        if let Some(known) = verdict.known {
            return Ok(known);
        }
        self.change_registry(caller, at.account, |scope, tx| {
            let mut schema = scope.schema(at)?;
            let verdict = candidate.check_compatibility(scope, &schema, schema.compatibility)?;
            if let Some(known) = verdict.known {
                return Ok((known, None));
            }
            let version = insert(tx, &mut schema, &candidate, verdict.incompatibilities)?;
            tx.put_record(&schema)?;
            let change = change(scope, Action::Create, at, [version.number]);
            Ok((version, Some(change)))
        })
    }

    /// Changes nothing. Whoever may read the versions could work this out, and so may ask.
    pub fn check_schema_version(
        &self,
        caller: &Caller,
        at: &SchemaName,
        text: &str,
        mode: Option<Compatibility>,
    ) -> Result<SchemaVerdict> {
        let caller = Caller {
            actions: &["lakebinder:CheckSchemaVersion", "glue:GetSchemaVersion"],
            ..caller.clone()
        };
        Ok(self.check_compatibility(&caller, at, text, mode)?.1)
    }

    fn check_compatibility<'a>(
        &self,
        caller: &Caller,
        at: &SchemaName,
        text: &'a str,
        mode: Option<Compatibility>,
    ) -> Result<(Candidate<'a>, SchemaVerdict)> {
        self.read(caller, None, |scope| {
            let schema = scope.schema(at)?;
            let candidate = Candidate::new(self, schema.format, text)?;
            let verdict = candidate.check_compatibility(
                scope,
                &schema,
                mode.unwrap_or(schema.compatibility),
            )?;
            Ok((candidate, verdict))
        })
    }

    /// What is wrong with the definition, if anything.
    pub fn check_schema_validity(
        &self,
        caller: &Caller,
        format: SchemaFormat,
        text: &str,
    ) -> Result<Option<Error>> {
        self.look_up(caller, None, |scope| scope.require_in_own_account())?;
        Ok(Parsed::new(format, text).err())
    }

    /// Returns the version with its definition.
    pub fn get_schema_version(
        &self,
        caller: &Caller,
        wanted: &SchemaReference,
    ) -> Result<(SchemaVersion, String)> {
        if wanted.schema_version_id.is_some() {
            self.look_up(caller, None, |scope| scope.schema_version(wanted))
        } else {
            self.read(caller, None, |scope| scope.schema_version(wanted))
        }
    }

    pub fn find_schema_version(
        &self,
        caller: &Caller,
        at: &SchemaName,
        text: &str,
    ) -> Result<SchemaVersion> {
        self.read(caller, None, |scope| {
            let schema = scope.schema(at)?;
            scope
                .tx
                .schema_version_like(&schema, &fingerprint(schema.format, text)?)?
                .ok_or_else(missing_version)
        })
    }

    /// Newest first.
    pub fn list_schema_versions(
        &self,
        caller: &Caller,
        at: &SchemaName,
        page: &PageRequest,
    ) -> Result<Listing<SchemaVersion>> {
        self.read(caller, None, |scope| {
            let schema = scope.schema(at)?;
            let pager = self.pager(format_args!("versions of schema {}", schema.id.0), page)?;
            let before = pager.after_text(|it| it.parse().ok())?.unwrap_or(i64::MAX);
            Ok(pager.listing(scope.tx.schema_versions(&schema, before, page.limit)?, |last| {
                last.number.to_string()
            }))
        })
    }

    /// A JSON Patch. No number means the latest.
    pub fn diff_schema_versions(
        &self,
        caller: &Caller,
        at: &SchemaName,
        [first, second]: [Option<i64>; 2],
    ) -> Result<String> {
        self.read(caller, None, |scope| {
            let schema = scope.schema(at)?;
            diff(
                schema.format,
                &scope.version_of(&schema, first)?.1,
                &scope.version_of(&schema, second)?.1,
            )
        })
    }

    /// Returns those of `numbers` that were not there.
    pub fn delete_schema_versions(
        &self,
        caller: &Caller,
        at: &SchemaName,
        numbers: RangeInclusive<i64>,
    ) -> Result<Vec<(i64, Error)>> {
        self.change_registry(caller, at.account, |scope, tx| {
            let mut schema = scope.schema(at)?;
            if numbers.is_empty() || *numbers.end() > MAX_VERSIONS {
                return Err(Error::invalid(format!(
                    "Versions must be a number or a rising range, up to {MAX_VERSIONS}."
                )));
            }
            if numbers.contains(&1) {
                return Err(Error::invalid("Version 1 can be deleted only with its schema."));
            }
            if numbers.contains(&schema.checkpoint) {
                return Err(Error::invalid(format!(
                    "Version {} is the checkpoint. Move that first, with UpdateSchema.",
                    schema.checkpoint
                )));
            }
            let deleted: HashSet<_> =
                tx.delete_schema_versions(&schema, numbers.clone())?.into_iter().collect();
            schema.latest = tx.accepted_schema_versions(&schema, 1, 1)?.first().map(|it| it.0);
            tx.put_record(&schema)?;
            let (gone, missing): (Vec<_>, Vec<_>) =
                numbers.clone().partition(|it| deleted.contains(it));
            let change = (!gone.is_empty()).then(|| change(scope, Action::Delete, at, gone));
            Ok((missing.into_iter().map(|it| (it, missing_version())).collect(), change))
        })
    }
}

/// The caller stores the schema.
pub(super) fn insert(
    tx: &Writer<'_>,
    schema: &mut Schema,
    candidate: &Candidate<'_>,
    incompatibilities: Vec<Incompatibility>,
) -> Result<SchemaVersion> {
    if schema.versions_made >= MAX_VERSIONS {
        return Err(Error::over_limit(format!("A schema has at most {MAX_VERSIONS} versions.")));
    }
    schema.versions_made += 1;
    let version = SchemaVersion {
        id: new_uuid()?,
        schema: schema.at.clone(),
        format: schema.format,
        number: schema.versions_made,
        created_at: Timestamp::now(),
        incompatibilities,
        metadata: Vec::new(),
    };
    if !version.has_failed() {
        (schema.latest, schema.updated_at) = (Some(version.number), version.created_at);
    }
    tx.insert_schema_version(schema, &version, &candidate.fingerprint, candidate.text)
        .map(|()| version)
}

/// Names the schema, then the versions.
pub(super) fn change(
    scope: Scope<'_>,
    action: Action,
    at: &SchemaName,
    numbers: impl IntoIterator<Item = i64>,
) -> Change {
    let names = [at.to_string()].into_iter().chain(numbers.into_iter().map(|it| it.to_string()));
    scope.change(action, Subject::SchemaVersion, None, names.collect())
}
