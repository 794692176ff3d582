"""Adds the stores of this release to `released/`. Never replace those of an earlier release.

LAKEBINDER_BINARY=... PYTHONPATH=interop python interop/tools/save_released_store.py
"""

import gzip
import io
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from harness.postgres import Postgres
from support.athena import CSV, QUERY, Sql
from support.callers import Caller
from support.lake_formation import database, some_columns, tagged
from support.pending_work import connect, in_store, leave_dropped_partitions, leave_pending
from support.released_stores import RELEASED, replies, restore, server_on
from support.sample_catalog import populate_everything, populate_glue


def fill(root):
    """Returns a user who sees part of it."""
    _, partner = populate_everything(root, "Kept by the sales team ✓")
    populate_glue(partner.glue)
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
    return Caller(root.server, key=(key["AccessKeyId"], key["SecretAccessKey"], None))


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


def save_lake(kept):
    with tempfile.TemporaryDirectory() as folder:
        with server_on(Path(folder), None) as server:
            fill_lake(Caller(server))
            server.stop()
        (server.data / "server.json").unlink()
        shutil.make_archive(kept / "lake", "gztar", server.data)


def save_pending(kept):
    """The stores of a server that was killed with work pending. Its S3 endpoint and its webhook never answer."""
    kept.mkdir()
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres() as postgres,
        socket.create_server(("127.0.0.1", 0)) as s3,
        socket.create_server(("127.0.0.1", 0)) as webhook,
    ):
        s3.settimeout(60)
        server = server_on(Path(folder), None)
        connect(server, *(f"http://127.0.0.1:{it.getsockname()[1]}" for it in (s3, webhook)))
        server.command += ["--max-crawls", "1", "--no-view-validation"]
        with server, leave_pending(root := Caller(server), s3):
            leave_dropped_partitions(root)
            assert root.command("backup", kept / "backup.lkb").returncode == 0
            server.stop(signal.SIGKILL)
        (server.data / "server.json").unlink()
        shutil.make_archive(kept / "data", "gztar", server.data)
        assert in_store(server, "SELECT count(*) FROM partitions") == "600", "The sweep came first. Try again."
        save_on_postgres(kept, Path(folder), postgres)


def save_on_postgres(kept, folder, postgres):
    store = postgres.new_database()
    restore(kept / "backup.lkb", server_on(folder, store))
    (kept / "postgres.sql.gz").write_bytes(gzip.compress(subprocess.check_output(["pg_dump", "--no-owner", store])))


def main():
    kept = RELEASED / subprocess.check_output([os.environ["LAKEBINDER_BINARY"], "--version"], text=True).split()[1]
    kept.mkdir(parents=True)
    save_lake(kept)
    save_pending(kept / "pending")
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        with server_on(Path(folder), None) as server:
            root = Caller(server)
            user = fill(root)
            expected = json.dumps({"user": user.key, "replies": replies(root, user)})
            (kept / "expected.json.gz").write_bytes(gzip.compress(expected.encode()))
            assert root.command("backup", kept / "backup.lkb").returncode == 0
            server.stop()
        (server.data / "server.json").unlink()
        shutil.make_archive(kept / "data", "gztar", server.data)
        save_on_postgres(kept, Path(folder), postgres)


if __name__ == "__main__":
    main()
