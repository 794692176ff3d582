//! Tells the server about one run until it has ended. Each report renews the claim, and carries the log's new lines.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::{Duration, Instant};

use lakebinder_aws::shapes::{ClaimedRun, ReportJobRunRequest, ReportJobRunResponse};

use super::process::{self, Control, Line};
use super::{Counted, Runner};
use crate::client::Client;

/// A script that prints more than this waits for the next report.
const MAX_WAITING_LINES: usize = 2000;
const MAX_REPORT_BYTES: usize = 2 << 20;
const QUIET_INTERVAL: Duration = Duration::from_millis(500);
const BUSY_INTERVAL: Duration = Duration::from_millis(100);

struct Reporter<'a> {
    runner: &'a Runner,
    run: &'a ClaimedRun,
    client: Client,
    report: ReportJobRunRequest,
    renewed_at: Instant,
}

pub fn attend(runner: &Arc<Runner>, run: &ClaimedRun) {
    let (run_id, token) = (run.run_id.clone(), run.token.clone());
    let mut reporter = Reporter {
        runner,
        run,
        client: runner
            .settings
            .client
            .clone()
            .with_timeout(Duration::from_millis(run.timeout_millis / 4)),
        report: ReportJobRunRequest {
            run_id,
            token,
            number: 1,
            output: Vec::new(),
            errors: Vec::new(),
            outcome: None,
        },
        renewed_at: Instant::now(),
    };
    if runner.is_stopping() || !reporter.send() {
        return;
    }
    tracing::info!(job = run.job_name, run = run.job_run_id, "a job run began");
    let (control, (sender, lines)) = (Control::default(), sync_channel(MAX_WAITING_LINES));
    let outcome = std::thread::scope(|threads| {
        let (counted, control) = (Counted::new(runner, |it| &it.scripts), &control);
        let script = threads.spawn(move || {
            let _counted = counted;
            process::execute(runner, run, &sender, control)
        });
        while reporter.gather(&lines, || script.is_finished()) {
            let flag = if reporter.send() { &control.is_renewed } else { &control.must_stop };
            flag.store(true, Ordering::SeqCst);
        }
        script.join().unwrap_or_else(|_| Err(anyhow::anyhow!("Internal error in the job runner.")))
    });
    let outcome =
        outcome.map_err(|it| process::for_log(run, &format!("{it:#}").replace(".: ", ": ")));
    tracing::info!(
        job = run.job_name,
        run = run.job_run_id,
        succeeded = outcome.is_ok(),
        "a job run ended"
    );
    reporter.report.outcome = Some(outcome);
    reporter.send();
}

impl Reporter<'_> {
    /// Takes lines until a report is due. False once the script has ended, and all its lines are in the report.
    fn gather(&mut self, lines: &Receiver<Line>, has_ended: impl Fn() -> bool) -> bool {
        let (started, mut bytes) = (Instant::now(), 0);
        while bytes < MAX_REPORT_BYTES
            && started.elapsed() < if bytes > 0 { BUSY_INTERVAL } else { QUIET_INTERVAL }
        {
            let had_ended = has_ended();
            let (kept, line) = match lines.try_recv() {
                Ok(Line::Output(line)) => (&mut self.report.output, line),
                Ok(Line::Error(line)) => (&mut self.report.errors, line),
                Err(_) if had_ended => return false,
                Err(_) => {
                    std::thread::sleep(Duration::from_millis(5));
                    continue;
                }
            };
            bytes += line.len() + 26;
            kept.push(process::for_log(self.run, &line));
        }
        true
    }

    /// Returns whether the script may go on. A server that does not answer is tried until the claim has run out.
    fn send(&mut self) -> bool {
        let goes_on = loop {
            let sent_at = Instant::now();
            match self.client.call::<ReportJobRunResponse>("ReportJobRun", &self.report) {
                Ok(reply) => {
                    self.renewed_at = sent_at;
                    break reply.goes_on;
                }
                Err(error)
                    if self.runner.is_stopping()
                        || self.renewed_at.elapsed().as_millis()
                            > self.run.timeout_millis.into() =>
                {
                    tracing::warn!(
                        run = self.run.job_run_id,
                        cause = format!("{error:#}"),
                        "a job run could not be reported"
                    );
                    break false;
                }
                Err(_) => std::thread::sleep(BUSY_INTERVAL),
            }
        };
        self.report.number += 1;
        self.report.output.clear();
        self.report.errors.clear();
        goes_on
    }
}
