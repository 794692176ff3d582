"""Opens the stores that releases have saved in `released/`, and collects their replies."""

import gzip
import json
import shutil
import subprocess
from pathlib import Path

from harness.server import MASTER_KEY, Server
from support.callers import Caller

RELEASED = Path(__file__).parents[1] / "released"
VOLATILE_MEMBERS = {"ResponseMetadata", "CrawlElapsedTime"}


def server_on(folder, store):
    server = Server(folder, "--audit-retention", "0", store=store)
    server.environment["LAKEBINDER_MASTER_KEY"] = MASTER_KEY
    return server


def restore(archive, server):
    done = Caller(server).command("restore", archive, *server.command[4:6], LAKEBINDER_MASTER_KEY=MASTER_KEY)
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
        reply = {name: value for name, value in call(**request).items() if name not in VOLATILE_MEMBERS}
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
            found[f"lineage {at}"] = root.call_lakebinder("GetLineage", **at)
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
    found["accounts"] = root.call_lakebinder("ListAccounts")
    found["changes"] = [
        json.loads(it)["eventID"]
        for it in root.command("audit", "--json", "--changes", "--limit", "500").stdout.splitlines()
    ]
    return json.loads(json.dumps(found, default=lambda it: it.timestamp()))
