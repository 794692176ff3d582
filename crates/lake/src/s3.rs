//! S3 and the stores that are compatible with it.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use lakebinder_formats::Source;
use lakebinder_model::{Location, Timestamp};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::runtime::Runtime;

use crate::delegation::Sts;
use crate::storage::{NewObject, Storage};
use crate::{DelegationSettings, File, Listing, S3Keys};

const PART_BYTES: usize = 8 << 20;
const DELETIONS_AT_ONCE: usize = 16;
const RETRIES: usize = 4;
const LONGEST_RETRYING: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct S3Settings {
    /// `None` is AWS itself.
    pub endpoint: Option<String>,
    pub region: String,
    pub keys: Option<S3Keys>,
    pub delegation: DelegationSettings,
}

pub(crate) struct S3 {
    pub settings: S3Settings,
    pub sts: Sts,
    buckets: Mutex<HashMap<String, Arc<AmazonS3>>>,
    /// Started by the first request, since most servers make none.
    runtime: OnceLock<io::Result<Runtime>>,
}

struct Object {
    s3: Arc<S3>,
    bucket: Arc<AmazonS3>,
    path: Path,
    size: u64,
}

/// An object on its way in. A small one takes a single request.
struct Parts {
    object: Object,
    unsent: Vec<u8>,
    upload: Option<Box<dyn MultipartUpload>>,
}

impl S3 {
    pub fn new(settings: S3Settings) -> Self {
        Self { settings, sts: Sts::default(), buckets: Mutex::default(), runtime: OnceLock::new() }
    }

    fn object(self: &Arc<Self>, location: &Location, size: u64) -> io::Result<Object> {
        self.resolve(location).map(|(bucket, path)| Object {
            s3: Arc::clone(self),
            bucket,
            path,
            size,
        })
    }

    pub fn keys(&self) -> io::Result<&S3Keys> {
        let none = "the server has no keys for S3: set LAKEBINDER_S3_ACCESS_KEY_ID and LAKEBINDER_S3_SECRET_ACCESS_KEY";
        self.settings.keys.as_ref().ok_or_else(|| io::Error::other(none))
    }

    fn resolve(&self, location: &Location) -> io::Result<(Arc<AmazonS3>, Path)> {
        let (name, prefix) =
            location.bucket_and_prefix().ok_or_else(|| io::Error::other("it is not in S3"))?;
        let mut buckets = self.buckets.lock().unwrap_or_else(PoisonError::into_inner);
        if !buckets.contains_key(name) {
            buckets.insert(name.to_owned(), self.connect(name)?.into());
        }
        Ok((
            Arc::clone(&buckets[name]),
            Path::parse(prefix)
                .map_err(|cause| io::Error::new(io::ErrorKind::InvalidInput, cause))?,
        ))
    }

    fn connect(&self, bucket: &str) -> io::Result<AmazonS3> {
        let keys = self.keys()?;
        let builder = AmazonS3Builder::new()
            .with_access_key_id(&keys.id)
            .with_secret_access_key(&keys.secret);
        let retry = RetryConfig {
            max_retries: RETRIES,
            retry_timeout: LONGEST_RETRYING,
            ..RetryConfig::default()
        };
        let builder =
            builder.with_bucket_name(bucket).with_region(&self.settings.region).with_retry(retry);
        let builder = match &self.settings.endpoint {
            Some(endpoint) => builder
                .with_endpoint(endpoint.trim_end_matches('/'))
                .with_allow_http(endpoint.starts_with("http:")),
            None => builder,
        };
        builder.build().map_err(io::Error::other)
    }

    fn wait<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
        self.runtime()?.block_on(request).map_err(|error| in_few_words(error.into()))
    }

    pub fn runtime(&self) -> io::Result<&Runtime> {
        let start = || {
            tokio::runtime::Builder::new_multi_thread()
                .worker_threads(2)
                .thread_name("s3")
                .enable_all()
                .build()
        };
        self.runtime
            .get_or_init(start)
            .as_ref()
            .map_err(|error| io::Error::other(error.to_string()))
    }
}

impl Storage for Arc<S3> {
    fn list(&self, location: &Location, may_be_object: bool) -> io::Result<Listing> {
        let (bucket, path) = self.resolve(location)?;
        let found = self.wait(bucket.list_with_delimiter(Some(&path)))?;
        let name = |path: &Path| path.filename().unwrap_or_default().to_owned();
        // Consoles make a folder as an empty object of its own name.
        let objects = found.objects.iter().filter(|object| object.location != path);
        let mut files: Vec<_> =
            objects.map(|object| file(name(&object.location), object)).collect();
        if may_be_object
            && files.is_empty()
            && found.common_prefixes.is_empty()
            && !path.as_ref().is_empty()
        {
            match self.wait(bucket.head(&path)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                object => files.push(file(String::new(), &object?)),
            }
        }
        Ok(Listing {
            files,
            folders: found.common_prefixes.iter().map(name).collect(),
            unusable: Vec::new(),
        })
    }

