"""A listener acts as one role."""

import base64
import json

import pytest
from hive_metastore import ttypes as hive

from support.athena import QUERY
from support.audit import recorded_changes
from support.files import files_in, write
from support.glue import columns
from support.hive import Metastore, changed, connect, lock_request, managed, partition, statistics, throws
from support.iam import ALLOW_ALL
from support.lake_formation import database, some_columns, table
from support.views import ViewLake, athena, spark


@pytest.fixture
def own(new_store, tmp_path):
    with Metastore(tmp_path, "--hms-role", "engine", store=new_store()) as started:
        yield started


@pytest.fixture
def view_lake(own):
    return ViewLake(own.root, own.lake)


@pytest.fixture
def engine(own, view_lake):
    return own.root.role("engine", QUERY)


def test_the_role_is_looked_up_at_each_call(own):
    with throws("Meta", "role/engine, which does not exist"):
        own.hive.get_all_databases()
    own.root.role("engine")
    with throws("Meta", "glue:GetDatabases"):
        own.hive.get_all_databases()
    own.root.iam.attach_role_policy(RoleName="engine", PolicyArn="arn:aws:iam::aws:policy/AdministratorAccess")
    assert own.hive.get_all_databases() == ["default"]
    own.root.iam.detach_role_policy(RoleName="engine", PolicyArn="arn:aws:iam::aws:policy/AdministratorAccess")
    own.root.iam.delete_role(RoleName="engine")
    with throws("Meta"):
        own.hive.get_all_databases()


def test_grants_decide_and_set_ugi_does_not(own, engine):
    client = own.hive
    client.set_ugi("root", ["admin"])
    assert (client.get_all_tables("db"), client.get_database("default").name) == ([], "default")
    with throws("NoSuchObject"):
        client.get_table("db", "people")
    own.root.grant(engine, table("db", "people"), "SELECT")
    assert client.get_all_tables("db") == ["people"]
    people = client.get_table("db", "people")
    assert len(client.get_partitions("db", "people", -1)) == 2
    own.root.revoke("IAM_ALLOWED_PRINCIPALS", {"Catalog": {}}, "CREATE_DATABASE")
    before = files_in(own.lake)
    for call, *arguments in [
        (client.create_table, managed()),
        (client.alter_table, "db", "people", changed(people, tableName="mine")),
        (client.add_partition, partition("new", table="people")),
        (client.drop_partition, "db", "people", ["open"], True),
        (client.update_table_column_statistics, statistics("people")),
        (client.drop_table, "db", "people", True),
        (client.drop_database, "db", True, True),
        (client.create_database, hive.Database("new")),
    ]:
        with throws("Meta", "Insufficient Lake Formation permission"):
            call(*arguments)
    with throws("TApplication", "Insufficient Lake Formation permission"):
        client.lock(lock_request("people"))
    with throws("TApplication", "administrator"):
        client.get_next_notification(hive.NotificationEventRequest(0))
    assert (client.get_table("db", "people"), files_in(own.lake)) == (people, before)
    own.root.revoke(engine, table("db", "people"), "SELECT")
    with throws("NoSuchObject"):
        client.get_table("db", "people")


@pytest.mark.parametrize("part", ["columns", "rows", "description"])
def test_a_table_that_is_readable_only_in_part_is_refused(own, engine, part):
    client = own.hive
    if part == "description":
        own.root.grant(engine, table("db", "people"), "DESCRIBE")
    elif part == "rows":
        own.root.grant(engine, own.root.filter("db", "people", "open", rows="id > 0"), "SELECT")
    else:
        own.root.grant(engine, some_columns("db", "people", without=["pin"]), "SELECT")
    for call, *arguments in [
        (client.get_table,),
        (client.get_fields,),
        (client.get_partitions, -1),
        (client.get_partition_names, -1),
        (client.get_partition, ["open"]),
        (client.get_partitions_by_filter, "zone = 'open'", -1),
        (client.get_table_column_statistics, "pin"),
    ]:
        with throws("Meta", "needs SELECT on all its rows and columns"):
            call("db", "people", *arguments)
    assert client.get_table_objects_by_name("db", ["people"]) == []


def test_a_rename_keeps_grants_and_the_audit_names_the_role(own, engine):
    client, reader = own.hive, own.root.role("reader", QUERY)
    own.root.grant(engine, database("db"), "CREATE_TABLE")
    client.set_ugi("ann", [])
    client.create_table(managed(day="string"))
    client.add_partition(partition("a"))
    own.root.grant(reader, table("db", "t"), "SELECT")
    client.alter_table("db", "t", changed(client.get_table("db", "t"), tableName="u"))
    assert reader.glue.get_partitions(DatabaseName="db", TableName="u")["Partitions"][0]["Values"] == ["a"]
    records = [it for it in recorded_changes(own.server) if b"hive-metastore" in it and b"set_ugi ann" in it]
    for method in (b"create_table", b"add_partition", b"alter_table"):
        assert [it for it in records if method in it and b"role/engine" in it]


def test_folders_go_through_the_location_check(own):
    """Outside a registered location the role needs rights on the files themselves."""
    own.root.role("engine", {**ALLOW_ALL, "Action": "glue:*"})
    own.glue.create_database(DatabaseInput={"Name": "db"})
    with throws("Meta", "s3:PutObject"):
        own.hive.create_table(managed())
    given = {"Name": "t", "TableType": "MANAGED_TABLE", "StorageDescriptor": {"Location": f"file:{own.lake}/t"}}
    own.glue.create_table(DatabaseName="db", TableInput=given)
    write(own.lake / "t/rows", "1")
    with throws("Meta", "s3:DeleteObject"):
        own.hive.drop_table("db", "t", True)
    assert (own.hive.get_all_tables("db"), files_in(own.lake)) == (["t"], ["t/rows"])


def test_a_view_needs_its_base_tables_too(own, view_lake, engine):
    for_spark = "SELECT id, who FROM `db`.`people`"
    view_lake.create("v", athena(), spark(for_spark), columns=columns(id="int", who="string"), tables=["people"])
    view_lake.valid("v")
    own.root.grant(engine, table("db", "v"), "SELECT")
    with throws("Meta", "needs SELECT on all of"):
        own.hive.get_table("db", "v")
    own.root.grant(engine, table("db", "people"), "SELECT")
    view = connect(own.port).get_table("db", "v")
    for_trino = json.loads(base64.b64decode(view.viewOriginalText.split()[3]))
    assert (view.tableType, view.viewExpandedText) == ("VIRTUAL_VIEW", for_spark)
    assert for_trino["originalSql"] == athena()["ViewOriginalText"]
