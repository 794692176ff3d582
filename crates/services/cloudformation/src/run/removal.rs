//! Deleting a stack, cleaning up after an update, and rolling back. Each proceeds by [`Stage`](kinds::Stage), and in
//! reverse order within a stage.

use lakebinder_model::{Result, StackResource, StackStatus, StackUndo};

use super::Run;
use super::access::is_access;
use crate::kinds;
use crate::kinds::expected_tags::is_table;

/// The index of the resource to remove next.
fn next_of<'a>(resources: impl Iterator<Item = &'a StackResource>) -> Option<usize> {
    let priorities =
        resources.enumerate().map(|(index, it)| (std::cmp::Reverse(kinds::stage(&it.kind)), index));
    priorities.max().map(|(_, index)| index)
}

impl Run<'_> {
    /// Returns the reason if the deletion fails.
    fn delete(&mut self, resource: &StackResource) -> Result<Option<String>> {
        if resource.is_kept_on_delete {
            self.add_resource_event(resource, "DELETE_SKIPPED", None);
            return Ok(None);
        }
        let others = Vec::from_iter(self.stack.resources.iter().filter(|it| *it != resource));
        let failure =
            self.calling(|calls| calls.delete(resource, &others))?.err().map(|it| it.to_string());
        self.add_resource_event(
            resource,
            if failure.is_some() { "DELETE_FAILED" } else { "DELETE_COMPLETE" },
            failure.as_deref(),
        );
        Ok(failure
            .map(|why| format!("The resource {} could not be deleted: {why}", resource.logical_id)))
    }

    pub(super) fn clean_up_next(&mut self) -> Result<()> {
        let Some(index) = next_of(self.work.leftovers.iter()) else {
            self.set_status(StackStatus::Updated, self.stack.reason.clone().as_deref());
            return Ok(());
        };
        let resource = self.work.leftovers[index].clone();
        let failure = if is_access(&resource) {
            let all = Vec::from_iter(self.work.leftovers.extract_if(.., |it| is_access(it)));
            self.delete_access(self.clone(), &all)?.inspect(|_| self.keep_for_later(all))
        } else {
            let failure = self.delete(&resource)?;
            self.work.leftovers.remove(index);
            failure
        };
        self.stack.reason = failure.or(self.stack.reason.take());
        Ok(())
    }

    pub(super) fn delete_next(&mut self) -> Result<()> {
        let Some(index) = next_of(self.stack.resources.iter()) else {
            self.stack.outputs.clear();
            self.set_status(StackStatus::Deleted, None);
            return Ok(());
        };
        let resource = self.stack.resources[index].clone();
        let failure = if is_access(&resource) {
            let mut next = self.clone();
            let all = Vec::from_iter(next.stack.resources.extract_if(.., |it| is_access(it)));
            self.delete_access(next, &all)?
        } else {
            let failure = self.delete(&resource)?;
            self.stack.resources.retain(|it| failure.is_some() || *it != resource);
            failure
        };
        if let Some(reason) = failure {
            self.set_status(StackStatus::DeleteFailed, Some(&reason));
        }
        Ok(())
    }

    pub(super) fn undo_next(&mut self) -> Result<()> {
        let is_new = self.stack.status == StackStatus::RollingBack;
        let Some(index) = next_of(self.work.undo.iter().map(|it| &it.after)) else {
            let status =
                if is_new { StackStatus::RolledBack } else { StackStatus::UpdateRolledBack };
            self.set_status(status, self.stack.reason.clone().as_deref());
            return Ok(());
        };
        let undo = self.work.undo[index].clone();
        let failure =
            if is_access(&undo.after) { self.undo_access(&undo)? } else { self.undo(index, undo)? };
        if let Some(reason) = failure {
            self.keep_for_later(self.replaced().collect());
            let status = if is_new {
                StackStatus::RollbackFailed
            } else {
                StackStatus::UpdateRollbackFailed
            };
            self.set_status(status, Some(&reason));
        }
        Ok(())
    }

    /// Returns the reason if the undo fails.
    fn undo(
        &mut self,
        index: usize,
        StackUndo { before, after, is_done }: StackUndo,
    ) -> Result<Option<String>> {
        let failure = match before.as_ref().filter(|it| kinds::is_same_object(it, &after)) {
            Some(before) if before.properties == after.properties => None,
            Some(before) => {
                // The failed step may have been partly applied. Whatever made it fail may make this fail too.
                let failure = self
                    .calling(|calls| {
                        if is_table(before) {
                            let undone = self.work.undo.iter().filter_map(|it| it.before.clone());
                            calls.expect_tags(
                                self.system,
                                (Some(&after), before),
                                &Vec::from_iter(undone),
                            )?;
                        }
                        calls.revert(before, &after)
                    })?
                    .err()
                    .filter(|_| is_done)
                    .map(|it| it.to_string());
                self.add_resource_event(
                    before,
                    if failure.is_some() { "UPDATE_FAILED" } else { "UPDATE_COMPLETE" },
                    failure.as_deref(),
                );
                failure
            }
            None if is_done => self.delete(&after)?,
            None => None,
        };
        if failure.is_none() {
            if is_done {
                self.put_back(before, &after);
            }
            self.work.undo.remove(index);
        }
        Ok(failure)
    }

    pub(super) fn put_back(&mut self, before: Option<StackResource>, after: &StackResource) {
        let index = self.stack.resources.iter().position(|it| it.logical_id == after.logical_id);
        self.stack.resources.splice(index.map_or(0..0, |it| it..it + 1), before);
    }
}
