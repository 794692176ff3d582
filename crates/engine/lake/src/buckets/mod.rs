//! The server's own buckets. Each is a folder, and an object is the file of its key.
//!
//! A new object is written under `.staging`, synced, and renamed into place. A folder exists only
//! while something is in it.

mod attributes;
mod backup;
mod expiry;
mod gateway;
mod index;
mod listing;
mod paths;
mod snapshots;
mod storage;
mod transfer;
mod uploads;

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lakebinder_catalog::BucketRemoval;
use lakebinder_model::{Location, Properties};
use tempfile::NamedTempFile;

pub use self::backup::restore_buckets;
pub use self::expiry::LifecycleStep;
use self::index::Indexes;
use self::paths::Kind;
pub use self::snapshots::BucketSnapshot;
use self::snapshots::Snapshots;
use crate::objects::{Expected, Object, ObjectError, Outcome};
use crate::{Lake, disk};

const STAGING: &str = ".staging";

#[derive(Clone)]
pub(crate) struct Buckets {
    folder: Arc<Path>,
    /// Held while a file is added or removed, so that a precondition still holds when its write happens.
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    snapshots: Snapshots,
    indexes: Indexes,
    /// How often a bucket of each name has been deleted.
    deletions: HashMap<String, u64>,
}

/// The key that a write is for.
struct Target {
    bucket: String,
    key: String,
    /// A slow write must not end in a later bucket of the same name, which may be another account's.
    deletions: Option<u64>,
}

fn unusable(why: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidFilename, why)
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
        let _state = own.lock();
        disk::make_durable_folders(&own.folder.join(name))
    }

    /// Also removes the bucket's unfinished uploads.
    pub fn remove_bucket_folder(&self, permit: &BucketRemoval) -> Outcome<()> {
        let own = self.buckets.as_ref().ok_or(io::Error::from(ErrorKind::Unsupported))?;
        let (name, mut state) = (permit.bucket(), own.lock());
        match remove_empty_tree(&own.folder.join(name)) {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {
                return Err(ObjectError::new("BucketNotEmpty", "The bucket still has objects."));
            }
            Err(error) if is_not_found(&error) => {}
            removed => removed.and_then(|()| sync_folder(&own.folder))?,
        }
        *state.deletions.entry(name.to_owned()).or_default() += 1;
        drop(state);
        Ok(own.discard_uploads(name, |_| true)?)
    }

    /// Removes the multipart uploads that were abandoned, and frees the indexes of old listings.
    pub fn sweep_buckets(&self) -> io::Result<()> {
        let Some(own) = &self.buckets else { return Ok(()) };
        own.lock().indexes.evict();
        own.sweep_uploads()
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
        Self { folder: folder.into(), state: Arc::default() }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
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

    fn folder_at(&self, location: &Location) -> io::Result<PathBuf> {
        let (bucket, prefix) = location.bucket_and_prefix().ok_or(ErrorKind::InvalidInput)?;
        self.folder_of(bucket, prefix)
    }

    fn folder_of(&self, bucket: &str, prefix: &str) -> io::Result<PathBuf> {
        let enter = |path: PathBuf, segment| paths::child(&path, segment, Kind::Folder);
        prefix.split_terminator('/').try_fold(self.bucket_path(bucket)?, enter)
    }

    fn file_of(&self, bucket: &str, key: &str) -> io::Result<PathBuf> {
        let enter = |path: PathBuf, (segment, kind)| paths::child(&path, segment, kind);
        paths::segments(key).try_fold(self.bucket_path(bucket)?, enter)
    }

    /// Fails if the key cannot be written, so that nobody sends its content in vain.
    fn target(&self, bucket: &str, key: &str) -> io::Result<Target> {
        let deletions = self.lock().deletions.get(bucket).copied();
        self.file_of(bucket, key)?;
        Ok(Target { bucket: bucket.to_owned(), key: key.to_owned(), deletions })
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

    /// Makes a synced file the object of a key, durably.
    fn publish(&self, staged: &Path, target: &Target, expected: &Expected) -> Outcome<()> {
        let (Target { bucket, key, deletions }, mut state) = (target, self.lock());
        if state.deletions.get(bucket) != deletions.as_ref() {
            return Err(ObjectError::new("NoSuchBucket", "The bucket has been deleted."));
        }
        let path = self.file_of(bucket, key)?;
        let parent = path.parent().unwrap_or(&path);
        // The old file stays open, so that freeing a large one happens outside the lock.
        let old = open_object(&path)?;
        expected.check(old.as_ref().map(|(_, object)| object))?;
        state.snapshots.before_change(self, &path);
        state.indexes.changing(bucket, key, || {
            disk::make_durable_folders(parent).and_then(|()| fs::rename(staged, &path))
        })?;
        let parent = File::open(parent)?;
        drop(state);
        Ok(parent.sync_all()?)
    }

    /// Changes an object's headers. Its content, ETag and time stay.
    fn change_headers(&self, bucket: &str, key: &str, change: impl Fn(&mut Object)) -> Outcome<()> {
        let (target, mut state) = (self.target(bucket, key)?, self.lock());
        let path = self.file_of(bucket, key)?;
        state.snapshots.before_change(self, &path);
        let (mut file, mut object) = open_object(&path)?.ok_or_else(ObjectError::no_such_key)?;
        change(&mut object);
        let (Object { etag, headers, .. }, metadata) = (object, file.metadata()?);
        attributes::check_fit(&headers)?;
        if metadata.nlink() == 1 {
            attributes::write(&file, etag, headers)?;
            drop(state);
            return Ok(file.sync_all()?);
        }
        drop(state);
        // Another object or a backup shares the file, and must keep its own headers.
        let mut copy = self.stage()?;
        io::copy(&mut file, copy.as_file_mut())?;
        copy.as_file().set_modified(metadata.modified()?)?;
        attributes::write(copy.as_file(), etag.clone(), headers)?;
        copy.as_file().sync_all()?;
        self.publish(copy.path(), &target, &Expected::Etag(etag))
    }

    /// Removes the objects that `is_unwanted` accepts, and the folders that they leave empty. The outer error is a
    /// failure to sync the removals.
    fn remove<'a>(
        &self,
        keys: impl Iterator<Item = (&'a str, &'a str)>,
        is_unwanted: impl Fn(&str, &Object) -> bool,
    ) -> io::Result<Vec<io::Result<()>>> {
        let mut changed = BTreeSet::new();
        let outcomes = Vec::from_iter(keys.map(|(bucket, key)| {
            let mut state = self.lock();
            let path = self.file_of(bucket, key)?;
            let found = open_object(&path)?.filter(|(_, object)| is_unwanted(key, object));
            let Some(_kept_open) = found else { return Ok(()) };
            state.snapshots.before_change(self, &path);
            let stays =
                |it: &&Path| it.parent() == Some(&self.folder) || fs::remove_dir(it).is_err();
            let around = state.indexes.changing(bucket, key, || {
                fs::remove_file(&path).map(|()| path.ancestors().skip(1).find(stays))
            });
            // Freeing a large file happens outside the lock.
            drop(state);
            around.map(|it| changed.extend(it.map(Path::to_owned)))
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
    // A bucket's folder may be a link to another disk.
    if folder.is_symlink() { fs::remove_file(folder) } else { fs::remove_dir(folder) }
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

fn set_header(headers: &mut Properties, name: &str, value: String) {
    headers.remove(name);
    headers.extend((!value.is_empty()).then(|| (name.to_owned(), value)));
}
