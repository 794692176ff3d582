"""Files as tables: formats, schemas that change, what is not read, and projection."""

import datetime
import decimal
import gzip
import io

import fastavro
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from support.athena import CSV, Sql, fails
from support.crawlers import Crawler
from support.files import write

OPEN_CSV = "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'"
JSON = "ROW FORMAT SERDE 'org.openx.data.jsonserde.JsonSerDe'"


def avro(fields, rows):
    out = io.BytesIO()
    fastavro.writer(out, {"type": "record", "name": "r", "fields": [{"name": n, "type": t} for n, t in fields]}, rows)
    return out.getvalue()


def orc(columns):
    out = io.BytesIO()
    pyarrow.orc.write_table(pa.table(columns), out)
    return out.getvalue()


@pytest.mark.parametrize(
    ("stored", "old", "new"),
    [
        ("STORED AS PARQUET", {"ID": pa.array([1], pa.int32())}, {"Word": ["x"], "other": [0], "id": [2]}),
        ("STORED AS ORC", orc({"n": pa.array([1], pa.int32())}), orc({"id": [2], "text": ["x"], "other": [0]})),
        (
            "STORED AS ORC TBLPROPERTIES ('orc.column.index.access' = 'false')",
            orc({"ID": pa.array([1], pa.int32())}),
            orc({"Word": ["x"], "other": [0], "id": [2]}),
        ),
        (
            "STORED AS AVRO",
            avro([("ID", "int")], [{"ID": 1}]),
            avro([("Word", ["null", "string"]), ("id", "long")], [{"Word": "x", "id": 2}]),
        ),
        (JSON, '{"ID": 1}\n', gzip.compress(b'{"Word": "x", "other": [0], "id": "2"}')),
        (CSV, "1\r\n", gzip.compress(b"2,x,other")),
        (OPEN_CSV, '"1"\n', '"2","x"'),
    ],
    ids=["parquet", "orc", "orc by name", "avro", "json", "lazy", "open"],
)
def test_older_files_lack_newer_columns(sql, stored, old, new):
    write(sql.folder / "t/old", old)
    write(sql.folder / "t/deeper/new", new)
    for hidden in ("_SUCCESS", ".old.crc", "_temporary/x"):
        write(sql.folder / "t" / hidden, "junk")
    sql(f"CREATE EXTERNAL TABLE t (id bigint, word string) {stored}")
    assert sql.lines("SELECT * FROM t") == ["1|NULL", "2|x"]
    assert sql("SELECT id FROM t WHERE word IS NULL") == [["1"]]
    assert sql("SELECT count(*) FROM t WHERE \"$path\" LIKE '%/deeper/new'") == [["1"]]


def test_a_renamed_orc_column_keeps_its_values_and_a_crawled_table_goes_by_name(sql, crawler_server):
    write(sql.folder / "t/a.orc", orc({"id": [1], "amt": [10]}))
    sql("CREATE EXTERNAL TABLE t (id bigint, amt bigint) STORED AS ORC")
    sql("ALTER TABLE t CHANGE COLUMN amt amount bigint")
    assert sql("SELECT amount FROM t") == [["10"]]
    write(sql.folder / "u/a.orc", orc({"id": [1], "amt": [10]}))
    Crawler(crawler_server, sql.folder / "u", DatabaseName=sql.database).run()
    write(sql.folder / "u/b.orc", orc({"amt": [20], "id": [2]}))
    assert sql.lines("SELECT id, amt FROM u") == ["1|10", "2|20"]


def test_an_older_orc_partition_takes_a_new_column(sql):
    sql("CREATE EXTERNAL TABLE t (a int, b int) PARTITIONED BY (p int) STORED AS ORC")
    sql("INSERT INTO t VALUES (1, 2, 0)")
    sql("ALTER TABLE t ADD COLUMNS (c int)")
    sql("INSERT INTO t VALUES (3, 4, 5, 0)")
    assert sql.lines("SELECT * FROM t") == ["1|2|NULL|0", "3|4|5|0"]
    sql("ALTER TABLE t REPLACE COLUMNS (b int, a int)")
    with fails("NOT_SUPPORTED", "another order"):
        sql("INSERT INTO t VALUES (6, 7, 0)")


