//! The buckets as they were at one moment, while writes go on.
//!
//! A snapshot walks the files in order of path. Before a file that it has not reached is replaced or
//! removed, that file gets a second name under `.staging`, from which the snapshot reads it in the end.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use lakebinder_model::Location;
use tempfile::TempPath;

use super::{Buckets, is_not_found, open_object};
use crate::Lake;
use crate::objects::Object;

/// The snapshots in progress.
#[derive(Default)]
pub(super) struct Snapshots {
    started: u64,
    open: BTreeMap<u64, Progress>,
}

#[derive(Default)]
struct Progress {
    reached: PathBuf,
    /// What each path held before its first change, if anything.
    changed: BTreeMap<PathBuf, io::Result<Option<TempPath>>>,
}

pub struct BucketSnapshot {
    pub(super) buckets: Buckets,
    number: u64,
}

/// Takes the path of a bucket, or of an object with its open file.
pub(super) type SnapshotVisitor<'a> =
    dyn FnMut(&Path, Option<(File, Object)>) -> io::Result<()> + 'a;

impl Lake {
    /// `None` without embedded buckets. Only an archive can read it.
    pub fn snapshot_buckets(&self) -> Option<BucketSnapshot> {
        let buckets = self.buckets.as_ref()?;
        let snapshots = &mut buckets.lock().snapshots;
        snapshots.started += 1;
        let number = snapshots.started;
        snapshots.open.insert(number, Progress::default());
        Some(BucketSnapshot { buckets: buckets.clone(), number })
    }
}

impl Snapshots {
    /// If the file cannot be kept, the snapshot fails and the change does not.
    pub fn before_change(&mut self, buckets: &Buckets, path: &Path) {
        for progress in self.open.values_mut().filter(|it| *it.reached < *path) {
            progress.changed.entry(path.to_owned()).or_insert_with(|| {
                if !path.is_file() {
                    return Ok(None);
                }
                let link = |to: &Path| crate::folders::link_or_copy(path, to);
                Ok(Some(
                    tempfile::Builder::new().make_in(buckets.staging()?, link)?.into_temp_path(),
                ))
            });
        }
    }
}

impl BucketSnapshot {
    /// Every bucket comes before its objects.
    pub(super) fn each(self, visit: &mut SnapshotVisitor<'_>) -> io::Result<()> {
        for (bucket, _) in children(&self.buckets.folder)? {
            // A bucket's folder may be a link to another disk.
            let name = bucket.file_name().unwrap_or_default().to_string_lossy();
            if bucket.is_dir() && Location::of_bucket(&name).is_ok() {
                visit(&bucket, None)?;
                self.walk(&bucket, visit)?;
            }
        }
        let progress = self.buckets.lock().snapshots.open.remove(&self.number);
        for (path, kept) in progress.unwrap_or_default().changed {
            if let Some(kept) = kept? {
                visit(&path, Some(open_object(&kept)?.ok_or(io::ErrorKind::NotFound)?))?;
            }
        }
        Ok(())
    }

    fn walk(&self, folder: &Path, visit: &mut SnapshotVisitor<'_>) -> io::Result<()> {
        for (path, kind) in children(folder)? {
            if kind.is_dir() {
                self.walk(&path, visit)?;
            } else if kind.is_file()
                && let Some(object) = self.open_unchanged(&path)?
            {
                visit(&path, Some(object))?;
            }
        }
        Ok(())
    }

    fn open_unchanged(&self, path: &Path) -> io::Result<Option<(File, Object)>> {
        let snapshots = &mut self.buckets.lock().snapshots;
        let progress = snapshots.open.entry(self.number).or_default();
        progress.reached = path.to_owned();
        if progress.changed.contains_key(path) { Ok(None) } else { open_object(path) }
    }
}

impl Drop for BucketSnapshot {
    fn drop(&mut self) {
        // Its files are removed once the lock is free again.
        let progress = self.buckets.lock().snapshots.open.remove(&self.number);
        drop(progress);
    }
}

/// Sorted by path. Names that are not UTF-8 are skipped, since no key has them.
fn children(folder: &Path) -> io::Result<Vec<(PathBuf, fs::FileType)>> {
    let mut children = Vec::new();
    let listed = fs::read_dir(folder).and_then(|entries| {
        for entry in entries {
            let entry = entry?;
            match entry.file_type() {
                Err(error) if is_not_found(&error) => {}
                kind => {
                    children.extend(entry.file_name().to_str().and(Some((entry.path(), kind?))))
                }
            }
        }
        Ok(())
    });
    children.sort_unstable_by(|one, other| one.0.cmp(&other.0));
    match listed {
        Err(error) if !is_not_found(&error) => Err(error),
        _ => Ok(children),
    }
}
