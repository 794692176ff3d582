//! A flat column of plain or dictionary pages. Only the rows that are chosen ever become values, a page without such
//! a row is not decompressed, and a predicate runs once for each entry of the dictionary.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use datafusion::arrow::array::{
    Array, ArrayRef, BooleanBufferBuilder, UInt32Array, new_empty_array, new_null_array,
};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::{concat, take};
use datafusion::arrow::datatypes::DataType;
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::Chunks;
use super::plain::{PlainType, PlainValues};
use super::runs::RleDecoder;
use super::selection::Selection;
use crate::readers::ReadError;

pub(super) struct FlatColumn {
    pages: SerializedPageReader<Chunks>,
    plain: PlainType,
    is_nullable: bool,
    dictionary_page: Option<(Bytes, usize)>,
    dictionary: Option<ArrayRef>,
    page: OpenPage,
    /// The rows of the group that the segments have. All rows before their end have been read or skipped.
    loaded: Range<usize>,
    segments: Vec<Segment>,
}

#[derive(Default)]
struct OpenPage {
    rows_left: usize,
    levels: RleDecoder,
    /// `None` for a plain page.
    codes: Option<RleDecoder>,
    plain: Bytes,
}

/// The rows of a batch that lie in one page.
struct Segment {
    rows: Range<u32>,
    /// `None` if no row is NULL.
    present: Option<BooleanBuffer>,
    /// Of the rows that are not NULL.
    values: Stored,
}

enum Stored {
    Codes(Vec<u32>),
    Plain(PlainValues),
}

fn is_dictionary_encoding(encoding: Encoding) -> bool {
    matches!(encoding, Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY)
}

fn unexpected_page<T>() -> Result<T, ReadError> {
    Err("a column's pages are not as its footer says".into())
}

impl FlatColumn {
    pub fn can_read(chunk: &ColumnChunkMetaData, kind: &DataType) -> bool {
        #[expect(deprecated, reason = "writers still list it for levels that take no bits")]
        let is_of_levels = |it| matches!(it, Encoding::RLE | Encoding::BIT_PACKED);
        PlainType::of(chunk, kind).is_some()
            && chunk.column_descr().max_rep_level() == 0
            && chunk
                .encodings()
                .all(|it| it == Encoding::PLAIN || is_dictionary_encoding(it) || is_of_levels(it))
            && (chunk.encodings().any(|it| it == Encoding::RLE)
                || !chunk.encodings().any(is_of_levels))
            && chunk.encodings().any(|it| !is_of_levels(it))
    }

    pub fn new(
        chunks: Arc<Chunks>,
        chunk: &ColumnChunkMetaData,
        kind: &DataType,
        rows: usize,
    ) -> Result<Self, ReadError> {
        Ok(Self {
            pages: SerializedPageReader::new(chunks, chunk, rows, None)?,
            plain: PlainType::of(chunk, kind).map_or_else(unexpected_page, Ok)?,
            is_nullable: chunk.column_descr().max_def_level() > 0,
            dictionary_page: None,
            dictionary: None,
            page: OpenPage::default(),
            loaded: 0..0,
            segments: Vec::new(),
        })
    }

    /// Makes these rows the current batch. They come after those of the last.
    pub fn load(&mut self, rows: Range<usize>) -> Result<(), ReadError> {
        if self.loaded == rows {
            return Ok(());
        }
        self.skip(rows.start - self.loaded.end)?;
        self.segments.clear();
        let mut done = 0;
        while done < rows.len() {
            let count = self.page.rows_left.min(rows.len() - done);
            if count == 0 {
                self.next_page()?;
                continue;
            }
            let (present, values) = self.read_levels(count)?;
            let values = match &mut self.page.codes {
                Some(stream) => {
                    let mut codes = Vec::with_capacity(values + 8);
                    stream.read(values, &mut codes)?;
                    Stored::Codes(codes)
                }
                None => Stored::Plain(self.plain.split_off(&mut self.page.plain, values)?),
            };
            self.segments.push(Segment {
                rows: done as u32..(done + count) as u32,
                present,
                values,
            });
            done += count;
        }
        self.loaded = rows;
        Ok(())
    }

    fn skip(&mut self, mut rows: usize) -> Result<(), ReadError> {
        while rows > 0 {
            let count = self.page.rows_left.min(rows);
            if count > 0 {
                let (_, values) = self.read_levels(count)?;
                match &mut self.page.codes {
                    Some(stream) => stream.skip(values)?,
                    None => drop(self.plain.split_off(&mut self.page.plain, values)?),
                }
                rows -= count;
                continue;
            }
            let next = self.pages.peek_next_page()?.filter(|it| !it.is_dict);
            match next.and_then(|it| it.num_levels).filter(|it| *it <= rows) {
                Some(whole) => {
                    self.pages.skip_next_page()?;
                    rows -= whole;
                }
                None => self.next_page()?,
            }
        }
        Ok(())
    }

    /// Which of the page's next rows are not NULL, and how many those are.
    fn read_levels(&mut self, rows: usize) -> Result<(Option<BooleanBuffer>, usize), ReadError> {
        self.page.rows_left -= rows;
        if !self.is_nullable || self.page.levels.skip_repeats_of(1, rows)? {
            return Ok((None, rows));
        }
        let mut present = BooleanBufferBuilder::new(rows);
        self.page.levels.read_bits(rows, &mut present)?;
        let present = present.finish();
        let count = present.count_set_bits();
        Ok(((count < rows).then_some(present), count))
    }

