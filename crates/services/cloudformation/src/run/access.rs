//! Filters, tag associations and grants change in one transaction, which also stores the stack.
//! So every call sees either all of the old ones or all of the new.

use std::cell::Cell;

use lakebinder_model::{Result, StackResource, StackUndo};
use serde_json::Value;

use super::{Run, split_transient};
use crate::kinds::access::{self, Step, Transition};
use crate::kinds::{self, Calls, Stage};
use crate::{items, text};

/// These four are attributes of an undo's `after`. This one holds the grants or tags that its object had before.
const EARLIER: &str = "(earlier)";
/// Has the same value for all resources that changed in one transaction.
const TRANSACTION: &str = "(transaction)";
/// Present if `before` is gone already.
const OLD_IS_REMOVED: &str = "(old is removed)";
/// Present if nothing replaced the old resource.
const IS_ABSENT: &str = "(absent)";

/// Why a transaction changed nothing.
pub(super) struct StepFailure {
    pub resource: StackResource,
    pub reason: String,
}

pub(super) fn has_removed_old(undo: &StackUndo) -> bool {
    undo.after.attributes.contains_key(OLD_IS_REMOVED)
}

pub(super) fn is_access(resource: &StackResource) -> bool {
    kinds::stage(&resource.kind) == Stage::Access
}

