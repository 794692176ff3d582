//! New files. None can be seen until it is finished, and one that is dropped leaves nothing.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use lakebinder_model::Location;

use crate::storage::NewObject;
use crate::{Folder, Lake, encryption};

const MAX_CONCURRENT_UPLOADS: usize = 64;

pub struct Upload {
    location: Location,
    target: Target,
}

enum Target {
    Disk(Draft),
    S3(Box<dyn NewObject>),
}

/// A file that is being written under a temporary name, which readers ignore.
struct Draft {
    file: BufWriter<std::fs::File>,
    draft: PathBuf,
    path: PathBuf,
}

/// A file that this server has just made, and so may remove again.
pub struct Uploaded(Location);

impl Uploaded {
    pub fn name(&self) -> &str {
        self.0.name()
    }
}

impl Lake {
    /// The name must be a new one.
    pub fn create(&self, folder: &Folder<'_>, name: &str) -> io::Result<Upload> {
        self.create_spooled(folder, name, None)
    }

    /// For many uploads at once. What waits to be sent to an object store lies in the folder `spool`, and not in memory.
    pub fn create_spooled(
        &self,
        folder: &Folder<'_>,
        name: &str,
        spool: Option<&Path>,
    ) -> io::Result<Upload> {
        let location = folder.child(name).map_err(io::Error::other)?.location;
        if !folder.permit.allows_writing() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let encryption = folder.permit.encryption().of_new_file(self.encryption.as_ref());
        let headers = encryption::headers(encryption.map_err(io::Error::other)?.as_ref());
        let target = match folder.location.path() {
            None => Target::S3(self.storage().create(&location, headers, spool)?),
            Some(parent) => {
                crate::disk::check_root(folder)?;
                crate::disk::make_durable_folders(parent)?;
                let draft = parent.join(format!(".{name}.part"));
                Target::Disk(Draft {
                    file: BufWriter::new(std::fs::File::create_new(&draft)?),
                    draft,
                    path: parent.join(name),
                })
            }
        };
        Ok(Upload { location, target })
    }

    /// Makes all the uploads visible as close together as the store allows. Those that succeed are added to `finished`.
    pub fn finish_all(
        &self,
        mut uploads: Vec<Upload>,
        finished: &mut Vec<Uploaded>,
    ) -> io::Result<()> {
        let named =
            |url: &str, error: io::Error| io::Error::new(error.kind(), format!("{url}: {error}"));
        in_parallel(uploads.iter_mut(), |it| it.prepare().map_err(|error| named(it.url(), error)))?;
        let finished = Mutex::new(finished);
        in_parallel(uploads.into_iter(), |upload| {
            let url = upload.url().to_owned();
            let uploaded = upload.finish().map_err(|error| named(&url, error))?;
            finished.lock().unwrap_or_else(PoisonError::into_inner).push(uploaded);
            Ok(())
        })
    }

    pub fn delete_uploaded(&self, Uploaded(location): &Uploaded) -> io::Result<()> {
        match location.path().map(|path| std::fs::remove_file(path.components().as_path())) {
            Some(Err(error)) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Some(removed) => removed,
            None => self.storage().delete_all(std::slice::from_ref(location)),
        }
    }
}

/// After a failure it starts no more.
fn in_parallel<T>(
    items: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> io::Result<()> + Sync,
) -> io::Result<()> {
    let (threads, items, failure) =
        (items.len().min(MAX_CONCURRENT_UPLOADS), Mutex::new(items), OnceLock::new());
    let next = || {
        items
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .next()
            .filter(|_| failure.get().is_none())
    };
    let worker = || {
        std::iter::from_fn(next)
            .filter_map(|it| work(it).err())
            .for_each(|error| drop(failure.set(error)))
    };
    std::thread::scope(|scope| {
        (1..threads).for_each(|_| drop(scope.spawn(worker)));
        worker();
    });
    failure.into_inner().map_or(Ok(()), Err)
}

impl Upload {
    fn prepare(&mut self) -> io::Result<()> {
        match &mut self.target {
            Target::S3(object) => object.prepare(),
            Target::Disk(new) => new.file.flush().and_then(|()| new.file.get_ref().sync_data()),
        }
    }

    pub fn name(&self) -> &str {
        self.location.name()
    }

    pub fn url(&self) -> &str {
        self.location.as_str().trim_end_matches('/')
    }

    /// Returns once the file is durable.
    pub fn finish(self) -> io::Result<Uploaded> {
        match self.target {
            Target::S3(object) => object.finish()?,
            Target::Disk(mut new) => {
                new.file.flush()?;
                new.file.get_ref().sync_data()?;
                std::fs::rename(&new.draft, &new.path)?;
                new.path
                    .parent()
                    .map(|folder| std::fs::File::open(folder)?.sync_all())
                    .transpose()?;
            }
        }
        Ok(Uploaded(self.location))
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.target {
            Target::Disk(draft) => draft.file.write(bytes),
            Target::S3(object) => object.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // After `finish` there is nothing of that name.
        let _ = std::fs::remove_file(&self.draft);
    }
}
