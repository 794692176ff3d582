"""Hive's DDL, views, and the statements that write."""

import base64
import gzip
import json

import fastavro
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from support.athena import CSV, fails
from support.errors import refused
from support.files import write


def data_files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_databases(sql):
    name = f"{sql.database}_2"
    sql(f"CREATE SCHEMA `{name}` COMMENT 'c' WITH DBPROPERTIES ('a'='1')")
    sql(f"-- again\nCREATE DATABASE IF NOT EXISTS {name};")
    with fails("ALREADY_EXISTS"):
        sql(f"CREATE DATABASE {name}")
    sql(f"ALTER DATABASE {name} SET DBPROPERTIES ('b'='2')")
    found = sql.glue.get_database(Name=name)["Database"]
    assert (found["Description"], found["Parameters"]) == ("c", {"a": "1", "b": "2"})
    assert sql.column(f"SHOW DATABASES LIKE '{sql.database}.*'") == [sql.database, name]
    sql(f"CREATE VIEW {name}.v AS SELECT 1 AS a")
    with fails("GENERIC_USER_ERROR", "is not empty"):
        sql(f"DROP DATABASE {name}")
    sql(f"DROP DATABASE {name} CASCADE")
    sql(f"DROP DATABASE IF EXISTS {name}")
    assert sql(f"SHOW DATABASES LIKE '{name}'") == []


def test_a_table_is_described_and_made_again_from_its_statement(sql):
    sql(f"""CREATE EXTERNAL TABLE `t` (`id` int COMMENT 'it\\'s', `a b` struct<x:array<string>>, m map<string,decimal(5,2)>)
        COMMENT 'mine' PARTITIONED BY (day date) {CSV} ESCAPED BY '\\\\' LINES TERMINATED BY '\\n'
        STORED AS TEXTFILE LOCATION '{sql.folder}/t' TBLPROPERTIES ('skip.header.line.count'='1')""")  # noqa: E501
    described = [[cell.strip() for cell in line.split("\t")] for line in sql.column("DESCRIBE t")]
    assert described[:2] == [["id", "int", "it's"], ["a b", "struct<x:array<string>>", ""]]
    assert described[3] == described[-1] == ["day", "date", ""]
    assert sql.column("SHOW COLUMNS IN t") == ["id", "a b", "m", "day"]
    assert sql.column("SHOW TBLPROPERTIES t('skip.header.line.count')") == ["1"]
    assert any(f"{sql.folder}/t" in line for line in sql.column("DESCRIBE FORMATTED t"))
    listed = f"SELECT column_name, data_type, extra_info FROM information_schema.columns WHERE table_schema = '{sql.database}'"  # noqa: E501
    assert sql.lines(listed) == [
        "a b|row(x array(varchar))|NULL",
        "day|date|partition key",
        "id|integer|NULL",
        "m|map(varchar, decimal(5,2))|NULL",
    ]
    before, statement = sql.table("t"), "\n".join(sql.column("SHOW CREATE TABLE t"))
    sql("DROP TABLE t")
    assert sql("SHOW TABLES") == []
    sql(statement)
    for member in ("StorageDescriptor", "PartitionKeys", "Parameters", "Description"):
        assert sql.table("t")[member] == before[member]
    with fails("TABLE_ALREADY_EXISTS"):
        sql(statement)


def test_partitions_and_columns_are_altered(sql):
    for folder, text in [("t/k=a/n=1", "1,x"), ("t/k=b%2Fc/n=2", "2,y"), ("t/k=a/n=oops", "0,"), ("elsewhere", "3,z")]:
        write(sql.folder / folder / "f", text)
    sql(f"CREATE EXTERNAL TABLE t (id int) PARTITIONED BY (k string, n int) {CSV} LOCATION '{sql.folder}/t'")
    assert sql("SELECT * FROM t") == []
    repaired = sql.column("MSCK REPAIR TABLE t")
    assert "Repair: Added partition to metastore t:k=a/n=1" in repaired and "n=oops" in repaired[-1]
    add = f"PARTITION (n = 3, k = 'z') LOCATION '{sql.folder}/elsewhere'"
    sql(f"ALTER TABLE t ADD {add}")
    sql(f"ALTER TABLE t ADD IF NOT EXISTS {add}")
    with fails("ALREADY_EXISTS"):
        sql(f"ALTER TABLE t ADD PARTITION (k = 'new', n = 9) {add}")
    assert sql.lines("SELECT * FROM t") == ["1|a|1", "2|b/c|2", "3|z|3"]
    assert sql.column("SHOW PARTITIONS t") == ["k=a/n=1", "k=b%2Fc/n=2", "k=z/n=3"]
    assert sql('SELECT * FROM "t$partitions" WHERE n > 1 ORDER BY n DESC') == [["z", "3"], ["b/c", "2"]]

    sql("ALTER TABLE t PARTITION (k = 'z', n = 3) RENAME TO PARTITION (k = 'y', n = 4)")
    sql("ALTER TABLE t DROP PARTITION (k = 'b/c'), PARTITION (k = 'a', n = 1)")
    sql("ALTER TABLE t DROP IF EXISTS PARTITION (k = 'none')")
    sql("ALTER TABLE t ADD COLUMNS (word string)")
    assert sql.lines("SELECT * FROM t") == ["3|NULL|y|4"]
    sql("ALTER TABLE t PARTITION (k = 'y', n = 4) ADD COLUMNS (word string)")
    sql("ALTER TABLE t CHANGE COLUMN id number bigint")
    assert sql.lines("SELECT number, word FROM t") == ["3|z"]
    sql(f"ALTER TABLE t PARTITION (k = 'y', n = 4) SET LOCATION '{sql.folder}/t/k=a/n=1'")
    sql("ALTER TABLE t REPLACE COLUMNS (word string)")
    sql("ALTER TABLE t SET TBLPROPERTIES ('owner' = 'us')")
    assert sql.lines("SELECT * FROM t") == ["x|y|4"] and sql.table("t")["Parameters"]["owner"] == "us"


