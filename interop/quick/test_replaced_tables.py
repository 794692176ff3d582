"""What restricted a table holds for its successor, for the files that it leaves, and for a query's copies."""

import os

import pytest
from botocore.exceptions import ClientError

from harness.server import Server
from support.athena import fails
from support.callers import Caller
from support.dbt import dbt_project
from support.errors import denied
from support.glue import columns
from support.iceberg import allowed
from support.lake_formation import database, some_columns, table
from support.restricted_lake import EXPECTED, FORMATS, ROWS, SECRET
from support.sync import sync


def replace_as_dbt_does(restricted, kind, select="*", staged="t__tmp"):
    where = f"'{restricted.location}/db/{staged}{len(restricted.files())}'"
    options = {"iceberg": f"table_type='ICEBERG', is_external=false, location={where}"}.get(
        kind, f"format='{'TEXTFILE' if kind == 'text' else kind}', external_location={where}"
    )
    restricted.sql(f"CREATE TABLE {staged} WITH ({options}) AS SELECT {select} FROM t")
    yield
    restricted.rename_table("t", "t__old")
    yield
    restricted.rename_table(staged, "t")
    yield
    restricted.sql("DROP TABLE t__old")
    yield


@pytest.mark.parametrize("kind", FORMATS)
def test_a_table_that_replaces_another_keeps_its_restrictions_at_every_step(restricted, kind):
    restricted.create_restricted_table(kind)
    for select in ["*", "country, ssn AS tax_id, name"]:
        for _ in replace_as_dbt_does(restricted, kind, select):
            restricted.assert_no_leak()
        assert restricted.by("tagged").lines("SELECT name, country FROM t") == EXPECTED["tagged"]
    restricted.tag("public")
    restricted.assert_no_leak()
    restricted.tag("public", "tax_id")
    assert len(restricted.by("tagged")("SELECT tax_id FROM t")) == 2


def test_any_name_will_do_for_the_table_that_is_renamed_into_place(restricted):
    restricted.create_restricted_table("parquet")
    list(replace_as_dbt_does(restricted, "parquet", staged="next"))
    assert restricted.assert_no_leak() == 1
    pii = [{"TagKey": "class", "TagValues": ["pii"]}]
    restricted.root.lakeformation.remove_lf_tags_from_resource(
        Resource=some_columns("db", "t", only=["ssn"]), LFTags=pii
    )
    assert len(restricted.by("tagged")("SELECT ssn FROM t")) == 2


def test_a_successor_keeps_nothing_that_opened_its_predecessor(restricted):
    restricted.root.tag(database("db"), **{"class": "pii"})
    restricted.create_restricted_table("parquet")
    restricted.tag("public")
    assert restricted.assert_no_leak() == 4
    restricted.sql("DROP TABLE t")
    restricted.declare("parquet", "t", ["name", "ssn", "country"])
    assert restricted.assert_no_leak() == 0
    restricted.tag("public")
    assert restricted.assert_no_leak() == 1


@pytest.mark.parametrize("how", ["another name", "shifted", "with its database", "as a key"])
def test_a_table_that_is_made_again_on_the_same_files_keeps_their_restrictions(restricted, how):
    restricted.create_restricted_table("text")
    if how == "with its database":
        restricted.sql("DROP DATABASE db CASCADE")
        restricted.sql(f"CREATE DATABASE db LOCATION '{restricted.location}/db'")
        restricted.root.tag(database("db"), **{"class": "public"})
        for reader in restricted.readers.values():
            restricted.root.grant(reader, database("db"), "DESCRIBE")
    else:
        restricted.sql("DROP TABLE t")
    if how == "as a key":
        where = f"external_location='{restricted.location}/db/u', partitioned_by=ARRAY['ssn']"
        restricted.sql(f"CREATE TABLE t WITH ({where}) AS SELECT 'ann' AS name, '{SECRET}' AS ssn")
        with fails("PERMISSION_DENIED", "closed to you"):
            restricted.by("tagged")("SELECT * FROM t")
        return
    names = ["name", "country"] if how == "shifted" else ["name", "ssn", "country"]
    restricted.declare("text", "u" if how == "another name" else "t", names, folder="t")
    assert restricted.assert_no_leak() == 1


def test_a_table_that_sync_brings_back_keeps_its_restrictions(restricted, tmp_path):
    restricted.create_restricted_table("parquet")
    with Server(tmp_path / "source") as source:
        Caller(source).glue.create_database(DatabaseInput={"Name": "db", "LocationUri": f"{restricted.location}/db"})
        Caller(source).glue.create_table(DatabaseName="db", TableInput=restricted.definition())
        restricted.sql("DROP TABLE t")
        sync(source.url, restricted.root)
    assert restricted.sql("SELECT count(ssn) FROM t") == [["2"]] and restricted.assert_no_leak() == 1


@pytest.mark.parametrize("how", ["DELETE_FROM_DATABASE", "by hand"])
def test_a_table_that_a_crawler_makes_again_keeps_its_restrictions(restricted, how):
    def deliver():
        restricted.put("db/t/a.csv", f"name,ssn,country,age\nann,{SECRET},US,7\n".encode())
        crawler.run()

    crawler = restricted.crawler(on_delete="DELETE_FROM_DATABASE")
    deliver()
    restricted.tag("pii", "ssn")
    for _ in range(2):
        if how == "by hand":
            restricted.sql("DROP TABLE t")
        else:
            restricted.s3.delete_object(Bucket=restricted.bucket, Key="db/t/a.csv")
            crawler.run()
        assert restricted.sql("SHOW TABLES") == []
        deliver()
        assert restricted.assert_no_leak(readers=["tagged"]) == 1


