//! The buckets, as the server's own work uses them.

use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use lakebinder_formats::Source;
use lakebinder_model::{Location, Properties};
use tempfile::NamedTempFile;

use super::paths::{self, Kind};
use super::{Buckets, Target, attributes, is_not_found, open_object};
use crate::objects::{Expected, ObjectError};
use crate::storage::{FOLDER_MARKER, NewObject, Storage, bucket_and_key};
use crate::{File, FileAccess, Listing, disk, encryption};

struct Staged {
    buckets: Buckets,
    file: BufWriter<NamedTempFile>,
    target: Target,
    headers: Properties,
}

fn as_io_error(error: ObjectError) -> io::Error {
    io::Error::other(error.cause.unwrap_or(error.message))
}

impl Buckets {
    fn publish_unconditionally(&self, staged: &Path, target: &Target) -> io::Result<()> {
        self.publish(staged, target, &Expected::Anything).map_err(as_io_error)
    }

    /// Includes folder markers.
    fn entries(&self, location: &Location) -> io::Result<Listing> {
        let mut listing = Listing::default();
        let _all = paths::each_child(&self.folder_at(location)?, &mut |named, entry| {
            match named {
                Some((name, Kind::Folder)) => listing.folders.push(name),
                Some((name, Kind::File)) => {
                    let name = if name.is_empty() { FOLDER_MARKER.into() } else { name };
                    match entry.metadata() {
                        Err(error) if is_not_found(&error) => {
                            listing.unusable.push((name, disk::VANISHED))
                        }
                        metadata => listing.files.push(disk::file(name, &metadata?, false)),
                    }
                }
                None => listing
                    .unusable
                    .push((entry.file_name().to_string_lossy().into(), "it is no object")),
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(listing)
    }

    fn file_at(&self, location: &Location) -> io::Result<PathBuf> {
        let (bucket, key) = bucket_and_key(location);
        self.file_of(bucket, key)
    }

    fn target_at(&self, location: &Location) -> io::Result<Target> {
        let (bucket, key) = bucket_and_key(location);
        self.target(bucket, key)
    }
}

impl Storage for Buckets {
    fn list(&self, location: &Location) -> io::Result<Listing> {
        let mut listing = self.entries(location)?;
        listing.files.retain(|it| it.name != FOLDER_MARKER);
        Ok(listing)
    }

    fn own_object(&self, location: &Location) -> io::Result<Option<File>> {
        let own = self.file_at(location)?.symlink_metadata().ok().filter(|it| it.is_file());
        Ok(own.map(|it| disk::file(String::new(), &it, false)))
    }

    fn open(&self, location: &Location, size: u64) -> io::Result<Box<dyn Source>> {
        Ok(Box::new(disk::open(&self.file_at(location)?, size)?))
    }

    fn read(
        &self,
        location: &Location,
        check_size: &dyn Fn(u64) -> io::Result<()>,
    ) -> io::Result<Vec<u8>> {
        let (file, object) = open_object(&self.file_at(location)?)?.ok_or(ErrorKind::NotFound)?;
        check_size(object.size)?;
        let mut bytes = Vec::new();
        file.take(object.size).read_to_end(&mut bytes).map(|_| bytes)
    }

    fn access(
        &self,
        location: &Location,
        _: Option<String>,
        _: Duration,
    ) -> io::Result<FileAccess> {
        Ok(FileAccess::Path(self.file_at(location)?.into()))
    }

    fn create(
        &self,
        location: &Location,
        headers: Properties,
        _: Option<&Path>,
    ) -> io::Result<Box<dyn NewObject>> {
        let (target, file) = (self.target_at(location)?, BufWriter::new(self.stage()?));
        Ok(Box::new(Staged { buckets: self.clone(), file, target, headers }))
    }

    fn encryption_headers(&self, location: &Location) -> io::Result<Properties> {
        let (_, object) = open_object(&self.file_at(location)?)?.ok_or(ErrorKind::NotFound)?;
        Ok(encryption::headers_among(&object.headers))
    }

    fn objects_under(&self, location: &Location) -> io::Result<Vec<Location>> {
        let (mut found, mut pending) = (Vec::new(), vec![location.clone()]);
        while let Some(folder) = pending.pop() {
            let Listing { files, folders, .. } = self.entries(&folder)?;
            found.extend(files.iter().filter_map(|it| folder.child(&it.name)));
            pending.extend(folders.iter().filter_map(|it| folder.child(it)));
        }
        Ok(found)
    }

    /// An object is never changed in place, so two can share a file.
    fn copy(&self, from: &Location, to: &Location) -> io::Result<bool> {
        let (source, target) = (self.file_at(from)?, self.target_at(to)?);
        let linked = tempfile::Builder::new()
            .make_in(self.staging()?, |path| crate::folders::link_or_copy(&source, path));
        match linked {
            Err(error) if is_not_found(&error) => Ok(false),
            linked => self.publish_unconditionally(linked?.path(), &target).map(|()| true),
        }
    }

    fn delete_all(&self, locations: &[Location]) -> io::Result<()> {
        self.remove(locations.iter().map(bucket_and_key), |_, _| true)?.into_iter().collect()
    }
}

impl Write for Staged {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl NewObject for Staged {
    fn prepare(&mut self) -> io::Result<()> {
        self.file.flush()?;
        let (file, headers) = (self.file.get_ref().as_file(), std::mem::take(&mut self.headers));
        if headers.is_empty() {
            return file.sync_data();
        }
        let etag = attributes::derived_etag(&file.metadata()?);
        attributes::write(file, etag, headers).map_err(as_io_error)?;
        file.sync_all()
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.prepare()?;
        self.buckets.publish_unconditionally(self.file.get_ref().path(), &self.target)
    }
}
