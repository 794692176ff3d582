//! Parquet's RLE/bit-packing hybrid encoding: runs of one value, and bit-packed groups of eight.

use bytes::{Buf, Bytes};

use crate::readers::ReadError;

#[derive(Default)]
pub(super) struct RleDecoder {
    bytes: Bytes,
    width: usize,
    repeats: usize,
    repeated: u32,
    groups: usize,
    /// The rest of a group that has been unpacked.
    spare: Vec<u32>,
}

fn cut_short<T>() -> Result<T, ReadError> {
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

    /// Passes over `count` values if they are all `value`, and in one run.
    pub fn skip_repeats_of(&mut self, value: u32, count: usize) -> Result<bool, ReadError> {
        if self.repeats == 0 && self.groups == 0 && self.spare.is_empty() {
            self.start_run()?;
        }
        let does_repeat = self.spare.is_empty() && self.repeated == value && self.repeats >= count;
        self.repeats -= count * usize::from(does_repeat);
        Ok(does_repeat)
    }

    fn start_run(&mut self) -> Result<(), ReadError> {
        let header =
            prost::encoding::decode_varint(&mut self.bytes).or_else(|_| cut_short())? as usize;
        if header & 1 == 1 {
            self.groups = header >> 1;
            return Ok(());
        }
        self.repeated =
            self.bytes.try_get_uint_le(self.width.div_ceil(8).min(4)).or_else(|_| cut_short())?
                as u32;
        self.repeats = header >> 1;
        Ok(())
    }

    fn unpack(&mut self, groups: usize, out: &mut Vec<u32>) -> Result<(), ReadError> {
        // Some writers leave out the padding of the last group.
        let length = self.bytes.len().min(groups * self.width);
        if self.width > 0 && length <= (groups - 1) * self.width {
            return cut_short();
        }
        macro_rules! of_width {
            ($($width:literal)*) => {
                match self.width {
                    0 => out.resize(out.len() + 8 * groups, 0),
                    $($width => unpack::<$width>(&self.bytes, groups, out),)*
                    _ => return Err("a page has codes of over 32 bits".into()),
                }
            };
        }
        of_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);
        self.bytes.advance(length);
        self.groups -= groups;
        Ok(())
    }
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
