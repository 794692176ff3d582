//! Turns bytes into text, or says what they are instead.

use serde::{Deserialize, Serialize};

const NOT_TEXT: &[(&[u8], &str)] = &[
    (b"PK\x03\x04", "a zip archive or a spreadsheet; unpack it, or save it as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Excel or other Office file; save it as CSV"),
    (b"\x89PNG", "a PNG image"),
    (b"\xff\xd8\xff", "a JPEG image"),
    (b"GIF87a", "a GIF image"),
    (b"GIF89a", "a GIF image"),
    (b"%PDF-", "a PDF document"),
    (b"SQLite format 3\0", "an SQLite database"),
    (b"PAR1\x15", "a compressed Parquet file; store it as it was written"),
    (b"\x1f\x8b", "compressed twice"),
    (b"\xfd7zXZ\0", "compressed with xz; use gzip, bzip2, zstd or snappy"),
    (b"\x04\x22\x4d\x18", "compressed with LZ4; use gzip, bzip2, zstd or snappy"),
    (b"7z\xbc\xaf", "a 7-Zip archive; unpack it"),
    (b"\xff\xfe\0\0", "in UTF-32; save it as UTF-8"),
    (b"\0\0\xfe\xff", "in UTF-32; save it as UTF-8"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Encoding {
    Ascii,
    Utf8,
    Windows1252,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    /// The one that reads files of both.
    pub fn common(self, other: Self) -> Option<Self> {
        match (self.min(other), self.max(other)) {
            (Self::Ascii, wider @ (Self::Utf8 | Self::Windows1252)) => Some(wider),
            _ => (self == other).then_some(self),
        }
    }

    /// As Java knows it. `None` for UTF-8, which every reader assumes.
    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::Ascii | Self::Utf8 => None,
            Self::Windows1252 => Some("windows-1252"),
            Self::Utf16Le => Some("UTF-16LE"),
            Self::Utf16Be => Some("UTF-16BE"),
        }
    }
}

pub(super) struct Decoded {
    pub text: String,
    pub encoding: Encoding,
    pub has_byte_order_mark: bool,
    pub warning: Option<&'static str>,
}

pub(super) fn check_is_text(bytes: &[u8]) -> Result<(), String> {
    if let Some((_, what)) = NOT_TEXT.iter().find(|(magic, _)| bytes.starts_with(magic)) {
        return Err(format!("it is {what}"));
    }
    if matches!(bytes.get(257..263), Some(b"ustar\0" | b"ustar ")) && bytes.contains(&0) {
        return Err("it is a tar archive; unpack it".into());
    }
    Ok(())
}

pub(super) fn decode(bytes: &[u8], is_whole: bool) -> Result<Decoded, String> {
    check_is_text(bytes)?;
    let (encoding, body) = match bytes {
        [0xef, 0xbb, 0xbf, body @ ..] => (Encoding::Utf8, body),
        [0xff, 0xfe, body @ ..] => (Encoding::Utf16Le, body),
        [0xfe, 0xff, body @ ..] => (Encoding::Utf16Be, body),
        _ => (unmarked_utf16(bytes).unwrap_or_else(|| narrow_encoding(bytes, is_whole)), bytes),
    };
    let (text, has_errors) = match encoding {
        Encoding::Ascii | Encoding::Utf8 => encoding_rs::UTF_8,
        Encoding::Windows1252 => encoding_rs::WINDOWS_1252,
        Encoding::Utf16Le => encoding_rs::UTF_16LE,
        Encoding::Utf16Be => encoding_rs::UTF_16BE,
    }
    .decode_without_bom_handling(body);
    // The end of a sample can split a character.
    let text = if is_whole { &text } else { text.trim_end_matches('\u{fffd}') };
    if text.trim().is_empty() {
        return Err("it is empty".into());
    }
    // Hive separates values with 1 to 3, and logs have escapes for colours.
    let controls = text.bytes().filter(|byte| matches!(byte, 0 | 4..=8 | 14..=26 | 28..=30));
    if controls.count() > 1 + text.len() / 100 {
        return Err("it is binary data of no known format".into());
    }
    let warning = if encoding == Encoding::Windows1252 {
        Some("it is not UTF-8, and was read as Windows-1252")
    } else {
        (has_errors && text.contains('\u{fffd}'))
            .then_some("some of its bytes are not valid in its encoding")
    };
    let has_byte_order_mark = body.len() < bytes.len();
    Ok(Decoded { text: text.to_owned(), encoding, has_byte_order_mark, warning })
}

/// Separators and digits have a zero byte in UTF-16, always on the same side.
fn unmarked_utf16(bytes: &[u8]) -> Option<Encoding> {
    let start = &bytes[..bytes.len().min(4096)];
    let zeros = |side| start.iter().skip(side).step_by(2).filter(|&&byte| byte == 0).count();
    let prevails = |most: usize, few: usize| most >= 2 && most * 16 > start.len() && few * 4 < most;
    match (zeros(0), zeros(1)) {
        (even, odd) if prevails(odd, even) => Some(Encoding::Utf16Le),
        (even, odd) if prevails(even, odd) => Some(Encoding::Utf16Be),
        _ => None,
    }
}

fn narrow_encoding(bytes: &[u8], is_whole: bool) -> Encoding {
    let (mut valid, mut invalid, mut ends_invalid) = (0, 0, false);
    for chunk in bytes.utf8_chunks() {
        valid += chunk.valid().bytes().filter(|&byte| byte >= 0xc0).count();
        ends_invalid = !chunk.invalid().is_empty();
        invalid += usize::from(ends_invalid);
    }
    match (valid, invalid - usize::from(ends_invalid && !is_whole)) {
        (0, 0) => Encoding::Ascii,
        (valid, invalid) if valid > invalid => Encoding::Utf8,
        _ => Encoding::Windows1252,
    }
}
