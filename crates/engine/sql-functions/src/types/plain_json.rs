//! Finds the members of an object several times faster than a full parser, in JSON as programs mostly write it.
//!
//! It gives up on whatever else it meets, such as `\u`, an escape in a key, a line break or a mistake.

const MAX_DEPTH: usize = 16;

/// Calls `visit` with the key and the value of each member of the object that the text starts with. Returns where that ends.
#[inline]
pub(super) fn members<'a>(text: &'a str, mut visit: impl FnMut(&'a str, &'a str)) -> Option<usize> {
    let bytes = text.as_bytes();
    (bytes.first() == Some(&b'{')).then_some(())?;
    list(bytes, 1, b'}', |at| {
        let (key_end, start) = key(bytes, at)?;
        let end = value(bytes, start, 0)?;
        visit(&text[at + 1..key_end], &text[start..end]);
        Some(end)
    })
}

#[inline]
fn after_blanks(bytes: &[u8], mut at: usize) -> usize {
    while bytes.get(at) == Some(&b' ') {
        at += 1;
    }
    at
}

/// `item` takes where one starts, and gives where it ends.
#[inline(always)]
fn list(
    bytes: &[u8],
    start: usize,
    closing: u8,
    mut item: impl FnMut(usize) -> Option<usize>,
) -> Option<usize> {
    let mut at = after_blanks(bytes, start);
    if *bytes.get(at)? == closing {
        return Some(at + 1);
    }
    loop {
        at = after_blanks(bytes, item(at)?);
        match *bytes.get(at)? {
            b',' => at = after_blanks(bytes, at + 1),
            other => return (other == closing).then_some(at + 1),
        }
    }
}

/// Where the key's closing quote is, and where its value starts.
#[inline(always)]
fn key(bytes: &[u8], at: usize) -> Option<(usize, usize)> {
    let end = next_special(bytes, at + 1)?;
    let colon = after_blanks(bytes, end + 1);
    (bytes[at] == b'"' && bytes[end] == b'"' && *bytes.get(colon)? == b':')
        .then(|| (end, after_blanks(bytes, colon + 1)))
}

#[inline(always)]
fn value(bytes: &[u8], at: usize, depth: usize) -> Option<usize> {
    let word = |word: &[u8]| bytes[at..].starts_with(word).then_some(at + word.len());
    match *bytes.get(at)? {
        b'"' => string(bytes, at + 1),
        b'{' | b'[' => nested(bytes, at, depth + 1),
        b't' => word(b"true"),
        b'f' => word(b"false"),
        b'n' => word(b"null"),
        first => number(bytes, at + usize::from(first == b'-')),
    }
}

fn nested(bytes: &[u8], at: usize, depth: usize) -> Option<usize> {
    match bytes[at] {
        _ if depth > MAX_DEPTH => None,
        b'{' => list(bytes, at + 1, b'}', |at| value(bytes, key(bytes, at)?.1, depth)),
        _ => list(bytes, at + 1, b']', |at| value(bytes, at, depth)),
    }
}

#[inline(always)]
fn string(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at = next_special(bytes, at)?;
        match bytes[at] {
            b'"' => return Some(at + 1),
            b'\\' if b"\"\\/bfnrt".contains(bytes.get(at + 1)?) => at += 2,
            _ => return None,
        }
    }
}

#[inline(always)]
fn number(bytes: &[u8], start: usize) -> Option<usize> {
    let digits = |at: usize| {
        let count = bytes.get(at..)?.iter().take_while(|it| it.is_ascii_digit()).count();
        (count > 0).then_some(at + count)
    };
    let mut at = if *bytes.get(start)? == b'0' { start + 1 } else { digits(start)? };
    if bytes.get(at) == Some(&b'.') {
        at = digits(at + 1)?;
    }
    if matches!(bytes.get(at), Some(b'e' | b'E')) {
        at = digits(at + 1 + usize::from(matches!(bytes.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Some(at)
}

/// The next quote, backslash or control character. It looks at eight bytes at a time.
#[inline(always)]
fn next_special(bytes: &[u8], mut at: usize) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & ONES << 7;
    while let Some(word) = bytes.get(at..)?.first_chunk() {
        let word = u64::from_le_bytes(*word);
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let found = equal(b'"') | equal(b'\\') | below(word, 0x20);
        if found != 0 {
            return Some(at + found.trailing_zeros() as usize / 8);
        }
        at += 8;
    }
    bytes[at..].iter().position(|it| matches!(it, b'"' | b'\\' | ..0x20)).map(|it| at + it)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::value::RawValue;

    #[test]
    fn what_it_takes_is_what_a_full_parser_finds() {
        let sample = r#"{"a": -0.5e+3,"long key é":"x\"y\\ and more é","c":[true, null,{"d":[]}],"e":{},"f":10}"#;
        let (letters, mut random, mut taken) =
            (Vec::from_iter("{}[]\",:\\ \n\u{1}0-.eué".chars()), fastrand::Rng::with_seed(1), 0);
        for _ in 0..50_000 {
            let mut text = Vec::from_iter(sample.chars());
            for _ in 0..random.usize(..3) {
                let at = random.usize(..text.len());
                let new = random.choice(&letters).filter(|_| random.bool());
                text.splice(at..at + random.usize(..2), new.copied());
            }
            let text = String::from_iter(
                &text[..if random.bool() { text.len() } else { random.usize(..text.len()) }],
            );
            let mut found = BTreeMap::new();
            let Some(end) = super::members(&text, |key, value| _ = found.insert(key, value)) else {
                continue;
            };
            let expected: BTreeMap<&str, &RawValue> =
                serde_json::from_str(&text[..end]).expect(&text);
            assert_eq!(
                found,
                expected.into_iter().map(|(key, value)| (key, value.get())).collect(),
                "{text}"
            );
            taken += 1;
        }
        assert!(taken > 10_000, "{taken}");
    }
}
