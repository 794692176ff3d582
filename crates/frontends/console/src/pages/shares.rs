//! Shares between accounts, and their invitations.

use lakebinder_catalog::{PageRequest, ShareFilter};
use lakebinder_model::{Result, Share, Timestamp};
use serde_json::{Value, json};

use super::PAGE_SIZE;
use crate::form::Submitted;
use crate::json::Json;
use crate::visit::{Reply, Visit};

fn shown(share: &Share) -> Value {
    json!({
        "Name": share.name(),
        "From": share.sender.to_string(),
        "To": share.receiver.map_or("The organisation".into(), |it| it.to_string()),
        "Status": format!("{:?}", share.status(Timestamp::now())),
        "Created": share.created_at.0 / 1000,
    })
}

pub(crate) fn page(visit: &Visit) -> Result<Reply> {
    // RAM's own reply does not say whom a share is for.
    let of = |are_own, parameter| {
        let page =
            PageRequest { token: visit.given(parameter).map(String::from), limit: PAGE_SIZE };
        let found =
            visit.call_directly(&visit.caller()?, &["ram:GetResourceShares"], |catalog, caller| {
                catalog.shares().list_shares(caller, are_own, &ShareFilter::default(), &page)
            });
        visit.excusing(found.map(|it| json!({"Shares": Value::from_iter(it.items.iter().map(shown)), "NextToken": it.next_token})))
    };
    let invitations = visit.shown(
        "ram:GetResourceShareInvitations",
        json!({"maxResults": PAGE_SIZE, "nextToken": visit.given("after")}),
    )?;
    let shares = [
        ("Shared with this account", "received", of(false, "received")?),
        ("Shared by this account", "sent", of(true, "sent")?),
    ];
    page!("shares.html", visit, invitations: Value = invitations, shares: [(&'static str, &'static str, Value); 2] = shares)
}

pub(crate) fn answer(visit: &Visit) -> Submitted {
    let action = if visit.sent("how") == "accept" {
        "ram:AcceptResourceShareInvitation"
    } else {
        "ram:RejectResourceShareInvitation"
    };
    visit.call(action, json!({"resourceShareInvitationArn": visit.sent("invitation")}))?;
    Ok(visit.here())
}
