//! The calls of S3 Control that tag a bucket, which Terraform's provider makes in place of S3's own.

use http::request::Parts;
use http::{Method, Response};
use lakebinder_lake::Tags;
use lakebinder_lake::objects::Outcome;
use lakebinder_model::BucketSetting;

use crate::call::Call;
use crate::direct::{XmlReply, xml};
use crate::settings;

/// For `GET`, `PUT`, `DELETE` and `POST`.
pub(crate) const OPERATIONS: [&str; 4] =
    ["ListTagsForResource", "", "UntagResource", "TagResource"];

/// Its host starts with an account's id, which is no bucket.
pub(crate) fn is_request(head: &Parts) -> bool {
    head.headers.contains_key("x-amz-account-id")
}

/// S3 Control has one more element around an error.
pub(crate) fn wrap_error(response: &mut Response<s3s::Body>) {
    let body = response.body().bytes().unwrap_or_default();
    if let Some((_, rest)) = String::from_utf8_lossy(&body).split_once("<Error>") {
        *response.body_mut() = format!("<ErrorResponse><Error>{rest}</ErrorResponse>").into();
    }
}

pub(crate) fn bucket(path: &str) -> Option<&str> {
    path.strip_prefix("/v20180820/tags/arn:aws:s3:::")
}

pub(crate) async fn answer(call: &Call, method: &Method, bucket: &str) -> XmlReply {
    if method == Method::GET {
        let tags = tags_of(call, bucket).await?.to_elements();
        return xml(format!(
            "<ListTagsForResourceResult><Tags>{tags}</Tags></ListTagsForResourceResult>"
        ));
    }
    let _one_at_a_time = call.state.shared.bucket_changes.lock().await;
    let mut tags = tags_of(call, bucket).await?;
    if method == Method::POST {
        tags.0.extend(Tags::of_document("TagResourceRequest", call.document()?)?.0);
    }
    tags.0.retain(|key, _| call.query.iter().all(|(name, it)| name != "tagKeys" || it != key));
    let tags = tags.checked(Tags::MAX_OF_BUCKET)?;
    let new = settings::new_setting(bucket, BucketSetting::TAGGING, tags.to_document());
    settings::put(call, bucket, BucketSetting::TAGGING, (!tags.0.is_empty()).then_some(new))
        .await?;
    xml(String::new())
}

async fn tags_of(call: &Call, bucket: &str) -> Outcome<Tags> {
    match settings::get(call, bucket, BucketSetting::TAGGING).await {
        Err(error) if error.code == "NoSuchTagSet" => Ok(Tags::default()),
        found => {
            found?.map_or(Ok(Tags::default()), |it| Tags::of_document("Tagging", &it.document))
        }
    }
}
