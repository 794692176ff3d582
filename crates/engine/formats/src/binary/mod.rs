//! Parquet, ORC and Avro, from their footers and headers alone.

mod avro;
pub(crate) mod columns;
mod orc;
pub(crate) mod parquet;
#[cfg(test)]
pub(crate) mod testing;
pub(crate) mod window;

use std::collections::BTreeSet;

use lakebinder_model::Properties;
use serde::{Deserialize, Serialize};

use crate::{Field, Inspection, Source, Storage, Unreadable};
use columns::Caveat;
use window::Window;

const PARQUET_CLASSES: [&str; 3] = [
    "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
    "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat",
    "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe",
];
pub use avro::{AvroTranscoder, AvroValue, each_avro_record};
pub use columns::struct_field_name;
pub use parquet::check_footer as check_parquet_footer;

const ORC_CLASSES: [&str; 3] = [
    "org.apache.hadoop.hive.ql.io.orc.OrcInputFormat",
    "org.apache.hadoop.hive.ql.io.orc.OrcOutputFormat",
    "org.apache.hadoop.hive.ql.io.orc.OrcSerde",
];
const AVRO_CLASSES: [&str; 3] = [
    "org.apache.hadoop.hive.ql.io.avro.AvroContainerInputFormat",
    "org.apache.hadoop.hive.ql.io.avro.AvroContainerOutputFormat",
    "org.apache.hadoop.hive.serde2.avro.AvroSerDe",
];

/// A parse result. The error is a bare cause, which the caller turns into a full message.
pub(crate) type Parsed<T> = Result<T, String>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct BinaryFormat {
    container: Container,
    caveats: BTreeSet<Caveat>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Container {
    Parquet,
    Orc,
    /// With a schema, as JSON, that reads all of the files.
    Avro(String),
}

impl BinaryFormat {
    pub fn family(&self) -> String {
        match self.container {
            Container::Parquet => "parquet",
            Container::Orc => "orc",
            Container::Avro(_) => "avro",
        }
        .to_owned()
    }

    pub fn merge(&self, other: &Self) -> Self {
        let container = match (&self.container, &other.container) {
            (Container::Avro(own), Container::Avro(others)) if own != others => {
                Container::Avro(avro::merge_literals(own, others))
            }
            (own, _) => own.clone(),
        };
        Self { container, caveats: &self.caveats | &other.caveats }
    }

    pub fn storage(&self, fields: &[Field]) -> Storage {
        let new = |classes, serde| Storage::new(&self.family(), "none", fields, classes, serde);
        let mut serde = Properties::from([("serialization.format".into(), "1".into())]);
        let mut storage = match &self.container {
            Container::Parquet => new(PARQUET_CLASSES, serde),
            Container::Orc => new(ORC_CLASSES, Properties::new()),
            Container::Avro(literal) => {
                let (literal, warnings) = avro::literal_for(literal, fields);
                serde.insert("avro.schema.literal".into(), literal.clone());
                let mut storage = Storage { warnings, ..new(AVRO_CLASSES, serde) };
                storage.parameters.insert("avro.schema.literal".into(), literal);
                storage
            }
        };
        let names: BTreeSet<_> = fields.iter().map(|field| &field.name).collect();
        let caveats = self.caveats.iter().filter(|caveat| names.contains(&caveat.column));
        storage.warnings.extend(caveats.map(Caveat::to_string));
        storage
    }
}

#[derive(Default)]
pub(crate) struct Reader {
    parquet: parquet::Reader,
}

impl Reader {
    /// `None` if the file is in none of these formats.
    pub fn inspect(
        &self,
        name: &str,
        source: &dyn Source,
    ) -> Result<Option<Inspection>, Unreadable> {
        let extension = name.rsplit_once('.').map(|(_, extension)| extension);
        let is_named = |format: &&str| extension.is_some_and(|it| it.eq_ignore_ascii_case(format));
        let named = ["Parquet", "ORC", "Avro"].into_iter().find(is_named);

        // The name only chooses which end is read first. Hive and Trino write no extension.
        let mut window = Window::new(source);
        if (extension.is_none() || matches!(named, Some("Parquet" | "ORC")))
            && let Some(found) = self.by_tail(&mut window)?
        {
            return Ok(Some(found));
        }
        let head = window.head()?;
        if head.starts_with(avro::MAGIC) {
            return avro::inspect(&mut window).map(Some);
        }
        let is_parquet = head.starts_with(b"PAR1") || head.starts_with(b"PARE");
        // Text can start with the same letters, but has no zero byte.
        if (is_parquet || head.starts_with(b"ORC")) && head.contains(&0) {
            return match self.by_tail(&mut window)? {
                Some(found) => Ok(Some(found)),
                None if is_parquet => Err(refusal("Parquet", "it is cut short, without a footer")),
                // The first writers of ORC put the magic bytes only at the start.
                None => orc::inspect(&mut window).map(Some),
            };
        }
        match named {
            Some(format) => Err(Unreadable::Content(format!(
                "it is named as {format}, but does not have that format's magic bytes"
            ))),
            None => Ok(None),
        }
    }

    fn by_tail(&self, window: &mut Window) -> Result<Option<Inspection>, Unreadable> {
        let tail = window.tail()?;
        if parquet::has_trailer(tail) {
            self.parquet.inspect(window).map(Some)
        } else if orc::has_postscript(tail) {
            orc::inspect(window).map(Some)
        } else {
            Ok(None)
        }
    }
}

fn refusal(format: &str, cause: impl std::fmt::Display) -> Unreadable {
    Unreadable::Content(format!("it cannot be read as {format}: {cause}"))
}

/// Reads an unsigned varint, as Thrift and Avro both write it.
fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for (position, byte) in bytes.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * position);
        if byte & 0x80 == 0 {
            *bytes = &bytes[position + 1..];
            return Some(value);
        }
    }
    None
}

