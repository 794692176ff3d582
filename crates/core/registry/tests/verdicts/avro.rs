use lakebinder_model::SchemaFormat::Avro;
use lakebinder_registry::{Parsed, diff, fingerprint};

use super::{assert_refused, assert_verdicts, listed_columns, on_a_large_stack};

fn json(text: &str) -> String {
    text.replace('\'', "\"")
}

fn record(fields: &str) -> String {
    json(&format!("{{'type':'record','name':'R','fields':[{fields}]}}"))
}

#[test]
#[rustfmt::skip]
fn fields() {
    let a = "{'name':'a','type':'int'}";
    assert_verdicts(Avro, record, &[
        ("", "{'name':'a','type':['null','int'],'default':null}", "", ""),
        ("", "{'name':'a','type':'int','default':1}", "", ""),
        ("", a, "R.a: the writer lacks this field", ""),
        ("", "{'name':'a','type':['null','int']}", "no default", ""),
        (a, "", "", "R.a: the writer lacks"),
        ("{'name':'a','type':'int'},{'name':'b','type':'int','default':0}", "{'name':'a','type':'int','aliases':['b']}", "both a and b", ""),
        (a, "{'name':'a','type':'int','doc':'more'}", "", ""),
        (a, "{'name':'b','type':'int'}", "R.b", "R.a"),
        (a, "{'name':'b','type':'int','aliases':['a']}", "", "R.a"),
        (a, "{'name':'b','type':'string','aliases':['a'],'default':''}", "R.b: the writer's int", "R.a"),
        (a, "{'name':'a','type':'int'},{'name':'b','type':'int','aliases':['a']}", "R.b", ""),
        ("{'name':'a','type':'int'},{'name':'b','type':'long'}", "{'name':'b','type':'long'},{'name':'a','type':'int'}", "", ""),
        (
            "{'name':'next','type':['null','R']},{'name':'a','type':'int'}",
            "{'name':'next','type':['null','R']},{'name':'a','type':'long'}",
            "", "R.a: the writer's long cannot be read as int",
        ),
        (
            "{'name':'l','type':{'type':'array','items':{'type':'record','name':'L','fields':[]}}}",
            "{'name':'l','type':{'type':'array','items':{'type':'record','name':'L','fields':[{'name':'n','type':'int'}]}}}",
            "R.l[].n", "",
        ),
    ]);
}

#[test]
#[rustfmt::skip]
fn types() {
    let (ab, abc) = ("{'type':'enum','name':'E','symbols':['A','B']}", "{'type':'enum','name':'E','symbols':['A','B','C']}");
    let decimal = |precision, scale| format!("{{'type':'bytes','logicalType':'decimal','precision':{precision},'scale':{scale}}}");
    assert_verdicts(Avro, json, &[
        ("'int'", "'long'", "", "long cannot be read as int"),
        ("'long'", "'float'", "", "float"),
        ("'float'", "'double'", "", "double"),
        ("'string'", "'bytes'", "", ""),
        ("'int'", "'string'", "int", "string"),
        ("'int'", "['null','long']", "", "null cannot be read as int"),
        ("['null','int']", "['int','null']", "", ""),
        ("['int','long']", "'double'", "", "double cannot be read as [int, long]"),
        ("{'type':'map','values':'int'}", "{'type':'map','values':'long'}", "", "map[]"),
        ("{'type':'map','values':'int'}", "{'type':'array','items':'int'}", "map", "array"),
        (ab, abc, "", "lacks the writer's symbol C"),
        ("{'type':'enum','name':'E','symbols':['A','B'],'default':'A'}", abc, "", ""),
        (ab, "{'type':'enum','name':'F','symbols':['B','A'],'aliases':['E']}", "", "enum F"),
        (ab, "{'type':'enum','name':'E','namespace':'moved','symbols':['A','B']}", "", ""),
        ("{'type':'fixed','name':'F','size':4}", "{'type':'fixed','name':'F','size':8}", "4 bytes", "8 bytes"),
        (&decimal(9, 2), &decimal(12, 2), "", "decimal(12,2)"),
        (&decimal(9, 2), "'string'", "no text", "no text"),
        (&decimal(9, 2), &decimal(9, 3), "decimal", "decimal"),
        ("'long'", "{'type':'long','logicalType':'timestamp-millis'}", "", ""),
        ("{'type':'long','logicalType':'timestamp-micros'}", "{'type':'long','logicalType':'timestamp-millis'}", "micros", "micros"),
        (
            "[{'type':'fixed','name':'a.F','size':1},{'type':'fixed','name':'b.F','size':2}]",
            "[{'type':'fixed','name':'b.F','size':2},{'type':'fixed','name':'a.F','size':1}]",
            "", "",
        ),
    ]);
}