impl Run<'_> {
    pub(super) fn is_access(&self, id: &str) -> bool {
        self.template.is_some_and(|it| {
            kinds::stage(text(&it.root["Resources"][id]["Type"])) == Stage::Access
        })
    }

    /// Runs `steps` in one transaction, and replaces `self` with `next` if they all succeed.
    pub(super) fn commit(&mut self, next: Self, steps: &[Step]) -> Result<Option<StepFailure>> {
        if let Some(first) = steps.first() {
            let current = Cell::new(first);
            let outcome =
                self.system.save_stack_with(&self.task.lease, &next.stored(), |transaction| {
                    let calls = Calls {
                        api: self.api,
                        caller: &self.caller,
                        check_lease: &|| Ok(()),
                        transaction: Some(transaction),
                    };
                    steps
                        .iter()
                        .inspect(|it| current.set(it))
                        .try_for_each(|it| it.run(self.system, &calls))
                });
            if let Err(error) = split_transient(outcome)? {
                return Ok(Some(StepFailure {
                    resource: current.get().resource.clone(),
                    reason: error.to_string(),
                }));
            }
        }
        *self = next;
        Ok(None)
    }

    pub(super) fn fail_at(&mut self, StepFailure { resource, reason }: &StepFailure) -> Result<()> {
        let is_new = self.stack.resources.iter().all(|it| it.logical_id != resource.logical_id);
        self.add_resource_event(
            resource,
            if is_new { "CREATE_FAILED" } else { "UPDATE_FAILED" },
            Some(reason),
        );
        self.fail(&format!("The resource {} failed: {reason}", resource.logical_id))
    }

    /// Applies the access resources that come next in the template, if any. They are last in its order, unless another
    /// resource depends on one.
    pub(super) fn apply_access(&mut self) -> Result<()> {
        let mut next = self.clone();
        let changes = match next.take_access_changes() {
            Ok(changes) => changes,
            Err(error) => return self.fail(error.message()),
        };
        let changed = Vec::from_iter(changes.iter().map(|it| it.0.after.logical_id.clone()));
        let mut others = next.stack.resources.clone();
        others.retain(|it| !changed.contains(&it.logical_id));
        let (mut transitions, number) = (Vec::new(), self.work.undo.len());
        for (mut undo, transition) in changes {
            let mut found = Vec::new();
            for resource in transition.old.iter().chain(&transition.new) {
                match self.calling(|calls| access::found_at(calls, resource))? {
                    Ok(more) => found.extend(more),
                    Err(error) => return self.fail(error.message()),
                }
            }
            found.dedup();
            let attributes = &mut undo.after.attributes;
            attributes.extend([
                (EARLIER.into(), Value::from(found).to_string()),
                (TRANSACTION.into(), number.to_string()),
            ]);
            attributes
                .extend(transition.old.is_some().then(|| (OLD_IS_REMOVED.into(), String::new())));
            attributes.extend(transition.new.is_none().then(|| (IS_ABSENT.into(), String::new())));
            next.work.undo.push(undo);
            transitions.push(transition);
        }
        // Those lookups can use up much of the lease.
        self.save()?;
        let steps = access::steps(&transitions, &others, &self.caller.principal.identity_arn());
        self.commit(next, &steps)?.map_or(Ok(()), |failure| self.fail_at(&failure))
    }

    /// Changes the stack as if the calls had been made. Resources that the template no longer has are removed too.
    fn take_access_changes(&mut self) -> Result<Vec<(StackUndo, Transition)>> {
        self.work.undo.retain(|it| it.is_done || !is_access(&it.after));
        let unwanted = self.unwanted()?;
        let later = self.later_changes()?;
        let replaced_later = later.iter().filter_map(|new| {
            let old = self.stack.resources.iter().find(|it| it.logical_id == new.logical_id)?;
            (!kinds::is_same_object(old, new) && !old.is_kept_on_replace)
                .then(|| StackResource { is_kept_on_delete: false, ..old.clone() })
        });
        let mut to_delete =
            Vec::from_iter(self.replaced().chain(replaced_later).chain(unwanted.iter().cloned()));
        to_delete.retain(|it| !it.is_kept_on_delete && !is_access(it));
        // A table's access controls stay until the table is deleted. Deleting a filter also drops other principals'
        // grants on it, which no rollback can undo.
        let goes_now =
            |it: &StackResource| !access::is_filter(it) && !access::applies_to_any(it, &to_delete);
        let mut changes = Vec::new();
        while let Some(id) = self.unapplied().first().filter(|it| self.is_access(it)) {
            self.work.applied += 1;
            let before = self.stack.resources.iter().find(|it| it.logical_id == *id).cloned();
            let wanted = self.evaluating(|scope| scope.wanted(id))?;
            let Some(after) = wanted.filter(|it| before.as_ref() != Some(it)) else { continue };
            let old = before.clone().filter(|it| {
                kinds::is_same_object(it, &after) || (!it.is_kept_on_replace && goes_now(it))
            });
            if before.as_ref().is_none_or(|it| it.properties != after.properties) {
                let verb = if before.is_some() { "UPDATE" } else { "CREATE" };
                self.add_resource_event(&after, &format!("{verb}_IN_PROGRESS"), None);
                self.add_resource_event(&after, &format!("{verb}_COMPLETE"), None);
            }
            self.put(after.clone());
            changes.push((
                StackUndo { before, after: after.clone(), is_done: true },
                Transition { old, new: Some(after) },
            ));
        }
        let caller_arn = self.caller.principal.identity_arn();
        let waits =
            |old: &StackResource| later.iter().any(|new| access::waits_for(old, new, &caller_arn));
        for old in unwanted {
            if is_access(&old) && !old.is_kept_on_delete && goes_now(&old) && !waits(&old) {
                self.add_resource_event(&old, "DELETE_COMPLETE", None);
                self.stack.resources.retain(|it| *it != old);
                let undo =
                    StackUndo { before: Some(old.clone()), after: old.clone(), is_done: true };
                changes.push((undo, Transition { old: Some(old), new: None }));
            }
        }
        Ok(changes)
    }

    /// The resources that will be made or changed after this transaction.
    fn later_changes(&self) -> Result<Vec<StackResource>> {
        let (mut ahead, mut later) = (self.clone(), Vec::new());
        let own = self.unapplied().iter().take_while(|it| self.is_access(it)).count();
        for (index, id) in self.unapplied().iter().enumerate() {
            let Some(new) = ahead.evaluating(|scope| scope.wanted(id))? else { continue };
            later.extend(
                (index >= own && !self.stack.resources.contains(&new)).then(|| new.clone()),
            );
            ahead.put(new);
        }
        Ok(later)
    }

    /// Removes those of `resources` that are not retained, and replaces `self` with `next`, which no longer has them.
    pub(super) fn delete_access(
        &mut self,
        mut next: Self,
        resources: &[StackResource],
    ) -> Result<Option<String>> {
        let mut transitions = Vec::new();
        for resource in resources.iter().rev() {
            next.add_resource_event(
                resource,
                if resource.is_kept_on_delete { "DELETE_SKIPPED" } else { "DELETE_COMPLETE" },
                None,
            );
            transitions.push(Transition {
                old: Some(resource.clone()).filter(|it| !it.is_kept_on_delete),
                new: None,
            });
        }
        let retained = resources.iter().filter(|it| it.is_kept_on_delete);
        let others = Vec::from_iter(next.stack.resources.iter().chain(retained).cloned());
        let steps = access::steps(&transitions, &others, &self.caller.principal.identity_arn());
        let Some(StepFailure { resource, reason }) = self.commit(next, &steps)? else {
            return Ok(None);
        };
        self.add_resource_event(&resource, "DELETE_FAILED", Some(&reason));
        Ok(Some(format!("The resource {} could not be deleted: {reason}", resource.logical_id)))
    }

    /// Undoes the transaction that `last` was part of. Returns the reason if that fails.
    pub(super) fn undo_access(&mut self, last: &StackUndo) -> Result<Option<String>> {
        let mut next = self.clone();
        let is_with_it = |it: &mut StackUndo| {
            is_access(&it.after)
                && it.after.attributes.get(TRANSACTION) == last.after.attributes.get(TRANSACTION)
        };
        let undone = Vec::from_iter(next.work.undo.extract_if(.., is_with_it));
        let mut others = self.stack.resources.clone();
        others.retain(|own| undone.iter().all(|it| it.after.logical_id != own.logical_id));
        let (mut transitions, mut restoring) = (Vec::new(), Vec::new());
        for StackUndo { before, after, .. } in undone {
            let is_absent = after.attributes.contains_key(IS_ABSENT);
            let is_in_place = before.as_ref().is_some_and(|it| kinds::is_same_object(it, &after));
            let earlier =
                after.attributes.get(EARLIER).and_then(|it| serde_json::from_str(it).ok());
            restoring.extend(access::restoring(&after, items(&earlier.unwrap_or_default())));
            match &before {
                Some(before) => next.add_resource_event(before, "UPDATE_COMPLETE", None),
                None => next.add_resource_event(
                    &after,
                    if after.is_kept_on_delete { "DELETE_SKIPPED" } else { "DELETE_COMPLETE" },
                    None,
                ),
            }
            next.put_back(before.clone(), &after);
            let old = Some(after).filter(|it| !is_absent && (is_in_place || !it.is_kept_on_delete));
            transitions.push(Transition { old, new: before });
        }
        let mut steps =
            access::rollback_steps(&transitions, &others, &self.caller.principal.identity_arn());
        steps.extend(restoring);
        let Some(StepFailure { resource, reason }) = self.commit(next, &steps)? else {
            return Ok(None);
        };
        self.add_resource_event(&resource, "UPDATE_FAILED", Some(&reason));
        Ok(Some(reason))
    }
}
