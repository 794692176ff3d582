//! Recognises files that are not text, and says what they are.

const SIGNATURES: &[(&[u8], &str)] = &[
    (b"PK\x03\x04", "a zip archive or a spreadsheet; unpack it, or save it as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Excel or other Office file; save it as CSV"),
    (b"\x89PNG", "a PNG image"),
    (b"\xff\xd8\xff", "a JPEG image"),
    (b"GIF87a", "a GIF image"),
    (b"GIF89a", "a GIF image"),
    (b"%PDF-", "a PDF document"),
    (b"SQLite format 3\0", "an SQLite database"),
    (b"PAR1\x15", "a Parquet file where text is expected; if it is compressed, unpack it"),
    (b"Obj\x01", "an Avro file where text is expected; if it is compressed, unpack it"),
    (b"\x1f\x8b", "compressed twice"),
    (b"\xfd7zXZ\0", "compressed with xz; use gzip, bzip2, zstd or snappy"),
    (b"\x04\x22\x4d\x18", "compressed with LZ4; use gzip, bzip2, zstd or snappy"),
    (b"7z\xbc\xaf", "a 7-Zip archive; unpack it"),
    (b"\xff\xfe\0\0", "in UTF-32; save it as UTF-8"),
    (b"\0\0\xfe\xff", "in UTF-32; save it as UTF-8"),
];

pub(super) fn check_signature(start: &[u8]) -> Result<(), String> {
    if let Some((_, what)) = SIGNATURES.iter().find(|(magic, _)| start.starts_with(magic)) {
        return Err(format!("it is {what}"));
    }
    if matches!(start, [b'O', b'R', b'C', 0..9, ..]) {
        return Err("it is an ORC file where text is expected".into());
    }
    if matches!(start.get(257..263), Some(b"ustar\0" | b"ustar ")) && start.contains(&0) {
        return Err("it is a tar archive; unpack it".into());
    }
    Ok(())
}

pub(super) fn check_characters(text: &str) -> Result<(), String> {
    // Hive separates values with 1 to 3, and logs have escapes for colours.
    let controls = text.bytes().filter(|byte| matches!(byte, 0 | 4..=8 | 14..=26 | 28..=30));
    if controls.count() > 1 + text.len() / 100 {
        return Err("it is binary data of no known format; if it is UTF-16 without a byte order \
            mark, name that encoding for the crawl"
            .into());
    }
    Ok(())
}
