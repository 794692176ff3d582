use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{HIVE_NULL, KeyType, read_values};

fn keys(declared: &[(&str, &str)]) -> Vec<Column> {
    let key = |(name, kind): &(&str, &str)| Column {
        name: name.to_string(),
        r#type: Some(kind.to_string()),
        ..Column::default()
    };
    declared.iter().map(key).collect()
}

/// Checks which of `values` each filter selects on a table with the one key `k`.
fn check(kind: &str, values: &[&str], cases: &[(&str, &[&str])]) {
    let keys = keys(&[("k", kind)]);
    for (text, expected) in cases {
        let filter =
            PartitionFilter::parse(text, &keys).unwrap_or_else(|error| panic!("{text}: {error}"));
        let passes = |value: &&str| {
            filter.matches(&read_values(&[KeyType::of(&keys[0])], &[value.to_string()]))
        };
        assert_eq!(values.iter().copied().filter(passes).collect::<Vec<_>>(), *expected, "{text}");
    }
}

#[test]
fn string_keys_compare_as_text() {
    check(
        "varchar(9)",
        &["10", "9", "abc", "a_c", "o'b", "x\\", HIVE_NULL],
        &[
            ("k < '9'", &["10"]),
            ("K = 10", &["10"]),
            ("((k in ('abc', '9')))", &["9", "abc"]),
            ("(k) IN ('abc', \"9\")", &["9", "abc"]),
            ("((k) NOT IN ('abc', '9', '10', 'a_c', 'o''b'))", &["x\\", HIVE_NULL]),
            ("k = 'o\\'b'", &["o'b"]),
            ("(k = 'x\\') or (k = '9')", &["9", "x\\"]),
            ("\"k\" = \"abc\"", &["abc"]),
            ("\"abc\" = `k`", &["abc"]),
            ("(k = '__HIVE_DEFAULT_PARTITION__')", &[HIVE_NULL]),
            ("k IS NULL", &[]),
            ("k like 'a_c'", &["abc", "a_c"]),
            ("k like 'a!_%' escape '!'", &["a_c"]),
            ("k like '%b%'", &["abc", "o'b"]),
            ("k like 'a_.*'", &["a_c"]),
            ("k like '.*b.*'", &["abc", "o'b"]),
            ("k like '.*c' and k not like 'ab%'", &["a_c"]),
        ],
    );
}

#[test]
fn integer_keys_compare_as_numbers_and_know_null() {
    check(
        "int",
        &["-1", "2", "02", "10", HIVE_NULL],
        &[
            ("k = '2'", &["2", "02"]),
            ("k>-1 AND k<10L", &["2", "02"]),
            ("5 < k", &["10"]),
            ("k != 2", &["-1", "10"]),
            ("NOT (k = 2)", &["-1", "10"]),
            ("k NOT BETWEEN 0 AND 9", &["-1", "10"]),
            ("((k >= 1 AND k < 5) OR (k = 10))", &["2", "02", "10"]),
            ("k = -1 or k = 2 and k = 10", &["-1"]),
            ("k is null", &[HIVE_NULL]),
            ("(k = '__HIVE_DEFAULT_PARTITION__')", &[HIVE_NULL]),
            ("(k <> '__HIVE_DEFAULT_PARTITION__')", &["-1", "2", "02", "10"]),
            ("k in (10, '__HIVE_DEFAULT_PARTITION__')", &["10", HIVE_NULL]),
            ("k not in (10, '__HIVE_DEFAULT_PARTITION__')", &["-1", "2", "02"]),
            ("  ", &["-1", "2", "02", "10", HIVE_NULL]),
        ],
    );
}

