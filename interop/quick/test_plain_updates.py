"""An update that sends only a part of a definition destroys nothing."""

import pytest

from support.errors import refused
from support.iceberg import ROWS, rows


@pytest.mark.parametrize("parameters", [None, {}, {"owner": "sales"}])
def test_an_iceberg_table_keeps_its_pointer(lakehouse, parameters):
    lakehouse.sql("CREATE TABLE t WITH (table_type = 'ICEBERG') AS SELECT 1 AS id")
    storage = {
        "Columns": [{"Name": "id", "Type": "int"}],
        "Location": lakehouse.sql.table("t")["StorageDescriptor"]["Location"],
    }
    definition = {"Name": "t", "Description": "Orders", "StorageDescriptor": storage}
    for _ in range(2):
        lakehouse.glue.update_table(
            DatabaseName="db", TableInput=definition | ({"Parameters": parameters} if parameters is not None else {})
        )
        lakehouse.sql("INSERT INTO t VALUES 2")
    assert lakehouse.sql.lines("SELECT * FROM t") == list("122") and lakehouse.sql.table("t")["Description"] == "Orders"
    storage["Columns"].append({"Name": "more", "Type": "string"})
    with refused("InvalidInputException", "ALTER TABLE"):
        lakehouse.glue.update_table(DatabaseName="db", TableInput=definition)
    assert [it.strip() for it in lakehouse.sql.column("SHOW COLUMNS FROM t")] == ["id"]


def test_a_plain_update_neither_moves_an_iceberg_table_nor_undoes_a_commit(lakehouse):
    def update(definition):
        members = {
            key: definition[key]
            for key in ("Name", "StorageDescriptor", "Parameters", "PartitionKeys")
            if key in definition
        }
        lakehouse.glue.update_table(DatabaseName="db", TableInput=members)

    lakehouse.sql("CREATE TABLE t WITH (table_type = 'ICEBERG') AS SELECT 1 AS id")
    earlier = lakehouse.sql.table("t")
    moved = earlier["StorageDescriptor"] | {"Location": f"{lakehouse.location}/elsewhere"}
    for change in ({"StorageDescriptor": moved}, {"PartitionKeys": [{"Name": "z", "Type": "int"}]}):
        with refused("InvalidInputException", "A plain UpdateTable cannot change"):
            update(earlier | change)
    lakehouse.sql("INSERT INTO t VALUES 2")
    with refused("ConcurrentModificationException", "undo a commit"):
        update(earlier)
    assert lakehouse.sql.lines("SELECT * FROM t") == ["1", "2"]
    now = lakehouse.sql.table("t")
    now["Parameters"]["metadata_location"] = earlier["Parameters"]["metadata_location"]
    update(now)
    assert lakehouse.sql.lines("SELECT * FROM t") == ["1"]


def test_an_engines_commit_keeps_the_description(lakehouse):
    lakehouse.over_glue().create_table(("db", "t"), ROWS)
    lakehouse.glue.update_table(DatabaseName="db", TableInput={"Name": "t", "Description": "Orders"})
    lakehouse.over_glue().load_table(("db", "t")).append(rows("ann", 1))
    assert lakehouse.sql.table("t")["Description"] == "Orders" and lakehouse.sql.lines("SELECT * FROM t") == ["1|ann"]


def test_partitions_made_by_sql_have_every_member_that_aws_returns(sql):
    sql("CREATE TABLE t WITH (partitioned_by = ARRAY['p']) AS SELECT 1 AS id, 1 AS p")
    sql("ALTER TABLE t ADD PARTITION (p = 2)")
    sql("INSERT INTO t VALUES (3, 3)")
    partitions = sql.glue.get_partitions(DatabaseName=sql.database, TableName="t")["Partitions"]
    assert len(partitions) == 3
    for it in partitions:
        assert set(it) >= {"Values", "DatabaseName", "TableName", "CreationTime", "StorageDescriptor", "Parameters"}
