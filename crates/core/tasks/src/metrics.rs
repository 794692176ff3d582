use std::panic::{AssertUnwindSafe, catch_unwind};

use lakebinder_model::{Error, ErrorKind, Result};
use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, Opts, Registry};

const SECONDS: [f64; 6] = [0.01, 0.1, 1.0, 10.0, 100.0, 1000.0];

#[derive(Clone)]
pub(crate) struct Metrics {
    durations: HistogramVec,
    failures: IntCounterVec,
}

impl Metrics {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let durations = HistogramOpts::new("task_duration_seconds", "Attempts at background work.");
        let durations = HistogramVec::new(durations.buckets(SECONDS.into()), &["kind"])?;
        let failures = Opts::new("task_failures_total", "Attempts at background work that failed.");
        let failures = IntCounterVec::new(failures, &["kind"])?;
        registry.register(Box::new(durations.clone()))?;
        registry.register(Box::new(failures.clone()))?;
        Ok(Self { durations, failures })
    }

    /// A series that starts at zero lets an alert see its first rise.
    pub fn add_kind(&self, kind: &str) {
        self.failures.with_label_values(&[kind]);
    }

    /// Times one attempt, turns a panic into an error, and logs and counts a failure.
    pub fn observe<T>(
        &self,
        kind: &str,
        key: Option<&str>,
        attempt: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let _timer = self.durations.with_label_values(&[kind]).start_timer();
        let outcome = catch_unwind(AssertUnwindSafe(attempt))
            .unwrap_or_else(|_| Err(Error::internal("The task panicked.")));
        if let Some(error) = outcome.as_ref().err().filter(|it| it.kind() != ErrorKind::Cancelled) {
            tracing::warn!(
                task = kind,
                key,
                cause = error.for_log(),
                "a task failed, and will be tried again"
            );
            self.failures.with_label_values(&[kind]).inc();
        }
        outcome
    }
}
