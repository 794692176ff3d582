//! Multipart uploads. Each is a folder under `.uploads`.
//!
//! Most clients send parts of one size. Those are written straight to their offsets in one file, `data`, which then
//! only has to be renamed. Any other part has a file of its own, and the object is made by copying.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use lakebinder_model::{ObjectName, Properties, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Buckets, attributes, is_not_found, sync_folder};
use crate::disk::make_durable_folders;
use crate::objects::{Expected, ObjectError, OpenUpload, Outcome, Part, etag_of_parts};

const UPLOADS: &str = ".uploads";
const DESCRIPTION: &str = "upload.json";
const DATA: &str = "data";
/// One line for each part that was acknowledged. The last line for a part number wins.
const LOG: &str = "parts.jsonl";
/// A link whose target is the size of the parts in `data`. Unlike a file, it is made in one step.
const STRIDE: &str = "stride";
/// These two are S3's own limits.
const MIN_PART_BYTES: u64 = 5 << 20;
const MAX_OBJECT_BYTES: u64 = 5 << 40;
const UPLOAD_IDLE_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

#[derive(Serialize, Deserialize)]
struct Description {
    bucket: String,
    key: String,
    headers: Properties,
    started_millis: i64,
}

#[derive(Serialize, Deserialize)]
struct StoredPart {
    part: Part,
    file: String,
    offset: u64,
}

pub(super) struct Upload {
    buckets: Buckets,
    folder: PathBuf,
    description: Description,
}

/// Where a part is being written.
pub(super) struct Slot {
    pub file: Arc<File>,
    pub offset: u64,
    name: String,
}

fn no_such_upload() -> ObjectError {
    ObjectError::new(
        "NoSuchUpload",
        "The upload does not exist. It may have been completed, aborted, or idle for a day.",
    )
}

/// An upload can end while a call on it is under way.
fn upload_error(error: io::Error) -> ObjectError {
    if is_not_found(&error) { no_such_upload() } else { error.into() }
}

fn new_name() -> String {
    format!("{:032x}", fastrand::u128(..))
}

fn describe(folder: &Path) -> io::Result<Description> {
    serde_json::from_slice(&fs::read(folder.join(DESCRIPTION))?)
        .map_err(|_| ErrorKind::NotFound.into())
}

impl Buckets {
    pub(super) fn new_upload(&self, name: &ObjectName, headers: Properties) -> Outcome<String> {
        self.file_of(name.bucket(), name.key())?;
        attributes::check_fit(&headers)?;
        let (bucket, key) = (name.bucket().to_owned(), name.key().to_owned());
        let description =
            Description { bucket, key, headers, started_millis: Timestamp::this_second().0 };
        let id = new_name();
        let folder = self.folder.join(UPLOADS).join(&id);
        make_durable_folders(&folder)?;
        [DATA, LOG].iter().try_for_each(|name| File::create_new(folder.join(name)).map(drop))?;
        let mut file = File::create_new(folder.join(DESCRIPTION))?;
        file.write_all(&serde_json::to_vec(&description).map_err(io::Error::other)?)?;
        file.sync_all().and_then(|()| sync_folder(&folder))?;
        Ok(id)
    }

    pub(super) fn upload(&self, name: &ObjectName, id: &str) -> Outcome<Upload> {
        if id.len() != 32 || !id.bytes().all(|it| it.is_ascii_hexdigit()) {
            return Err(no_such_upload());
        }
        let folder = self.folder.join(UPLOADS).join(id);
        let description = describe(&folder).map_err(upload_error)?;
        let is_own = description.bucket == name.bucket() && description.key == name.key();
        is_own
            .then(|| Upload { buckets: self.clone(), folder, description })
            .ok_or_else(no_such_upload)
    }

    fn upload_folders(&self) -> io::Result<Vec<fs::DirEntry>> {
        match fs::read_dir(self.folder.join(UPLOADS)) {
            Err(error) if is_not_found(&error) => Ok(Vec::new()),
            entries => entries?.collect(),
        }
    }

