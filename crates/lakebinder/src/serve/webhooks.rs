//! Delivers events to one receiver, in order, each until it is taken. They are signed as Standard Webhooks are.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use aws_lc_rs::{digest, hmac};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lakebinder_aws::events_of;
use lakebinder_catalog::{Catalog, WebhookQueue};
use lakebinder_model::Timestamp;
use serde_json::Value;

use super::chore::Shift;
use crate::http::{Http, parse_url};
use crate::keys::Environment;

const PAUSE_WHEN_IDLE: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
const KEPT_EVERY: Duration = Duration::from_secs(3600);

pub struct Webhook {
    catalog: Arc<Catalog>,
    queue: WebhookQueue,
    http: Http,
    key: hmac::Key,
    backoff: Duration,
    kept_at: Instant,
}

impl Webhook {
    pub fn new(url: &str, environment: &Environment, catalog: Arc<Catalog>) -> Result<Self> {
        let parsed = parse_url(url).context("A --webhook cannot be used")?;
        ensure!(
            parsed.authority().is_none_or(|it| !it.as_str().contains('@')),
            "A --webhook takes no user name or password: its events are signed."
        );
        let (http, key) =
            (Http::new(parsed)?, hmac::Key::new(hmac::HMAC_SHA256, &environment.webhook_secret()?));
        let queue =
            catalog.open_webhook(&hex::encode(digest::digest(&digest::SHA256, url.as_bytes())))?;
        Ok(Self { catalog, queue, http, key, backoff: Duration::ZERO, kept_at: Instant::now() })
    }

    /// Returns how long to pause.
    pub fn deliver(&mut self, shift: &Shift) -> lakebinder_model::Result<Duration> {
        if self.kept_at.elapsed() > KEPT_EVERY {
            self.catalog.keep_webhook(&self.queue)?;
            self.kept_at = Instant::now();
        }
        let (started, changes) = (Instant::now(), self.catalog.take_turn(&self.queue)?);
        if changes.is_empty() {
            return Ok(PAUSE_WHEN_IDLE);
        }
        let (mut delivered, mut outcome) = (Vec::new(), Ok(()));
        for (id, change) in changes
            .iter()
            .take_while(|_| started.elapsed() < WebhookQueue::TURN && !shift.is_over())
        {
            outcome = events_of(*id, change, self.catalog.region())
                .iter()
                .try_for_each(|event| self.send(event));
            if outcome.is_err() {
                break;
            }
            delivered.push(*id);
        }
        self.catalog.end_turn(&self.queue, &delivered)?;
        self.backoff = match outcome {
            Ok(()) => Duration::ZERO,
            Err(error) => {
                tracing::warn!(
                    receiver = self.http.host(),
                    cause = format!("{error:#}"),
                    "an event was not delivered, and will be sent again"
                );
                (self.backoff * 2).clamp(PAUSE_WHEN_IDLE, LONGEST_BACKOFF)
            }
        };
        Ok(self.backoff)
    }

    fn send(&self, event: &Value) -> Result<()> {
        let (id, seconds, body) = (
            event["id"].as_str().unwrap_or_default(),
            Timestamp::now().0 / 1000,
            event.to_string(),
        );
        let signature = BASE64_STANDARD
            .encode(hmac::sign(&self.key, format!("{id}.{seconds}.{body}").as_bytes()));
        let request =
            self.http.post().header("content-type", "application/json").header("webhook-id", id);
        let request = request
            .header("webhook-timestamp", seconds)
            .header("webhook-signature", format!("v1,{signature}"));
        let status = self.http.send(
            request.body(body.into())?,
            WebhookQueue::LONGEST_SEND,
            &mut std::io::sink(),
        );
        self.catalog.count_send(status.as_ref().is_ok_and(|it| it.is_success()));
        let status = status?;
        ensure!(status.is_success(), "it answered {status}");
        Ok(())
    }
}
