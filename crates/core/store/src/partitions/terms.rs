//! The bytes that partitions are indexed under. Their order is the order of the typed values.
//!
//! A partition has one term for each key, and each starts with the id of its partition set.
//!
//! Term 0 is its identity, and goes on with all its values. Usually that spells them exactly, and
//! they are stored nowhere else. Where it does not (`02` in an integer key, or a very long value),
//! a digest of their text ends the term.
//!
//! Term N goes on with value N, the value after it (after the last comes the first), and the partition's id. So `(a, b,
//! c)` is indexed under `abc`, `bc` and `ca`, and a test of any key, or of two neighbouring keys, is one range of one
//! index.

use std::cmp::Ordering;

use aws_lc_rs::digest::{SHA256, digest};
use lakebinder_model::{Decimal, HIVE_NULL, KeyType, KeyValue, Result, read_values};

use crate::codec::encode;
use crate::damaged;

/// The `partitions` table has a column and an index for this many terms.
pub(super) const MAX_INDEXES: usize = 16;
/// Longer terms are cut, to fit PostgreSQL's index entries.
const MAX_TERM_BYTES: usize = 512;

const DIGEST: u8 = 0x00;
const MISSING: u8 = 0x01;
const INVALID: u8 = 0x02;
const NULL: u8 = 0x03;
/// No value that is present starts with a lower byte.
pub(super) const FIRST_PRESENT: u8 = 0x04;
/// A number starts with two bytes: one of these, moved by its exponent.
const NEGATIVE: u16 = 0x2000;
const ZERO: u16 = 0x4000;
const POSITIVE: u16 = 0x6000;
const TEXT: u8 = 0x80;
/// Sorts after whatever can follow a value, or a character of a text.
pub(super) const AFTER_ALL: u8 = 0xff;

/// The terms from `start` up to, but without, `end`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Range {
    pub start: Vec<u8>,
    pub end: Vec<u8>,
}

impl Range {
    pub fn starting_with(prefix: Vec<u8>) -> Self {
        Self { end: [&prefix[..], &[AFTER_ALL]].concat(), start: prefix }
    }

    /// Widens the range to hold the same partitions once their terms are cut.
    pub fn cut(mut self) -> Self {
        self.start.truncate(MAX_TERM_BYTES);
        if self.end.len() > MAX_TERM_BYTES {
            self.end.truncate(MAX_TERM_BYTES);
            self.end.push(AFTER_ALL);
        }
        self
    }
}

/// Encodes the index terms of one set of partitions. A table gets a new set when its keys change type.
pub(super) struct TermEncoder {
    pub prefix: Vec<u8>,
    pub types: Vec<KeyType>,
}

/// One partition's values, ready to be made into terms.
pub(super) struct EncodedValues<'a> {
    prefix: &'a [u8],
    values: Vec<Vec<u8>>,
    digest: Option<Vec<u8>>,
}

impl TermEncoder {
    pub fn new(set: i64, types: Vec<KeyType>) -> Self {
        Self { prefix: id_bytes(set), types }
    }

    pub fn index_count(&self) -> usize {
        self.types.len().clamp(1, MAX_INDEXES)
    }

    pub fn everything(&self) -> Range {
        Range::starting_with(self.prefix.clone())
    }

    /// The terms that start with `value`.
    pub fn starting_with(&self, value: &KeyValue) -> Range {
        Range::starting_with([&self.prefix[..], &value_bytes(value)].concat())
    }

    pub fn encode_values(&self, texts: &[String]) -> EncodedValues<'_> {
        let typed = read_values(&self.types, texts);
        let values: Vec<_> = typed.iter().map(value_bytes).collect();
        let length = self.prefix.len() + values.iter().map(Vec::len).sum::<usize>();
        let is_exact = length <= MAX_TERM_BYTES
            && typed.len() == texts.len()
            && typed.iter().zip(texts).all(|(value, text)| spelling(value).as_ref() == Some(text));
        let digest = (!is_exact).then(|| {
            [&[DIGEST], &digest(&SHA256, &encode(&texts.to_vec())).as_ref()[..16]].concat()
        });
        EncodedValues { prefix: &self.prefix, values, digest }
    }

    /// The values that an exact identity spells.
    pub fn values_of(&self, identity: &[u8]) -> Result<Vec<String>> {
        let mut rest =
            identity.strip_prefix(&self.prefix[..]).ok_or_else(|| damaged("partition key"))?;
        let mut values = Vec::with_capacity(self.types.len());
        for _ in &self.types {
            values.push(take_spelling(&mut rest).ok_or_else(|| damaged("partition key"))?);
        }

        Ok(values)
    }
}

impl EncodedValues<'_> {
    /// Whether the identity spells the values.
    pub fn is_exact(&self) -> bool {
        self.digest.is_none()
    }

    pub fn identity(&self) -> Vec<u8> {
        self.build(0, self.digest.as_deref().unwrap_or_default())
    }

    pub fn term(&self, index: usize, id: i64) -> Vec<u8> {
        if index == 0 { self.identity() } else { self.build(index, &id_bytes(id)) }
    }

    fn build(&self, index: usize, ending: &[u8]) -> Vec<u8> {
        let mut term = Vec::with_capacity(64);
        term.extend(self.prefix);
        keys_in_term(index, self.values.len())
            .for_each(|position| term.extend(&self.values[position]));
        term.truncate(MAX_TERM_BYTES);
        term.extend(ending);
        term
    }
}