fn take_zigzag(bytes: &mut &[u8]) -> Option<i64> {
    take_varint(bytes).map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
}

#[cfg(test)]
mod tests {
    use std::ops::Range;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::testing::*;
    use super::*;

    struct Counted(Vec<u8>, AtomicUsize);

    impl Source for Counted {
        fn size(&self) -> u64 {
            self.0.size()
        }
        fn read(&self, range: Range<u64>) -> std::io::Result<Vec<u8>> {
            self.1.fetch_add(1, Relaxed);
            self.0.read(range)
        }
    }

    #[test]
    fn the_content_decides_after_few_reads() {
        let small = parquet_file("required int32 a;");
        let large = [&small[..4], &[0; 200_000], &small[4..]].concat();
        for (name, bytes, family, reads) in [
            ("a.csv", small, Some("parquet"), 1),
            ("a.PARQUET", large.clone(), Some("parquet"), 1),
            ("000000_0", large.clone(), Some("parquet"), 1),
            ("a.avro", large, Some("parquet"), 2),
            ("a.orc", avro_file(r#"[{"name":"a","type":"int"}]"#), Some("avro"), 1),
            ("a.csv", b"ORCID,name\n".repeat(20_000), None, 1),
            ("a", b"PAR1,PAR2\n1,PAR1".to_vec(), None, 1),
            ("a", Vec::new(), None, 0),
        ] {
            let source = Counted(bytes, AtomicUsize::new(0));
            let found = Reader::default().inspect(name, &source).unwrap();
            let found = found.map(|found| found.shape.family());
            assert_eq!((found.as_deref(), source.1.load(Relaxed)), (family, reads), "{name}");
        }
    }

    #[test]
    fn a_file_that_is_not_what_it_claims_is_refused() {
        let file = parquet_file("required int32 a;");
        for (name, bytes, cause) in [
            ("a.parquet", &b"a,b\n1,2\n"[..], "named as Parquet"),
            ("a.avro", b"", "named as Avro"),
            ("a", &file[..file.len() - 1], "cut short"),
            ("a", b"PARE\0\0\x02\0\0\0PARE", "encrypted"),
            ("a", b"PAR1\0\0\xff\0\0\0PAR1", "longer than the file"),
            ("a", b"ORC\0\0\0\x01\x02", "as ORC"),
            ("a", b"Obj\x01\x02", "cut short"),
        ] {
            let refusal = refused(Reader::default().inspect(name, &bytes.to_vec()));
            assert!(refusal.contains(cause), "{refusal}");
        }
    }
}
