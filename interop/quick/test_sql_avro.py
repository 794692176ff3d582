"""Avro files read through their table's `avro.schema.literal`."""

import io
import json

import fastavro
import pytest

from harness.server import Server
from support.athena import QUERY, Sql, fails
from support.callers import Caller


def record(name="row", **fields):
    described = [{"name": key, **(it if is_field(it) else {"type": it})} for key, it in fields.items()]
    return {"type": "record", "name": name, "fields": described}


def is_field(described):
    return isinstance(described, dict) and described.get("is_field")


def field(kind, **more):
    return {"is_field": True, "type": kind, **more}


def array(items):
    return {"type": "array", "items": items}


def enum(*symbols, **more):
    return {"type": "enum", "name": "colour", "symbols": symbols, **more}


def write(path, schema, rows, codec="null"):
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        fastavro.writer(file, schema, rows, codec, sync_interval=40)


def declare(sql, columns, literal, place="TBLPROPERTIES"):
    how = "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.avro.AvroSerDe'"
    properties = f"('avro.schema.literal' = '{json.dumps(literal)}')"
    rest = (
        f"STORED AS AVRO {place} {properties}" if place == "TBLPROPERTIES" else f"{place} {properties} STORED AS AVRO"
    )
    sql(f"CREATE EXTERNAL TABLE t ({columns}) {how} {rest}")


@pytest.mark.parametrize("place", ["TBLPROPERTIES", "WITH SERDEPROPERTIES"])
def test_an_alias_and_a_default(sql, place):
    new = record(id="long", amount=field("double", aliases=["amt"]), currency=field("string", default="EUR"))
    for number, codec in enumerate(["null", "deflate", "snappy", "zstandard", "bzip2", "xz"]):
        write(sql.folder / "t" / codec, record(amt="int", id="int"), [{"id": number, "amt": 5}] * 30, codec)
    write(sql.folder / "t/new", new, [{"id": 9, "amount": 0.5, "currency": "USD"}])
    declare(sql, "id bigint, amount double, currency string", new, place)
    assert sql.lines("SELECT currency, sum(amount), count(DISTINCT id) FROM t GROUP BY 1") == [
        "EUR|900.0|6",
        "USD|0.5|1",
    ]
    assert sql.lines("SELECT count(*) FROM t WHERE currency = 'EUR' AND amount = 5 AND id = 2") == ["30"]
    sql("INSERT INTO t VALUES (10, 1.5, NULL)")
    assert sql.lines("SELECT * FROM t WHERE id > 8") == ["10|1.5|NULL", "9|0.5|USD"]


def test_resolution_at_any_depth_gives_what_fastavro_reads(sql):
    old = record(
        lines=array(["null", record("line", qty="int", gone="string")]),
        by={"type": "map", "values": record("price", net="float")},
        colour=enum("RED", "TEAL", "BLUE"),
        text="bytes",
        one="int",
    )
    line = record("line", count=field("long", aliases=["qty"]), tags=field(array("string"), default=["a", "b"]))
    new = record(
        lines=array([line, "null"]),
        by={"type": "map", "values": record("price", net="double", tax=field(["double", "null"], default=0.25))},
        colour=enum("BLUE", "RED", "OTHER", default="OTHER"),
        text="string",
        one=["null", "double"],
        home=field(
            record("place", city=field("string", default="Oslo"), zip="int"), default={"city": "Rome", "zip": 7}
        ),
        rates=field({"type": "map", "values": "boolean"}, default={"k": True}),
    )
    lines = [{"qty": 2, "gone": "x"}, None]
    rows = [
        {"lines": lines, "by": {"k": {"net": 1.5}}, "colour": it, "text": b"hi", "one": 1} for it in ("TEAL", "BLUE")
    ]
    write(sql.folder / "t/f", old, rows)
    columns = """lines array<struct<count:bigint,tags:array<string>>>, `by` map<string,struct<net:double,tax:double>>,
        colour string, text string, one double, home struct<city:string,zip:int>, rates map<string,boolean>"""
    declare(sql, columns, new)
    names = [it["name"] for it in new["fields"]]
    found = sql("SELECT " + ", ".join(f'json_format(CAST("{name}" AS json))' for name in names) + " FROM t")
    expected = list(fastavro.reader(io.BytesIO((sql.folder / "t/f").read_bytes()), new))
    assert [dict(zip(names, map(json.loads, row), strict=True)) for row in found] == expected


