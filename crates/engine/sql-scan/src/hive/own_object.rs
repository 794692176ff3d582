//! In S3, the object `a` and the folder `a/` can both exist. How a location is spelt decides which one it means.

use std::io;

use lakebinder_lake::{Folder, Lake, Listing};

/// When a location stands for the object of its own name.
#[derive(Clone, Copy, PartialEq)]
pub enum OwnObject {
    Never,
    IfFolderIsEmpty,
    IfItExists,
}

impl OwnObject {
    /// A crawler leaves out the closing slash only for a file. People also leave it out for a folder.
    pub fn of(location: &str, is_crawled: bool) -> Self {
        match (location.ends_with('/'), is_crawled) {
            (true, _) => Self::Never,
            (false, true) => Self::IfItExists,
            (false, false) => Self::IfFolderIsEmpty,
        }
    }

    /// Asks an object store only where it might be.
    pub fn is_one_file(self, lake: &Lake, folder: &Folder<'_>) -> io::Result<bool> {
        let may_be = match self {
            _ if folder.location().path().is_some() => true,
            Self::Never => false,
            Self::IfFolderIsEmpty => folder.is_of_permit(),
            Self::IfItExists => true,
        };
        Ok(may_be && self.list(lake, folder)?.files.iter().any(|it| it.name.is_empty()))
    }

    /// The object is the one file without a name.
    pub fn list(self, lake: &Lake, folder: &Folder<'_>) -> io::Result<Listing> {
        let mut listing = lake.list(folder)?;
        if folder.location().path().is_some() {
            return Ok(listing);
        }
        // An empty object only marks a folder.
        listing.files.retain(|it| !it.name.is_empty() || (self != Self::Never && it.size > 0));
        if self == Self::IfItExists
            && listing.files.iter().all(|it| !it.name.is_empty())
            && let Some(object) = lake.own_object(folder)?.filter(|it| it.size > 0)
        {
            return Ok(Listing { files: vec![object], ..Listing::default() });
        }
        Ok(listing)
    }
}
