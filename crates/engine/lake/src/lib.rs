//! Lists, reads and writes the files of a lake. Every call takes a permit, and all but
//! those of [`objects`] block.

mod access;
mod buckets;
mod credentials;
mod delegation;
mod disk;
pub mod encryption;
mod folders;
mod lifecycle;
mod metadata_folder;
mod named;
pub mod objects;
mod partition;
mod prelisting;
mod proxy;
mod reader;
mod s3;
mod storage;
mod tags;
mod upload;
mod xml;

use std::hash::{Hash, Hasher};
use std::io;
use std::sync::Arc;

use lakebinder_catalog::Permit;
use lakebinder_formats::Source;
use lakebinder_model::{Encryption, Location, Timestamp};

pub use access::FileAccess;
pub use buckets::{BucketSnapshot, LifecycleStep, restore_buckets};
pub use credentials::{CredentialSource, Credentials};
pub use delegation::{DelegationSettings, S3Request, Vended, Vendor};
pub use folders::Copied;
pub use lifecycle::Lifecycle;
pub use metadata_folder::ListedFolder;
pub use partition::aws_host;
pub use prelisting::CONCURRENT_LISTINGS;
pub use proxy::BucketOf;
pub use reader::{FileReader, OpenFile};
pub use s3::S3Settings;
pub use tags::{TagList, Tags};
pub use upload::{Upload, Uploaded};
pub use xml::request as parse_request;

#[derive(Clone)]
pub struct Lake {
    s3: Arc<s3::S3>,
    proxy: proxy::Proxy,
    /// The same store for blocking calls, whose connections belong to other threads.
    store: proxy::Proxy,
    /// The embedded buckets. If they are set, no external store is used.
    buckets: Option<buckets::Buckets>,
    /// What the writer of new files asks for.
    encryption: Option<Encryption>,
    prelisted: Option<Arc<prelisting::Prelisted>>,
}

/// A folder within a permit, with no link in its path.
#[derive(Clone)]
pub struct Folder<'a> {
    permit: &'a Permit,
    location: Location,
}

/// What is directly in a folder, in order of name.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub files: Vec<File>,
    pub folders: Vec<String>,
    /// Entries that can be neither read nor entered, each with the reason.
    pub unusable: Vec<(String, &'static str)>,
    /// Objects in Glacier that have not been restored, and so cannot be read.
    pub archived: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct File {
    /// Empty if the permit's location is this file itself.
    pub name: String,
    pub size: u64,
    /// Changes whenever the content does.
    pub fingerprint: u64,
    pub modified_at: Timestamp,
    is_link: bool,
    /// Only from the listing of an external store.
    etag: Option<String>,
}

/// The fingerprint covers the ETag.
impl Hash for File {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.name, self.size, self.fingerprint, self.modified_at, self.is_link).hash(state);
    }
}

impl<'a> Folder<'a> {
    pub fn of(permit: &'a Permit) -> Self {
        Self { permit, location: permit.location().clone() }
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Whether it is its permit's own location.
    pub fn is_of_permit(&self) -> bool {
        self.location == *self.permit.location()
    }

    /// For a name from this folder's listing. The error says why the subfolder cannot be entered.
    pub fn child(&self, name: &str) -> Result<Self, &'static str> {
        let location = self.location.child(name).ok_or("its name cannot be part of a location")?;
        if self.permit.excludes(&location) {
            return Err(
                "the caller has no rights on it: it is registered, or another table's, another account's or the server's own",
            );
        }
        Ok(Self { location, ..*self })
    }

    /// A folder further in, whether or not a listing has shown it.
    pub fn descendant(&self, location: &Location) -> Option<Self> {
        self.permit
            .resolve(location)
            .ok()
            .filter(|real| real == location)
            .map(|location| Self { location, ..*self })
    }

    fn resolve(&self, file: &File) -> io::Result<Location> {
        let access_denied = || {
            io::Error::new(
                io::ErrorKind::PermissionDenied,
                "it lies outside what the caller may read",
            )
        };
        let location = if file.name.is_empty() {
            Some(self.location.clone())
        } else {
            self.location.child(&file.name)
        };
        match location.ok_or_else(access_denied)? {
            location if file.is_link => self.permit.resolve(&location).map_err(|_| access_denied()),
            location if self.permit.excludes(&location) => Err(access_denied()),
            location => Ok(location),
        }
    }
}

