"""Grants, filters and LF-Tags follow a column, or close the table."""

import io

import pyarrow.orc
import pytest
from pyiceberg.types import StringType

from support.athena import CSV, fails
from support.errors import refused
from support.lake_formation import principal, some_columns, table
from support.restricted_lake import ABROAD, EXPECTED, ROWS, SECRET

CLOSED = "closed to you until it is granted or tagged anew"


def listed(restricted, reader):
    found = restricted.root.lakeformation.list_permissions(
        Principal=principal(restricted.readers[reader]), Resource=table("db", "t")
    )
    return [it["Resource"]["TableWithColumns"] for it in found["PrincipalResourcePermissions"]]


def tags_of(restricted, column):
    found = restricted.root.lakeformation.get_resource_lf_tags(Resource=some_columns("db", "t", only=[column]))
    return [it["TagValues"][0] for it in found["LFTagsOnColumns"][0]["LFTags"]]


def test_a_limited_grant_restricts_on_a_new_server_and_others_are_unaffected(restricted):
    restricted.create_restricted_table("parquet")
    assert {name: restricted.by(name).lines("SELECT * FROM t") for name in EXPECTED} == EXPECTED
    assert restricted.assert_no_leak() == 4
    other = restricted.sql.by(restricted.member("other"))
    if restricted.is_governed:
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
def test_restrictions_follow_renames(restricted, kind, way):
    restricted.create_restricted_table(kind)
    first = restricted.sql.column('SELECT snapshot_id FROM "t$snapshots"')[0] if kind == "iceberg" else None
    for old, new in [("ssn", "tax_id"), ("country", "nation"), ("name", "ssn")]:
        restricted.rename(way, old, new)
        assert {name: restricted.by(name).lines("SELECT * FROM t") for name in EXPECTED} == EXPECTED
    assert restricted.assert_no_leak() == 4
    if first:
        assert restricted.by("filtered").lines(f"SELECT ssn, nation FROM t FOR VERSION AS OF {first}") == ["ann|US"]
    assert (tags_of(restricted, "tax_id"), tags_of(restricted, "ssn")) == (["pii"], ["public"])
    assert listed(restricted, "excluding")[0]["ColumnWildcard"] == {"ExcludedColumnNames": ["tax_id"]}
    assert sorted(listed(restricted, "including")[0]["ColumnNames"]) == ["nation", "ssn"]
    (shown,) = restricted.root.lakeformation.list_data_cells_filter()["DataCellsFilters"]
    assert shown["RowFilter"]["FilterExpression"] == "nation = 'US'"

    restricted.root.revoke(restricted.readers["including"], some_columns("db", "t", only=["nation"]), "SELECT")
    assert restricted.by("including").lines("SELECT * FROM t") == [ABROAD, "ann"]
    restricted.root.revoke(restricted.readers["excluding"], some_columns("db", "t", without=["tax_id"]), "SELECT")
    assert listed(restricted, "excluding") == []


@pytest.mark.parametrize("way", ["sql", "glue"])
def test_a_name_that_parquet_files_hold_stays_restricted(restricted, way):
    restricted.create_restricted_table("parquet")
    restricted.rename(way, "ssn", "tax_id")
    restricted.sql(f"INSERT INTO t VALUES {ROWS}")
    assert tags_of(restricted, "tax_id") == ["pii"] and restricted.assert_no_leak() == 4
    restricted.sql("ALTER TABLE t ADD COLUMNS (ssn string)")
    assert (
        restricted.sql("SELECT count(ssn), count(tax_id) FROM t") == [["2", "2"]] and restricted.assert_no_leak() == 4
    )


def test_a_commit_that_the_entry_does_not_describe_shows_no_swapped_field(restricted):
    restricted.create_restricted_table("iceberg")

    def swap(metadata):
        (schema,) = metadata["schemas"]
        schema["fields"][0]["name"], schema["fields"][1]["name"] = "ssn", "name"

    restricted.edit_metadata("t", swap)
    assert restricted.sql.lines("SELECT name FROM t") == [f"{SECRET}-1", f"{SECRET}-2"]
    restricted.assert_no_leak()


