"""Declared tables of Parquet, ORC and Avro: their properties, their writers' zones, and projected folders."""

import datetime as dt
import io
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from support.athena import CSV, fails
from support.files import write

TIMES = [
    dt.datetime(2015, 1, 1),
    dt.datetime(2024, 7, 1, 1, 2, 3, 456000),
    dt.datetime(1960, 2, 3),
    dt.datetime(2300, 7, 1),
]


def orc_from(zone, columns):
    """pyarrow always writes in GMT, so the same numbers are given to a zone whose name is as long."""
    out = io.BytesIO()
    pyarrow.orc.write_table(pa.table(columns), out)
    assert out.getvalue().count(b"GMT") == 1
    return out.getvalue().replace(b"GMT", zone.encode())


@pytest.mark.parametrize(
    ("zone", "region"),
    [
        ("PST", "America/Los_Angeles"),
        ("IST", "Asia/Kolkata"),
        ("AET", "Australia/Sydney"),
        ("CET", "CET"),
        ("UTC", "UTC"),
    ],
)
def test_orc_times_are_those_of_their_writers_zone(sql, zone, region):
    nested = pa.array([[{"at": it}] for it in TIMES], pa.list_(pa.struct({"at": pa.timestamp("us")})))
    by_name = pa.array([[("k", it)] for it in TIMES], pa.map_(pa.string(), pa.timestamp("us")))
    write(sql.folder / "t/f", orc_from(zone, {"at": TIMES, "l": nested, "m": by_name}))
    sql("CREATE EXTERNAL TABLE t (at timestamp, l array<struct<at:timestamp>>, m map<string,timestamp>) STORED AS ORC")
    start = dt.datetime(2015, 1, 1, tzinfo=ZoneInfo(region)).astimezone(dt.UTC)
    local = [(start + (it - TIMES[0])).astimezone(ZoneInfo(region)).replace(tzinfo=None) for it in TIMES]
    assert sql("SELECT at, l[1].at, m['k'] FROM t") == [[it.isoformat(" ", "milliseconds")] * 3 for it in local]


def test_an_unknown_zone_fails_only_the_times(sql):
    write(sql.folder / "t/f", orc_from("XYZ", {"n": [1], "at": TIMES[:1]}))
    sql("CREATE EXTERNAL TABLE t (n bigint, at timestamp) STORED AS ORC")
    assert sql("SELECT n FROM t") == [["1"]]
    with fails("HIVE_BAD_DATA", "time zone XYZ"):
        sql("SELECT at FROM t")


@pytest.mark.parametrize(
    ("kind", "harmless", "refused"),
    [
        ("PARQUET", "'parquet.block.size' = '1', 'parquet.mr.int96.write.zone' = 'UTC'", "parquet.mr.int96.write.zone"),
        ("ORC", "'orc.stripe.size' = '1', 'orc.force.positional.evolution' = 'true'", "orc.encrypt"),
        ("AVRO", "'avro.schema.literal' = 'none', 'avro.schema.name' = 'n'", "avro.schema.url"),
    ],
)
def test_a_property_that_would_change_the_rows_is_refused_by_name(sql, kind, harmless, refused):
    sql(f"CREATE EXTERNAL TABLE t (n int) STORED AS {kind} TBLPROPERTIES ({harmless})")
    sql("INSERT INTO t VALUES 1")
    assert sql("SELECT * FROM t") == [["1"]]
    sql(f"ALTER TABLE t SET TBLPROPERTIES ('{refused}' = 'other')")
    with fails("HIVE_BAD_DATA", f"property {refused}"):
        sql("SELECT * FROM t")
    sql(f"ALTER TABLE t UNSET TBLPROPERTIES ('{refused}')")
    assert sql("SELECT * FROM t") == [["1"]]


def test_wrong_parquet_statistics_can_be_ignored(sql):
    out = io.BytesIO()
    pq.write_table(pa.table({"s": ["aaaa", "mmmm"]}), out)
    footer = len(out.getvalue()) - 8 - int.from_bytes(out.getvalue()[-8:-4], "little")
    write(sql.folder / "t/f", out.getvalue()[:footer] + out.getvalue()[footer:].replace(b"mmmm", b"bbbb"))
    sql("CREATE EXTERNAL TABLE t (s string) STORED AS PARQUET")
    assert sql("SELECT * FROM t WHERE s = 'mmmm'") == []
    sql("ALTER TABLE t SET TBLPROPERTIES ('parquet.ignore.statistics' = 'true')")
    assert sql("SELECT * FROM t WHERE s = 'mmmm'") == [["mmmm"]]


@pytest.mark.parametrize("kind", ["timestamp", "string"])
def test_a_projected_folder_is_read_with_or_without_escapes(sql, kind):
    properties = {
        "enabled": "true",
        "at.type": "date",
        "at.format": "yyyy-MM-dd HH:mm:ss",
        "at.range": "2025-03-01 06:00:00,2025-03-01 06:00:05",
        "at.interval": "2",
        "at.interval.unit": "SECONDS",
        "by.type": "enum",
        "by.values": "a:b,a%3Ab",
    }
    listed = ", ".join(f"'projection.{key}' = '{value}'" for key, value in properties.items())
    sql(f"CREATE EXTERNAL TABLE t (n int) PARTITIONED BY (at {kind}, `by` string) {CSV} TBLPROPERTIES ({listed})")
    write(sql.folder / "t/at=2025-03-01 06:00:02/by=a:b/f", "1\n")
    write(sql.folder / "t/at=2025-03-01 06:00:02/by=a%3Ab/f", "2\n")
    write(sql.folder / "t/at=2025-03-01 06%3A00%3A04/by=a%253Ab/f", "3\n")
    query = 'SELECT n, second(CAST(at AS timestamp)), "by" FROM t'
    assert sql.lines(query) == ["1|2|a:b", "2|2|a:b", "3|4|a%3Ab"]
    moment = f"{'TIMESTAMP ' * (kind == 'timestamp')}'2025-03-01 06:00:02'"
    assert sql.lines(f"SELECT sum(n) FROM t WHERE at = {moment}") == ["3"]