    pub(super) fn open_uploads(&self, bucket: &str) -> io::Result<Vec<OpenUpload>> {
        let open = |entry: fs::DirEntry| {
            let it = describe(&entry.path()).ok().filter(|it| it.bucket == bucket)?;
            Some(OpenUpload {
                key: it.key,
                id: entry.file_name().into_string().ok()?,
                started_at: Timestamp(it.started_millis),
            })
        };
        Ok(self.upload_folders()?.into_iter().filter_map(open).collect())
    }

    pub(super) fn discard_uploads(
        &self,
        bucket: &str,
        is_unwanted: impl Fn(&OpenUpload) -> bool,
    ) -> io::Result<()> {
        let mut unwanted = self.open_uploads(bucket)?.into_iter().filter(is_unwanted);
        unwanted.try_for_each(|it| self.discard(&self.folder.join(UPLOADS).join(it.id)))
    }

    /// Removes idle uploads. Each part that arrives updates the modification time of its upload's folder.
    pub(super) fn sweep_uploads(&self) -> io::Result<()> {
        for entry in self.upload_folders()? {
            let idle = entry
                .metadata()
                .and_then(|it| it.modified())
                .map(|it| it.elapsed().unwrap_or_default());
            if idle.is_ok_and(|it| it > UPLOAD_IDLE_TIMEOUT) {
                self.discard(&entry.path())?;
            }
        }
        Ok(())
    }

    /// Renames the folder first, so that no part can be added while it is being removed.
    fn discard(&self, upload: &Path) -> io::Result<()> {
        let trash = self.staging()?.join(new_name());
        match fs::rename(upload, &trash) {
            Err(error) if is_not_found(&error) => Ok(()),
            moved => moved.and_then(|()| fs::remove_dir_all(trash)),
        }
    }
}

impl Upload {
    pub fn encryption(&self) -> Properties {
        crate::encryption::headers_among(&self.description.headers)
    }

    pub fn slot(&self, number: u32, size: u64) -> Outcome<Slot> {
        if let Some(slot) = self.slot_in_data(number, size).map_err(upload_error)? {
            return Ok(slot);
        }
        let name = new_name();
        Ok(Slot {
            file: File::create_new(self.folder.join(&name)).map_err(upload_error)?.into(),
            offset: 0,
            name,
        })
    }

    /// Only for the first try of a part, so that one which was acknowledged is never written over.
    fn slot_in_data(&self, number: u32, size: u64) -> io::Result<Option<Slot>> {
        let is_new = |made: io::Result<()>| match made {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            made => made.map(|()| true),
        };
        let link = self.folder.join(STRIDE);
        if size >= MIN_PART_BYTES || number == 1 {
            is_new(std::os::unix::fs::symlink(size.to_string(), &link))?;
        }
        let stride = fs::read_link(link).ok().and_then(|it| it.to_str()?.parse::<u64>().ok());
        let offset = stride.filter(|it| size <= *it).map(|it| it * u64::from(number - 1));
        let Some(offset) = offset.filter(|it| *it < MAX_OBJECT_BYTES) else { return Ok(None) };
        if !is_new(File::create_new(self.folder.join(format!("{number}.taken"))).map(drop))? {
            return Ok(None);
        }
        let file = self.data()?;
        // While this lock is held, `data` cannot be renamed to the object. That may just have happened, so check that
        // it is still there.
        file.lock_shared()?;
        self.folder.join(DATA).metadata()?;
        Ok(Some(Slot { file: file.into(), offset, name: DATA.into() }))
    }

    fn data(&self) -> io::Result<File> {
        OpenOptions::new().read(true).write(true).open(self.folder.join(DATA))
    }

    /// Makes a part that has been written durable.
    pub fn keep(&self, slot: Slot, part: Part) -> Outcome<()> {
        slot.file.sync_data().and_then(|()| sync_folder(&self.folder)).map_err(upload_error)?;
        let stored = StoredPart { part, file: slot.name, offset: slot.offset };
        // The newline comes first, so that a line torn by a crash does not corrupt the next.
        let line = format!("\n{}", serde_json::to_string(&stored).map_err(io::Error::other)?);
        let mut log =
            OpenOptions::new().append(true).open(self.folder.join(LOG)).map_err(upload_error)?;
        Ok(log.write_all(line.as_bytes()).and_then(|()| log.sync_data())?)
    }