def test_unions_and_logical_types_are_the_literals(sql):
    write(
        sql.folder / "t/a",
        record(u=["int", "null", "string"], at="long"),
        [{"u": it, "at": 1500} for it in (3, None, "x")],
    )
    write(sql.folder / "t/b", record(u="float", at="long"), [{"u": 0.5, "at": 0}])
    time, day = {"type": "long", "logicalType": "timestamp-millis"}, {"type": "int", "logicalType": "date"}
    literal = record(u=["null", "string", "double"], at=time, day=field(day, default=1))
    declare(sql, "u struct<tag:tinyint,field0:string,field1:double>, at timestamp, day date", literal)
    assert sql.lines("SELECT u.tag, u.field0, u.field1 FROM t") == [
        "0|x|NULL",
        "1|NULL|0.5",
        "1|NULL|3.0",
        "NULL|NULL|NULL",
    ]
    assert sql.lines("SELECT max(at), min(day) FROM t") == ["1970-01-01 00:00:01.500|1970-01-02"]
    write(sql.folder / "t/c", record(u="boolean"), [{"u": True}])
    with fails("HIVE_BAD_DATA", "fits no branch"):
        sql("SELECT u FROM t")


def test_a_name_counts_before_an_alias_and_columns_beyond_the_literal_stay(sql):
    write(sql.folder / "t/f", record(amt="int", amount="int", later="string"), [{"amt": 1, "amount": 2, "later": "x"}])
    declare(sql, "amount int, later string, absent int", record(amount=field("int", aliases=["amt"]), absent="int"))
    assert sql.lines("SELECT * FROM t") == ["2|x|NULL"]


def test_a_record_inside_itself_is_json(sql):
    chain = {"n": 1, "next": {"n": 2, "next": {"n": 3, "next": None}}}
    write(sql.folder / "t/f", record(n="int", next=["null", "row"]), [chain, {"n": 4, "next": None}])
    sql("CREATE EXTERNAL TABLE t (n int, next string) STORED AS AVRO")
    assert sql.lines("SELECT n, json_extract_scalar(next, '$.next.n') FROM t") == ["1|3", "4|NULL"]


@pytest.mark.parametrize(
    ("literal", "cause"),
    [
        ({"type": "record"}, "avro.schema.literal cannot be read"),
        ("int", "not the schema of a record"),
        (record(b=field("int", default="x")), "the default of b"),
    ],
)
def test_a_bad_literal_is_named(sql, literal, cause):
    write(sql.folder / "t/f", record(a="int"), [{"a": 1}])
    declare(sql, "a int, b int", literal)
    with fails("HIVE_BAD_DATA", cause):
        sql("SELECT * FROM t")


@pytest.mark.parametrize("change", ["none", "dropped", "renamed"])
def test_an_alias_shows_a_limited_reader_no_other_column(new_store, tmp_path, change):
    lake = tmp_path / "lake"
    lake.mkdir()
    write(lake / "t/f", record(id="int", amt="int", card="string"), [{"id": 1, "amt": 5, "card": "4111"}])
    with Server(tmp_path / "server", "--lake", str(lake), store=new_store()) as server:
        root = Caller(server)
        root.govern()
        root.lakeformation.register_resource(ResourceArn=f"file://{lake}", UseServiceLinkedRole=True)
        owner, role = Sql(root, lake), root.role("reader", QUERY)
        literal = record(id="int", amount=field("int", aliases=["amt"]), note=field("string", aliases=["card"]))
        declare(owner, "id int, amount int, note string, card string", literal)
        if change == "dropped":
            owner("ALTER TABLE t REPLACE COLUMNS (id int, amount int, note string)")
        elif change == "renamed":
            owner("ALTER TABLE t CHANGE card secret string")
        root.grant(role, root.filter(owner.database, "t", "some", only=["id", "amount", "note"]), "SELECT")
        assert owner("SELECT note FROM t") == [["4111"]]
        assert owner.by(role)("SELECT id, amount FROM t") == [["1", "5"]]
        for text in ("SELECT note FROM t", "SELECT id FROM t WHERE note = '4111'"):
            with fails("HIVE_BAD_DATA"):
                owner.by(role)(text)
