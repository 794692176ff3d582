//! This node's queries: those that run, each on a thread, and those that wait for a turn.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use lakebinder_model::{Caller, QueryFailure, QueryState};

use tokio::sync::watch;

use super::job::{Job, fail};
use super::{Refusal, Shared};
use crate::error::{Fault, SqlError};
use crate::execution::{STACK_BYTES, give_way};
use crate::session::Control;

/// Clients sleep for a second between polls, so it pays to wait for a query that may be short.
const SHORT_QUERY: Duration = Duration::from_secs(1);
const MOST_WAITING: usize = 1000;
/// How soon a stop that another node was given takes effect here.
const WATCH_PAUSE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Queue(Mutex<State>);

#[derive(Default)]
struct State {
    held: HashMap<String, Held>,
    waiting: VecDeque<(Job, Arc<Control>)>,
    workers: usize,
    is_watched: bool,
}

#[derive(Clone)]
struct Held {
    caller: Caller,
    control: Arc<Control>,
    since: Instant,
    state: QueryState,
    /// Nothing is sent. Its receivers learn when it is dropped.
    ending: watch::Sender<()>,
}

impl Queue {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Recording a query as running at once saves a write, when it will not have to wait.
    pub fn state_of_next(&self, most_running: usize) -> Result<QueryState, Refusal> {
        match self.lock() {
            state if state.waiting.len() >= MOST_WAITING => Err(Refusal::TooMany(format!(
                "{MOST_WAITING} queries are waiting on this node already."
            ))),
            state => Ok(if state.workers < most_running {
                QueryState::Running
            } else {
                QueryState::Queued
            }),
        }
    }

    pub async fn wait_if_young(&self, id: &str) {
        let held = self.lock().held.get(id).map(|held| (held.ending.subscribe(), held.since));
        if let Some((mut ending, since)) = held {
            let _ = tokio::time::timeout_at((since + SHORT_QUERY).into(), ending.changed()).await;
        }
    }

    pub fn stop(&self, id: &str, reason: SqlError) {
        let mut state = self.lock();
        state.waiting.retain(|(job, _)| job.query.id != id);
        if let Some(held) = state.held.remove(id) {
            held.control.stop(reason);
        }
    }
}

pub(super) fn submit(shared: &Arc<Shared>, job: Job) {
    let (mut state, control) = (shared.queue.lock(), Arc::<Control>::default());
    let held = Held {
        caller: job.caller.clone(),
        control: Arc::clone(&control),
        since: Instant::now(),
        state: QueryState::Queued,
        ending: watch::Sender::new(()),
    };
    state.held.insert(job.query.id.clone(), held);
    state.waiting.push_back((job, control));
    // If no thread can be had, the query waits for the next that can, or for its time limit.
    let spawn = |name: &str, work: fn(&Shared)| {
        let shared = Arc::clone(shared);
        std::thread::Builder::new()
            .name(name.into())
            .stack_size(STACK_BYTES)
            .spawn(move || work(&shared))
            .is_ok()
    };
    if state.workers < shared.settings.most_running {
        state.workers += usize::from(spawn("query", work));
    }
    state.is_watched = state.is_watched || spawn("query watcher", watch);
}

fn work(shared: &Shared) {
    give_way();
    loop {
        let mut state = shared.queue.lock();
        let Some((job, control)) = state.waiting.pop_front() else {
            state.workers -= 1;
            return;
        };
        let id = job.query.id.clone();
        state.held.entry(id.clone()).and_modify(|held| held.state = QueryState::Running);
        drop(state);
        job.run(shared, control);
        shared.queue.lock().held.remove(&id);
    }
}

/// Keeps the leases, and ends what has been stopped or has run out of time, even if its thread is busy.
fn watch(shared: &Shared) {
    loop {
        std::thread::sleep(WATCH_PAUSE);
        let mut state = shared.queue.lock();
        state.is_watched = !state.held.is_empty();
        if !state.is_watched {
            return;
        }
        let held = state.held.clone();
        drop(state);
        for (id, held) in
            held.iter().filter(|(_, held)| held.since.elapsed() > shared.settings.longest)
        {
            let seconds = shared.settings.longest.as_secs();
            let reason = Fault::Time.because(format!(
                "Query exceeded the maximum time limit of {seconds} s, which --query-timeout sets"
            ));
            fail(&shared.catalog, &held.caller, id, reason.failure(), Default::default());
            shared.queue.stop(id, reason);
        }
        match shared
            .catalog
            .hold_queries(&held.into_iter().map(|(id, held)| (id, held.state)).collect::<Vec<_>>())
        {
            Ok(ended) => ended.iter().for_each(|id| {
                shared.queue.stop(id, Fault::Cancelled.because("The query was stopped"))
            }),
            Err(error) => tracing::warn!(
                cause = error.for_log(),
                "the leases of queries could not be renewed"
            ),
        }
    }
}

pub(super) fn shut_down(shared: &Shared) {
    const LONGEST_CLEANING_UP: Duration = Duration::from_secs(3);
    let (held, started) = (shared.queue.lock().held.clone(), Instant::now());
    for (id, held) in held {
        let failure =
            QueryFailure::of_server("The node that ran the query was shut down. Run it again.");
        fail(&shared.catalog, &held.caller, &id, failure, Default::default());
        shared.queue.stop(&id, Fault::Cancelled.because("The node was shut down"));
    }
    while shared.queue.lock().workers > 0 && started.elapsed() < LONGEST_CLEANING_UP {
        std::thread::sleep(Duration::from_millis(10));
    }
}