    fn stored_parts(&self) -> Outcome<BTreeMap<u32, StoredPart>> {
        let log = fs::read(self.folder.join(LOG)).map_err(upload_error)?;
        let lines = log
            .split(|it| *it == b'\n')
            .filter_map(|it| serde_json::from_slice::<StoredPart>(it).ok());
        Ok(lines.map(|it| (it.part.number, it)).collect())
    }

    pub fn parts(&self) -> Outcome<Vec<Part>> {
        Ok(self.stored_parts()?.into_values().map(|it| it.part).collect())
    }

    fn chosen_parts(&self, wanted: &[(u32, String)]) -> Outcome<Vec<StoredPart>> {
        let (mut stored, mut chosen) = (self.stored_parts()?, Vec::new());
        for (number, etag) in wanted {
            let unknown = || {
                ObjectError::new(
                    "InvalidPart",
                    format!("Part {number} was not uploaded, or has another ETag."),
                )
            };
            let found =
                stored.remove(number).filter(|it| it.part.etag == *etag).ok_or_else(unknown)?;
            if found.part.size < MIN_PART_BYTES && chosen.len() + 1 < wanted.len() {
                return Err(ObjectError::new(
                    "EntityTooSmall",
                    format!("Part {number} is under 5 MiB, and is not the last."),
                ));
            }
            chosen.push(found);
        }
        Ok(chosen)
    }

    pub fn complete(
        self,
        name: &ObjectName,
        wanted: &[(u32, String)],
        expected: &Expected,
    ) -> Outcome<String> {
        let _ending = self.hold()?;
        let target = self.buckets.target(name.bucket(), name.key())?;
        let parts = self.chosen_parts(wanted)?;
        let etag = etag_of_parts(wanted);
        let finish = |file: &File, staged: &Path| {
            let etag = attributes::write(file, etag.clone(), self.description.headers.clone())?;
            file.sync_all()?;
            self.buckets.publish(staged, &target, expected).map(|()| etag)
        };
        let data = self.data().map_err(upload_error)?;
        let end = parts.iter().try_fold(0, |end, it| {
            (it.file == DATA && it.offset == end).then_some(end + it.part.size)
        });
        let etag = if end.is_some()
            && data.try_lock().is_ok()
            && end == Some(self.folder.join(DATA).metadata().map_err(upload_error)?.len())
        {
            finish(&data, &self.folder.join(DATA))?
        } else {
            let mut staged = self.buckets.stage()?;
            parts
                .iter()
                .try_for_each(|it| self.append(it, staged.as_file_mut()))
                .map_err(upload_error)?;
            finish(staged.as_file(), staged.path())?
        };
        if let Err(error) = self.buckets.discard(&self.folder) {
            tracing::warn!(cause = %error, "the parts of a completed upload are left for the sweep");
        }
        Ok(etag)
    }

    fn append(&self, stored: &StoredPart, object: &mut File) -> io::Result<()> {
        let mut source = File::open(self.folder.join(&stored.file))?;
        source.seek(SeekFrom::Start(stored.offset))?;
        let copied = io::copy(&mut source.take(stored.part.size), object)?;
        (copied == stored.part.size).then_some(()).ok_or(ErrorKind::UnexpectedEof.into())
    }

    /// Until it is dropped, nothing else completes or aborts the upload.
    fn hold(&self) -> Outcome<File> {
        let path = self.folder.join(DESCRIPTION);
        let file = File::open(&path).map_err(upload_error)?;
        file.lock()?;
        path.metadata().map(|_| file).map_err(upload_error)
    }

    pub fn abort(self) -> Outcome<()> {
        let _ending = self.hold()?;
        Ok(self.buckets.discard(&self.folder)?)
    }
}
