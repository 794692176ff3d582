//! The settings of the store's buckets, which are passed on as S3's XML.

use http::Method;
use lakebinder_catalog::{ListPermit, ObjectPermit, SettingPermit};
use lakebinder_model::{BucketSetting, Error};
use serde::Deserialize;

use super::exchange::{Call, parse, unreachable};
use super::header;
use crate::Lake;
use crate::objects::{Outcome, TRANSITION_MINIMUM};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Versioning {
    status: Option<String>,
}

impl Lake {
    pub async fn get_store_setting(&self, permit: &SettingPermit) -> Outcome<BucketSetting> {
        let (bucket, name) = permit.to(false)?;
        let reply = self.proxy.send(Call::in_bucket(bucket).query([(name, "")])).await?;
        let minimum = Some(header(reply.headers(), TRANSITION_MINIMUM)).filter(|it| !it.is_empty());
        Ok(BucketSetting {
            transition_minimum: minimum.map(str::to_owned),
            document: reply.text().await.map_err(unreachable)?,
            ..Default::default()
        })
    }

    /// `None` deletes it.
    pub async fn put_store_setting(
        &self,
        permit: &SettingPermit,
        new: Option<BucketSetting>,
    ) -> Outcome<()> {
        let (bucket, name) = permit.to(true)?;
        let call = Call::in_bucket(bucket).query([(name, "")]);
        let call = match new {
            Some(BucketSetting { document, transition_minimum, .. }) => call
                .with_method(Method::PUT)
                .headers(transition_minimum.map(|it| (TRANSITION_MINIMUM.to_owned(), it)))
                .document(document),
            None => call.with_method(Method::DELETE),
        };
        self.proxy.send(call).await.map(drop)
    }

    /// Only in such a bucket is the version `null` the one version of each object.
    pub async fn check_unversioned(&self, permit: BucketOf<'_>) -> Outcome<()> {
        if self.has_embedded_buckets() {
            return Ok(());
        }
        let bucket = match permit {
            BucketOf::Listing(permit) => permit.bucket(),
            BucketOf::Object(permit) => permit.bucket(),
        };
        let get = Call::in_bucket(bucket).query([(BucketSetting::VERSIONING, "")]);
        match parse::<Versioning>(&self.proxy.document(get).await?)?.status {
            Some(_) => {
                Err(Error::unsupported("Access by version to a bucket with versioning").into())
            }
            None => Ok(()),
        }
    }
}

/// A bucket in which the caller may do something.
pub enum BucketOf<'a> {
    Listing(&'a ListPermit),
    Object(&'a ObjectPermit),
}
