//! Numbers distinct rows of integers from 0, in the order of their first appearance.
//!
//! Each integer takes only as many bits as the range of its column needs, so most rows fit one word. If the bits are
//! few, the word is itself the position in the table.

use std::ops::Range;

use datafusion::arrow::buffer::ScalarBuffer;

use super::slots::Slots;

pub const ABSENT: u32 = u32::MAX;
const CHUNK_ROWS: usize = 1024;
/// A table without hashing may have this many entries for each row. Above [`MAX_SPARSE_BITS`] it may have half as many.
const MAX_ENTRIES_PER_ROW: usize = 16;
const MAX_SPARSE_BITS: u32 = 22;
/// What a growing column gains beyond its need where the table is hashed anyway, so that it is seldom packed anew.
const SPARE_BITS: u32 = 8;

/// `None` is a column of zeros.
pub(super) type Integers = Option<ScalarBuffer<i64>>;

/// Where a column lies in a packed row.
#[derive(Clone, Copy, Default)]
struct BitField {
    least: i64,
    bits: u32,
    word: usize,
    shift: u32,
}

impl BitField {
    fn mask(self) -> u64 {
        u64::MAX.checked_shr(64 - self.bits).unwrap_or(0)
    }
}

enum Index {
    Direct(Vec<u32>),
    Hashed(Slots),
}

pub(super) struct PackedRows {
    fields: Vec<BitField>,
    /// The words of one row.
    width: usize,
    rows: Vec<u64>,
    index: Index,
    seed: u64,
}

/// Some rows in packed form.
#[derive(Default)]
struct Chunk {
    /// All first words, then all second ones, and so on.
    words: Vec<u64>,
    /// Not zero for a row with a value outside the range of its field.
    overflows: Vec<u64>,
    hashes: Vec<u32>,
}

impl PackedRows {
    pub fn new(columns: usize) -> Self {
        Self {
            fields: vec![BitField::default(); columns],
            width: 1,
            rows: Vec::new(),
            index: Index::Direct(vec![ABSENT]),
            seed: fastrand::u64(..),
        }
    }

    pub fn len(&self) -> usize {
        self.rows.len() / self.width
    }

    pub fn bytes(&self) -> usize {
        let index = match &self.index {
            Index::Direct(numbers) => size_of_val(&numbers[..]),
            Index::Hashed(slots) => slots.bytes(),
        };
        index + self.rows.capacity() * size_of::<u64>()
    }

    fn pack(&self, columns: &[Integers], rows: Range<usize>, chunk: &mut Chunk) {
        let (count, Chunk { words, overflows, .. }) = (rows.len(), chunk);
        for (list, length) in [(&mut *words, count * self.width), (&mut *overflows, count)] {
            list.clear();
            list.resize(length, 0);
        }
        for (field, column) in self.fields.iter().zip(columns) {
            let values = match column {
                Some(values) => &values[rows.clone()],
                None if field.least == 0 => continue,
                None => &[0; CHUNK_ROWS][..count],
            };
            let (excess, words) = (!field.mask(), &mut words[field.word * count..]);
            for ((word, overflow), value) in words.iter_mut().zip(&mut *overflows).zip(values) {
                let distance = value.wrapping_sub(field.least) as u64;
                *overflow |= distance & excess;
                *word |= distance << field.shift;
            }
        }
    }

    fn hash(seed: u64, Chunk { words, overflows, hashes }: &mut Chunk) {
        let mixed = |word: u64| {
            let product = u128::from(word ^ seed) * 0x9e37_79b9_7f4a_7c15;
            ((product as u64 ^ (product >> 64) as u64).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32)
                as u32
        };
        let (first, later) = words.split_at(overflows.len());
        hashes.clear();
        hashes.extend(first.iter().map(|it| mixed(*it)));
        for words in later.chunks(first.len()) {
            for (hash, word) in hashes.iter_mut().zip(words) {
                *hash = mixed(word ^ u64::from(*hash).wrapping_mul(seed | 1));
            }
        }
    }

    /// Whether the stored row `known` is the chunk's `row`.
    #[inline]
    fn is_same(stored: &[u64], width: usize, known: usize, chunk: &Chunk, row: usize) -> bool {
        match width {
            1 => stored[known] == chunk.words[row],
            _ => (0..width).all(|word| {
                stored[known * width + word] == chunk.words[word * chunk.hashes.len() + row]
            }),
        }
    }

    pub fn add(&mut self, columns: &[Integers], rows: usize) -> Vec<u32> {
        let (mut numbers, mut chunk) = (Vec::with_capacity(rows), Chunk::default());
        if matches!(self.index, Index::Hashed(_)) && self.direct_entries(rows).is_some() {
            self.repack(self.fields.clone(), rows);
        }
        while numbers.len() < rows {
            self.pack(columns, numbers.len()..rows.min(numbers.len() + CHUNK_ROWS), &mut chunk);
            if chunk.overflows.iter().fold(0, |any, it| any | it) != 0 {
                self.repack(self.widened(columns), rows);
                continue;
            }
            let (width, mut count, stored) = (self.width, self.len() as u32, &mut self.rows);
            match &mut self.index {
                Index::Direct(known) => numbers.extend(chunk.words.iter().map(|word| {
                    let number = &mut known[*word as usize];
                    if *number == ABSENT {
                        (*number, count) = (count, count + 1);
                        stored.push(*word);
                    }
                    *number
                })),
                Index::Hashed(slots) => {
                    Self::hash(self.seed, &mut chunk);
                    slots.reserve(count as usize + chunk.hashes.len());
                    slots.prefetch(&chunk.hashes);
                    numbers.extend(chunk.hashes.iter().enumerate().map(|(row, hash)| {
                        let is_it = |known| Self::is_same(stored, width, known, &chunk, row);
                        slots.find(*hash, is_it).unwrap_or_else(|free| {
                            slots.fill(free, *hash, count);
                            stored.extend(
                                (0..width).map(|it| chunk.words[it * chunk.hashes.len() + row]),
                            );
                            count += 1;
                            count - 1
                        })
                    }));
                }
            }
        }
        numbers
    }

