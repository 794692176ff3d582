"""The stores that releases have made. Run it to add this release's to `released/`, and never replace one."""

import gzip
import io
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from furnishing import furnish_all
from governance import Person, database, some_columns, tagged
from harness.postgres import Postgres
from harness.server import MASTER_KEY, Server
from querying import CSV, QUERY, Sql
from syncing import furnish

RELEASED = Path(__file__).parent / "released"
CHANGE_BY_THEMSELVES = {"ResponseMetadata", "CrawlElapsedTime"}


def server_on(folder, store):
    server = Server(folder, "--audit-retention", "0", store=store)
    server.environment["LAKEBINDER_MASTER_KEY"] = MASTER_KEY
    return server


def restore(archive, server):
    done = Person(server).command("restore", archive, *server.command[4:6], LAKEBINDER_MASTER_KEY=MASTER_KEY)
    assert done.returncode == 0, done.stderr


def server_of_release(release, folder, store, is_restored):
    server = server_on(folder, store)
    if is_restored:
        restore(release / "backup.lkb", server)
    elif store:
        dump = gzip.decompress((release / "postgres.sql.gz").read_bytes())
        subprocess.run(["psql", "--set", "ON_ERROR_STOP=1", store], input=dump, check=True, capture_output=True)
    else:
        shutil.unpack_archive(release / "data.tar.gz", server.data)
    return server


def replies(root, user):
    """Of all that does not expire."""
    glue, formation, found = root.glue, root.lakeformation, {}

    def ask(call, **request):
        reply = {name: value for name, value in call(**request).items() if name not in CHANGE_BY_THEMSELVES}
        found[f"{call.__name__} {json.dumps(request)}"] = reply
        return reply

    for db in (it["Name"] for it in ask(glue.get_databases)["DatabaseList"]):
        ask(glue.get_user_defined_functions, DatabaseName=db, Pattern="*")
        for name in (
            it["Name"] for it in ask(glue.get_tables, DatabaseName=db, IncludeStatusDetails=True)["TableList"]
        ):
            at = {"DatabaseName": db, "TableName": name}
            ask(glue.get_table_versions, **at)
            ask(glue.get_partitions, **at)
            ask(formation.get_resource_lf_tags, Resource={"Table": {"DatabaseName": db, "Name": name}})
            found[f"lineage {at}"] = root.own_call("GetLineage", **at)
    ask(glue.get_partitions, DatabaseName="shop", TableName="customers", Expression="day > '2025-03-27'")
    ask(glue.get_column_statistics_for_table, DatabaseName="shop", TableName="people", ColumnNames=["id"])
    ask(glue.search_tables, SearchText="customers")
    ask(glue.list_crawls, CrawlerName="raw")
    for number in (1, 2, 3):
        schema = {"RegistryName": "shop", "SchemaName": "orders"}
        ask(glue.get_schema_version, SchemaId=schema, SchemaVersionNumber={"VersionNumber": number})
    ask(root.ram.get_resource_shares, resourceOwner="SELF")
    ask(root.iam.get_role_policy, RoleName="analyst", PolicyName="own")
    for call in (
        *(glue.get_connections, glue.get_crawlers, glue.get_classifiers, glue.list_registries, glue.list_schemas),
        *(formation.get_data_lake_settings, formation.list_permissions, formation.list_resources),
        *(formation.list_lf_tags, formation.list_data_cells_filter, root.iam.list_roles, root.iam.list_users),
        *(root.athena.list_work_groups, root.athena.list_named_queries, root.cloudformation.describe_stacks),
    ):
        ask(call)
    found["what a user sees"] = user.glue.get_tables(DatabaseName="shop")["TableList"]
    found["accounts"] = root.own_call("ListAccounts")
    found["changes"] = [
        json.loads(it)["eventID"]
        for it in root.command("audit", "--json", "--changes", "--limit", "500").stdout.splitlines()
    ]
    return json.loads(json.dumps(found, default=lambda it: it.timestamp()))


def fill(root):
    """Returns a user who sees part of it."""
    _, partner = furnish_all(root, "Kept by the sales team ✓")
    furnish(partner.glue)
    glue = root.glue
    glue.create_user_defined_function(
        DatabaseName="shop", FunctionInput={"FunctionName": "f", "ClassName": "example.F"}
    )
    glue.create_connection(
        ConnectionInput={"Name": "c", "ConnectionType": "JDBC", "ConnectionProperties": {"PASSWORD": "made-up"}}
    )
    glue.create_classifier(CsvClassifier={"Name": "semicolons", "Delimiter": ";"})
    root.athena.create_named_query(Name="all", Database="shop", QueryString="SELECT * FROM people")
    stacked = {
        "Type": "AWS::Glue::Database",
        "Properties": {"CatalogId": root.account, "DatabaseInput": {"Name": "stacked"}},
    }
    root.cloudformation.create_stack(StackName="s", TemplateBody=json.dumps({"Resources": {"D": stacked}}))
    root.cloudformation.get_waiter("stack_create_complete").wait(StackName="s", WaiterConfig={"Delay": 1})
    key = root.iam.create_access_key(UserName="ann")["AccessKey"]
    return Person(root.server, key=(key["AccessKeyId"], key["SecretAccessKey"], None))


