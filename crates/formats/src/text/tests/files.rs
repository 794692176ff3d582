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

#[test]
fn encodings_are_detected() {
    let utf16 = |mark: &str, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        format!("{mark}é,b\n1,2\n").encode_utf16().flat_map(bytes).collect()
    };
    for (bytes, encoding) in [
        ("\u{feff}é,b\n1,2\n".into(), ""),
        (b"\xe9,b\n1,2\n".to_vec(), "windows-1252"),
        (utf16("\u{feff}", u16::to_le_bytes), "UTF-16LE"),
        (utf16("", u16::to_le_bytes), "UTF-16LE"),
        (utf16("\u{feff}", u16::to_be_bytes), "UTF-16BE"),
        (utf16("", u16::to_be_bytes), "UTF-16BE"),
    ] {
        let shape = inspect("a.csv", bytes).unwrap().shape;
        assert_eq!(columns(&shape), "é:bigint b:bigint");
        assert_eq!(parameter(&shape, "lakebinder.encoding"), encoding);
    }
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
        ("a.json", b"{\"a\":NaN}", "NaN"),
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

#[test]
fn a_record_that_the_sample_cuts_does_not_count() {
    let filler = "é".repeat(2000);
    for (start, row, cut) in [
        ("s,b\n", format!("{filler},true\n"), "x,tr"),
        ("s,b\n", format!("{filler},true\n"), "x,\"y\nz"),
        ("", format!("{{\"s\":\"{filler}\",\"b\":true}}\n"), "{\"c\":1,\"b\":tr"),
        ("[", format!("{{\"s\":\"{filler}\",\"b\":true}},"), "{\"c\":1,\"b\":1."),
        ("<r>", format!("<i><s>{filler}</s><b>true</b></i>"), "<i><c>1</c><b>tr"),
    ] {
        let mut text = start.to_owned() + &row.repeat(250);
        text += &" ".repeat(super::super::SAMPLE_BYTES - text.len() - cut.len());
        let found = inspect("a", text + cut + &row.repeat(250)).unwrap();
        assert_eq!(columns(&found.shape), "s:string b:boolean", "{cut}");
        assert!((450..550).contains(&found.records.unwrap()), "{cut}: {:?}", found.records);
    }
}

#[test]
fn json_is_read_on_to_find_its_first_record() {
    let record = |mebibytes: usize| format!("{{\"a\":\"{}\"}}", "x".repeat(mebibytes << 20));
    assert_eq!(outcome(inspect("a.json", record(2))), "a:string");
    assert!(outcome(inspect("a.json", record(10))).contains("10 MiB"));
}

#[test]
fn damaged_files_never_panic() {
    let mut random = fastrand::Rng::with_seed(5);
    let texts = [
        "sep=;\nTitle\n\nid;\"né\";2024\r\n1; \"a\"\"\\\"\nb\" ;2,5\n;;\n2;NA;1e3\n",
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
