//! Resource Access Manager: the shares that Lake Formation's grants make.

mod operations;

use lakebinder_catalog::{Catalog, ShareFilter};
use lakebinder_model::{Caller, Result, Share, ShareStatus, Timestamp};

pub(crate) use operations::OPERATIONS;

use crate::error::{AwsError, Code};
use crate::generated::ram as wire;
use crate::members::page;
use crate::wire::Seconds;

const ACTIVE: &str = "ACTIVE";

fn shares(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetResourceSharesRequest,
) -> Result<wire::GetResourceSharesResponse> {
    let filter = ShareFilter {
        share_arns: request.resource_share_arns.unwrap_or_default(),
        name: request.name,
        ..ShareFilter::default()
    };
    let listing = catalog.shares().list_shares(
        caller,
        request.resource_owner == "SELF",
        &filter,
        &page(request.next_token, request.max_results, 100),
    )?;
    // No share is ever in another state.
    if request.resource_share_status.is_some_and(|status| status != ACTIVE) {
        return Ok(wire::GetResourceSharesResponse {
            resource_shares: Some(Vec::new()),
            next_token: None,
        });
    }
    let render = |share: Share| wire::ResourceShare {
        resource_share_arn: Some(share.arn(catalog.region())),
        name: Some(share.name()),
        owning_account_id: Some(share.sender.to_string()),
        allow_external_principals: Some(share.invitation.is_some()),
        status: Some(ACTIVE.into()),
        creation_time: Some(Seconds(share.created_at)),
        last_updated_time: Some(Seconds(
            share.invitation.map_or(share.created_at, |invitation| invitation.sent_at),
        )),
        feature_set: Some("STANDARD".into()),
    };
    Ok(wire::GetResourceSharesResponse {
        resource_shares: Some(listing.items.into_iter().map(render).collect()),
        next_token: listing.next_token,
    })
}

fn invitations(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetResourceShareInvitationsRequest,
) -> Result<wire::GetResourceShareInvitationsResponse> {
    let filter = ShareFilter {
        share_arns: request.resource_share_arns.unwrap_or_default(),
        invitation_arns: request.resource_share_invitation_arns.unwrap_or_default(),
        name: None,
    };
    let listing = catalog.shares().list_invitations(
        caller,
        &filter,
        &page(request.next_token, request.max_results, 100),
    )?;
    Ok(wire::GetResourceShareInvitationsResponse {
        resource_share_invitations: Some(
            listing.items.iter().map(|share| render_invitation(catalog, share)).collect(),
        ),
        next_token: listing.next_token,
    })
}

fn accept(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::AcceptResourceShareInvitationRequest,
) -> Result<wire::AcceptResourceShareInvitationResponse, AwsError> {
    let invitation = answer(catalog, caller, &request.resource_share_invitation_arn, true)?;
    Ok(wire::AcceptResourceShareInvitationResponse {
        resource_share_invitation: Some(invitation),
        client_token: request.client_token,
    })
}

fn reject(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::RejectResourceShareInvitationRequest,
) -> Result<wire::RejectResourceShareInvitationResponse, AwsError> {
    let invitation = answer(catalog, caller, &request.resource_share_invitation_arn, false)?;
    Ok(wire::RejectResourceShareInvitationResponse {
        resource_share_invitation: Some(invitation),
        client_token: request.client_token,
    })
}

fn enable_in_organization(
    catalog: &Catalog,
    caller: &Caller,
    _: wire::EnableSharingWithAwsOrganizationRequest,
) -> Result<wire::EnableSharingWithAwsOrganizationResponse> {
    catalog.shares().check_organization_sharing(caller)?;
    Ok(wire::EnableSharingWithAwsOrganizationResponse { return_value: Some(true) })
}

fn answer(
    catalog: &Catalog,
    caller: &Caller,
    arn: &str,
    accepts: bool,
) -> Result<wire::ResourceShareInvitation, AwsError> {
    let (code, message) = match catalog.shares().answer_invitation(caller, arn, accepts)? {
        Ok(share) => return Ok(render_invitation(catalog, &share)),
        Err(ShareStatus::Accepted) => (
            "ResourceShareInvitationAlreadyAcceptedException",
            "The invitation was already accepted.",
        ),
        Err(ShareStatus::Rejected) => (
            "ResourceShareInvitationAlreadyRejectedException",
            "The invitation was already rejected.",
        ),
        Err(ShareStatus::Expired | ShareStatus::Pending) => (
            "ResourceShareInvitationExpiredException",
            "The invitation has expired. Another grant sends a new one.",
        ),
    };
    Err(Code::Special(code).because(message))
}

fn render_invitation(catalog: &Catalog, share: &Share) -> wire::ResourceShareInvitation {
    let status = match share.status(Timestamp::now()) {
        ShareStatus::Pending => "PENDING",
        ShareStatus::Accepted => "ACCEPTED",
        ShareStatus::Rejected => "REJECTED",
        ShareStatus::Expired => "EXPIRED",
    };
    wire::ResourceShareInvitation {
        resource_share_invitation_arn: share.invitation_arn(catalog.region()),
        resource_share_name: Some(share.name()),
        resource_share_arn: Some(share.arn(catalog.region())),
        sender_account_id: Some(share.sender.to_string()),
        receiver_account_id: share.receiver.map(|id| id.to_string()),
        invitation_timestamp: share
            .invitation
            .as_ref()
            .map(|invitation| Seconds(invitation.sent_at)),
        status: Some(status.into()),
    }
}
