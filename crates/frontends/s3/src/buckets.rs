//! Calls on buckets.

use lakebinder_lake::objects::ObjectError;
use lakebinder_lake::{TagList, Tags, parse_request};
use lakebinder_model::{BucketSetting, Error, excerpt};
use s3s::dto::*;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::call::Call;
use crate::reply::{Reply, reply, time};
use crate::settings::new_setting;

/// In this region S3 reports no location constraint, and lets an owner create its bucket again.
const FIRST_REGION: &str = "us-east-1";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Configuration {
    location_constraint: Option<String>,
    tags: TagList,
    bucket: Option<IgnoredAny>,
    location: Option<IgnoredAny>,
}

pub(crate) async fn create(call: &Call, input: CreateBucketInput) -> Reply<CreateBucketOutput> {
    let configuration = match call.document()? {
        "" => Configuration::default(),
        document => parse_request("CreateBucketConfiguration", document)?,
    };
    if configuration.bucket.is_some() || configuration.location.is_some() {
        return Err(Error::unsupported("A directory bucket").into());
    }
    let tags = configuration.tags.into_tags()?.checked(Tags::MAX_OF_BUCKET)?;
    let named = configuration.location_constraint.as_deref().filter(|it| !it.is_empty());
    if let Some(other) = named.filter(|it| *it != call.region()) {
        let message = format!("This server is in {}, not {}.", call.region(), excerpt(other));
        return Err(ObjectError::new("IllegalLocationConstraintException", message));
    }
    call.catalog().refuse_if_strict(
        named.is_some() == (call.region() == FIRST_REGION),
        "AWS takes no LocationConstraint in us-east-1, and needs one in every other region",
    )?;
    let (who, name) = (call.who.clone(), input.bucket.clone());
    let tagging = (!tags.0.is_empty())
        .then(|| new_setting(&name, BucketSetting::TAGGING, tags.to_document()));
    let _one_at_a_time = call.state.shared.bucket_changes.lock().await;
    let is_new = call.state.shared.blocking(move |shared| {
        let is_new = shared.keyring.catalog.s3().create_bucket(
            &who,
            &name,
            shared.lake.has_bucket_folder(&name),
            tagging.as_ref(),
        )?;
        shared.lake.make_bucket_folder(&name)?;
        Ok(is_new)
    });
    if !is_new.await? && call.region() != FIRST_REGION {
        return Err(ObjectError::new(
            "BucketAlreadyOwnedByYou",
            "The caller's account has this bucket already.",
        ));
    }
    reply(CreateBucketOutput { location: Some(format!("/{}", input.bucket)) })
}

pub(crate) async fn delete(call: &Call, input: DeleteBucketInput) -> Reply<DeleteBucketOutput> {
    let (who, _one_at_a_time) = (call.who.clone(), call.state.shared.bucket_changes.lock().await);
    let deleted = call.state.shared.blocking(move |shared| {
        let s3 = shared.keyring.catalog.s3();
        shared.lake.remove_bucket_folder(&s3.permit_bucket_removal(&who, &input.bucket)?)?;
        Ok(s3.delete_bucket(&who, &input.bucket)?)
    });
    deleted.await.and_then(|()| reply(DeleteBucketOutput::default()))
}

pub(crate) async fn head(call: &Call, input: HeadBucketInput) -> Reply<HeadBucketOutput> {
    call.with_catalog(move |catalog, who| catalog.s3().check_bucket(who, &input.bucket)).await?;
    reply(HeadBucketOutput { bucket_region: Some(call.region().into()), ..Default::default() })
}

pub(crate) async fn location(
    call: &Call,
    input: GetBucketLocationInput,
) -> Reply<GetBucketLocationOutput> {
    call.with_catalog(move |catalog, who| catalog.s3().check_bucket(who, &input.bucket)).await?;
    let region = Some(call.region().to_owned()).filter(|it| it != FIRST_REGION);
    reply(GetBucketLocationOutput { location_constraint: region.map(Into::into) })
}

pub(crate) async fn list(call: &Call, input: ListBucketsInput) -> Reply<ListBucketsOutput> {
    let mut buckets = call.with_catalog(|catalog, who| catalog.s3().list_buckets(who)).await?;
    let is_here = input.bucket_region.is_none_or(|it| it == call.region());
    let (prefix, after) =
        (input.prefix.as_deref().unwrap_or_default(), input.continuation_token.unwrap_or_default());
    buckets.retain(|it| is_here && it.name.starts_with(prefix) && it.name > after);
    let limit = input.max_buckets.map_or(usize::MAX, |it| it.max(1).unsigned_abs() as usize);
    let continuation_token = (buckets.len() > limit).then(|| buckets[limit - 1].name.clone());
    let shown = buckets.into_iter().take(limit).map(|it| Bucket {
        name: Some(it.name),
        creation_date: time(it.created_at),
        bucket_region: Some(call.region().into()),
    });
    let owner = Owner { id: Some(call.who.caller.account().to_string()), display_name: None };
    reply(ListBucketsOutput {
        buckets: Some(shown.collect()),
        continuation_token,
        owner: Some(owner),
        prefix: input.prefix,
    })
}
