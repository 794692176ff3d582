//! Files that are accessed by name, as from Iceberg metadata, and not found by a listing.

use std::io::{self, Read, Write};

use lakebinder_catalog::{FileAction, Permit};
use lakebinder_model::{Location, Timestamp};

use crate::{File, Folder, Lake, Uploaded, disk};

impl File {
    /// `name` must not be a link. Opening it fails if it is one.
    pub fn named(name: &str, size: u64, fingerprint: u64) -> Self {
        Self {
            name: name.to_owned(),
            size,
            fingerprint,
            modified_at: Timestamp(0),
            is_link: false,
            etag: None,
        }
    }
}

fn access_denied() -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, "it lies outside what the caller may access")
}

impl Lake {
    pub fn read(&self, permit: &Permit, file: &Location, max_bytes: u64) -> io::Result<Vec<u8>> {
        let real = permit.resolve(file).map_err(|_| access_denied())?;
        let check_size = |size: u64| match size > max_bytes {
            true => Err(io::Error::new(
                io::ErrorKind::FileTooLarge,
                format!("it is over the limit of {} MiB", max_bytes >> 20),
            )),
            false => Ok(()),
        };
        let Some(path) = real.path() else { return self.storage().read(&real, &check_size) };
        let file = disk::open_plain(path)?;
        let (metadata, mut bytes) = (file.metadata()?, Vec::new());
        if !metadata.is_file() {
            return Err(io::Error::new(io::ErrorKind::NotFound, "it is not a regular file"));
        }
        check_size(metadata.len())?;
        file.take(max_bytes).read_to_end(&mut bytes).map(|_| bytes)
    }

    /// The name must be a new one.
    pub fn write(&self, permit: &Permit, file: &Location, bytes: &[u8]) -> io::Result<Uploaded> {
        let folder = file.parent().and_then(|folder| permit.resolve(&folder).ok());
        let folder =
            folder.and_then(|it| Folder::of(permit).descendant(&it)).ok_or_else(access_denied)?;
        let mut upload = self.create(&folder, file.name())?;
        upload.write_all(bytes)?;
        upload.finish()
    }

    /// Deletes as many files as it can. A link is deleted, not its target, and a missing file is not an error.
    pub fn delete(&self, permit: &Permit, files: &[Location]) -> io::Result<()> {
        let own = |file: &Location| {
            let real = permit.resolve(&file.parent()?).ok()?.child(file.name())?;
            let is_metadata = file.name().ends_with(".metadata.json");
            let may_delete = permit.action() == FileAction::Delete
                || (permit.action() == FileAction::WriteMetadata && is_metadata);
            (may_delete && !permit.excludes(&real)).then_some(real)
        };
        let (mut objects, mut outcome) = (Vec::new(), Ok(()));
        for file in files {
            let removed = own(file).ok_or_else(access_denied).and_then(|real| match real.path() {
                Some(path) => std::fs::remove_file(path.components().as_path()),
                None => {
                    objects.push(real);
                    Ok(())
                }
            });
            if !removed.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
                outcome = outcome.and(removed);
            }
        }
        outcome.and(self.storage().delete_all(&objects))
    }
}
