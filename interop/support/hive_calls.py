"""The Thrift calls of the differential test, in order. `call` records each outcome under its label."""

from hive_metastore import ttypes as hive

from support.hive import changed, external, fields, function, lock_request, managed, partition, statistics, storage

FILTERS = [
    "",
    'day = "2024-01-02"',
    "day = '2024-01-02' and n = 2",
    'DAY >= "2024-01-02" OR n < 2',
    "(n > 1 and n <= 10) or n = -1",
    "n != 2",
    "n <> 2 and day <> 'a/b'",
    "2 < n",
    "n between 1 and 2",
    "n not between 1 and 2",
    'day like "2024.*"',
    'day like ".*02"',
    'day like "2024-01-0."',
    'day like "2024%"',
    'day like "2024"',
    'day = "a/b"',
    "day = 'nothing'",
    "none = 1",
    "n = ",
    "(n = 1",
    "n = '2'",
    "day = 5",
]


def calls(call, warehouse):
    def folders(label):
        paths = warehouse.rglob("*")
        call(f"folders {label}", lambda: sorted(str(it.relative_to(warehouse)) for it in paths))

    databases(call, warehouse)
    tables(call, warehouse, folders)
    partitions(call, warehouse, folders)
    column_statistics(call)
    functions(call)
    locks(call)
    alterations(call, folders)
    call("drop a database with tables", "drop_database", "db", True, False)
    call("drop it with them", "drop_database", "db", True, True)
    call("databases at the end", "get_all_databases")
    folders("at the end")


def databases(call, warehouse):
    call("set_ugi", "set_ugi", "ann", ["staff"])
    call("an unknown method", "get_all_resource_plans", hive.WMGetAllResourcePlanRequest())
    call("a setting", "get_config_value", "hive.no.such.setting", "fallback")
    call("the default database", "get_database", "default", keep=lambda it: [it.name, it.description, it.locationUri])
    given = hive.Database("DB", "People", None, {"a": "b"}, None, "ann", hive.PrincipalType.USER)
    call("create a database", "create_database", given)
    call("create it again", "create_database", given)
    call("create one with a bad name", "create_database", hive.Database("a-b"))
    call("create one at a place", "create_database", hive.Database("placed", None, f"{warehouse}/elsewhere", {}))
    for name in ("db", "Db", "placed", "none"):
        call(f"get database {name}", "get_database", name)
    for pattern in ("*", "d*", "DB|pla*", "d.", "none"):
        call(f"databases like {pattern}", "get_databases", pattern)
    call("alter a database", "alter_database", "db", changed(given, name="db", parameters={"c": "d"}, ownerName="bo"))
    call("get it altered", "get_database", "db")
    call("alter a missing database", "alter_database", "none", hive.Database("none"))
    for name in ("none", "default", "placed"):
        call(f"drop database {name}", "drop_database", name, True, False)