    /// A row that was never added gets [`ABSENT`].
    pub fn find(&self, columns: &[Integers], rows: usize) -> Vec<u32> {
        let (mut numbers, mut chunk) = (Vec::with_capacity(rows), Chunk::default());
        while numbers.len() < rows {
            self.pack(columns, numbers.len()..rows.min(numbers.len() + CHUNK_ROWS), &mut chunk);
            match &self.index {
                Index::Direct(known) => {
                    let last = known.len() - 1;
                    numbers.extend(chunk.words.iter().zip(&chunk.overflows).map(
                        |(word, overflow)| {
                            let number = known[*word as usize & last];
                            if *overflow == 0 { number } else { ABSENT }
                        },
                    ));
                }
                Index::Hashed(slots) => {
                    Self::hash(self.seed, &mut chunk);
                    slots.prefetch(&chunk.hashes);
                    numbers.extend(chunk.hashes.iter().enumerate().map(|(row, hash)| {
                        let is_it =
                            |known| Self::is_same(&self.rows, self.width, known, &chunk, row);
                        match chunk.overflows[row] {
                            0 => slots.find(*hash, is_it).unwrap_or(ABSENT),
                            _ => ABSENT,
                        }
                    }));
                }
            }
        }
        numbers
    }

    /// The size of a table without hashing, if that suits the rows so far and `more` of them.
    fn direct_entries(&self, more: usize) -> Option<usize> {
        let bits = self.fields.iter().map(|it| it.bits).sum::<u32>();
        let per_row = MAX_ENTRIES_PER_ROW >> u32::from(bits > MAX_SPARSE_BITS);
        1_usize.checked_shl(bits).filter(|it| *it <= (self.len() + more + CHUNK_ROWS) * per_row)
    }

    /// Fields whose ranges also have the values of `columns`.
    fn widened(&self, columns: &[Integers]) -> Vec<BitField> {
        let is_first = self.rows.is_empty();
        let spare = if matches!(self.index, Index::Hashed(_)) && self.len() > 1 << 14 {
            SPARE_BITS
        } else {
            0
        };
        let widen = |(field, column): (&BitField, &Integers)| {
            let values = column.as_deref().unwrap_or(&[0]);
            let bounds =
                |(least, greatest): (i64, i64), it: &i64| (least.min(*it), greatest.max(*it));
            let (least, greatest) = values.iter().fold((i64::MAX, i64::MIN), bounds);
            let old = field.least..=field.least.saturating_add_unsigned(field.mask());
            if !is_first && old.contains(&least) && old.contains(&greatest) {
                return *field;
            }
            let (mut least, mut greatest) = (least, greatest);
            if !is_first {
                let used = bounds_of(&self.rows, self.width, *field);
                (least, greatest) = (least.min(used.0), greatest.max(used.1));
            }
            let span = greatest.abs_diff(least);
            // At least one more bit each time, or values that creep outwards would repack every batch.
            let bits =
                (u64::BITS - span.leading_zeros() + spare).max(field.bits + u32::from(!is_first));
            let field = BitField { bits: bits.min(64), ..*field };
            let below = (field.mask() - span) / 8;
            BitField { least: least.saturating_sub_unsigned(below), ..field }
        };
        self.fields.iter().zip(columns).map(widen).collect()
    }

    /// The rows keep their numbers. `more` rows are about to be added.
    fn repack(&mut self, mut fields: Vec<BitField>, more: usize) {
        let (columns, count) = (self.columns(), self.len());
        let (mut word, mut shift) = (0, 0);
        for field in fields.iter_mut().filter(|it| it.bits > 0) {
            if shift + field.bits > 64 {
                (word, shift) = (word + 1, 0);
            }
            (field.word, field.shift, shift) = (word, shift, shift + field.bits);
        }
        self.fields = fields;
        self.index = match self.direct_entries(more) {
            Some(entries) => Index::Direct(vec![ABSENT; entries]),
            None => {
                let mut slots = Slots::default();
                slots.reserve(count);
                Index::Hashed(slots)
            }
        };
        (self.width, self.rows) = (word + 1, Vec::with_capacity((word + 1) * count));
        if count > 0 {
            self.add(&columns, count);
        }
    }

    /// The distinct rows, by their numbers.
    pub fn columns(&self) -> Vec<Integers> {
        let column = |field: &BitField| {
            (field.bits > 0 || field.least != 0)
                .then(|| values_of(&self.rows, self.width, *field).collect())
        };
        self.fields.iter().map(column).collect()
    }
}

fn values_of(rows: &[u64], width: usize, field: BitField) -> impl Iterator<Item = i64> {
    let mask = field.mask();
    rows.chunks_exact(width)
        .map(move |row| field.least.wrapping_add_unsigned(row[field.word] >> field.shift & mask))
}

fn bounds_of(rows: &[u64], width: usize, field: BitField) -> (i64, i64) {
    values_of(rows, width, field)
        .fold((i64::MAX, i64::MIN), |all, it| (all.0.min(it), all.1.max(it)))
}
