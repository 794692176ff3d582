use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use lakebinder_model::{Error, ErrorKind, Result};
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, ToSql, params_from_iter};

use super::checkpoints::{Checkpoints, WAL_PAGES};
use super::group_commit::GroupCommit;
use super::{Backend, Dialect, Flow, Mode, Params, Row, Session, Value, Work};
use crate::{damaged, migrations};

/// `fullfsync` is what makes a sync reach the disk on macOS.
const WRITER_SETTINGS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA fullfsync = ON;
    PRAGMA journal_size_limit = 67108864;
    PRAGMA cache_size = -49152;
    PRAGMA temp_store = MEMORY;";
const READER_SETTINGS: &str = "PRAGMA query_only = ON; PRAGMA cache_size = -4096;";
const UNUSABLE_FILE: &str = "The store's file cannot be read or written.";

/// One writer, and as many readers as are in use at once.
pub(crate) struct Sqlite {
    path: PathBuf,
    // Declared before the writer, so that the writer closes last and checkpoints the WAL into the database.
    idle_readers: Mutex<Vec<Connection>>,
    checkpoints: Checkpoints,
    writer: GroupCommit,
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self> {
        Self::with_syncs(path, "FULL")
    }

    /// Each reset makes one, so all but the first are copies of the first as it was before it had rows.
    pub fn create_temporary(path: &Path) -> Result<Self> {
        static EMPTY: OnceLock<Vec<u8>> = OnceLock::new();
        let unusable = |cause| Error::new(ErrorKind::Unavailable, UNUSABLE_FILE).caused_by(cause);
        if let Some(bytes) = EMPTY.get() {
            fs::write(path, bytes).map_err(unusable)?;
        } else {
            let connection = connect(path, "PRAGMA synchronous = OFF; BEGIN")?;
            migrations::migrate(&connection, migrations::FORMAT)?;
            command(&connection, "COMMIT")?;
            let bytes = fs::read(path).map_err(unusable)?;
            EMPTY.get_or_init(|| bytes);
        }
        Self::with_syncs(path, "OFF")
    }

    fn with_syncs(path: &Path, syncs: &str) -> Result<Self> {
        let settings = format!(
            "PRAGMA synchronous = {syncs}; PRAGMA wal_autocheckpoint = {WAL_PAGES}; {WRITER_SETTINGS}"
        );
        let writer = GroupCommit::new(connect(path, &settings)?);
        let checkpoints = Checkpoints::start(connect(path, &settings)?)
            .map_err(|cause| Error::internal("A thread cannot be started.").caused_by(cause))?;
        Ok(Self { path: path.to_owned(), idle_readers: Mutex::default(), checkpoints, writer })
    }

    fn idle_readers(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle_readers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn read(&self, mode: Mode, work: Work<'_>) -> Result<()> {
        let idle = self.idle_readers().pop();
        let connection = idle.map_or_else(|| connect(&self.path, READER_SETTINGS), Ok)?;
        if mode == Mode::Snapshot {
            command(&connection, "BEGIN")?;
        }
        let outcome = work(&connection);
        if connection.is_autocommit() || command(&connection, "ROLLBACK").is_ok() {
            self.idle_readers().push(connection);
        }
        outcome
    }
}

impl Backend for Sqlite {
    fn run(&self, mode: Mode, work: Work<'_>) -> Result<()> {
        match mode {
            Mode::Write => self.writer.run(work).inspect(|()| self.checkpoints.note_commit()),
            Mode::Snapshot | Mode::Statements | Mode::ShortStatements => self.read(mode, work),
        }
    }

    fn is_embedded(&self) -> bool {
        true
    }
}

fn connect(path: &Path, settings: &str) -> Result<Connection> {
    let connection = Connection::open(path).map_err(classify)?;
    connection.set_prepared_statement_cache_capacity(256);
    // Otherwise SQLite plans a query anew whenever a bound value, such as a limit, is set.
    connection
        .set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)
        .map_err(classify)?;
    connection.script(settings)?;
    Ok(connection)
}

pub(super) fn command(connection: &Connection, sql: &str) -> Result<()> {
    connection
        .prepare_cached(sql)
        .and_then(|mut statement| statement.execute([]))
        .map(drop)
        .map_err(classify)
}

fn classify(error: rusqlite::Error) -> Error {
    let (kind, message) = match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => {
            (ErrorKind::StorageFull, "The store's disk is full. Nothing was changed.")
        }
        Some(ErrorCode::DatabaseBusy) => {
            (ErrorKind::Unavailable, "Another program has locked the store.")
        }
        Some(ErrorCode::SystemIoFailure | ErrorCode::CannotOpen | ErrorCode::ReadOnly) => {
            (ErrorKind::Unavailable, UNUSABLE_FILE)
        }
        _ => (ErrorKind::Internal, "The store failed."),
    };
    Error::new(kind, message).caused_by(error)
}

impl Session for Connection {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn script(&self, sql: &str) -> Result<()> {
        self.execute_batch(sql).map_err(classify)
    }

    fn execute_each(&self, sql: &str, runs: &[Params<'_>]) -> Result<Vec<u64>> {
        let mut statement = self.prepare_cached(sql).map_err(classify)?;
        let run =
            |params| Ok(statement.execute(params_from_iter(params)).map_err(classify)? as u64);
        runs.iter().map(run).collect()
    }

    fn query_each(
        &self,
        sql: &str,
        runs: &[Params<'_>],
        visit: &mut dyn FnMut(usize, &dyn Row) -> Flow,
    ) -> Result<()> {
        let mut statement = self.prepare_cached(sql).map_err(classify)?;
        for (run, params) in runs.iter().enumerate() {
            let mut rows = statement.query(params_from_iter(params)).map_err(classify)?;
            while let Some(row) = rows.next().map_err(classify)? {
                if visit(run, row)?.is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, slot: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Int(number) => slot.assign_int(*number),
            Self::Text(text) => slot.assign_transient_text(text),
            Self::Blob(bytes) => slot.assign_transient_blob(bytes),
            Self::NullBlob | Self::NullInt => slot.assign_null(),
        }
    }
}

impl Row for rusqlite::Row<'_> {
    fn int(&self, column: usize) -> Result<i64> {
        self.get_ref(column).map_err(classify)?.as_i64().map_err(|_| damaged("number"))
    }

    fn text(&self, column: usize) -> Result<&str> {
        self.get_ref(column).map_err(classify)?.as_str().map_err(|_| damaged("text"))
    }

    fn blob(&self, column: usize) -> Result<&[u8]> {
        self.get_ref(column).map_err(classify)?.as_blob().map_err(|_| damaged("record"))
    }

    fn value(&self, column: usize) -> Result<Value<'static>> {
        Ok(match self.get_ref(column).map_err(classify)? {
            ValueRef::Null => Value::NullBlob,
            ValueRef::Blob(bytes) => bytes.to_vec().into(),
            ValueRef::Text(_) => Value::Text(self.text(column)?.to_owned().into()),
            _ => self.int(column)?.into(),
        })
    }
}