def tables(call, warehouse, folders):
    view = changed(managed("v"), tableType="VIRTUAL_VIEW", viewOriginalText="SELECT 1", viewExpandedText="SELECT `1`")
    (warehouse / "outer").mkdir()
    rich = managed("Rich")
    rich.sd.cols = [hive.FieldSchema("Id", "int", "the key"), *fields(deep="map<string,array<struct<A:int>>>")]
    rich.sd.bucketCols, rich.sd.numBuckets, rich.sd.sortCols = ["id"], 4, [hive.Order("id", 1)]
    rich.parameters, rich.retention, rich.lastAccessTime = {"comment": "All of it", "é": "ü"}, 3, 77
    for label, table in {
        "a table": managed(day="string", n="int"),
        "the table again": managed(),
        "a plain one": managed("plain"),
        "a rich one": rich,
        "an external one": external("outer", f"{warehouse}/outer", day="string"),
        "a view": view,
        "one in a missing database": managed(database="none"),
        "a table with a bad name": managed("a b"),
        "one with a bad type": changed(managed("bad"), sd=storage(columns=fields(a="text"))),
        "one with a bad key type": managed("bad", day="text"),
        "one without storage": changed(managed("bad"), sd=None),
    }.items():
        call(f"create {label}", "create_table", table)
    folders("after creating tables")
    for name in ("t", "T", "rich", "outer", "v", "none"):
        call(f"get table {name}", "get_table", "db", name)
    call("get a table of a missing database", "get_table", "none", "t")
    call("get_table_req", "get_table_req", hive.GetTableRequest("db", "t"))
    call("get_table_req for none", "get_table_req", hive.GetTableRequest("db", "none"))
    by_name = {"keep": lambda all: sorted(all, key=lambda it: it.tableName)}
    for name in ("db", "none"):
        call(f"all tables of {name}", "get_all_tables", name)
        call(f"some tables of {name}", "get_table_objects_by_name", name, ["v", "PLAIN", "none"], **by_name)
    for pattern in ("*", "p*|T", "r.ch", "none"):
        call(f"tables like {pattern}", "get_tables", "db", pattern)
    for kind in ("VIRTUAL_VIEW", "MANAGED_TABLE", "EXTERNAL_TABLE"):
        call(f"tables of type {kind}", "get_tables_by_type", "db", "*", kind)
    call("summaries", "get_table_meta", "d*", "*", ["MANAGED_TABLE"], **by_name)
    for text in ('hive_filter_field_owner__ = "ann"', 'hive_filter_field_params__comment = "All of it"', "x = 1"):
        call(f"tables where {text}", "get_table_names_by_filter", "db", text, -1, keep=sorted)
    for method in ("get_fields", "get_schema"):
        call(method, method, "db", "t")
        call(f"{method} for none", method, "db", "none")
    call("primary keys", "get_primary_keys", hive.PrimaryKeysRequest("db", "t"))
    call("drop a missing table", "drop_table", "db", "none", True)


def partitions(call, warehouse, folders):
    at, some = ("db", "t"), [("2024-01-01", "10"), ("2024-01-02", "2"), ("2024-01-02", "-1"), ("a/b", "3")]
    call("add a partition", "add_partition", partition("2024-01-01", "1"))
    call("add partitions", "add_partitions", [partition(*it) for it in some])
    call("add none", "add_partitions", [])
    for label, one in {
        "that exists": partition("2024-01-01", "1"),
        "with too few values": partition("x"),
        "to a missing table": partition("x", "1", table="none"),
        "to an unpartitioned table": partition("x", table="plain"),
        "at a place": partition("placed", "7", location=f"{warehouse}/db.db/t/own"),
    }.items():
        call(f"add a partition {label}", "add_partition", one)
    call("add a batch with an old one", "add_partitions", [partition("new", "1"), partition("a/b", "3")])
    call("add one twice", "add_partitions", [partition("new", "1")] * 2)
    call("add to two tables", "add_partitions", [partition("new", "1"), partition("x", table="outer")])
    request = hive.AddPartitionsRequest(*at, [partition("z", "1"), partition("a/b", "3")], True)
    call("add those that are missing", "add_partitions_req", request)
    call("add them strictly", "add_partitions_req", changed(request, ifNotExists=False))
    folders("after adding partitions")

    values = {"keep": lambda all: [it.values for it in all]}
    for table in ("t", "plain", "none"):
        call(f"partitions of {table}", "get_partitions", "db", table, -1)
        call(f"partition names of {table}", "get_partition_names", "db", table, -1)
        call(f"filter {table}", "get_partitions_by_filter", "db", table, "n = 1", -1, **values)
        call(
            f"by names of {table}", "get_partitions_by_names", "db", table, ["day=z/n=1", "day=a%2Fb/n=3", "day=y/n=0"]
        )
    call("two partitions", "get_partitions", *at, 2, keep=len)
    call("two names", "get_partition_names", *at, 2, keep=len)
    for given in (["a/b", "3"], ["a/b", "03"], ["a/b"], []):
        call(f"get partition {given}", "get_partition", *at, given)
    for name in ("day=a%2Fb/n=3", "n=3/day=a%2Fb", "day=z", "nonsense"):
        call(f"get partition {name}", "get_partition_by_name", *at, name)
    for spec in (["2024-01-02"], ["", "1"], ["", ""], ["none"], ["a/b"], ["2024.*"], [], ["a", "1", "1"]):
        call(
            f"partitions of spec {spec}", "get_partitions_ps", *at, spec, -1, keep=lambda it: sorted(values["keep"](it))
        )
        call(f"names of spec {spec}", "get_partition_names_ps", *at, spec, -1, keep=sorted)
    call("with auth", "get_partition_with_auth", *at, ["z", "1"], "ann", [], keep=lambda it: it.values)
    call("spec with auth", "get_partitions_ps_with_auth", *at, ["z"], -1, "ann", [], **values)
    for text in FILTERS:
        call(f"filter {text}", "get_partitions_by_filter", *at, text, -1, **values)
    call("count", "get_num_partitions_by_filter", *at, "n > 1")
    for name in ("day=a%2Fb/n=3", "nonsense", ""):
        call(f"values in {name}", "partition_name_to_vals", name)
        call(f"spec in {name}", "partition_name_to_spec", name)

    own = call("get one to alter", "get_partition", *at, ["z", "1"])
    call("alter a partition", "alter_partition", *at, changed(own, parameters={"a": "b"}))
    call("alter a missing one", "alter_partition", *at, changed(own, values=["y", "1"]))
    call("alter a batch with a missing one", "alter_partitions", *at, [own, changed(own, values=["y", "1"])])
    call("get it after altering", "get_partition", *at, ["z", "1"])
    call("rename onto another", "rename_partition", *at, ["z", "1"], changed(own, values=["a/b", "3"]))
    call("rename a missing one", "rename_partition", *at, ["y", "1"], changed(own, values=["x", "1"]))
    call("rename a partition", "rename_partition", *at, ["z", "1"], changed(own, values=["y", "2"]))
    call("get it renamed", "get_partition", *at, ["y", "2"])
    for label in ("drop a partition", "drop it again"):
        call(label, "drop_partition", *at, ["y", "2"], True)
    call("drop a partition by name", "drop_partition_by_name", *at, "day=a%2Fb/n=3", False)
    request = hive.DropPartitionsRequest(*at, hive.RequestPartsSpec(["day=placed/n=7", "day=y/n=0"]), True, False)
    call("drop some strictly", "drop_partitions_req", request)
    call("drop those that exist", "drop_partitions_req", changed(request, ifExists=True))
    folders("after dropping partitions")


