"""Real Iceberg clients on MinIO, through every endpoint."""

import concurrent.futures

import pytest
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import CommitFailedException, ForbiddenError, NamespaceNotEmptyError, NoSuchTableError
from pyiceberg.transforms import BucketTransform
from pyiceberg.types import DoubleType

from harness.server import ACCOUNT, KEY_ID, REGION, SECRET
from support.glue import column_names
from support.iceberg import ROWS, Lakehouse, ids, rows, run_engine
from support.lake_formation import database


def test_one_table_is_written_by_four_and_read_by_all(lakehouse):
    write_by_four_and_read_by_all(lakehouse)


def test_the_same_in_a_bucket_of_the_servers_own(tmp_path):
    with Lakehouse(tmp_path, None, None) as lakehouse:
        write_by_four_and_read_by_all(lakehouse)


def write_by_four_and_read_by_all(lakehouse):
    over_glue = lakehouse.over_glue().create_table("db.t", ROWS)
    writers = {
        "glue": lambda: over_glue.refresh().append(rows("glue", len(expected))),
        "rest": lambda: lakehouse.over_rest().load_table("db.t").append(rows("rest", len(expected))),
        "duckdb": lambda: lakehouse.duckdb(f"INSERT INTO lake.db.t VALUES ({len(expected)}, 'duckdb')"),
        "sql": lambda: lakehouse.sql(f"INSERT INTO t VALUES ({len(expected)}, 'sql')"),
    }
    expected = []
    for who, write in [*writers.items()] * 2:
        write()
        expected.append([len(expected), who])
        for catalog in (lakehouse.over_glue(), lakehouse.over_rest()):
            found = catalog.load_table("db.t").scan().to_arrow().sort_by("id").to_pylist()
            assert [list(row.values()) for row in found] == expected
        assert lakehouse.sql("SELECT * FROM t ORDER BY id") == [[str(number), name] for number, name in expected]
    assert lakehouse.duckdb("SELECT * FROM lake.db.t ORDER BY id") == expected


@pytest.mark.parametrize("version", [2, 3])
def test_rows_that_duckdb_deletes_are_gone(lakehouse, version):
    """Version 2 has position deletes, and version 3 deletion vectors."""
    lakehouse.duckdb(
        f"CREATE TABLE lake.db.t (id bigint, who varchar) WITH ('format-version' = {version})",
        "INSERT INTO lake.db.t SELECT range, 'old' FROM range(300000)",
        "DELETE FROM lake.db.t WHERE id % 3 = 0 OR id BETWEEN 122000 AND 140000",
        "UPDATE lake.db.t SET who = 'new' WHERE id % 1000 = 1",
    )
    lakehouse.sql("INSERT INTO t VALUES (-1, 'sql')")
    assert any(key.endswith(".puffin") for key in lakehouse.files()) == (version == 3)
    for query in (
        "SELECT who, count(*), sum(id) FROM {} GROUP BY 1 ORDER BY 1",
        "SELECT count(*) FROM {}",
        "SELECT count(*), sum(id) FROM {} WHERE id > 130000 AND who = 'old'",
    ):
        expected = lakehouse.duckdb(query.format("lake.db.t"))
        assert lakehouse.sql(query.format("t")) == [[str(value) for value in row] for row in expected]
    assert lakehouse.sql("SELECT count(*) FROM t") == [["188000"]]


def test_duckdb_stages_and_drops(lakehouse):
    made = "CREATE TABLE lake.db.t AS SELECT range AS id FROM range(5)"
    assert lakehouse.duckdb(made, "SELECT sum(id) FROM lake.db.t") == [[10]]
    assert lakehouse.sql("SELECT sum(id) FROM t") == [["10"]]
    lakehouse.duckdb("DROP TABLE lake.db.t")
    assert lakehouse.glue.get_tables(DatabaseName="db")["TableList"] == []