def test_views_are_in_prestos_encoding(sql):
    sql("CREATE TABLE t AS SELECT * FROM (VALUES (1, 'a'), (2, 'b')) v(n, s)")
    sql("CREATE VIEW v AS SELECT n + 1 AS m, s FROM t")
    sql("CREATE OR REPLACE VIEW w AS SELECT max(m) AS most FROM v")
    assert sql(f"SELECT * FROM {sql.database}.w", QueryExecutionContext={}) == [["3"]]
    text = sql.table("v")["ViewOriginalText"].removeprefix("/* Presto View: ").removesuffix(" */")
    view = json.loads(base64.b64decode(text))
    assert (view["originalSql"], view["columns"][0]) == (
        "SELECT n + 1 AS m, s FROM t",
        {"name": "m", "type": "integer"},
    )
    assert sql.column("SHOW TABLES LIKE 'v%|t*'") == ["t", "v"]
    assert sql.column("SHOW VIEWS") == ["v", "w"]
    assert sql.column("SHOW CREATE VIEW v")[1] == view["originalSql"]
    with fails("INVALID_VIEW", "recursive"):
        sql("CREATE OR REPLACE VIEW v AS SELECT most AS m FROM w")
    with fails("GENERIC_USER_ERROR", "DROP VIEW"):
        sql("DROP TABLE v")
    sql("ALTER TABLE t CHANGE n n double")
    with fails("VIEW_IS_STALE"):
        sql("SELECT * FROM v")
    sql("DROP VIEW v")
    with fails("INVALID_VIEW", "does not exist"):
        sql("SELECT * FROM w")


EVERY_TYPE = """true AS b, TINYINT '-1' AS t, 2 AS i, BIGINT '9007199254740993' AS l, REAL '1.5' AS r, 0.1 AS d,
    'é "x"' AS s, X'00ff' AS y, DATE '1969-12-31' AS day, TIMESTAMP '2024-02-29 01:02:03.456' AS ts,
    DECIMAL '-12.30' AS m, ARRAY[1, NULL] AS a, MAP(ARRAY['k'], ARRAY[ARRAY['v']]) AS p,
    CAST(ROW(1, 'x') AS row(n int, w varchar)) AS o"""


@pytest.mark.parametrize("kind", ["PARQUET", "ORC", "AVRO", "JSON", "TEXTFILE"])
def test_every_format_keeps_what_is_written(sql, kind):
    select = f"SELECT {EVERY_TYPE}"
    sql(f"CREATE TABLE t WITH (format = '{kind}') AS {select}")
    sql("INSERT INTO t (i) VALUES (3)")
    (expected,) = sql(select)
    assert sql("SELECT * FROM t ORDER BY i") == [expected, [None, None, "3", *[None] * (len(expected) - 3)]]
    read = {
        "PARQUET": lambda path: pq.read_table(path).to_pylist()[0]["l"],
        "ORC": lambda path: pyarrow.orc.read_table(path).to_pylist()[0]["l"],
        "AVRO": lambda path: next(fastavro.reader(path.open("rb")))["l"],
        "JSON": lambda path: json.loads(gzip.decompress(path.read_bytes())).get("l"),
        "TEXTFILE": lambda path: json.loads(
            gzip.decompress(path.read_bytes()).split(b"\1")[3].replace(b"\\N", b"null")
        ),
    }
    assert {read[kind](path) for path in data_files(sql.folder)} == {9007199254740993, None}