@pytest.mark.parametrize("way", ["glue", "thrift"])
def test_an_engine_that_drops_one_field_and_adds_another_has_not_renamed_it(restricted, way):
    restricted.create_restricted_table("iceberg")
    with restricted.engine(way).load_table(("db", "t")).update_schema() as update:
        update.delete_column("country").add_column("card", StringType())
    restricted.sql(f"INSERT INTO t VALUES ('bo', '{SECRET}-3', '4111')")
    assert restricted.by("including").lines("SELECT * FROM t") == [ABROAD, "ann", "bo"]
    assert restricted.by("excluding").lines("SELECT card FROM t") == ["4111", "NULL", "NULL"]


@pytest.mark.parametrize(("kind", "way"), [("text", "sql"), ("text", "glue"), ("orc", "thrift")])
def test_shifted_columns_close_the_table_until_it_is_granted_anew(restricted, kind, way):
    restricted.create_restricted_table(kind)
    restricted.set_columns(way, ["name", "country"])
    assert restricted.sql.lines("SELECT country FROM t") == [f"{SECRET}-1", f"{SECRET}-2"]
    for reader in EXPECTED:
        with fails("PERMISSION_DENIED", CLOSED):
            restricted.by(reader)("SELECT name FROM t")
    assert restricted.assert_no_leak() == 0

    restricted.s3.delete_objects(
        Bucket=restricted.bucket, Delete={"Objects": [{"Key": it} for it in restricted.files("db/t")]}
    )
    restricted.sql("INSERT INTO t VALUES ('ann', 'US')")
    restricted.root.grant(restricted.readers["including"], some_columns("db", "t", only=["name", "country"]), "SELECT")
    restricted.tag("public", "country")
    assert (
        restricted.by("including")("SELECT * FROM t") == restricted.by("tagged")("SELECT * FROM t") == [["ann", "US"]]
    )
    assert len(listed(restricted, "including")) == 1


def test_a_filter_opens_no_row_in_which_a_renamed_column_has_become_null(restricted):
    restricted.declare("parquet", "t", ["name", "ssn", "country"])
    restricted.sql(f"INSERT INTO t VALUES {ROWS}")
    rows = restricted.root.filter("db", "t", "home", rows="country IS NULL OR country <> 'NO'", only=["name"])
    restricted.root.grant(restricted.readers["filtered"], rows, "SELECT")
    assert restricted.by("filtered")("SELECT * FROM t") == [["ann"]]
    restricted.rename("sql", "country", "nation")
    with fails("PERMISSION_DENIED", CLOSED):
        restricted.by("filtered")("SELECT * FROM t")
    restricted.rename("sql", "nation", "country")
    assert restricted.by("filtered")("SELECT * FROM t") == [["ann"]]


def test_a_dropped_column_is_not_read_in_anothers_position(restricted):
    restricted.declare("orc", "t", ["name", "country", "ssn"])
    restricted.restrict()
    restricted.set_columns("sql", ["name", "country"])
    content = io.BytesIO()
    pyarrow.orc.write_table(pyarrow.table({"name": ["ann"], "ssn": [SECRET], "country": ["US"]}), content)
    restricted.put("db/t/other-order", content.getvalue())
    assert restricted.assert_no_leak() == 0


def test_another_delimiter_closes_the_table(restricted):
    restricted.create_restricted_table("text")
    restricted.sql("ALTER TABLE t SET TBLPROPERTIES ('field.delim'='|')")
    assert SECRET in restricted.sql.column("SELECT name FROM t")[0]
    assert restricted.assert_no_leak() == 0


