//! The queue of events for each webhook.

use lakebinder_model::{ChangeRecord, Result, Timestamp};
use lakebinder_store::Lease;

use crate::System;

/// The task that delivers a webhook's events, by the webhook's id.
pub const WEBHOOK_TASK: &str = "webhook";
/// A webhook's events are dropped once no node has had it in its settings for this long.
const WEBHOOK_EXPIRY_MILLIS: i64 = 7 * 24 * 3_600_000;

impl System {
    /// Makes every node queue changes for the webhook. Call this periodically for as long as the webhook is
    /// configured.
    pub fn register_webhook(&self, id: &str) -> Result<()> {
        self.store.write(|tx| tx.register_webhook(id))
    }

    /// Oldest first, each with its id.
    pub fn undelivered_changes(
        &self,
        webhook: &str,
        limit: usize,
    ) -> Result<Vec<(i64, ChangeRecord)>> {
        self.store.look_up(|tx| tx.waiting_changes(webhook, limit))
    }

    /// They have been delivered even if the lease is lost, so this does not check it.
    pub fn mark_delivered(&self, lease: &Lease, changes: &[i64]) -> Result<()> {
        self.store.write(|tx| tx.delete_waiting_changes(lease.key(), changes))
    }

    pub fn count_webhook_send(&self, is_delivered: bool) {
        self.metrics.increment(
            "webhook_sends",
            if is_delivered { "delivered" } else { "failed" },
            1,
        );
    }

    pub(crate) fn sweep_webhooks(&self) -> Result<bool> {
        let before = Timestamp(Timestamp::now().0 - WEBHOOK_EXPIRY_MILLIS);
        let forgotten = self.store.look_up(|tx| tx.webhooks_named_before(before))?;
        for id in &forgotten {
            self.store
                .write(|tx| tx.sweep_webhook(id).and_then(|()| tx.delete_task(WEBHOOK_TASK, id)))?;
        }
        Ok(!forgotten.is_empty())
    }
}
