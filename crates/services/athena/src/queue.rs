//! This node's queries: the running ones, each on its own thread, and the queued ones.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use lakebinder_model::{Caller, QueryFailure, QueryState};
use lakebinder_sql_engine::QueryContext;
use lakebinder_sql_engine::{STACK_BYTES, lower_thread_priority};
use lakebinder_sql_syntax::{ErrorCode, SqlError};
use tokio::sync::watch;

use crate::failure::failure_of;
use crate::job::{Job, fail};
use crate::{Shared, StartError};

/// Clients sleep for a second between polls, so it pays to wait for a query that may be short.
const SHORT_QUERY: Duration = Duration::from_secs(1);
const MAX_QUEUED_QUERIES: usize = 1000;
/// How often leases are renewed, and so how soon a stop request sent to another node takes effect here.
const WATCH_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct Queue(Mutex<State>);

#[derive(Default)]
struct State {
    active: HashMap<String, ActiveQuery>,
    waiting: VecDeque<(Job, Arc<QueryContext>)>,
    workers: usize,
    is_watched: bool,
}

#[derive(Clone)]
struct ActiveQuery {
    caller: Caller,
    context: Arc<QueryContext>,
    since: Instant,
    state: QueryState,
    /// Nothing is ever sent. Receivers wake when the sender is dropped, at the end of the query.
    ending: watch::Sender<()>,
}

impl Queue {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Recording a query as running at once saves a write, when it will not have to wait.
    pub fn state_of_next(&self, max_running: usize) -> Result<QueryState, StartError> {
        match self.lock() {
            state if state.waiting.len() >= MAX_QUEUED_QUERIES => Err(StartError::TooMany(
                format!("{MAX_QUEUED_QUERIES} queries are waiting on this node already."),
            )),
            state => Ok(if state.workers < max_running {
                QueryState::Running
            } else {
                QueryState::Queued
            }),
        }
    }

    pub async fn wait_if_recent(&self, id: &str) {
        let active =
            self.lock().active.get(id).map(|active| (active.ending.subscribe(), active.since));
        if let Some((mut ending, since)) = active {
            let _ = tokio::time::timeout_at((since + SHORT_QUERY).into(), ending.changed()).await;
        }
    }

    pub fn stop(&self, id: &str, reason: SqlError) {
        let mut state = self.lock();
        state.waiting.retain(|(job, _)| job.query.id != id);
        if let Some(active) = state.active.remove(id) {
            active.context.stop(reason);
        }
    }
}

pub(crate) fn submit(shared: &Arc<Shared>, job: Job) {
    let (mut state, context) = (shared.queue.lock(), Arc::<QueryContext>::default());
    let active = ActiveQuery {
        caller: job.caller.clone(),
        context: Arc::clone(&context),
        since: Instant::now(),
        state: QueryState::Queued,
        ending: watch::Sender::new(()),
    };
    state.active.insert(job.query.id.clone(), active);
    state.waiting.push_back((job, context));
    // If no thread can be spawned, the query waits for another worker or for its timeout.
    let spawn = |name: &str, work: fn(&Shared)| {
        let shared = Arc::clone(shared);
        std::thread::Builder::new()
            .name(name.into())
            .stack_size(STACK_BYTES)
            .spawn(move || work(&shared))
            .is_ok()
    };
    if state.workers < shared.settings.max_running {
        state.workers += usize::from(spawn("query", work));
    }
    state.is_watched = state.is_watched || spawn("query watcher", watch);
}

fn work(shared: &Shared) {
    lower_thread_priority();
    loop {
        let mut state = shared.queue.lock();
        let Some((job, context)) = state.waiting.pop_front() else {
            state.workers -= 1;
            return;
        };
        let id = job.query.id.clone();
        state.active.entry(id.clone()).and_modify(|active| active.state = QueryState::Running);
        drop(state);
        job.run(shared, context);
        shared.queue.lock().active.remove(&id);
    }
}

/// Renews the leases, and ends queries that were stopped or have timed out, even if their threads are busy.
fn watch(shared: &Shared) {
    loop {
        std::thread::sleep(WATCH_INTERVAL);
        let mut state = shared.queue.lock();
        state.is_watched = !state.active.is_empty();
        if !state.is_watched {
            return;
        }
        let active = state.active.clone();
        drop(state);
        for (id, active) in
            active.iter().filter(|(_, active)| active.since.elapsed() > shared.settings.timeout)
        {
            let seconds = shared.settings.timeout.as_secs();
            let reason = ErrorCode::Time.because(format!(
                "Query exceeded the maximum time limit of {seconds} s, which --query-timeout sets"
            ));
            fail(&shared.system, &active.caller, id, failure_of(&reason), Default::default());
            shared.queue.stop(id, reason);
        }
        match shared.system.renew_query_leases(
            &active.into_iter().map(|(id, active)| (id, active.state)).collect::<Vec<_>>(),
        ) {
            Ok(ended) => ended.iter().for_each(|id| {
                shared.queue.stop(id, ErrorCode::Cancelled.because("The query was stopped"))
            }),
            Err(error) => tracing::warn!(
                cause = error.for_log(),
                "the leases of queries could not be renewed"
            ),
        }
    }
}

pub(crate) fn shut_down(shared: &Shared) {
    const CLEANUP_TIMEOUT: Duration = Duration::from_secs(3);
    let (active, started) = (shared.queue.lock().active.clone(), Instant::now());
    for (id, active) in active {
        let failure =
            QueryFailure::of_server("The node that ran the query was shut down. Run it again.");
        fail(&shared.system, &active.caller, &id, failure, Default::default());
        shared.queue.stop(&id, ErrorCode::Cancelled.because("The node was shut down"));
    }
    while shared.queue.lock().workers > 0 && started.elapsed() < CLEANUP_TIMEOUT {
        std::thread::sleep(Duration::from_millis(10));
    }
}
