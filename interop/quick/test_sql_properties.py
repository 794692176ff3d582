"""UNSET TBLPROPERTIES, and the names of a request's context."""

import io

import awswrangler as wr
import boto3
import fastavro
import pyarrow.orc
import pyarrow.parquet
import pytest

from support.athena import CSV, fails
from support.files import write


def test_properties_of_a_hive_table_are_unset(sql):
    given = "'skip.header.line.count' = '1', 'a' = '1'"
    sql(f"CREATE EXTERNAL TABLE t (n string) COMMENT 'c' {CSV} TBLPROPERTIES ({given})")
    write(sql.folder / "t/f", "n\n1\n")
    with fails("NOT_FOUND", "no property b"):
        sql("ALTER TABLE t UNSET TBLPROPERTIES ('a', 'b')")
    assert sql("SELECT * FROM t") == [["1"]] and sql.table("t")["Parameters"]["a"] == "1"
    for _ in range(2):
        sql("ALTER TABLE t UNSET TBLPROPERTIES IF EXISTS ('skip.header.line.count', 'b', 'comment')")
    table = sql.table("t")
    assert sql.lines("SELECT * FROM t") == ["1", "n"]
    assert "a" in table["Parameters"] and "comment" not in table["Parameters"] and "Description" not in table


def test_properties_of_an_iceberg_table_are_unset(lakehouse):
    def properties():
        return lakehouse.rest("GET", "namespaces/db/tables/t")["metadata"]["properties"]

    given = "'table_type' = 'ICEBERG', 'write_compression' = 'snappy', 'vacuum_min_snapshots_to_keep' = '3', 'a' = '1'"
    lakehouse.sql(f"CREATE TABLE t (n int) TBLPROPERTIES ({given}, 'b' = '2')")
    before = properties()
    lakehouse.sql("ALTER TABLE t UNSET TBLPROPERTIES ('write_compression', 'vacuum_min_snapshots_to_keep', 'a')")
    gone = {"write.parquet.compression-codec", "history.expire.min-snapshots-to-keep", "a"}
    assert before.keys() - properties().keys() == gone and "a" not in lakehouse.sql.table("t")["Parameters"]
    with fails("NOT_FOUND", "no property a"):
        lakehouse.sql("ALTER TABLE t UNSET TBLPROPERTIES ('a')")
    for key in ("table_type", "metadata_location", "format_version"):
        with fails("INVALID_TABLE_PROPERTY", key):
            lakehouse.sql(f"ALTER TABLE t UNSET TBLPROPERTIES IF EXISTS ('{key}')")
    lakehouse.sql("ALTER TABLE t UNSET TBLPROPERTIES IF EXISTS ('a', 'b')")
    lakehouse.sql("INSERT INTO t VALUES 1")
    assert "b" not in properties() and lakehouse.sql("SELECT * FROM t") == [["1"]]


@pytest.mark.parametrize("quote", ["`", '"'])
def test_a_context_may_quote_its_names(sql, quote):
    sql(f"CREATE EXTERNAL TABLE t (n int) {CSV}")
    context = {"Catalog": f"{quote}AwsDataCatalog{quote}", "Database": f"{quote}{sql.database.upper()}{quote}"}
    assert sql("SELECT count(*), current_schema FROM t", QueryExecutionContext=context) == [["0", sql.database]]


def test_awswrangler_repairs_describes_and_shows(lakehouse, monkeypatch):
    for name, value in (lakehouse.server.client_environment() | {"AWS_ENDPOINT_URL_S3": lakehouse.s3_url}).items():
        monkeypatch.setenv(name, value)
    url = f"{lakehouse.location}/t"
    lakehouse.sql(f"CREATE EXTERNAL TABLE t (n int COMMENT 'c') PARTITIONED BY (day string) {CSV} LOCATION '{url}'")
    options = {"database": "db", "s3_output": f"{lakehouse.location}/results/", "boto3_session": boto3.Session()}
    options["athena_query_wait_polling_delay"] = 0.05
    for count, day in enumerate("ab", 1):
        lakehouse.s3.put_object(Bucket=lakehouse.bucket, Key=f"t/day={day}/f", Body=b"1\n")
        assert wr.athena.repair_table("t", **options) == "SUCCEEDED"
        assert lakehouse.sql("SELECT count(*) FROM t") == [[str(count)]]
        described = wr.athena.describe_table("t", **options)
        assert described.values.tolist() == [["n", "int", False, "c"], ["day", "string", True, ""]]
        shown = wr.athena.show_create_table("t", **options)
        assert (
            shown.startswith("CREATE EXTERNAL TABLE")
            and "PARTITIONED BY" in shown
            and f"{lakehouse.location}/t" in shown
        )


@pytest.mark.parametrize(
    ("stored", "key", "read"),
    [
        ("ORC", "orc.compress", lambda it: pyarrow.orc.ORCFile(it).compression),
        (
            "PARQUET",
            "parquet.compress",
            lambda it: pyarrow.parquet.read_metadata(it).row_group(0).column(0).compression,
        ),
        ("AVRO", "avro.output.codec", lambda it: fastavro.reader(it).codec),
    ],
)
def test_an_insert_compresses_as_its_table_says(sql, stored, key, read):
    place = f"LOCATION '{sql.folder}/t' TBLPROPERTIES ('{key}' = 'snappy')"
    sql(f"CREATE EXTERNAL TABLE t (n int) STORED AS {stored} {place}")
    sql("INSERT INTO t VALUES 1")
    [file] = (sql.folder / "t").iterdir()
    assert read(io.BytesIO(file.read_bytes())).lower() == "snappy"
    sql(f"ALTER TABLE t SET TBLPROPERTIES ('{key}' = 'lzo')")
    with fails("NOT_SUPPORTED", "LZO"):
        sql("INSERT INTO t VALUES 2")
