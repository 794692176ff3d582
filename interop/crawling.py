"""What the tests of crawlers say."""

import contextlib
import json
import sqlite3
import uuid

import pyarrow as pa
import pyarrow.parquet as pq

from governance import Person, policy
from harness.postgres import sql
from harness.process import wait_until

GLUE_TRUST = policy({"Effect": "Allow", "Principal": {"Service": "glue.amazonaws.com"}, "Action": "sts:AssumeRole"})
CRAWL = {"Effect": "Allow", "Action": ["glue:*", "s3:GetObject", "s3:ListBucket"], "Resource": "*"}
TOKEN = "a-token-for-the-webhook"


def service_role(root, name, *statements):
    arn = root.iam.create_role(RoleName=name, AssumeRolePolicyDocument=GLUE_TRUST)["Role"]["Arn"]
    root.iam.put_role_policy(RoleName=name, PolicyName="own", PolicyDocument=policy(*statements))
    return arn


def write(path, content):
    """Text, bytes, or a dict of columns, which becomes Parquet."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        pq.write_table(pa.table(content), path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def row(*names, **more):
    return {name: [1] for name in names} | {name: [value] for name, value in more.items()}


def schema(item):
    return {column["Name"]: column["Type"] for column in item["StorageDescriptor"]["Columns"]}


def keys(table):
    return [key["Name"] for key in table["PartitionKeys"]]


def recorded_changes(server):
    """The bytes of each record. Each change has one, and so has each start and end of a crawl."""
    if "--store" in server.command:
        url = server.command[server.command.index("--store") + 1]
        return [
            bytes.fromhex(row) for row in sql(url, "SELECT encode(body, 'hex') FROM changes WHERE kind = 0").split()
        ]
    with contextlib.closing(sqlite3.connect(server.data / "catalog.sqlite")) as store:
        return [body for (body,) in store.execute("SELECT body FROM changes WHERE kind = 0")]


def catalog_changes(server):
    return len(recorded_changes(server))


class Crawler:
    """A crawler and its database, of one name."""

    def __init__(self, server, target, *, config=None, on_change=None, on_delete=None, mode=None, **request):
        self.root, self.name = Person(server), f"c{uuid.uuid4().hex}"
        self.glue = self.root.glue
        behaviours = {"UpdateBehavior": on_change, "DeleteBehavior": on_delete}
        request = {
            "Role": "crawler",
            "DatabaseName": self.name,
            "Targets": target if isinstance(target, dict) else {"S3Targets": [{"Path": str(target)}]},
            "SchemaChangePolicy": {key: value for key, value in behaviours.items() if value},
            **({"Configuration": json.dumps({"Version": 1.0, **config})} if config else {}),
            **({"RecrawlPolicy": {"RecrawlBehavior": mode}} if mode else {}),
            **request,
        }
        self.glue.create_crawler(Name=self.name, **request)

    def state(self):
        return self.glue.get_crawler(Name=self.name)["Crawler"]

    def wait(self, status="SUCCEEDED"):
        wait_until(lambda: self.state()["State"] == "READY", "the crawl")
        last = self.state()["LastCrawl"]
        assert last["Status"] == status, last
        return last

    def run(self, status="SUCCEEDED"):
        """Returns the tables, or the error of a crawl that is to fail."""
        self.glue.start_crawler(Name=self.name)
        last = self.wait(status)
        return self.tables() if status == "SUCCEEDED" else last["ErrorMessage"]

    def report(self):
        return json.loads(self.root.command("crawl", "--crawler", self.name, "--json").stdout)

    def skipped(self):
        return {it["Path"].rstrip("/").rsplit("/", 1)[1]: it["Reason"] for it in self.report()["Skipped"]}

    def tables(self):
        try:
            pages = self.glue.get_paginator("get_tables").paginate(DatabaseName=self.name)
            return {table["Name"]: table for table in pages.search("TableList[]")}
        except self.glue.exceptions.EntityNotFoundException:
            return {}

    def partitions(self, table):
        pages = self.glue.get_paginator("get_partitions").paginate(DatabaseName=self.name, TableName=table)
        return {"/".join(partition["Values"]): partition for partition in pages.search("Partitions[]")}
