//! The embedded buckets, as the S3 frontend uses them.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use lakebinder_model::{ObjectName, Properties, Timestamp};

use super::transfer::{blocking, receive, send};
use super::uploads::Upload;
use super::{Buckets, attributes, open_object, set_header};
use crate::objects::*;
use crate::{Tags, encryption};

impl Buckets {
    async fn at<T: Send + 'static>(
        &self,
        name: &ObjectName,
        work: impl FnOnce(Self, ObjectName) -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        let (own, name) = (self.clone(), name.clone());
        blocking(move || work(own, name)).await
    }

    async fn existing(&self, name: &ObjectName) -> Outcome<(File, Object)> {
        self.at(name, |own, name| {
            open_object(&own.file_of(name.bucket(), name.key())?)?
                .ok_or_else(ObjectError::no_such_key)
        })
        .await
    }

    async fn in_upload<T: Send + 'static>(
        &self,
        name: &ObjectName,
        id: &str,
        work: impl FnOnce(Upload, ObjectName) -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        let id = id.to_owned();
        self.at(name, move |own, name| work(own.upload(&name, &id)?, name)).await
    }
}

#[async_trait]
impl Gateway for Buckets {
    async fn head(&self, name: &ObjectName) -> Outcome<Object> {
        Ok(self.existing(name).await?.1)
    }

    async fn get(
        &self,
        name: &ObjectName,
        range: Option<ByteRange>,
    ) -> Outcome<(Object, Range<u64>, Content)> {
        let (file, object) = self.existing(name).await?;
        let range = range.map_or(Ok(0..object.size), |it| it.within(object.size))?;
        Ok((object, range.clone(), send(file, range)))
    }

    async fn put(
        &self,
        name: &ObjectName,
        mut headers: Properties,
        mut incoming: Incoming,
        expected: Expected,
    ) -> Outcome<Written> {
        attributes::check_fit(&headers)?;
        let (target, staged) = self
            .at(name, |own, name| Ok((own.target(name.bucket(), name.key())?, own.stage()?)))
            .await?;
        let (file, staged) = staged.into_parts();
        let file = Arc::new(file);
        let md5 = receive(&file, 0, &mut incoming).await?;
        headers.extend(incoming.checksum.get().cloned());
        self.at(name, move |own, _| {
            let encryption = encryption::headers_among(&headers);
            let id = attributes::write(&file, md5, headers)?;
            file.sync_all()?;
            own.publish(&staged, &target, &expected).map(|()| Written { id, encryption })
        })
        .await
    }

    async fn delete(&self, names: Vec<ObjectName>) -> Outcome<Vec<Outcome<()>>> {
        let own = self.clone();
        let remove =
            move || own.remove(names.iter().map(|it| (it.bucket(), it.key())), |_, _| true);
        let outcomes = blocking(move || Ok(remove()?)).await?;
        Ok(outcomes.into_iter().map(|it| it.map_err(Into::into)).collect())
    }

    async fn tags(&self, name: &ObjectName) -> Outcome<Tags> {
        Ok(Tags::of_object(&self.existing(name).await?.1))
    }

    async fn put_tags(&self, name: &ObjectName, tags: Tags) -> Outcome<()> {
        let tag =
            move |it: &mut Object| set_header(&mut it.headers, Tags::HEADER, tags.to_header());
        self.at(name, |own, name| own.change_headers(name.bucket(), name.key(), tag)).await
    }

    async fn list(&self, bucket: &str, prefix: &str, query: &ListQuery) -> Outcome<Page> {
        let (own, bucket, prefix, query) =
            (self.clone(), bucket.to_owned(), prefix.to_owned(), query.clone());
        blocking(move || Ok(own.page(&bucket, &prefix, &query)?)).await
    }

    async fn start_upload(&self, name: &ObjectName, headers: Properties) -> Outcome<Written> {
        let encryption = encryption::headers_among(&headers);
        let id = self.at(name, |own, name| own.new_upload(&name, headers)).await?;
        Ok(Written { id, encryption })
    }

    async fn put_part(
        &self,
        name: &ObjectName,
        id: &str,
        number: u32,
        mut incoming: Incoming,
    ) -> Outcome<Written> {
        let size = incoming.size;
        let (slot, upload) = self
            .in_upload(name, id, move |upload, _| Ok((upload.slot(number, size)?, upload)))
            .await?;
        let etag = receive(&slot.file, slot.offset, &mut incoming).await?;
        let checksum = incoming.checksum.get().cloned();
        let part =
            Part { number, size, etag: etag.clone(), checksum, millis: Timestamp::this_second().0 };
        let encryption = upload.encryption();
        blocking(move || upload.keep(slot, part)).await.map(|()| Written { id: etag, encryption })
    }

    async fn parts(&self, name: &ObjectName, id: &str) -> Outcome<Vec<Part>> {
        self.in_upload(name, id, |upload, _| upload.parts()).await
    }

    async fn complete(
        &self,
        name: &ObjectName,
        id: &str,
        parts: Vec<(u32, String)>,
        expected: Expected,
    ) -> Outcome<Written> {
        self.in_upload(name, id, move |upload, name| {
            let encryption = upload.encryption();
            Ok(Written { id: upload.complete(&name, &parts, &expected)?, encryption })
        })
        .await
    }

    async fn abort(&self, name: &ObjectName, id: &str) -> Outcome<()> {
        self.in_upload(name, id, |upload, _| upload.abort()).await
    }

    async fn uploads(&self, bucket: &str, _: &str) -> Outcome<Vec<OpenUpload>> {
        let (own, bucket) = (self.clone(), bucket.to_owned());
        blocking(move || Ok(own.open_uploads(&bucket)?)).await
    }
}
