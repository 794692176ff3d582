import json
import threading

import pytest

from harness.postgres import sql
from support.athena import Sql
from support.backups import back_up, restore, server_on
from support.callers import Caller
from support.errors import denied
from support.glue import make_table, values
from support.iam import ALLOW_ALL
from support.lake_formation import some_columns
from support.sample_catalog import populate_glue
from support.sync import contents
from support.views import OPEN_ROWS, ViewLake, athena

CONNECTION = {"Name": "c", "ConnectionType": "JDBC", "ConnectionProperties": {"PASSWORD": "hunter2"}}


def replies(root):
    glue, at = root.glue, {"DatabaseName": "shop", "TableName": "t"}
    all = [glue.get_databases(), glue.get_tables(DatabaseName="db"), glue.get_table_versions(**at)]
    all += [glue.get_partitions(**at, Expression="day between 8 and 11"), glue.search_tables(SearchText="people")]
    all += [glue.get_connections(), glue.get_schema_version(SchemaId={"SchemaName": "s"}), root.iam.list_roles()]
    all += [root.lakeformation.list_permissions(), root.athena.list_query_executions()]
    changes = root.command("audit", "--json", "--changes").stdout
    return [it | {"ResponseMetadata": None} for it in all], contents(glue)["shop"], changes


@pytest.mark.parametrize(("old", "new"), [("sqlite", "postgres"), ("postgres", "sqlite")])
def test_a_restored_catalog_gives_the_same_replies_and_rights(postgres, tmp_path, old, new):
    stores, file = {"sqlite": None, "postgres": postgres.new_database()}, tmp_path / "catalog.lkb"
    (tmp_path / "lake").mkdir()
    flags = ["--lake", str(tmp_path / "lake")]
    with server_on(tmp_path / "old", stores[old], *flags) as server:
        root = Caller(server)
        view_lake = ViewLake(root, tmp_path / "lake")
        view_lake.create("public", athena())
        view_lake.valid("public")
        reader, user = view_lake.reader("public").caller, root.user("ann", ALLOW_ALL)
        root.grant(user, some_columns("db", "people", only=["who"]), "SELECT")
        at = populate_glue(root.glue)
        root.glue.create_connection(ConnectionInput=CONNECTION)
        root.glue.create_schema(SchemaName="s", DataFormat="AVRO", SchemaDefinition='"int"')
        before = replies(root)
        back_up(root, file)
    restored = server_on(tmp_path / "new", stores[new], *flags)
    assert restore(file, restored).startswith("Restored")
    with restored:
        root, user = root.at(restored), user.at(restored)
        assert replies(root) == before
        assert Sql(reader.at(restored), database="db").lines("SELECT * FROM public") == OPEN_ROWS
        assert Sql(user, database="db").lines("SELECT * FROM people") == [
            "ann|open",
            "bo|open",
            "secret-cy|secret-zone",
        ]
        with denied():
            user.glue.get_table(DatabaseName="shop", Name="t")
        # New things get ids of their own.
        assert values(root.glue, make_table(root.glue, "shop", [["1"]], "u", day="int")) == [["1"]]
        assert len(values(root.glue, at)) == 300
        assert (
            json.loads(root.command("audit", "--json", "--changes", "--limit", "1").stdout)["eventName"]
            == "BatchCreatePartition"
        )
    assert "only into an empty data folder or database" in restore(file, restored)


def test_a_backup_taken_while_serving_is_of_one_moment(new_store, tmp_path):
    with server_on(tmp_path / "old", new_store()) as server:
        root, stop = Caller(server), threading.Event()
        at = populate_glue(root.glue)

        def add():
            for day in range(300, 10**6):
                if stop.is_set():
                    return
                root.glue.create_partition(**at, PartitionInput={"Values": [str(day)]})

        adding = threading.Thread(target=add)
        adding.start()
        back_up(root, tmp_path / "file")
        stop.set()
        adding.join()
    restored = server_on(tmp_path / "new", None)
    restore(tmp_path / "file", restored)
    with restored:
        days = values(restored.client(), at | {"Expression": "day >= 300"})
        recorded = Caller(restored).command("audit", "--json", "--what", "CreatePartition").stdout.splitlines()
        assert days == [[str(300 + n)] for n in range(len(recorded))]


def test_a_damaged_archive_or_another_key_is_refused_before_anything_is_written(postgres, tmp_path):
    file = tmp_path / "file"
    with server_on(tmp_path / "old", None) as server:
        populate_glue(server.client())
        server.client().create_connection(ConnectionInput=CONNECTION)
        back_up(Caller(server), file)
    whole, store = file.read_bytes(), postgres.new_database()
    assert b"hunter2" not in whole
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in (len(whole) // 2, len(whole) - 1)]
    for target in (server_on(tmp_path / "new", None), server_on(tmp_path / "new", store)):
        assert "master key" in restore(file, target, key="another-key-" * 4)
        for content in [*flipped, whole[:-1], whole[: len(whole) // 2], whole + b"x", b"", b"text"]:
            (tmp_path / "damaged").write_bytes(content)
            said = restore(tmp_path / "damaged", target)
            assert "damaged" in said.replace(str(tmp_path), "") or "no archive" in said, said
    assert not (tmp_path / "new/data/catalog.sqlite").exists()
    assert sql(store, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").strip() == "0"


def test_only_the_first_accounts_root_takes_one(root, tmp_path):
    admin = root.role("admin", ALLOW_ALL)
    root.govern(admin)
    for who in (admin, root.new_account("other")):
        assert "root" in who.command("backup", str(tmp_path / "file")).stderr
    assert not (tmp_path / "file").exists()
