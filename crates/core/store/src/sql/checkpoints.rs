//! Copies SQLite's WAL into the database beside the writer.
//!
//! The writer still makes the checkpoint that lets the WAL start over, but finds little left to copy.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{Builder, JoinHandle};

use rusqlite::Connection;

/// The writer's `wal_autocheckpoint`, which is 16 MiB.
pub(super) const WAL_PAGES: i64 = 4096;
/// Enough that a run of small commits shares one copy of the pages that they all touch.
const MIN_PAGES: i64 = 768;

pub(super) struct Checkpoints(Option<(SyncSender<()>, JoinHandle<()>)>);

impl Checkpoints {
    pub fn start(connection: Connection) -> std::io::Result<Self> {
        let (commits, committed) = sync_channel(1);
        let thread = Builder::new().name("checkpoints".into()).spawn(move || {
            for () in committed {
                // Whatever fails here is left to the writer.
                let _ = copy_if_due(&connection);
            }
        })?;
        Ok(Self(Some((commits, thread))))
    }

    pub fn note_commit(&self) {
        if let Some((commits, _)) = &self.0 {
            let _ = commits.try_send(());
        }
    }
}

impl Drop for Checkpoints {
    fn drop(&mut self) {
        if let Some((commits, thread)) = self.0.take() {
            drop(commits);
            let _ = thread.join();
        }
    }
}

fn copy_if_due(connection: &Connection) -> rusqlite::Result<()> {
    let checkpoint = |mode: &str| -> rusqlite::Result<(i64, i64)> {
        let sql = format!("PRAGMA wal_checkpoint({mode})");
        connection.query_row(&sql, [], |row| Ok((row.get(1)?, row.get(2)?)))
    };
    let (pages, copied) = checkpoint("NOOP")?;
    // The writer would skip its own checkpoint while this one ran, and the WAL would never start over.
    if pages < WAL_PAGES && pages - copied >= MIN_PAGES {
        checkpoint("PASSIVE")?;
    }
    Ok(())
}