def test_a_partition_cannot_be_made_to_show_one_column_as_another(restricted):
    location = f"LOCATION '{restricted.location}/db/t'"
    restricted.sql(
        f"CREATE EXTERNAL TABLE t (name string, ssn string, country string) PARTITIONED BY (p int) {CSV} {location}"
    )
    restricted.restrict()
    restricted.sql(f"INSERT INTO t SELECT *, 1 FROM (VALUES {ROWS})")
    with fails("GENERIC_USER_ERROR", "The change is refused"):
        restricted.sql("ALTER TABLE t PARTITION (p=1) REPLACE COLUMNS (name string, country string)")
    restricted.rename("sql", "ssn", "tax_id")
    restricted.sql("ALTER TABLE t PARTITION (p=1) CHANGE ssn tax_id string")
    assert restricted.assert_no_leak() == 4

    writer = restricted.readers["filtered"]
    restricted.root.grant(writer, table("db", "t"), "INSERT")
    storage = restricted.definition()["StorageDescriptor"] | {"Location": f"{restricted.location}/db/t/p=1"}
    storage["Columns"].reverse()
    with refused("AccessDeniedException", "cannot give a partition its own"):
        writer.glue.create_partition(
            DatabaseName="db", TableName="t", PartitionInput={"Values": ["2"], "StorageDescriptor": storage}
        )
    restricted.sql.by(writer)("INSERT INTO t VALUES ('bo', 'x', 'US', 2)")
    assert restricted.by("filtered").lines("SELECT name FROM t") == ["ann", "bo"]


def test_a_crawled_csv_file_is_read_by_its_own_header(restricted):
    for number in range(4):
        restricted.put(f"db/t/new-{number}.csv", f"id,name,city\n{number},ann,Oslo\n".encode())
    restricted.put("db/t/old.csv", f"id,name,ssn,city\n8,bo,{SECRET},Rome\n".encode())
    restricted.crawler().run()
    restricted.put("db/t/late.csv", f"Export\nSSN,City,ID\n{SECRET},Lima,9\n".encode())
    restricted.root.grant(
        restricted.readers["including"], some_columns("db", "t", only=["id", "name", "city"]), "SELECT"
    )
    expected = ["8|bo|Rome", "9|NULL|Lima"]
    assert (
        restricted.by("including").lines("SELECT id, name, city FROM t WHERE city IS DISTINCT FROM 'Oslo'") == expected
    )
    restricted.rename("glue", "city", "town")
    assert (
        restricted.by("including").lines("SELECT id, name, town FROM t WHERE town IS DISTINCT FROM 'Oslo'") == expected
    )

    restricted.put("db/t/bare.csv", f"7,cy,{SECRET}\n".encode())
    with fails("HIVE_BAD_DATA", "no header that names a column"):
        restricted.sql("SELECT * FROM t")
    restricted.assert_no_leak(readers=["including"])


@pytest.mark.parametrize("behaviour", ["LOG", "UPDATE_IN_DATABASE"])
def test_a_new_partition_with_another_column_in_an_old_place_is_not_read_by_position(restricted, behaviour):
    restricted.put("db/t/day=1/a.csv", b"id,name,zone,city\n1,ann,a,Oslo\n")
    crawler = restricted.crawler(on_change=behaviour)
    crawler.run()
    restricted.root.grant(restricted.readers["including"], some_columns("db", "t", only=["id", "city"]), "SELECT")
    restricted.put("db/t/day=2/a.csv", f"id,name,zone,ssn\n2,bo,b,{SECRET}\n".encode())
    crawler.run()
    assert restricted.by("including").lines("SELECT * FROM t") == ["1|Oslo|1", "2|NULL|2"]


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
def test_glue_lists_no_partition_whose_rows_may_be_hidden(restricted, rows, shown):
    values = f"SELECT * FROM (VALUES ('ann', 'US'), ('bo', '{ABROAD}')) v(name, country)"
    restricted.sql(f"CREATE TABLE t WITH (partitioned_by = ARRAY['country']) AS {values}")
    reader, at = restricted.readers["filtered"], {"DatabaseName": "db", "TableName": "t"}
    restricted.root.grant(reader, restricted.root.filter("db", "t", "some", rows=rows), "SELECT")
    wanted = [{"Values": [it]} for it in ("US", ABROAD)]
    for found in (reader.glue.get_partitions(**at), reader.glue.batch_get_partition(**at, PartitionsToGet=wanted)):
        assert [it["Values"][0] for it in found["Partitions"]] == shown
