"""Grants, filters and LF-Tags follow a column, or close the table."""

import io

import pyarrow.orc
import pytest
from pyiceberg.types import StringType

from governance import principal, some_columns, table
from guarding import ABROAD, EXPECTED, ROWS, SECRET
from helpers import refused
from querying import CSV, fails

CLOSED = "closed to you until it is granted or tagged anew"


def listed(vault, reader):
    found = vault.root.lakeformation.list_permissions(
        Principal=principal(vault.readers[reader]), Resource=table("db", "t")
    )
    return [it["Resource"]["TableWithColumns"] for it in found["PrincipalResourcePermissions"]]


def tags_of(vault, column):
    found = vault.root.lakeformation.get_resource_lf_tags(Resource=some_columns("db", "t", only=[column]))
    return [it["TagValues"][0] for it in found["LFTagsOnColumns"][0]["LFTags"]]


def test_a_limited_grant_restricts_on_a_new_server_and_others_are_unaffected(vault):
    vault.plant("parquet")
    assert {name: vault.by(name).lines("SELECT * FROM t") for name in EXPECTED} == EXPECTED
    assert vault.assert_no_leak() == 4
    other = vault.sql.by(vault.member("other"))
    if vault.is_governed:
        with fails("PERMISSION_DENIED"):
            other("SELECT * FROM t")
    else:
        assert len(other("SELECT ssn FROM t")) == 2


@pytest.mark.parametrize(
    ("kind", "way"),
    [
        ("text", "sql"),
        ("text", "thrift"),
        ("orc", "glue"),
        *(("iceberg", it) for it in ("sql", "rest", "glue", "thrift")),
    ],
)
def test_restrictions_follow_renames(vault, kind, way):
    vault.plant(kind)
    first = vault.sql.column('SELECT snapshot_id FROM "t$snapshots"')[0] if kind == "iceberg" else None
    for old, new in [("ssn", "tax_id"), ("country", "nation"), ("name", "ssn")]:
        vault.rename(way, old, new)
        assert {name: vault.by(name).lines("SELECT * FROM t") for name in EXPECTED} == EXPECTED
    assert vault.assert_no_leak() == 4
    if first:
        assert vault.by("filtered").lines(f"SELECT ssn, nation FROM t FOR VERSION AS OF {first}") == ["ann|US"]
    assert (tags_of(vault, "tax_id"), tags_of(vault, "ssn")) == (["pii"], ["public"])
    assert listed(vault, "excluding")[0]["ColumnWildcard"] == {"ExcludedColumnNames": ["tax_id"]}
    assert sorted(listed(vault, "including")[0]["ColumnNames"]) == ["nation", "ssn"]
    (shown,) = vault.root.lakeformation.list_data_cells_filter()["DataCellsFilters"]
    assert shown["RowFilter"]["FilterExpression"] == "nation = 'US'"

    vault.root.revoke(vault.readers["including"], some_columns("db", "t", only=["nation"]), "SELECT")
    assert vault.by("including").lines("SELECT * FROM t") == [ABROAD, "ann"]
    vault.root.revoke(vault.readers["excluding"], some_columns("db", "t", without=["tax_id"]), "SELECT")
    assert listed(vault, "excluding") == []


@pytest.mark.parametrize("way", ["sql", "glue"])
def test_a_name_that_parquet_files_hold_stays_restricted(vault, way):
    vault.plant("parquet")
    vault.rename(way, "ssn", "tax_id")
    vault.sql(f"INSERT INTO t VALUES {ROWS}")
    assert tags_of(vault, "tax_id") == ["pii"] and vault.assert_no_leak() == 4
    vault.sql("ALTER TABLE t ADD COLUMNS (ssn string)")
    assert vault.sql("SELECT count(ssn), count(tax_id) FROM t") == [["2", "2"]] and vault.assert_no_leak() == 4


def test_a_commit_that_the_entry_does_not_describe_shows_no_swapped_field(vault):
    vault.plant("iceberg")

    def swap(metadata):
        (schema,) = metadata["schemas"]
        schema["fields"][0]["name"], schema["fields"][1]["name"] = "ssn", "name"

    vault.forge("t", swap)
    assert vault.sql.lines("SELECT name FROM t") == [f"{SECRET}-1", f"{SECRET}-2"]
    vault.assert_no_leak()


