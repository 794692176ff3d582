use std::ops::ControlFlow;

use lakebinder_model::Result;

/// One page of a list. It is never empty unless it is the last.
#[derive(Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Whether at least one more item follows.
    pub more: bool,
    limit: usize,
    bytes: usize,
}

impl<T> Page<T> {
    /// A page ends early once its stored records pass this size, which bounds a reply's memory.
    pub const MOST_BYTES: usize = 8 << 20;

    pub fn new(limit: usize) -> Self {
        Self { items: Vec::new(), more: false, limit: limit.max(1), bytes: 0 }
    }

    /// Takes `item`, or breaks if the page is already full.
    pub fn offer(&mut self, item: T, bytes: usize) -> ControlFlow<()> {
        if self.items.len() >= self.limit || self.bytes > Self::MOST_BYTES {
            self.more = true;
            return ControlFlow::Break(());
        }
        self.items.push(item);
        self.bytes += bytes;
        ControlFlow::Continue(())
    }

    /// Replaces each item by one that may be larger by some bytes, and ends the page earlier if need be.
    pub fn enlarge(self, mut replace: impl FnMut(T) -> Result<(T, usize)>) -> Result<Self> {
        let mut page = Self { more: self.more, ..Self::new(self.limit) };
        for item in self.items {
            let (item, added_bytes) = replace(item)?;
            if page.offer(item, added_bytes).is_break() {
                break;
            }
        }
        Ok(page)
    }

    /// How many more offers it takes to fill the page and learn whether another follows.
    pub fn wanted(&self) -> usize {
        self.limit + 1 - self.items.len()
    }

    /// The item after which the next page starts, if there is a next page.
    pub fn resume_after(&self) -> Option<&T> {
        self.items.last().filter(|_| self.more)
    }
}
