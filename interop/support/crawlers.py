"""Creates and runs Glue crawlers, and reads the tables that they make."""

import json
import uuid

from harness.process import wait_until
from support.callers import Caller

CRAWL = {"Effect": "Allow", "Action": ["glue:*", "s3:GetObject", "s3:ListBucket"], "Resource": "*"}
TOKEN = "a-token-for-the-webhook"


def schema(item):
    return {column["Name"]: column["Type"] for column in item["StorageDescriptor"]["Columns"]}


def keys(table):
    return [key["Name"] for key in table["PartitionKeys"]]


class Crawler:
    """A crawler and its database, of one name."""

    def __init__(self, server, target, *, config=None, on_change=None, on_delete=None, mode=None, **request):
        self.root, self.name = Caller(server), f"c{uuid.uuid4().hex}"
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
