//! Each runner stands for one node.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use lakebinder_model::{Error, ErrorKind, Result, Timestamp};
use lakebinder_store::{MasterKey, Store, StoreLocation};
use prometheus::{Registry, TextEncoder};
use tempfile::TempDir;

use crate::handler::pause;
use crate::*;

const KIND: &str = "test";
const MOMENT: Duration = Duration::from_millis(1);

type Work = dyn Fn(&Task) -> Result<Next> + Send + Sync;

/// Reports the key and number of each attempt before it does the work.
#[derive(Clone)]
struct Reporting {
    trigger: Arc<dyn Fn() -> Trigger + Send + Sync>,
    has_work: Arc<AtomicBool>,
    backoff: Duration,
    work: Arc<Work>,
    attempts: Sender<(String, usize)>,
}

impl Handler for Reporting {
    fn kind(&self) -> TaskKind {
        TaskKind {
            max_running: 2,
            backoff: self.backoff..=self.backoff,
            ..TaskKind::new(KIND, (self.trigger)())
        }
    }

    fn run(&self, task: &Task) -> Result<Next> {
        self.attempts.send((task.lease.key().to_owned(), task.lease.attempt())).unwrap();
        (self.work)(task)
    }

    fn has_work(&self) -> Result<bool> {
        Ok(self.has_work.load(Ordering::SeqCst))
    }
}

struct Cluster {
    queue: TaskQueue,
    registry: Registry,
    handler: Reporting,
    attempts: Receiver<(String, usize)>,
    _folder: TempDir,
}

impl Cluster {
    fn new(work: impl Fn(&Task) -> Result<Next> + Send + Sync + 'static) -> Self {
        let (folder, registry, (sender, attempts)) =
            (TempDir::new().unwrap(), Registry::new(), channel());
        let key = MasterKey::parse("a-master-key-that-is-only-for-tests").unwrap();
        let store =
            Store::open(&StoreLocation::Sqlite(folder.path().join("store")), key, None).unwrap();
        let handler = Reporting {
            trigger: Arc::new(|| Trigger::Queued),
            has_work: Arc::new(true.into()),
            backoff: MOMENT,
            work: Arc::new(work),
            attempts: sender,
        };
        let queue = TaskQueue::new(store.into(), &registry).unwrap();
        Self { queue, registry, handler, attempts, _folder: folder }
    }

    fn node(&self) -> Runner {
        let mut runner = Runner::new(&self.queue);
        runner.start(self.handler.clone()).unwrap();
        runner
    }

    fn schedule(&self, key: &str) {
        self.queue.store.write(|tx| tx.schedule_task(KIND, key, Timestamp::now())).unwrap();
    }

    fn due_at(&self, key: &str) -> Option<Timestamp> {
        self.queue.store.read(|tx| tx.task_due_at(KIND, key)).unwrap()
    }

    fn next_attempt(&self) -> (String, usize) {
        self.attempts.recv_timeout(Duration::from_secs(60)).expect("an attempt")
    }
}

fn until_cancelled(task: &Task) -> Result<Next> {
    loop {
        task.check_cancelled()?;
        std::thread::sleep(MOMENT);
    }
}

#[test]
fn each_task_runs_once_among_several_nodes() {
    let cluster = Cluster::new(|_| Ok(Next::Done));
    let (nodes, keys) =
        ([cluster.node(), cluster.node(), cluster.node()], (10..60).map(|it| it.to_string()));
    keys.clone().for_each(|key| cluster.schedule(&key));
    let mut attempts = Vec::from_iter(keys.clone().map(|_| cluster.next_attempt()));
    drop(nodes);
    attempts.extend(cluster.attempts.try_iter());
    attempts.sort();
    assert_eq!(attempts, Vec::from_iter(keys.clone().map(|key| (key, 1))));
    assert!(keys.into_iter().all(|key| cluster.due_at(&key).is_none()));
}

#[test]
fn a_failure_and_a_panic_are_retried_and_counted_and_a_success_starts_the_count_again() {
    let runs = AtomicUsize::new(0);
    let cluster = Cluster::new(move |_| match runs.fetch_add(1, Ordering::SeqCst) {
        0 => Err(Error::internal("It failed.")),
        1 => panic!("on purpose"),
        2 => Ok(Next::NotStarted(Error::internal("The store is busy."))),
        3 => Ok(Next::After(MOMENT)),
        _ => Ok(Next::Done),
    });
    cluster.schedule("a");
    let node = cluster.node();
    assert_eq!([(); 5].map(|()| cluster.next_attempt().1), [1, 2, 3, 3, 1]);
    drop(node);
    let metrics = TextEncoder.encode_to_string(&cluster.registry.gather()).unwrap();
    assert!(metrics.contains("task_failures_total{kind=\"test\"} 3\n"), "{metrics}");
    assert!(metrics.contains("task_duration_seconds_count{kind=\"test\"} 5\n"), "{metrics}");
}

#[test]
fn the_task_of_a_silent_node_passes_on_and_that_node_can_write_no_more() {
    let cluster = Cluster::new(until_cancelled);
    let store = &cluster.queue.store;
    cluster.schedule("a");
    let old = store.write(|tx| tx.claim_task(KIND, "a", Duration::ZERO)).unwrap().unwrap();
    store.write(|tx| tx.check_lease(&old)).unwrap();
    let _node = cluster.node();
    assert_eq!(cluster.next_attempt(), ("a".into(), 2));

    assert_eq!(store.write(|tx| tx.check_lease(&old)).unwrap_err().kind(), ErrorKind::Cancelled);
    store.write(|tx| tx.release_lease(&old, Timestamp(0), 0).and(tx.complete_task(&old))).unwrap();
    assert!(cluster.due_at("a").is_some_and(|time| time > Timestamp(0)));
}

