//! The webhook that takes S3's event notifications, for crawlers in event mode.

use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{SHA256, digest};
use axum::Router;
use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::routing::post;
use lakebinder_catalog::System;
use lakebinder_crawler::changed_folders;
use tokio::sync::Semaphore;

const MAX_BYTES: usize = 4 << 20;
const MAX_CONCURRENT_REQUESTS: usize = 8;
const RECEIVE_TIMEOUT: Duration = Duration::from_secs(10);

type Reply = (StatusCode, String);

struct Webhook {
    system: System,
    token: Option<String>,
    slots: Arc<Semaphore>,
}

pub fn router(system: System, token: Option<String>) -> Router {
    let webhook =
        Webhook { system, token, slots: Arc::new(Semaphore::new(MAX_CONCURRENT_REQUESTS)) };
    // MinIO asks with HEAD whether a webhook is there.
    Router::new().route("/events/s3", post(receive).head(async || ())).with_state(Arc::new(webhook))
}

async fn receive(State(webhook): State<Arc<Webhook>>, request: Request) -> Result<(), Reply> {
    webhook.authenticate(&request)?;
    let later =
        || refusal(StatusCode::SERVICE_UNAVAILABLE, "The event was not recorded. Send it again.");
    let read = async {
        (
            Arc::clone(&webhook.slots).acquire_owned().await,
            to_bytes(request.into_body(), MAX_BYTES).await,
        )
    };
    let (slot, body) = tokio::time::timeout(RECEIVE_TIMEOUT, read).await.map_err(|_| later())?;
    let body = body.map_err(|_| {
        refusal(
            StatusCode::PAYLOAD_TOO_LARGE,
            "A notification must arrive whole, in at most 4 MiB.",
        )
    })?;
    let note = move || {
        let _slot = slot;
        let folders = changed_folders(&body)
            .map_err(|error| refusal(StatusCode::BAD_REQUEST, error.message()))?;
        webhook.system.note_changed_folders(&folders).map_err(|error| {
            tracing::warn!(cause = error.for_log(), "an S3 event was not recorded");
            later()
        })
    };
    tokio::task::spawn_blocking(note).await.map_err(|_| later())?
}

impl Webhook {
    fn authenticate(&self, request: &Request) -> Result<(), Reply> {
        let off = || {
            refusal(
                StatusCode::NOT_FOUND,
                "The webhook is off. LAKEBINDER_S3_EVENTS_TOKEN switches it on.",
            )
        };
        let token = self.token.as_ref().ok_or_else(off)?;
        let given = request
            .headers()
            .get("authorization")
            .and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
        let [own, given] =
            [token.as_bytes(), given.unwrap_or_default()].map(|text| digest(&SHA256, text));
        verify_slices_are_equal(own.as_ref(), given.as_ref()).map_err(|_| {
            refusal(
                StatusCode::UNAUTHORIZED,
                "Send the server's token as `Authorization: Bearer TOKEN`.",
            )
        })
    }
}

fn refusal(status: StatusCode, why: &str) -> Reply {
    (status, format!("{why}\n"))
}