def column_statistics(call):
    name, cents = "day=2024-01-01/n=1", hive.Decimal(scale=2, unscaled=b"\x04\xd2")
    kinds = {
        "bigint": {"longStats": hive.LongColumnStatsData(None, None, 4, 0)},
        "double": {"doubleStats": hive.DoubleColumnStatsData(-1.5, 2.5, 0, 2)},
        "string": {"stringStats": hive.StringColumnStatsData(9, 3.5, 1, 2)},
        "boolean": {"booleanStats": hive.BooleanColumnStatsData(1, 2, 3)},
        "binary": {"binaryStats": hive.BinaryColumnStatsData(9, 3.5, 1)},
        "date": {"dateStats": hive.DateColumnStatsData(hive.Date(-3), hive.Date(19000), 0, 2)},
        "decimal(9,2)": {"decimalStats": hive.DecimalColumnStatsData(cents, cents, 0, 1)},
    }
    columns = {f"c{number}": kind for number, kind in enumerate(kinds)}
    call("create a table to measure", "create_table", changed(managed("s"), sd=storage(columns=fields(**columns))))
    for column, kind in columns.items():
        call(f"measure {kind}", "update_table_column_statistics", statistics("s", None, column, kind, **kinds[kind]))
        call(f"statistics of {kind}", "get_table_column_statistics", "db", "s", column)
    call("some statistics", "get_table_statistics_req", hive.TableStatsRequest("db", "s", ["c1", "none"]))
    call("no statistics", "get_table_statistics_req", hive.TableStatsRequest("db", "plain", ["id"]))
    call("measure a missing column", "update_table_column_statistics", statistics("s"))
    call("measure a missing table", "update_table_column_statistics", statistics("none"))
    for label in ("delete statistics", "delete them again"):
        call(label, "delete_table_column_statistics", "db", "s", "c1", "hive")
    call("deleted statistics", "get_table_column_statistics", "db", "s", "c1")
    call("measure a partition", "update_partition_column_statistics", statistics("t", name))
    call("measure a missing partition", "update_partition_column_statistics", statistics("t", "day=y/n=0"))
    request = hive.PartitionsStatsRequest("db", "t", ["id", "who"], [name, "day=2024-01-02/n=2"])
    call("statistics of partitions", "get_partitions_statistics_req", request)
    call("statistics of a partition", "get_partition_column_statistics", "db", "t", name, "id")
    call("delete a partition's statistics", "delete_partition_column_statistics", "db", "t", name, "id", "hive")


