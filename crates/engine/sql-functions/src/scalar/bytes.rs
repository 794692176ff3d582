//! Bytes: their encodings and their hashes.

use aws_lc_rs::{digest, hmac as keyed};
use base64::Engine;
use base64::prelude::{
    BASE64_STANDARD, BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE, BASE64_URL_SAFE_NO_PAD,
};
use data_encoding::{BASE32, BASE32_NOPAD};
use hmac::{KeyInit, Mac};
use lakebinder_sql_syntax::{Result, bad_argument};
use md5::Digest;

use super::strings::span;
use super::{Call, Definition, check_size};
use crate::hashes::{murmur3, xxhash64};
use crate::types::Value;

pub(super) static ALL: &[Definition] = of_either_type![
    "varchar" "varbinary";
    ("from_hex", "->varbinary", |c| decoded(hex::decode(bytes(c)))),
    ("from_base32", "->varbinary", |c| decoded(BASE32_NOPAD.decode(unpadded(c)))),
    ("from_base64", "->varbinary", |c| decoded(BASE64_STANDARD_NO_PAD.decode(unpadded(c)))),
    ("from_base64url", "->varbinary", |c| decoded(BASE64_URL_SAFE_NO_PAD.decode(unpadded(c)))),
    @
    ("length", "varbinary->bigint", |c| Ok(bytes(c).len().into())),
    ("substr substring", "varbinary,bigint,[bigint]->varbinary", |c| {
        let (skipped, taken) = span(c, || bytes(c).len());
        Ok(Vec::from_iter(bytes(c).iter().copied().skip(skipped as usize).take(taken as usize)).into())
    }),
    ("concat", "varbinary,varbinary...->varbinary", |c| {
        check_size(c.values.iter().map(Value::size).sum())?;
        Ok(c.values.iter().map(Value::bytes).collect::<Vec<_>>().concat().into())
    }),
    ("reverse", "varbinary->varbinary", |c| Ok(Vec::from_iter(bytes(c).iter().copied().rev()).into())),
    ("lpad", "varbinary,bigint,varbinary->varbinary", |c| padding(c).map(|(kept, padding)| [&padding, kept].concat().into())),
    ("rpad", "varbinary,bigint,varbinary->varbinary", |c| padding(c).map(|(kept, padding)| [kept, &padding].concat().into())),
    ("to_utf8", "varchar->varbinary", |c| Ok(Value::Bytes(bytes(c).into()))),
    ("from_utf8", "varbinary->varchar", |c| Ok(String::from_utf8_lossy(bytes(c)).into())),
    ("from_utf8", "varbinary,varchar->varchar", |c| from_utf8(c, c.text(1))),
    ("from_utf8", "varbinary,bigint->varchar", |c| match u32::try_from(c.int(1)).ok().and_then(char::from_u32) {
        Some(character) => from_utf8(c, &character.to_string()),
        None => bad_argument("Invalid replacement character"),
    }),
    ("to_hex", "varbinary->varchar", |c| encoded(data_encoding::HEXUPPER.encode(bytes(c)))),
    ("to_base32", "varbinary->varchar", |c| encoded(BASE32.encode(bytes(c)))),
    ("to_base64", "varbinary->varchar", |c| encoded(BASE64_STANDARD.encode(bytes(c)))),
    ("to_base64url", "varbinary->varchar", |c| encoded(BASE64_URL_SAFE.encode(bytes(c)))),
    ("to_big_endian_32", "integer->varbinary", |c| Ok((c.int(0) as i32).to_be_bytes().to_vec().into())),
    ("to_big_endian_64", "bigint->varbinary", |c| Ok(c.int(0).to_be_bytes().to_vec().into())),
    ("from_big_endian_32", "varbinary->integer", |c| Ok(i64::from(i32::from_be_bytes(exactly(c)?)).into())),
    ("from_big_endian_64", "varbinary->bigint", |c| Ok(i64::from_be_bytes(exactly(c)?).into())),
    ("to_ieee754_32", "real->varbinary", |c| Ok((c.double(0) as f32).to_be_bytes().to_vec().into())),
    ("to_ieee754_64", "double->varbinary", |c| Ok(c.double(0).to_be_bytes().to_vec().into())),
    ("from_ieee754_32", "varbinary->real", |c| Ok(f64::from(f32::from_be_bytes(exactly(c)?)).into())),
    ("from_ieee754_64", "varbinary->double", |c| Ok(f64::from_be_bytes(exactly(c)?).into())),
    ("md5", "varbinary->varbinary", |c| Ok(md5::Md5::digest(bytes(c)).to_vec().into())),
    ("sha1", "varbinary->varbinary", |c| hashed(c, &digest::SHA1_FOR_LEGACY_USE_ONLY)),
    ("sha256", "varbinary->varbinary", |c| hashed(c, &digest::SHA256)),
    ("sha512", "varbinary->varbinary", |c| hashed(c, &digest::SHA512)),
    ("xxhash64", "varbinary->varbinary", |c| Ok(xxhash64(bytes(c)).to_be_bytes().to_vec().into())),
    ("murmur3", "varbinary->varbinary", |c| Ok(murmur3(bytes(c)).to_le_bytes().to_vec().into())),
    ("crc32", "varbinary->bigint", |c| {
        let mut checksum = flate2::Crc::new();
        checksum.update(bytes(c));
        Ok(checksum.sum().into())
    }),
    ("hmac_md5", "varbinary,varbinary->varbinary", |c| {
        let mac = hmac::Hmac::<md5::Md5>::new_from_slice(c.value(1).bytes());
        decoded(mac.map(|it| it.chain_update(bytes(c)).finalize().into_bytes().to_vec()))
    }),
    ("hmac_sha1", "varbinary,varbinary->varbinary", |c| signed(c, keyed::HMAC_SHA1_FOR_LEGACY_USE_ONLY)),
    ("hmac_sha256", "varbinary,varbinary->varbinary", |c| signed(c, keyed::HMAC_SHA256)),
    ("hmac_sha512", "varbinary,varbinary->varbinary", |c| signed(c, keyed::HMAC_SHA512)),
];

