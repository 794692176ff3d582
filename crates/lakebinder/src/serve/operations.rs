//! The flags for running a server for long, and the background work that goes with them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use lakebinder_aws::Door;
use lakebinder_catalog::Catalog;
use lakebinder_lake::Lake;
use lakebinder_maintenance::{DoctorRequest, FINDING_KINDS, Upkeep};
use lakebinder_model::{Caller, Error, Principal, RequestContext, Schedule, Timestamp};

use super::chore::{Chore, Shift};
use super::webhooks::Webhook;
use crate::keys::Environment;

const SECOND: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(next_help_heading = "Operations")]
pub struct OperationsOptions {
    /// How long the audit keeps a call; 0 is for ever
    #[arg(long, env = "LAKEBINDER_AUDIT_RETENTION", value_name = "DAYS", default_value = "90", value_parser = days)]
    audit_retention: Duration,

    /// Send the events of every account here, signed with LAKEBINDER_WEBHOOK_SECRET
    #[arg(
        long,
        env = "LAKEBINDER_WEBHOOK",
        value_name = "URL",
        value_delimiter = ',',
        hide_env_values = true
    )]
    webhook: Vec<String>,

    /// Run the doctor on every account, as in "cron(0 3 * * ? *)". It fixes nothing
    #[arg(long, env = "LAKEBINDER_DOCTOR_SCHEDULE", value_name = "CRON", value_parser = schedule)]
    doctor_schedule: Option<Arc<Schedule>>,
}

fn days(text: &str) -> Result<Duration, &'static str> {
    text.parse::<f64>()
        .ok()
        .and_then(|days| Duration::try_from_secs_f64(days * 86_400.0).ok())
        .ok_or("expected a number of days")
}

fn schedule(text: &str) -> Result<Arc<Schedule>, String> {
    Schedule::parse(text).map(Arc::new).map_err(|error| error.to_string())
}

impl OperationsOptions {
    /// Before the first call is taken, so that no event is missed.
    pub fn start(
        &self,
        environment: &Environment,
        catalog: &Arc<Catalog>,
        lake: &Lake,
        door: &Door,
    ) -> Result<Vec<Chore>> {
        let mut chores = Vec::new();
        for url in &self.webhook {
            let mut webhook = Webhook::new(url, environment, Arc::clone(catalog))?;
            chores.push(Chore::start("delivery of events", move |shift| webhook.deliver(shift))?);
        }
        let own = Arc::clone(catalog);
        chores.push(Chore::in_pieces("sweep", SECOND, move || own.sweep())?);
        let own = Arc::clone(catalog);
        chores.push(Chore::in_pieces("sweep of dropped tables", 60 * SECOND, move || {
            own.sweep_dropped_tables()
        })?);
        let (own, files) = (Arc::clone(catalog), lake.clone());
        chores.push(Chore::in_pieces("removal of failed writes", SECOND, move || {
            lakebinder_maintenance::remove_failed_writes(&own, &files)
        })?);
        let (own, files) = (Arc::clone(catalog), lake.clone());
        chores.push(Chore::start("work on compactions", move |_| {
            Ok(if lakebinder_maintenance::finish_compaction(&own, &files)? {
                Duration::ZERO
            } else {
                SECOND / 2
            })
        })?);
        if lake.keeps_buckets() {
            let lake = lake.clone();
            let failed = |cause| Error::internal("The uploads cannot be swept.").caused_by(cause);
            chores.push(Chore::start("sweep of uploads", move |_| {
                lake.sweep_uploads().map(|()| 3600 * SECOND).map_err(failed)
            })?);
        }
        let own = Arc::clone(catalog);
        chores.push(Chore::start("audit", move |_| own.store_calls().map(|()| SECOND))?);
        let (own, retention) = (Arc::clone(catalog), self.audit_retention);
        if !retention.is_zero() {
            let idle = (retention / 4).clamp(SECOND, 600 * SECOND);
            chores.push(Chore::in_pieces("expiry of the audit", idle, move || {
                own.expire_audit(retention)
            })?);
        }
        let (own, api) = (Arc::clone(catalog), door.api());
        chores.push(Chore::start("work on stacks", move |shift| {
            let claimed = own.claim_stack(SECOND / 4)?;
            claimed
                .map_or(Ok(()), |it| {
                    lakebinder_cloudformation::work_on(&own, &*api, it, &|| shift.is_over())
                })
                .map(|()| Duration::ZERO)
        })?);
        if let Some(schedule) = self.doctor_schedule.clone() {
            let (catalog, lake, mut due) =
                (Arc::clone(catalog), lake.clone(), schedule.next_after(Timestamp::now()));
            chores.push(Chore::start("scheduled doctor", move |shift| {
                if due.is_some_and(|it| it <= Timestamp::now()) {
                    run_doctor(&catalog, &lake, shift)?;
                    due = schedule.next_after(Timestamp::now());
                }
                Ok(SECOND)
            })?);
        }
        Ok(chores)
    }
}

/// Problems go to the log, and the count of each kind of finding to the metrics.
fn run_doctor(catalog: &Catalog, lake: &Lake, shift: &Shift) -> lakebinder_model::Result<()> {
    let mut counts = HashMap::<String, usize>::new();
    for account in catalog.every_account()? {
        let (caller, mut request) = (
            &Caller::of_server(Principal::Root(account), RequestContext::default()),
            DoctorRequest::default(),
        );
        while !shift.is_over() {
            let page = Upkeep { catalog, lake, caller }.examine(&request)?;
            for it in page.findings {
                if it.is_problem {
                    tracing::warn!(%account, database = it.database_name, table = it.table_name, kind = it.kind, finding = it.message, "doctor");
                }
                *counts.entry(it.kind).or_default() += 1;
            }
            request.next_token = page.next_token;
            if request.next_token.is_none() {
                break;
            }
        }
    }
    FINDING_KINDS
        .iter()
        .for_each(|(kind, _)| catalog.show_findings(kind, counts.get(*kind).copied().unwrap_or(0)));
    Ok(())
}
