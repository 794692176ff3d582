//! Calls on buckets.

use lakebinder_lake::objects::ObjectError;
use lakebinder_model::{Error, excerpt};
use s3s::dto::*;

use crate::call::Call;
use crate::reply::{Reply, reply, time};

/// In this region S3 reports no location constraint, and lets an owner create its bucket again.
const FIRST_REGION: &str = "us-east-1";

pub(crate) async fn create(call: &Call, input: CreateBucketInput) -> Reply<CreateBucketOutput> {
    let configuration = input.create_bucket_configuration.unwrap_or_default();
    if configuration.bucket.is_some() || configuration.location.is_some() {
        return Err(Error::unsupported("A directory bucket").into());
    }
    let named = configuration.location_constraint.as_ref().map(|it| it.as_str());
    if let Some(other) = named.filter(|it| !it.is_empty() && *it != call.region()) {
        let message = format!("This server is in {}, not {}.", call.region(), excerpt(other));
        return Err(ObjectError::new("IllegalLocationConstraintException", message));
    }
    let (who, name) = (call.who.clone(), input.bucket.clone());
    let is_new = call.state.shared.blocking(move |shared| {
        let is_new = shared.keyring.catalog.s3().create_bucket(
            &who,
            &name,
            shared.lake.has_bucket_folder(&name),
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
