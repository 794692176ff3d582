//! The slots of a hash table with linear probing. Its owner keeps the keys, by their numbers.

/// A table with more slots than this is unlikely to be in the processor's nearer caches.
const MAX_CACHED_SLOTS: usize = 1 << 15;

/// A slot has a hash above a number from 1, or is 0. The first bits of a hash choose its slot.
pub(super) struct Slots {
    slots: Vec<u64>,
    shift: u32,
}

impl Default for Slots {
    fn default() -> Self {
        Self { slots: vec![0; 2], shift: 31 }
    }
}

impl Slots {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    pub fn is_large(&self) -> bool {
        self.slots.len() > MAX_CACHED_SLOTS
    }

    /// Makes room for this many keys in all.
    pub fn reserve(&mut self, keys: usize) {
        if 2 * keys <= self.slots.len() {
            return;
        }
        let length = (2 * keys).next_power_of_two();
        let old = std::mem::replace(&mut self.slots, vec![0; length]);
        self.shift = 32_u32.saturating_sub(length.ilog2());
        for slot in old.into_iter().filter(|it| *it != 0) {
            if let Err(free) = self.find((slot >> 32) as u32, |_| false) {
                self.slots[free] = slot;
            }
        }
    }

    /// Loads the slots of many hashes at once, where a lookup would wait for each in turn.
    pub fn prefetch(&self, hashes: &[u32]) {
        if self.is_large() {
            let slots = hashes.iter().map(|it| self.slots[(it >> self.shift) as usize]);
            std::hint::black_box(slots.fold(0, |all, it| all ^ it));
        }
    }

    /// The number of the key for which `is_it` holds, or else the free slot for it.
    #[inline]
    pub fn find(&self, hash: u32, is_it: impl Fn(usize) -> bool) -> Result<u32, usize> {
        let mut at = (hash >> self.shift) as usize;
        loop {
            match self.slots[at] {
                0 => return Err(at),
                slot if (slot >> 32) as u32 == hash && is_it(slot as u32 as usize - 1) => {
                    return Ok(slot as u32 - 1);
                }
                _ => at = (at + 1) & (self.slots.len() - 1),
            }
        }
    }

    #[inline]
    pub fn fill(&mut self, free: usize, hash: u32, number: u32) {
        self.slots[free] = u64::from(hash) << 32 | u64::from(number + 1);
    }
}
