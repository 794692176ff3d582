//! STS, in AWS's query protocol.

use lakebinder_model::{Principal, excerpt};

use crate::error::{AwsError, Code, xml_text};

pub(crate) const GET_CALLER_IDENTITY: &str = "GetCallerIdentity";

/// The action is in the form body or, for a GET, in the query string.
pub(crate) fn call(
    principal: &Principal,
    query: &str,
    body: &[u8],
    request_id: &str,
) -> Result<Vec<u8>, AwsError> {
    let mut parameters =
        form_urlencoded::parse(body).chain(form_urlencoded::parse(query.as_bytes()));
    let action = parameters
        .find_map(|(name, value)| (name == "Action").then_some(value))
        .unwrap_or_default();
    if action != GET_CALLER_IDENTITY {
        return Err(Code::UnknownOperation.because(format!(
            "The STS action '{}' is not implemented by lakebinder.",
            excerpt(&action)
        )));
    }
    let (account, arn) = (principal.account(), xml_text(&principal.arn()));
    let reply = format!(
        "<GetCallerIdentityResponse xmlns=\"https://sts.amazonaws.com/doc/2011-06-15/\"><GetCallerIdentityResult>\
         <Arn>{arn}</Arn><UserId>{account}</UserId><Account>{account}</Account></GetCallerIdentityResult>\
         <ResponseMetadata><RequestId>{request_id}</RequestId></ResponseMetadata></GetCallerIdentityResponse>"
    );
    Ok(reply.into_bytes())
}
