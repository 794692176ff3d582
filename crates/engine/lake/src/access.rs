//! Lets a process that has no permit and no key read one file.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{File, Folder, Lake};

/// Has no `Debug`, so that a signed URL is never logged.
#[derive(Clone, Serialize, Deserialize)]
pub enum FileAccess {
    Path(OsString),
    SignedUrl {
        url: String,
        /// `None` for a file that a table's metadata names. Its first read then tells the ETag.
        listed_etag: Option<String>,
        #[serde(skip)]
        read_etag: Arc<OnceLock<String>>,
    },
}

impl FileAccess {
    pub fn path(&self) -> Option<&Path> {
        if let Self::Path(path) = self { Some(path.as_ref()) } else { None }
    }
}

impl Lake {
    /// A signed URL expires after `lifetime`.
    pub fn access(
        &self,
        folder: &Folder<'_>,
        file: &File,
        lifetime: Duration,
    ) -> io::Result<FileAccess> {
        let location = folder.resolve(file)?;
        match location.path() {
            Some(path) => Ok(FileAccess::Path(path.into())),
            None => self.storage().access(&location, file.etag.clone(), lifetime),
        }
    }
}