def fill_lake(root):
    """Tables whose columns changed after they were restricted, and compacted ones with files that came later."""
    root.govern()
    root.s3.create_bucket(Bucket="lake")
    root.glue.create_database(DatabaseInput={"Name": "db", "LocationUri": "s3://lake/db"})
    root.lakeformation.create_lf_tag(TagKey="class", TagValues=["public", "pii"])
    root.tag(database("db"), **{"class": "public"})
    readers = {name: root.role(name, QUERY) for name in ("excluding", "tagged", "filtered")}
    root.grant(readers["tagged"], tagged("TABLE", **{"class": "public"}), "SELECT")
    root.lakeformation.register_resource(ResourceArn="arn:aws:s3:::lake", UseServiceLinkedRole=True)
    sql = Sql(root, database="db")
    for name, options, change in [
        ("unchanged", "format = 'PARQUET'", None),
        ("renamed", "format = 'TEXTFILE'", "CHANGE ssn tax_id string"),
        ("shifted", "format = 'TEXTFILE'", "REPLACE COLUMNS (name string, country string)"),
        ("frozen", "table_type = 'ICEBERG'", "CHANGE ssn tax_id string"),
    ]:
        sql(f"CREATE TABLE {name} WITH ({options}) AS SELECT 'ann' AS name, 'SECRET' AS ssn, 'US' AS country")
        root.tag(some_columns("db", name, only=["ssn"]), **{"class": "pii"})
        root.grant(readers["excluding"], some_columns("db", name, without=["ssn"]), "SELECT")
        root.grant(
            readers["filtered"],
            root.filter("db", name, "us", rows="country = 'US'", only=["name", "country"]),
            "SELECT",
        )
        if change:
            sql(f"ALTER TABLE {name} {change}")

    def late_file(folder, id):
        content = io.BytesIO()
        pq.write_table(pa.table({"id": pa.array([id], pa.int32())}), content)
        root.s3.put_object(Bucket="lake", Key=f"db/{folder}/late-{id}", Body=content.getvalue())

    for name, flags, keys in [("kept", [], ""), ("deleted", ["--delete-old"], ""), ("days", [], "'day'")]:
        options = f"WITH (partitioned_by = ARRAY[{keys}])" if keys else ""
        sql(f"CREATE TABLE {name} {options} AS SELECT 1 AS id, 1 AS day")
        for id in (2, 3):
            sql(f"INSERT INTO {name} VALUES ({id}, 1)")
            assert root.command("compact", f"db.{name}", *flags).returncode == 0
        sql(f"INSERT INTO {name} VALUES (4, 1)")
        time.sleep(1.1)
        late_file(name + "/day=1" * bool(keys), 5)
    root.s3.put_object(Bucket="lake", Key="db/doubled/a", Body=b"1\n")
    sql(f"CREATE EXTERNAL TABLE doubled (id int) {CSV} LOCATION 's3://lake/db//doubled'")


def keep_lake(kept):
    with tempfile.TemporaryDirectory() as folder:
        with server_on(Path(folder), None) as server:
            fill_lake(Person(server))
            server.stop()
        (server.data / "server.json").unlink()
        shutil.make_archive(kept / "lake", "gztar", server.data)


def main():
    kept = RELEASED / subprocess.check_output([os.environ["LAKEBINDER_BINARY"], "--version"], text=True).split()[1]
    kept.mkdir(parents=True)
    keep_lake(kept)
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        with server_on(Path(folder), None) as server:
            root = Person(server)
            user = fill(root)
            expected = json.dumps({"user": user.key, "replies": replies(root, user)})
            (kept / "expected.json.gz").write_bytes(gzip.compress(expected.encode()))
            assert root.command("backup", kept / "backup.lkb").returncode == 0
            server.stop()
        (server.data / "server.json").unlink()
        shutil.make_archive(kept / "data", "gztar", server.data)
        store = postgres.new_database()
        restore(kept / "backup.lkb", server_on(Path(folder), store))
        (kept / "postgres.sql.gz").write_bytes(gzip.compress(subprocess.check_output(["pg_dump", "--no-owner", store])))


if __name__ == "__main__":
    main()
