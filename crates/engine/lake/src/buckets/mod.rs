//! The server's own buckets. Each is a folder, and an object is the file of its key.
//!
//! A new object is written under `.staging`, synced, and renamed into place. A folder exists only
//! while something is in it.

mod attributes;
mod backup;
mod gateway;
mod listing;
mod snapshots;
mod storage;
mod transfer;
mod uploads;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lakebinder_model::{Location, ObjectName};
use tempfile::NamedTempFile;

pub use self::backup::restore_buckets;
pub use self::snapshots::BucketSnapshot;
use self::snapshots::Snapshots;
use crate::objects::{Expected, Object, Outcome};
use crate::storage::FOLDER_MARKER;
use crate::{Lake, disk};

const STAGING: &str = ".staging";
/// The folder of an empty segment.
const EMPTY_SEGMENT: &str = ".lakebinder-empty";
/// The longest file name that file systems allow.
const MAX_NAME_BYTES: usize = 255;

#[derive(Clone)]
pub(crate) struct Buckets {
    folder: Arc<Path>,
    /// Held while a file is added or removed, so that a precondition still holds when its write happens.
    names: Arc<Mutex<Snapshots>>,
}

fn unusable(why: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidFilename, why)
}

fn folder_name(segment: &str) -> &str {
    if segment.is_empty() { EMPTY_SEGMENT } else { segment }
}

fn segment_of(folder_name: &str) -> &str {
    if folder_name == EMPTY_SEGMENT { "" } else { folder_name }
}

