//! The embedded buckets, as the S3 frontend uses them.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use lakebinder_model::{Location, ObjectName, Properties, Timestamp};

use super::transfer::{blocking, receive, send};
use super::uploads::Upload;
use super::{Buckets, attributes, open_object};
use crate::objects::*;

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
            open_object(&own.file_of(&name)?)?.ok_or_else(ObjectError::no_such_key)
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
    ) -> Outcome<String> {
        attributes::check_fit(&headers)?;
        let (path, staged) =
            self.at(name, |own, name| Ok((own.file_of(&name)?, own.stage()?))).await?;
        let (file, staged) = staged.into_parts();
        let file = Arc::new(file);
        let md5 = receive(&file, 0, &mut incoming).await?;
        headers.extend(incoming.checksum.get().cloned());
        self.at(name, move |own, _| {
            let etag = attributes::write(&file, md5, headers)?;
            file.sync_all()?;
            own.publish(&staged, &path, &expected).map(|()| etag)
        })
        .await
    }

    async fn delete(&self, names: Vec<ObjectName>) -> Outcome<Vec<Outcome<()>>> {
        let own = self.clone();
        let outcomes =
            blocking(move || Ok(own.remove(names.iter().map(|it| own.file_of(it)))?)).await?;
        Ok(outcomes.into_iter().map(|it| it.map_err(Into::into)).collect())
    }

    async fn list(&self, bucket: &str, prefix: &str, query: &ListQuery) -> Outcome<Page> {
        let (own, top, prefix, query) =
            (self.clone(), Location::of_bucket(bucket)?, prefix.to_owned(), query.clone());
        blocking(move || Ok(own.page(&top, &prefix, &query)?)).await
    }

    async fn start_upload(&self, name: &ObjectName, headers: Properties) -> Outcome<String> {
        self.at(name, |own, name| own.new_upload(&name, headers)).await
    }

    async fn put_part(
        &self,
        name: &ObjectName,
        id: &str,
        number: u32,
        mut incoming: Incoming,
    ) -> Outcome<String> {
        let size = incoming.size;
        let (slot, upload) = self
            .in_upload(name, id, move |upload, _| Ok((upload.slot(number, size)?, upload)))
            .await?;
        let etag = receive(&slot.file, slot.offset, &mut incoming).await?;
        let checksum = incoming.checksum.get().cloned();
        let part =
            Part { number, size, etag: etag.clone(), checksum, millis: Timestamp::this_second().0 };
        blocking(move || upload.keep(slot, part)).await.map(|()| etag)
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
    ) -> Outcome<String> {
        self.in_upload(name, id, move |upload, name| upload.complete(&name, &parts, &expected))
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
