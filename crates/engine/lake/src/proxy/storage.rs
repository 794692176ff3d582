//! The store, as the server's own work uses it. Keys are taken exactly, with their empty segments.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind, Read, Seek};
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::{HeaderMap, Method};
use lakebinder_formats::Source;
use lakebinder_model::{Location, Properties};
use lakebinder_sigv4::RESERVED_IN_PATH;
use percent_encoding::utf8_percent_encode;
use tempfile::SpooledTempFile;

use super::exchange::{Call, Proxy, parse, unreachable};
use super::listing::RESTORED;
use super::{MAX_CONCURRENT_DELETES, completion, content_range, header, object_of, unquoted};
use crate::objects::{Entry, Object, ObjectError, Outcome, STORAGE_CLASS};
use crate::prelisting::Prelisted;
use crate::storage::{FOLDER_MARKER, NewObject, Storage, bucket_and_key};
use crate::xml::{CompletedUpload, StartedUpload};
use crate::{File, FileAccess, Listing, Tags, encryption};

const PART_BYTES: usize = 8 << 20;
/// A larger object is copied in parts of this size, so that no request is long, or over S3's limit of 5 GB.
const COPY_PART_BYTES: u64 = 256 << 20;
const MAX_CONCURRENT_RANGES: usize = 8;
const MAX_PARTS: u64 = 10_000;
const UNSPOOLED_BYTES: usize = 16 << 10;
pub(super) const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_times(4)
    .with_jitter();
/// For one attempt. A copy or a large read is given longer.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(30);
const LONG_ATTEMPT_TIMEOUT: Duration = Duration::from_secs(300);

struct OpenObject {
    store: Proxy,
    get: Call,
    size: u64,
}

/// An object on its way in. A small one takes a single request.
struct Parts {
    store: Proxy,
    location: Location,
    headers: Properties,
    unsent: SpooledTempFile,
    unsent_bytes: usize,
    upload: Option<String>,
    sent: Vec<(u32, String)>,
}

fn call(method: Method, location: &Location) -> Call {
    let (bucket, key) = bucket_and_key(location);
    Call::at(method, bucket, key)
}

fn as_io_error(error: ObjectError) -> io::Error {
    let kind = match (&*error.code, error.refusal.as_ref().map(|it| it.0)) {
        ("NoSuchKey", _) => ErrorKind::NotFound,
        (_, Some(400)) => ErrorKind::InvalidInput,
        (_, Some(401 | 403)) => ErrorKind::PermissionDenied,
        _ => ErrorKind::Other,
    };
    let store_message = error.refusal.map(|it| it.1).filter(|it| !it.is_empty());
    io::Error::new(kind, store_message.or(error.cause).unwrap_or(error.message))
}

fn file(name: &str, object: &Object) -> File {
    let mut hasher = DefaultHasher::new();
    (&object.etag, object.modified_at.0 / 1000).hash(&mut hasher);
    let Object { size, modified_at, .. } = *object;
    let etag = Some(object.etag.clone()).filter(|it| !it.is_empty());
    File {
        name: name.to_owned(),
        size,
        fingerprint: hasher.finish(),
        modified_at,
        is_link: false,
        etag,
    }
}

fn add_entry(listing: &mut Listing, name: &str, entry: Entry) {
    match (name.strip_suffix('/'), entry) {
        (Some(folder), _) => listing.folders.push(folder.to_owned()),
        (None, Entry::Object(_, object)) if !name.is_empty() && is_archived(&object) => {
            listing.archived.push(name.to_owned())
        }
        (None, Entry::Object(_, object)) if !name.is_empty() => {
            listing.files.push(file(name, &object))
        }
        // Consoles make a folder as an empty object of its own name.
        (None, _) => {}
    }
}

pub(super) fn is_transient(error: &ObjectError) -> bool {
    match &error.refusal {
        Some((status, _)) => *status >= 500 || *status == 429,
        None => error.code == "ServiceUnavailable",
    }
}

fn is_archived(Object { headers, .. }: &Object) -> bool {
    headers.get(STORAGE_CLASS).is_some_and(|it| matches!(it.as_str(), "GLACIER" | "DEEP_ARCHIVE"))
        && !headers.contains_key(RESTORED)
}

async fn retrying<T>(timeout: Duration, attempt: impl AsyncFn() -> Outcome<T>) -> io::Result<T> {
    // An attempt that took too long is not repeated.
    let timed = || async {
        tokio::time::timeout(timeout, attempt())
            .await
            .map_or_else(|late| Ok(Err(late)), |it| it.map(Ok))
    };
    let outcome = timed.retry(BACKOFF).when(is_transient).await;
    outcome.and_then(|it| it.map_err(unreachable)).map_err(as_io_error)
}