fn is_not_found(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

impl Lake {
    pub fn has_embedded_buckets(&self) -> bool {
        self.buckets.is_some()
    }

    pub fn has_bucket_folder(&self, name: &str) -> bool {
        self.buckets.as_ref().is_some_and(|own| own.folder.join(name).exists())
    }

    /// For a bucket that the catalog has made.
    pub fn make_bucket_folder(&self, name: &str) -> io::Result<()> {
        let own = self.buckets.as_ref().ok_or(ErrorKind::Unsupported)?;
        let _names = own.lock();
        disk::make_durable_folders(&own.folder.join(name))
    }

    /// Removes the multipart uploads that were abandoned.
    pub fn sweep_uploads(&self) -> io::Result<()> {
        self.buckets.as_ref().map_or(Ok(()), Buckets::sweep_uploads)
    }
}

impl Buckets {
    /// Only one server has the folder, so what is in `.staging` was left by a crash.
    pub fn open(folder: &Path) -> Self {
        match fs::remove_dir_all(folder.join(STAGING)) {
            Err(error) if !is_not_found(&error) => {
                tracing::warn!(cause = %error, "unfinished objects could not be removed")
            }
            _ => {}
        }
        Self { folder: folder.into(), names: Arc::default() }
    }

    fn lock(&self) -> MutexGuard<'_, Snapshots> {
        self.names.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A folder that is not there is far likelier to be unmounted, or not yet restored, than emptied.
    fn bucket_path(&self, bucket: &str) -> io::Result<PathBuf> {
        let path = self.folder.join(bucket);
        let missing = || {
            unusable(
                "its bucket's folder is missing from the data folder; put it back, or create the bucket again",
            )
        };
        path.is_dir().then_some(path).ok_or_else(missing)
    }

    /// The file or folder of a location. No link is followed, so the path stays inside its bucket.
    fn path_of(&self, location: &Location) -> io::Result<PathBuf> {
        let (bucket, key) = location.bucket_and_prefix().ok_or(ErrorKind::InvalidInput)?;
        let mut path = self.bucket_path(bucket)?;
        for name in key.split_terminator('/') {
            if name.len() > MAX_NAME_BYTES {
                return Err(unusable("a segment of it is over 255 bytes long"));
            } else if [FOLDER_MARKER, EMPTY_SEGMENT].contains(&name) {
                return Err(unusable("a segment of it is a name that the server keeps for itself"));
            }
            path.push(folder_name(name));
            if path.is_symlink() {
                return Err(unusable("it leads through a link"));
            }
        }
        Ok(path)
    }

    fn file_of(&self, name: &ObjectName) -> io::Result<PathBuf> {
        self.path_of(name.location())
            .map(|it| if name.is_folder() { it.join(FOLDER_MARKER) } else { it })
    }

    fn stage(&self) -> io::Result<NamedTempFile> {
        // The same mode as any new file. The data folder's permissions keep other users out.
        tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(self.staging()?)
    }

    fn staging(&self) -> io::Result<PathBuf> {
        let path = self.folder.join(STAGING);
        fs::create_dir_all(&path).map(|()| path)
    }

    /// Makes a synced file the object at `path`, durably.
    fn publish(&self, staged: &Path, path: &Path, expected: &Expected) -> Outcome<()> {
        let parent = path.parent().unwrap_or(path);
        let mut names = self.lock();
        // The old file stays open, so that freeing a large one happens outside the lock.
        let old = open_object(path)?;
        expected.check(old.as_ref().map(|(_, object)| object))?;
        self.clear_path(path)?;
        disk::make_durable_folders(parent)?;
        names.before_change(self, path);
        fs::rename(staged, path)?;
        let parent = File::open(parent)?;
        drop(names);
        Ok(parent.sync_all()?)
    }

    /// Fails if a file cannot have this path. The lock on names must be held.
    fn clear_path(&self, path: &Path) -> io::Result<()> {
        if path.is_dir() && remove_empty_tree(path).is_err() {
            return Err(unusable("other keys lie under it, and a folder cannot also be a file"));
        }
        match path
            .ancestors()
            .skip(1)
            .find(|it| it.is_file())
            .and_then(|it| it.strip_prefix(&self.folder).ok())
        {
            Some(file) => Err(unusable(&format!(
                "s3://{} is the key of an object, and a file cannot also be a folder",
                file.display()
            ))),
            None => Ok(()),
        }
    }

    /// Removes each file and the folders that it leaves empty. The outer error is a failure to sync the removals.
    fn remove(
        &self,
        paths: impl Iterator<Item = io::Result<PathBuf>>,
    ) -> io::Result<Vec<io::Result<()>>> {
        let mut changed = BTreeSet::new();
        let outcomes = Vec::from_iter(paths.map(|path| {
            let path = path?;
            let _kept_open = disk::open_plain(&path);
            let mut names = self.lock();
            names.before_change(self, &path);
            match fs::remove_file(&path) {
                Err(error) if is_not_found(&error) || path.is_dir() => return Ok(()),
                removed => removed?,
            }
            let stays =
                |it: &&Path| it.parent() == Some(&self.folder) || fs::remove_dir(it).is_err();
            changed.extend(path.ancestors().skip(1).find(stays).map(Path::to_owned));
            Ok(())
        }));
        for folder in changed {
            // The folder may have been removed since. Then its parent is synced instead.
            let around = folder
                .ancestors()
                .map(sync_folder)
                .find(|it| !it.as_ref().is_err_and(is_not_found));
            around.transpose()?;
        }
        Ok(outcomes)
    }
}

/// Fails at the first file that it meets.
fn remove_empty_tree(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        entry.file_type()?.is_dir().then_some(()).ok_or(ErrorKind::DirectoryNotEmpty)?;
        remove_empty_tree(&entry.path())?;
    }
    fs::remove_dir(folder)
}

fn open_object(path: &Path) -> io::Result<Option<(File, Object)>> {
    let file = match disk::open_plain(path) {
        Err(error) if is_not_found(&error) => return Ok(None),
        file => file?,
    };
    let metadata = file.metadata()?;
    let object = metadata.is_file().then(|| attributes::read(&file, &metadata));
    Ok(object.map(|object| (file, object)))
}
