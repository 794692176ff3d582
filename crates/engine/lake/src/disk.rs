//! Folders on this machine.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use lakebinder_formats::Source;
use lakebinder_model::Timestamp;
use rustix::buffer::spare_capacity;
use rustix::fs::{Mode, OFlags};

use crate::{File, Folder, Listing};

pub(crate) const VANISHED: &str = "it was deleted while its folder was listed";

pub(crate) struct DiskFile {
    file: std::fs::File,
    size: u64,
}

pub(crate) fn list(folder: &Folder<'_>, path: &Path) -> io::Result<Listing> {
    let mut listing = Listing::default();
    let entries = match std::fs::read_dir(path) {
        Ok(entries) => entries,
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return check_root(folder).map(|()| listing);
        }
        Err(error) if error.kind() == ErrorKind::NotADirectory => {
            let metadata = path.components().as_path().symlink_metadata()?;
            listing.files.extend(metadata.is_file().then(|| file(String::new(), &metadata, false)));
            return Ok(listing);
        }
        Err(error) => return Err(error),
    };
    for entry in entries {
        let entry = entry?;
        match (entry.file_name().into_string(), entry.file_type()?) {
            (Err(name), _) => {
                listing.unusable.push((name.to_string_lossy().into(), "its name is not UTF-8"))
            }
            (Ok(name), kind) if kind.is_dir() => listing.folders.push(name),
            (Ok(name), kind) if kind.is_file() => match entry.metadata() {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    listing.unusable.push((name, VANISHED))
                }
                metadata => listing.files.push(file(name, &metadata?, false)),
            },
            (Ok(name), kind) if kind.is_symlink() => match linked_file(folder, &name) {
                Ok(file) => listing.files.push(file),
                Err(why) => listing.unusable.push((name, why)),
            },
            (Ok(name), _) => listing.unusable.push((name, "it is not a regular file")),
        }
    }
    Ok(listing)
}

/// A root that is not there is far likelier to be unmounted than emptied.
pub(crate) fn check_root(folder: &Folder<'_>) -> io::Result<()> {
    let root = folder.permit.root();
    let missing = || io::Error::other(format!("the lake root {root} does not exist"));
    root.path().is_some_and(Path::is_dir).then_some(()).ok_or_else(missing)
}

/// A linked folder is not entered: it could form a cycle, or show the same data twice.
fn linked_file(folder: &Folder<'_>, name: &str) -> Result<File, &'static str> {
    let link = File {
        name: name.to_owned(),
        size: 0,
        fingerprint: 0,
        modified_at: Timestamp(0),
        is_link: true,
        etag: None,
    };
    let target = folder
        .resolve(&link)
        .map_err(|_| "it is a link that is broken, or leads out of the target")?;
    let metadata = target
        .path()
        .and_then(|path| path.components().as_path().metadata().ok())
        .filter(|it| it.is_file());
    Ok(file(link.name, &metadata.ok_or("it is a link to a folder, which is not followed")?, true))
}

/// The change time also moves when a copy keeps the old modification time.
pub(crate) fn file(name: String, metadata: &std::fs::Metadata, is_link: bool) -> File {
    let fingerprint = metadata
        .ctime()
        .wrapping_mul(1_000_000_000)
        .wrapping_add(metadata.ctime_nsec())
        .cast_unsigned();
    let modified_at =
        Timestamp(metadata.mtime().saturating_mul(1000) + metadata.mtime_nsec() / 1_000_000);
    File { name, size: metadata.len(), fingerprint, modified_at, is_link, etag: None }
}

/// Refuses what has become a link since it was listed, and does not wait on what has become a pipe.
pub(crate) fn open_plain(path: &Path) -> io::Result<std::fs::File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path.components().as_path(), flags, Mode::empty())?.into())
}

pub(crate) fn open(path: &Path, size: u64) -> io::Result<DiskFile> {
    let file = open_plain(path)?;
    if file.metadata()?.len() != size {
        return Err(crate::changed_since_listing());
    }
    Ok(DiskFile { file, size })
}

impl Source for DiskFile {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let length =
            usize::try_from(range.end.saturating_sub(range.start)).map_err(io::Error::other)?;
        // Unlike the standard library's, this read needs no zeroed buffer.
        let mut bytes = Vec::with_capacity(length);
        while bytes.len() < length {
            let start = range.start + bytes.len() as u64;
            if rustix::io::retry_on_intr(|| {
                rustix::io::pread(&self.file, spare_capacity(&mut bytes), start)
            })? == 0
            {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
        bytes.truncate(length);
        Ok(bytes)
    }
}

/// A file is durable only once each folder above it is.
pub(crate) fn make_durable_folders(path: &Path) -> io::Result<()> {
    let missing = path.ancestors().take_while(|it| !it.exists()).count();
    std::fs::create_dir_all(path)?;
    path.ancestors().skip(1).take(missing).try_for_each(|it| std::fs::File::open(it)?.sync_all())
}
