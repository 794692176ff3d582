//! A stack's work, step by step. It is stored before and after each call, so any node can go on with it.

use std::cell::Cell;

use lakebinder_catalog::Catalog;
use lakebinder_model::{
    Caller, Error, ErrorKind, Result, Stack, StackEvent, StackResource, StackStatus, StackUndo,
    StackWork, Timestamp,
};

use crate::evaluate::Scope;
use crate::kinds::{self, Calls};
use crate::parameters::without_secrets;
use crate::{Api, Template};

const MOST_EVENTS: usize = 2000;

struct Run<'a> {
    catalog: &'a Catalog,
    api: &'a dyn Api,
    caller: Caller,
    /// Absent for a stack that never had one.
    template: Option<Template>,
    stack: Stack,
    work: StackWork,
}

/// Goes on until the work is done, or `must_stop`. On an error the stack's lease runs out, and it is taken again.
pub fn work_on(
    catalog: &Catalog,
    api: &dyn Api,
    mut stack: Stack,
    must_stop: &dyn Fn() -> bool,
) -> Result<()> {
    let Some(work) = stack.work.take() else { return Ok(()) };
    let caller = Caller {
        is_encrypted: work.is_encrypted,
        ..Caller::of_server(work.principal.clone(), work.request.clone())
    };
    let template = Template::parse(&work.target.template).ok();
    let mut run = Run { catalog, api, caller, template, stack, work };
    while run.is_working() && !must_stop() {
        match run.stack.status {
            StackStatus::Creating | StackStatus::Updating => run.apply_next()?,
            StackStatus::RollingBack | StackStatus::UpdateRollingBack => run.undo_next()?,
            StackStatus::CleaningUp => run.clean_up_next()?,
            _ => run.delete_next()?,
        }
        run.save()?;
    }
    Ok(())
}

pub(crate) fn set_status(
    stack: &mut Stack,
    status: StackStatus,
    reason: Option<String>,
    region: &str,
) {
    let subject = [stack.name.clone(), "AWS::CloudFormation::Stack".into(), stack.arn(region)];
    add_event(stack, subject, status.word(), reason.clone());
    (stack.status, stack.reason) = (status, reason);
}

fn add_event(
    stack: &mut Stack,
    [logical_id, kind, physical_id]: [String; 3],
    status: &str,
    reason: Option<String>,
) {
    let number = stack.events.last().map_or(1, |it| it.number + 1);
    stack.events.push(StackEvent {
        number,
        time: Timestamp::now(),
        logical_id,
        kind,
        physical_id,
        status: status.into(),
        reason,
    });
    stack.events.drain(..stack.events.len().saturating_sub(MOST_EVENTS));
}

/// Tells a refusal, which the stack must deal with, from trouble that may pass.
fn settled<T>(outcome: Result<T>) -> Result<Result<T>> {
    use ErrorKind::{Busy, Cancelled, Contention, OutcomeUnknown, StorageFull, Unavailable};
    match outcome {
        Err(error)
            if matches!(
                error.kind(),
                Busy | Cancelled | Contention | OutcomeUnknown | StorageFull | Unavailable
            ) =>
        {
            Err(error)
        }
        outcome => Ok(outcome),
    }
}

