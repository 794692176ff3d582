//! The tags of an object.

use http::Method;
use lakebinder_catalog::FileAction;
use lakebinder_lake::Tags;
use lakebinder_model::ObjectName;

use crate::call::Call;
use crate::direct::{XmlReply, done, xml};

pub(crate) const OPERATIONS: [&str; 3] =
    ["GetObjectTagging", "PutObjectTagging", "DeleteObjectTagging"];
pub(crate) const READ: (FileAction, &str) = (FileAction::Read, "s3:GetObjectTagging");
pub(crate) const WRITE: (FileAction, &str) = (FileAction::Write, "s3:PutObjectTagging");
const DELETE: (FileAction, &str) = (FileAction::Write, "s3:DeleteObjectTagging");

pub(crate) async fn answer(call: &Call, method: &Method, bucket: &str, key: &str) -> XmlReply {
    let action = match *method {
        Method::GET => READ,
        Method::PUT => WRITE,
        _ => DELETE,
    };
    let permit = call.permit_under(action, ObjectName::new(bucket, key)?).await?;
    call.check_version(&permit, call.parameter("versionId")).await?;
    match *method {
        Method::GET => xml(call.objects().tags(&permit).await?.to_document()),
        Method::PUT => {
            let tags =
                Tags::of_document("Tagging", call.document()?)?.checked(Tags::MAX_OF_OBJECT)?;
            call.objects().put_tags(&permit, tags).await.and_then(|()| done())
        }
        _ => call
            .objects()
            .put_tags(&permit, Tags::default())
            .await
            .and_then(|()| xml(String::new())),
    }
}
