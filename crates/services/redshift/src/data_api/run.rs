//! The thread of one session of the Data API.

use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use lakebinder_model::redshift::{DataStatement, StatementResult, StatementStatus};
use lakebinder_model::{Caller, excerpt};
use lakebinder_sql_syntax::ast::ExprKind;
use lakebinder_sql_syntax::{ErrorCode, Position, Result, SqlError};

use crate::ticker::Ticker;
use crate::{Outcome, Redshift, Session, TransactionStatus, lock};

/// How often a running statement renews its record, and looks whether it has been cancelled.
const HEARTBEAT: Duration = Duration::from_millis(500);

pub(super) struct Job {
    pub caller: Caller,
    pub statement: DataStatement,
    /// Without it, the session keeps its earlier time.
    pub keep_alive: Option<Duration>,
}

pub(super) fn serve(node: &Arc<Redshift>, id: &str, first: Job, later: &Receiver<Job>) {
    let (mut session, mut keep_alive) =
        (node.connect(first.caller.clone(), [].into_iter(), || ()), Duration::ZERO);
    let (sessions, mut next) = (&node.data_api.sessions, Some(first));
    while let Some(Job { caller, statement, keep_alive: wanted }) = next {
        keep_alive = wanted.unwrap_or(keep_alive);
        let record = Arc::new(Mutex::new(statement));
        let outcome = session.as_mut().map_err(|it| it.clone()).and_then(|session| {
            session.caller = caller;
            run(session, &record, keep_alive.is_zero()).inspect_err(|_| session.fail())
        });
        let is_over =
            keep_alive.is_zero() || session.as_ref().map_or(true, |it| it.termination().is_some());
        // Whoever sees that the statement has ended can send the next one.
        match lock(sessions) {
            mut all if is_over => drop(all.remove(id)),
            mut all => all.get_mut(id).into_iter().for_each(|it| it.is_busy = false),
        }
        finish(node, &mut lock(&record), outcome);
        next = later.recv_timeout(keep_alive).ok().or_else(|| {
            let mut all = lock(sessions);
            later.try_recv().inspect_err(|_| drop(all.remove(id))).ok()
        });
    }
}

fn run(session: &mut Session, record: &Arc<Mutex<DataStatement>>, is_last: bool) -> Result<()> {
    let (system, peer, shared) =
        (session.node.system.clone(), Arc::clone(&session.peer), Arc::clone(record));
    let _heartbeat = Ticker::every(HEARTBEAT, move || {
        let mut record = lock(&shared);
        if !record.status.has_ended() && system.save_data_statement(&record).unwrap_or(false) {
            record.is_cancelled = true;
            peer.cancel();
        }
    })?;
    let statement = lock(record).clone();
    lock(record).status = StatementStatus::Started;
    let commit = |session: &mut Session| match lock(record).is_cancelled {
        true => ErrorCode::Cancelled.err("canceling statement due to user request"),
        false => session.sync(),
    };
    for (at, part) in statement.parts.iter().enumerate() {
        let started = Instant::now();
        lock(record).parts[at].status = StatementStatus::Started;
        let (rows, result) = run_part(session, &statement, at, &part.text)?;
        if statement.commits_each || at + 1 == statement.parts.len() {
            commit(session)?;
        }
        let part = &mut lock(record).parts[at];
        (part.status, part.nanos, part.rows, part.result) =
            (StatementStatus::Finished, started.elapsed().as_nanos() as i64, rows, result);
    }
    session.idle();
    if is_last && session.status() != TransactionStatus::Idle {
        return ErrorCode::InTransaction.err("The transaction was rolled back, since it had no COMMIT. SessionKeepAliveSeconds keeps one open");
    }
    Ok(())
}

/// How many rows its last command gave or changed, and those that it gave.
fn run_part(
    session: &mut Session,
    statement: &DataStatement,
    at: usize,
    text: &str,
) -> Result<(i64, Option<StatementResult>)> {
    let _turn = session.admit(text.len())?;
    let (commands, mut last) = (session.parse(text)?, (0, None));
    if commands.is_empty() {
        return ErrorCode::Syntax.err("The SQL holds no statement");
    } else if commands.len() > 1 || statement.parts.len() > 1 && !statement.commits_each {
        session.begin_script();
    }
    let value = |name: &String| match statement.parameters.iter().find(|it| it.0 == *name) {
        Some((_, value)) => Ok(ExprKind::Text(value.clone()).at(Position { line: 1, column: 1 })),
        None => ErrorCode::InvalidParameters
            .err(format!("Parameters has no value for :{}", excerpt(name))),
    };
    for command in commands {
        let parameters = command.parameter_names.iter().map(value).collect::<Result<_>>()?;
        last = match session.execute(command, parameters)? {
            Outcome::Done(_, rows) => (rows.unwrap_or(0) as i64, None),
            Outcome::Rows(rows) => session
                .node
                .store_result(statement, at, rows, session.zone())
                .map(|(count, result)| (count, Some(result)))?,
        };
        session.take_notices();
    }
    Ok(last)
}

fn finish(node: &Redshift, record: &mut DataStatement, outcome: Result<()>) {
    let describe = |SqlError { message, position, .. }| match position {
        Some(Position { line, column }) => {
            format!("ERROR: {message} (line {line}, column {column})")
        }
        None => format!("ERROR: {message}"),
    };
    record.status = match &outcome {
        Ok(()) => StatementStatus::Finished,
        Err(error) if error.code == ErrorCode::Cancelled => StatementStatus::Aborted,
        Err(_) => StatementStatus::Failed,
    };
    record.error = outcome.err().map(describe);
    for part in record.parts.iter_mut().filter(|it| !it.status.has_ended()) {
        part.status = if part.status == StatementStatus::Started {
            record.status
        } else {
            StatementStatus::Aborted
        };
    }
    if let Err(error) = node.system.save_data_statement(record) {
        tracing::warn!(
            cause = error.for_log(),
            "the end of a Data API statement could not be recorded"
        );
    }
}