@pytest.mark.parametrize("way", ["glue", "thrift"])
def test_an_engine_that_drops_one_field_and_adds_another_has_not_renamed_it(vault, way):
    vault.plant("iceberg")
    with vault.engine(way).load_table(("db", "t")).update_schema() as update:
        update.delete_column("country").add_column("card", StringType())
    vault.sql(f"INSERT INTO t VALUES ('bo', '{SECRET}-3', '4111')")
    assert vault.by("including").lines("SELECT * FROM t") == [ABROAD, "ann", "bo"]
    assert vault.by("excluding").lines("SELECT card FROM t") == ["4111", "NULL", "NULL"]


@pytest.mark.parametrize(("kind", "way"), [("text", "sql"), ("text", "glue"), ("orc", "thrift")])
def test_shifted_columns_close_the_table_until_it_is_granted_anew(vault, kind, way):
    vault.plant(kind)
    vault.set_columns(way, ["name", "country"])
    assert vault.sql.lines("SELECT country FROM t") == [f"{SECRET}-1", f"{SECRET}-2"]
    for reader in EXPECTED:
        with fails("PERMISSION_DENIED", CLOSED):
            vault.by(reader)("SELECT name FROM t")
    assert vault.assert_no_leak() == 0

    vault.s3.delete_objects(Bucket=vault.bucket, Delete={"Objects": [{"Key": it} for it in vault.files("db/t")]})
    vault.sql("INSERT INTO t VALUES ('ann', 'US')")
    vault.root.grant(vault.readers["including"], some_columns("db", "t", only=["name", "country"]), "SELECT")
    vault.tag("public", "country")
    assert vault.by("including")("SELECT * FROM t") == vault.by("tagged")("SELECT * FROM t") == [["ann", "US"]]
    assert len(listed(vault, "including")) == 1


def test_a_filter_opens_no_row_in_which_a_renamed_column_has_become_null(vault):
    vault.declare("parquet", "t", ["name", "ssn", "country"])
    vault.sql(f"INSERT INTO t VALUES {ROWS}")
    rows = vault.root.filter("db", "t", "home", rows="country IS NULL OR country <> 'NO'", only=["name"])
    vault.root.grant(vault.readers["filtered"], rows, "SELECT")
    assert vault.by("filtered")("SELECT * FROM t") == [["ann"]]
    vault.rename("sql", "country", "nation")
    with fails("PERMISSION_DENIED", CLOSED):
        vault.by("filtered")("SELECT * FROM t")
    vault.rename("sql", "nation", "country")
    assert vault.by("filtered")("SELECT * FROM t") == [["ann"]]


def test_a_dropped_column_is_not_read_in_anothers_position(vault):
    vault.declare("orc", "t", ["name", "country", "ssn"])
    vault.restrict()
    vault.set_columns("sql", ["name", "country"])
    content = io.BytesIO()
    pyarrow.orc.write_table(pyarrow.table({"name": ["ann"], "ssn": [SECRET], "country": ["US"]}), content)
    vault.put("db/t/other-order", content.getvalue())
    assert vault.assert_no_leak() == 0


def test_another_delimiter_closes_the_table(vault):
    vault.plant("text")
    vault.sql("ALTER TABLE t SET TBLPROPERTIES ('field.delim'='|')")
    assert SECRET in vault.sql.column("SELECT name FROM t")[0]
    assert vault.assert_no_leak() == 0


