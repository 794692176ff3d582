//! New files. None can be seen until it is finished, and one that is dropped leaves nothing.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use lakebinder_model::Location;

use crate::storage::NewObject;
use crate::{Folder, Lake};

pub struct Upload {
    location: Location,
    target: Target,
}

enum Target {
    Disk(Draft),
    S3(Box<dyn NewObject>),
}

/// Under a name that readers pass over.
struct Draft {
    file: BufWriter<std::fs::File>,
    draft: PathBuf,
    path: PathBuf,
}

/// A file that this server has just made, and so may remove again.
pub struct Uploaded(Location);

impl Lake {
    /// The name must be a new one.
    pub fn create(&self, folder: &Folder<'_>, name: &str) -> io::Result<Upload> {
        let location = folder.child(name).map_err(io::Error::other)?.location;
        if !folder.permit.allows_writing() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let target = match folder.location.path() {
            None => Target::S3(self.storage().create(&location)?),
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

    pub fn take_back(&self, Uploaded(location): &Uploaded) -> io::Result<()> {
        match location.path() {
            Some(path) => std::fs::remove_file(path.components().as_path()),
            None => self.storage().delete_all(std::slice::from_ref(location)),
        }
    }
}

impl Upload {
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
