//! The pairs of text on a version. A key may have several values.

use lakebinder_model::{
    Action, Caller, Error, Result, SchemaReference, SchemaVersion, Timestamp, VersionMetadata,
};

use super::RegistryApi;
use super::versions::change;

const MAX_PAIRS: usize = 10;
/// Its values say why a version failed.
const INCOMPATIBILITY: &str = "lakebinder.incompatibility";

impl RegistryApi<'_> {
    /// Oldest first, except that the main reason for a failure comes last.
    pub fn schema_version_metadata(
        &self,
        caller: &Caller,
        wanted: &SchemaReference,
    ) -> Result<(String, Vec<VersionMetadata>)> {
        let (version, _) = self.get_schema_version(caller, wanted)?;
        let reasons = version.incompatibilities.iter().rev().map(|it| VersionMetadata {
            key: INCOMPATIBILITY.into(),
            value: it.to_string(),
            created_at: version.created_at,
        });
        Ok((version.id, reasons.chain(version.metadata).collect()))
    }

    /// Also says whether the version is the latest.
    pub fn put_schema_version_metadata(
        &self,
        caller: &Caller,
        wanted: &SchemaReference,
        key: &str,
        value: &str,
    ) -> Result<(SchemaVersion, bool)> {
        self.change_metadata(caller, wanted, key, |pairs| {
            if pairs.iter().any(|it| it.key == key && it.value == value) {
                return Err(Error::already_exists(format!(
                    "The version already has the metadata {key}={value}."
                )));
            }
            if pairs.len() >= MAX_PAIRS {
                return Err(Error::over_limit(format!(
                    "A version has at most {MAX_PAIRS} pairs of metadata."
                )));
            }
            pairs.push(VersionMetadata {
                key: key.into(),
                value: value.into(),
                created_at: Timestamp::now(),
            });
            Ok(())
        })
    }

    pub fn remove_schema_version_metadata(
        &self,
        caller: &Caller,
        wanted: &SchemaReference,
        key: &str,
        value: &str,
    ) -> Result<(SchemaVersion, bool)> {
        self.change_metadata(caller, wanted, key, |pairs| {
            let index = pairs.iter().position(|it| it.key == key && it.value == value);
            pairs.remove(index.ok_or_else(|| {
                Error::not_found(format!("The version has no metadata {key}={value}."))
            })?);
            Ok(())
        })
    }

    fn change_metadata(
        &self,
        caller: &Caller,
        wanted: &SchemaReference,
        key: &str,
        edit: impl Fn(&mut Vec<VersionMetadata>) -> Result<()>,
    ) -> Result<(SchemaVersion, bool)> {
        self.change_registry(caller, caller.account(), |scope, tx| {
            let (mut version, _) = scope.schema_version(wanted)?;
            if key == INCOMPATIBILITY {
                return Err(Error::invalid(format!(
                    "The key {INCOMPATIBILITY} is the registry's own."
                )));
            }
            edit(&mut version.metadata)?;
            tx.update_schema_version(&version)?;
            let is_latest = scope.schema(&version.schema)?.latest == Some(version.number);
            let change = change(scope, Action::Update, &version.schema, [version.number]);
            Ok(((version, is_latest), Some(change)))
        })
    }
}
