//! The buckets' part of an archive.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path};
use std::time::{Duration, SystemTime};

use lakebinder_catalog::{ArchiveEntry, ArchiveReader, ArchiveWriter, ArchivedObject};

use super::{BucketSnapshot, attributes, sync_folder};
use crate::disk;
use crate::objects::Object;

impl BucketSnapshot {
    pub fn write_to(self, archive: &mut ArchiveWriter) -> io::Result<()> {
        let top = self.buckets.folder.clone();
        self.each(&mut |path, found| {
            let path = path.strip_prefix(&top).map_err(io::Error::other)?.to_string_lossy();
            let object =
                found.as_ref().map(|(file, object)| described(file, object)).transpose()?;
            archive
                .write_entry(ArchiveEntry { path: path.to_string(), object })
                .map_err(io::Error::other)?;
            found.map_or(Ok(()), |(file, object)| copy_exactly(file, archive, object.size, &path))
        })
    }
}

fn described(file: &File, object: &Object) -> io::Result<ArchivedObject> {
    let Object { size, etag, headers, .. } = object.clone();
    // S3 shows whole seconds, but the server's own listings have milliseconds.
    let modified_at = disk::file(String::new(), &file.metadata()?, false).modified_at;
    Ok(ArchivedObject { size: size.cast_signed(), modified_at, etag, headers })
}

/// Makes `folder` with the archive's buckets, durably and by one rename. Returns how many objects they
/// hold, or `None` if it has no buckets; `folder` then stays as it is.
pub fn restore_buckets(archive: &mut ArchiveReader<'_>, folder: &Path) -> io::Result<Option<u64>> {
    let Some(first) = archive.read_entry().map_err(io::Error::other)? else { return Ok(None) };
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(io::Error::new(ErrorKind::DirectoryNotEmpty, "it is not empty"));
    }
    let draft = folder.with_extension("restoring");
    if draft.exists() {
        fs::remove_dir_all(&draft)?;
    }
    let renamed =
        fill(&draft, first, archive).and_then(|count| fs::rename(&draft, folder).map(|()| count));
    let count = renamed.inspect_err(|_| drop(fs::remove_dir_all(&draft)))?;
    sync_folder(folder.parent().unwrap_or(folder)).map(|()| Some(count))
}

fn fill(folder: &Path, first: ArchiveEntry, archive: &mut ArchiveReader<'_>) -> io::Result<u64> {
    let (mut next, mut count) = (Some(first), 0);
    while let Some(ArchiveEntry { path: name, object }) = next {
        if !Path::new(&name).components().all(|it| matches!(it, Component::Normal(_))) {
            return Err(io::Error::other("the archive names a file outside the buckets"));
        }
        let path = folder.join(&name);
        match object {
            None => fs::create_dir_all(path)?,
            Some(ArchivedObject { size, modified_at, etag, headers }) => {
                fs::create_dir_all(path.parent().unwrap_or(folder))?;
                let mut file = File::create_new(path)?;
                copy_exactly(&mut *archive, &mut file, size.cast_unsigned(), &name)?;
                file.set_modified(
                    SystemTime::UNIX_EPOCH
                        + Duration::from_millis(modified_at.0.max(0).cast_unsigned()),
                )?;
                attributes::write(&file, etag, headers)
                    .map_err(|it| io::Error::other(it.cause.unwrap_or(it.message)))?;
                file.sync_all()?;
                count += 1;
            }
        }
        next = archive.read_entry().map_err(io::Error::other)?;
    }
    sync_folders(folder).map(|()| count)
}

fn copy_exactly(from: impl Read, to: &mut impl io::Write, size: u64, name: &str) -> io::Result<()> {
    if io::copy(&mut from.take(size), to)? < size {
        return Err(io::Error::other(format!("{name} ends before its {size} bytes")));
    }
    Ok(())
}

fn sync_folders(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            sync_folders(&entry.path())?;
        }
    }
    sync_folder(folder)
}