impl Run<'_> {
    fn is_working(&self) -> bool {
        self.stack.status.word().ends_with("IN_PROGRESS")
    }

    fn save(&self) -> Result<()> {
        self.catalog.save_stack(&Stack {
            work: self.is_working().then(|| self.work.clone()),
            ..self.stack.clone()
        })
    }

    fn calling<T>(&self, work: impl FnOnce(&Calls<'_>) -> Result<T>) -> Result<Result<T>> {
        settled(work(&Calls { api: self.api, caller: &self.caller, keep_lease: &|| self.save() }))
    }

    fn evaluating<T>(&self, work: impl FnOnce(&Scope<'_>) -> Result<T>) -> Result<T> {
        let template = self
            .template
            .as_ref()
            .ok_or_else(|| Error::invalid("The template can no longer be read."))?;
        let (deployment, stack, region) = (&self.work.target, &self.stack, self.catalog.region());
        work(&Scope {
            template,
            deployment,
            stack,
            region,
            resources: &stack.resources,
            made: &Cell::new(0),
        })
    }

    fn screened(&self, reason: &str) -> String {
        let screen = |template| without_secrets(reason, template, &self.work.target.parameters);
        self.template.as_ref().map_or_else(|| reason.into(), screen)
    }

    fn note(&mut self, it: &StackResource, status: &str, reason: Option<&str>) {
        let reason = reason.map(|it| self.screened(it));
        add_event(
            &mut self.stack,
            [&it.logical_id, &it.kind, &it.physical_id].map(String::clone),
            status,
            reason,
        );
    }

    fn set_status(&mut self, status: StackStatus, reason: Option<&str>) {
        let reason = reason.map(|it| self.screened(it));
        set_status(&mut self.stack, status, reason, self.catalog.region());
    }

    /// In the place of the one of its id, so that a rollback leaves the order as it was.
    fn put(&mut self, resource: StackResource) {
        match self.stack.resources.iter_mut().find(|it| it.logical_id == resource.logical_id) {
            Some(old) => *old = resource,
            None => self.stack.resources.push(resource),
        }
    }

    fn apply_next(&mut self) -> Result<()> {
        let id =
            self.template.as_ref().and_then(|it| it.order.get(self.work.applied as usize)).cloned();
        let Some(id) = id else { return self.finish() };
        let before = self.stack.resources.iter().find(|it| it.logical_id == id).cloned();
        let mut after = match self.evaluating(|scope| scope.wanted(&id)) {
            Ok(Some(after)) => after,
            Ok(None) => {
                self.work.applied += 1;
                return Ok(());
            }
            Err(error) => return self.fail(error.message()),
        };
        let in_place = before.as_ref().filter(|it| kinds::is_same_object(it, &after));
        let verb = if before.is_some() { "UPDATE" } else { "CREATE" };
        let was_interrupted = self.work.undo.pop_if(|it| !it.is_done).is_some();
        let is_needed = in_place.is_none_or(|it| it.properties != after.properties);
        if is_needed {
            self.note(&after, &format!("{verb}_IN_PROGRESS"), None);
            self.work.undo.push(StackUndo {
                before: before.clone(),
                after: after.clone(),
                is_done: false,
            });
            self.save()?;
            let outcome = self.calling(|calls| match in_place {
                Some(before) => calls.update(before, &after),
                None => calls.create(&mut after),
            })?;
            if let Err(error) = outcome {
                let is_in_doubt = was_interrupted && error.kind() == ErrorKind::AlreadyExists;
                let doubt = if is_in_doubt {
                    " A node stopped at this step, and may have made it. It is left as it is."
                } else {
                    ""
                };
                let reason = format!("{error}{doubt}");
                self.note(&after, &format!("{verb}_FAILED"), Some(&reason));
                return self.fail(&format!("The resource {id} failed: {reason}"));
            }
            self.work.undo.pop();
            self.note(&after, &format!("{verb}_COMPLETE"), None);
        }
        if before.as_ref() != Some(&after) {
            self.work.undo.push(StackUndo { before, after: after.clone(), is_done: true });
        }
        self.put(after);
        self.work.applied += 1;
        Ok(())
    }

    fn replaced(&self) -> impl Iterator<Item = StackResource> {
        let done = self.work.undo.iter().filter(|it| it.is_done);
        let replaced = done.filter_map(|it| {
            it.before.clone().filter(|before| !kinds::is_same_object(before, &it.after))
        });
        replaced.map(|it| StackResource { is_kept_on_delete: it.is_kept_on_replace, ..it })
    }

    fn fail(&mut self, reason: &str) -> Result<()> {
        let status = match (self.stack.status == StackStatus::Creating, self.work.rolls_back) {
            (true, true) => StackStatus::RollingBack,
            (true, false) => StackStatus::CreateFailed,
            (false, true) => StackStatus::UpdateRollingBack,
            (false, false) => StackStatus::UpdateFailed,
        };
        if !self.work.rolls_back {
            self.keep_for_later(self.replaced().collect());
        }
        self.set_status(status, Some(reason));
        Ok(())
    }

    /// Under ids that no template has, so that the next update or delete removes them.
    fn keep_for_later(&mut self, unwanted: Vec<StackResource>) {
        let number = self.stack.events.last().map_or(0, |it| it.number);
        let renamed = |it: StackResource| StackResource {
            logical_id: format!("{}-{number}", it.logical_id),
            ..it
        };
        self.stack.resources.splice(..0, unwanted.into_iter().map(renamed));
    }

    fn finish(&mut self) -> Result<()> {
        let is_wanted = |scope: &Scope<'_>, it: &StackResource| {
            scope.template.root["Resources"]
                .get(&it.logical_id)
                .map_or(Ok(false), |entry| scope.is_wanted(entry))
        };
        let sorted = self.evaluating(|scope| {
            Ok((
                scope.outputs()?,
                scope
                    .resources
                    .iter()
                    .map(|it| is_wanted(scope, it))
                    .collect::<Result<Vec<_>>>()?,
            ))
        });
        let (outputs, wanted) = match sorted {
            Ok(sorted) => sorted,
            Err(error) => return self.fail(error.message()),
        };
        let mut wanted = wanted.into_iter();
        let unwanted =
            Vec::from_iter(self.stack.resources.extract_if(.., |_| wanted.next() == Some(false)));
        // They are deleted from the end, so each must be behind those that it depends on.
        let order = self.template.as_ref().map_or(&[][..], |it| &it.order);
        self.stack
            .resources
            .sort_by_cached_key(|it| order.iter().position(|id| *id == it.logical_id));
        self.work.leftovers = self.replaced().chain(unwanted).collect();
        self.work.leftovers.sort_by_key(|it| kinds::rank(&it.kind));
        (self.stack.outputs, self.stack.deployment) = (outputs, self.work.target.clone());
        let is_new = self.stack.status == StackStatus::Creating;
        self.set_status(if is_new { StackStatus::Created } else { StackStatus::CleaningUp }, None);
        Ok(())
    }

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

    fn clean_up_next(&mut self) -> Result<()> {
        match self.work.leftovers.last().cloned() {
            Some(resource) => {
                self.stack.reason = self.delete(&resource)?.or(self.stack.reason.take());
                self.work.leftovers.pop();
            }
            None => self.set_status(StackStatus::Updated, self.stack.reason.clone().as_deref()),
        }
        Ok(())
    }

    fn delete_next(&mut self) -> Result<()> {
        let Some(resource) = self.stack.resources.last().cloned() else {
            self.stack.outputs.clear();
            self.set_status(StackStatus::Deleted, None);
            return Ok(());
        };
        match self.delete(&resource)? {
            Some(reason) => self.set_status(StackStatus::DeleteFailed, Some(&reason)),
            None => drop(self.stack.resources.pop()),
        }
        Ok(())
    }

    fn undo_next(&mut self) -> Result<()> {
        let is_new = self.stack.status == StackStatus::RollingBack;
        let Some(StackUndo { before, after, is_done }) = self.work.undo.last().cloned() else {
            let status =
                if is_new { StackStatus::RolledBack } else { StackStatus::UpdateRolledBack };
            self.set_status(status, self.stack.reason.clone().as_deref());
            return Ok(());
        };
        let failure = match before.as_ref().filter(|it| kinds::is_same_object(it, &after)) {
            Some(before) if before.properties == after.properties => None,
            Some(before) => {
                // The step that failed may have been made in part. What refused it may refuse this too.
                let failure = self
                    .calling(|calls| calls.update(&after, before))?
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
            None if is_done => match self.delete(&after)? {
                None => self
                    .calling(|calls| calls.restore_earlier(&after))?
                    .err()
                    .map(|it| it.to_string()),
                failure => failure,
            },
            None => None,
        };
        if let Some(reason) = failure {
            self.keep_for_later(self.replaced().collect());
            self.set_status(
                if is_new {
                    StackStatus::RollbackFailed
                } else {
                    StackStatus::UpdateRollbackFailed
                },
                Some(&reason),
            );
            return Ok(());
        }
        if is_done {
            let place =
                self.stack.resources.iter().position(|it| it.logical_id == after.logical_id);
            self.stack.resources.splice(place.map_or(0..0, |it| it..it + 1), before);
        }
        self.work.undo.pop();
        Ok(())
    }
}
