//! The data folder and the files in it.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tempfile::{NamedTempFile, TempDir};

pub const BUCKETS: &str = "buckets";
pub const DATABASE: &str = "catalog.sqlite";
pub const MASTER_KEY: &str = "master.key";
pub const ROOT_KEY: &str = "root-key.json";
/// Where the latest server listened, for `lakebinder env`.
pub const SERVER: &str = "server.json";
const LOCK: &str = "lock";

pub struct DataDir {
    path: PathBuf,
    /// Held for as long as a server uses the folder. The system frees it if the server dies.
    _lock: Option<File>,
    _removed_on_drop: Option<TempDir>,
}

impl DataDir {
    /// The folder at `path`, or the default one, only to read from.
    pub fn at(path: Option<&Path>) -> Result<Self> {
        let default = || dirs::data_dir().map(|base| base.join("lakebinder"));
        let path = path
            .map(Path::to_owned)
            .or_else(default)
            .context("There is no home folder; give --data-dir.")?;
        Ok(Self { path: std::path::absolute(path)?, _lock: None, _removed_on_drop: None })
    }

    /// Makes the folder if needed, and takes it for this server alone.
    pub fn claim(path: Option<&Path>) -> Result<Self> {
        let folder = Self::at(path)?;
        let shown = folder.path.display();
        let lock = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder.path)
            .and_then(|()| File::create(folder.file(LOCK)));
        let lock = lock.with_context(|| format!("The data folder {shown} cannot be written"))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { _lock: Some(lock), ..folder }),
            Err(TryLockError::WouldBlock) => bail!(
                "Another lakebinder server is using the data folder {shown}. Stop it, or give this one another --data-dir."
            ),
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("The data folder {shown} cannot be locked"))
            }
        }
    }

    pub fn temporary() -> Result<Self> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("lakebinder-").permissions(private).tempdir();
        let folder = folder.context("A temporary folder cannot be made")?;
        let claimed = Self::claim(Some(folder.path()))?;
        Ok(Self { _removed_on_drop: Some(folder), ..claimed })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub fn read(&self, name: &str) -> Result<Option<String>> {
        match fs::read_to_string(self.file(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            text => text
                .map(Some)
                .with_context(|| format!("{} cannot be read", self.file(name).display())),
        }
    }

    /// Writes a file that only its owner can read: durably, and whole or not at all.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let write = || -> std::io::Result<()> {
            let mut file = NamedTempFile::new_in(&self.path)?;
            writeln!(file, "{text}")?;
            file.as_file().sync_all()?;
            file.persist(self.file(name))?;
            File::open(&self.path)?.sync_all()
        };
        write().with_context(|| format!("{} cannot be written", self.file(name).display()))
    }
}
