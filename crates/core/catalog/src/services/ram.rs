//! Shares between accounts, and their invitations.

use lakebinder_model::{
    AccountId, Action, Caller, Error, Invitation, Result, Share, ShareStatus, Subject, Timestamp,
    excerpt,
};
use lakebinder_store::{Key, Writer};

use crate::facade::facade;
use crate::ids::new_uuid;
use crate::transaction::Scope;
use crate::{Listing, PageRequest};

facade! {
    /// Shares between accounts, and their invitations.
    shares: SharesApi;
}

/// An empty list of ARNs takes any.
#[derive(Clone, Debug, Default)]
pub struct ShareFilter {
    pub share_arns: Vec<String>,
    pub invitation_arns: Vec<String>,
    pub name: Option<String>,
}

impl SharesApi<'_> {
    /// Those that the caller's account made or, without `are_own`, those that hold for it.
    pub fn list_shares(
        &self,
        caller: &Caller,
        are_own: bool,
        filter: &ShareFilter,
        page: &PageRequest,
    ) -> Result<Listing<Share>> {
        self.read(caller, None, |scope| {
            let is_member = scope.actor()?.organization.is_some();
            scope.shares("shares", filter, page, |share| match share.receiver {
                _ if are_own || share.sender == scope.account => {
                    are_own && share.sender == scope.account
                }
                Some(receiver) => receiver == scope.account && share.is_accepted(),
                None => is_member,
            })
        })
    }

    /// The shares with an invitation to the caller's account.
    pub fn list_invitations(
        &self,
        caller: &Caller,
        filter: &ShareFilter,
        page: &PageRequest,
    ) -> Result<Listing<Share>> {
        self.read(caller, None, |scope| {
            scope.shares("invitations", filter, page, |share| {
                share.receiver == Some(scope.account) && share.invitation.is_some()
            })
        })
    }

    /// The inner error is the status of an invitation that is no longer pending.
    pub fn answer_invitation(
        &self,
        caller: &Caller,
        arn: &str,
        accepts: bool,
    ) -> Result<Result<Share, ShareStatus>> {
        self.write_policy(caller, None, |scope, tx| {
            scope.require(scope.iam_request(arn))?;
            let is_it = |share: &Share| share.invitation_arn(self.region()).as_deref() == Some(arn);
            let found = tx.all_records(&Key::shares_to(Some(scope.account)), is_it)?.pop();
            let mut share = found.ok_or_else(|| {
                Error::not_found(format!(
                    "There is no invitation {} to this account.",
                    excerpt(arn)
                ))
            })?;
            match (share.status(Timestamp::now()), &mut share.invitation) {
                (ShareStatus::Pending, Some(invitation)) => invitation.is_accepted = Some(accepts),
                (status, _) => return Ok((Err(status), None)),
            }
            tx.put_record(&share)?;
            Ok((Ok(share), scope.change_of(Action::Update, Subject::Share, arn)))
        })
    }

    /// Sharing inside the organisation is always on, so this only checks that there is one.
    pub fn check_organization_sharing(&self, caller: &Caller) -> Result<()> {
        self.accounts().get_organization(caller).map(drop)
    }
}

impl Scope<'_> {
    /// Makes sure that the caller's account has a share, or an open invitation, with `receiver`.
    pub(in crate::services) fn share_with(
        &self,
        tx: &Writer<'_>,
        receiver: Option<AccountId>,
    ) -> Result<()> {
        let (sender, now) = (self.caller.account(), Timestamp::now());
        let old = tx.record(&Key::share(sender, receiver))?;
        if old.as_ref().is_some_and(|old| {
            matches!(old.status(now), ShareStatus::Accepted | ShareStatus::Pending)
        }) {
            return Ok(());
        }
        let is_member = |account| Ok::<_, Error>(self.organization_of(account)?.is_some());
        let is_inside = is_member(sender)? && receiver.map_or(Ok(true), is_member)?;
        let invitation = (!is_inside).then(new_uuid).transpose()?.map(|id| Invitation {
            id,
            sent_at: now,
            is_accepted: None,
        });
        let (id, created_at) =
            old.map_or_else(|| new_uuid().map(|id| (id, now)), |old| Ok((old.id, old.created_at)))?;
        tx.put_record(&Share { id, sender, receiver, created_at, invitation })
    }

    fn shares(
        &self,
        list: &str,
        filter: &ShareFilter,
        page: &PageRequest,
        keep: impl Fn(&Share) -> bool,
    ) -> Result<Listing<Share>> {
        self.require_in_own_account()?;
        let region = self.catalog.region();
        let takes = |arns: &[String], arn: Option<String>| {
            arns.is_empty() || arn.is_some_and(|arn| arns.contains(&arn))
        };
        self.list_records(list, &Key::all(None), page, |share: &Share| {
            keep(share)
                && takes(&filter.share_arns, Some(share.arn(region)))
                && takes(&filter.invitation_arns, share.invitation_arn(region))
                && filter.name.as_ref().is_none_or(|name| *name == share.name())
        })
    }
}