def test_a_partition_has_its_own_schema_format_and_location(sql):
    sql(f"CREATE EXTERNAL TABLE t (a int, b string) PARTITIONED BY (k int) {CSV}")
    sql("CREATE EXTERNAL TABLE parquet (a int) STORED AS PARQUET")
    text, parquet = (sql.table(name)["StorageDescriptor"] for name in ("t", "parquet"))
    for key, storage, content in [
        (1, {**text, "Columns": []}, "1,x"),
        (2, {**text, "Columns": text["Columns"][::-1]}, "y,2"),
        (3, {**parquet, "Columns": []}, {"b": ["z"], "a": [3]}),
    ]:
        write(sql.folder / f"anywhere/{key}/f", content)
        partition = {"Values": [str(key)], "StorageDescriptor": {**storage, "Location": f"{sql.folder}/anywhere/{key}"}}
        sql.glue.create_partition(DatabaseName=sql.database, TableName="t", PartitionInput=partition)
    assert sql.lines("SELECT * FROM t") == ["1|x|1", "2|y|2", "3|z|3"]


def test_only_what_is_needed_is_read(sql):
    ids = list(range(40_000))
    for key in (1, 2):
        (sql.folder / f"t/k={key}").mkdir(parents=True)
        data = pa.table({"id": ids, "wide": [f"{n * 7919:040x}" for n in ids]})
        pq.write_table(data, sql.folder / f"t/k={key}/f", row_group_size=2000, compression="none")
    sql("CREATE EXTERNAL TABLE t (id bigint, wide string) PARTITIONED BY (k int) STORED AS PARQUET")
    sql("MSCK REPAIR TABLE t")

    def scanned(text):
        return sql.run(text)["Statistics"]["DataScannedInBytes"]

    scanned("SELECT count(*) FROM t")
    whole = scanned("SELECT max(id), max(wide) FROM t")
    assert scanned("SELECT max(id), max(wide) FROM t WHERE k * 2 = 4") == whole / 2
    assert scanned("SELECT max(id) FROM t") < whole / 4
    assert scanned("SELECT max(wide) FROM t WHERE id BETWEEN 1999 AND 2000") < whole / 9
    assert sql("SELECT count(*) FROM t WHERE id BETWEEN 1999 AND 2000") == [["4"]]


@pytest.mark.parametrize("stored", ["STORED AS PARQUET", "STORED AS ORC", "STORED AS AVRO", JSON])
def test_a_corrupt_file_is_named(sql, stored):
    write(sql.folder / "t/broken", b"PAR1 and nothing like it \xff PAR1")
    sql(f"CREATE EXTERNAL TABLE t (id bigint) {stored}")
    for text in ("SELECT * FROM t", "SELECT * FROM t JOIN t AS u USING (id)"):
        with fails("HIVE_BAD_DATA", f"{sql.folder}/t/broken"):
            sql(text)


def test_avro_that_is_cut_short_or_miscounted_neither_loses_rows_nor_hangs(sql):
    sql("CREATE EXTERNAL TABLE t (id bigint) STORED AS AVRO")
    whole = avro([("id", "long")], [{"id": n} for n in range(20_000)])
    write(sql.folder / "t/f", whole)
    assert sql("SELECT count(*), max(id) FROM t") == [["20000", "19999"]]
    write(sql.folder / "t/f", whole[:-100])
    with fails("HIVE_BAD_DATA", "cut short"):
        sql("SELECT count(*) FROM t")
    three = avro([("id", "long")], [{"id": 7}] * 3)
    write(sql.folder / "t/f", three.replace(b"\x06\x06\x0e", b"\x04\x06\x0e"))
    assert sql.column("SELECT id FROM t") == ["7", "7"]


def test_avros_uuids_are_text(sql):
    uuid, text = {"type": "string", "logicalType": "uuid"}, "0f8fad5b-d9cb-469f-a165-70867728950e"
    fields = [("id", uuid), ("more", {"type": "array", "items": uuid})]
    write(sql.folder / "t/f", avro(fields, [{"id": text, "more": [text]}]))
    sql("CREATE EXTERNAL TABLE t (id string, more array<string>) STORED AS AVRO")
    assert sql("SELECT id, more[1] FROM t") == [[text, text]]


