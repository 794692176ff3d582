use super::*;

#[test]
fn json_and_xml_give_nested_columns() {
    for (text, expected, records) in [
        ("{\"B\":1,\"a\":null}\n{\"b\":3000000000,\"a\":true}\n", "b:bigint a:boolean", 2),
        (r#"[{"a":1,"b":1},{"a":1.5,"b":"x"},null]"#, "a:double b:string", 2),
        ("{\n\"a\":[{\"x\":1},{\"y\":[]}]}{\"a\":[]}", "a:array<struct<x:int,y:array<string>>>", 2),
        (r#"{"a":{"x:y":1,"x_y":true}}"#, "a:struct<x_y_2:int,x_y:boolean>", 1),
        (r#"{"ID":1,"id":"x","a,b":1,"":1}"#, "id_2:int id:string a_b:int _:int", 1),
        (r#"{"a":123456789012345678901234}"#, "a:string", 1),
        ("{\"a\":{\"b\":1}}\n{\"a\":[1]}", "a:string", 2),
        ("[[1],[2.5]]", "record:array<double>", 2),
        ("<r><i id='1'><P>1.5</P></i><i id='2'><P/></i></r>", "id:bigint p:double", 2),
        ("<r><i><t>1</t></i><i><t>1</t><t>2</t></i></r>", "t:array<bigint>", 2),
        ("<r><i><p>1</p></i><i><p u='kg'>2</p></i></r>", "p:struct<u:string,value:bigint>", 2),
        ("<?xml version='1.0'?><p><a>1</a><b><![CDATA[<]]></b></p>", "a:bigint b:string", 1),
        ("<!DOCTYPE r [<!ENTITY e '1'>]><r><i><a>&e;</a></i></r>", "a:string", 1),
    ] {
        let found = inspect("part-0", text).unwrap();
        assert_eq!((&*columns(&found.shape), found.records), (expected, Some(records)), "{text}");
    }
}

#[test]
fn an_object_whose_keys_are_data_is_a_map() {
    let members: Vec<_> = (0..5000).map(|key| format!("\"{key}\":1")).collect();
    let text = format!("{{\"a\":{{{}}}}}", members.join(","));
    assert_eq!(outcome(inspect("a.json", text)), "a:map<string,int>");
}

#[test]
fn parameters_say_where_the_values_are() {
    for (text, key, expected) in [
        (r#"{"b":1,"A":2}"#, "paths", "A,b"),
        (r#"{"b":1,"A":2}"#, "mapping.a", ""),
        (r#"{"a":1,"A":2}"#, "mapping.a_2", "A"),
        (r#"{"a":1,"A":2}"#, "case.insensitive", "false"),
        (r#"{"a":{"X-y":2}}"#, "mapping.x_y", "x-y"),
        ("{\"a\":1}\r\n{\"a\":1}\r\n", "lakebinder.json.layout", ""),
        (r#"{"a":1}{"a":1}"#, "lakebinder.json.layout", "documents"),
        (r#"[{"a":1}]"#, "lakebinder.json.layout", "documents"),
        ("<r><i a='1'/></r>", "rowTag", "i"),
        ("<r><i a='1'/></r>", "lakebinder.xml.names", r#"{"a":"@a"}"#),
    ] {
        assert_eq!(parameter(&inspect("a", text).unwrap().shape, key), expected, "{text}");
    }
}

#[test]
fn a_column_of_several_types_is_reported() {
    let found = inspect("a", r#"[{"a":1,"b":null,"c":1},{"a":"n/a","b":"x","c":1.5}]"#).unwrap();
    assert_eq!(found.warnings, ["column 'a' is string because its values are of several types"]);
}
