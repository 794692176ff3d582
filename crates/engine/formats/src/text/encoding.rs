//! Turns bytes into text.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{DecoderResult, Encoding, UTF_8};
use lakebinder_model::excerpt;

/// The value of `lakebinder.encoding` where each file has its own.
pub(super) const DETECTED: &str = "auto";
/// The detector is slow, and learns little from more.
const MAX_DETECTED_WORDS: usize = 4096;

/// A byte order mark overrides each of these.
#[derive(Clone, Copy, Debug, Default)]
enum Choice {
    Always(&'static Encoding),
    UnlessUtf8(&'static Encoding),
    #[default]
    Detect,
}

/// By default the encoding is detected, and bytes that do not decode become U+FFFD.
#[derive(Clone, Debug, Default)]
pub struct Decoding {
    choice: Choice,
    pub(super) is_strict: bool,
    /// Bytes that are not valid text by themselves, each with the character that replaces it.
    delimiters: Vec<(u8, char)>,
}

pub(super) fn named(label: &str) -> Result<&'static Encoding, String> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or_else(|| format!("the encoding {} is not known", excerpt(label)))
}

impl Decoding {
    /// As Hive reads a declared table.
    pub fn declared(label: Option<&str>, delimiters: Vec<(u8, char)>) -> Result<Self, String> {
        let choice = Choice::Always(label.map_or(Ok(UTF_8), named)?);
        Ok(Self { choice, is_strict: false, delimiters })
    }

    /// Bytes that do not decode are an error.
    pub fn crawled(label: Option<&str>) -> Result<Self, String> {
        let encoding = label.map_or(Ok(Some(UTF_8)), |label| match label {
            DETECTED => Ok(None),
            _ => named(label).map(Some),
        })?;
        Ok(Self { is_strict: true, ..Self::preferring(encoding) })
    }

    pub(super) fn detects(&self) -> bool {
        matches!(self.choice, Choice::Detect)
    }

    pub(super) fn preferring(encoding: Option<&'static Encoding>) -> Self {
        let choice = match encoding {
            Some(it) if it.is_ascii_compatible() && it != UTF_8 => Choice::UnlessUtf8(it),
            Some(it) => Choice::Always(it),
            None => Choice::Detect,
        };
        Self { choice, ..Self::default() }
    }
}

pub(super) struct Decoder {
    decoding: Decoding,
    /// `None` while all input has been ASCII, which does not determine the encoding.
    inner: Option<encoding_rs::Decoder>,
    pub has_byte_order_mark: bool,
}

impl Decoder {
    /// Also returns the length of the byte order mark.
    pub fn new(decoding: &Decoding, start: &[u8]) -> (Self, usize) {
        let (encoding, mark) = match (Encoding::for_bom(start), decoding.choice) {
            (Some((marked, length)), _) => (Some(marked), length),
            (None, Choice::Always(encoding)) => (Some(encoding), 0),
            (None, _) => (None, 0),
        };
        let inner = encoding.map(Encoding::new_decoder_without_bom_handling);
        (Self { decoding: decoding.clone(), inner, has_byte_order_mark: mark > 0 }, mark)
    }

    pub fn encoding(&self) -> Option<&'static Encoding> {
        self.inner.as_ref().map(encoding_rs::Decoder::encoding)
    }

    /// Whether these bytes will determine the encoding.
    pub fn is_determined_by(&self, bytes: &[u8]) -> bool {
        self.inner.is_none() && !bytes.is_ascii()
    }

    /// Appends to `text`, and returns where in it the first bytes are that did not decode.
    pub fn decode(&mut self, bytes: &[u8], is_last: bool, text: &mut String) -> Option<usize> {
        if self.is_determined_by(bytes) {
            self.inner = Some(self.choose(bytes, is_last).new_decoder_without_bom_handling());
        }
        let Some(inner) = &mut self.inner else {
            text.push_str(&UTF_8.decode_without_bom_handling(bytes).0);
            return None;
        };
        // The decoder touches its whole output buffer on every call, so the buffer is small.
        let mut piece = "\0".repeat(4096);
        let (mut at, mut first_malformed) = (0, None);
        text.reserve(bytes.len());
        loop {
            let (result, read, written) =
                inner.decode_to_str_without_replacement(&bytes[at..], &mut piece, is_last);
            text.push_str(&piece[..written]);
            at += read;
            match result {
                DecoderResult::InputEmpty => return first_malformed,
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(length, after) => {
                    let byte = at.checked_sub(usize::from(length + after)).map(|it| bytes[it]);
                    match self.decoding.delimiters.iter().find(|it| Some(it.0) == byte) {
                        Some((_, delimiter)) => text.push(*delimiter),
                        None => {
                            first_malformed.get_or_insert(text.len());
                            text.push(char::REPLACEMENT_CHARACTER);
                        }
                    }
                }
            }
        }
    }

    fn choose(&self, bytes: &[u8], is_last: bool) -> &'static Encoding {
        let mut lines = bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r'));
        // One bad byte further down must be an error, and not garble all the lines above it.
        let is_utf8 = lines.find(|line| !line.is_ascii()).is_some_and(|line| {
            match std::str::from_utf8(line) {
                Ok(_) => true,
                Err(error) => error.error_len().is_none() && !is_last,
            }
        });
        match self.decoding.choice {
            _ if is_utf8 => UTF_8,
            Choice::Always(encoding) | Choice::UnlessUtf8(encoding) => encoding,
            Choice::Detect => {
                let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
                // The detector looks at the letters of words, and would mistake a lone £ for a letter.
                let words =
                    bytes.split(|byte| *byte < b'@').filter(|it| it.len() > 1 && !it.is_ascii());
                for word in words.take(MAX_DETECTED_WORDS) {
                    detector.feed(&[word, b" "].concat(), false);
                }
                detector.guess(None, Utf8Detection::Deny)
            }
        }
    }
}
