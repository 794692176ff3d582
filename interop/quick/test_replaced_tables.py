"""What restricted a table holds for its successor, for the files that it leaves, and for a query's copies."""

import os

import pytest
from botocore.exceptions import ClientError

from governance import Person, database, denied, some_columns, table
from guarding import EXPECTED, FORMATS, ROWS, SECRET
from harness.server import Server
from helpers import columns
from icebergs import allowed
from querying import dbt_project, fails
from syncing import sync


def replace_as_dbt_does(vault, kind, select="*", staged="t__tmp"):
    where = f"'{vault.place}/db/{staged}{len(vault.files())}'"
    options = {"iceberg": f"table_type='ICEBERG', is_external=false, location={where}"}.get(
        kind, f"format='{'TEXTFILE' if kind == 'text' else kind}', external_location={where}"
    )
    vault.sql(f"CREATE TABLE {staged} WITH ({options}) AS SELECT {select} FROM t")
    yield
    vault.rename_table("t", "t__old")
    yield
    vault.rename_table(staged, "t")
    yield
    vault.sql("DROP TABLE t__old")
    yield


@pytest.mark.parametrize("kind", FORMATS)
def test_a_table_that_replaces_another_keeps_its_restrictions_at_every_step(vault, kind):
    vault.plant(kind)
    for select in ["*", "country, ssn AS tax_id, name"]:
        for _ in replace_as_dbt_does(vault, kind, select):
            vault.assert_no_leak()
        assert vault.by("tagged").lines("SELECT name, country FROM t") == EXPECTED["tagged"]
    vault.tag("public")
    vault.assert_no_leak()
    vault.tag("public", "tax_id")
    assert len(vault.by("tagged")("SELECT tax_id FROM t")) == 2


def test_any_name_will_do_for_the_table_that_is_renamed_into_place(vault):
    vault.plant("parquet")
    list(replace_as_dbt_does(vault, "parquet", staged="next"))
    assert vault.assert_no_leak() == 1
    pii = [{"TagKey": "class", "TagValues": ["pii"]}]
    vault.root.lakeformation.remove_lf_tags_from_resource(Resource=some_columns("db", "t", only=["ssn"]), LFTags=pii)
    assert len(vault.by("tagged")("SELECT ssn FROM t")) == 2


def test_a_successor_keeps_nothing_that_opened_its_predecessor(vault):
    vault.root.tag(database("db"), **{"class": "pii"})
    vault.plant("parquet")
    vault.tag("public")
    assert vault.assert_no_leak() == 4
    vault.sql("DROP TABLE t")
    vault.declare("parquet", "t", ["name", "ssn", "country"])
    assert vault.assert_no_leak() == 0
    vault.tag("public")
    assert vault.assert_no_leak() == 1


@pytest.mark.parametrize("how", ["another name", "shifted", "with its database", "as a key"])
def test_a_table_that_is_made_again_on_the_same_files_keeps_their_restrictions(vault, how):
    vault.plant("text")
    if how == "with its database":
        vault.sql("DROP DATABASE db CASCADE")
        vault.sql(f"CREATE DATABASE db LOCATION '{vault.place}/db'")
        vault.root.tag(database("db"), **{"class": "public"})
        for reader in vault.readers.values():
            vault.root.grant(reader, database("db"), "DESCRIBE")
    else:
        vault.sql("DROP TABLE t")
    if how == "as a key":
        where = f"external_location='{vault.place}/db/u', partitioned_by=ARRAY['ssn']"
        vault.sql(f"CREATE TABLE t WITH ({where}) AS SELECT 'ann' AS name, '{SECRET}' AS ssn")
        with fails("PERMISSION_DENIED", "closed to you"):
            vault.by("tagged")("SELECT * FROM t")
        return
    names = ["name", "country"] if how == "shifted" else ["name", "ssn", "country"]
    vault.declare("text", "u" if how == "another name" else "t", names, folder="t")
    assert vault.assert_no_leak() == 1


def test_a_table_that_sync_brings_back_keeps_its_restrictions(vault, tmp_path):
    vault.plant("parquet")
    with Server(tmp_path / "source") as source:
        Person(source).glue.create_database(DatabaseInput={"Name": "db", "LocationUri": f"{vault.place}/db"})
        Person(source).glue.create_table(DatabaseName="db", TableInput=vault.definition())
        vault.sql("DROP TABLE t")
        sync(source.url, vault.root)
    assert vault.sql("SELECT count(ssn) FROM t") == [["2"]] and vault.assert_no_leak() == 1


@pytest.mark.parametrize("how", ["DELETE_FROM_DATABASE", "by hand"])
def test_a_table_that_a_crawler_makes_again_keeps_its_restrictions(vault, how):
    def deliver():
        vault.put("db/t/a.csv", f"name,ssn,country,age\nann,{SECRET},US,7\n".encode())
        crawler.run()

    crawler = vault.crawler(on_delete="DELETE_FROM_DATABASE")
    deliver()
    vault.tag("pii", "ssn")
    for _ in range(2):
        if how == "by hand":
            vault.sql("DROP TABLE t")
        else:
            vault.s3.delete_object(Bucket=vault.bucket, Key="db/t/a.csv")
            crawler.run()
        assert vault.sql("SHOW TABLES") == []
        deliver()
        assert vault.assert_no_leak(readers=["tagged"]) == 1


