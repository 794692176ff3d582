//! The queue of each receiver of events. These calls are the server's own, and have no caller.

use std::time::Duration;

use lakebinder_model::{ChangeRecord, Result, Timestamp};
use lakebinder_store::random;

use crate::Catalog;

const CHANGES_AT_ONCE: usize = 100;
const LEASE_MILLIS: i64 = 20_000;
/// So long after any node last had a receiver in its settings, its events are dropped.
const FORGOTTEN_MILLIS: i64 = 7 * 24 * 3_600_000;

/// One node's handle on one receiver's queue.
pub struct WebhookQueue {
    id: String,
    holder: i64,
}

impl WebhookQueue {
    /// Whoever was given changes may start to send one for so long, and must then ask again.
    pub const TURN: Duration = Duration::from_secs(5);
    /// With the turn, less than the lease.
    pub const LONGEST_SEND: Duration = Duration::from_secs(10);
}

impl Catalog {
    /// From now on every node queues changes for it.
    pub fn open_webhook(&self, id: &str) -> Result<WebhookQueue> {
        // An embedded store has one node, which need not wait for the lease of its former self.
        let holder = if self.is_embedded() { 1 } else { i64::from_le_bytes(random()?) };
        let queue = WebhookQueue { id: id.into(), holder };
        self.keep_webhook(&queue).map(|()| queue)
    }

    /// To be called now and then, for as long as it is wanted.
    pub fn keep_webhook(&self, queue: &WebhookQueue) -> Result<()> {
        self.store.write(|tx| tx.name_webhook(&queue.id))
    }

    /// Oldest first, each with its id. There are none while another node delivers.
    pub fn take_turn(&self, queue: &WebhookQueue) -> Result<Vec<(i64, ChangeRecord)>> {
        let until = Timestamp(Timestamp::now().0 + LEASE_MILLIS);
        let waiting = |limit| self.store.look_up(|tx| tx.waiting_changes(&queue.id, limit));
        if waiting(1)?.is_empty()
            || !self.store.write(|tx| tx.hold_webhook(&queue.id, queue.holder, until))?
        {
            return Ok(Vec::new());
        }
        waiting(CHANGES_AT_ONCE)
    }

    pub fn end_turn(&self, queue: &WebhookQueue, delivered: &[i64]) -> Result<()> {
        self.store.write(|tx| {
            tx.hold_webhook(&queue.id, queue.holder, Timestamp(0))?;
            tx.delete_waiting_changes(&queue.id, delivered)
        })
    }

    pub fn count_send(&self, is_delivered: bool) {
        self.metrics.tally("webhook_sends", if is_delivered { "delivered" } else { "failed" }, 1);
    }

    pub(crate) fn sweep_webhooks(&self) -> Result<bool> {
        let before = Timestamp(Timestamp::now().0 - FORGOTTEN_MILLIS);
        let forgotten = self.store.look_up(|tx| tx.webhooks_named_before(before))?;
        forgotten.iter().try_for_each(|id| self.store.write(|tx| tx.sweep_webhook(id)))?;
        Ok(!forgotten.is_empty())
    }
}
