//! The chosen rows of a page, which stores values only for the rows that are not NULL.

use std::borrow::Cow;

use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer};

pub(super) struct Selection<'a> {
    pub rows: usize,
    /// The position of each row's value, which for a NULL is beyond the last. `None` if all rows are chosen.
    positions: Option<Cow<'a, [u32]>>,
    pub nulls: Option<NullBuffer>,
}

impl<'a> Selection<'a> {
    pub fn all(rows: usize) -> Self {
        Self { rows, positions: None, nulls: None }
    }

    pub fn new(
        rows: usize,
        present: Option<&BooleanBuffer>,
        chosen: Option<Cow<'a, [u32]>>,
    ) -> Self {
        let Some(mut positions) = chosen else {
            return Self { rows, positions: None, nulls: present.cloned().map(NullBuffer::new) };
        };
        let mut nulls = None;
        if let Some(present) = present {
            let mut before = 0;
            let words = Vec::from_iter(present.bit_chunks().iter_padded().map(|word| {
                before += word.count_ones();
                (word, before - word.count_ones())
            }));
            for position in positions.to_mut() {
                let ((word, before), bit) =
                    (words[*position as usize / 64], 1_u64 << (*position % 64));
                let rank = before + (word & (bit - 1)).count_ones();
                *position = if word & bit == 0 { u32::MAX } else { rank };
            }
            let valid =
                BooleanBuffer::collect_bool(positions.len(), |row| positions[row] != u32::MAX);
            nulls = Some(NullBuffer::new(valid)).filter(|it| it.null_count() > 0);
        }
        Self { rows: positions.len(), positions: Some(positions), nulls }
    }

    /// A value for each chosen row.
    #[inline]
    pub fn pick<S, T: Copy>(&self, stored: &[S], read: impl Fn(&S) -> T, of_null: T) -> Vec<T> {
        match (&self.positions, &self.nulls) {
            (Some(positions), _) => {
                positions.iter().map(|at| stored.get(*at as usize).map_or(of_null, &read)).collect()
            }
            (None, None) => stored.iter().map(read).collect(),
            (None, Some(nulls)) => {
                let (mut all, mut stored) = (vec![of_null; self.rows], stored.iter());
                for (values, mut word) in
                    all.chunks_mut(64).zip(nulls.inner().bit_chunks().iter_padded())
                {
                    while word != 0 {
                        values[word.trailing_zeros() as usize] =
                            stored.next().map_or(of_null, &read);
                        word &= word - 1;
                    }
                }
                all
            }
        }
    }
}
