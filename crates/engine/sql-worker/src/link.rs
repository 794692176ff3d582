//! A worker's connection to its server.

use std::os::unix::net::UnixStream;
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::RecordBatch;
use lakebinder_sql_functions::{batches, codec};
use lakebinder_sql_scan::delta::{DeltaReply, DeltaRequest};
use lakebinder_sql_scan::write::{ChangedRows, FileSettings, WriteServer, WrittenFile};
use lakebinder_sql_scan::{DataFile, PruningPredicate, Rows, ScanServer, WantedFiles};
use lakebinder_sql_syntax::{ErrorCode, Result, SqlError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;

use crate::channel;
use crate::protocol::{FromWorker, Request};

/// The server holds one slice of a result at a time, and writes it out in full.
const SLICE_BYTES: usize = 1 << 20;
const MAX_RESULT_ROW_BYTES: usize = 64 << 20;

pub(crate) struct Link {
    socket: Mutex<UnixStream>,
    replies: Mutex<Receiver<ByteBuf>>,
}

fn disconnected() -> SqlError {
    ErrorCode::Cancelled.because("The statement has ended")
}

impl Link {
    pub fn new(socket: UnixStream, replies: Receiver<ByteBuf>) -> Self {
        Self { socket: socket.into(), replies: replies.into() }
    }

    pub fn send(&self, message: &FromWorker) -> Result<()> {
        let socket = self.socket.lock().unwrap_or_else(PoisonError::into_inner);
        channel::send(&*socket, message).map_err(|_| disconnected())
    }

    pub fn ask<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        let replies = self.replies.lock().unwrap_or_else(PoisonError::into_inner);
        self.send(&FromWorker::Request(request))?;
        codec::decode(&replies.recv().map_err(|_| disconnected())?)?
    }

    /// Ends a job.
    pub fn done(&self, outcome: Result<impl Serialize>) -> Result<()> {
        self.send(&FromWorker::Done(codec::encode(&outcome)?.into()))
    }

    pub fn send_rows(&self, batch: &RecordBatch) -> Result<()> {
        for (slice, bytes) in batches::split(batch, usize::MAX, SLICE_BYTES, 0) {
            if bytes > MAX_RESULT_ROW_BYTES {
                return ErrorCode::Limit.err(format!(
                    "A row of the result is over {} MiB",
                    MAX_RESULT_ROW_BYTES >> 20
                ));
            }
            self.send(&FromWorker::Batch(batches::encode(slice)?.into()))?;
        }
        Ok(())
    }
}

impl ScanServer for Link {
    fn partition_keys(&self, table: usize, predicate: &PruningPredicate) -> Result<Rows> {
        self.ask(Request::PartitionKeys { table, predicate: predicate.clone() })
    }

    fn files(
        &self,
        table: usize,
        predicate: &PruningPredicate,
        kept: Option<Vec<bool>>,
    ) -> Result<Vec<Arc<DataFile>>> {
        self.ask(Request::Files { table, predicate: predicate.clone(), kept })
    }

    fn files_of_each(&self, wanted: Vec<WantedFiles>) -> Result<Vec<Option<Vec<Arc<DataFile>>>>> {
        self.ask(Request::FilesOfEach(wanted))
    }

    fn delta(&self, log: usize, request: DeltaRequest) -> Result<DeltaReply> {
        self.ask(Request::Delta(log, request))
    }

    fn count(&self, bytes: usize, rows: usize) -> Result<()> {
        self.send(&FromWorker::Scanned { bytes, rows })
    }

    fn may_restart(&self) -> Result<bool> {
        self.ask(Request::MayRestart)
    }
}

/// The link for the files of one attempt. A task that outlives its attempt must not write into the next.
pub(crate) struct WriteLink(Mutex<Option<Arc<Link>>>);

impl WriteLink {
    pub fn new(link: &Arc<Link>) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Some(Arc::clone(link)))))
    }

    pub fn end(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    fn with<T>(&self, work: impl FnOnce(&Link) -> Result<T>) -> Result<T> {
        work(
            self.0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .as_ref()
                .ok_or_else(disconnected)?,
        )
    }
}

impl WriteServer for WriteLink {
    fn open_partitions(&self, partitions: Vec<Vec<String>>) -> Result<Vec<FileSettings>> {
        self.with(|link| link.ask(Request::OpenPartitions(partitions)))
    }

    fn create(&self, partition: Vec<String>, suffix: &str) -> Result<usize> {
        self.with(|link| link.ask(Request::Create { partition, suffix: suffix.to_owned() }))
    }

    fn append(&self, file: usize, bytes: Vec<u8>) -> Result<()> {
        self.with(|link| link.send(&FromWorker::Append { file, bytes: bytes.into() }))
    }

    fn close(&self, file: usize, written: WrittenFile) -> Result<()> {
        self.with(|link| link.send(&FromWorker::Close { file, written: written.into() }))
    }

    fn changed(&self, rows: ChangedRows) -> Result<()> {
        self.with(|link| link.send(&FromWorker::Changed(rows)))
    }
}
