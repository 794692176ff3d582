//! Stacks as objects, with their leases. What they do is the `stacks` crate's.

use std::time::Duration;

use lakebinder_model::{
    Action, Caller, Error, ErrorKind, Result, Stack, StackStatus, Subject, Timestamp, excerpt,
};
use lakebinder_store::Writer;

use crate::scope::Scope;
use crate::shares::new_uuid;
use crate::{Catalog, Listing, PageRequest, PolicyTransaction};

const LEASE_MILLIS: i64 = 10_000;
const DELETED_KEPT_MILLIS: i64 = 90 * 24 * 3_600_000;

/// The AWS CLI looks for these words.
pub fn missing_stack(name: &str) -> Error {
    Error::not_found(format!("Stack with id {} does not exist", excerpt(name)))
}

impl Catalog {
    /// By name, by id or by ARN. Only the last two find a deleted one.
    pub fn find_stack(&self, caller: &Caller, name: &str) -> Result<Option<Stack>> {
        self.read(caller, None, |scope| scope.stack(name))
    }

    pub fn list_stacks(
        &self,
        caller: &Caller,
        page: &PageRequest,
        keep: impl Fn(&Stack) -> bool,
    ) -> Result<Listing<Stack>> {
        self.read(caller, None, |scope| {
            scope.require_in_own_account()?;
            let pager = self.pager(format_args!("stacks of {}", scope.account), page)?;
            let found = scope.tx.stacks(scope.account, pager.after_name()?, page.limit, &keep)?;
            Ok(pager.listing(found, |last| last.id.clone()))
        })
    }

    /// `change` gets the stack, and an id in case it makes one. Work that it gives the stack starts at once.
    pub fn change_stack(
        &self,
        caller: &Caller,
        name: &str,
        change: impl Fn(Option<Stack>, String) -> Result<Stack>,
    ) -> Result<Stack> {
        let stack = self.write(caller, None, |scope, tx| {
            tx.hold_stacks()?;
            let old = scope.stack(name)?;
            let new = change(old.clone(), new_uuid()?)?;
            let action = match &old {
                Some(old) if *old == new => return Ok((new, None)),
                Some(old) if old.work.is_some() => {
                    let (arn, status) = (old.arn(self.region()), old.status.word());
                    return Err(Error::invalid(format!(
                        "Stack:{arn} is in {status} state and can not be updated."
                    )));
                }
                None => Action::Create,
                Some(_) if new.status == StackStatus::Deleting => Action::Delete,
                Some(_) => Action::Update,
            };
            tx.put_stack(&new, due_at(&new, 0))?;
            let change = scope.change_of(action, Subject::Stack, &new.name);
            Ok((new, change))
        })?;
        self.stack_bell.ring();
        Ok(stack)
    }

    /// For a caller that has just changed it. True unless its work went on for all of that time.
    pub fn await_stack(&self, stack: &Stack, longest: Duration) -> Result<bool> {
        let started = std::time::Instant::now();
        while self.store.look_up(|tx| tx.stack(&stack.id))?.is_some_and(|it| it.work.is_some()) {
            if started.elapsed() > longest {
                return Ok(false);
            }
            std::thread::sleep(Duration::from_millis(25));
        }
        Ok(true)
    }

    /// Takes a stack whose work is new or has lost its node, waiting for one at most so long.
    pub fn claim_stack(&self, longest: Duration) -> Result<Option<Stack>> {
        if self.store.look_up(|tx| tx.first_due_stack())?.is_none() {
            self.stack_bell.wait(longest);
            return Ok(None);
        }
        self.store.write(|tx| {
            tx.hold_stacks()?;
            let Some(mut stack) = tx.first_due_stack()? else { return Ok(None) };
            if stack.work.is_none() {
                return tx.forget_stack(&stack).map(|()| None);
            }
            stack.epoch += 1;
            tx.put_stack(&stack, due_at(&stack, LEASE_MILLIS)).map(|()| Some(stack))
        })
    }

    pub fn wake_stack_worker(&self) {
        self.stack_bell.ring();
    }

    /// Renews the lease too. Fails with [`ErrorKind::Cancelled`] once the stack is another node's.
    pub fn save_stack(&self, stack: &Stack) -> Result<()> {
        self.store.write(|tx| save(tx, stack))
    }

    /// The same, together with all of `changes` or not at all. They may be run more than once.
    pub fn save_stack_with(
        &self,
        stack: &Stack,
        changes: impl Fn(&PolicyTransaction<'_>) -> Result<()>,
    ) -> Result<()> {
        self.store.write(|tx| {
            tx.renew_policy_stamp()?;
            changes(&PolicyTransaction(tx))?;
            save(tx, stack)
        })
    }
}

fn save(tx: &Writer<'_>, stack: &Stack) -> Result<()> {
    tx.hold_stacks()?;
    if tx.stack(&stack.id)?.is_none_or(|it| it.epoch != stack.epoch) {
        return Err(Error::new(ErrorKind::Cancelled, "Another node has taken the stack."));
    }
    tx.put_stack(stack, due_at(stack, LEASE_MILLIS))
}

fn due_at(stack: &Stack, lease_millis: i64) -> Timestamp {
    Timestamp(match stack.status {
        _ if stack.work.is_some() => Timestamp::now().0 + lease_millis,
        StackStatus::Deleted => Timestamp::now().0 + DELETED_KEPT_MILLIS,
        _ => i64::MAX,
    })
}

impl Scope<'_> {
    fn stack(&self, given: &str) -> Result<Option<Stack>> {
        let last = given.rsplit('/').next().unwrap_or_default();
        let found = match last {
            _ if last.is_empty() || last.contains('\0') => None,
            id if given.starts_with("arn:") => {
                self.tx.stack(id)?.filter(|it| it.account == self.account)
            }
            _ => self.tx.stack_named(self.account, last)?.filter(|it| it.name == given),
        };
        let region = self.catalog.region();
        let unmade = || {
            format!("arn:aws:cloudformation:{region}:{}:stack/{}/*", self.account, excerpt(given))
        };
        self.require(self.ask(&found.as_ref().map_or_else(unmade, |it| it.arn(region))))?;
        Ok(found)
    }
}
