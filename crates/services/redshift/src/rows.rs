//! The rows of a result. A query runs on a thread of its own, and only as far ahead as a small buffer allows.

use std::sync::mpsc::{self, Receiver, SyncSender, TrySendError};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use datafusion::arrow::array::RecordBatch;
use lakebinder_catalog::Permit;
use lakebinder_model::{Error, Location};
use lakebinder_sql_engine::{Change, Frontend, OutputColumn, QueryContext, STACK_BYTES, Summary};
use lakebinder_sql_functions::Value;
use lakebinder_sql_functions::arrays::build;
use lakebinder_sql_syntax::{ErrorCode, Result};

use crate::lock;
use crate::peers::Peer;
use crate::slots::Slot;
use crate::statement::Statement;
use crate::ticker::no_thread;

/// A batch has about a mebibyte.
const BUFFERED_BATCHES: usize = 2;

enum Message {
    Columns(Vec<OutputColumn>),
    Batch(RecordBatch),
}

/// A clone reads on where the other has stopped. Dropping the last one stops the query.
#[derive(Clone)]
pub struct Rows {
    columns: Arc<[OutputColumn]>,
    stream: Arc<Mutex<Stream>>,
    remaining: u64,
    given: u64,
    pub(crate) tag: &'static str,
}

struct Stream {
    pending: Option<RecordBatch>,
    query: Option<RunningQuery>,
}

struct RunningQuery {
    messages: Receiver<Message>,
    thread: JoinHandle<Result<()>>,
    context: Arc<QueryContext>,
    peer: Arc<Peer>,
}

impl Rows {
    /// Returns once the query's columns are known.
    pub(crate) fn start(
        statement: &Arc<Statement>,
        peer: &Arc<Peer>,
        run: impl FnOnce(&mut dyn Frontend) -> Result<Summary> + Send + 'static,
    ) -> Result<Self> {
        let (sender, messages) = mpsc::sync_channel(BUFFERED_BATCHES);
        let mut sink = Sink {
            sender,
            slot: statement.node.slots.take(statement)?,
            statement: Arc::clone(statement),
        };
        let work = move || {
            run(&mut sink).map(drop).inspect_err(|error| sink.statement.note_failure(error))
        };
        let thread = std::thread::Builder::new()
            .name("query".into())
            .stack_size(STACK_BYTES)
            .spawn(work)
            .map_err(no_thread)?;
        let query = RunningQuery {
            messages,
            thread,
            context: Arc::clone(&statement.context),
            peer: Arc::clone(peer),
        };
        match query.messages.recv() {
            Ok(Message::Columns(columns)) => {
                Ok(Self::new(columns, Stream { pending: None, query: Some(query) }))
            }
            _ => query.finish().and_then(|()| ErrorCode::Internal.err("The query gave no columns")),
        }
    }

    /// The values come row by row.
    pub(crate) fn of_values(columns: Vec<OutputColumn>, values: &[Value<'_>]) -> Result<Self> {
        let array = |(at, it): (usize, &OutputColumn)| {
            Ok((at.to_string(), build(&it.kind, values.iter().skip(at).step_by(columns.len()))?))
        };
        let batch = RecordBatch::try_from_iter(
            columns.iter().enumerate().map(array).collect::<Result<Vec<_>>>()?,
        )?;
        Ok(Self::new(
            columns,
            Stream { pending: Some(batch).filter(|it| it.num_rows() > 0), query: None },
        ))
    }

    fn new(columns: Vec<OutputColumn>, stream: Stream) -> Self {
        Self {
            columns: columns.into(),
            stream: Arc::new(stream.into()),
            remaining: u64::MAX,
            given: 0,
            tag: "SELECT",
        }
    }

    /// The next `count` rows.
    pub(crate) fn part(&self, count: u64, tag: &'static str) -> Self {
        Self { remaining: count, given: 0, tag, ..self.clone() }
    }

    pub fn columns(&self) -> &[OutputColumn] {
        &self.columns
    }

    /// What the end of the rows is reported with, as in `SELECT 3`.
    pub fn completion(&self) -> String {
        if matches!(self.tag, "SHOW" | "EXPLAIN") {
            self.tag.into()
        } else {
            format!("{} {}", self.tag, self.given)
        }
    }

    /// From one to `max` rows, or `None` at the end.
    pub fn next(&mut self, max: u64) -> Result<Option<RecordBatch>> {
        let mut stream = lock(&self.stream);
        let Some(batch) = (self.remaining > 0).then(|| stream.next()).transpose()?.flatten() else {
            return Ok(None);
        };
        let count = max.min(self.remaining).min(batch.num_rows() as u64);
        stream.pending = Some(batch.slice(count as usize, batch.num_rows() - count as usize))
            .filter(|it| it.num_rows() > 0);
        (self.remaining, self.given) = (self.remaining - count, self.given + count);
        Ok(Some(batch.slice(0, count as usize)))
    }
}

impl Stream {
    fn next(&mut self) -> Result<Option<RecordBatch>> {
        let Some(query) = &self.query else { return Ok(self.pending.take()) };
        query.peer.watch(Some(&query.context));
        query.context.check()?;
        match self.pending.take().map(Message::Batch).or_else(|| query.messages.recv().ok()) {
            Some(Message::Batch(batch)) => Ok(Some(batch)),
            _ => self.query.take().map_or(Ok(()), RunningQuery::finish).map(|()| None),
        }
    }
}

impl RunningQuery {
    fn finish(self) -> Result<()> {
        drop(self.messages);
        self.thread.join().unwrap_or_else(|_| {
            ErrorCode::Internal.err("Internal error. Please report it with the query")
        })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if let Some(query) = &self.query {
            query
                .context
                .stop(ErrorCode::Cancelled.because("The rest of the result was not wanted"));
        }
    }
}

/// The frontend of a statement that only reads.
struct Sink {
    sender: SyncSender<Message>,
    slot: Slot,
    statement: Arc<Statement>,
}

impl Sink {
    fn send(&mut self, message: Message) -> Result<()> {
        let unwanted = || ErrorCode::Cancelled.because("The rest of the result was not wanted");
        match self.sender.try_send(message) {
            Err(TrySendError::Full(message)) => self
                .slot
                .paused(&self.statement, || self.sender.send(message).map_err(|_| unwanted())),
            sent => sent.map_err(|_| unwanted()),
        }
    }
}

impl Frontend for Sink {
    fn start_result(&mut self, columns: &[OutputColumn]) -> Result<()> {
        self.send(Message::Columns(columns.to_vec()))
    }

    fn write_batch(&mut self, batch: RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 { Ok(()) } else { self.send(Message::Batch(batch)) }
    }

    fn finish_result(&mut self, _: &Summary) -> Result<()> {
        Ok(())
    }

    fn file_prefix(&self, _: &Location) -> String {
        self.statement.caller.request.id.clone()
    }

    fn record_write(&self, _: &[(&Permit, &Location)]) -> Result<(), Error> {
        Err(Error::internal("A query has tried to write."))
    }

    fn commit(&mut self, _: Change) -> Result<(), Error> {
        Ok(())
    }
}
