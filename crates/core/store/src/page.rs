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
    pub const MAX_BYTES: usize = 8 << 20;

    pub fn new(limit: usize) -> Self {
        Self { items: Vec::new(), more: false, limit: limit.max(1), bytes: 0 }
    }

    /// Takes `item`, or breaks if the page is already full.
    pub fn offer(&mut self, item: T, bytes: usize) -> ControlFlow<()> {
        if self.items.len() >= self.limit || self.bytes > Self::MAX_BYTES {
            self.more = true;
            return ControlFlow::Break(());
        }
        self.items.push(item);
        self.bytes += bytes;
        ControlFlow::Continue(())
    }

    /// Fills a page from another list, of which `show` leaves out some items and changes others.
    ///
    /// `next` reads about as many items as it is asked for, after the given one. `show` also says
    /// how many bytes its item counts for.
    pub fn gather<S>(
        limit: usize,
        mut next: impl FnMut(Option<&S>, usize) -> Result<Page<S>>,
        mut show: impl FnMut(&S) -> Result<Option<(T, usize)>>,
    ) -> Result<Self> {
        const MAX_ITEMS_PER_READ: usize = 1000;
        let (mut page, mut last, mut wanted) = (Self::new(limit), None, limit + 1);
        loop {
            let mut source = next(last.as_ref(), wanted)?;
            for item in &source.items {
                if show(item)?.is_some_and(|(shown, bytes)| page.offer(shown, bytes).is_break()) {
                    return Ok(page);
                }
            }
            if !source.more {
                return Ok(page);
            }
            (last, wanted) = (source.items.pop(), (wanted * 2).min(MAX_ITEMS_PER_READ));
        }
    }

    /// Takes as much of the start of another list as fits.
    pub fn append(&mut self, other: Self) {
        let each = other.bytes / other.items.len().max(1);
        let _ = other.items.into_iter().try_for_each(|item| self.offer(item, each));
        self.more |= other.more;
    }

    /// The items that a query with this `limit` returned.
    pub fn of(items: Vec<T>, limit: usize) -> Self {
        Self { more: items.len() >= limit, items, limit, bytes: 0 }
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
