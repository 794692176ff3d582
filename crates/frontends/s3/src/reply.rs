//! What replies have in common.

use std::time::{Duration, UNIX_EPOCH};

use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use lakebinder_lake::objects::{ObjectError, Outcome};
use lakebinder_model::{CallFailure, Timestamp};
use s3s::dto::{self, ETag};
use s3s::{S3Error, S3ErrorCode, S3Response};
use serde::Deserialize;

use crate::call::{RequestState, header};

/// The end of the year 9999, past which a time cannot be written.
const LAST_MILLIS: i64 = 253_402_300_799_000;

pub(crate) type Reply<T> = Outcome<S3Response<T>>;

pub(crate) fn reply<T>(output: T) -> Reply<T> {
    Ok(S3Response::new(output))
}

pub(crate) fn reply_with<T>(
    output: T,
    headers: impl IntoIterator<Item = (String, String)>,
) -> Reply<T> {
    Ok(S3Response::with_headers(output, header_map(headers)?))
}

pub(crate) fn header_map(
    headers: impl IntoIterator<Item = (String, String)>,
) -> Outcome<HeaderMap> {
    let unusable =
        || ObjectError::new("InvalidArgument", "A value is not fit to be a header of the reply.");
    let pair = |(name, value): (String, String)| {
        HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok()).ok_or_else(unusable)
    };
    headers.into_iter().map(pair).collect()
}

pub(crate) fn time(Timestamp(millis): Timestamp) -> Option<dto::Timestamp> {
    Some((UNIX_EPOCH + Duration::from_millis(millis.clamp(0, LAST_MILLIS).unsigned_abs())).into())
}

pub(crate) fn etag(value: String) -> Option<ETag> {
    Some(ETag::Strong(value))
}

pub(crate) fn refused(
    state: &RequestState,
    ObjectError { code, message, cause, .. }: ObjectError,
) -> S3Error {
    cause.map(|cause| state.cause.get_or_init(|| cause));
    let known = S3ErrorCode::from_bytes(code.as_bytes()).unwrap_or(S3ErrorCode::InternalError);
    // XML 1.0 cannot hold a control character.
    let mut error = S3Error::with_message(known, message.replace(char::is_control, "\u{fffd}"));
    error.set_request_id(&state.request.id);
    match &*code {
        "InsufficientStorage" => error.set_status_code(StatusCode::INSUFFICIENT_STORAGE),
        "XAmzContentSHA256Mismatch" => error.set_status_code(StatusCode::BAD_REQUEST),
        "NoSuchPublicAccessBlockConfiguration"
        | "ServerSideEncryptionConfigurationNotFoundError" => {
            error.set_status_code(StatusCode::NOT_FOUND)
        }
        _ => {}
    }
    error
}

pub(crate) fn internal_error() -> Response<s3s::Body> {
    let mut response =
        Response::new(String::from("<Error><Code>InternalError</Code></Error>").into());
    *response.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
    response
}

/// `s3s` gives these refusals no message.
pub(crate) fn explain(response: &mut Response<s3s::Body>, code: &str) {
    let message = match code {
        "KeyTooLongError" => "A key has at most 1,024 bytes.",
        "InvalidBucketName" => {
            "A bucket's name has 3 to 63 lower-case letters, digits, dots and hyphens, and a letter or digit at each end."
        }
        _ => return,
    };
    *response.body_mut() =
        format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>").into();
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ErrorBody {
    code: String,
    message: Option<String>,
}

/// It is read back from the reply, because `s3s` refuses some requests itself.
pub(crate) fn failure_in(response: &Response<s3s::Body>) -> Option<CallFailure> {
    let body = response.body().bytes().filter(|_| response.status().as_u16() >= 400)?;
    let ErrorBody { code, message } = quick_xml::de::from_reader(&*body).unwrap_or_default();
    Some(CallFailure { message: message.filter(|_| code == "AccessDenied"), code })
}

/// An object shares its origin with the console, so a browser may only ever save it.
pub(crate) fn force_download(headers: &mut HeaderMap) {
    let disposition = header(headers, "content-disposition").unwrap_or_default();
    let parameters = disposition.find(';').map_or("", |start| &disposition[start..]);
    let download = HeaderValue::try_from(format!("attachment{parameters}"));
    headers
        .insert("content-disposition", download.unwrap_or(HeaderValue::from_static("attachment")));
}

pub(crate) fn finish(headers: &mut HeaderMap, request_id: &str) {
    headers.insert("x-content-type-options", HeaderValue::from_static("nosniff"));
    headers
        .insert("content-security-policy", HeaderValue::from_static("default-src 'none'; sandbox"));
    headers.extend(
        HeaderValue::try_from(request_id)
            .map(|id| (HeaderName::from_static("x-amz-request-id"), id)),
    );
}
