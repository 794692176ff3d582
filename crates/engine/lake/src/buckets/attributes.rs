//! An object's ETag and headers. They are an extended attribute of its file, so one rename publishes both.

use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;

use lakebinder_model::{Properties, Timestamp};
use rustix::fs::{XattrFlags, fgetxattr, fsetxattr};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::encryption;
use crate::objects::{Object, ObjectError, Outcome};

const NAME: &str = "user.lakebinder";
/// What ext4 has room for.
const MAX_BYTES: usize = 4000;

/// Part of the stored format.
#[derive(Serialize, Deserialize)]
struct Attributes {
    etag: String,
    headers: Properties,
    /// The file's size and modification time in seconds, which differ once another program has changed it.
    of: (u64, i64),
}

/// Returns the ETag that readers will see.
pub(super) fn write(file: &File, etag: String, headers: Properties) -> Outcome<String> {
    let metadata = file.metadata()?;
    let attributes = Attributes { etag, headers, of: (metadata.len(), metadata.mtime()) };
    let text = serde_json::to_vec(&attributes).map_err(std::io::Error::other)?;
    if text.len() > MAX_BYTES {
        return Err(too_large());
    }
    let is_dispensable = |name: &String| {
        name == "content-type" || name.starts_with("x-amz-checksum-") || encryption::is_header(name)
    };
    match fsetxattr(file, NAME, &text, XattrFlags::empty()) {
        Ok(()) => Ok(attributes.etag),
        Err(Errno::NOTSUP) if attributes.headers.keys().all(is_dispensable) => {
            Ok(derived_etag(&metadata))
        }
        Err(Errno::NOTSUP) => Err(ObjectError::new(
            "NotImplemented",
            "An object's metadata, tags and storage class cannot be kept: the data folder's file system has no extended attributes.",
        )),
        Err(error) => Err(std::io::Error::from(error).into()),
    }
}

/// Checks the size of the headers early, so that an upload is refused before its parts are sent.
pub(super) fn check_fit(headers: &Properties) -> Outcome<()> {
    const ROOM_FOR_THE_REST: usize = 250;
    let bytes = serde_json::to_vec(headers).map_err(std::io::Error::other)?.len();
    if bytes + ROOM_FOR_THE_REST > MAX_BYTES { Err(too_large()) } else { Ok(()) }
}

fn too_large() -> ObjectError {
    ObjectError::new(
        "MetadataTooLarge",
        "The object's headers, metadata and tags take over 3,750 bytes.",
    )
}

pub(super) fn read(file: &File, metadata: &Metadata) -> Object {
    let mut buffer = [0; MAX_BYTES];
    let stored = fgetxattr(file, NAME, &mut buffer).ok();
    let stored =
        stored.and_then(|length| serde_json::from_slice::<Attributes>(&buffer[..length]).ok());
    let (etag, headers) = match stored.filter(|it| it.of == (metadata.len(), metadata.mtime())) {
        Some(Attributes { etag, headers, .. }) => (etag, headers),
        None => (derived_etag(metadata), Properties::new()),
    };
    Object {
        size: metadata.len(),
        etag,
        modified_at: Timestamp(metadata.mtime().saturating_mul(1000)),
        headers,
    }
}

/// Has the form of a multipart ETag, so that no client mistakes it for an MD5.
pub(super) fn derived_etag(metadata: &Metadata) -> String {
    let nanos = metadata.mtime().wrapping_mul(1_000_000_000).wrapping_add(metadata.mtime_nsec());
    format!("{nanos:016x}{:016x}-1", metadata.ino() ^ metadata.len().rotate_left(32))
}
