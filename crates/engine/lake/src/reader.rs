//! Reads files through their [`FileAccess`], and caches what comes from an object store.
//!
//! The cache is keyed by ETag, and is only consulted for a file that the caller has just been given access to.

use std::io;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use lakebinder_formats::Source;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use crate::disk::{self, DiskFile};
use crate::proxy::Proxy;
use crate::s3::S3;
use crate::{FileAccess, S3Settings};

/// Reading this many bytes that are not needed is faster than making another request.
const MAX_GAP_BYTES: u64 = 1 << 20;
/// Ranges are not joined beyond this size, since several requests at once are faster than a long one.
const MAX_JOINED_BYTES: u64 = 8 << 20;

/// An object's URL without its signature, its ETag, and a range of it.
type Key = (Arc<str>, Arc<str>, Range<u64>);

#[derive(Clone)]
struct Size;

impl Weighter<Key, Bytes> for Size {
    fn weight(&self, key: &Key, bytes: &Bytes) -> u64 {
        (size_of::<(Key, Bytes)>() + key.0.len() + bytes.len()) as u64
    }
}

#[derive(Clone)]
pub struct FileReader {
    store: Proxy,
    cache: Arc<Cache<Key, Bytes, Size>>,
}

pub struct OpenFile {
    size: u64,
    content: Content,
}

enum Content {
    Disk(DiskFile),
    Object(Object),
}

struct Object {
    reader: FileReader,
    signed_url: String,
    url: Arc<str>,
    etag: Arc<OnceLock<String>>,
    /// All of a small object, which one request gives. The cache may have no room for it.
    whole: OnceLock<Bytes>,
}

impl FileReader {
    pub fn new(cache_bytes: usize) -> Self {
        let keyless = S3Settings {
            endpoint: None,
            region: String::new(),
            credentials: None,
            delegation: Default::default(),
        };
        // A low estimate of its entries gives few shards, each with room for large ones.
        let cache = Cache::with_weighter(64, cache_bytes as u64, Size);
        Self { store: Proxy::new(Arc::new(S3::new(keyless))), cache: cache.into() }
    }

    pub fn cached_bytes(&self) -> usize {
        self.cache.weight() as usize
    }

    /// Drops what no longer fits.
    pub fn resize_cache(&self, bytes: usize) {
        self.cache.set_capacity(bytes as u64);
    }

    /// `size` is what the listing said.
    pub fn open(&self, access: &FileAccess, size: u64) -> io::Result<OpenFile> {
        let content = match access {
            FileAccess::Path(path) => Content::Disk(disk::open(path.as_ref(), size)?),
            FileAccess::SignedUrl { url, listed_etag, read_etag } => {
                if let Some(etag) = listed_etag {
                    read_etag.get_or_init(|| etag.clone());
                }
                Content::Object(Object {
                    reader: self.clone(),
                    signed_url: url.clone(),
                    url: url.split('?').next().unwrap_or_default().into(),
                    etag: Arc::clone(read_etag),
                    whole: OnceLock::new(),
                })
            }
        };
        Ok(OpenFile { size, content })
    }
}

impl OpenFile {
    /// The ranges lie within the size, in the order of their starts.
    pub fn read_ranges(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        match &self.content {
            Content::Disk(file) => {
                ranges.iter().map(|it| file.read(it.clone()).map(Bytes::from)).collect()
            }
            Content::Object(object) if self.size > MAX_GAP_BYTES => object.read(ranges, self.size),
            Content::Object(object) => {
                let whole = match object.whole.get() {
                    Some(whole) => whole,
                    None => {
                        let whole = object
                            .read(std::slice::from_ref(&(0..self.size)), self.size)?
                            .remove(0);
                        object.whole.get_or_init(|| whole)
                    }
                };
                Ok(ranges
                    .iter()
                    .map(|it| whole.slice(it.start as usize..it.end as usize))
                    .collect())
            }
        }
    }
}

impl Source for OpenFile {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        Ok(self.read_ranges(&[range])?.remove(0).into())
    }
}

impl Object {
    /// `None` until the ETag is known, and for a store that gives none.
    fn key(&self, range: &Range<u64>) -> Option<Key> {
        let etag = self.etag.get().filter(|it| !it.is_empty())?;
        Some((Arc::clone(&self.url), etag.as_str().into(), range.clone()))
    }

    fn read(&self, ranges: &[Range<u64>], size: u64) -> io::Result<Vec<Bytes>> {
        let cached = |it: &Range<u64>| {
            if it.is_empty() { Some(Bytes::new()) } else { self.reader.cache.get(&self.key(it)?) }
        };
        let known = Vec::from_iter(ranges.iter().map(cached));
        let mut requests = Vec::from_iter(
            ranges.iter().zip(&known).filter(|it| it.1.is_none()).map(|it| it.0.clone()),
        );
        requests.dedup_by(|next, last| {
            let joins =
                next.start < last.end + MAX_GAP_BYTES && next.end - last.start <= MAX_JOINED_BYTES;
            last.end = if joins { last.end.max(next.end) } else { last.end };
            joins
        });
        let replies = self.reader.store.read_signed(&self.signed_url, size, &requests)?;
        if replies
            .iter()
            .any(|(etag, _)| !etag.is_empty() && etag != self.etag.get_or_init(|| etag.clone()))
        {
            return Err(crate::changed_since_listing());
        }
        let fetched = |range: &Range<u64>| {
            let mut all = requests.iter().zip(&replies);
            let (request, (etag, bytes)) =
                all.find(|(it, _)| it.start <= range.start && range.end <= it.end)?;
            // A slice would keep the whole reply in the cache, unaccounted for.
            let own = Bytes::copy_from_slice(
                &bytes
                    [(range.start - request.start) as usize..(range.end - request.start) as usize],
            );
            if let Some(key) = self.key(range).filter(|_| !etag.is_empty()) {
                self.reader.cache.insert(key, own.clone());
            }
            Some(own)
        };
        let all = ranges.iter().zip(known).map(|(range, known)| known.or_else(|| fetched(range)));
        all.collect::<Option<_>>().ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }
}