def test_pyiceberg_with_sigv4_manages_a_table(lakehouse):
    signing = {"rest.sigv4-enabled": "true", "rest.signing-name": "glue", "rest.signing-region": REGION}
    keys = {"client.access-key-id": KEY_ID, "client.secret-access-key": SECRET, "client.region": REGION}
    catalog = RestCatalog("signed", uri=f"{lakehouse.server.url}/iceberg", warehouse=ACCOUNT, **signing, **keys)
    catalog.create_namespace("a b+c", {"owner": "x"})
    with catalog.create_table_transaction(("a b+c", "Tö/t"), ROWS) as creation:
        with creation.update_spec() as spec:
            spec.add_field("id", BucketTransform(2))
        creation.append(rows("staged", 1, 2, 3))
        assert catalog.list_tables("a b+c") == []
    made = catalog.load_table(("a b+c", "tö/t"))
    with made.update_schema() as schema:
        schema.rename_column("who", "name").add_column("score", DoubleType())
    made.manage_snapshots().create_tag(made.current_snapshot().snapshot_id, "first").commit()
    made.delete("id = 2")
    with pytest.raises(NamespaceNotEmptyError):
        catalog.drop_namespace("a b+c")

    moved = catalog.rename_table(("a b+c", "tö/t"), "db.t")
    assert ids(moved) == [1, 3] == ids(lakehouse.over_glue().load_table("db.t"))
    assert column_names(lakehouse.sql.table("t")) == ["id", "name", "score"]
    assert lakehouse.sql.lines("SELECT * FROM t FOR VERSION AS OF 'first'") == ["1|staged", "2|staged", "3|staged"]
    catalog.drop_namespace("a b+c")
    catalog.drop_table("db.t")
    assert ids(catalog.register_table("db.again", moved.metadata_location)) == [1, 3]
    catalog.purge_table("db.again")
    assert lakehouse.files() == []
    with pytest.raises(NoSuchTableError):
        catalog.load_table("db.again")


def test_a_client_without_keys_reads_its_table_and_not_the_next(governed):
    _, other = governed.table_with_rows("t1", 1, 2), governed.table_with_rows("t10", 3)
    catalog = governed.over_rest(governed.user("reader", "t1", "SELECT"))
    own = catalog.load_table("db.t1")
    assert catalog.list_tables("db") == [("db", "t1")] and ids(own) == [1, 2]
    with pytest.raises(ForbiddenError):
        catalog.load_table("db.t10")
    for file in (other.metadata_location, *other.inspect.files()["file_path"].to_pylist()):
        with pytest.raises(OSError, match="ACCESS_DENIED"):
            own.io.new_input(file).open()
    with pytest.raises(OSError, match="ACCESS_DENIED|access denied"):
        own.append(rows("reader", 9))
    assert ids(own.refresh()) == [1, 2]


@pytest.mark.parametrize("flags", [[], ["--sts-endpoint", "off"]])
def test_pyiceberg_works_by_remote_signing(s3_url, tmp_path, flags):
    with Lakehouse(tmp_path, s3_url, None, *flags) as lakehouse:
        lakehouse.govern()
        writer = lakehouse.user("writer", database("db"), "CREATE_TABLE")
        properties, found = run_engine("with_signer.py", lakehouse.rest_settings(writer))
        assert found == [1, 1, 2, 2] and "s3.access-key-id" not in properties


def test_sixteen_writers_on_two_endpoints_and_two_nodes_lose_nothing(postgres, s3_url, tmp_path):
    store = postgres.new_database()
    with (
        Lakehouse(tmp_path / "a", s3_url, store) as first,
        Lakehouse(tmp_path / "b", s3_url, store, bucket=first.bucket) as second,
    ):
        first.over_rest().create_table("db.t", ROWS, properties={"commit.retry.num-retries": "0"})
        connectors = [node.over_glue for node in (first, second)] + [node.over_rest for node in (first, second)]
        catalogs, conflicts = [connectors[writer % 4]() for writer in range(16)], []

        def write(writer):
            acknowledged = []
            while len(acknowledged) < 2:
                table = catalogs[writer].load_table("db.t")
                try:
                    table.append(rows("", writer * 2 + len(acknowledged)))
                    acknowledged.append(table.current_snapshot().snapshot_id)
                except CommitFailedException:
                    conflicts.append(writer)
            return acknowledged

        def insert(number):
            (first, second)[number % 2].sql(f"INSERT INTO t (id) VALUES ({number})")

        with concurrent.futures.ThreadPoolExecutor(20) as pool:
            writers, inserts = pool.map(write, range(16)), pool.map(insert, range(32, 36))
            acknowledged = {snapshot for own in writers for snapshot in own}
            list(inserts)
        table = second.over_rest().load_table("db.t")
        history = [entry.snapshot_id for entry in table.history()]
        assert len(acknowledged) == 32 and acknowledged < set(history) and len(history) == 36
        assert [table.snapshot_by_id(it).parent_snapshot_id for it in history] == [None, *history[:-1]]
        assert ids(table) == list(range(36)) and conflicts
