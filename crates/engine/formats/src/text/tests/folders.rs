use super::*;

#[test]
fn files_share_a_folder_when_one_descriptor_reads_both() {
    type Parameter = (&'static str, &'static str);
    let cases: &[(&[u8], &[u8], Option<Parameter>)] = &[
        (b"a,b\n1,x\n", b"a,b\n1,\"x,y\"\n", Some(("quoteChar", "\""))),
        (b"a,b\n1,x\n", b"a,b\n1,caf\xe9\n", Some(("serialization.encoding", "windows-1252"))),
        (b"a;b\n1;2\n", b"a;b\n1;2,5\n", Some(("lakebinder.csv.decimalSeparator", ","))),
        (b"a,b\n1,2\n", b"a,b,c\n1,2,3\n", Some(("field.delim", ","))),
        (b"a,b\n", b"a,b\n1,2\n", Some(("skip.header.line.count", "1"))),
        (b"{\"a\":1}", b"[{\"b\":1}]", Some(("paths", "a,b"))),
        (b"a,b\n1,\xc3\xa9\n", b"a,b\n1,caf\xe9\n", Some(("lakebinder.encoding", "windows-1252"))),
        (
            b"a,b\n1,\xcc\xee\xf1\xea\xe2\xe0\n",
            b"a,b\n1,caf\xe9\n",
            Some(("lakebinder.encoding", "auto")),
        ),
        (b"a;b\n1;2.5\n", b"a;b\n1;2,5\n", None),
        (b"a,b\n1,2\n", b"b,a\n1,2\n", Some(("lakebinder.csv.columnsBy", "header"))),
        (b"a,b\n1,2\n", b"Title\na,b\n1,2\n", Some(("lakebinder.csv.columnsBy", "header"))),
        (b"1,2\n3,4\n", b"Title\n1,2\n3,4\n", None),
        (b"a,b\n1,2\n", b"1,2\n3,4\n", None),
        (b"a,b\n1,2\n", b"a;b\n1;2\n", None),
        (b"{\"a\":{\"x y\":1}}", b"{\"a\":{\"x_y\":1}}", None),
    ];
    for (one, other, merged) in cases {
        let [one, other] = [one, other].map(|bytes| inspect("a.csv", bytes).unwrap().shape);
        for (one, other) in [(&one, &other), (&other, &one)] {
            assert_eq!(one.can_share_folder(other), merged.is_some(), "{one:?} {other:?}");
            let both = one.merge(other);
            if let Some((key, value)) = merged {
                assert_eq!(parameter(&both, key), *value);
            }
            let stored = serde_json::to_string(&both).unwrap();
            assert_eq!(serde_json::from_str::<Shape>(&stored).unwrap(), both);
        }
    }
}

#[test]
fn files_that_other_engines_would_misread_are_reported() {
    for other in ["Title\na,b\n1,2\n", "b,a\n1,2\n"] {
        let [one, other] = ["a,b\n1,2\n", other].map(|it| inspect("a.csv", it).unwrap());
        let warnings = one.shape.merge(&other.shape).storage(&[]).warnings;
        assert!(warnings.concat().contains("Spark and Trino go by position"));
    }
}