impl Proxy {
    /// Reads the ranges at once. Each comes with the ETag of its reply.
    pub fn read_signed(
        &self,
        url: &str,
        size: u64,
        ranges: &[Range<u64>],
    ) -> io::Result<Vec<(String, Bytes)>> {
        if ranges.is_empty() {
            return Ok(Vec::new());
        }
        let get = Call::signed(url);
        let each = stream::iter(ranges).map(|it| self.read_range(&get, size, it.clone()));
        self.s3.runtime()?.block_on(each.buffered(MAX_CONCURRENT_RANGES).try_collect())
    }

    /// The range is not empty, and `size` is what the listing said.
    async fn read_range(
        &self,
        get: &Call,
        size: u64,
        range: Range<u64>,
    ) -> io::Result<(String, Bytes)> {
        let wanted = ("range".to_owned(), format!("bytes={}-{}", range.start, range.end - 1));
        let (get, length) = (get.clone().headers([wanted]), range.end - range.start);
        let timeout = LONG_ATTEMPT_TIMEOUT.min(ATTEMPT_TIMEOUT * (1 + (length >> 24) as u32));
        let (told, etag, bytes) = retrying(timeout, async || {
            let reply = self.send(get.clone()).await?;
            let size = content_range(header(reply.headers(), "content-range")).map(|it| it.1);
            let etag = unquoted(header(reply.headers(), "etag").trim_start_matches("W/"));
            Ok((size, etag, reply.bytes().await.map_err(unreachable)?))
        })
        .await?;
        if told.unwrap_or(bytes.len() as u64) != size {
            Err(crate::changed_since_listing())
        } else if bytes.len() as u64 == length {
            Ok((etag, bytes))
        } else {
            Err(ErrorKind::UnexpectedEof.into())
        }
    }

    /// Every folder under a location. `None` if that takes more than `max_pages`.
    pub(crate) fn list_tree(
        &self,
        top: &Location,
        max_pages: usize,
    ) -> io::Result<Option<Prelisted>> {
        let (entries, is_whole) = self.entries(top, None, max_pages)?;
        let mut all = Prelisted::default();
        for (key, entry) in entries.into_iter().filter(|_| is_whole) {
            add_entry(all.folder_of(top, &key), key.rsplit('/').next().unwrap_or_default(), entry);
        }
        Ok(is_whole.then_some(all))
    }

    fn wait<T>(&self, timeout: Duration, attempt: impl AsyncFn() -> Outcome<T>) -> io::Result<T> {
        self.s3.runtime()?.block_on(retrying(timeout, attempt))
    }

    /// Returns each entry with its key relative to the location, and whether those are all.
    fn entries(
        &self,
        location: &Location,
        delimiter: Option<&str>,
        max_pages: usize,
    ) -> io::Result<(Vec<(String, Entry)>, bool)> {
        let (bucket, prefix) = location.bucket_and_prefix().unwrap_or_default();
        let (mut all, mut token) = (Vec::new(), None);
        for _ in 0..max_pages {
            let optional = [("delimiter", delimiter), ("continuation-token", token.as_deref())];
            let page = Call::in_bucket(bucket)
                .query([("list-type", "2"), ("encoding-type", "url"), ("prefix", prefix)])
                .query(optional.into_iter().filter_map(|(name, value)| Some((name, value?))));
            let page =
                page.headers([("x-amz-optional-object-attributes".into(), "RestoreStatus".into())]);
            let (page, next) =
                self.wait(ATTEMPT_TIMEOUT, async || self.fetch_page(page.clone()).await)?;
            let inside = |it: Entry| Some((it.key().strip_prefix(prefix)?.to_owned(), it));
            all.extend(page.entries.into_iter().filter_map(inside));
            if !page.has_more {
                return Ok((all, true));
            }
            let next = next.filter(|it| Some(it) != token.as_ref());
            token =
                Some(next.ok_or_else(|| io::Error::other("the store's listing does not advance"))?);
        }
        Ok((all, false))
    }
}