@pytest.mark.parametrize("kind", ["table_type='hive'", "table_type='hive', ha=true", "table_type='iceberg'"])
def test_dbt_tags_its_model_on_every_run(restricted, tmp_path, kind):
    tags = {"enabled": True, "tags": {"class": "public"}, "tags_columns": {"class": {"pii": ["ssn"]}}}
    model = f"""{{{{ config(materialized='table', {kind}, s3_data_naming='schema_table_unique',
        lf_tags_config={tags}) }}}} SELECT * FROM (VALUES {ROWS}) v(name, ssn, country)"""
    environment = os.environ | restricted.server.client_environment()
    dbt = dbt_project(
        tmp_path / "dbt", {"models/t.sql": model}, restricted.root, restricted.location, "db", environment
    )
    for _ in range(2):
        dbt("run")
        assert restricted.by("tagged").lines("SELECT * FROM t") == EXPECTED["tagged"]
        assert restricted.assert_no_leak(readers=["tagged"]) == 1


def point(restricted, caller, folder):
    storage = {"Columns": columns(ssn="string"), "Location": f"{restricted.location}/{folder}"}
    caller.glue.create_table(DatabaseName="db", TableInput={"Name": "mine", "StorageDescriptor": storage})


@pytest.mark.parametrize("how", ["drop", "drop database", "compact"])
def test_left_over_files_stay_closed_until_they_are_gone(restricted, how):
    restricted.create_restricted_table("parquet")
    restricted.sql(f"INSERT INTO t VALUES {ROWS}")
    old, reader = restricted.files("db/t/"), restricted.readers["excluding"]
    if how == "compact":
        assert restricted.root.command("compact", "db.t").returncode == 0
    elif how == "drop":
        restricted.sql("DROP TABLE t")
    else:
        restricted.sql("DROP DATABASE db CASCADE")
        restricted.sql(f"CREATE DATABASE db LOCATION '{restricted.location}/db'")
        for caller in restricted.readers.values():
            restricted.root.grant(caller, database("db"), "CREATE_TABLE")
    for caller in [reader, restricted.member("stranger")] if restricted.is_governed else [reader]:
        for folder in ["db", "db/t", *old]:
            with denied("SELECT on all columns and rows"):
                point(restricted, caller, folder)
    restricted.assert_no_leak(readers=["excluding", "including", "filtered"])
    if how != "compact":
        restricted.s3.delete_objects(Bucket=restricted.bucket, Delete={"Objects": [{"Key": it} for it in old]})
        restricted.declare("parquet", "mine", ["n"], folder="t", by=reader)
        restricted.sql.by(reader)("INSERT INTO mine VALUES ('own')")
        assert restricted.sql.by(reader)("SELECT * FROM mine") == [["own"]]


def test_a_pipeline_can_drop_and_make_its_own_table(restricted):
    pipeline = restricted.member("pipeline")
    for count in "123":
        restricted.declare("parquet", "t", ["name", "ssn", "country"], by=pipeline)
        restricted.tag("pii", "ssn")
        restricted.sql.by(pipeline)(f"INSERT INTO t VALUES ('ann', '{SECRET}', 'US')")
        assert restricted.sql.by(pipeline)("SELECT count(ssn) FROM t") == [[count]]
        restricted.sql.by(pipeline)("DROP TABLE t")


def test_a_table_around_another_does_not_undo_its_grants(restricted):
    restricted.declare("text", "around", ["a", "b"], folder="zone", by=restricted.readers["excluding"])
    restricted.declare("text", "t", ["name", "ssn", "country"], folder="zone/t")
    restricted.restrict()
    restricted.sql(f"INSERT INTO t VALUES {ROWS}")
    with fails("PERMISSION_DENIED"):
        restricted.by("excluding")("SELECT * FROM around")


@pytest.mark.parametrize(("kind", "folder"), [("iceberg", "named"), ("compacted", "named"), ("compacted", None)])
def test_rows_under_an_output_location_are_their_authors(lakehouse, kind, folder):
    lakehouse.root.govern()
    lakehouse.glue.delete_database(Name="db")
    lakehouse.glue.create_database(DatabaseInput={"Name": "db"})
    everything = {"Effect": "Allow", "Action": "*", "Resource": "*"}
    author, other = (lakehouse.root.role(it, everything) for it in ("author", "other"))
    lakehouse.root.grant(author, database("db"), "CREATE_TABLE")
    sql = lakehouse.sql.by(author, ResultConfiguration={"OutputLocation": f"{lakehouse.location}/results/"})
    options = ["table_type='ICEBERG', is_external=false"] if kind == "iceberg" else ["format='PARQUET'"]
    options += [f"{'' if kind == 'iceberg' else 'external_'}location='{lakehouse.location}/results/{folder}'"] * bool(
        folder
    )
    sql(f"CREATE TABLE t WITH ({', '.join(options)}) AS SELECT '{SECRET}' AS ssn")
    sql(f"INSERT INTO t VALUES ('{SECRET}')")
    if kind == "compacted":
        assert author.command("compact", "db.t").returncode == 0
    with_rows = [it for it in lakehouse.files("results/") if it.endswith((".parquet", ".avro"))]
    assert len(with_rows) >= 3
    for key in with_rows:
        assert allowed(author.s3.get_object, Bucket=lakehouse.bucket, Key=key)
        with pytest.raises(ClientError, match="another principal ran"):
            other.s3.get_object(Bucket=lakehouse.bucket, Key=key)
    lakehouse.root.grant(other, table("db", "t"), "SELECT")
    assert allowed(other.s3.get_object, Bucket=lakehouse.bucket, Key=with_rows[0])
