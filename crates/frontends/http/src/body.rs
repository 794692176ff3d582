//! Request and reply bodies, within a size limit, a time limit and a budget for all of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body_util::BodyExt;

use crate::Rejection;

const MAX_HELD_BYTES: usize = 64 << 20;
/// Bodies below this are bounded by the number of connections, and so are never refused for memory.
const SMALL_BYTES: usize = 16 << 10;

/// Counts the bytes of the bodies that are in memory.
#[derive(Clone, Default)]
pub struct Budget(Arc<AtomicUsize>);

/// A body that is counted until it is dropped.
pub struct Held {
    bytes: Vec<u8>,
    budget: Budget,
}

impl Budget {
    /// Fails while too much is held, as by clients that do not read their replies.
    pub fn check(&self) -> Result<(), Rejection> {
        if self.0.load(Ordering::Relaxed) > MAX_HELD_BYTES {
            return Err(Rejection::Throttled(
                "Rate exceeded: too many large requests or replies are in progress.".into(),
            ));
        }
        Ok(())
    }

    pub fn hold(&self, bytes: Vec<u8>) -> Held {
        self.0.fetch_add(bytes.len(), Ordering::Relaxed);
        Held { bytes, budget: self.clone() }
    }

    /// `timeout` is how long the whole body may take to arrive.
    pub(crate) async fn read(
        &self,
        max_bytes: usize,
        body: &mut Body,
        timeout: Duration,
    ) -> Result<Held, Rejection> {
        let read = async {
            let mut held = self.hold(Vec::new());
            check_size(body.size_hint().lower(), max_bytes)?;
            while let Some(frame) = body.frame().await {
                let frame = frame
                    .map_err(|_| Rejection::BodyTruncated("The request body broke off.".into()))?;
                let Some(data) = frame.data_ref() else { continue };
                let size = held.bytes.len() + data.len();
                check_size(size as u64, max_bytes)?;
                if size > SMALL_BYTES {
                    self.check()?;
                }
                self.0.fetch_add(data.len(), Ordering::Relaxed);
                held.bytes.extend_from_slice(data);
            }
            Ok(held)
        };
        let too_slow = |_| {
            Rejection::Timeout(format!(
                "The request body did not arrive within {} seconds.",
                timeout.as_secs()
            ))
        };
        tokio::time::timeout(timeout, read).await.map_err(too_slow)?
    }
}

fn check_size(bytes: u64, max_bytes: usize) -> Result<(), Rejection> {
    if bytes > max_bytes as u64 {
        let limit = if max_bytes < 1 << 20 {
            format!("{} KiB", max_bytes >> 10)
        } else {
            format!("{} MiB", max_bytes >> 20)
        };
        return Err(Rejection::BodyTooLarge(format!(
            "The request body is over the limit of {limit}."
        )));
    }
    Ok(())
}

/// Reads and drops the rest of a refused body. Most clients send all of it before they look at the
/// reply, and would otherwise see a broken connection instead of the error.
pub(crate) fn drain(mut body: Body, timeout: Duration) {
    if !body.is_end_stream() {
        tokio::spawn(tokio::time::timeout(timeout, async move {
            while let Some(Ok(_)) = body.frame().await {}
        }));
    }
}

impl AsRef<[u8]> for Held {
    #[inline]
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

#[cfg(test)]
mod tests {
    use super::*;

    const LONG_TIMEOUT: Duration = Duration::from_secs(60);

    #[tokio::test]
    async fn a_body_over_its_limit_is_refused_by_name() {
        let budget = Budget::default();
        assert!(budget.read(2048, &mut Body::from(vec![0; 2048]), LONG_TIMEOUT).await.is_ok());
        let refused = budget.read(2048, &mut Body::from(vec![0; 2049]), LONG_TIMEOUT).await.err();
        assert!(matches!(refused, Some(Rejection::BodyTooLarge(why)) if why.contains("2 KiB")));
    }

    #[tokio::test]
    async fn large_bodies_wait_for_room_and_small_ones_never_do() {
        let budget = Budget::default();
        let read = async |bytes| {
            budget.read(usize::MAX, &mut Body::from(vec![0; bytes]), LONG_TIMEOUT).await.err()
        };
        let unread_reply = budget.hold(vec![0; MAX_HELD_BYTES + 1]);
        assert!(read(SMALL_BYTES).await.is_none());
        assert!(matches!(read(SMALL_BYTES + 1).await, Some(Rejection::Throttled(_))));
        drop(unread_reply);
        assert!(read(SMALL_BYTES + 1).await.is_none());
    }
}