def test_writes_make_partitions_and_manifests(sql):
    output = {"ResultConfiguration": {"OutputLocation": f"{sql.folder}/out"}}
    rows = "SELECT * FROM (VALUES (1, 'a/b'), (2, NULL), (3, '..')) v(n, k)"
    made = sql.run(f"CREATE TABLE t WITH (partitioned_by = ARRAY['k']) AS {rows}", **output)
    key = made["QueryExecutionId"]
    assert (made["StatementType"], sql.athena.get_query_results(QueryExecutionId=key)["UpdateCount"]) == ("DDL", 3)
    assert made["Statistics"]["DataManifestLocation"].endswith(f"/out/tables/{key}-manifest.csv")
    listed = (sql.folder / f"out/tables/{key}-manifest.csv").read_text().splitlines()
    assert (
        sorted(listed) == sql.lines('SELECT "$path" FROM t') and len(data_files(sql.folder / "out/tables" / key)) == 3
    )
    sql("INSERT INTO t SELECT n * 10, if(n = 1, k, 'new') FROM t")
    assert sql.lines("SELECT * FROM t") == ["10|a/b", "1|a/b", "20|new", "2|NULL", "30|new", "3|.."]
    assert len(sql("SHOW PARTITIONS t")) == 4

    unload = f"UNLOAD (SELECT n, k FROM t WHERE n < 2) TO '{sql.folder}/u' WITH (format = 'TEXTFILE', field_delimiter = ';', compression = 'NONE')"  # noqa: E501
    sql(unload)
    assert [path.read_text() for path in data_files(sql.folder / "u")] == ["1;a/b\n"]
    with fails("HIVE_PATH_ALREADY_EXISTS"):
        sql(unload)
    sql("CREATE TABLE empty AS SELECT * FROM t WITH NO DATA")
    assert sql("SELECT count(*), max(k) FROM empty") == [["0", None]]


def test_a_failed_write_leaves_nothing(sql):
    late = "SELECT 1 / (x * 1000 + y - 20999) AS n, x AS k FROM UNNEST(sequence(1, 20)) a(x), UNNEST(sequence(0, 999)) b(y)"  # noqa: E501
    with fails("DIVISION_BY_ZERO"):
        sql(f"CREATE TABLE t WITH (partitioned_by = ARRAY['k']) AS {late}")
    assert sql("SHOW TABLES") == [] and data_files(sql.folder) == []
    sql(f"CREATE EXTERNAL TABLE t (n bigint) PARTITIONED BY (k bigint) {CSV}")
    with fails("DIVISION_BY_ZERO"):
        sql(f"INSERT INTO t {late}")
    with fails("HIVE_TOO_MANY_OPEN_PARTITIONS"):
        sql("INSERT INTO t SELECT x, x FROM UNNEST(sequence(0, 1000)) a(x)")
    with fails("TYPE_MISMATCH"):
        sql("INSERT INTO t VALUES ('a', 1)")
    assert sql("SHOW PARTITIONS t") == [] and data_files(sql.folder) == []
    for text, name in [
        ("1", "MISSING_COLUMN_NAME"),
        ("1 a, 2 A", "DUPLICATE_COLUMN_NAME"),
        ("NULL a", "COLUMN_TYPE_UNKNOWN"),
    ]:
        with fails(name):
            sql(f"CREATE TABLE u AS SELECT {text}")


def test_text_that_its_format_cannot_hold_is_refused(sql):
    sql(f"CREATE EXTERNAL TABLE t (a string, b string) {CSV}")
    for value in ("'x,y'", "'x' || chr(10)"):
        with fails("INVALID_FUNCTION_ARGUMENT", "would not read back"):
            sql(f"INSERT INTO t VALUES ({value}, 'z')")
    assert sql("SELECT * FROM t") == []
    with fails("INVALID_FUNCTION_ARGUMENT", "would not read back"):
        sql("CREATE TABLE u WITH (format = 'TEXTFILE') AS SELECT ARRAY[CAST(NULL AS int)] AS a")


@pytest.mark.parametrize("text", ["COPY t TO '/tmp/x'", "SET datafusion.x = 1", "SELECT * FROM '/etc/passwd'"])
def test_there_is_no_other_way_to_files_or_settings(sql, text):
    with refused("InvalidRequestException", "line 1:"):
        sql(text)


@pytest.mark.parametrize("compression", ["NONE", "ZLIB", "SNAPPY", "ZSTD"])
def test_pyarrow_reads_our_orc_as_it_reads_our_parquet(sql, compression):
    values = """x * 4000000000000 - y AS l, nullif(y / 200, 1) AS runs, y % 3 = 0 AS b, CAST(y % 255 - 127 AS tinyint) AS t,
        CAST(y - 500 AS decimal(38, 30)) AS m, if(y % 7 > 0, lpad('', y, 'é')) AS s, x / 3.0 AS d,
        date_add('millisecond', (y - 500) * 123456789, TIMESTAMP '1970-01-01 00:00:00.000') AS ts,
        if(y % 5 > 0, repeat(if(y % 2 = 0, CAST(ROW(MAP(ARRAY[y], ARRAY[DATE '1000-01-01'])) AS row(p map(int, date)))), y % 4)) AS a"""  # noqa: E501
    sql(f"CREATE TABLE p AS SELECT {values} FROM UNNEST(sequence(-5, 5)) a(x), UNNEST(sequence(0, 999)) b(y)")
    sql(f"CREATE TABLE o WITH (format = 'ORC', write_compression = '{compression}') AS SELECT * FROM p")
    ((parquet,), (orc,)) = (data_files(sql.folder / name) for name in "po")
    assert pyarrow.orc.read_table(orc).sort_by("l").to_pylist() == pq.read_table(parquet).sort_by("l").to_pylist()
    assert sql("SELECT count(*) FROM (SELECT * FROM p INTERSECT SELECT * FROM o)") == [["11000"]]
