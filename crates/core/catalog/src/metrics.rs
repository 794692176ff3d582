//! This node's metrics, for Prometheus. No label holds the name of an object.

use std::time::Duration;

use lakebinder_model::{CallFailure, Error, RequestContext, Result};
use prometheus::core::Collector;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGaugeVec, Opts, Registry,
    TextEncoder,
};

use crate::System;

const DURATION_BUCKETS: [f64; 10] = [0.0005, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0, 30.0];
const MAX_BACKLOG_COUNT: usize = 100_000;

/// The counters that commits increment: name, help text, label and label values. Each series starts at zero, so that
/// an alert can see its first increase.
const COMMIT_COUNTERS: [(&str, &str, &str, &[&str]); 5] = [
    ("job_runs", "Job runs that ended.", "state", &["succeeded", "failed", "stopped", "timeout"]),
    ("crawls", "Crawls that ended.", "state", &["succeeded", "failed", "stopped"]),
    ("queries", "Queries that ended.", "state", &["succeeded", "failed", "cancelled"]),
    (
        "table_changes",
        "Tables created, updated and deleted.",
        "action",
        &["create", "update", "delete"],
    ),
    ("webhook_sends", "Attempts to deliver an event.", "outcome", &["delivered", "failed"]),
];

pub(crate) struct Metrics {
    pub registry: Registry,
    durations: HistogramVec,
    errors: IntCounterVec,
    commit_counters: Vec<IntCounterVec>,
    queues: IntGaugeVec,
    store_up: IntGaugeVec,
    findings: IntGaugeVec,
    pub lost_calls: IntCounter,
}

fn failed(cause: prometheus::Error) -> Error {
    Error::internal("The metrics failed.").caused_by(cause)
}

fn added<T: Collector + Clone + 'static>(
    registry: &Registry,
    metric: prometheus::Result<T>,
) -> Result<T> {
    metric.and_then(|it| registry.register(Box::new(it.clone())).map(|()| it)).map_err(failed)
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let registry = Registry::new_custom(Some("lakebinder".into()), None).map_err(failed)?;
        let gauges =
            |name, help, labels| added(&registry, IntGaugeVec::new(Opts::new(name, help), labels));
        let counters = |name: &str, help, labels: &[&str]| {
            added(&registry, IntCounterVec::new(Opts::new(format!("{name}_total"), help), labels))
        };
        let commit_counter =
            |&(name, help, label, values): &(&str, &'static str, &str, &[&str])| {
                counters(name, help, &[label]).inspect(|all| {
                    values.iter().for_each(|it| all.with_label_values(&[it]).reset())
                })
            };
        let durations = HistogramOpts::new("call_duration_seconds", "Calls to every endpoint.")
            .buckets(DURATION_BUCKETS.into());
        Ok(Self {
            durations: added(&registry, HistogramVec::new(durations, &["service", "operation"]))?,
            errors: counters(
                "call_errors",
                "Calls that failed.",
                &["service", "operation", "error"],
            )?,
            commit_counters: COMMIT_COUNTERS.iter().map(commit_counter).collect::<Result<_>>()?,
            queues: gauges("queue_length", "What is waiting or under way.", &["queue"])?,
            store_up: gauges("store_up", "Whether the store answers.", &[])?,
            findings: gauges(
                "doctor_findings",
                "What the last scheduled doctor found.",
                &["kind"],
            )?,
            lost_calls: added(
                &registry,
                IntCounter::new("audit_lost_calls_total", "Calls that the audit had no room for."),
            )?,
            registry,
        })
    }

    pub fn count_call(
        &self,
        request: &RequestContext,
        failure: Option<&CallFailure>,
        took: Duration,
    ) {
        let (service, operation) = (request.service.as_str(), request.operation.as_str());
        self.durations.with_label_values(&[service, operation]).observe(took.as_secs_f64());
        if let Some(failure) = failure {
            self.errors.with_label_values(&[service, operation, &failure.code]).inc();
        }
    }

    pub fn increment(&self, name: &str, value: &str, count: u64) {
        for (_, counters) in
            COMMIT_COUNTERS.iter().zip(&self.commit_counters).filter(|(it, _)| it.0 == name)
        {
            counters.with_label_values(&[value]).inc_by(count);
        }
    }
}

impl System {
    /// Updates the store's gauges, and returns whether the store answered. It can block as long as any call.
    pub fn measure_store(&self) -> bool {
        let measured =
            self.store.look_up(|tx| Ok((tx.backlogs(MAX_BACKLOG_COUNT)?, tx.doctor_findings()?)));
        let Ok(([events, garbage], findings)) = measured else { return false };
        if findings.is_empty() {
            self.metrics.findings.reset();
        }
        for (kind, count) in findings {
            self.metrics.findings.with_label_values(&[kind]).set(count);
        }
        self.metrics.queues.with_label_values(&["events"]).set(events);
        self.metrics.queues.with_label_values(&["sweep"]).set(garbage);
        true
    }

    /// The metrics in Prometheus's text format. `queues` are the queue lengths that only the frontends know.
    pub fn metrics(&self, is_store_up: bool, queues: &[(&str, usize)]) -> Result<String> {
        let metrics = &self.metrics;
        for ((name, value), count) in self.store.take_counters() {
            metrics.increment(name, value, count);
        }
        metrics.store_up.with_label_values::<&str>(&[]).set(is_store_up.into());
        let audit = ("audit", self.waiting_calls.calls().len());
        for (queue, length) in queues.iter().chain([&audit]) {
            metrics.queues.with_label_values(&[queue]).set(*length as i64);
        }
        TextEncoder.encode_to_string(&metrics.registry.gather()).map_err(failed)
    }
}
