//! The paths of the one HTTP port.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::get;
use lakebinder_aws::Door;
use lakebinder_catalog::Catalog;
use tokio::sync::Semaphore;

const LONGEST_READINESS_CHECK: Duration = Duration::from_secs(2);

struct Shared {
    catalog: Arc<Catalog>,
    door: Door,
    /// Anyone may ask for readiness, so only one check at a time reaches the store.
    checking: Arc<Semaphore>,
}

pub fn router(catalog: Arc<Catalog>, door: Door) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .fallback(aws)
        .with_state(Arc::new(Shared { catalog, door, checking: Arc::new(Semaphore::new(1)) }))
}

async fn aws(
    State(shared): State<Arc<Shared>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
) -> Response {
    shared.door.handle(request, peer).await
}

async fn readiness(State(shared): State<Arc<Shared>>) -> (StatusCode, &'static str) {
    let check = async {
        let turn = Arc::clone(&shared.checking).acquire_owned().await.ok()?;
        let ping = move || {
            let _turn = turn;
            shared.catalog.check_ready()
        };
        tokio::task::spawn_blocking(ping).await.ok()?.ok()
    };
    match tokio::time::timeout(LONGEST_READINESS_CHECK, check).await {
        Ok(Some(())) => (StatusCode::OK, "ready\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "the store does not answer\n"),
    }
}
