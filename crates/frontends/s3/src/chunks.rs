//! Decodes `aws-chunked` as it arrives. A chunk can be as large as its object, so it is passed on
//! before its signature is checked. That is safe because nothing is kept until the content has ended well.

use std::sync::{Arc, OnceLock};

use aws_lc_rs::digest::{Context, SHA256};
use aws_lc_rs::hmac;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use lakebinder_lake::objects::{Content, ObjectError, Outcome};
use lakebinder_sigv4::{ALGORITHM, Authorization, sha256_hex};

use crate::content::{Source, incomplete};

const MAX_LINE_BYTES: usize = 512;
const MAX_TRAILER_LINES: usize = 8;

/// Each signature covers the one before it.
#[derive(Clone)]
pub(crate) struct ChunkSigner {
    key: Arc<hmac::Key>,
    time_and_scope: String,
    previous: String,
}

/// The name of the trailer that was announced, and where its value goes.
type Trailer = (String, Arc<OnceLock<String>>);

pub(crate) struct Chunks {
    source: Source,
    unread: Bytes,
    signer: Option<ChunkSigner>,
    trailer: Option<Trailer>,
    chunk: Option<Chunk>,
}

struct Chunk {
    left: u64,
    signature: String,
    hash: Context,
}

fn malformed(why: &str) -> ObjectError {
    ObjectError::new("InvalidRequest", format!("The aws-chunked body is malformed: {why}."))
}

impl ChunkSigner {
    pub fn new(key: hmac::Key, seed: &Authorization<'_>) -> Self {
        Self {
            key: key.into(),
            time_and_scope: format!("{}\n{}", seed.time, seed.scope),
            previous: seed.signature.into(),
        }
    }

    fn check(&mut self, kind: &str, hashes: &str, signature: &str) -> Outcome<()> {
        let text =
            format!("{ALGORITHM}-{kind}\n{}\n{}\n{hashes}", self.time_and_scope, self.previous);
        self.previous = signature.to_owned();
        hmac::verify(&self.key, text.as_bytes(), &hex::decode(signature).unwrap_or_default())
            .map_err(|_| {
                ObjectError::new(
                    "SignatureDoesNotMatch",
                    "The signature of a chunk does not match.",
                )
            })
    }
}

impl Chunks {
    pub fn decode(
        source: Source,
        signer: Option<ChunkSigner>,
        trailer: Option<Trailer>,
    ) -> Content {
        let chunks = Self { source, unread: Bytes::new(), signer, trailer, chunk: None };
        stream::try_unfold(chunks, async |mut it| Ok(it.next().await?.map(|bytes| (bytes, it))))
            .boxed()
    }

    async fn next(&mut self) -> Outcome<Option<Bytes>> {
        let mut chunk = match self.chunk.take() {
            Some(chunk) => chunk,
            None => self.start_chunk().await?,
        };
        if chunk.left == 0 {
            self.check(chunk)?;
            return self.read_trailers().await.map(|()| None);
        } else if !self.fill().await? {
            return Err(incomplete());
        }
        let bytes = self.unread.split_to(chunk.left.min(self.unread.len() as u64) as usize);
        chunk.left -= bytes.len() as u64;
        if self.signer.is_some() {
            chunk.hash.update(&bytes);
        }
        if chunk.left > 0 {
            self.chunk = Some(chunk);
        } else if self.line().await?.ok_or_else(incomplete)?.is_empty() {
            self.check(chunk)?;
        } else {
            return Err(malformed("a chunk is longer than it says"));
        }
        Ok(Some(bytes))
    }

    async fn start_chunk(&mut self) -> Outcome<Chunk> {
        let line = self.line().await?.ok_or_else(incomplete)?;
        let (size, signature) = line.split_once(";chunk-signature=").unwrap_or((&line, ""));
        let left = u64::from_str_radix(size, 16)
            .map_err(|_| malformed("a chunk does not start with its size"))?;
        Ok(Chunk { left, signature: signature.to_owned(), hash: Context::new(&SHA256) })
    }

    fn check(&mut self, Chunk { signature, hash, .. }: Chunk) -> Outcome<()> {
        let Some(signer) = &mut self.signer else { return Ok(()) };
        signer.check(
            "PAYLOAD",
            &format!("{}\n{}", sha256_hex(b""), hex::encode(hash.finish())),
            &signature,
        )
    }

    async fn read_trailers(&mut self) -> Outcome<()> {
        let mut lines = Vec::new();
        while let Some(line) = self.line().await? {
            lines.push(line);
            if lines.len() > MAX_TRAILER_LINES {
                return Err(malformed("more follows its last chunk"));
            }
        }
        let Some((name, claimed)) = &self.trailer else { return Ok(()) };
        let value_of = |name: &str| {
            let found = lines
                .iter()
                .filter_map(|it| it.split_once(':'))
                .find(|(own, _)| own.eq_ignore_ascii_case(name));
            found
                .map(|(_, value)| value.trim())
                .ok_or_else(|| malformed("a trailer that it announced is missing"))
        };
        let value = value_of(name)?;
        claimed.get_or_init(|| value.to_owned());
        let Some(signer) = &mut self.signer else { return Ok(()) };
        signer.check(
            "TRAILER",
            &sha256_hex(format!("{name}:{value}\n").as_bytes()),
            value_of("x-amz-trailer-signature")?,
        )
    }

