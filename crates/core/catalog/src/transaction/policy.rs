//! Several changes of policy in one transaction, so that no call sees a state in between.

use lakebinder_model::Caller;
use lakebinder_store::Writer;

/// A transaction that has already bumped the policy version. Each call in it is authorised and recorded separately.
pub struct PolicyTransaction<'a>(pub(crate) &'a Writer<'a>);

/// Whoever changes a policy, in a transaction of its own or as part of a larger one.
pub trait PolicyCaller {
    fn caller(&self) -> &Caller;
    fn transaction(&self) -> Option<&PolicyTransaction<'_>>;
}

pub struct CallerWithin<'a>(pub &'a Caller, pub &'a PolicyTransaction<'a>);

impl PolicyCaller for Caller {
    fn caller(&self) -> &Caller {
        self
    }

    fn transaction(&self) -> Option<&PolicyTransaction<'_>> {
        None
    }
}

impl PolicyCaller for CallerWithin<'_> {
    fn caller(&self) -> &Caller {
        self.0
    }

    fn transaction(&self) -> Option<&PolicyTransaction<'_>> {
        Some(self.1)
    }
}
