use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Tells work on another thread to stop.
#[derive(Clone, Default)]
pub struct CancellationToken {
    own: Arc<AtomicBool>,
    parent: Option<Arc<Self>>,
}

impl CancellationToken {
    /// A token that is cancelled with this one, and can also be cancelled alone.
    pub fn child(&self) -> Self {
        Self { own: Arc::default(), parent: Some(Arc::new(self.clone())) }
    }

    pub fn cancel(&self) {
        self.own.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.own.load(Ordering::Relaxed) || self.parent.as_deref().is_some_and(Self::is_cancelled)
    }
}
