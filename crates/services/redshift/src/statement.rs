//! One running statement: its caller, its time limit, its lease and its audit record.

use std::collections::BTreeSet;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use lakebinder_catalog::CallOrigin;
use lakebinder_model::{CallFailure, Caller, RequestContext, new_request_id};
use lakebinder_sql_engine::QueryContext;
use lakebinder_sql_syntax::{ErrorCode, Result, SqlError};
use lakebinder_tasks::Lease;

use crate::ticker::Ticker;
use crate::{Redshift, lock, sql_state};

/// How soon a waiting statement notices that it has been cancelled.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_AUDITED_NAMES: usize = 16;

/// It is recorded in the audit when it is dropped. The record never holds its text, which may hold secrets.
pub(crate) struct Statement {
    pub node: Arc<Redshift>,
    pub caller: Caller,
    pub context: Arc<QueryContext>,
    started: Instant,
    /// The schemas' tables and views that it names.
    names: Mutex<BTreeSet<String>>,
    failure: OnceLock<CallFailure>,
    lease: Mutex<Option<(Lease, Ticker)>>,
    _timeout: Option<Ticker>,
}

/// The same caller in a request of its own. `tag` is as in `CREATE TABLE`.
pub(crate) fn caller_for(caller: &Caller, tag: &str) -> Caller {
    let operation = match tag {
        "SELECT" => "Query".into(),
        _ => tag.split(' ').map(|word| word[..1].to_owned() + &word[1..].to_lowercase()).collect(),
    };
    let request = RequestContext {
        id: new_request_id(),
        service: "redshift".into(),
        operation,
        parameters: None,
        ..caller.request.clone()
    };
    Caller { request, actions: &[], trace: Arc::default(), ..caller.clone() }
}

impl Statement {
    pub fn new(
        node: &Arc<Redshift>,
        caller: Caller,
        timeout: Option<Duration>,
    ) -> Result<Arc<Self>> {
        let context = Arc::<QueryContext>::default();
        let stopped = Arc::clone(&context);
        let stop = move || {
            stopped.stop(ErrorCode::Time.because("canceling statement due to statement timeout"))
        };
        Ok(Arc::new(Self {
            node: Arc::clone(node),
            caller,
            context,
            started: Instant::now(),
            names: Mutex::default(),
            failure: OnceLock::new(),
            lease: Mutex::default(),
            _timeout: timeout.map(|it| Ticker::every(it, stop)).transpose()?,
        }))
    }

    pub fn note_name(&self, name: String) {
        let mut names = lock(&self.names);
        if names.len() < MAX_AUDITED_NAMES {
            names.insert(lakebinder_model::excerpt(&name));
        }
    }

    pub fn note_failure(&self, error: &SqlError) {
        self.failure.get_or_init(|| match error.code {
            ErrorCode::Denied | ErrorCode::Unauthenticated => CallFailure::denied(&error.message),
            code => CallFailure { code: sql_state(code).into(), message: None },
        });
    }

    /// Waits until `is_ready`, unless the statement is cancelled or takes too long.
    pub fn wait<'a, T>(
        &self,
        signal: &Condvar,
        mut state: MutexGuard<'a, T>,
        mut is_ready: impl FnMut(&mut T) -> Result<bool>,
    ) -> Result<MutexGuard<'a, T>> {
        while !is_ready(&mut state)? {
            self.context.check()?;
            if self.started.elapsed() > self.node.timeout {
                let seconds = self.node.timeout.as_secs();
                return ErrorCode::Time.err(format!("The statement has waited for others for {seconds} s, which --query-timeout sets"));
            }
            state =
                signal.wait_timeout(state, POLL_INTERVAL).unwrap_or_else(PoisonError::into_inner).0;
        }
        Ok(state)
    }

    /// The statement's record in the catalog. Only one that writes to the lake, or reads an Iceberg table there, needs one.
    pub fn lease(&self) -> Result<Lease> {
        let mut held = lock(&self.lease);
        if let Some((lease, _)) = &*held {
            return Ok(lease.clone());
        }
        let (system, lease) =
            (self.node.system.clone(), self.node.system.begin_statement(&self.caller)?);
        let renewed = lease.clone();
        // If renewing fails, so does the commit.
        let renewal =
            Ticker::every(lease.duration() / 3, move || drop(system.tasks().confirm(&renewed)))?;
        Ok(held.insert((lease, renewal)).0.clone())
    }

    /// For a lease that a commit has ended.
    pub fn forget_lease(&self) {
        lock(&self.lease).take();
    }
}

impl Drop for Statement {
    fn drop(&mut self) {
        let system = &self.node.system;
        if let Some((lease, _)) = lock(&self.lease).take() {
            // If this fails, the lease runs out, and any node ends the statement.
            let _ = system.fail_statement(&lease);
        }
        let (mut caller, names) = (self.caller.clone(), lock(&self.names));
        caller.request.parameters =
            (!names.is_empty()).then(|| serde_json::json!({ "relations": *names }).to_string());
        system.audit().note_call(
            CallOrigin::By(caller),
            self.failure.take(),
            self.started.elapsed(),
        );
    }
}
