use std::io::Write;

use super::*;

const TABLE: &str = "id,name\n1,Zoë\n2,Bo\n";

/// With the extension and the name of each compression.
fn archives(bytes: &[u8]) -> [(&'static str, &'static str, Vec<u8>); 5] {
    let gzip = |part: &[u8]| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(part).unwrap();
        encoder.finish().unwrap()
    };
    let hadoop = |block: &[u8]| {
        let chunk = snap::raw::Encoder::new().compress_vec(block).unwrap();
        let lengths = [block.len(), chunk.len()].map(|length| (length as u32).to_be_bytes());
        [lengths.concat(), chunk].concat()
    };
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bzip2.write_all(bytes).unwrap();
    let mut framed = snap::write::FrameEncoder::new(Vec::new());
    framed.write_all(bytes).unwrap();
    [
        ("a.gz", "gzip", [gzip(&bytes[..5]), gzip(&bytes[5..])].concat()),
        ("a.bz2", "bzip2", bzip2.finish().unwrap()),
        ("a.zst", "zstd", zstd::encode_all(bytes, 1).unwrap()),
        ("a.snappy", "snappy", [hadoop(&bytes[..5]), hadoop(&bytes[5..])].concat()),
        ("a.sz", "snappy", framed.into_inner().unwrap()),
    ]
}