    fn next_page(&mut self) -> Result<(), ReadError> {
        let (mut bytes, rows, level_bytes, encoding) = match self.pages.get_next_page()? {
            Some(Page::DictionaryPage { buf, num_values, .. })
                if self.dictionary_page.is_none() =>
            {
                self.dictionary_page = Some((buf, num_values as usize));
                return Ok(());
            }
            Some(Page::DataPage { mut buf, num_values, encoding, def_level_encoding, .. })
                if !self.is_nullable || def_level_encoding == Encoding::RLE =>
            {
                let length = if self.is_nullable { buf.try_get_u32_le()? } else { 0 };
                (buf, num_values, length, encoding)
            }
            Some(Page::DataPageV2 {
                mut buf,
                num_values,
                encoding,
                def_levels_byte_len,
                rep_levels_byte_len,
                ..
            }) => {
                buf.advance(buf.len().min(rep_levels_byte_len as usize));
                (buf, num_values, def_levels_byte_len, encoding)
            }
            None => return Err("a row group has fewer rows than it says".into()),
            _ => return unexpected_page(),
        };
        let levels = RleDecoder::new(bytes.split_to(bytes.len().min(level_bytes as usize)), 1);
        let codes = match encoding {
            Encoding::PLAIN => None,
            _ if is_dictionary_encoding(encoding) => {
                // A page of nothing but NULLs may end here.
                let width = bytes.try_get_u8().unwrap_or(0);
                Some(RleDecoder::new(bytes.clone(), width))
            }
            _ => return unexpected_page(),
        };
        self.page = OpenPage { rows_left: rows as usize, levels, codes, plain: bytes };
        Ok(())
    }

    fn dictionary(&mut self) -> Result<ArrayRef, ReadError> {
        if let Some(known) = &self.dictionary {
            return Ok(Arc::clone(known));
        }
        // A column of nothing but NULLs may have none.
        let (mut bytes, count) = self.dictionary_page.clone().unwrap_or_default();
        let entries = self
            .plain
            .split_off(&mut bytes, count)
            .map_err(|_| "a dictionary is shorter than it says")?;
        Ok(Arc::clone(self.dictionary.insert(self.plain.decode(&entries, &Selection::all(count))?)))
    }

    /// The dictionary's values, and a single NULL.
    pub fn entries(&mut self) -> Result<[ArrayRef; 2], ReadError> {
        Ok([self.dictionary()?, new_null_array(self.plain.kind(), 1)])
    }

    /// The dictionary index of these rows of the batch, or of all, unless a page is plain. NULL has the index after the
    /// last entry.
    pub fn codes(&mut self, chosen: Option<&[u32]>) -> Result<Option<Vec<u32>>, ReadError> {
        let (entries, mut all) = (self.dictionary_page.as_ref().map_or(0, |it| it.1), Vec::new());
        for segment in &self.segments {
            let Stored::Codes(codes) = &segment.values else { return Ok(None) };
            let own = picked_codes(codes, &segment.selection(chosen), entries)?;
            if all.is_empty() { all = own } else { all.extend(own) }
        }
        Ok(Some(all))
    }

    /// Decodes these rows of the batch, or all of them.
    pub fn values(&mut self, chosen: Option<&[u32]>) -> Result<ArrayRef, ReadError> {
        let has_codes = self.segments.iter().any(|it| matches!(it.values, Stored::Codes(_)));
        let dictionary =
            if has_codes { self.dictionary()? } else { new_empty_array(self.plain.kind()) };
        let part = |segment: &Segment| {
            let selection = segment.selection(chosen);
            match &segment.values {
                Stored::Plain(values) => self.plain.decode(values, &selection),
                Stored::Codes(codes) => {
                    let codes = picked_codes(codes, &selection, dictionary.len())?;
                    Ok(take(&dictionary, &UInt32Array::new(codes.into(), selection.nulls), None)?)
                }
            }
        };
        let mut parts = self.segments.iter().map(part).collect::<Result<Vec<_>, ReadError>>()?;
        match parts.len() {
            1 => Ok(parts.remove(0)),
            _ => Ok(concat(&Vec::from_iter(parts.iter().map(AsRef::as_ref)))?),
        }
    }
}

impl Segment {
    fn selection<'a>(&self, chosen: Option<&'a [u32]>) -> Selection<'a> {
        let within = |all: &'a [u32]| {
            let [first, end] =
                [self.rows.start, self.rows.end].map(|bound| all.partition_point(|it| *it < bound));
            match self.rows.start {
                0 => Cow::from(&all[..end]),
                start => all[first..end].iter().map(|row| row - start).collect(),
            }
        };
        Selection::new(self.rows.len(), self.present.as_ref(), chosen.map(within))
    }
}

fn picked_codes(
    codes: &[u32],
    selection: &Selection<'_>,
    entries: usize,
) -> Result<Vec<u32>, ReadError> {
    let picked = selection.pick(codes, |it| *it, entries as u32);
    let beyond = picked.iter().map(|code| u32::from(*code >= entries as u32)).sum::<u32>();
    match beyond as usize > selection.nulls.as_ref().map_or(0, |it| it.null_count()) {
        true => Err("a page points beyond its dictionary".into()),
        false => Ok(picked),
    }
}
