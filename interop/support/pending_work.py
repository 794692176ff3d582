"""Leaves background work of each kind pending on a server, so that a release can save it and later ones finish it."""

import base64
import contextlib
import hashlib
import sqlite3
from datetime import UTC, datetime, timedelta

import urllib3

from harness.postgres import sql
from harness.process import wait_until
from harness.server import KEY_ID, SECRET
from support.callers import Caller
from support.cloudformation import database, expect_status, table, template
from support.crawlers import CRAWL
from support.glue import columns, make_table
from support.iam import service_role
from support.lake_formation import database as database_resource
from support.lake_formation import table as table_resource
from support.views import Views, add_connection, athena, definer_role

BUCKET = "pending"
FILES = {"db/people/f": "1,ann,open\n2,bo,open\n3,cy,closed\n", "raw/day=1/f.json": '{"id": 1}\n'}
CRAWLERS = ["held", "waiting", "stopped", "scheduled", "later"]


def connect(server, s3_url, webhook):
    server.command += ["--lake", f"s3://{BUCKET}", "--s3-endpoint", s3_url, "--webhook", webhook]
    server.environment |= {
        "LAKEBINDER_S3_ACCESS_KEY_ID": KEY_ID,
        "LAKEBINDER_S3_SECRET_ACCESS_KEY": SECRET,
        "LAKEBINDER_WEBHOOK_SECRET": "whsec_" + base64.b64encode(b"a-secret-of-the-receiver").decode(),
    }


def in_store(server, statement):
    """Runs SQL on the store of a stopped server, and returns the first value as text."""
    if "--store" in server.command:
        return sql(server.command[server.command.index("--store") + 1], statement)
    with contextlib.closing(sqlite3.connect(server.data / "catalog.sqlite")) as store, store:
        return "".join(str(row[0]) for row in store.execute(statement))


def move_webhook(server, url):
    """A webhook's id is a digest of its URL, and the port that it was saved with may be taken."""
    digest = hashlib.sha256(url.encode()).hexdigest()
    in_store(server, f"UPDATE webhooks SET id = '{digest}'")
    in_store(server, f"UPDATE outbox SET webhook = '{digest}'")


def is_empty(server, queue):
    line = f'\nlakebinder_queue_length{{queue="{queue}"}} 0\n'
    return line in urllib3.request("GET", f"{server.url}/metrics").data.decode()


def leave_pending(root, s3_listener):
    """The server must run one crawl at a time, validate no views, and get no answer from `s3_listener`."""
    crawler = Caller(root.server, service_role(root, "crawler", CRAWL))
    root.govern(crawler)
    definer = add_people(root)
    Views(definer).create("queued", athena())
    leave_stacks(root, definer)
    return leave_crawls(root.glue, s3_listener)


def add_people(root):
    """Returns a role that can define views on `db.people`."""
    storage = {
        "Columns": columns(id="int", who="string", zone="string"),
        "Location": f"s3://{BUCKET}/db/people",
        "InputFormat": "org.apache.hadoop.mapred.TextInputFormat",
        "SerdeInfo": {
            "SerializationLibrary": "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe",
            "Parameters": {"field.delim": ","},
        },
    }
    root.lakeformation.register_resource(ResourceArn=f"arn:aws:s3:::{BUCKET}/db", UseServiceLinkedRole=True)
    root.glue.create_database(DatabaseInput={"Name": "db"})
    root.glue.create_table(DatabaseName="db", TableInput={"Name": "people", "StorageDescriptor": storage})
    definer = definer_role(root, "definer")
    root.grant(definer, database_resource("db"), "CREATE_TABLE")
    root.grant(definer, table_resource("db", "people"), "SELECT", grantable=True)
    add_connection(root)
    return definer


def leave_stacks(root, definer):
    stacks = root.cloudformation
    for name in ("deleted", "deleting"):
        stacks.create_stack(StackName=name, TemplateBody=template(D=database(name)))
        deleted = expect_status(root, name, "CREATE_COMPLETE")["StackId"]
        if name == "deleted":
            stacks.delete_stack(StackName=name)
            expect_status(root, deleted, "DELETE_COMPLETE")
    # This stack waits for its view's validation, and the node takes no other stack meanwhile.
    view = table("db", **Views(root).input("stacked", [athena()], Definer=definer.arn)) | {"DependsOn": "D"}
    stacks.create_stack(StackName="interrupted", TemplateBody=template(D=database("interrupted"), V=view))
    wait_until(lambda: "stacked" in str(root.glue.get_tables(DatabaseName="db")["TableList"]), "the stack's view")
    stacks.create_stack(StackName="creating", TemplateBody=template(D=database("creating"), T=table({"Ref": "D"})))
    stacks.delete_stack(StackName="deleting")


def leave_crawls(glue, s3_listener):
    """Returns the connection on which the crawl `held` waits."""
    # It comes due only once, so that it cannot do so again during a test.
    due = datetime.now(UTC) + timedelta(seconds=65)
    schedules = {
        "scheduled": {"Schedule": f"cron({due.minute} {due.hour} {due.day} {due.month} ? {due.year})"},
        "later": {"Schedule": "cron(0 0 1 1 ? 2199)"},
    }
    for name in CRAWLERS:
        targets = {"S3Targets": [{"Path": f"s3://{BUCKET}/raw"}]}
        glue.create_crawler(Name=name, Role="crawler", DatabaseName=name, Targets=targets, **schedules.get(name, {}))
    glue.start_crawler(Name="held")
    connection, _ = s3_listener.accept()
    glue.start_crawler(Name="waiting")
    glue.start_crawler(Name="stopped")
    glue.stop_crawler(Name="stopped")
    return connection


def leave_dropped_partitions(root):
    """The sweep rests for a second when it has nothing to do. This drops a table as such a rest begins."""
    make_table(root.glue, "db", [[str(day)] for day in range(600)], name="dropped", day="int")
    make_table(root.glue, "db", name="first")
    root.glue.delete_table(DatabaseName="db", Name="first")
    wait_until(lambda: is_empty(root.server, "sweep"), "the sweep")
    root.glue.delete_table(DatabaseName="db", Name="dropped")
