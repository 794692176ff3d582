//! The permits for a table's files. Every location goes through the catalog's check.

use std::io;
use std::sync::Arc;

use lakebinder_catalog::{FileAction, OpenTable, Permit};
use lakebinder_model::Location;
use lakebinder_sql_syntax::{ErrorCode, Result, SqlError};

use crate::session::ScanSession;

pub fn storage_failure(location: impl std::fmt::Display, error: &io::Error) -> SqlError {
    ErrorCode::Storage.because(format!("{location}: {error}"))
}

/// Finds the permits for a table's locations. Most lie under the table's own, and need no other.
pub struct LocationPermits<'a> {
    session: &'a ScanSession,
    open: &'a OpenTable,
    actions: &'a [FileAction],
    own: Option<Arc<Permit>>,
}

impl<'a> LocationPermits<'a> {
    pub fn new(session: &'a ScanSession, open: &'a OpenTable, actions: &'a [FileAction]) -> Self {
        let table = &open.table.definition;
        let own = table.delta_location().or(table.location()).and_then(|it| {
            session.catalog.files().permit_in(&session.caller, open, it, actions).ok()
        });
        Self { session, open, actions, own: own.map(Arc::new) }
    }

    /// Also returns where the location really is.
    pub fn permit(&self, location: &str) -> Result<(Arc<Permit>, Location)> {
        self.within_table(location).map_or_else(|| self.exact_permit(location), Ok)
    }

    /// `None` unless the table's own permit covers the location.
    pub(crate) fn within_table(&self, location: &str) -> Option<(Arc<Permit>, Location)> {
        let own = self.own.as_ref()?;
        Some((Arc::clone(own), own.resolve(&Location::parse(location).ok()?).ok()?))
    }

    /// A permit for just this location. Only with one does an object store list a location that is a single file.
    pub(crate) fn exact_permit(&self, location: &str) -> Result<(Arc<Permit>, Location)> {
        let permit = self.session.catalog.files().permit_in(
            &self.session.caller,
            self.open,
            location,
            self.actions,
        )?;
        let real = permit.location().clone();
        Ok((Arc::new(permit), real))
    }
}
