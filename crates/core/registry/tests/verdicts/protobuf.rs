use lakebinder_model::SchemaFormat::Protobuf;
use lakebinder_registry::{diff, fingerprint};

use super::{assert_refused, assert_verdicts, listed_columns};

const IMPORTS: &str = "import 'google/protobuf/timestamp.proto'; import 'google/protobuf/duration.proto'; \
    import 'google/protobuf/wrappers.proto'; import 'google/type/money.proto';";

fn file(body: &str) -> String {
    format!("syntax = 'proto3'; package shop; {IMPORTS} {body}")
}

fn message(fields: &str) -> String {
    file(&format!("message M {{ {fields} }}"))
}

#[test]
#[rustfmt::skip]
fn fields() {
    assert_verdicts(Protobuf, message, &[
        ("int32 a = 1;", "int32 a = 1; string b = 2;", "", ""),
        ("int32 a = 1;", "int32 renamed = 1;", "", ""),
        ("int32 a = 1;", "optional int64 a = 1;", "", ""),
        ("int32 a = 1;", "int32 a = 2;", "shop.M.a: its number is 1 for the writer, and 2", "its number"),
        ("int32 a = 1;", "sint32 a = 1;", "int32 cannot be read as sint32", "sint32"),
        ("float a = 1;", "double a = 1;", "float", "double"),
        ("fixed32 a = 1;", "sfixed32 a = 1;", "", ""),
        ("string a = 1;", "bytes a = 1;", "", "bytes cannot be read as string"),
        ("string a = 1;", "repeated string a = 1;", "", "repeats this field"),
        ("map<string, int32> a = 1;", "map<string, string> a = 1;", "shop.M.a.value", "value"),
        ("int32 a = 1;", "reserved 1; reserved 'a';", "", ""),
        ("reserved 1 to 5;", "int32 a = 5;", "reserves", "reserves"),
        ("reserved 'a';", "int32 a = 9;", "reserves", "reserves"),
        ("int32 a = 1;", "oneof o { int32 a = 1; string b = 2; }", "", ""),
        ("int32 a = 1; int32 b = 2;", "oneof o { int32 a = 1; int32 b = 2; }", "shop.M.o: the writer may set both a and b", ""),
        ("", "message N { int32 n = 1; } N n = 1;", "", ""),
        ("message N { int32 n = 1; } N n = 1;", "message O { int32 n = 1; } O n = 1;", "", ""),
        ("message N { M m = 1; int32 x = 2; } N n = 1;", "message N { M m = 1; string x = 2; } N n = 1;", "shop.M.n.x", "n.x"),
        ("enum E { A = 0; } E e = 1;", "enum E { A = 0; B = 1; } E e = 1;", "", ""),
        ("enum E { A = 0; B = 1; } E e = 1;", "enum E { A = 0; B = 2; } E e = 1;", "e.B: its number", "e.B"),
        ("enum E { A = 0; reserved 1; } E e = 1;", "enum E { A = 0; B = 1; } E e = 1;", "reserves", "reserves"),
        ("enum E { A = 0; } E e = 1;", "int32 e = 1;", "", ""),
        ("google.protobuf.Timestamp t = 1;", "google.protobuf.Duration t = 1;", "Timestamp", "Duration"),
        ("google.protobuf.Int32Value t = 1;", "google.protobuf.Int64Value t = 1; google.type.Money m = 2;", "", ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn required_fields() {
    assert_verdicts(Protobuf, |fields| format!("syntax = 'proto2'; message M {{ {fields} }}"), &[
        ("", "optional int32 a = 1;", "", ""),
        ("", "required int32 a = 1;", "M.a: the reader requires", ""),
        ("required int32 a = 1;", "optional int32 a = 1;", "", "requires"),
        ("enum E { A = 0; } optional E e = 1;", "enum E { A = 0; B = 1; } optional E e = 1;", "", ""),
        ("enum E { A = 0; } required E e = 1;", "enum E { A = 0; B = 1; } required E e = 1;", "", "M.e.B"),
    ]);
}

#[test]
#[rustfmt::skip]
fn messages_and_services() {
    let service = |rpcs: &str| format!("message M {{ int32 a = 1; }} message N {{ string a = 1; }} service S {{ {rpcs} }}");
    let get = "rpc Get(M) returns (N);";
    assert_verdicts(Protobuf, file, &[
        ("message M {}", "message M { Part p = 1; } message Part {}", "", ""),
        ("message M {}", "message M {} message N {}", "", "shop.N: the reader lacks this message"),
        (&service(""), &service(get), "", "shop.S.Get: the reader lacks this RPC"),
        (&service(get), &service("rpc Get(M) returns (stream N);"), "streamed", "streamed"),
        (&service(get), &service("rpc Get(N) returns (N);"), "shop.S.Get.request.a", "request.a"),
    ]);
}

#[test]
#[rustfmt::skip]
fn bad_definitions_say_where() {
    assert_refused(Protobuf, &[
        ("syntax = 'proto3';\nmessage M {\n  int32 a = 1\n}", "line 4, column 1"),
        ("syntax = 'proto3';\nmessage M {\n  Missing a = 1;\n}", "line 3, column 3"),
        ("syntax = 'proto3';\nmessage M { int32 a = 1;\n  int32 b = 1; }", "line 3"),
        ("syntax = 'proto3'; message M { reserved 1; int32 a = 1; }", "reserved"),
        ("syntax = 'proto3';\nimport '/etc/hostname';", "line 2, column 8: only well-known"),
        ("import 'Cargo.toml';", "only well-known files"),
        ("import 'schema.proto';", "import"),
        ("message M {\n optional group G = 1 {} }", "line 2, column 11: groups"),
        ("message M { extensions 5; } extend M { optional int32 a = 5; }", "extensions are not"),
        (&format!("option (a) = {}", "{a:".repeat(50_000)), "more than 30 levels"),
        (&format!("package {};", "a.".repeat(50_000)), "at most 256"),
        (&format!("package {}a;", "a . ".repeat(30_000)), "at most 256"),
        (&format!("option {}a = 1;", "(a).".repeat(30_000)), "at most 256"),
        (&format!("option (a) = {}", "{a: #>\n".repeat(20_000)), "a comment starts with"),
        ("message M { extensions 5; } extend . M { optional int32 a = 5; }", "extensions are not"),
        ("message M { extensions 5; } extend.M { optional int32 a = 5; }", "extensions are not"),
        ("/* open", "line 1"),
        ("'", "line 1"),
    ]);
}

#[test]
fn comments_and_layout_are_no_part_of_a_fingerprint() {
    let of = |text| fingerprint(Protobuf, text).unwrap();
    assert_eq!(
        of("message M{optional int32 a=1;}"),
        of("// One {\r\nmessage M { /* } */ optional int32 a = 1; }\n")
    );
    assert_ne!(of("option go_package = 'a//b';"), of("option go_package = 'a//c';"));
}

#[test]
fn columns_and_diff() {
    let text = file(
        "message Line { uint64 n = 1; } message Order { repeated Line lines = 2; map<int32, bytes> m = 1; \
         google.protobuf.Timestamp at = 3; google.protobuf.StringValue note = 4; }",
    );
    let expected =
        "lines array<struct<n:decimal(20,0)>>, m map<int,binary>, at timestamp, note string";
    assert_eq!(listed_columns(Protobuf, &text), expected);
    assert_eq!(
        diff(Protobuf, &message("int32 a = 1;"), &message("int64 a = 1;")).unwrap(),
        r#"[{"op":"replace","path":"/messages/shop.M/fields/1/type","value":"int64"}]"#
    );
}
