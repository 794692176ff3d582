//! A client can read a table or partition while a compaction has moved it, and send that location back
//! when the staging folder is gone, or about to go.

use std::sync::Arc;

use lakebinder_model::{Error, ErrorKind, Location, Result, StorageDescriptor, Table, staged_by};
use lakebinder_store::Reader;

/// What to store in place of `sent`, if that differs. `present` is the location of the very table or
/// partition that is updated.
pub(crate) fn without_staging(
    tx: &Reader<'_>,
    table: &Table,
    present: Option<&str>,
    sent: Option<&StorageDescriptor>,
) -> Result<Option<StorageDescriptor>> {
    let Some((sent, location)) = sent.and_then(|it| Some((it, it.location.as_deref()?))) else {
        return Ok(None);
    };
    let Some((home, id)) = staged_by(location).filter(|_| Some(location) != present) else {
        return Ok(None);
    };
    let Ok(resolved) = Location::parse(home).and_then(|it| crate::files::resolve(&it)) else {
        return Ok(None);
    };
    if tx.claims_over(table.id, &resolved)?.is_empty() {
        return Ok(None);
    }
    let has_same_home =
        |it: &&str| staged_by(it).map_or(it.trim_end_matches('/'), |it| it.0) == home;
    let meant = match present.filter(has_same_home) {
        Some(present) => present,
        None if tx.compaction(id)?.is_none() => home,
        None => {
            return Err(Error::new(
                ErrorKind::StaleVersion,
                "A compaction is at work on those files. Try again when it has ended.",
            ));
        }
    };
    let mut storage = StorageDescriptor { location: Some(meant.to_owned()), ..sent.clone() };
    let serde = Arc::make_mut(&mut storage.layout).serde_info.as_mut();
    if let Some(path) = serde.and_then(|it| it.parameters.as_mut()?.get_mut("path")) {
        meant.clone_into(path);
    }
    Ok(Some(storage))
}