def test_a_partition_cannot_be_made_to_show_one_column_as_another(vault):
    location = f"LOCATION '{vault.place}/db/t'"
    vault.sql(
        f"CREATE EXTERNAL TABLE t (name string, ssn string, country string) PARTITIONED BY (p int) {CSV} {location}"
    )
    vault.restrict()
    vault.sql(f"INSERT INTO t SELECT *, 1 FROM (VALUES {ROWS})")
    with fails("GENERIC_USER_ERROR", "The change is refused"):
        vault.sql("ALTER TABLE t PARTITION (p=1) REPLACE COLUMNS (name string, country string)")
    vault.rename("sql", "ssn", "tax_id")
    vault.sql("ALTER TABLE t PARTITION (p=1) CHANGE ssn tax_id string")
    assert vault.assert_no_leak() == 4

    writer = vault.readers["filtered"]
    vault.root.grant(writer, table("db", "t"), "INSERT")
    storage = vault.definition()["StorageDescriptor"] | {"Location": f"{vault.place}/db/t/p=1"}
    storage["Columns"].reverse()
    with refused("AccessDeniedException", "cannot give a partition its own"):
        writer.glue.create_partition(
            DatabaseName="db", TableName="t", PartitionInput={"Values": ["2"], "StorageDescriptor": storage}
        )
    vault.sql.by(writer)("INSERT INTO t VALUES ('bo', 'x', 'US', 2)")
    assert vault.by("filtered").lines("SELECT name FROM t") == ["ann", "bo"]


def test_a_crawled_csv_file_is_read_by_its_own_header(vault):
    for number in range(4):
        vault.put(f"db/t/new-{number}.csv", f"id,name,city\n{number},ann,Oslo\n".encode())
    vault.put("db/t/old.csv", f"id,name,ssn,city\n8,bo,{SECRET},Rome\n".encode())
    vault.crawler().run()
    vault.put("db/t/late.csv", f"Export\nSSN,City,ID\n{SECRET},Lima,9\n".encode())
    vault.root.grant(vault.readers["including"], some_columns("db", "t", only=["id", "name", "city"]), "SELECT")
    expected = ["8|bo|Rome", "9|NULL|Lima"]
    assert vault.by("including").lines("SELECT id, name, city FROM t WHERE city IS DISTINCT FROM 'Oslo'") == expected
    vault.rename("glue", "city", "town")
    assert vault.by("including").lines("SELECT id, name, town FROM t WHERE town IS DISTINCT FROM 'Oslo'") == expected

    vault.put("db/t/bare.csv", f"7,cy,{SECRET}\n".encode())
    with fails("HIVE_BAD_DATA", "no header that names a column"):
        vault.sql("SELECT * FROM t")
    vault.assert_no_leak(readers=["including"])


@pytest.mark.parametrize("behaviour", ["LOG", "UPDATE_IN_DATABASE"])
def test_a_new_partition_with_another_column_in_an_old_place_is_not_read_by_position(vault, behaviour):
    vault.put("db/t/day=1/a.csv", b"id,name,zone,city\n1,ann,a,Oslo\n")
    crawler = vault.crawler(on_change=behaviour)
    crawler.run()
    vault.root.grant(vault.readers["including"], some_columns("db", "t", only=["id", "city"]), "SELECT")
    vault.put("db/t/day=2/a.csv", f"id,name,zone,ssn\n2,bo,b,{SECRET}\n".encode())
    crawler.run()
    assert vault.by("including").lines("SELECT * FROM t") == ["1|Oslo|1", "2|NULL|2"]


@pytest.mark.parametrize(
    ("rows", "shown"),
    [
        ("country = 'US'", ["US"]),
        ("NOT (country LIKE 'U%' AND name = 'ann')", [ABROAD]),
        ("country IN ('US') OR name = 'bo'", ["US"]),
        ("country = 'US' AND name = 'bo'", []),
        ("NOT name = 'ann'", []),
    ],
)
def test_glue_lists_no_partition_whose_rows_may_be_hidden(vault, rows, shown):
    values = f"SELECT * FROM (VALUES ('ann', 'US'), ('bo', '{ABROAD}')) v(name, country)"
    vault.sql(f"CREATE TABLE t WITH (partitioned_by = ARRAY['country']) AS {values}")
    reader, at = vault.readers["filtered"], {"DatabaseName": "db", "TableName": "t"}
    vault.root.grant(reader, vault.root.filter("db", "t", "some", rows=rows), "SELECT")
    wanted = [{"Values": [it]} for it in ("US", ABROAD)]
    for found in (reader.glue.get_partitions(**at), reader.glue.batch_get_partition(**at, PartitionsToGet=wanted)):
        assert [it["Values"][0] for it in found["Partitions"]] == shown
