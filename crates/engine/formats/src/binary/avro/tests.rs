use serde_json::json;

use super::*;
use crate::binary::testing::{self, avro_file, described, refused, survives_damage};

fn shape_of(fields: Value) -> Arc<Shape> {
    testing::inspect(&avro_file(&fields.to_string())).unwrap().shape
}

fn column(kind: &Value) -> Arc<Shape> {
    shape_of(json!([{"name": "A", "type": kind}]))
}

fn literal_fields(shape: &Shape, keys: &[String]) -> Value {
    let literal = &shape.storage(keys).parameters["avro.schema.literal"];
    serde_json::from_str::<Value>(literal).unwrap()["fields"].take()
}

fn record(name: &str, x: Value, y: Value) -> Value {
    let fields = json!([{"name": "x", "type": x}, {"name": "y", "type": y}]);
    json!({"type": "record", "name": name, "fields": fields})
}

#[test]
fn types_become_hive_types() {
    let fixed =
        json!({"type": "fixed", "name": "F", "size": 4, "logicalType": "decimal", "precision": 9});
    for (kind, expected, warnings) in [
        (json!(["long", "null"]), "bigint", 0),
        (json!(["null", "int", "string"]), "uniontype<int,string>", 1),
        (json!("null"), "string", 0),
        (json!({"type": "int", "logicalType": "date"}), "date", 0),
        (json!({"type": "long", "logicalType": "time-micros"}), "bigint", 1),
        (json!({"type": "map", "values": "bytes"}), "map<string,binary>", 0),
        (record("a.R", fixed, json!("a.F")), "struct<x:decimal(9,0),y:decimal(9,0)>", 0),
        (record("R", json!("int"), json!(["null", "R"])), "struct<x:int,y:string>", 1),
    ] {
        let shape = column(&kind);
        let found = (described(&shape), shape.storage(&[]).warnings.len());
        assert_eq!(found, (format!("a:{expected}"), warnings), "{kind}");
    }
}

#[test]
fn the_literal_reads_both_files_or_comes_with_a_warning() {
    let symbols = |symbols: &[&str]| json!({"type": "enum", "name": "E", "symbols": symbols});
    let time = |unit| json!({"type": "long", "logicalType": format!("timestamp-{unit}")});
    for (one, other, expected, warnings) in [
        (json!("int"), json!("long"), json!("long"), 0),
        (json!(["int", "null"]), json!("float"), json!(["null", "double"]), 0),
        (json!("null"), json!("int"), json!(["null", "int"]), 0),
        (json!("bytes"), json!("string"), json!("string"), 0),
        (symbols(&["a", "b"]), symbols(&["c", "a"]), symbols(&["a", "b", "c"]), 0),
        (json!("int"), json!("string"), json!("string"), 1),
        (time("millis"), time("micros"), time("micros"), 1),
    ] {
        let merged = column(&one).merge(&column(&other));
        assert_eq!(literal_fields(&merged, &[])[0]["type"], expected);
        assert_eq!(merged.storage(&[]).warnings.len(), warnings, "{one} and {other}");
    }
}

#[test]
fn fields_that_some_files_lack_are_optional_and_keys_are_left_out() {
    let field = |name| json!({"name": name, "type": "int"});
    let one = shape_of(json!([field("Id"), field("old"), field("day")]));
    let merged = one.merge(&shape_of(json!([field("id"), field("new")])));
    assert_eq!(
        literal_fields(&merged, &["day".into()]),
        json!([
            {"name": "Id", "type": "int", "aliases": ["id"]},
            {"name": "old", "type": ["null", "int"], "default": null},
            {"name": "new", "type": ["null", "int"], "default": null},
        ])
    );
}

#[test]
fn schemas_that_explode_are_refused() {
    let doubled = (0..25).fold(record("R0", json!("int"), json!("int")), |inner, level| {
        record(&format!("R{}", level + 1), inner, json!(format!("R{level}")))
    });
    let deep = (0..40).fold(json!("int"), |items, _| json!({"type": "array", "items": items}));
    for (kind, cause) in
        [(doubled, "more than"), (deep, "32 deep"), (json!("Nope"), "is not defined")]
    {
        let file = avro_file(&json!([{"name": "a", "type": kind}]).to_string());
        assert!(refused(testing::inspect(&file)).contains(cause), "{cause}");
    }
}

#[test]
fn damage_never_panics() {
    let kind = record("R", json!({"type": "array", "items": "long"}), json!(["null", "R"]));
    survives_damage(&avro_file(&json!([{"name": "a", "type": kind}]).to_string()));
}
