"""The same objects through Thrift and through Glue."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hive_metastore import ttypes as hive
from pyiceberg.catalog.hive import HiveCatalog
from thrift.Thrift import TType

from support.athena import Sql
from support.glue import columns, make_table, values
from support.hive import (
    changed,
    connect,
    external,
    fields,
    function,
    lock_request,
    managed,
    partition,
    statistics,
    storage,
    throws,
)
from support.iceberg import ROWS, ids, rows

T = {"DatabaseName": "db", "TableName": "t"}
ACQUIRED, WAITING = hive.LockState.ACQUIRED, hive.LockState.WAITING


def test_a_table_from_thrift_is_whole_after_an_update_through_glue(metastore):
    client, glue = metastore.hive, metastore.glue
    table = external("t", "hdfs://cluster/t", day="date")
    table.ownerType, table.retention, table.lastAccessTime = hive.PrincipalType.ROLE, 7, 1_700_000_000
    table.sd.cols[0].comment, table.sd.serdeInfo.name = "the key", "serde"
    table.sd.bucketCols, table.sd.numBuckets, table.sd.sortCols = ["id"], 4, [hive.Order("who", 1)]
    table.sd.skewedInfo, table.sd.storedAsSubDirectories = hive.SkewedInfo(["id", "who"], [["1", "a,b"]], {}), True
    client.create_table(table)
    before = client.get_table("db", "t")
    assert (before.sd, before.ownerType, before.retention) == (table.sd, table.ownerType, 7)

    found = glue.get_table(DatabaseName="db", Name="t")["Table"]
    assert found["StorageDescriptor"]["Columns"][0] == {"Name": "id", "Type": "bigint", "Comment": "the key"}
    members = glue.meta.service_model.shape_for("TableInput").members
    glue.update_table(DatabaseName="db", TableInput={key: it for key, it in found.items() if key in members})
    assert client.get_table("db", "t") == before


def test_a_table_from_glue_is_whole_after_an_alter_through_thrift(metastore):
    client, glue = metastore.hive, metastore.glue
    described = [{"Name": "id", "Type": "bigint", "Parameters": {"pii": "no"}}]
    place = {"Columns": described, "Location": "s3://other/t", "AdditionalLocations": ["s3://other/u"]}
    given = {"Name": "t", "Description": "People", "LastAnalyzedTime": 5, "StorageDescriptor": place}
    glue.create_table(DatabaseName="db", TableInput={**given, "PartitionKeys": columns(day="int")})
    glue.create_partition(**T, PartitionInput={"Values": ["1"], "LastAnalyzedTime": 5})
    table = client.get_table("db", "t")
    assert table.tableType == "EXTERNAL_TABLE"
    client.alter_table("db", "t", changed(table, parameters={"a": "b"}))
    client.alter_partition("db", "t", changed(client.get_partition("db", "t", ["1"]), parameters={"c": "d"}))

    after = glue.get_table(DatabaseName="db", Name="t")["Table"]
    assert (after["Description"], after["LastAnalyzedTime"].timestamp(), after["Parameters"]["a"]) == ("People", 5, "b")
    assert after["StorageDescriptor"].items() >= place.items()
    own = glue.get_partition(**T, PartitionValues=["1"])["Partition"]
    assert (own["LastAnalyzedTime"].timestamp(), own["Parameters"]["c"]) == (5, "d")
    assert own["StorageDescriptor"]["Location"] == "s3://other/t/day=1"


def test_glues_length_limits_do_not_apply(metastore):
    table = managed()
    table.parameters, table.sd.cols[0].comment = {"k" * 400: "v" * 600_000}, "c" * 3000 + "\n"
    metastore.hive.create_table(table)
    found = metastore.glue.get_table(DatabaseName="db", Name="t")["Table"]
    assert found["Parameters"]["k" * 400] == "v" * 600_000
    assert metastore.hive.get_table("db", "t").sd.cols == table.sd.cols


def test_partitions_from_either_endpoint_are_found_by_both(metastore):
    client, glue = metastore.hive, metastore.glue
    make_table(glue, "db", [["2024-01-01", "9"], ["a/b=c", "10"]], day="string", n="int")
    assert client.add_partitions([partition("2025-01-01", str(n)) for n in range(2500)]) == 2500
    assert values(glue, T, Expression="n = 2499") == [["2025-01-01", "2499"]]
    assert client.get_partition_names_ps("db", "t", ["", "10"], -1) == ["day=2025-01-01/n=10", "day=a%2Fb%3Dc/n=10"]
    found = client.get_partitions_by_filter("db", "t", 'day like "202[34].*" and n < 10', -1)
    assert [it.values for it in found] == [["2024-01-01", "9"]]
    assert len(client.get_partitions("db", "t", -1)) == client.get_num_partitions_by_filter("db", "t", "") == 2502


def test_statistics_and_functions_show_through_glue(metastore):
    client, glue = metastore.hive, metastore.glue
    client.create_table(managed())
    client.update_table_column_statistics(statistics())
    (found,) = glue.get_column_statistics_for_table(**T, ColumnNames=["id"])["ColumnStatisticsList"]
    numbers = {"MinimumValue": 1, "MaximumValue": 9, "NumberOfNulls": 0, "NumberOfDistinctValues": 5}
    assert found["StatisticsData"]["LongColumnStatisticsData"] == numbers
    client.create_function(function())
    found = glue.get_user_defined_function(DatabaseName="db", FunctionName="f")["UserDefinedFunction"]
    assert (found["ClassName"], found["ResourceUris"][0]["ResourceType"]) == ("org.example.Upper", "JAR")


class Extended:
    """A request with fields, by id, that are newer than this client."""

    def __init__(self, request, more):
        self.request, self.more = request, more

    def write(self, out):
        for number, value in self.more.items():
            out.writeFieldBegin("", {bool: TType.BOOL, str: TType.STRING, list: TType.LIST}[type(value)], number)
            if isinstance(value, list):
                out.writeListBegin(TType.STRUCT, len(value))
                for item in value:
                    item.write(out)
            else:
                (out.writeBool if isinstance(value, bool) else out.writeString)(value)
        self.request.write(out)


def test_the_request_forms_of_hive_3_and_4(metastore):
    client = metastore.hive
    client.create_table_req(hive.CreateTableRequest(changed(managed(day="string"), catName="hive")))
    table = client.get_table_req(hive.GetTableRequest("db", "t", catName="hive")).table
    assert table == client.get_table("@hive#db", "t")
    assert client.get_databases("@hive#") == ["db", "default"]
    assert client.get_database_req(hive.GetDatabaseRequest("db", "hive")).name == "db"
    with throws("NoSuchObject", "no catalog 'spark'"):
        client.get_table_req(hive.GetTableRequest("db", "t", catName="spark"))
    assert client.get_table_objects_by_name_req(hive.GetTablesRequest("db", ["t", "none"])).tables == [table]
    assert client.get_schema_req(hive.GetSchemaRequest("hive", "db", "t")).fields[-1].name == "day"

    bare = [changed(partition(day), sd=changed(storage(), cols=[])) for day in "ab"]
    adding = Extended(hive.AddPartitionsRequest("db", "t", bare, False), {8: True, 9: fields(id="int")})
    added = client.add_partitions_req(adding).partitions
    assert [it.sd.cols for it in added] == [fields(id="int")] * 2
    client.alter_partitions_req(hive.AlterPartitionsRequest("hive", "db", "t", [changed(added[0], lastAccessTime=9)]))
    client.rename_partition_req(hive.RenamePartitionRequest("hive", "db", "t", ["b"], changed(added[1], values=["c"])))
    at = ("hive", "db", "t")
    first, second = client.get_partitions_req(hive.PartitionsRequest(*at)).partitions
    assert (first.lastAccessTime, second.values) == (9, ["c"])
    assert client.get_partition_req(hive.GetPartitionRequest(*at, ["c"])).partition == second
    assert client.get_partition_names_ps_req(hive.GetPartitionNamesPsRequest(*at, ["c"])).names == ["day=c"]
    by_spec = client.get_partitions_ps_with_auth_req(hive.GetPartitionsPsWithAuthRequest(*at, ["c"]))
    by_name = client.get_partitions_by_names_req(hive.GetPartitionsByNamesRequest("db", "t", ["day=c"]))
    assert by_spec.partitions == by_name.partitions == [second]

    client.alter_table_req(hive.AlterTableRequest(*at, changed(table, parameters={"v": "1"})))
    expecting = {10: "v", 11: "0"}
    with throws("Meta", "The table has been modified"):
        client.alter_table_req(Extended(hive.AlterTableRequest(*at, changed(table, parameters={"v": "2"})), expecting))
    client.drop_database_req(hive.DropDatabaseRequest("db", "hive", False, True, True))
    assert client.get_all_databases() == ["default"]


def test_what_is_not_kept_is_refused(metastore):
    key = hive.SQLPrimaryKey("db", "t", "id", 1)
    with throws("Meta", "constraints"):
        metastore.hive.create_table_req(hive.CreateTableRequest(managed(), primaryKeys=[key]))
    with throws("Meta", "transactional"):
        metastore.hive.create_table(changed(managed(), parameters={"transactional": "true"}))
    assert metastore.hive.get_all_tables("db") == []


def test_only_one_of_racing_conditional_alters_holds(metastore):
    metastore.hive.create_table(changed(managed(), parameters={"v": "0"}))
    table = metastore.hive.get_table("db", "t")
    context = hive.EnvironmentContext({"expected_parameter_key": "v", "expected_parameter_value": "0"})

    def alter(number):
        try:
            new = changed(table, parameters={"v": str(number)})
            connect(metastore.port).alter_table_with_environment_context("db", "t", new, context)
        except hive.MetaException as error:
            assert "The table has been modified" in error.message
            return None
        return str(number)

    with ThreadPoolExecutor(8) as pool:
        winners = list(filter(None, pool.map(alter, range(1, 9))))
    assert winners == [metastore.hive.get_table("db", "t").parameters["v"]]


def test_locks_are_granted_in_order_and_outlive_a_restart(metastore):
    first, second, third = (metastore.hive.lock(lock_request()) for _ in range(3))
    assert [it.state for it in (first, second, third)] == [ACQUIRED, WAITING, WAITING]
    assert metastore.hive.lock(lock_request("u")).state == ACQUIRED
    metastore.server.stop()
    metastore.server.start()
    client = connect(metastore.port)
    assert client.check_lock(hive.CheckLockRequest(second.lockid)).state == WAITING
    client.unlock(hive.UnlockRequest(first.lockid))
    states = [client.check_lock(hive.CheckLockRequest(it.lockid)).state for it in (third, second)]
    assert states == [WAITING, ACQUIRED]
    with throws("NoSuchLock"):
        client.heartbeat(hive.HeartbeatRequest(first.lockid))


def test_events_follow_the_changes_of_every_endpoint(metastore):
    client = metastore.hive
    start = client.get_current_notificationEventId().eventId
    client.create_table(managed(day="string"))
    metastore.glue.create_partition(**T, PartitionInput={"Values": ["a"]})
    with throws("AlreadyExists"):
        client.add_partitions([partition("b"), partition("a")])
    client.alter_table("db", "t", changed(client.get_table("db", "t"), tableName="u"))
    metastore.glue.delete_table(DatabaseName="db", Name="u")

    events = client.get_next_notification(hive.NotificationEventRequest(start)).events
    kinds = ["CREATE_TABLE", "ADD_PARTITION", "ALTER_TABLE", "DROP_TABLE"]
    expected = list(zip(range(start + 1, start + 5), kinds, "ttuu", strict=True))
    assert [(it.eventId, it.eventType, it.tableName) for it in events] == expected
    assert json.loads(events[1].message)["partitions"] == [{"day": "a"}]
    assert client.get_next_notification(hive.NotificationEventRequest(start + 1, 1)).events == events[1:2]
    assert client.get_current_notificationEventId().eventId == start + 4


def test_the_default_database_comes_back(metastore):
    with throws("Meta", "default"):
        metastore.hive.drop_database("default", True, True)
    metastore.glue.delete_database(Name="default")
    assert "default" in connect(metastore.port).get_all_databases()


@pytest.mark.parametrize("is_hive_2", ["true", "false"])
def test_pyiceberg_and_our_sql_commit_to_one_table(metastore, is_hive_2):
    catalog = HiveCatalog("hive", uri=metastore.uri, **{"hive.hive2-compatible": is_hive_2})
    table, sql = catalog.create_table("db.t", ROWS), Sql(metastore.root, database="db")
    table.append(rows("thrift", 1, 2))
    sql("INSERT INTO t VALUES (3, 'sql')")
    catalog.load_table("db.t").append(rows("thrift", 4))
    catalog.rename_table("db.t", "db.u")
    assert ids(catalog.load_table("db.u")) == [1, 2, 3, 4]
    assert sql("SELECT sum(id) FROM u") == [["10"]]
    assert metastore.hive.show_locks(hive.ShowLocksRequest()).locks == []


def test_a_commit_from_stale_metadata_cannot_undo_another_endpoints(metastore):
    sql = Sql(metastore.root, database="db")
    sql("CREATE TABLE t WITH (table_type = 'ICEBERG') AS SELECT 1 AS id")
    stale = metastore.hive.get_table("db", "t")
    sql("INSERT INTO t VALUES (2)")
    old = stale.parameters["metadata_location"]
    stale.parameters |= {"metadata_location": old.replace("0000", "0009", 1), "previous_metadata_location": old}
    with throws("Meta", "The table has been modified"):
        metastore.hive.alter_table("db", "t", stale)
    assert sql.lines("SELECT id FROM t") == ["1", "2"]


def test_skewed_values_keep_glues_spelling_through_a_change(metastore):
    skew = {"SkewedColumnNames": ["id"], "SkewedColumnValues": ["1"]}
    metastore.glue.create_table(DatabaseName="db", TableInput={"Name": "t", "StorageDescriptor": {"SkewedInfo": skew}})
    metastore.hive.alter_table("db", "t", metastore.hive.get_table("db", "t"))
    assert metastore.glue.get_table(DatabaseName="db", Name="t")["Table"]["StorageDescriptor"]["SkewedInfo"] == skew
