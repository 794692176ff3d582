//! Parquet's RLE/bit-packing hybrid encoding: runs of one value, and bit-packed groups of eight.

use bytes::Bytes;
use datafusion::arrow::array::BooleanBufferBuilder;

use crate::readers::ReadError;

#[derive(Default)]
pub(super) struct RleDecoder {
    bytes: Bytes,
    position: usize,
    width: usize,
    repeats: usize,
    repeated: u32,
    groups: usize,
    /// The rest of a group that has been unpacked.
    spare: Vec<u32>,
}

pub(super) fn cut_short<T>() -> Result<T, ReadError> {
    Err("a page has fewer values than it says".into())
}

impl RleDecoder {
    pub fn new(bytes: Bytes, width: u8) -> Self {
        Self { bytes, width: width.into(), ..Self::default() }
    }

    pub fn read(&mut self, count: usize, out: &mut Vec<u32>) -> Result<(), ReadError> {
        let end = out.len() + count;
        out.append(&mut self.spare);
        while let wanted @ 1.. = end.saturating_sub(out.len()) {
            if self.repeats > 0 {
                let taken = self.repeats.min(wanted);
                out.resize(out.len() + taken, self.repeated);
                self.repeats -= taken;
            } else if self.groups > 0 {
                self.unpack(self.groups.min(wanted.div_ceil(8)), out)?;
            } else {
                self.start_run()?;
            }
        }
        self.spare.extend(out.drain(end..));
        Ok(())
    }

    /// For values of one bit.
    pub fn read_bits(
        &mut self,
        count: usize,
        out: &mut BooleanBufferBuilder,
    ) -> Result<(), ReadError> {
        self.pass(count, |run| match run {
            Run::Repeats(value, count) => out.append_n(count, value == 1),
            Run::Packed(bytes) => out.append_packed_range(0..8 * bytes.len(), bytes),
        })
    }

    pub fn skip(&mut self, count: usize) -> Result<(), ReadError> {
        self.pass(count, |_| ())
    }

    /// Takes `count` values, and unpacks only a group that is not taken whole.
    fn pass(&mut self, mut count: usize, mut visit: impl FnMut(Run<'_>)) -> Result<(), ReadError> {
        while count > 0 {
            if !self.spare.is_empty() {
                visit(Run::Repeats(self.spare.remove(0), 1));
                count -= 1;
            } else if self.repeats > 0 {
                let taken = self.repeats.min(count);
                visit(Run::Repeats(self.repeated, taken));
                (self.repeats, count) = (self.repeats - taken, count - taken);
            } else if let groups @ 1.. = self.groups.min(count / 8) {
                let end = self.position + groups * self.width;
                visit(Run::Packed(self.bytes.get(self.position..end).map_or_else(cut_short, Ok)?));
                (self.position, self.groups, count) =
                    (end, self.groups - groups, count - 8 * groups);
            } else if self.groups > 0 {
                let mut group = std::mem::take(&mut self.spare);
                self.unpack(1, &mut group)?;
                self.spare = group;
            } else {
                self.start_run()?;
            }
        }
        Ok(())
    }

    /// Passes over `count` values if they are all `value`, and in one run.
    pub fn skip_repeats_of(&mut self, value: u32, count: usize) -> Result<bool, ReadError> {
        if self.repeats == 0 && self.groups == 0 && self.spare.is_empty() {
            self.start_run()?;
        }
        let does_repeat = self.spare.is_empty() && self.repeated == value && self.repeats >= count;
        self.repeats -= count * usize::from(does_repeat);
        Ok(does_repeat)
    }

    #[inline]
    fn start_run(&mut self) -> Result<(), ReadError> {
        let mut rest = &self.bytes[self.position..];
        let header = prost::encoding::decode_varint(&mut rest).or_else(|_| cut_short())? as usize;
        if header & 1 == 1 {
            self.groups = header >> 1;
        } else {
            let value =
                rest.split_off(..self.width.div_ceil(8).min(4)).map_or_else(cut_short, Ok)?;
            self.repeated = value.iter().rfold(0, |all, byte| all << 8 | u32::from(*byte));
            self.repeats = header >> 1;
        }
        self.position = self.bytes.len() - rest.len();
        Ok(())
    }

    fn unpack(&mut self, groups: usize, out: &mut Vec<u32>) -> Result<(), ReadError> {
        let bytes = &self.bytes[self.position..];
        // Some writers leave out the padding of the last group.
        let length = bytes.len().min(groups * self.width);
        if self.width > 0 && length <= (groups - 1) * self.width {
            return cut_short();
        }
        macro_rules! of_width {
            ($($width:literal)*) => {
                match self.width {
                    0 => out.resize(out.len() + 8 * groups, 0),
                    $($width => unpack::<$width>(bytes, groups, out),)*
                    _ => return Err("a page has codes of over 32 bits".into()),
                }
            };
        }
        of_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);
        self.position += length;
        self.groups -= groups;
        Ok(())
    }
}

enum Run<'a> {
    Repeats(u32, usize),
    /// Whole groups.
    Packed(&'a [u8]),
}

fn unpack<const WIDTH: usize>(bytes: &[u8], groups: usize, out: &mut Vec<u32>) {
    /// Enough to load a whole word for the last value of the widest group.
    const WINDOW: usize = 40;
    let eight = |window: &[u8; WINDOW]| -> [u32; 8] {
        std::array::from_fn(|at| {
            let word =
                window[at * WIDTH / 8..].first_chunk().map_or(0, |it| u64::from_le_bytes(*it));
            (word >> (at * WIDTH % 8) & ((1 << WIDTH) - 1)) as u32
        })
    };
    let start = out.len();
    out.resize(start + 8 * groups, 0);
    for (group, values) in out[start..].as_chunks_mut::<8>().0.iter_mut().enumerate() {
        let rest = &bytes[group * WIDTH..];
        *values = match rest.first_chunk() {
            Some(window) => eight(window),
            None => {
                let mut padded = [0; WINDOW];
                padded[..rest.len()].copy_from_slice(rest);
                eight(&padded)
            }
        };
    }
}
