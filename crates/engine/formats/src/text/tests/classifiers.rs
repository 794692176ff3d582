use lakebinder_model::{CsvClassifier, GrokClassifier, JsonClassifier, XmlClassifier};

use super::*;

fn csv(change: impl FnOnce(&mut CsvClassifier)) -> ClassifierDefinition {
    let mut classifier = CsvClassifier::default();
    change(&mut classifier);
    ClassifierDefinition::Csv(classifier)
}

fn typed(names: &[&str]) -> ClassifierDefinition {
    csv(|it| (it.custom_datatype_configured, it.custom_datatypes) = (Some(true), list(names)))
}

fn list(words: &[&str]) -> Option<Vec<String>> {
    Some(words.iter().map(|&word| word.into()).collect())
}

fn json(path: &str) -> ClassifierDefinition {
    ClassifierDefinition::Json(JsonClassifier { json_path: path.into() })
}

fn xml(tag: &str) -> ClassifierDefinition {
    let row_tag = Some(tag.into());
    ClassifierDefinition::Xml(XmlClassifier { classification: "feed".into(), row_tag })
}

fn grok(pattern: &str, custom: &str) -> ClassifierDefinition {
    ClassifierDefinition::Grok(GrokClassifier {
        classification: "log".into(),
        grok_pattern: pattern.into(),
        custom_patterns: Some(custom.into()),
    })
}

#[test]
fn a_classifier_that_fits_decides_and_one_that_does_not_is_passed_over() {
    let nested = r#"{"n":1,"data":[{"a":1},{"b":[true]}]}"#;
    for (classifier, text, expected) in [
        (csv(|it| it.delimiter = Some("~".into())), "a~b\n1~2", "a:bigint b:bigint"),
        (csv(|it| it.delimiter = Some("~".into())), "a,b\n1,2", "a:bigint b:bigint"),
        (csv(|it| it.quote_symbol = Some("'".into())), "a,b\n'1','x,y'", "a:bigint b:string"),
        (csv(|it| it.contains_header = Some("PRESENT".into())), "1,2\n3,4", "1:bigint 2:bigint"),
        (
            csv(|it| it.contains_header = Some("ABSENT".into())),
            "a,b\n3,4",
            "col0:string col1:string",
        ),
        (csv(|it| it.header = list(&["X", "y"])), "1,2\n3,4", "x:bigint y:bigint"),
        (csv(|it| it.allow_single_column = Some(true)), "n\n1\n2", "n:bigint"),
        (csv(|it| it.disable_value_trimming = Some(true)), "a,b\n1, 2", "a:bigint b:string"),
        (csv(|it| it.serde = Some("LazySimpleSerDe".into())), "a,b\n1,\"2\"", "a:bigint b:string"),
        (csv(|_| {}), "{\"a\":1,\"b\":2}", "a:int b:int"),
        (typed(&["SHORT", "date"]), "a,b\n1,2024-01-31", "a:smallint b:date"),
        (json("$.data[*]"), nested, "a:int b:array<boolean>"),
        (json("$['data'][0]"), nested, "a:int"),
        (json("$.data[*].a"), nested, "record:int"),
        (json("$.*"), r#"{"x":{"a":1},"y":{"a":2}}"#, "a:int"),
        (json("$[*]"), r#"{"x":1}"#, "x:int"),
        (xml("i"), "<r><g><i a='1'/><i a='2'/></g></r>", "a:bigint"),
        (
            grok("%{IP:Host} %{CODE:n:int} (?<rest>.*)", "CODE \\d+"),
            "10.0.0.1 7 x",
            "host:string n:int rest:string",
        ),
        (grok("%{INT:n}", ""), "a,b\n1,2", "a:bigint b:bigint"),
    ] {
        assert_eq!(outcome(inspect_with(&[classifier], "a", text)), expected, "{text}");
    }
}

#[test]
fn the_standard_grok_patterns_read_their_logs() {
    for (pattern, line, first) in [
        (
            "%{COMMONAPACHELOG}",
            "10.0.0.1 - ann [10/Oct/2024:13:55:36 -0700] \"GET /a HTTP/1.0\" 200 23",
            "clientip",
        ),
        ("%{SYSLOGBASE} %{GREEDYDATA:text}", "Oct 11 22:14:15 box su[1]: failed", "timestamp"),
        (
            "%{TIMESTAMP_ISO8601:at} %{LOGLEVEL:level} %{QS:text}",
            "2024-01-31T10:00:00Z INFO \"x\"",
            "at",
        ),
    ] {
        let shape = inspect_with(&[grok(pattern, "")], "a.log", line).unwrap().shape;
        assert_eq!(shape.fields[0].name, first);
        assert_eq!(parameter(&shape, "input.format"), pattern);
    }
}

#[test]
fn a_classifier_that_could_never_work_is_refused() {
    let doubling: String = (0..25).map(|n| format!("P{n} %{{P{0}}}%{{P{0}}}\n", n + 1)).collect();
    for (classifier, cause) in [
        (csv(|it| it.delimiter = Some("\"".into())), "must differ"),
        (csv(|it| it.delimiter = Some("||".into())), "one character"),
        (csv(|it| it.contains_header = Some("YES".into())), "ContainsHeader"),
        (csv(|it| it.serde = Some("Other".into())), "Serde"),
        (typed(&["MONEY"]), "MONEY"),
        (json("data"), "start with $"),
        (json("$..a"), "not supported"),
        (json("$[?(@.a)]"), "not supported"),
        (xml("<i>"), "RowTag"),
        (grok("%{NOPE:a}", ""), "NOPE"),
        (grok("%{A:a}", "A %{B}\nB %{A}"), "refers to itself"),
        (grok("%{P0:a}", &(doubling + "P25 x")), "too many"),
        (grok("%{INT:a:money}", ""), "money"),
        (grok("%{INT:a}(", ""), "not valid"),
        (grok("%{INT}", ""), "no field"),
    ] {
        let error = Reader::new(&[classifier], Default::default()).err().unwrap();
        assert!(error.message().contains(cause), "{cause}: {}", error.message());
    }
}