impl Proxy {
    fn copy_object(&self, from: &Location, to: &Location) -> io::Result<()> {
        let (bucket, key) = bucket_and_key(from);
        let source = (
            "x-amz-copy-source".to_owned(),
            format!("/{bucket}/{}", utf8_percent_encode(key, RESERVED_IN_PATH)),
        );
        let head =
            self.wait(ATTEMPT_TIMEOUT, async || self.send(call(Method::HEAD, from)).await)?;
        let Object { size, etag, mut headers, .. } = object_of(head.headers());
        if size <= COPY_PART_BYTES {
            let copy = call(Method::PUT, to)
                .headers([source])
                .headers(encryption::headers_among(&headers));
            return self
                .wait(LONG_ATTEMPT_TIMEOUT, async || self.document(copy.clone()).await)
                .map(drop);
        }
        headers.remove(Tags::COUNT_HEADER);
        let (mut parts, step) =
            (Parts::new(self, to, headers, None), COPY_PART_BYTES.max(size.div_ceil(MAX_PARTS)));
        for start in (0..size).step_by(step as usize) {
            let range = (
                "x-amz-copy-source-range".into(),
                format!("bytes={start}-{}", size.min(start + step) - 1),
            );
            let part = parts.next_part()?.headers([
                source.clone(),
                range,
                ("x-amz-copy-source-if-match".into(), format!("\"{etag}\"")),
            ]);
            let copied: CompletedUpload = self
                .wait(LONG_ATTEMPT_TIMEOUT, async || parse(&self.document(part.clone()).await?))?;
            parts.sent.push((parts.sent.len() as u32 + 1, unquoted(&copied.e_tag)));
        }
        Box::new(parts).finish()
    }
}

impl Storage for Proxy {
    fn list(&self, location: &Location) -> io::Result<Listing> {
        let mut listing = Listing::default();
        for (name, entry) in self.entries(location, Some("/"), usize::MAX)?.0 {
            add_entry(&mut listing, &name, entry);
        }
        Ok(listing)
    }

    fn own_object(&self, location: &Location) -> io::Result<Option<File>> {
        match self.wait(ATTEMPT_TIMEOUT, async || self.send(call(Method::HEAD, location)).await) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            reply => Ok(Some(file("", &object_of(reply?.headers())))),
        }
    }

    fn open(&self, location: &Location, size: u64) -> io::Result<Box<dyn Source>> {
        Ok(Box::new(OpenObject { store: self.clone(), get: call(Method::GET, location), size }))
    }

    fn access(
        &self,
        location: &Location,
        listed_etag: Option<String>,
        lifetime: Duration,
    ) -> io::Result<FileAccess> {
        let url = self.signed_url(call(Method::GET, location), lifetime)?;
        Ok(FileAccess::SignedUrl { url, listed_etag, read_etag: Default::default() })
    }

    fn read(
        &self,
        location: &Location,
        check_size: &dyn Fn(u64) -> io::Result<()>,
    ) -> io::Result<Vec<u8>> {
        self.wait(LONG_ATTEMPT_TIMEOUT, async || {
            let reply = self.send(call(Method::GET, location)).await?;
            match check_size(object_of(reply.headers()).size) {
                Ok(()) => Ok(Ok(reply.bytes().await.map_err(unreachable)?.into())),
                Err(refusal) => Ok(Err(refusal)),
            }
        })?
    }

    fn encryption_headers(&self, location: &Location) -> io::Result<Properties> {
        let head = async || self.send(call(Method::HEAD, location)).await;
        Ok(encryption::headers_among(
            &object_of(self.wait(ATTEMPT_TIMEOUT, head)?.headers()).headers,
        ))
    }

    fn create(
        &self,
        location: &Location,
        encryption_headers: Properties,
        spool: Option<&Path>,
    ) -> io::Result<Box<dyn NewObject>> {
        Ok(Box::new(Parts::new(self, location, encryption_headers, spool)))
    }

    fn objects_under(&self, location: &Location) -> io::Result<Vec<Location>> {
        let to_location = |(key, _): (String, Entry)| {
            let key = if key.is_empty() || key.ends_with('/') { key + FOLDER_MARKER } else { key };
            key.split('/').try_fold(location.clone(), |at, name| at.child(name))
        };
        Ok(self
            .entries(location, None, usize::MAX)?
            .0
            .into_iter()
            .filter_map(to_location)
            .collect())
    }

    fn copy(&self, from: &Location, to: &Location) -> io::Result<bool> {
        let copied = match from.name() {
            FOLDER_MARKER => self
                .wait(ATTEMPT_TIMEOUT, async || self.send(call(Method::PUT, to)).await)
                .map(drop),
            _ => self.copy_object(from, to),
        };
        match copied {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }

    fn delete_all(&self, locations: &[Location]) -> io::Result<()> {
        if locations.is_empty() {
            return Ok(());
        }
        let delete = async |location| match retrying(ATTEMPT_TIMEOUT, async || {
            self.send(call(Method::DELETE, location)).await
        })
        .await
        {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        };
        // A store that keeps folders as such removes one only when it is empty.
        let (markers, objects): (Vec<_>, Vec<_>) =
            locations.iter().partition(|it| it.name() == FOLDER_MARKER);
        let objects = stream::iter(objects).map(delete).buffer_unordered(MAX_CONCURRENT_DELETES);
        let markers = stream::iter(markers.into_iter().rev()).then(delete);
        self.s3
            .runtime()?
            .block_on(objects.chain(markers).collect::<Vec<_>>())
            .into_iter()
            .collect()
    }
}

