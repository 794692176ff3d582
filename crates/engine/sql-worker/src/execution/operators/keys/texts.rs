//! Numbers distinct texts from 1. NULL is 0.

use std::borrow::Cow;
use std::hash::BuildHasher;

use datafusion::arrow::array::{Array, ByteView, StringViewArray};
use datafusion::arrow::buffer::{Buffer, NullBuffer};
use datafusion::common::hash_utils::RandomState;
use datafusion::error::Result;

use super::recent::RecentViews;
use super::slots::Slots;

/// A view holds a text of up to this length itself.
const INLINE_BYTES: u32 = 12;
const CHUNK_ROWS: usize = 256;
const MAX_BLOCK_BYTES: usize = 2 << 20;
/// After a batch that repeated few views, so many are not searched for them.
const SKIPPED_BATCHES: u8 = 8;

pub(super) struct Texts {
    known: Known,
    recent: RecentViews,
    skipped_batches: u8,
}

struct Known {
    hasher: RandomState,
    slots: Slots,
    /// They point into `blocks`.
    views: Vec<u128>,
    blocks: Vec<Vec<u8>>,
    block_bytes: usize,
}

#[inline]
pub(super) fn is_inline(view: u128) -> bool {
    view as u32 <= INLINE_BYTES
}

/// For a view that is not inline.
#[inline]
fn text_of(view: u128, buffers: &[impl AsRef<[u8]>]) -> &[u8] {
    let ByteView { length, buffer_index, offset, .. } = view.into();
    &buffers[buffer_index as usize].as_ref()[offset as usize..][..length as usize]
}

/// A NULL gets the view of the empty text.
fn views_of(column: &StringViewArray) -> Cow<'_, [u128]> {
    let mut views = Cow::from(&column.views()[..]);
    if let Some(nulls) = column.nulls().filter(|it| it.null_count() > 0) {
        let views = views.to_mut();
        (!nulls.inner()).set_indices().for_each(|row| views[row] = 0);
    }
    views
}

fn with_nulls(mut numbers: Vec<i64>, column: &StringViewArray) -> Vec<i64> {
    if let Some(nulls) = column.nulls() {
        (!nulls.inner()).set_indices().for_each(|row| numbers[row] = 0);
    }
    numbers
}

fn slices(buffers: &[Buffer]) -> Vec<&[u8]> {
    buffers.iter().map(Buffer::as_slice).collect()
}

impl Texts {
    pub fn new() -> Self {
        let hasher = RandomState::with_seed(fastrand::u64(..));
        let known = Known {
            hasher,
            slots: Slots::default(),
            views: vec![0],
            blocks: Vec::new(),
            block_bytes: 0,
        };
        Self { known, recent: RecentViews::default(), skipped_batches: 0 }
    }

    pub fn bytes(&self) -> usize {
        let Known { slots, views, block_bytes, .. } = &self.known;
        slots.bytes() + views.capacity() * size_of::<u128>() + block_bytes + self.recent.bytes()
    }

    pub fn add(&mut self, column: &StringViewArray) -> Vec<i64> {
        let (views, buffers) = (views_of(column), column.data_buffers());
        let mut number = |views: &[u128]| self.known.add(views, &slices(buffers));
        if self.skipped_batches > 0 {
            self.skipped_batches -= 1;
            return with_nulls(number(&views).into_iter().map(i64::from).collect(), column);
        }
        let (numbers, new) = self.recent.numbers(&views, buffers, number);
        if 16 * new > 15 * views.len() && views.len() > CHUNK_ROWS {
            self.skipped_batches = SKIPPED_BATCHES;
        }
        with_nulls(numbers, column)
    }

    /// A text that was never added gets -1.
    pub fn find(&self, column: &StringViewArray) -> Vec<i64> {
        let (buffers, mut numbers) =
            (slices(column.data_buffers()), Vec::with_capacity(column.len()));
        for views in views_of(column).chunks(CHUNK_ROWS) {
            let hashes = self.known.prefetched(views, &buffers);
            let found =
                views.iter().zip(hashes).map(|(view, hash)| self.known.find(*view, hash, &buffers));
            numbers.extend(found.map(|it| it.map_or(-1, i64::from)));
        }
        with_nulls(numbers, column)
    }

    /// Each text is at its number.
    pub fn finish(self) -> Result<StringViewArray> {
        let Known { views, blocks, .. } = self.known;
        let nulls = NullBuffer::from_iter((0..views.len()).map(|it| it > 0));
        let blocks = Vec::from_iter(blocks.into_iter().map(Buffer::from_vec));
        Ok(StringViewArray::try_new(views.into(), blocks, Some(nulls))?)
    }
}

impl Known {
    /// The hashes of the texts. What their lookups will compare is loaded all at once, where each would wait in turn.
    fn prefetched(&self, views: &[u128], buffers: &[&[u8]]) -> Vec<u32> {
        let hash = |view: &u128| match is_inline(*view) {
            true => self.hasher.hash_one(view) as u32,
            false => self.hasher.hash_one(text_of(*view, buffers)) as u32,
        };
        let hashes = Vec::from_iter(views.iter().map(hash));
        if self.slots.is_large() {
            self.slots.prefetch(&hashes);
            let likely =
                Vec::from_iter(hashes.iter().filter_map(|it| self.slots.find(*it, |_| true).ok()));
            let likely = Vec::from_iter(likely.iter().map(|it| self.views[*it as usize]));
            let texts =
                likely.iter().filter(|it| !is_inline(**it)).map(|it| text_of(*it, &self.blocks));
            std::hint::black_box(texts.fold(0, |all, it| all ^ it[0] ^ it[it.len() - 1]));
        }
        hashes
    }

    #[inline]
    fn find(&self, view: u128, hash: u32, buffers: &[&[u8]]) -> Result<u32, usize> {
        self.slots.find(hash, |known| match self.views[known] {
            known if is_inline(view) || is_inline(known) => known == view,
            known => text_of(known, &self.blocks) == text_of(view, buffers),
        })
    }

    fn add(&mut self, views: &[u128], buffers: &[&[u8]]) -> Vec<u32> {
        let mut numbers = Vec::with_capacity(views.len());
        for views in views.chunks(CHUNK_ROWS) {
            self.slots.reserve(self.views.len() + views.len());
            for (&view, hash) in views.iter().zip(self.prefetched(views, buffers)) {
                numbers.push(self.find(view, hash, buffers).unwrap_or_else(|free| {
                    let number = self.views.len() as u32;
                    self.slots.fill(free, hash, number);
                    let own = if is_inline(view) { view } else { self.copied(view, buffers) };
                    self.views.push(own);
                    number
                }));
            }
        }
        numbers
    }

    fn copied(&mut self, view: u128, buffers: &[&[u8]]) -> u128 {
        let text = text_of(view, buffers);
        if self.blocks.last().is_none_or(|it| it.capacity() - it.len() < text.len()) {
            let bytes = self.block_bytes.clamp(1 << 10, MAX_BLOCK_BYTES).max(text.len());
            self.blocks.push(Vec::with_capacity(bytes));
            self.block_bytes += bytes;
        }
        let last = self.blocks.len() - 1;
        let own = ByteView::from(view)
            .with_buffer_index(last as u32)
            .with_offset(self.blocks[last].len() as u32);
        self.blocks[last].extend_from_slice(text);
        own.into()
    }
}
