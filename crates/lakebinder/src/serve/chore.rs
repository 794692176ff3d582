//! A background thread that repeats one step.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, TryRecvError, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use lakebinder_model::Result;

const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);
/// A stack makes the same calls as a door does.
const STACK_BYTES: usize = 16 << 20;

/// Stops when dropped.
pub struct Chore(Option<(Sender<()>, JoinHandle<()>)>);

/// Lets a long step end early.
pub struct Shift(Receiver<()>);

impl Shift {
    pub fn is_over(&self) -> bool {
        self.0.try_recv() != Err(TryRecvError::Empty)
    }
}

impl Chore {
    /// `step` returns how long to pause.
    pub fn start(
        name: &'static str,
        mut step: impl FnMut(&Shift) -> Result<Duration> + Send + 'static,
    ) -> std::io::Result<Self> {
        let (stop, stopped) = channel();
        let thread = std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(
            move || {
                let shift = Shift(stopped);
                let mut step = || {
                    step(&shift).unwrap_or_else(|error| {
                        tracing::warn!(
                            cause = error.for_log(),
                            "the {name} failed, and will try again"
                        );
                        PAUSE_AFTER_FAILURE
                    })
                };
                while shift.0.recv_timeout(step()) == Err(RecvTimeoutError::Timeout) {}
            },
        )?;
        Ok(Self(Some((stop, thread))))
    }

    /// For work in small pieces, of which `piece` says whether it found one. Resting as long as
    /// a piece took leaves callers half the store's time.
    pub fn in_pieces(
        name: &'static str,
        idle: Duration,
        piece: impl Fn() -> Result<bool> + Send + 'static,
    ) -> std::io::Result<Self> {
        Self::start(name, move |_| {
            let started = Instant::now();
            Ok(if piece()? { started.elapsed() } else { idle })
        })
    }
}

impl Drop for Chore {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
