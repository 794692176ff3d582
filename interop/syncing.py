"""What the tests of `lakebinder sync` share."""

from helpers import all_pages, make_table, table_input

STATISTICS = {
    "ColumnName": "id",
    "ColumnType": "bigint",
    "AnalyzedTime": 1_700_000_000,
    "StatisticsData": {
        "Type": "LONG",
        "LongColumnStatisticsData": {
            "MinimumValue": 1,
            "MaximumValue": 9,
            "NumberOfNulls": 0,
            "NumberOfDistinctValues": 4,
        },
    },
}


def sync(source, target, *flags, **environment):
    done = target.command("sync", "--from", source, "--to", target.server.url, *flags, **environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def furnish(glue, is_whole=True):
    glue.create_database(DatabaseInput={"Name": "shop", "Description": "A shop", "LocationUri": "s3://lake/"})
    at, storage = make_table(glue, "shop", day="int"), table_input()["StorageDescriptor"]
    for start in (0, 100, 200):
        days = map(str, range(start, start + 100))
        batch = [{"Values": [it], "StorageDescriptor": storage | {"Location": f"s3://lake/t/day={it}"}} for it in days]
        glue.batch_create_partition(**at, PartitionInputList=batch)
    if is_whole:
        function = {"FunctionName": "f", "ClassName": "org.example.F", "OwnerName": "sales", "OwnerType": "USER"}
        glue.create_user_defined_function(DatabaseName="shop", FunctionInput=function)
        glue.update_column_statistics_for_table(**at, ColumnStatisticsList=[STATISTICS])
        glue.update_column_statistics_for_partition(**at, PartitionValues=["7"], ColumnStatisticsList=[STATISTICS])
    return at


def contents(glue, is_whole=True):
    """What a reader of each database would go by."""

    def stored(item):
        storage = item["StorageDescriptor"]
        return storage.get("Location"), [(it["Name"], it["Type"]) for it in storage["Columns"]]

    def of_table(database, table):
        at = {"DatabaseName": database, "TableName": table["Name"]}
        partitions = {it["Values"][0]: stored(it) for it in all_pages(glue.get_partitions, "Partitions", **at)}
        replies = [glue.get_column_statistics_for_table(**at, ColumnNames=["id"])] if is_whole else []
        if is_whole and "7" in partitions:
            replies.append(glue.get_column_statistics_for_partition(**at, PartitionValues=["7"], ColumnNames=["id"]))
        statistics = [it["StatisticsData"] for reply in replies for it in reply["ColumnStatisticsList"]]
        return stored(table), table.get("Description"), partitions, statistics

    def of_database(name):
        tables = {it["Name"]: of_table(name, it) for it in glue.get_tables(DatabaseName=name)["TableList"]}
        functions = glue.get_user_defined_functions(DatabaseName=name, Pattern="*") if is_whole else {}
        return tables, [(it["FunctionName"], it["ClassName"]) for it in functions.get("UserDefinedFunctions", [])]

    return {it["Name"]: (it.get("Description"), of_database(it["Name"])) for it in glue.get_databases()["DatabaseList"]}
