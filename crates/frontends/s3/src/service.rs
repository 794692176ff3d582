//! Hands each operation that `s3s` has parsed to its handler.

use s3s::dto::*;
use s3s::{S3Request, S3Response, S3Result};

use crate::call::Call;
use crate::reply::refused;
use crate::{buckets, listing, multipart, reading, writing};

pub(crate) struct Handlers;

macro_rules! handlers {
    ($($method:ident($input:ty) -> $output:ty = $handler:path;)*) => {
        #[async_trait::async_trait]
        impl s3s::S3 for Handlers {$(
            async fn $method(&self, mut request: S3Request<$input>) -> S3Result<S3Response<$output>> {
                let call = request.extensions.remove::<Call>().ok_or_else(|| s3s::s3_error!(InternalError))?;
                $handler(&call, request.input).await.map_err(|error| refused(&call.state, error))
            }
        )*}
    };
}

handlers! {
    create_bucket(CreateBucketInput) -> CreateBucketOutput = buckets::create;
    delete_bucket(DeleteBucketInput) -> DeleteBucketOutput = buckets::delete;
    get_bucket_location(GetBucketLocationInput) -> GetBucketLocationOutput = buckets::location;
    head_bucket(HeadBucketInput) -> HeadBucketOutput = buckets::head;
    list_buckets(ListBucketsInput) -> ListBucketsOutput = buckets::list;

    list_objects(ListObjectsInput) -> ListObjectsOutput = listing::version_1;
    list_objects_v2(ListObjectsV2Input) -> ListObjectsV2Output = listing::version_2;
    list_object_versions(ListObjectVersionsInput) -> ListObjectVersionsOutput = listing::versions;

    get_object(GetObjectInput) -> GetObjectOutput = reading::get;
    head_object(HeadObjectInput) -> HeadObjectOutput = reading::head;

    put_object(PutObjectInput) -> PutObjectOutput = writing::put;
    copy_object(CopyObjectInput) -> CopyObjectOutput = writing::copy;
    delete_object(DeleteObjectInput) -> DeleteObjectOutput = writing::delete;
    delete_objects(DeleteObjectsInput) -> DeleteObjectsOutput = writing::delete_several;

    create_multipart_upload(CreateMultipartUploadInput) -> CreateMultipartUploadOutput = multipart::create;
    upload_part(UploadPartInput) -> UploadPartOutput = multipart::put_part;
    upload_part_copy(UploadPartCopyInput) -> UploadPartCopyOutput = multipart::copy_part;
    list_parts(ListPartsInput) -> ListPartsOutput = multipart::list_parts;
    complete_multipart_upload(CompleteMultipartUploadInput) -> CompleteMultipartUploadOutput = multipart::complete;
    abort_multipart_upload(AbortMultipartUploadInput) -> AbortMultipartUploadOutput = multipart::abort;
    list_multipart_uploads(ListMultipartUploadsInput) -> ListMultipartUploadsOutput = multipart::list;
}