@pytest.mark.parametrize("kind", ["table_type='hive'", "table_type='hive', ha=true", "table_type='iceberg'"])
def test_dbt_tags_its_model_on_every_run(vault, tmp_path, kind):
    tags = {"enabled": True, "tags": {"class": "public"}, "tags_columns": {"class": {"pii": ["ssn"]}}}
    model = f"""{{{{ config(materialized='table', {kind}, s3_data_naming='schema_table_unique',
        lf_tags_config={tags}) }}}} SELECT * FROM (VALUES {ROWS}) v(name, ssn, country)"""
    environment = os.environ | vault.server.client_environment()
    dbt = dbt_project(tmp_path / "dbt", {"models/t.sql": model}, vault.root, vault.place, "db", environment)
    for _ in range(2):
        dbt("run")
        assert vault.by("tagged").lines("SELECT * FROM t") == EXPECTED["tagged"]
        assert vault.assert_no_leak(readers=["tagged"]) == 1


def point(vault, person, folder):
    storage = {"Columns": columns(ssn="string"), "Location": f"{vault.place}/{folder}"}
    person.glue.create_table(DatabaseName="db", TableInput={"Name": "mine", "StorageDescriptor": storage})


@pytest.mark.parametrize("how", ["drop", "drop database", "compact"])
def test_left_over_files_stay_closed_until_they_are_gone(vault, how):
    vault.plant("parquet")
    vault.sql(f"INSERT INTO t VALUES {ROWS}")
    old, reader = vault.files("db/t/"), vault.readers["excluding"]
    if how == "compact":
        assert vault.root.command("compact", "db.t").returncode == 0
    elif how == "drop":
        vault.sql("DROP TABLE t")
    else:
        vault.sql("DROP DATABASE db CASCADE")
        vault.sql(f"CREATE DATABASE db LOCATION '{vault.place}/db'")
        for person in vault.readers.values():
            vault.root.grant(person, database("db"), "CREATE_TABLE")
    for person in [reader, vault.member("stranger")] if vault.is_governed else [reader]:
        for folder in ["db", "db/t", *old]:
            with denied("SELECT on all columns and rows"):
                point(vault, person, folder)
    vault.assert_no_leak(readers=["excluding", "including", "filtered"])
    if how != "compact":
        vault.s3.delete_objects(Bucket=vault.bucket, Delete={"Objects": [{"Key": it} for it in old]})
        vault.declare("parquet", "mine", ["n"], folder="t", by=reader)
        vault.sql.by(reader)("INSERT INTO mine VALUES ('own')")
        assert vault.sql.by(reader)("SELECT * FROM mine") == [["own"]]


def test_a_pipeline_can_drop_and_make_its_own_table(vault):
    pipeline = vault.member("pipeline")
    for count in "123":
        vault.declare("parquet", "t", ["name", "ssn", "country"], by=pipeline)
        vault.tag("pii", "ssn")
        vault.sql.by(pipeline)(f"INSERT INTO t VALUES ('ann', '{SECRET}', 'US')")
        assert vault.sql.by(pipeline)("SELECT count(ssn) FROM t") == [[count]]
        vault.sql.by(pipeline)("DROP TABLE t")


def test_a_table_around_another_does_not_undo_its_grants(vault):
    vault.declare("text", "around", ["a", "b"], folder="zone", by=vault.readers["excluding"])
    vault.declare("text", "t", ["name", "ssn", "country"], folder="zone/t")
    vault.restrict()
    vault.sql(f"INSERT INTO t VALUES {ROWS}")
    with fails("PERMISSION_DENIED"):
        vault.by("excluding")("SELECT * FROM around")


@pytest.mark.parametrize(("kind", "folder"), [("iceberg", "named"), ("compacted", "named"), ("compacted", None)])
def test_rows_under_an_output_location_are_their_authors(house, kind, folder):
    house.root.govern()
    house.glue.delete_database(Name="db")
    house.glue.create_database(DatabaseInput={"Name": "db"})
    everything = {"Effect": "Allow", "Action": "*", "Resource": "*"}
    author, other = (house.root.role(it, everything) for it in ("author", "other"))
    house.root.grant(author, database("db"), "CREATE_TABLE")
    sql = house.sql.by(author, ResultConfiguration={"OutputLocation": f"{house.place}/results/"})
    options = ["table_type='ICEBERG', is_external=false"] if kind == "iceberg" else ["format='PARQUET'"]
    options += [f"{'' if kind == 'iceberg' else 'external_'}location='{house.place}/results/{folder}'"] * bool(folder)
    sql(f"CREATE TABLE t WITH ({', '.join(options)}) AS SELECT '{SECRET}' AS ssn")
    sql(f"INSERT INTO t VALUES ('{SECRET}')")
    if kind == "compacted":
        assert author.command("compact", "db.t").returncode == 0
    with_rows = [it for it in house.files("results/") if it.endswith((".parquet", ".avro"))]
    assert len(with_rows) >= 3
    for key in with_rows:
        assert allowed(author.s3.get_object, Bucket=house.bucket, Key=key)
        with pytest.raises(ClientError, match="another principal ran"):
            other.s3.get_object(Bucket=house.bucket, Key=key)
    house.root.grant(other, table("db", "t"), "SELECT")
    assert allowed(other.s3.get_object, Bucket=house.bucket, Key=with_rows[0])
