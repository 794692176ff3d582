"""Runs `lakebinder sync`, and reads a catalog's contents for comparison."""

from support.glue import all_pages


def sync(source, target, *flags, **environment):
    done = target.command("sync", "--from", source, "--to", target.server.url, *flags, **environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def contents(glue, with_extras=True):
    """What a reader of each database would go by."""

    def stored(item):
        storage = item["StorageDescriptor"]
        return storage.get("Location"), [(it["Name"], it["Type"]) for it in storage["Columns"]]

    def of_table(database, table):
        at = {"DatabaseName": database, "TableName": table["Name"]}
        partitions = {it["Values"][0]: stored(it) for it in all_pages(glue.get_partitions, "Partitions", **at)}
        replies = [glue.get_column_statistics_for_table(**at, ColumnNames=["id"])] if with_extras else []
        if with_extras and "7" in partitions:
            replies.append(glue.get_column_statistics_for_partition(**at, PartitionValues=["7"], ColumnNames=["id"]))
        statistics = [it["StatisticsData"] for reply in replies for it in reply["ColumnStatisticsList"]]
        return stored(table), table.get("Description"), partitions, statistics

    def of_database(name):
        tables = {it["Name"]: of_table(name, it) for it in glue.get_tables(DatabaseName=name)["TableList"]}
        functions = glue.get_user_defined_functions(DatabaseName=name, Pattern="*") if with_extras else {}
        return tables, [(it["FunctionName"], it["ClassName"]) for it in functions.get("UserDefinedFunctions", [])]

    return {it["Name"]: (it.get("Description"), of_database(it["Name"])) for it in glue.get_databases()["DatabaseList"]}