def test_other_formats_and_places_are_refused_by_name(sql):
    sql(f"CREATE EXTERNAL TABLE t (id int) ROW FORMAT SERDE 'com.example.IonSerDe' LOCATION '{sql.folder}'")
    with fails("HIVE_UNSUPPORTED_FORMAT", "com.example.IonSerDe"):
        sql("SELECT * FROM t")
    sql(f"CREATE EXTERNAL TABLE outside (line string) {CSV} LOCATION '/etc'")
    sql(f"CREATE EXTERNAL TABLE linked (line string) {CSV}")
    (sql.folder / "linked").mkdir()
    (sql.folder / "linked/f").symlink_to("/etc/passwd")
    for text in (
        "SELECT * FROM outside",
        "SELECT * FROM linked",
        "INSERT INTO outside VALUES ('x')",
        "UNLOAD (SELECT 1) TO '/etc/lakebinder-unloaded' WITH (format = 'JSON')",
    ):
        with fails("PERMISSION_DENIED"):
            sql(text)


def projected(sql, keys, settings):
    properties = ", ".join(f"'{key}' = '{value}'" for key, value in {"projection.enabled": "true", **settings}.items())
    sql(f"CREATE EXTERNAL TABLE t (n int) PARTITIONED BY ({keys}) {CSV} TBLPROPERTIES ({properties})")


def test_projection_prunes_before_it_counts(sql):
    settings = {
        "projection.region.type": "enum",
        "projection.region.values": "eu,us",
        "projection.shard.type": "integer",
        "projection.shard.range": "0,9000000000000",
        "projection.shard.digits": "3",
        "projection.hour.type": "date",
        "projection.hour.format": "yyyy/MM/dd/HH",
        "projection.hour.range": "2000/01/01/00,NOW",
        "projection.hour.interval.unit": "HOURS",
        "projection.user.type": "injected",
        "storage.location.template": f"{sql.folder}/logs/${{user}}/${{region}}-${{shard}}/${{hour}}",
    }
    projected(sql, "region string, shard bigint, hour string, user string", settings)
    write(sql.folder / "logs/ann/eu-007/2024/02/29/23/f", "1")
    write(sql.folder / "logs/ann/us-008/2024/03/01/00/f", "2")
    write(sql.folder / "logs/ann/asia-007/2024/03/01/00/f", "3")
    where = "SELECT * FROM t WHERE shard BETWEEN 5 AND 9 AND hour >= '2024/02/29' AND hour < '2024/03/02'"
    assert sql.lines(f"{where} AND user IN ('ann', 'ben')") == ["1|eu|7|2024/02/29/23|ann", "2|us|8|2024/03/01/00|ann"]
    assert sql.lines(f"{where} AND user = 'ann' AND region <> 'eu'") == ["2|us|8|2024/03/01/00|ann"]
    for condition in ("", " AND user = 'ben/../ann'"):
        with fails("CONSTRAINT_VIOLATION"):
            sql(where + condition)


