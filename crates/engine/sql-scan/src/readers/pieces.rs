//! Reads one text file on several threads. The calling thread decodes it and cuts it into pieces of whole rows, which the
//! others parse. The batches keep the order of the file.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::JoinHandle;

use datafusion::arrow::array::ArrayRef;
use lakebinder_sql_syntax::FileFormat;

use super::text::{Batching, Rows};
use super::{Batches, ReadError};
use crate::files::DataFile;

const MIN_FILE_BYTES: u64 = 1 << 20;
/// With more, the thread that cuts the pieces cannot keep up.
const MAX_THREADS: usize = 8;

type Batch = (Vec<ArrayRef>, usize);

/// Whether the reader of this file may wait for other threads.
pub(crate) fn is_read_in_pieces(file: &DataFile) -> bool {
    use FileFormat::*;
    file.size > MIN_FILE_BYTES
        && matches!(file.partition.storage_format.format, Text | QuotedText | Grok | Regex | Json)
}

/// The first batches of a piece, and the rest of its rows if those would take too much memory.
struct Parsed<R>(VecDeque<Batch>, Option<R>);

struct Pieces<R> {
    /// What has not been cut yet. `None` at the end.
    rest: Option<R>,
    batching: Arc<Batching>,
    threads: usize,
    pending: VecDeque<JoinHandle<Result<Parsed<R>, ReadError>>>,
    current: Parsed<R>,
    /// The first batch is read before any piece, since a query may want no more.
    has_started: bool,
}

impl<R: Rows> Pieces<R> {
    fn next(&mut self) -> Result<Option<Batch>, ReadError> {
        loop {
            while self.has_started
                && self.pending.len() <= self.threads
                && let Some(piece) = self.rest.as_mut().map(R::split_off).transpose()?.flatten()
            {
                let (batching, thread) =
                    (Arc::clone(&self.batching), std::thread::Builder::new().name("sql".into()));
                self.pending.push_back(thread.spawn(move || parse(piece, &batching))?);
            }
            self.has_started = true;
            if let Some(batch) = self.current.0.pop_front() {
                return Ok(Some(batch));
            }
            let rows = match (&mut self.current.1, self.pending.is_empty()) {
                (rows @ Some(_), _) => rows,
                (None, true) if self.rest.is_none() => return Ok(None),
                (None, true) => &mut self.rest,
                (None, false) => {
                    let parsed = self.pending.pop_front().and_then(|it| it.join().ok());
                    self.current = parsed.ok_or("a thread has failed")??;
                    continue;
                }
            };
            match rows.as_mut().map(|it| self.batching.next(it, 0)).transpose()?.flatten() {
                None => *rows = None,
                batch => return Ok(batch),
            }
        }
    }
}

fn parse<R: Rows>(mut rows: R, batching: &Batching) -> Result<Parsed<R>, ReadError> {
    let (mut batches, mut bytes) = (VecDeque::new(), 0);
    while bytes < batching.max_bytes {
        let Some(batch) = batching.next(&mut rows, 0)? else { return Ok(Parsed(batches, None)) };
        bytes += batch.0.iter().map(|it| it.get_array_memory_size()).sum::<usize>();
        batches.push_back(batch);
    }
    Ok(Parsed(batches, Some(rows)))
}

/// After a failure, the file is read again from its start and on one thread. That gives the error with its row and
/// line, or else the remaining rows.
pub(super) fn read<R: Rows>(
    rows: R,
    batching: Arc<Batching>,
    threads: usize,
    reopen: impl Fn() -> Result<R, ReadError> + Send + 'static,
) -> Batches {
    let (threads, current) = (threads.min(MAX_THREADS), Parsed(VecDeque::new(), None));
    let mut pieces = Pieces {
        rest: Some(rows),
        batching,
        threads,
        pending: VecDeque::new(),
        current,
        has_started: false,
    };
    let (mut given, mut again) = (0, None::<Batches>);
    let mut next = move || loop {
        let Some(batches) = &mut again else {
            match pieces.next() {
                Ok(batch) => return Ok(batch.inspect(|it| given += it.1)),
                Err(_) => again = Some(Arc::clone(&pieces.batching).all(reopen()?)),
            }
            continue;
        };
        let Some((columns, rows)) = batches.next().transpose()? else { return Ok(None) };
        let skipped = given.min(rows);
        given -= skipped;
        if skipped < rows {
            return Ok(Some((
                columns.iter().map(|it| it.slice(skipped, rows - skipped)).collect(),
                rows - skipped,
            )));
        }
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}