#[test]
fn a_task_that_is_scheduled_afresh_is_cancelled_and_runs_again() {
    let cluster = Cluster::new(until_cancelled);
    let _node = cluster.node();
    for _ in 0..2 {
        cluster.schedule("a");
        assert_eq!(cluster.next_attempt(), ("a".into(), 1));
    }
}

#[test]
fn a_shutdown_gives_the_task_back_and_does_not_count_the_attempt() {
    let cluster = Cluster::new(until_cancelled);
    cluster.schedule("a");
    for _ in 0..2 {
        let node = cluster.node();
        assert_eq!(cluster.next_attempt(), ("a".into(), 1));
        drop(node);
        assert!(cluster.due_at("a").unwrap() <= Timestamp::now());
    }
}

#[test]
fn a_scheduled_task_runs_once_at_its_time_whichever_nodes_have_it() {
    let mut cluster = Cluster::new(|_| Ok(Next::Done));
    let (first, second) = (Timestamp::after(Duration::from_millis(300)), Timestamp(i64::MAX / 2));
    let next_after = move |time| Some(if time < first { first } else { second });
    // Every node takes `first` for its first time, however slowly it starts.
    cluster.handler.trigger = Arc::new(move || {
        let is_start = AtomicBool::new(true);
        let next = move |time| {
            next_after(if is_start.swap(false, Ordering::SeqCst) { Timestamp(0) } else { time })
        };
        Trigger::Scheduled("daily".into(), Box::new(next))
    });
    let nodes = [cluster.node(), cluster.node(), cluster.node()];
    assert_eq!(cluster.next_attempt(), ("daily".into(), 1));
    assert!(Timestamp::now() >= first);
    drop(nodes);
    assert_eq!((cluster.attempts.try_iter().count(), cluster.due_at("daily")), (0, Some(second)));
}

#[test]
fn a_polled_task_runs_only_while_it_has_work() {
    let has_work = Arc::new(AtomicBool::new(false));
    let own = Arc::clone(&has_work);
    let mut cluster = Cluster::new(move |_| {
        assert!(own.swap(false, Ordering::SeqCst));
        Ok(Next::Done)
    });
    cluster.handler.has_work = Arc::clone(&has_work);
    cluster.handler.trigger = Arc::new(|| Trigger::Polled("outbox".into()));
    let node = cluster.node();
    has_work.store(true, Ordering::SeqCst);
    assert_eq!(cluster.next_attempt(), ("outbox".into(), 1));
    drop(node);
    assert_eq!((has_work.load(Ordering::SeqCst), cluster.due_at("outbox")), (false, None));
}

#[test]
fn the_backoff_of_a_polled_task_holds_up_only_the_node_that_failed() {
    let mut cluster = Cluster::new(|_| Err(Error::internal("This node has no route.")));
    cluster.handler.trigger = Arc::new(|| Trigger::Polled("outbox".into()));
    cluster.handler.backoff = Duration::from_secs(3600);
    let (failing, mut other) = (cluster.node(), Runner::new(&cluster.queue));
    cluster.next_attempt();
    let is_free = || cluster.due_at("outbox").unwrap() <= Timestamp::now();
    assert!((0..60_000).any(|_| {
        std::thread::sleep(MOMENT);
        is_free()
    }));
    other.start(cluster.handler.clone()).unwrap();
    cluster.next_attempt();
    drop((failing, other));
    assert_eq!(cluster.attempts.try_iter().count(), 0);
}

#[test]
fn a_shutdown_waits_for_a_step_that_cannot_be_cut_off() {
    let cluster = Cluster::new(|task| {
        let _ = until_cancelled(task);
        std::thread::sleep(50 * MOMENT);
        Ok(Next::Done)
    });
    cluster.schedule("a");
    let node = cluster.node();
    cluster.next_attempt();
    drop(node);
    assert_eq!(cluster.due_at("a"), None);
}

#[test]
fn a_periodic_task_goes_on_while_it_finds_work_and_a_shutdown_ends_its_pause() {
    let (cluster, steps) = (Cluster::new(until_cancelled), Arc::new(AtomicUsize::new(0)));
    let (own, idle) = (Arc::clone(&steps), Arc::new(Barrier::new(2)));
    let is_idle = Arc::clone(&idle);
    let step = move || {
        let has_more = own.fetch_add(1, Ordering::SeqCst) < 3;
        if !has_more {
            is_idle.wait();
        }
        Ok(has_more)
    };
    let mut node = Runner::new(&cluster.queue);
    node.start_periodic(PeriodicTask::new("sweep", Duration::from_secs(3600), step)).unwrap();
    idle.wait();
    drop(node);
    assert_eq!((steps.load(Ordering::SeqCst), Arc::strong_count(&steps)), (4, 1));
}

#[test]
fn the_backoff_doubles_up_to_its_bound() {
    let backoff = Duration::from_millis(250)..=Duration::from_secs(60);
    let pauses = [1, 2, 3, 9, 1000].map(|failures| pause(&backoff, failures).as_millis());
    assert_eq!(pauses, [250, 500, 1000, 60_000, 60_000]);
}
