//! Each service has one table of operations, which drives dispatch and names the IAM actions.
//! After adding a row, run `scripts/generate`, which reads it for the wire types and the
//! compatibility page.

use std::ops::Deref;
use std::sync::Arc;

use lakebinder_athena::Athena;
use lakebinder_catalog::Catalog;
use lakebinder_crawler::Databases;
use lakebinder_iceberg::Iceberg;
use lakebinder_model::Caller;

use crate::error::AwsError;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cost {
    /// Reads one object.
    Lookup,
    Read,
    Write,
    /// Waits on another server.
    Outbound,
    /// Waits on the lake's store.
    Files,
}

/// What handlers work on. Most need only the catalog.
pub(crate) struct Backend {
    pub iceberg: Iceberg,
    pub sql: Arc<Athena>,
    pub databases: Databases,
}

impl Deref for Backend {
    type Target = Catalog;

    fn deref(&self) -> &Catalog {
        &self.iceberg.catalog
    }
}

type Handler = fn(&Backend, &Caller, &[u8]) -> Result<Vec<u8>, AwsError>;

pub(crate) struct Operation {
    pub name: &'static str,
    pub actions: &'static [&'static str],
    pub cost: Cost,
    pub run: Handler,
}

/// An operation's IAM action has its name. `A or B` also takes the action `B`, as AWS documents.
macro_rules! operations {
    ($service:literal in $encoding:ident; $($name:ident $(or $also:ident)?: $cost:ident => $handler:path,)*) => {
        pub(crate) static OPERATIONS: &[$crate::operations::Operation] = &[$($crate::operations::Operation {
            name: stringify!($name),
            actions: &[concat!($service, ":", stringify!($name)), $(concat!($service, ":", stringify!($also)))?],
            cost: $crate::operations::Cost::$cost,
            run: |backend, caller, body| {
                use $crate::wire::$encoding;
                Ok($encoding::render($handler(backend, caller, $encoding::parse(body)?)?, &caller.request)?)
            },
        }),*];
    };
}
pub(crate) use operations;
