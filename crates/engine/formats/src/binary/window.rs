//! The part of a file that was read last, so that looking at it again costs no request.

use std::io;
use std::ops::Range;

use crate::Source;

/// Holds the footer of a usual file. A file no larger than this is read whole.
const TAIL_BYTES: u64 = 64 << 10;
const HEAD_BYTES: u64 = 16 << 10;

pub(crate) struct Window<'a> {
    source: &'a dyn Source,
    pub size: u64,
    start: u64,
    bytes: Vec<u8>,
}

impl<'a> Window<'a> {
    pub fn new(source: &'a dyn Source) -> Self {
        Self { source, size: source.size(), start: 0, bytes: Vec::new() }
    }

    pub fn head(&mut self) -> io::Result<&[u8]> {
        self.get(0..if self.size <= TAIL_BYTES { self.size } else { HEAD_BYTES })
    }

    pub fn tail(&mut self) -> io::Result<&[u8]> {
        self.get(self.size.saturating_sub(TAIL_BYTES)..self.size)
    }

    /// `range` must lie within the file.
    pub fn get(&mut self, range: Range<u64>) -> io::Result<&[u8]> {
        if range.is_empty() {
            return Ok(&[]);
        }
        if range.start < self.start || range.end > self.start + self.bytes.len() as u64 {
            self.bytes = self.source.read(range.clone())?;
            self.start = range.start;
        }
        let inside = (range.start - self.start) as usize..(range.end - self.start) as usize;
        self.bytes.get(inside).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }
}