def functions(call):
    for label, one in {"": function(), " again": function(), " in none": function(database="none")}.items():
        call(f"create a function{label}", "create_function", one)
    call("get a function", "get_function", "db", "f")
    call("alter a function", "alter_function", "db", "f", function("g", class_name="org.example.Lower"))
    call("alter a missing function", "alter_function", "db", "f", function("h"))
    call("get a missing function", "get_function", "db", "f")
    call("functions", "get_functions", "db", "*")
    call("all functions", "get_all_functions")
    for label in ("drop a function", "drop the function again"):
        call(label, "drop_function", "db", "g")


def locks(call):
    kinds = [hive.LockType.SHARED_READ, hive.LockType.SHARED_READ, hive.LockType.EXCLUSIVE, hive.LockType.SHARED_READ]
    held = [call(f"lock {number}", "lock", lock_request("t", kind)).lockid for number, kind in enumerate(kinds)]
    shown = {"keep": lambda reply: sorted([it.tablename, it.type, it.user] for it in reply.locks)}
    call("show locks", "show_locks", hive.ShowLocksRequest("db", "t"), **shown)
    for number, lock in enumerate(held):
        call(f"check the writer before unlocking {number}", "check_lock", hive.CheckLockRequest(held[2]))
        call(f"check lock {number}", "check_lock", hive.CheckLockRequest(lock))
        call(f"heartbeat {number}", "heartbeat", hive.HeartbeatRequest(lock))
        call(f"unlock {number}", "unlock", hive.UnlockRequest(lock))
    call("check a missing lock", "check_lock", hive.CheckLockRequest(held[0]))
    call("heartbeat of a missing lock", "heartbeat", hive.HeartbeatRequest(held[0]))
    call("unlock a missing lock", "unlock", hive.UnlockRequest(held[0]))


def alterations(call, folders):
    table, first = call("get a table to alter", "get_table", "db", "t"), ["2024-01-01", "1"]
    wider = changed(table, sd=changed(table.sd, cols=[*table.sd.cols, *fields(more="int")]))
    call("add a column", "alter_table", "db", "t", wider)
    call("a partition without it", "get_partition", "db", "t", first)
    widest = changed(table, sd=changed(table.sd, cols=[*wider.sd.cols, *fields(most="int")]))
    call("add a column everywhere", "alter_table_with_cascade", "db", "t", widest, True)
    call("a partition with it", "get_partition", "db", "t", first)
    for label, new in {
        "change the keys": changed(widest, partitionKeys=fields(day="string")),
        "rename onto a table": changed(widest, tableName="plain"),
        "rename badly": changed(widest, tableName="a b"),
        "move to a missing database": changed(widest, dbName="none"),
        "use a bad type": changed(widest, sd=changed(table.sd, cols=fields(id="text"))),
    }.items():
        call(label, "alter_table", "db", "t", new)
    call("alter a missing table", "alter_table", "db", "none", managed("none"))
    call("rename a table", "alter_table", "db", "t", changed(widest, tableName="u"))
    call("get the renamed table", "get_table", "db", "u")
    call("its partitions", "get_partitions", "db", "u", -1)
    plain = call("get a plain table", "get_table", "db", "plain")
    call("make it external", "alter_table", "db", "plain", changed(plain, parameters={"EXTERNAL": "TRUE"}))
    call("get it external", "get_table", "db", "plain")
    call("make it managed", "alter_table", "db", "plain", changed(plain, parameters={"EXTERNAL": "FALSE"}))
    call("get it managed", "get_table", "db", "plain")
    narrow = changed(plain, sd=changed(plain.sd, cols=fields(id="boolean", who="string")))
    call("change a type incompatibly", "alter_table", "db", "plain", narrow)
    for name in ("outer", "v", "rich"):
        call(f"drop table {name}", "drop_table", "db", name, True)
    folders("after renaming and dropping")
