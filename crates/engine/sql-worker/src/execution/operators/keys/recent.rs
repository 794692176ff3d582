//! The numbers of the views that came lately.
//!
//! The rows that come from one dictionary, or from the build side of one join, repeat the same views, and so need no
//! look at their text.

use datafusion::arrow::buffer::Buffer;

use super::texts::is_inline;

const BITS: std::ops::RangeInclusive<u32> = 8..=16;
/// No view is so long.
const VACANT: u128 = u128::MAX;
/// Beside the position among the new views of one that has no number yet.
const NEW: u32 = 1 << 31;

#[derive(Default)]
pub(super) struct RecentViews {
    /// By their hash. The buffer of each is counted from the first batch on.
    views: Vec<u128>,
    numbers: Vec<u32>,
    /// Those of the last batch, and how many came before.
    buffers: (Vec<Buffer>, u32),
    misses: usize,
}

impl RecentViews {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.views[..]) + size_of_val(&self.numbers[..])
    }

    fn start_batch(&mut self, buffers: &[Buffer]) {
        let bits = (8 * self.misses + 1).ilog2().clamp(*BITS.start(), *BITS.end());
        if self.views.len() < 1 << bits {
            (self.views, self.numbers) = (vec![VACANT; 1 << bits], vec![0; 1 << bits]);
        }
        let (last, earlier) = &mut self.buffers;
        if !buffers.iter().map(Buffer::as_ptr).eq(last.iter().map(Buffer::as_ptr)) {
            let has_wrapped;
            (*earlier, has_wrapped) = earlier.overflowing_add(last.len() as u32);
            *last = buffers.to_vec();
            if has_wrapped {
                self.views.fill(VACANT);
            }
        }
    }

    /// The number of each view, and how many were new. `number` is given those, and numbers them.
    pub fn numbers(
        &mut self,
        views: &[u128],
        buffers: &[Buffer],
        number: impl FnOnce(&[u128]) -> Vec<u32>,
    ) -> (Vec<i64>, usize) {
        self.start_batch(buffers);
        let (earlier, shift) = (u128::from(self.buffers.1) << 64, 64 - self.views.len().ilog2());
        let (mut new, mut slots) = (Vec::new(), Vec::new());
        let (known, known_numbers) = (&mut self.views[..], &mut self.numbers[..]);
        let mut numbers = vec![0; views.len()];
        for (number, &view) in numbers.iter_mut().zip(views) {
            let counted = view.wrapping_add(if is_inline(view) { 0 } else { earlier });
            let folded = (counted as u64).rotate_left(29) ^ (counted >> 64) as u64;
            let slot = (folded.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> shift) as usize;
            if known[slot] != counted {
                (known[slot], known_numbers[slot]) = (counted, NEW | new.len() as u32);
                new.push(view);
                slots.push(slot);
            }
            *number = i64::from(known_numbers[slot]);
        }
        if !new.is_empty() {
            let found = number(&new);
            // Of the views that took one slot, the last has it.
            slots.iter().zip(&found).for_each(|(slot, number)| known_numbers[*slot] = *number);
            for number in &mut numbers {
                let (own, is_new) = (*number as u32 & !NEW, *number as u32 & NEW != 0);
                let of_new = found[if is_new { own as usize } else { 0 }];
                *number = i64::from(if is_new { of_new } else { own });
            }
        }
        self.misses += new.len();
        (numbers, new.len())
    }
}
