//! Redshift on top of the SQL engine: sessions with their transactions, settings and cursors, external schemas, native
//! tables, the system tables, and the Data API. It knows no wire protocol.

mod data_api;
mod define;
mod failure;
mod locks;
mod names;
mod peers;
mod rows;
mod session;
mod slots;
mod statement;
mod sweep;
mod system;
mod ticker;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use lakebinder_catalog::System;
use lakebinder_model::Caller;
use lakebinder_sql_engine::Engine;
pub use lakebinder_sql_engine::{OutputColumn, STACK_BYTES};
use lakebinder_sql_syntax::{ErrorCode, Result};

pub use crate::data_api::{DataRequest, ResultPage};
pub use crate::failure::sql_state;
pub use crate::rows::Rows;
pub use crate::session::{Outcome, Prepared, Session, TransactionStatus};
pub use crate::slots::Slot;
pub use crate::sweep::FolderHandler;

const MAX_LONG_TEXTS: usize = 4;

pub struct RedshiftSettings {
    /// How many statements this node runs at once. Others wait.
    pub max_running: usize,
    /// The most that a statement may wait for its turn or for a lock, and the most that it may then run.
    pub timeout: Duration,
}

/// One node's sessions.
pub struct Redshift {
    system: System,
    engine: Arc<Engine>,
    timeout: Duration,
    slots: Arc<slots::Slots>,
    /// The turns of long texts.
    long_texts: Arc<slots::Slots>,
    locks: locks::TableLocks,
    peers: peers::Peers,
    data_api: data_api::DataApi,
}

impl Redshift {
    pub fn new(system: System, engine: Arc<Engine>, settings: &RedshiftSettings) -> Arc<Self> {
        Arc::new(Self {
            system,
            engine,
            timeout: settings.timeout,
            slots: slots::Slots::new(settings.max_running).into(),
            long_texts: slots::Slots::new(MAX_LONG_TEXTS).into(),
            locks: Default::default(),
            peers: Default::default(),
            data_api: Default::default(),
        })
    }

    /// `settings` are the names and values that the client starts with. `on_termination` is called if another session
    /// ends this one. Use the session on a thread whose stack has [`STACK_BYTES`].
    pub fn connect<'a>(
        self: &Arc<Self>,
        caller: Caller,
        settings: impl Iterator<Item = (&'a str, &'a str)>,
        on_termination: impl Fn() + Send + Sync + 'static,
    ) -> Result<Session> {
        Session::new(self, caller, settings, Box::new(on_termination))
    }

    /// Stops what a session is running, if the secret is that session's.
    pub fn cancel(&self, pid: i32, secret: i32) {
        if let Some(peer) = self.peers.all().iter().find(|it| (it.pid, it.secret) == (pid, secret))
        {
            peer.cancel();
        }
    }

    pub fn shut_down(&self) {
        let reason = ErrorCode::Terminated.because("The server is shutting down");
        self.peers.all().iter().for_each(|it| it.terminate(reason.clone()));
        self.data_api.shut_down();
    }
}

/// A panic in one session must not stop the others.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