    fn open(&self, location: &Location, size: u64) -> io::Result<Box<dyn Source>> {
        Ok(Box::new(self.object(location, size)?))
    }

    fn create(&self, location: &Location) -> io::Result<Box<dyn NewObject>> {
        Ok(Box::new(Parts { object: self.object(location, 0)?, unsent: Vec::new(), upload: None }))
    }

    fn objects_under(&self, location: &Location) -> io::Result<Vec<Location>> {
        let (bucket, path) = self.resolve(location)?;
        let found = self.wait(bucket.list(Some(&path)).try_collect::<Vec<_>>())?;
        // Hadoop marks a folder with an empty object, which has the folder's name here.
        let inside = found.iter().filter_map(|it| it.location.prefix_match(&path));
        let named = inside.filter_map(|mut parts| {
            parts.try_fold(location.clone(), |at, part| at.child(part.as_ref()))
        });
        Ok(named.filter(|it| it != location).collect())
    }

    fn copy(&self, from: &Location, to: &Location) -> io::Result<bool> {
        let ((bucket, source), (other, target)) = (self.resolve(from)?, self.resolve(to)?);
        if !Arc::ptr_eq(&bucket, &other) {
            return Err(io::Error::other("the places are in different buckets"));
        }
        match self.wait(bucket.copy(&source, &target)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    fn read(
        &self,
        location: &Location,
        check_size: &dyn Fn(u64) -> io::Result<()>,
    ) -> io::Result<Vec<u8>> {
        let (bucket, path) = self.resolve(location)?;
        let object = self.wait(bucket.get(&path))?;
        check_size(object.meta.size)?;
        self.wait(object.bytes()).map(Vec::from)
    }

    fn delete_all(&self, locations: &[Location]) -> io::Result<()> {
        if locations.is_empty() {
            return Ok(());
        }
        let delete = async |location| {
            let (bucket, path) = self.resolve(location)?;
            bucket.delete(&path).await.map_err(|error| in_few_words(error.into()))
        };
        let outcomes = stream::iter(locations).map(delete).buffer_unordered(DELETIONS_AT_ONCE);
        self.runtime()?.block_on(outcomes.collect::<Vec<_>>()).into_iter().collect()
    }
}

impl Drop for S3 {
    fn drop(&mut self) {
        // A plain drop would block, which async code that holds the lake may not.
        if let Some(Ok(runtime)) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// A store's refusal comes as its whole reply, in which one element says why.
fn in_few_words(error: io::Error) -> io::Error {
    let text = error.to_string();
    let message = text.split_once("<Message>").and_then(|(_, rest)| rest.split_once("</Message>"));
    let kind =
        if text.contains("400 Bad Request") { io::ErrorKind::InvalidInput } else { error.kind() };
    message.map(|(why, _)| io::Error::new(kind, why)).unwrap_or(error)
}

fn file(name: String, object: &ObjectMeta) -> File {
    let mut hasher = DefaultHasher::new();
    (&object.e_tag, object.last_modified.timestamp()).hash(&mut hasher);
    let modified_at = Timestamp(object.last_modified.timestamp_millis());
    File { name, size: object.size, stamp: hasher.finish(), modified_at, is_link: false }
}

impl Source for Object {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        if range.is_empty() {
            return Ok(Vec::new());
        }
        let bytes = self.s3.wait(self.bucket.get_range(&self.path, range.clone()))?;
        if bytes.len() as u64 == range.end - range.start {
            Ok(bytes.into())
        } else {
            Err(io::ErrorKind::UnexpectedEof.into())
        }
    }
}

impl io::Write for Parts {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unsent.extend(bytes);
        // Some stores want all parts but the last to be of one size.
        while self.unsent.len() > PART_BYTES {
            let rest = self.unsent.split_off(PART_BYTES);
            self.send_part()?;
            self.unsent = rest;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Parts {
    fn send_part(&mut self) -> io::Result<()> {
        let Object { s3, bucket, path, .. } = &self.object;
        let upload = match &mut self.upload {
            Some(upload) => upload,
            none => none.insert(s3.wait(bucket.put_multipart(path))?),
        };
        s3.wait(upload.put_part(std::mem::take(&mut self.unsent).into()))
    }
}

impl NewObject for Parts {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        if self.upload.is_some() {
            self.send_part()?;
        }
        let Object { s3, bucket, path, .. } = &self.object;
        match &mut self.upload {
            Some(upload) => s3.wait(upload.complete())?,
            None => s3.wait(bucket.put(path, std::mem::take(&mut self.unsent).into()))?,
        };
        self.upload = None;
        Ok(())
    }
}

impl Drop for Parts {
    fn drop(&mut self) {
        // If this fails, only the bucket's rule for incomplete uploads can remove the parts.
        let _ = self.upload.as_mut().map(|upload| self.object.s3.wait(upload.abort()));
    }
}
