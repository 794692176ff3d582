//! Numbers distinct texts from 1. NULL is 0.

use std::hash::BuildHasher;

use datafusion::arrow::array::{Array, StringViewArray, StringViewBuilder};
use datafusion::arrow::buffer::Buffer;
use datafusion::common::hash_utils::RandomState;

use super::slots::Slots;

/// A view holds a text of up to this length itself.
const INLINE_BYTES: u32 = 12;
const CHUNK_ROWS: usize = 256;
const RECENT_BITS: u32 = 16;
/// After a batch that repeated few views, so many are not searched for them.
const SKIPPED_BATCHES: u8 = 8;

pub(super) struct Texts {
    hasher: RandomState,
    slots: Slots,
    texts: StringViewBuilder,
    /// For each text, the view that it had last, with its buffer counted from the first batch on.
    views: Vec<u128>,
    /// Numbers by the hash of such a view. The rows that come from one dictionary, or from the build side of one join,
    /// repeat the same views, and so need no look at their text.
    recent: Vec<u32>,
    /// Those of the last batch, and how many came before.
    buffers: (Vec<Buffer>, u32),
    skipped_batches: u8,
}

#[inline]
fn is_inline(view: u128) -> bool {
    view as u32 <= INLINE_BYTES
}

#[inline]
fn recent_slot(view: u128) -> usize {
    let folded = (view as u64).rotate_left(29) ^ (view >> 64) as u64;
    (folded.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_BITS)) as usize
}

impl Texts {
    pub fn new() -> Self {
        let mut texts = StringViewBuilder::with_capacity(1);
        texts.append_null();
        Self {
            hasher: RandomState::with_seed(fastrand::u64(..)),
            slots: Slots::default(),
            texts,
            views: vec![u128::MAX],
            recent: Vec::new(),
            buffers: (Vec::new(), 0),
            skipped_batches: 1,
        }
    }

    pub fn bytes(&self) -> usize {
        let lists = size_of_val(&self.views[..]) + size_of_val(&self.recent[..]);
        self.slots.bytes() + self.texts.allocated_size() + lists
    }

    #[inline]
    fn hash(&self, column: &StringViewArray, row: usize) -> u32 {
        match column.views()[row] {
            view if is_inline(view) => self.hasher.hash_one(view) as u32,
            _ => self.hasher.hash_one(column.value(row).as_bytes()) as u32,
        }
    }

    #[inline]
    fn lookup(&self, column: &StringViewArray, row: usize, hash: u32) -> Result<u32, usize> {
        let view = column.views()[row];
        self.slots.find(hash, |known| match is_inline(view) {
            true => self.views[known] == view,
            false => self.texts.get_value(known) == column.value(row).as_bytes(),
        })
    }

    /// How many buffers came before those of this column.
    fn earlier_buffers(&mut self, column: &StringViewArray) -> u32 {
        let ((last, earlier), buffers) = (&mut self.buffers, column.data_buffers());
        if !buffers.iter().map(Buffer::as_ptr).eq(last.iter().map(Buffer::as_ptr)) {
            let has_wrapped;
            (*earlier, has_wrapped) = earlier.overflowing_add(last.len() as u32);
            *last = buffers.to_vec();
            if has_wrapped {
                self.views.iter_mut().filter(|it| !is_inline(**it)).for_each(|it| *it = u128::MAX);
            }
        }
        *earlier
    }

    pub fn add(&mut self, column: &StringViewArray) -> Vec<i64> {
        let earlier = u128::from(self.earlier_buffers(column)) << 64;
        let counted = |view: u128| if is_inline(view) { view } else { view.wrapping_add(earlier) };
        let (views, remembers) = (&column.views()[..], self.skipped_batches == 0);
        if remembers {
            self.recent.resize(1 << RECENT_BITS, 0);
        }
        let (mut numbers, mut misses) = (vec![0; views.len()], 0);
        let (mut missed, mut hashes) = ([0; CHUNK_ROWS], Vec::new());
        for first in (0..views.len()).step_by(CHUNK_ROWS) {
            let mut count = 0;
            for row in first..views.len().min(first + CHUNK_ROWS) {
                let view = counted(views[row]);
                let number =
                    self.recent.get(recent_slot(view)).filter(|_| remembers).map_or(0, |it| *it);
                (numbers[row], missed[count]) = (number.into(), row);
                count += usize::from(self.views[number as usize] != view);
            }
            misses += count;
            hashes.clear();
            hashes.extend(missed[..count].iter().map(|row| self.hash(column, *row)));
            self.slots.reserve(self.views.len() + count);
            self.slots.prefetch(&hashes);
            for (&row, &hash) in missed.iter().zip(&hashes).filter(|it| column.is_valid(*it.0)) {
                let view = counted(views[row]);
                let number = self.lookup(column, row, hash).unwrap_or_else(|free| {
                    self.slots.fill(free, hash, self.views.len() as u32);
                    self.views.push(view);
                    self.texts.append_value(column.value(row));
                    self.views.len() as u32 - 1
                });
                numbers[row] = number.into();
                if remembers {
                    (self.views[number as usize], self.recent[recent_slot(view)]) = (view, number);
                }
            }
        }
        if let Some(nulls) = column.nulls() {
            (!nulls.inner()).set_indices().for_each(|row| numbers[row] = 0);
        }
        self.skipped_batches = match remembers {
            true if 16 * misses > 15 * views.len() && views.len() > CHUNK_ROWS => SKIPPED_BATCHES,
            _ => self.skipped_batches.saturating_sub(1),
        };
        numbers
    }

    /// A text that was never added gets -1.
    pub fn find(&self, column: &StringViewArray) -> Vec<i64> {
        let hashes = Vec::from_iter((0..column.len()).map(|row| self.hash(column, row)));
        let mut numbers = Vec::with_capacity(column.len());
        for chunk in hashes.chunks(CHUNK_ROWS) {
            self.slots.prefetch(chunk);
            let number = |(row, hash): (usize, &u32)| match column.is_null(row) {
                true => 0,
                false => self.lookup(column, row, *hash).map_or(-1, i64::from),
            };
            numbers.extend((numbers.len()..).zip(chunk).map(number));
        }
        numbers
    }

    /// Each text is at its number.
    pub fn finish(mut self) -> StringViewArray {
        self.texts.finish()
    }
}
