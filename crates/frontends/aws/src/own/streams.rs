//! A reply that is too large for memory.

use std::io::{self, Write};

use axum::body::Body;
use tokio::sync::mpsc;

/// How many chunks may be buffered ahead of the client.
const MAX_QUEUED_CHUNKS: usize = 16;

/// Hands what is written to the reply's body, and waits while that is full.
#[derive(Clone)]
pub(super) struct ChunkWriter(mpsc::Sender<io::Result<Vec<u8>>>);

impl ChunkWriter {
    pub fn with_body() -> (Self, Body) {
        let (sender, mut receiver) = mpsc::channel(MAX_QUEUED_CHUNKS);
        (
            Self(sender),
            Body::from_stream(futures_util::stream::poll_fn(move |cx| receiver.poll_recv(cx))),
        )
    }

    /// Aborts the connection, so that the client cannot take a part for the whole.
    pub fn fail(self, error: io::Error) {
        drop(self.0.blocking_send(Err(error)));
    }
}

impl Write for ChunkWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Ok(bytes.to_vec())).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
