//! Goes through the embedded buckets that have lifecycle rules, again and again. Only a single node has such buckets.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use lakebinder_catalog::{FileAction, ObjectCaller};
use lakebinder_lake::Lifecycle;
use lakebinder_model::{BucketSetting, Caller, Error, ObjectName, RequestContext, Result};
use lakebinder_tasks::PeriodicTask;

use crate::Maintenance;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// Between two passes over a bucket, the rest is this many times as long as the work was.
const REST_FACTOR: u32 = 1000;
const MAX_REST: Duration = Duration::from_secs(3600);
const REST_AFTER_FAILURE: Duration = Duration::from_secs(60);

/// The progress through one bucket, under one configuration.
struct Pass {
    setting: BucketSetting,
    after: String,
    worked: Duration,
    due_at: Instant,
}

impl Maintenance {
    pub(crate) fn lifecycle_task(&self) -> PeriodicTask {
        let (own, passes) = (self.clone(), RefCell::<HashMap<String, Pass>>::default());
        PeriodicTask::new("bucket_lifecycle", POLL_INTERVAL, move || {
            // They are read at every step, so that a rule which is removed deletes no further page.
            let (settings, mut passes) = (own.system.lifecycles()?, passes.borrow_mut());
            let current = settings.into_iter().map(|setting| {
                let known = passes.remove(&setting.bucket).filter(|it| it.setting == setting);
                (
                    setting.bucket.clone(),
                    known.unwrap_or_else(|| Pass::new(setting, Duration::ZERO)),
                )
            });
            *passes = current.collect();
            let due = passes.values_mut().filter(|it| it.due_at <= Instant::now());
            let Some(pass) = due.min_by_key(|it| it.due_at) else { return Ok(false) };
            let started = Instant::now();
            let outcome = own.expire_page(pass);
            (pass.worked, pass.due_at) = (pass.worked + started.elapsed(), Instant::now());
            let rest = match &outcome {
                Ok(true) => return Ok(true),
                Ok(false) => (pass.worked * REST_FACTOR).clamp(POLL_INTERVAL, MAX_REST),
                Err(_) => REST_AFTER_FAILURE,
            };
            *pass = Pass::new(pass.setting.clone(), rest);
            outcome.map(|_| true)
        })
    }

    /// False once the pass is complete.
    fn expire_page(&self, pass: &mut Pass) -> Result<bool> {
        let (system, bucket) = (&self.system, pass.setting.bucket.as_str());
        let Some(owner) = system.bucket_owner(bucket)? else { return Ok(false) };
        let failed =
            || Error::internal(format!("The lifecycle rules of {bucket} cannot be applied."));
        let lifecycle = Lifecycle::parse(&pass.setting).map_err(|it| failed().caused_by(it))?;
        let caller = Caller::of_server(owner, RequestContext::default());
        let permit =
            system.files().permit(&caller, &format!("s3://{bucket}/"), FileAction::Delete, None)?;
        let step = self.lake.apply_lifecycle(&permit, &lifecycle, &pass.after);
        let step = step.map_err(|it| failed().caused_by(it))?;
        if !step.expired.is_empty() {
            tracing::info!(bucket, objects = step.expired.len(), "objects have expired");
            let who = ObjectCaller { caller, vended: None, expected_owner: None };
            let names = Vec::from_iter(step.expired.iter().map(|key| ObjectName::new(bucket, key)));
            let permits = system.s3().permit_objects(&who, FileAction::Delete, bucket, &names)?;
            let permits = Vec::from_iter(permits.into_iter().flatten());
            system.crawlers().note_changed_objects(FileAction::Delete, &permits)?;
        }
        Ok(step.next.map(|next| pass.after = next).is_some())
    }
}

impl Pass {
    fn new(setting: BucketSetting, rest: Duration) -> Self {
        Self {
            setting,
            after: String::new(),
            worked: Duration::ZERO,
            due_at: Instant::now() + rest,
        }
    }
}
