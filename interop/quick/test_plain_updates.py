"""An update that sends only a part of a definition destroys nothing."""

import pytest

from helpers import refused
from icebergs import ROWS, rows


@pytest.mark.parametrize("parameters", [None, {}, {"owner": "sales"}])
def test_an_iceberg_table_keeps_its_pointer(house, parameters):
    house.sql("CREATE TABLE t WITH (table_type = 'ICEBERG') AS SELECT 1 AS id")
    storage = {
        "Columns": [{"Name": "id", "Type": "int"}],
        "Location": house.sql.table("t")["StorageDescriptor"]["Location"],
    }
    definition = {"Name": "t", "Description": "Orders", "StorageDescriptor": storage}
    for _ in range(2):
        house.glue.update_table(
            DatabaseName="db", TableInput=definition | ({"Parameters": parameters} if parameters is not None else {})
        )
        house.sql("INSERT INTO t VALUES 2")
    assert house.sql.lines("SELECT * FROM t") == list("122") and house.sql.table("t")["Description"] == "Orders"
    storage["Columns"].append({"Name": "more", "Type": "string"})
    with refused("InvalidInputException", "ALTER TABLE"):
        house.glue.update_table(DatabaseName="db", TableInput=definition)
    assert [it.strip() for it in house.sql.column("SHOW COLUMNS FROM t")] == ["id"]


def test_a_plain_update_neither_moves_an_iceberg_table_nor_undoes_a_commit(house):
    def update(definition):
        members = {
            key: definition[key]
            for key in ("Name", "StorageDescriptor", "Parameters", "PartitionKeys")
            if key in definition
        }
        house.glue.update_table(DatabaseName="db", TableInput=members)

    house.sql("CREATE TABLE t WITH (table_type = 'ICEBERG') AS SELECT 1 AS id")
    earlier = house.sql.table("t")
    moved = earlier["StorageDescriptor"] | {"Location": f"{house.place}/elsewhere"}
    for change in ({"StorageDescriptor": moved}, {"PartitionKeys": [{"Name": "z", "Type": "int"}]}):
        with refused("InvalidInputException", "A plain UpdateTable cannot change"):
            update(earlier | change)
    house.sql("INSERT INTO t VALUES 2")
    with refused("ConcurrentModificationException", "undo a commit"):
        update(earlier)
    assert house.sql.lines("SELECT * FROM t") == ["1", "2"]
    now = house.sql.table("t")
    now["Parameters"]["metadata_location"] = earlier["Parameters"]["metadata_location"]
    update(now)
    assert house.sql.lines("SELECT * FROM t") == ["1"]


def test_an_engines_commit_keeps_the_description(house):
    house.over_glue().create_table(("db", "t"), ROWS)
    house.glue.update_table(DatabaseName="db", TableInput={"Name": "t", "Description": "Orders"})
    house.over_glue().load_table(("db", "t")).append(rows("ann", 1))
    assert house.sql.table("t")["Description"] == "Orders" and house.sql.lines("SELECT * FROM t") == ["1|ann"]


def test_partitions_made_by_sql_have_every_member_that_aws_returns(sql):
    sql("CREATE TABLE t WITH (partitioned_by = ARRAY['p']) AS SELECT 1 AS id, 1 AS p")
    sql("ALTER TABLE t ADD PARTITION (p = 2)")
    sql("INSERT INTO t VALUES (3, 3)")
    partitions = sql.glue.get_partitions(DatabaseName=sql.database, TableName="t")["Partitions"]
    assert len(partitions) == 3
    for it in partitions:
        assert set(it) >= {"Values", "DatabaseName", "TableName", "CreationTime", "StorageDescriptor", "Parameters"}