#[test]
fn compressed_files_are_opened_unless_they_are_cut_short() {
    let plain = inspect("a", TABLE).unwrap().shape;
    for (name, compression, bytes) in archives(TABLE.as_bytes()) {
        let found = inspect(name, &bytes).unwrap();
        assert_eq!((&found.shape.fields, found.records), (&plain.fields, Some(2)));
        assert_eq!(parameter(&found.shape, "compressionType"), compression);
        assert!(found.shape.can_share_folder(&plain));
        assert!(outcome(inspect(name, &bytes[..bytes.len() - 3])).contains("cut short"), "{name}");
    }
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn encodings_are_detected() {
    let legacy = |label: &str, name: &str| {
        let encoding = encoding_rs::Encoding::for_label(label.as_bytes()).unwrap();
        encoding.encode(&format!("{name},b\n1,2\n")).0.into_owned()
    };
    for (bytes, name, encoding) in [
        ("\u{feff}é,b\n1,2\n".into(), "é", ""),
        (legacy("windows-1252", "Größe"), "größe", "windows-1252"),
        (legacy("windows-1252", "fee (£)"), "fee (£)", "windows-1252"),
        (legacy("windows-1251", "Москва"), "москва", "windows-1251"),
        (legacy("shift_jis", "東京のホテル"), "東京のホテル", "Shift_JIS"),
        (utf16("\u{feff}é,b\n1,2\n", u16::to_le_bytes), "é", "UTF-16LE"),
        (utf16("\u{feff}é,b\n1,2\n", u16::to_be_bytes), "é", "UTF-16BE"),
    ] {
        let shape = inspect("a.csv", bytes).unwrap().shape;
        assert_eq!(columns(&shape), format!("{name}:bigint b:bigint"));
        assert_eq!(parameter(&shape, "lakebinder.encoding"), encoding);
    }
}

#[test]
fn utf16_without_a_mark_must_be_named() {
    let bytes = utf16("id,name\n1,Ann\n", u16::to_le_bytes);
    assert!(outcome(inspect("a.csv", &bytes)).contains("name that encoding"));
    let options = TextOptions { encoding: Some("utf-16le".into()), ..Default::default() };
    assert_eq!(outcome(inspect_by(options, "a.csv", &bytes)), "id:bigint name:string");
}

#[test]
fn a_bad_byte_does_not_garble_the_utf8_above_it() {
    let found = inspect("a.csv", b"id,name\n1,Zo\xc3\xab\n2,Ren\xe9e\n").unwrap();
    assert_eq!(parameter(&found.shape, "lakebinder.encoding"), "");
    assert!(found.warnings.concat().contains("line 3 has bytes that are not UTF-8"));
}

#[test]
fn what_is_not_a_table_is_refused_with_its_cause() {
    let junk: Vec<_> = (0..=255).collect();
    let (deep_json, deep_xml) = ("{\"a\":".repeat(500), "<a>".repeat(500));
    let wide = "1,".repeat(5000);
    let cases: &[(&str, &[u8], &str)] = &[
        ("a.csv", b" \n", "empty"),
        ("a.csv", &junk, "binary"),
        ("a.csv", b"PK\x03\x04", "spreadsheet"),
        ("a.csv", b"\x89PNG\r\n", "image"),
        ("a.csv", b"name\nAnn\n", "AllowSingleColumn"),
        ("a.csv", wide.as_bytes(), "more than 4096 columns"),
        ("a.txt", b"Notes\nsee a,b\n", "no known format"),
        ("README", b"a,b\n1,2\n", "document"),
        ("a.txt", b"Hello, this is our lake.\nPlease, keep it clean.\n", "prose"),
        ("a.txt", b"One line\nand, one more\nand a third\n", "not a table"),
        ("a.json", b"{\"a\":1}\n{\"a\":}\n", "not valid at line 2"),
        ("a.json", b"[{\"a\":1},", "cut short"),
        ("a.json", b"{\"a\":nope}", "nope"),
        ("a.json", b"{\"a\":1\n{\"a\":2}\n", "not valid at line 2"),
        ("a.json", b"[]", "no records"),
        ("a.json", deep_json.as_bytes(), "levels deep"),
        ("a.xml", deep_xml.as_bytes(), "levels deep"),
        ("a.xml", b"<r>\n<a></b></r>", "not valid at line 2"),
        ("a", b"<html><p>x</p></html>", "web page"),
    ];
    for (name, bytes, cause) in cases {
        let refusal = inspect(name, bytes).unwrap_err();
        assert!(refusal.contains(cause), "{cause}: {refusal}");
    }
}

/// Each is how a file starts, a row, a last row with news, and the columns of all.
fn long_files() -> [(&'static str, String, &'static str, &'static str); 4] {
    let filler = "é".repeat(2000);
    [
        ("s,n\r\n", format!("\"{filler}\",1\r\n"), "\"x\r\ny\",7.25\r\n", "s:string n:double"),
        ("", format!("{{\"s\":\"{filler}\"}}\n"), "{\"n\":-1.5e3,\"s\":null}", "s:string n:double"),
        ("[", format!("{{\"s\":\"{filler}\"}},"), "/* c */{\"n\":true}]", "s:string n:boolean"),
        ("<r>", format!("<i><s>{filler}</s></i>"), "<i><n>1</n></i></r>", "s:string n:bigint"),
    ]
}

#[test]
fn a_file_is_read_to_its_end_wherever_its_pieces_end() {
    // Text that is all ASCII so far is fetched one piece at a time.
    for (start, row, last, expected) in long_files() {
        let above = start.to_owned() + &row.replace('é', "ee").repeat(260);
        for cut in (0..last.len()).step_by(3) {
            let padding = " ".repeat(super::super::stream::PIECE_BYTES - above.len() - cut);
            let found = inspect("a", format!("{above}{padding}{last}")).unwrap();
            assert_eq!(
                (&*columns(&found.shape), found.records),
                (expected, Some(261)),
                "{last} at {cut}"
            );
        }
    }
}

#[test]
fn a_file_beyond_the_budget_is_named_as_sampled() {
    let reader = Reader { max_bytes: 200_000, ..Reader::new(&[], Default::default()).unwrap() };
    for (start, row, last, all_columns) in long_files() {
        let text = format!("{start}{}{last}", row.repeat(600));
        let found = reader.inspect("a", &text.into_bytes(), &[]).unwrap();
        assert_ne!(columns(&found.shape), all_columns);
        assert_eq!(found.warnings, [crate::SAMPLED]);
        assert!((580..620).contains(&found.records.unwrap()), "{last}: {:?}", found.records);
    }
}

#[test]
fn a_late_byte_settles_the_encoding() {
    let bytes =
        [b"id,name\n", format!("1,{}\n", "a".repeat(999)).repeat(1100).as_bytes(), b"2,Ren\xe9e\n"]
            .concat();
    assert_eq!(
        parameter(&inspect("a.csv", bytes).unwrap().shape, "lakebinder.encoding"),
        "windows-1252"
    );
}

#[test]
fn a_row_has_a_limit() {
    let record = |mebibytes: usize| format!("{{\"a\":\"{}\"}}", "x".repeat(mebibytes << 20));
    assert_eq!(outcome(inspect("a.json", record(2))), "a:string");
    assert!(outcome(inspect("a.json", record(17))).contains("16 MiB; a classifier's JsonPath"));
}

#[test]
fn a_failure_of_the_storage_says_nothing_about_the_file() {
    struct Failing(Vec<u8>);
    impl crate::Source for Failing {
        fn size(&self) -> u64 {
            self.0.size()
        }

        fn read(&self, range: std::ops::Range<u64>) -> std::io::Result<Vec<u8>> {
            if range.start == 0 {
                self.0.read(range)
            } else {
                Err(std::io::ErrorKind::TimedOut.into())
            }
        }
    }
    for (start, row, last, _) in long_files() {
        let source = Failing(format!("{start}{}{last}", row.replace('é', "ee").repeat(300)).into());
        let outcome = Reader::new(&[], Default::default()).unwrap().inspect("a", &source, &[]);
        assert!(
            matches!(outcome, Err(Unreadable::Io(it)) if it.kind() == std::io::ErrorKind::TimedOut)
        );
    }
}

#[test]
fn damaged_files_never_panic() {
    let mut random = fastrand::Rng::with_seed(5);
    let texts = [
        "sep=;\nTitle\n\nid;\"né\";2024\r\n1; \"a\"\"\\\"\nb\" ;2,5\n;;\n2;NA;1e3\n",
        "```csv\nQ,,R\nday,n,n\n,kg,%\n1/2/2024 1:02 PM,\"1,234.5\",(3)\n5 Jan 2024,−２,1'000\nTotal,1,2\n```\n",
        "[{\"a\":[1,{\"É\":null,\"é\":2}],\"b\":\"\\u00e9\"},{\"A\":1.5e3}]\n{\"a\":{}}",
        "<?xml version='1.0'?><r><i a='é'>x<b>&amp;</b><b/><![CDATA[y]]></i><!-- c --><i/></r>",
    ];
    for text in texts {
        let packed = archives(text.as_bytes()).map(|(name, _, bytes)| (name, bytes, 50));
        for (name, bytes, rounds) in packed.into_iter().chain([("a.csv", text.into(), 3000)]) {
            for _ in 0..rounds {
                let mut damaged = bytes.clone();
                for _ in 0..random.usize(..6) {
                    let other = [random.u8(..), bytes[random.usize(..bytes.len())]];
                    damaged[random.usize(..bytes.len())] = other[random.usize(..4).min(1)];
                }
                damaged.truncate(random.usize(..bytes.len() * 2));
                if let Ok(found) = inspect(if random.bool() { name } else { "a" }, damaged) {
                    assert!(!parameter(&found.shape, "classification").is_empty());
                    assert!(!found.shape.fields.is_empty());
                }
            }
        }
    }
}