fn changed_since_listing() -> io::Error {
    io::Error::other("it has changed since it was listed; run the query again")
}

impl Lake {
    pub fn new(settings: S3Settings) -> Self {
        let s3 = Arc::new(s3::S3::new(settings));
        let [proxy, store] = [(); 2].map(|()| proxy::Proxy::new(Arc::clone(&s3)));
        Self { proxy, store, s3, buckets: None, encryption: None, prelisted: None }
    }

    /// Makes `s3://` mean the buckets in this folder, which no other server may use.
    pub fn with_buckets_in(self, folder: &std::path::Path) -> Self {
        Self { buckets: Some(buckets::Buckets::open(folder)), ..self }
    }

    /// The same lake, for a writer whose files are to have this encryption, unless it has chosen one already.
    pub fn encrypting(&self, encryption: Option<&Encryption>) -> Self {
        Self { encryption: self.encryption.as_ref().or(encryption).cloned(), ..self.clone() }
    }

    /// What a file that replaces these should have: the encryption of the newest.
    pub fn encryption_of<'a>(
        &self,
        folder: &Folder<'_>,
        files: impl Iterator<Item = &'a File>,
    ) -> io::Result<Option<Encryption>> {
        let Some(newest) = files.max_by_key(|it| it.modified_at) else { return Ok(None) };
        let location = folder.resolve(newest)?;
        if location.path().is_some() || folder.permit.encryption().check().is_err() {
            return Ok(None);
        }
        let headers = self.storage().encryption_headers(&location)?;
        encryption::of_headers(|name| headers.get(name).map(String::as_str))
            .map_err(io::Error::other)
    }

    fn storage(&self) -> &dyn storage::Storage {
        self.buckets.as_ref().map_or(&self.store, |own| own)
    }

    /// A folder that does not exist is empty, as it is in S3. If the permit's own location is empty, it may be one file.
    pub fn list(&self, folder: &Folder<'_>) -> io::Result<Listing> {
        let mut listing = match folder.location.path() {
            Some(path) => disk::list(folder, path)?,
            None if let Some(known) =
                self.prelisted.as_ref().and_then(|it| it.get(&folder.location)) =>
            {
                known
            }
            None => self.storage().list(&folder.location)?,
        };
        let is_empty =
            listing.files.is_empty() && listing.folders.is_empty() && listing.archived.is_empty();
        if is_empty && folder.is_of_permit() {
            listing.files.extend(self.own_object(folder)?);
        }
        listing.files.retain(|file| {
            // Only a permit with exclusions can refuse a plain file.
            let is_allowed =
                file.is_link || !folder.permit.has_exclusions() || folder.resolve(file).is_ok();
            listing.unusable.extend(
                (!is_allowed).then(|| (file.name.clone(), "the caller has no rights on it")),
            );
            is_allowed
        });
        listing.files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        listing.folders.sort_unstable();
        listing.unusable.sort_unstable();
        Ok(listing)
    }

    /// In S3, the object that has the folder's own name. It is a file without a name.
    pub fn own_object(&self, Folder { location, .. }: &Folder<'_>) -> io::Result<Option<File>> {
        let can_be_key =
            location.path().is_none() && location.depth() > 1 && !location.name().is_empty();
        if can_be_key { self.storage().own_object(location) } else { Ok(None) }
    }

    /// Hidden files count too, and empty ones do not.
    pub fn has_files(&self, permit: &Permit) -> io::Result<bool> {
        let mut pending = vec![Folder::of(permit)];
        while let Some(folder) = pending.pop() {
            let listing = self.list(&folder)?;
            if !listing.unusable.is_empty()
                || !listing.archived.is_empty()
                || listing.files.iter().any(|it| it.size > 0)
            {
                return Ok(true);
            }
            for name in &listing.folders {
                pending.push(folder.child(name).map_err(io::Error::other)?);
            }
        }
        Ok(false)
    }

    pub fn open(&self, folder: &Folder<'_>, file: &File) -> io::Result<Box<dyn Source>> {
        let location = folder.resolve(file)?;
        Ok(match location.path() {
            Some(path) => Box::new(disk::open(path, file.size)?),
            None => self.storage().open(&location, file.size)?,
        })
    }
}
