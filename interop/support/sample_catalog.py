"""Fills a server with sample databases, tables, grants and other objects."""

import json

from harness.process import wait_until
from support.athena import QUERY, Sql
from support.crawlers import CRAWL
from support.glue import columns, make_table, table_input
from support.iam import ALLOW_ALL, service_role
from support.lake_formation import database, some_columns, table, tagged
from support.views import Views, add_connection, athena, definer_role, spark, table_arn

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
NESTED = "struct<city:string,geo:struct<lat:double,lon:double>,phones:array<struct<kind:string,number:string>>>"


def record(*fields):
    return json.dumps({"type": "record", "name": "Order", "fields": list(fields)})


def populate_everything(root, note, suffix=""):
    """`note` goes in every free text, and `suffix` in names. Returns the console's pages, and the other account."""
    glue, formation, sql = root.glue, root.lakeformation, Sql(root, database="shop")
    quoted = "'" + note.replace("'", "''") + "'"
    root.govern(Parameters={"CROSS_ACCOUNT_VERSION": "4"})
    root.s3.create_bucket(Bucket="lake")
    formation.register_resource(ResourceArn="arn:aws:s3:::lake/shop", UseServiceLinkedRole=True)
    glue.create_database(DatabaseInput={"Name": "shop", "Description": note, "LocationUri": "s3://lake/shop"})
    glue.create_database(DatabaseInput={"Name": f"raw{suffix}", "Description": note})
    sql(f"""CREATE TABLE people WITH (partitioned_by = ARRAY['zone']) AS SELECT * FROM
        (VALUES (1, 'ann', {quoted}, 'open'), (2, 'bo', NULL, 'open'), (3, 'cy', '=1+1', 'shut'))
        t(id, who, note, zone)""")
    sql("CREATE TABLE orders WITH (table_type = 'ICEBERG') AS SELECT id, id * 5 AS n FROM people")
    sql(f"CREATE VIEW plain AS SELECT id, {quoted} AS said FROM orders")
    glue.update_column_statistics_for_table(DatabaseName="shop", TableName="people", ColumnStatisticsList=[STATISTICS])

    name, at = f"customers{suffix}", {"DatabaseName": "shop"}
    first = [{"Name": f"name{suffix}", "Type": f"string{suffix}", "Comment": note}, *columns(age="int")]
    for own in (first, [first[0], *columns(age="bigint", address=NESTED)]):
        storage = {"Columns": own, "Location": f"s3://lake/shop/{name}", "SerdeInfo": {"Parameters": {"a": note}}}
        definition = {
            "Name": name,
            "Description": note,
            "Owner": note[:60],
            "StorageDescriptor": storage,
            "Parameters": {note[:60]: note},
        }
        definition["PartitionKeys"] = [{"Name": f"day{suffix}", "Type": "string"}]
        (glue.create_table if own is first else glue.update_table)(**at, TableInput=definition)
    sizes = [(day * 37 % 11 + 3) << 20 for day in range(30)]
    partitions = [
        {
            "Values": [f"2025-03-{day + 1:02}{suffix}"],
            "Parameters": {"sizeKey": str(size)},
            "StorageDescriptor": {"Location": f"s3://lake/shop/{name}/{day + 1}"},
        }
        for day, size in enumerate(sizes)
    ]
    assert glue.batch_create_partition(**at, TableName=name, PartitionInputList=partitions)["Errors"] == []

    views = Views(definer_role(root, "definer"), "shop")
    root.grant(views.caller, database("shop"), "CREATE_TABLE")
    root.grant(views.caller, table("shop", "people"), "SELECT", grantable=True)
    add_connection(root)
    text = f"SELECT id, who\nFROM shop.people\nWHERE zone = 'open' AND who <> {quoted}"
    views.create(
        "public",
        athena(text),
        spark(text),
        columns=columns(id="int", who="string"),
        SubObjects=[table_arn("people", "shop")],
    )
    views.create("broken", athena(f'SELECT "absent{suffix.replace(chr(34), "")}" FROM shop.people'))
    views.valid("public")
    views.failure("broken")

    analyst, user = root.role("analyst", QUERY), root.user("ann", {**ALLOW_ALL, "Action": "glue:Get*"})
    formation.create_lf_tag(TagKey="domain", TagValues=["sales", "finance"])
    root.tag(table("shop", name), domain="sales")
    root.grant(user, tagged("TABLE", domain="sales"), "DESCRIBE")
    root.grant(user, some_columns("shop", name, [f"name{suffix}"]), "SELECT")
    root.grant(
        analyst,
        root.filter("shop", "people", f"open{suffix}", f"zone = 'open' AND who <> {quoted}", ["id", "who"]),
        "SELECT",
    )
    partner = root.new_account("partner", "--standalone")
    root.grant(partner.account, table("shop", "people"), "SELECT")

    for day in (1, 2):
        root.s3.put_object(Bucket="lake", Key=f"raw/clicks/day={day}/a.csv", Body=f"id,page\n{day},home\n")
    root.s3.put_object(Bucket="lake", Key=f"raw/junk{suffix}/a.bin", Body=bytes(range(256)))
    crawler = {"Name": f"raw{suffix}"}
    service_role(root, "crawler", CRAWL)
    root.grant(f"arn:aws:iam::{root.account}:role/crawler", database(f"raw{suffix}"), "ALL")
    glue.create_crawler(
        **crawler,
        Role="crawler",
        Description=note,
        DatabaseName=f"raw{suffix}",
        Targets={"S3Targets": [{"Path": "s3://lake/raw"}]},
    )
    glue.start_crawler(**crawler)
    wait_until(lambda: glue.get_crawler(**crawler)["Crawler"].get("LastCrawl"), "the crawl")

    schema, key = {"RegistryName": "shop", "SchemaName": "orders"}, {"name": "id", "type": "long", "doc": note}
    glue.create_registry(RegistryName="shop", Description=note)
    first = {"DataFormat": "AVRO", "Compatibility": "BACKWARD", "SchemaDefinition": record(key), "Description": note}
    glue.create_schema(RegistryId={"RegistryName": "shop"}, SchemaName="orders", **first)
    for more in ({"name": "coupon", "type": "string", "default": ""}, {"name": "total", "type": "double"}):
        glue.register_schema_version(SchemaId=schema, SchemaDefinition=record(key, more))
    query = sql.run(f'SELECT *, {quoted} AS "{note[:40].replace(chr(34), "")}" FROM people ORDER BY id')[
        "QueryExecutionId"
    ]

    def tab(own, title, **more):
        return "/table", {"db": "shop", "table": own, "tab": title, **more}

    pages = {
        "databases": ("", {}),
        "database": ("/database", {"db": "shop"}),
        "search": ("/search", {"q": "sales"}),
        "search-words": ("/search", {"q": note}),
        **{title: tab(name, title) for title in ("schema", "storage", "partitions", "versions", "history", "doctor")},
        **{title: tab("people", title) for title in ("statistics", "sample", "lineage")},
        "access": tab("people", "access", who="role/analyst"),
        **{f"view-{view}": tab(view, "definition") for view in ("public", "broken", "plain")},
        "crawlers": ("/crawlers", {}),
        "crawler": ("/crawler", {"name": crawler["Name"]}),
        "new-crawler": ("/new-crawler", {"path": note}),
        "registry": ("/registry", {}),
        "schema-diff": ("/schema", {"registry": "shop", "name": "orders"}),
        "schema-failure": ("/schema", {"registry": "shop", "name": "orders", "version": 3}),
        "grants": ("/permissions", {"on": "A table", "db": note}),
        **{page: (f"/{page}", {}) for page in ("tags", "filters", "shares", "audit", "role", "sign-in")},
        "sql": ("/sql", {"id": query}),
        "missing": ("/table", {"db": "shop", "table": f"absent{suffix}"}),
    }
    return pages, partner


def populate_glue(glue, with_extras=True):
    glue.create_database(DatabaseInput={"Name": "shop", "Description": "A shop", "LocationUri": "s3://lake/"})
    at, storage = make_table(glue, "shop", day="int"), table_input()["StorageDescriptor"]
    for start in (0, 100, 200):
        days = map(str, range(start, start + 100))
        batch = [{"Values": [it], "StorageDescriptor": storage | {"Location": f"s3://lake/t/day={it}"}} for it in days]
        glue.batch_create_partition(**at, PartitionInputList=batch)
    if with_extras:
        function = {"FunctionName": "f", "ClassName": "org.example.F", "OwnerName": "sales", "OwnerType": "USER"}
        glue.create_user_defined_function(DatabaseName="shop", FunctionInput=function)
        glue.update_column_statistics_for_table(**at, ColumnStatisticsList=[STATISTICS])
        glue.update_column_statistics_for_partition(**at, PartitionValues=["7"], ColumnStatisticsList=[STATISTICS])
    return at
