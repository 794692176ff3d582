//! Request and reply bodies, within a size limit, a time limit and a budget for all of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body_util::BodyExt;

use crate::error::{AwsError, Code};

const MOST_REQUEST_BYTES: usize = 32 << 20;
const MOST_HELD_BYTES: usize = 64 << 20;
/// Bodies below this are bounded by the number of connections, and so are never refused for memory.
const SMALL_BYTES: usize = 16 << 10;

/// Counts the bytes of the bodies that are in memory.
#[derive(Clone, Default)]
pub(crate) struct Budget(Arc<AtomicUsize>);

/// A body that is counted until it is dropped.
pub(crate) struct Held {
    bytes: Vec<u8>,
    budget: Budget,
}

impl Budget {
    /// Fails while too much is held, as by clients that do not read their replies.
    pub fn check(&self) -> Result<(), AwsError> {
        if self.0.load(Ordering::Relaxed) > MOST_HELD_BYTES {
            return Err(Code::Throttling
                .because("Rate exceeded: too many large requests or replies are in progress."));
        }
        Ok(())
    }

    pub fn hold(&self, bytes: Vec<u8>) -> Held {
        self.0.fetch_add(bytes.len(), Ordering::Relaxed);
        Held { bytes, budget: self.clone() }
    }

    /// `patience` is how long the whole body may take to arrive.
    pub async fn read(&self, body: &mut Body, patience: Duration) -> Result<Held, AwsError> {
        self.read_up_to(MOST_REQUEST_BYTES, body, patience).await
    }

    pub async fn read_up_to(
        &self,
        most: usize,
        body: &mut Body,
        patience: Duration,
    ) -> Result<Held, AwsError> {
        let read = async {
            let mut held = self.hold(Vec::new());
            check_size(body.size_hint().lower(), most)?;
            while let Some(frame) = body.frame().await {
                let frame = frame
                    .map_err(|_| Code::Serialization.because("The request body broke off."))?;
                let Some(data) = frame.data_ref() else { continue };
                let size = held.bytes.len() + data.len();
                check_size(size as u64, most)?;
                if size > SMALL_BYTES {
                    self.check()?;
                }
                self.0.fetch_add(data.len(), Ordering::Relaxed);
                held.bytes.extend_from_slice(data);
            }
            Ok(held)
        };
        let too_slow = |_| {
            Code::RequestTimeout.because(format!(
                "The request body did not arrive within {} seconds.",
                patience.as_secs()
            ))
        };
        tokio::time::timeout(patience, read).await.map_err(too_slow)?
    }
}

fn check_size(bytes: u64, most: usize) -> Result<(), AwsError> {
    if bytes > most as u64 {
        let limit = if most < 1 << 20 {
            format!("{} KiB", most >> 10)
        } else {
            format!("{} MiB", most >> 20)
        };
        return Err(
            Code::Validation.because(format!("The request body is over the limit of {limit}."))
        );
    }
    Ok(())
}

/// Reads and drops the rest of a refused body. Most clients send all of it before they look at the
/// reply, and would otherwise see a broken connection instead of the error.
pub(crate) fn drain(mut body: Body, patience: Duration) {
    if !body.is_end_stream() {
        tokio::spawn(tokio::time::timeout(patience, async move {
            while let Some(Ok(_)) = body.frame().await {}
        }));
    }
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.budget.0.fetch_sub(self.bytes.len(), Ordering::Relaxed);
    }
}

impl From<Held> for Body {
    fn from(held: Held) -> Self {
        Bytes::from_owner(held).into()
    }
}