def test_projection_of_dates_without_a_template(sql):
    today = datetime.datetime.now(datetime.UTC).date()
    days = [today - datetime.timedelta(days=back) for back in (1, 30)]
    for day in days:
        write(sql.folder / f"t/day={day}/f", "1")
    date = {"projection.day.type": "date", "projection.day.format": "yyyy-MM-dd"}
    projected(sql, "day date", {**date, "projection.day.range": "NOW-7DAYS,NOW"})
    assert sql.column("SELECT day FROM t") == [str(days[0])]
    sql("ALTER TABLE t SET TBLPROPERTIES ('projection.day.range' = 'soon')")
    with fails("INVALID_TABLE_PROPERTY", "projection.day.range"):
        sql("SELECT * FROM t")


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", 'id,note,n\n1,"a, ""b""\nc",5\n2,,\n', ['1|a, "b"\nc|5', "2||NULL"]),
        ("a.csv", "Report\n\nid;price\n1;2,5\n\n2;N/A\n", ["1|2.5", "2|NULL"]),
        ("a.tsv", "id\tname\n1\té\n2\tb\n".encode("utf-16"), ["1|é", "2|b"]),
        ("a.csv.gz", gzip.compress(b"1,true\n2,false\n"), ["1|true", "2|false"]),
        ("a.json", '[\n {"a": 1, "B": {"c": [1, 2]}},\n {"a": "x"}\n]', ["1|{c=[1, 2]}", "x|NULL"]),
        ("a.json", '{"a": 1, "A": 2}\n{"a": 3, "A": 4}\n', ["1|2", "3|4"]),
        ("a.xml", '<r><row id="1"><n>a &amp; b</n></row><row id="2"><n>c</n></row></r>', ["1|a & b", "2|c"]),
        (
            "a.parquet",
            {"d": [decimal.Decimal("1.50")], "t": [datetime.datetime(2024, 1, 2, 3, 4, 5, 6000)]},
            ["1.50|2024-01-02 03:04:05.006"],
        ),
    ],
    ids=range(8),
)
def test_what_a_crawler_describes_can_be_read(sql, name, content, expected):
    write(sql.folder / "t/k=1" / name, content)
    write(sql.folder / "t/k=2" / name, content)
    crawler = Crawler(sql.caller.server, sql.folder / "t")
    crawler.run()
    assert Sql(sql.caller, database=crawler.name).lines("SELECT * FROM t WHERE k = '2'") == [
        f"{line}|2" for line in expected
    ]


def test_a_crawled_table_minds_a_late_quote_and_passes_over_its_readme(sql):
    write(sql.folder / "t/a.csv", "id,name,city\n1,a,b\n")
    write(sql.folder / "t/README.md", "About\nthese files\n")
    crawler = Crawler(sql.caller.server, sql.folder / "t")
    crawler.run()
    write(sql.folder / "t/b.csv", 'id,name,city\n0,"Lee, Ann",Oslo\n')
    crawled = Sql(sql.caller, database=crawler.name)
    assert crawled("SELECT * FROM t WHERE id <> 1") == [["0", "Lee, Ann", "Oslo"]]
    with fails("INVALID_FUNCTION_ARGUMENT", "opening quote"):
        crawled("INSERT INTO t (name) VALUES ('\"a')")


def test_orc_times_reach_far_in_both_directions(sql):
    times = ["1960-05-01 01:02:03.250", "1969-12-31 23:59:58.001", "2300-01-01 00:00:00.500", "9999-12-31 23:59:59.999"]
    write(sql.folder / "t/f", orc({"at": [datetime.datetime.fromisoformat(it) for it in times]}))
    sql("CREATE EXTERNAL TABLE t (at timestamp) STORED AS ORC")
    sql("CREATE TABLE again WITH (format = 'ORC') AS SELECT * FROM t")
    assert sql.lines("SELECT * FROM t") == sql.lines("SELECT * FROM again") == times


def test_columns_by_index_and_cloudtrail_records(sql):
    write(sql.folder / "t/f", {"a": [1, 2], "id": ["x", "y"]})
    by_index = "TBLPROPERTIES ('parquet.column.index.access' = 'true')"
    sql(f"CREATE EXTERNAL TABLE t (id bigint, word string) STORED AS PARQUET {by_index}")
    assert sql("SELECT * FROM t WHERE word = 'y'") == [["2", "y"]]
    record = b'{"eventName": "Get", "userIdentity": {"type": "Root"}, "requestParameters": {"a": 1}}'
    write(sql.folder / "trail/f.json.gz", gzip.compress(b'{"Records": [%s, %s]}' % (record, record)))
    sql(f"""CREATE EXTERNAL TABLE trail (eventname string, useridentity struct<type:string>, requestparameters string)
        {JSON} STORED AS INPUTFORMAT 'com.amazon.emr.cloudtrail.CloudTrailInputFormat'
        OUTPUTFORMAT 'org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat'""")
    assert sql.lines("SELECT * FROM trail") == ['Get|{type=Root}|{"a":1}'] * 2