#[test]
#[rustfmt::skip]
fn bad_definitions_say_where() {
    assert_refused(Avro, &[
        ("{\n  \"type\": \"int\",\n}", "line 3, column 1: it is not JSON (trailing comma)"),
        ("[\"null\",\n \"integer\"]", "line 2, column 2: the type 'integer' is not defined"),
        ("[\"int\", \"int\"]", "column 9: the union has 'int' twice"),
        ("[[]]", "cannot hold a union"),
        ("7", "a type is a name"),
        (&json("{'type':'record','name':'no-dash','fields':[]}"), "column 25: \"no-dash\" is no name"),
        (&json("{'type':'record','name':'R'}"), "'fields' is missing"),
        (&json("{'type':'fixed','name':'F','size':-1}"), "'size'"),
        (&json("{'type':'enum','name':'E','symbols':['A'],'default':'B'}"), "not one of the symbols"),
        (&json("{'type':'enum','name':'E','symbols':['A','A']}"), "twice"),
        (&record("7"), "'name' is missing"),
        (&record("{'name':'a','type':'array','items':'int'}"), "must be an object"),
        (&record("{'name':'a','type':'int'},{'name':'a','type':'int'}"), "two fields 'a'"),
        (&record("{'name':'a','type':{'type':'fixed','name':'R','size':1}}"), "'R' is defined twice"),
        (&record("{'name':'a','type':'string','default':null}"), "the default of 'a' is not of its type, string"),
        (&record("{'name':'a','type':'int','default':3000000000}"), "the default of 'a'"),
        (&record("{'name':'a','type':'R','default':{'a':1}}"), "the default of 'a'"),
        (&"[".repeat(100_000), "more than 127 levels"),
        (&" ".repeat(170_001), "at most 170000 characters"),
    ]);
}

#[test]
fn a_long_chain_of_names_ends_the_search() {
    on_a_large_stack(|| {
        let link = |n: usize| {
            format!(
                "{{'name':'f{n}','type':{{'type':'record','name':'T{n}','fields':[{{'name':'x','type':['null','T{}']}}]}}}},",
                n.max(1) - 1
            )
        };
        let links = String::from_iter((0..500).map(link));
        let [reader, writer] = ["g", "f"].map(|prefix| {
            let fields =
                links.replace("'name':'f", &format!("'default':{{'x':null}},'name':'{prefix}"));
            Parsed::new(Avro, &record(&format!("{fields}{{'name':'last','type':'T499'}}"))).unwrap()
        });
        assert!(reader.reads(&writer).unwrap_err().rule.contains("within 200 levels"));
    });
}

#[test]
fn layout_is_no_part_of_a_fingerprint_but_a_doc_is() {
    let of = |text: &str| fingerprint(Avro, &json(text)).unwrap();
    let plain = of("{'type':'int','doc':'a'}");
    assert_eq!(plain, of("\u{feff}{ 'doc': '\\u0061',\r\n 'type': 'int' }\n"));
    assert_ne!(plain, of("{'type':'int','doc':'b'}"));
    assert_eq!(plain[..4], [185, 60, 115, 197], "fingerprints are stored");
}

#[test]
fn columns_and_diff() {
    let fields = "{'name':'Id','type':'long'},{'name':'at','type':['null',{'type':'long','logicalType':'timestamp-millis'}]},\
        {'name':'m','type':{'type':'map','values':{'type':'record','name':'P','fields':[{'name':'n','type':\
        {'type':'fixed','name':'D','size':4,'logicalType':'decimal','precision':9,'scale':2}}]}}},{'name':'u','type':['int','string']}";
    assert_eq!(
        listed_columns(Avro, &record(fields)),
        "id bigint, at timestamp, m map<string,struct<n:decimal(9,2)>>, u uniontype<int,string>"
    );
    assert!(
        listed_columns(Avro, &record("{'name':'r','type':['null','R']}"))
            .contains("contains itself")
    );
    assert!(
        listed_columns(Avro, &record("{'name':'a','type':'int'},{'name':'A','type':'int'}"))
            .contains("only in case")
    );
    assert!(listed_columns(Avro, "\"int\"").contains("no record"));
    let [old, new] = ["int", "long"].map(|it| record(&format!("{{'name':'a','type':'{it}'}}")));
    assert_eq!(
        diff(Avro, &old, &new).unwrap(),
        json("[{'op':'replace','path':'/fields/0/type','value':'long'}]")
    );
}