/// The positions, in order, of the values in a term of `index`.
pub(super) fn keys_in_term(index: usize, key_count: usize) -> impl Iterator<Item = usize> {
    (index..key_count).chain(0..index).take(if index == 0 { key_count } else { 2 })
}

/// The length, then the significant bytes.
fn id_bytes(id: i64) -> Vec<u8> {
    let zero_bytes = id.leading_zeros() as usize / 8;
    [&[8 - zero_bytes as u8], &id.to_be_bytes()[zero_bytes..]].concat()
}

/// No value's bytes are the beginning of another's.
pub(super) fn value_bytes(value: &KeyValue) -> Vec<u8> {
    match value {
        KeyValue::Missing => vec![MISSING],
        KeyValue::Invalid => vec![INVALID],
        KeyValue::Null => vec![NULL],
        KeyValue::Number(number) => number_bytes(number),
        KeyValue::Text(text) => {
            let mut bytes = text_prefix_bytes(text);
            bytes.push(0);
            bytes
        }
    }
}

/// UTF-8 has no byte above 0xf4, so adding one frees zero to end the text.
pub(super) fn text_prefix_bytes(text: &str) -> Vec<u8> {
    std::iter::once(TEXT).chain(text.bytes().map(|byte| byte + 1)).collect()
}

/// After the head come pairs of digits, each plus one, and a zero. For a negative number they
/// are mirrored, so that larger digits sort first.
fn number_bytes(number: &Decimal) -> Vec<u8> {
    let head = match number.sign() {
        Ordering::Less => NEGATIVE.wrapping_add_signed(-number.exponent()),
        Ordering::Equal => ZERO,
        Ordering::Greater => POSITIVE.wrapping_add_signed(number.exponent()),
    };
    let pair =
        |digits: &[u8]| 1 + 10 * (digits[0] - b'0') + digits.get(1).map_or(0, |digit| digit - b'0');
    let pairs = number.digits().as_bytes().chunks(2).map(pair).chain([0]);
    head.to_be_bytes()
        .into_iter()
        .chain(pairs.map(|byte| mirror(byte, number.sign().is_lt())))
        .collect()
}

fn mirror(byte: u8, negative: bool) -> u8 {
    if negative { byte ^ 0x7f } else { byte }
}

fn spelling(value: &KeyValue) -> Option<String> {
    match value {
        KeyValue::Missing | KeyValue::Invalid => None,
        KeyValue::Null => Some(HIVE_NULL.to_owned()),
        KeyValue::Number(number) => Some(number.to_string()),
        KeyValue::Text(text) => Some(text.clone()),
    }
}

/// Reads one value off the front of `rest`.
fn take_spelling(rest: &mut &[u8]) -> Option<String> {
    let first = *rest.split_off_first()?;
    match first {
        NULL => Some(HIVE_NULL.to_owned()),
        TEXT => String::from_utf8(take_until(rest, 0)?.iter().map(|byte| byte - 1).collect()).ok(),
        _ => {
            let head = u16::from_be_bytes([first, *rest.split_off_first()?]);
            let negative = head < ZERO;
            let exponent = if negative {
                i64::from(NEGATIVE) - i64::from(head)
            } else {
                i64::from(head) - i64::from(POSITIVE)
            };
            let pairs = take_until(rest, mirror(0, negative))?
                .iter()
                .map(|byte| mirror(*byte, negative) - 1);
            let digits = pairs.flat_map(|pair| [b'0' + pair / 10, b'0' + pair % 10]).chain([b'0']);
            Some(
                Decimal::from_parts(
                    negative,
                    exponent,
                    &digits.map(char::from).collect::<String>(),
                )?
                .to_string(),
            )
        }
    }
}

fn take_until<'a>(rest: &mut &'a [u8], end: u8) -> Option<&'a [u8]> {
    let taken = rest.split_off(..rest.iter().position(|byte| *byte == end)?)?;
    rest.split_off_first();
    Some(taken)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn the_bytes_of_a_term_are_fixed() {
        let encoder = TermEncoder::new(300, vec![KeyType::Text, KeyType::Integer]);
        let term = |values: [&str; 2], index| {
            hex::encode(encoder.encode_values(&values.map(String::from)).term(index, 7))
        };
        assert_eq!(term(["eu", "123"], 0), "02012c8066760060030d1f00");
        assert_eq!(term(["eu", "-5"], 1), "02012c1fff4c7f806676000107");
        assert_eq!(
            term(["eu", "02"], 0),
            "02012c806676006001150000d78603193665262a96d9c674bc94687b"
        );
    }

    const NUMBER: &str = "-?[0-9]{1,4}(\\.[0-9]{1,3})?(e-?[0-9]{1,3})?|__HIVE_DEFAULT_PARTITION__";
    const TEXT: &str = "[\\x00\\x01aé\\u{10FFFF}]{0,3}";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]

        #[test]
        fn bytes_sort_as_values_do_and_read_back(a in (NUMBER, TEXT), b in (NUMBER, TEXT)) {
            let [a, b] = [a, b].map(|(number, text)| [KeyType::Fractional.read(&number), KeyType::Text.read(&text)]);
            let bytes = |values: &[KeyValue]| values.iter().flat_map(value_bytes).collect::<Vec<_>>();
            prop_assert_eq!(bytes(&a).cmp(&bytes(&b)), a.cmp(&b));
            let mut rest = &bytes(&a)[..];
            for value in &a {
                prop_assert_eq!(take_spelling(&mut rest), spelling(value));
            }
        }
    }
}