fn bytes<'a>(c: &Call<'a>) -> &'a [u8] {
    c.value(0).bytes()
}

fn unpadded<'a>(c: &Call<'a>) -> &'a [u8] {
    &bytes(c)[..bytes(c).iter().rposition(|it| *it != b'=').map_or(0, |last| last + 1)]
}

fn exactly<const N: usize>(c: &Call<'_>) -> Result<[u8; N]> {
    bytes(c).try_into().or_else(|_| {
        bad_argument(format!("The input must have {N} bytes, and has {}", bytes(c).len()))
    })
}

fn padding<'a>(c: &Call<'a>) -> Result<(&'a [u8], Vec<u8>)> {
    let (Ok(length), filler @ [_, ..]) = (usize::try_from(c.int(1)), c.value(2).bytes()) else {
        return bad_argument(
            "Padding needs a length that is not negative, and bytes that are not empty",
        );
    };
    check_size(length)?;
    let kept = &bytes(c)[..bytes(c).len().min(length)];
    Ok((kept, filler.iter().copied().cycle().take(length - kept.len()).collect()))
}

fn from_utf8(c: &Call<'_>, replacement: &str) -> Result<Value<'static>> {
    if replacement.chars().count() > 1 {
        return bad_argument("The replacement must be empty or a single character");
    }
    let parts = bytes(c)
        .utf8_chunks()
        .flat_map(|it| [it.valid(), if it.invalid().is_empty() { "" } else { replacement }]);
    encoded(parts.collect())
}

fn encoded(text: String) -> Result<Value<'static>> {
    check_size(text.len()).map(|()| text.into())
}

fn decoded(outcome: Result<Vec<u8>, impl std::fmt::Display>) -> Result<Value<'static>> {
    outcome.map(Value::from).or_else(|error| bad_argument(error.to_string()))
}

fn hashed(c: &Call<'_>, algorithm: &'static digest::Algorithm) -> Result<Value<'static>> {
    Ok(digest::digest(algorithm, bytes(c)).as_ref().to_vec().into())
}

fn signed(c: &Call<'_>, algorithm: keyed::Algorithm) -> Result<Value<'static>> {
    Ok(keyed::sign(&keyed::Key::new(algorithm, c.value(1).bytes()), bytes(c))
        .as_ref()
        .to_vec()
        .into())
}
