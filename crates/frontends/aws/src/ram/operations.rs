use super::{accept, enable_in_organization, invitations, reject, shares};
use crate::operations::operations;

operations! {
    "ram" in Json;

    GetResourceShares: Read => shares,
    GetResourceShareInvitations: Read => invitations,
    AcceptResourceShareInvitation: Write => accept,
    RejectResourceShareInvitation: Write => reject,
    EnableSharingWithAwsOrganization: Read => enable_in_organization,
}