impl Source for OpenObject {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        if range.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self
            .store
            .s3
            .runtime()?
            .block_on(self.store.read_range(&self.get, self.size, range))?
            .1
            .into())
    }
}

impl io::Write for Parts {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // Some stores want all parts but the last to be of one size.
        if self.unsent_bytes == PART_BYTES {
            self.send_part()?;
        }
        let taken = self.unsent.write(&bytes[..bytes.len().min(PART_BYTES - self.unsent_bytes)])?;
        self.unsent_bytes += taken;
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Parts {
    fn new(store: &Proxy, location: &Location, headers: Properties, spool: Option<&Path>) -> Self {
        let unsent = match spool {
            Some(folder) => SpooledTempFile::new_in(UNSPOOLED_BYTES, folder),
            None => SpooledTempFile::new(PART_BYTES),
        };
        Self {
            store: store.clone(),
            location: location.clone(),
            headers,
            unsent,
            unsent_bytes: 0,
            upload: None,
            sent: Vec::new(),
        }
    }

    fn take_unsent(&mut self) -> io::Result<Bytes> {
        let mut bytes = vec![0; std::mem::take(&mut self.unsent_bytes)];
        self.unsent.rewind()?;
        self.unsent.read_exact(&mut bytes)?;
        self.unsent.rewind().map(|()| bytes.into())
    }

    /// Some stores pass over headers that they do not know.
    fn check_encrypted(&self, reply: &HeaderMap) -> io::Result<()> {
        if !self.headers.contains_key(encryption::ALGORITHM)
            || reply.contains_key(encryption::ALGORITHM)
            || self.store.encryption_headers(&self.location)?.contains_key(encryption::ALGORITHM)
        {
            return Ok(());
        }
        Err(io::Error::other("the store has not encrypted it as it was asked to"))
    }

    /// Starts the upload, if this is its first part.
    fn next_part(&mut self) -> io::Result<Call> {
        let Self { store, location, .. } = self;
        let id = match &mut self.upload {
            Some(id) => id,
            none => {
                let start = call(Method::POST, location)
                    .query([("uploads", "")])
                    .headers(self.headers.clone());
                let started: StartedUpload = store
                    .wait(ATTEMPT_TIMEOUT, async || parse(&store.document(start.clone()).await?))?;
                none.insert(started.upload_id)
            }
        };
        Ok(call(Method::PUT, location)
            .query([("uploadId", id.as_str()), ("partNumber", &(self.sent.len() + 1).to_string())]))
    }

    fn send_part(&mut self) -> io::Result<()> {
        let part = self.next_part()?.body(self.take_unsent()?);
        let reply =
            self.store.wait(LONG_ATTEMPT_TIMEOUT, async || self.store.send(part.clone()).await)?;
        self.sent.push((self.sent.len() as u32 + 1, unquoted(header(reply.headers(), "etag"))));
        Ok(())
    }
}

impl NewObject for Parts {
    fn prepare(&mut self) -> io::Result<()> {
        if self.upload.is_some() && self.unsent_bytes > 0 { self.send_part() } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.prepare()?;
        let last = match &self.upload {
            Some(id) => call(Method::POST, &self.location)
                .query([("uploadId", id.as_str())])
                .body(completion(&self.sent)),
            None => call(Method::PUT, &self.location)
                .headers(self.headers.clone())
                .body(self.take_unsent()?),
        };
        let send = async || self.store.headers_and_document(last.clone()).await;
        let (headers, _) = self.store.wait(LONG_ATTEMPT_TIMEOUT, send)?;
        self.upload = None;
        self.check_encrypted(&headers).inspect_err(|_| {
            let _ = self.store.delete_all(std::slice::from_ref(&self.location));
        })
    }
}

impl Drop for Parts {
    fn drop(&mut self) {
        // If this fails, only the bucket's rule for incomplete uploads can remove the parts.
        if let Some(id) = &self.upload {
            let abort = call(Method::DELETE, &self.location).query([("uploadId", id.as_str())]);
            let _ = self.store.wait(ATTEMPT_TIMEOUT, async || self.store.send(abort.clone()).await);
        }
    }
}
