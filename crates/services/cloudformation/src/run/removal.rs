//! Deleting a stack, cleaning up after an update, and rolling back. Each goes by [`Stage`](kinds::Stage), and in that from the end.

use lakebinder_model::{Result, StackResource, StackStatus, StackUndo};

use super::Run;
use super::access::is_access;
use crate::kinds;
use crate::kinds::expected_tags::is_table;

/// The place of the one whose turn it is.
fn next_of<'a>(resources: impl Iterator<Item = &'a StackResource>) -> Option<usize> {
    let turns =
        resources.enumerate().map(|(place, it)| (std::cmp::Reverse(kinds::stage(&it.kind)), place));
    turns.max().map(|(_, place)| place)
}

impl Run<'_> {
    /// Returns why it is still there, if it is.
    fn delete(&mut self, resource: &StackResource) -> Result<Option<String>> {
        if resource.is_kept_on_delete {
            self.note(resource, "DELETE_SKIPPED", None);
            return Ok(None);
        }
        let others = Vec::from_iter(self.stack.resources.iter().filter(|it| *it != resource));
        let failure =
            self.calling(|calls| calls.delete(resource, &others))?.err().map(|it| it.to_string());
        self.note(
            resource,
            if failure.is_some() { "DELETE_FAILED" } else { "DELETE_COMPLETE" },
            failure.as_deref(),
        );
        Ok(failure
            .map(|why| format!("The resource {} could not be deleted: {why}", resource.logical_id)))
    }

    pub(super) fn clean_up_next(&mut self) -> Result<()> {
        let Some(place) = next_of(self.work.leftovers.iter()) else {
            self.set_status(StackStatus::Updated, self.stack.reason.clone().as_deref());
            return Ok(());
        };
        let resource = self.work.leftovers[place].clone();
        let failure = if is_access(&resource) {
            let all = Vec::from_iter(self.work.leftovers.extract_if(.., |it| is_access(it)));
            self.delete_access(self.clone(), &all)?.inspect(|_| self.keep_for_later(all))
        } else {
            let failure = self.delete(&resource)?;
            self.work.leftovers.remove(place);
            failure
        };
        self.stack.reason = failure.or(self.stack.reason.take());
        Ok(())
    }

    pub(super) fn delete_next(&mut self) -> Result<()> {
        let Some(place) = next_of(self.stack.resources.iter()) else {
            self.stack.outputs.clear();
            self.set_status(StackStatus::Deleted, None);
            return Ok(());
        };
        let resource = self.stack.resources[place].clone();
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
        let Some(place) = next_of(self.work.undo.iter().map(|it| &it.after)) else {
            let status =
                if is_new { StackStatus::RolledBack } else { StackStatus::UpdateRolledBack };
            self.set_status(status, self.stack.reason.clone().as_deref());
            return Ok(());
        };
        let undo = self.work.undo[place].clone();
        let failure =
            if is_access(&undo.after) { self.undo_access(&undo)? } else { self.undo(place, undo)? };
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

    /// Returns why it could not, if so.
    fn undo(
        &mut self,
        place: usize,
        StackUndo { before, after, is_done }: StackUndo,
    ) -> Result<Option<String>> {
        let failure = match before.as_ref().filter(|it| kinds::is_same_object(it, &after)) {
            Some(before) if before.properties == after.properties => None,
            Some(before) => {
                // The step that failed may have been made in part. What refused it may refuse this too.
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
                self.note(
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
            self.work.undo.remove(place);
        }
        Ok(failure)
    }

    pub(super) fn put_back(&mut self, before: Option<StackResource>, after: &StackResource) {
        let place = self.stack.resources.iter().position(|it| it.logical_id == after.logical_id);
        self.stack.resources.splice(place.map_or(0..0, |it| it..it + 1), before);
    }
}
