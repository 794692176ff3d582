"""Trino through each endpoint, and tables that one engine wrote in the others."""

import pytest

from harness.process import free_port
from harness.trino import trino
from support.athena import Sql
from support.crawlers import CRAWL, Crawler
from support.files import write
from support.glue import columns
from support.hive import Metastore
from support.iam import service_role
from support.iceberg import Lakehouse
from support.spark import Spark
from support.views import OPEN_ROWS, ViewLake, athena, spark


def asking(connection):
    return lambda text: sorted("|".join(map(str, row)) for row in connection.cursor().execute(text).fetchall())


@pytest.fixture(scope="module", params=["MinIO", "S3 endpoint"])
def bucket(request, tmp_path_factory):
    s3_url = request.getfixturevalue("s3_url") if request.param == "MinIO" else None
    folder, port = tmp_path_factory.mktemp("bucket"), free_port()
    hive = ["--hms-listen", f"127.0.0.1:{port}", *["--hms-warehouse", "s3://unused"] * (not s3_url)]
    with (
        Lakehouse(folder, s3_url, None, *hive) as lakehouse,
        trino(folder / "trino", lakehouse.server.url, lakehouse.s3_url, port) as connection,
    ):
        yield lakehouse, asking(connection)


@pytest.mark.parametrize(
    ("catalog", "partitioning"),
    [
        ("hive", "partitioned_by"),
        ("iceberg", "partitioning"),
        ("delta", "partitioned_by"),
        ("thrift", "partitioned_by"),
        ("thrift_iceberg", "partitioning"),
        ("thrift_delta", "partitioned_by"),
        ("rest", "partitioning"),
    ],
)
def test_trino_creates_inserts_analyses_and_queries(bucket, catalog, partitioning):
    lakehouse, ask = bucket
    schema = f"{catalog}.of_{catalog}"
    ask(f"CREATE SCHEMA {schema} WITH (location = '{lakehouse.location}/{catalog}')")
    for name, how in [("flat", ""), ("parts", f"WITH ({partitioning} = ARRAY['day'])")]:
        table = f"{schema}.{name}"
        ask(f"CREATE TABLE {table} (id bigint, price decimal(9,2), who varchar, day varchar) {how}")
        ask(f"INSERT INTO {table} VALUES (1, 1.50, 'ann', 'mon'), (2, NULL, 'bo', 'tue')")
        ask(f"INSERT INTO {table} VALUES (3, 2.25, 'ann', 'tue')")
        ask(f"ANALYZE {table}")
        assert ask(f"SELECT id, who FROM {table} WHERE day = 'tue'") == ["2|bo", "3|ann"]
        measured = {line.split("|")[0]: line.split("|")[2:] for line in ask(f"SHOW STATS FOR {table}")}
        assert (measured["id"][-2:], measured["None"][2]) == (["1", "3"], "3.0")
        assert float(measured["who"][0]) == 2
        if "delta" not in catalog:
            assert lakehouse.sql.lines(f"SELECT sum(price) FROM of_{catalog}.{name}") == ["3.75"]
    assert ask(f"SHOW TABLES FROM {schema}") == ["flat", "parts"]
    for name in ("flat", "parts"):
        ask(f"DROP TABLE {schema}.{name}")
    ask(f"DROP SCHEMA {schema}")


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("folders")
    with (
        Metastore(folder, "--hms-trino-catalog", "thrift") as own,
        trino(folder / "trino", own.server.url, hive_port=own.port) as connection,
    ):
        view_lake = ViewLake(own.root, own.lake)
        yield own, view_lake, asking(connection)


@pytest.mark.parametrize("version", ["4", "3.5"])
def test_every_engine_reads_the_same_rows(folders, version):
    (own, view_lake, ask), name = folders, f"spark_{version[0]}"
    sql = Sql(own.root, database=name)

    def agree(query, expected):
        for catalog in ("hive", "thrift"):
            assert ask(query.format(f"{catalog}.")) == expected, catalog
        assert in_spark.lines(query.format("")) == sql.lines(query.format("")) == expected

    with Spark(version, own.port, own.lake) as in_spark:
        in_spark(f"CREATE DATABASE {name}")
        for table, kind in [("own", "USING parquet"), ("hive", "STORED AS orc"), ("text", "STORED AS textfile")]:
            in_spark(f"CREATE TABLE {name}.{table} (id int, price decimal(9,2)) {kind} PARTITIONED BY (day string)")
            in_spark(f"INSERT INTO {name}.{table} PARTITION (day = 'a b') VALUES (1, 1.5), (2, 2.25)")
            in_spark(f"INSERT INTO {name}.{table} PARTITION (day = 'c') VALUES (3, 0.1)")
            agree(f"SELECT * FROM {{}}{name}.{table}", ["1|1.50|a b", "2|2.25|a b", "3|0.10|c"])
        in_spark(f"CREATE TABLE {name}.flat USING parquet AS SELECT * FROM {name}.own WHERE id = 3")
        agree(f"SELECT * FROM {{}}{name}.flat", ["3|0.10|c"])

        for day in (1, 2):
            write(own.lake / f"{name}/events/day={day}/part.parquet", {"id": [day, 9], "who": ["ann", "bo"]})
            write(own.lake / f"{name}/notes/day={day}/part.csv", f"id,who\n{day},ann\n9,bo\n")
        role = service_role(own.root, name, CRAWL)
        own.root.grant(role, {"Database": {"Name": name}}, "ALL")
        targets = {"S3Targets": [{"Path": f"{own.lake}/{name}/{it}"} for it in ("events", "notes")]}
        Crawler(own.server, targets, Role=name, DatabaseName=name).run()
        agree(f"SELECT * FROM {{}}{name}.events WHERE day = '2'", ["2|ann|2", "9|bo|2"])
        agree(f"SELECT * FROM {{}}{name}.notes WHERE day = '2' AND id > 0", ["2|ann|2", "9|bo|2"])

        # Each text parses only in its own engine.
        texts = [
            athena("SELECT id, \"who\" FROM db.people WHERE strpos(zone, 'open') = 1"),
            spark("SELECT id, `who` FROM db.people WHERE zone RLIKE '^open'"),
        ]
        view_lake.create(name, *texts, columns=columns(id="int", who="string"), tables=["people"])
        view_lake.valid(name)
        query = f"SELECT * FROM {{}}db.{name}"
        assert in_spark.lines(query.format("")) == ask(query.format("thrift.")) == OPEN_ROWS
        assert sql.lines(query.format("")) == OPEN_ROWS
        assert name in ask("SELECT table_name FROM thrift.information_schema.views")