#[test]
fn other_types_take_their_own_spellings() {
    check(
        "date",
        &["2021-06-07", "2021-10-01"],
        &[("k = 2021-06-07", &["2021-06-07"]), ("k > DATE '2021-7-1'", &["2021-10-01"])],
    );
    check(
        "timestamp",
        &["2020-01-01 00:02:03", "2020-01-01 00:02:03.456"],
        &[
            ("(k = '2020-01-01 00:02:03.456000')", &["2020-01-01 00:02:03.456"]),
            ("k <= 2020-01-01 00:02:03", &["2020-01-01 00:02:03"]),
        ],
    );
    check("decimal(10,2)", &["1.50", "12.00"], &[("k < 2BD", &["1.50"])]);
    check(
        "double",
        &["-Infinity", "1.5", "Infinity", "NaN"],
        &[("k > 1e308", &["Infinity", "NaN"]), ("k = 'NaN'", &["NaN"])],
    );
    check(
        "string",
        &["50%", "x50%", "500", "%ab"],
        &[("k like '.*50%'", &["50%", "x50%"]), ("k like '%a.*'", &["%ab"])],
    );
    check("boolean", &["true", "false"], &[("(k = true)", &["true"])]);
}

#[test]
fn keys_may_be_named_like_keywords() {
    for name in ["key", "end", "order", "date", "in", "not", "like", "and"] {
        let filter = PartitionFilter::parse(
            &format!("{name} = 'x' and {name} <> 'y'"),
            &keys(&[(name, "string")]),
        );
        assert!(filter.unwrap().matches(&[KeyValue::Text("x".into())]), "{name}");
    }
}

#[test]
fn a_parse_error_names_its_position_and_cause() {
    let keys = keys(&[("s", "string"), ("n", "int"), ("b", "binary")]);
    let cases = [
        ("other = 1", "position 1: 'other' is not a partition key; the keys are [s, n, b]"),
        ("1 = other", "position 5: 'other' is not a partition key"),
        ("1 = 1", "position 1: '1' is not a partition key"),
        ("s = eu", "position 5: 'eu' is not a value"),
        ("s in (7d)", "position 7: '7d' is not a value"),
        ("s = n", "position 5: 'n' is not a value"),
        ("s = null", "position 5: 'null' is not a value"),
        ("n = 'x'", "position 5: 'x' is not an integer"),
        ("n = 1+1", "position 5: '1+1' is not a value"),
        ("n like '1%'", "LIKE needs a string key"),
        ("b = 'x'", "type 'binary'"),
        ("s = 'é' and", "position 12: expected a partition key or a value"),
        ("s = 'x", "position 5: this quote is never closed"),
        ("(s = 'x'", "position 9: expected ')'"),
        ("s = 'x'; drop", "position 8: unexpected character ';'"),
        ("s = 'x' n = 1", "position 9: expected AND, OR or the end"),
        ("s in ()", "position 7: expected a partition key or a value"),
        ("n", "position 2: expected a comparison"),
        (&format!("{}n = 1", "(".repeat(100_000)), "nested more than 256"),
        (&format!("{}n = 1", "not ".repeat(1000)), "nested more than 256"),
        (&"n = 1 or ".repeat(30_000), "the limit is 262144"),
    ];
    for (text, expected) in cases {
        let error = PartitionFilter::parse(text, &keys).unwrap_err();
        assert!(error.message().starts_with("Invalid partition expression!"));
        assert!(error.message().contains(expected), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(1000) })]

    #[test]
    fn nothing_but_blank_text_selects_everything(text in "(s|n|not|in|and|or|like|is|null|date|[ ()',=<\"`\\\\é1-]){1,12}") {
        let parsed = PartitionFilter::parse(&text, &keys(&[("s", "string"), ("n", "int")]));
        prop_assert_eq!(parsed.is_ok_and(|filter| filter.keys().is_empty()), text.trim().is_empty());
    }

    #[test]
    fn like_agrees_with_a_regular_expression(pattern in "[aé%_]{0,6}", text in "[aéb]{0,7}") {
        let regex = regex::Regex::new(&format!("^{}$", pattern.replace('%', ".*").replace('_', "."))).unwrap();
        prop_assert_eq!(LikePattern::parse(&pattern, None).unwrap().matches(&text), regex.is_match(&text));
    }
}
