//! Single objects, for the S3 frontend. These calls are async, because a client sets their pace.

mod types;

use std::ops::Range;

use async_trait::async_trait;
use lakebinder_catalog::{FileAction, ListPermit, ObjectPermit};
use lakebinder_model::{ObjectName, Properties};
use md5::{Digest, Md5};

pub use types::*;

use crate::{Lake, Tags, encryption};

/// S3's own limit.
pub const MAX_PAGE_SIZE: usize = 1000;

/// The server's own buckets, or another store.
#[async_trait]
pub(crate) trait Gateway: Send + Sync {
    async fn head(&self, name: &ObjectName) -> Outcome<Object>;
    async fn get(
        &self,
        name: &ObjectName,
        range: Option<ByteRange>,
    ) -> Outcome<(Object, Range<u64>, Content)>;
    async fn put(
        &self,
        name: &ObjectName,
        headers: Properties,
        incoming: Incoming,
        expected: Expected,
    ) -> Outcome<Written>;
    async fn delete(&self, names: Vec<ObjectName>) -> Outcome<Vec<Outcome<()>>>;
    async fn tags(&self, name: &ObjectName) -> Outcome<Tags>;
    async fn put_tags(&self, name: &ObjectName, tags: Tags) -> Outcome<()>;
    async fn list(&self, bucket: &str, prefix: &str, query: &ListQuery) -> Outcome<Page>;

    async fn start_upload(&self, name: &ObjectName, headers: Properties) -> Outcome<Written>;
    async fn put_part(
        &self,
        name: &ObjectName,
        id: &str,
        number: u32,
        incoming: Incoming,
    ) -> Outcome<Written>;
    /// In order of number.
    async fn parts(&self, name: &ObjectName, id: &str) -> Outcome<Vec<Part>>;
    /// `parts` are numbers, ascending, with their ETags.
    async fn complete(
        &self,
        name: &ObjectName,
        id: &str,
        parts: Vec<(u32, String)>,
        expected: Expected,
    ) -> Outcome<Written>;
    async fn abort(&self, name: &ObjectName, id: &str) -> Outcome<()>;
    async fn uploads(&self, bucket: &str, prefix: &str) -> Outcome<Vec<OpenUpload>>;
}

pub struct Objects<'a>(&'a dyn Gateway);

impl Lake {
    pub fn objects(&self) -> Objects<'_> {
        Objects(self.buckets.as_ref().map_or(&self.proxy as &dyn Gateway, |own| own))
    }
}

