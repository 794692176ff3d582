//! Messages, framed or not, as they arrive. Memory is taken only for bytes that have come.

use std::io::Read;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use lakebinder_model::{Error, ErrorKind, Result};

use super::reading::Source;
use super::{CALL, Fields, Get, ONE_WAY, Put, Record, STRUCT, VERSION};

const MAX_BYTES: usize = 64 << 20;
const MAX_ITEMS: usize = 2_000_000;
const MAX_NAME_BYTES: usize = 128;
/// A connection may buffer this much without drawing on the shared budget.
const UNBUDGETED_BYTES: usize = 256 << 10;
const SHARED_BYTES: usize = 512 << 20;
const CHUNK_BYTES: usize = 16 << 10;

/// The bytes that the large requests of all connections hold in memory.
#[derive(Default)]
pub(crate) struct Budget(AtomicUsize);

pub(crate) struct Incoming<'a, R> {
    stream: R,
    budget: &'a Budget,
    timeout: Duration,
    /// Its first `filled` bytes have come, and `position` of them belong to the present message.
    buffer: Vec<u8>,
    filled: usize,
    position: usize,
    borrowed: usize,
    items: usize,
    deadline: Instant,
}

/// What a reply repeats of its request.
#[derive(Default)]
pub(crate) struct Message {
    pub name: String,
    pub is_one_way: bool,
    sequence: i32,
    is_framed: bool,
}

impl Message {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn reply(&self, kind: u8, body: &Record) -> Vec<u8> {
        let (length, mut out) = (12 + self.name.len() + body.0.len(), Vec::new());
        out.reserve(length + 4);
        self.is_framed.then_some(length as i32).put(&mut out);
        out.extend(VERSION.into_iter().chain([kind]));
        self.name.put(&mut out);
        self.sequence.put(&mut out);
        body.put(&mut out);
        out
    }
}

impl<'a, R: Read> Incoming<'a, R> {
    /// A message that has begun must end within `timeout`.
    pub fn new(stream: R, budget: &'a Budget, timeout: Duration) -> Self {
        let (buffer, deadline) = (Vec::new(), Instant::now());
        Self {
            stream,
            budget,
            timeout,
            buffer,
            filled: 0,
            position: 0,
            borrowed: 0,
            items: 0,
            deadline,
        }
    }

    /// Discards the last message and waits for the first byte of the next. False if none arrives.
    pub fn has_next(&mut self) -> bool {
        self.buffer.copy_within(self.position..self.filled, 0);
        (self.filled, self.position, self.items) = (self.filled - self.position, 0, 0);
        if self.borrowed > 0 {
            self.buffer = self.buffer[..self.filled].to_vec();
            self.budget.0.fetch_sub(std::mem::take(&mut self.borrowed), Ordering::Relaxed);
        }
        let has_next = self.filled > 0 || self.read_more().is_ok();
        self.deadline = Instant::now() + self.timeout;
        has_next
    }

    /// Fills `message` as far as it gets, and gives the arguments.
    pub fn read(&mut self, message: &mut Message) -> Result<Fields<'_>> {
        let mut head: [u8; 4] = self.array()?;
        message.is_framed = head[0] != VERSION[0];
        let frame = message.is_framed.then_some(u32::from_be_bytes(head) as usize);
        if frame.is_some_and(|length| length <= MAX_BYTES) {
            head = self.array()?;
        }
        if head[..3] != VERSION || ![CALL, ONE_WAY].contains(&head[3]) {
            return Err(Error::invalid(
                "This is no call in Thrift's binary protocol, or its frame is too large. SASL, TLS and the compact protocol are not served.",
            ));
        }
        let length = self.length()?;
        if length > MAX_NAME_BYTES {
            return Err(Error::over_limit("The name of the method is too long."));
        }
        message.name = String::from_utf8_lossy(self.take(length)?).into_owned();
        (message.sequence, message.is_one_way) =
            (i32::from_be_bytes(self.array()?), head[3] == ONE_WAY);
        let start = self.position;
        self.skip(STRUCT, 0)?;
        if frame.is_some_and(|length| length + 4 != self.position) {
            return Err(Error::invalid("The frame has another length than its message."));
        }
        <Fields as Get>::get(&mut &self.buffer[start..self.position])
    }

    fn read_more(&mut self) -> Result<()> {
        if self.filled == self.buffer.len() {
            let growth = (self.filled / 4).max(CHUNK_BYTES);
            if self.filled >= UNBUDGETED_BYTES {
                self.borrowed += growth;
                if self.budget.0.fetch_add(growth, Ordering::Relaxed) + growth > SHARED_BYTES {
                    return Err(Error::new(
                        ErrorKind::Busy,
                        "Too many large requests are in progress.",
                    ));
                }
            }
            self.buffer.reserve_exact(growth);
            self.buffer.resize(self.filled + growth, 0);
        }
        match self.stream.read(&mut self.buffer[self.filled..]) {
            Ok(0) | Err(_) => {
                return Err(Error::invalid("The request did not arrive whole, or in time."));
            }
            Ok(count) => self.filled += count,
        }
        Ok(())
    }
}

impl<R: Read> Source for Incoming<'_, R> {
    fn take(&mut self, count: usize) -> Result<&[u8]> {
        let (start, end) = (self.position, self.position + count);
        if end > MAX_BYTES {
            return Err(Error::over_limit(format!(
                "A request has at most {} MiB.",
                MAX_BYTES >> 20
            )));
        }
        while self.filled < end {
            if Instant::now() > self.deadline {
                return Err(Error::invalid("The request did not arrive in time."));
            }
            self.read_more()?;
        }
        self.position = end;
        Ok(&self.buffer[start..end])
    }

    fn expect_items(&mut self, count: usize) -> Result<()> {
        self.items += count;
        match self.items > MAX_ITEMS {
            true => Err(Error::over_limit(format!(
                "The lists and maps of a request have at most {MAX_ITEMS} items."
            ))),
            false => Ok(()),
        }
    }
}

impl<R> Drop for Incoming<'_, R> {
    fn drop(&mut self) {
        self.budget.0.fetch_sub(self.borrowed, Ordering::Relaxed);
    }
}
