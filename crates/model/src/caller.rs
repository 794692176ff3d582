use std::net::IpAddr;

use crate::AccountId;

/// Someone who can sign in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Principal {
    Root(AccountId),
}

impl Principal {
    pub fn account(&self) -> AccountId {
        match self {
            Self::Root(account) => *account,
        }
    }

    pub fn arn(&self) -> String {
        match self {
            Self::Root(account) => format!("arn:aws:iam::{account}:root"),
        }
    }
}

/// An authenticated principal and the request that it is making.
#[derive(Clone, Debug)]
pub struct Caller {
    pub principal: Principal,
    pub request: RequestContext,
}

impl Caller {
    pub fn account(&self) -> AccountId {
        self.principal.account()
    }
}

/// What the audit keeps about a request.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RequestContext {
    pub id: String,
    /// The door's name for itself, such as `glue`.
    pub service: String,
    /// The door's name for the call, such as `BatchCreatePartition`.
    pub operation: String,
    pub access_key_id: Option<String>,
    pub source_address: Option<IpAddr>,
    pub user_agent: Option<String>,
}