    /// False at the end of the body.
    async fn fill(&mut self) -> Outcome<bool> {
        if self.unread.is_empty() {
            self.unread = self.source.next().await?.unwrap_or_default();
        }
        Ok(!self.unread.is_empty())
    }

    /// Without its line break.
    async fn line(&mut self) -> Outcome<Option<String>> {
        let mut line = Vec::new();
        while line.last() != Some(&b'\n') && self.fill().await? {
            let end = self
                .unread
                .iter()
                .position(|it| *it == b'\n')
                .map_or(self.unread.len(), |it| it + 1);
            line.extend(self.unread.split_to(end));
            if line.len() > MAX_LINE_BYTES {
                return Err(malformed("a line between its chunks is too long"));
            }
        }
        Ok((!line.is_empty()).then(|| String::from_utf8_lossy(line.trim_ascii_end()).into_owned()))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use axum::body::Body;
    use futures_util::TryStreamExt;

    use super::*;

    /// The body arrives in pieces of seven bytes, so that its lines are split too.
    async fn decode(
        body: &str,
        signer: Option<ChunkSigner>,
        trailer: Option<Trailer>,
    ) -> Result<Vec<u8>, String> {
        let pieces = body.as_bytes().chunks(7).map(|it| std::io::Result::Ok(it.to_vec()));
        let body = Body::from_stream(stream::iter(Vec::from_iter(pieces)));
        let source = Source::new(body, Duration::from_secs(120), false);
        let pieces: Outcome<Vec<_>> = Chunks::decode(source, signer, trailer).try_collect().await;
        pieces.map(|it| it.concat()).map_err(|error| error.code.into())
    }

    /// The signatures are those of the example in AWS's documentation.
    #[tokio::test]
    async fn signed_chunks_are_accepted_only_unchanged_and_in_order() {
        let header = "AWS4-HMAC-SHA256 Credential=KEY/20130524/us-east-1/s3/aws4_request, SignedHeaders=host, \
                      Signature=4f232c4386841ef735655705268965c44a0e4690baa4adea153f7db9fa80a0a9";
        let seed = Authorization::of_header(header, "20130524T000000Z").unwrap();
        let key = seed.signing_key("wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY");
        let signer = Some(ChunkSigner::new(key, &seed));
        let [first, second, last] = [
            (65536, "ad80c730a21e5b8d04586a2213dd63b9a0e99e0e2307b0ade35a65485a288648"),
            (1024, "0055627c9e194cb4542bae2aa5492e3c1575bbb81b612b7d234b86a503ef5497"),
            (0, "b6c6ea8a5354eaf15b3cb7646744f4275b71ea724fed81ceb9323e279d449df9"),
        ]
        .map(|(size, it)| format!("{size:x};chunk-signature={it}\r\n{}\r\n", "a".repeat(size)));
        let whole = format!("{first}{second}{last}");
        assert_eq!(decode(&whole, signer.clone(), None).await, Ok(vec![b'a'; 66560]));
        for altered in [
            whole.replacen("aaaa", "aaab", 1),
            format!("{second}{first}{last}"),
            format!("{first}{last}"),
        ] {
            let code = decode(&altered, signer.clone(), None).await.unwrap_err();
            assert_eq!(code, "SignatureDoesNotMatch");
        }
    }

    #[tokio::test]
    async fn an_announced_trailer_is_read_and_must_be_there() {
        let trailer = || ("x-amz-checksum-crc32".to_owned(), Arc::default());
        let (body, own): (_, Trailer) =
            ("3\r\nabc\r\n2\r\n\r\n\r\n0\r\nX-Amz-Checksum-Crc32: sum\r\n\r\n", trailer());
        assert_eq!(decode(body, None, Some(own.clone())).await.unwrap(), b"abc\r\n");
        assert_eq!(own.1.get().unwrap(), "sum");
        assert_eq!(decode("0\r\n\r\n", None, Some(trailer())).await.unwrap_err(), "InvalidRequest");
    }

    #[tokio::test]
    async fn a_malformed_body_is_refused() {
        for (body, code) in [
            ("5\r\nabc", "IncompleteBody"),
            ("3\r\nabc\r\n", "IncompleteBody"),
            ("2\r\nabc\r\n0\r\n\r\n", "InvalidRequest"),
            ("three\r\nabc\r\n", "InvalidRequest"),
            (&"0".repeat(1000), "InvalidRequest"),
            (&"0\r\n".repeat(20), "InvalidRequest"),
        ] {
            assert_eq!(decode(body, None, None).await.unwrap_err(), code, "{body}");
        }
    }
}
