"""Declared tables of text read as on Athena: each property of a SerDe is applied, or refused by name."""

import pytest

from support.athena import fails
from support.files import write

SERDES = {
    "lazy": "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe",
    "csv": "org.apache.hadoop.hive.serde2.OpenCSVSerde",
    "regex": "org.apache.hadoop.hive.serde2.RegexSerDe",
    "grok": "com.amazonaws.glue.serde.GrokSerDe",
    "openx": "org.openx.data.jsonserde.JsonSerDe",
    "hive": "org.apache.hive.hcatalog.data.JsonSerDe",
}
COMMA = {"field.delim": ","}
CRLF = {**COMMA, "escape.delim": "\\", "serialization.escape.crlf": "true"}
DEEP = "array<" * 8 + "int" + ">" * 8


def declare(sql, serde, properties, columns):
    storage = {
        "Columns": [dict(zip(("Name", "Type"), column.split(" "), strict=True)) for column in columns.split(", ")],
        "Location": str(sql.folder / "t"),
        "InputFormat": "org.apache.hadoop.mapred.TextInputFormat",
        "SerdeInfo": {"SerializationLibrary": SERDES[serde], "Parameters": properties},
    }
    sql.glue.create_table(DatabaseName=sql.database, TableInput={"Name": "t", "StorageDescriptor": storage})


@pytest.mark.parametrize(
    ("serde", "properties", "columns", "content", "expected"),
    [
        ("lazy", COMMA, "a int, b int", "5,6\n\n", ["5|6", "NULL|NULL"]),
        ("lazy", COMMA, "a string, b string", "\r\n", ["|NULL"]),
        ("csv", {}, "a string, b string", "5,6\n\n", ["5|6", "NULL|NULL"]),
        ("regex", {"input.regex": "(x),(y)"}, "a string, b string", "x,y\n\n", ["NULL|NULL", "x|y"]),
        ("openx", {}, "n int", '{"n":1}\n\nno object\n', ["1", "NULL", "NULL"]),
        ("lazy", {**COMMA, "serialization.last.column.takes.rest": "true"}, "a int, b string", "1,x,y", ["1|x,y"]),
        ("lazy", CRLF, "a string, b string", r"x\ny\r\,z,\\n", ["x\ny\r,z|\\n"]),
        ("lazy", {**COMMA, "escape.delim": ""}, "a string", r"x\,n", ["x,n"]),
        ("lazy", {"field.delim": "-2"}, "a string, b string", b"\xc3\xa9\xc3\xbe\xfe\xc3\xa9", ["éþ|é"]),
        ("lazy", {"field.delim": "þ"}, "a int, b int", b"1\xfe2\n3\xc3\xbe4", ["1|2", "3|4"]),
        ("lazy", {"field.delim": "-2", "serialization.encoding": "latin1"}, "a int, b string", b"1\xfe\xe9", ["1|é"]),
        ("lazy", {"mapkey.delim": ":", "collection.delim": "|"}, "m map<string,string>", "k:a:b|k:c", ["{k=a:b}"]),
        (
            "lazy",
            {"hive.serialization.extend.nesting.levels": "true"},
            f"a {DEEP}",
            "1\v2",
            ["[" * 8 + "1, 2" + "]" * 8],
        ),
        ("lazy", {"hive.lazysimple.extended_boolean_literal": "true"}, "a boolean", "t\n0", ["false", "true"]),
        ("lazy", {"hive.serialization.decode.binary.as.base64": "false"}, "a binary", "abcd", ["61 62 63 64"]),
        (
            "lazy",
            {"timestamp.formats": r"MMM d\, yyyy HH:mm"},
            "a timestamp",
            "Jan 5, 2024 10:00",
            ["2024-01-05 10:00:00.000"],
        ),
        ("lazy", {**COMMA, "quoteChar": '"', "line.delim": "\n"}, "a string, b string", '"x,y"', ['"x|y"']),
        ("csv", {"escapeChar": "^"}, "a string, b string", '"x^"^^",y', ['x"^|y']),
        ("csv", {"quoteChar": "\0", "separatorChar": ";"}, "a string, b string", '"x;y"', ['"x|y"']),
        ("regex", {"input.regex": "id=(.)", "input.regex.case.insensitive": "true"}, "a int", "ID=7", ["7"]),
        ("grok", {"input.format": "n=%{INT:n}"}, "n int", "so n=7 it is\n", ["7"]),
        ("openx", {}, "n int", '{"n":300},\n{n:300}\n{"n":3e2}\n{\'n\'=>0x12C}\n{"n":300.9}', ["300"] * 5),
        ("openx", {}, "a double, s struct<x:int>, l array<int>", '{"a":NaN,"s":[1],"l":""}', ["NaN|{x=1}|NULL"]),
        ("openx", {"ignore.malformed.json": "true"}, "n int", '{n:1}\n{"n":', ["1", "NULL"]),
        ("hive", {"json.binary.format": "rawstring"}, "n int, b binary", '{"n":3e2,"b":"abcd"}', ["300|61 62 63 64"]),
    ],
    ids=lambda it: it if it in list(SERDES) else "",
)
def test_a_property_is_applied(sql, serde, properties, columns, content, expected):
    write(sql.folder / "t/f", content)
    declare(sql, serde, properties, columns)
    assert sql.lines("SELECT * FROM t") == expected


@pytest.mark.parametrize(
    ("serde", "key", "value"),
    [
        ("lazy", "line.delim", "|"),
        ("csv", "textinputformat.record.delimiter", ";"),
        ("hive", "json.binary.format", "hex"),
        ("hive", "text.ignore.extra.fields", "false"),
    ],
)
def test_a_property_that_is_not_applied_is_refused(sql, serde, key, value):
    declare(sql, serde, {key: value}, "a int")
    with fails("NOT_SUPPORTED", key):
        sql("SELECT * FROM t")


@pytest.mark.parametrize(
    ("serde", "columns", "content", "message"),
    [
        ("hive", "n int", "{n:300}", "not one JSON object"),
        ("openx", "n int", '{"n":1}{"n":2}', "another follows it"),
        ("openx", "n int", '{"n":3e20}', "is not integer"),
        ("lazy", f"a {DEEP}", "1", "nests deeper"),
    ],
)
def test_what_cannot_be_read_whole_is_an_error(sql, serde, columns, content, message):
    write(sql.folder / "t/f", content)
    declare(sql, serde, {}, columns)
    with fails("HIVE_BAD_DATA", message):
        sql("SELECT * FROM t")


@pytest.mark.parametrize(("serde", "properties"), [("lazy", CRLF), ("csv", {"escapeChar": "^"})])
def test_what_is_written_with_a_property_reads_back(sql, serde, properties):
    declare(sql, serde, properties, "a string, b string")
    sql("""INSERT INTO t VALUES ('x,' || chr(10) || chr(13) || '\\n^"', 'y')""")
    assert sql("SELECT * FROM t") == [['x,\n\r\\n^"', "y"]]


def test_a_delimiter_that_is_no_text_is_not_written(sql):
    declare(sql, "lazy", {"field.delim": "-2"}, "a int, b int")
    with fails("NOT_SUPPORTED", "byte outside ASCII"):
        sql("INSERT INTO t VALUES (1, 2)")