impl Objects<'_> {
    pub async fn head(
        &self,
        permit: &ObjectPermit,
        range: Option<ByteRange>,
    ) -> Outcome<(Object, Range<u64>)> {
        let object = shown(permit, self.0.head(permit.to(FileAction::Read)?).await?);
        let range = range.map_or(Ok(0..object.size), |it| it.within(object.size))?;
        Ok((object, range))
    }

    pub async fn get(
        &self,
        permit: &ObjectPermit,
        range: Option<ByteRange>,
    ) -> Outcome<(Object, Range<u64>, Content)> {
        let (object, range, content) = self.0.get(permit.to(FileAction::Read)?, range).await?;
        Ok((shown(permit, object), range, content))
    }

    /// Returns once the object is durable.
    pub async fn put(
        &self,
        permit: &ObjectPermit,
        headers: Properties,
        incoming: Incoming,
        expected: Expected,
    ) -> Outcome<Written> {
        self.0.put(permit.to(FileAction::Write)?, headers, incoming, expected).await
    }

    /// A missing object is not an error.
    pub async fn delete(&self, permits: &[&ObjectPermit]) -> Outcome<Vec<Outcome<()>>> {
        let names = permits.iter().map(|permit| permit.to(FileAction::Delete).cloned());
        self.0.delete(names.collect::<Result<_, _>>()?).await
    }

    pub async fn tags(&self, permit: &ObjectPermit) -> Outcome<Tags> {
        self.0.tags(permit.to(FileAction::Read)?).await
    }

    pub async fn put_tags(&self, permit: &ObjectPermit, tags: Tags) -> Outcome<()> {
        self.0.put_tags(permit.to(FileAction::Write)?, tags).await
    }

    /// Only what the permit shows, and a full page of it if there is that much.
    pub async fn list(&self, permit: &ListPermit, mut query: ListQuery) -> Outcome<Page> {
        let (wanted, mut entries) = (query.limit, Vec::new());
        query.limit = (wanted + 1).min(MAX_PAGE_SIZE);
        loop {
            let page = self.0.list(permit.bucket(), permit.prefix(), &query).await?;
            let last = page.entries.last().map(|entry| resume_after(permit, entry));
            entries.extend(page.entries.into_iter().filter(|entry| {
                let is_shown = match entry {
                    Entry::Object(key, _) => permit.shows_key(key),
                    Entry::Prefix(prefix) => permit.shows_prefix(prefix),
                };
                is_shown
                    && entry.key().starts_with(permit.prefix())
                    && entry.key() > query.after.as_str()
            }));
            match last.filter(|_| page.has_more && entries.len() <= wanted) {
                Some(last) if last > query.after => query.after = last,
                Some(_) => {
                    return Err(ObjectError::new(
                        "InternalError",
                        "The store's listing does not advance.",
                    ));
                }
                None => {
                    let has_more = entries.len() > wanted;
                    entries.truncate(wanted);
                    return Ok(Page { entries, has_more });
                }
            }
            query.limit = MAX_PAGE_SIZE;
        }
    }

    pub async fn start_upload(
        &self,
        permit: &ObjectPermit,
        headers: Properties,
    ) -> Outcome<Written> {
        self.0.start_upload(permit.to(FileAction::Write)?, headers).await
    }

    pub async fn put_part(
        &self,
        permit: &ObjectPermit,
        id: &str,
        number: u32,
        incoming: Incoming,
    ) -> Outcome<Written> {
        self.0.put_part(permit.to(FileAction::Write)?, id, number, incoming).await
    }

    pub async fn parts(&self, permit: &ObjectPermit, id: &str) -> Outcome<Vec<Part>> {
        self.0.parts(permit.to(FileAction::Write)?, id).await
    }

    pub async fn complete(
        &self,
        permit: &ObjectPermit,
        id: &str,
        parts: Vec<(u32, String)>,
        expected: Expected,
    ) -> Outcome<Written> {
        let (name, etag) = (permit.to(FileAction::Write)?, etag_of_parts(&parts));
        match self.0.complete(name, id, parts, expected).await {
            // A retried call succeeds if its first attempt already completed the upload.
            Err(error) if error.code == "NoSuchUpload" => match self.0.head(name).await {
                Ok(object) if object.etag == etag => {
                    Ok(Written { id: etag, encryption: encryption::headers_among(&object.headers) })
                }
                _ => Err(error),
            },
            outcome => outcome,
        }
    }

    pub async fn abort(&self, permit: &ObjectPermit, id: &str) -> Outcome<()> {
        self.0.abort(permit.to(FileAction::Write)?, id).await
    }

    /// In order of key and id.
    pub async fn uploads(&self, permit: &ListPermit) -> Outcome<Vec<OpenUpload>> {
        let mut uploads = self.0.uploads(permit.bucket(), permit.prefix()).await?;
        uploads.retain(|it| it.key.starts_with(permit.prefix()) && permit.shows_key(&it.key));
        uploads.sort_unstable_by(|a, b| (&a.key, &a.id).cmp(&(&b.key, &b.id)));
        Ok(uploads)
    }
}

/// Tags take a right of their own. Encryption may have been recorded while the server had other flags.
fn shown(permit: &ObjectPermit, mut object: Object) -> Object {
    let (count, is_refused) =
        (Tags::of_object(&object).0.len(), permit.encryption().check().is_err());
    object
        .headers
        .retain(|name, _| name != Tags::HEADER && !(is_refused && encryption::is_header(name)));
    object.headers.extend((count > 0).then(|| (Tags::COUNT_HEADER.to_owned(), count.to_string())));
    object
}

pub(crate) fn etag_of_parts(parts: &[(u32, String)]) -> String {
    let digests = parts.iter().map(|(_, etag)| hex::decode(etag).unwrap_or_default());
    format!(
        "{}-{}",
        hex::encode(digests.fold(Md5::new(), Digest::chain_update).finalize()),
        parts.len()
    )
}

/// The key to continue a listing after. Skips the rest of a folder that the permit hides entirely.
fn resume_after(permit: &ListPermit, entry: &Entry) -> String {
    let key = entry.key();
    let mut folders = key.match_indices('/').map(|(slash, _)| &key[..=slash]);
    match folders.find(|it| it.starts_with(permit.prefix()) && !permit.shows_prefix(it)) {
        Some(excluded) => format!("{excluded}{}", char::MAX),
        None => key.to_owned(),
    }
}
