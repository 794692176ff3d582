//! `Reset`, which empties an ephemeral server.

use axum::body::Body;
use futures_util::future::BoxFuture;
use lakebinder_model::{Caller, Error, ErrorKind, Result};
use serde::Deserialize;
use tokio::sync::{mpsc, oneshot};

use crate::AwsFrontend;
use crate::error::AwsError;
use crate::operations::Backend;
use crate::wire::Done;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ResetRequest {}

/// Whoever runs the server carries out each reset that is sent here, and then answers.
pub type Resets = mpsc::UnboundedSender<oneshot::Sender<Result<()>>>;

pub(super) fn authorise(backend: &Backend, caller: &Caller, _: ResetRequest) -> Result<Done> {
    backend.maintenance().authorise_for_whole_store(caller, "A reset empties")?;
    match backend.resets {
        Some(_) => Ok(Done {}),
        None => Err(Error::new(
            ErrorKind::InvalidState,
            "A reset needs a server that was started with --ephemeral, and this one keeps its data. Nothing was changed.",
        )),
    }
}

pub(super) fn run(
    frontend: &AwsFrontend,
    _: Caller,
    _: Vec<u8>,
) -> BoxFuture<'_, Result<Body, AwsError>> {
    Box::pin(async move {
        let (done, outcome) = oneshot::channel();
        frontend.backend.resets.as_ref().map(|it| it.send(done));
        outcome
            .await
            .map_err(|_| Error::new(ErrorKind::Unavailable, "The server is stopping."))??;
        Ok("{}".into())
    })
}
