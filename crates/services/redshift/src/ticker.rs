//! Work that repeats beside a statement.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use lakebinder_sql_syntax::{ErrorCode, Result, SqlError};

/// Calls a function after each interval, until it is dropped.
pub(crate) struct Ticker {
    _running: Sender<()>,
}

impl Ticker {
    pub fn every(interval: Duration, tick: impl Fn() + Send + 'static) -> Result<Self> {
        let (running, stopped) = mpsc::channel();
        let work = move || {
            while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                tick();
            }
        };
        std::thread::Builder::new().name("ticker".into()).spawn(work).map_err(no_thread)?;
        Ok(Self { _running: running })
    }
}

pub(crate) fn no_thread(error: std::io::Error) -> SqlError {
    ErrorCode::WorkerLost.because(format!("No thread could be started: {error}"))
}
