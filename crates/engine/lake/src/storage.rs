//! What the server's own work needs of whatever is behind `s3://`.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use lakebinder_formats::Source;
use lakebinder_model::{Location, Properties};

use crate::{File, FileAccess, Listing};

/// The last segment of the location of a key that ends in `/`.
pub(crate) const FOLDER_MARKER: &str = ".lakebinder-folder";

pub(crate) trait Storage {
    fn list(&self, location: &Location) -> io::Result<Listing>;

    /// The object whose key is the location without its closing slash, as a file without a name.
    fn own_object(&self, location: &Location) -> io::Result<Option<File>>;

    fn open(&self, location: &Location, size: u64) -> io::Result<Box<dyn Source>>;

    fn access(
        &self,
        location: &Location,
        etag: Option<String>,
        lifetime: Duration,
    ) -> io::Result<FileAccess>;

    /// `check_size` may refuse it before its content is fetched.
    fn read(
        &self,
        location: &Location,
        check_size: &dyn Fn(u64) -> io::Result<()>,
    ) -> io::Result<Vec<u8>>;

    /// Bytes that wait to be sent go to a file in `spool`, or else stay in memory.
    fn create(
        &self,
        location: &Location,
        encryption_headers: Properties,
        spool: Option<&Path>,
    ) -> io::Result<Box<dyn NewObject>>;

    fn encryption_headers(&self, location: &Location) -> io::Result<Properties>;

    /// Every object under a location, at any depth, including the location's own folder marker.
    fn objects_under(&self, location: &Location) -> io::Result<Vec<Location>>;

    /// Within one bucket, and with the same encryption. False if there is no such object.
    fn copy(&self, from: &Location, to: &Location) -> io::Result<bool>;

    /// Tries all, and gives the first failure.
    fn delete_all(&self, locations: &[Location]) -> io::Result<()>;
}

pub(crate) fn bucket_and_key(location: &Location) -> (&str, &str) {
    let (bucket, prefix) = location.bucket_and_prefix().unwrap_or_default();
    let key = prefix.strip_suffix('/').unwrap_or(prefix);
    (bucket, key.strip_suffix(FOLDER_MARKER).filter(|it| it.ends_with('/')).unwrap_or(key))
}

/// An object that is being written. If it is dropped unfinished, nothing is left behind.
pub(crate) trait NewObject: Write + Send {
    /// Does all the work that is possible before the object becomes visible.
    fn prepare(&mut self) -> io::Result<()>;

    fn finish(self: Box<Self>) -> io::Result<()>;
}
