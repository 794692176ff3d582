"""These tests use awsglue as a user's own pytest does. jobs/test_library.py runs them on each Spark."""

import json
import os
import uuid

import boto3
import pytest
from pyspark import SparkConf, SparkContext

from awsglue.context import GlueContext


@pytest.fixture(scope="session")
def glue():
    own = {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "2", "spark.driver.host": "127.0.0.1"}
    own["spark.driver.extraClassPath"] = os.environ["JDBC_JAR"]
    return GlueContext(SparkContext("local[2]", conf=SparkConf().setAll(own.items())))


class Folder:
    """A new bucket, and a database of its name."""

    def __init__(self, glue):
        self.glue, self.s3, self.catalog = glue, boto3.client("s3"), boto3.client("glue")
        self.name = f"b{uuid.uuid4().hex}"
        self.url = f"s3://{self.name}"
        self.s3.create_bucket(Bucket=self.name)
        self.catalog.create_database(DatabaseInput={"Name": self.name, "LocationUri": f"{self.url}/tables"})

    def put(self, key, content):
        self.s3.put_object(Bucket=self.name, Key=key, Body=content)

    def keys(self, prefix=""):
        return [it["Key"] for it in self.s3.list_objects_v2(Bucket=self.name, Prefix=prefix).get("Contents", [])]

    def read(self, path, kind, options=None, **format_options):
        options = {"paths": [f"{self.url}/{path}"], **(options or {})}
        return self.glue.create_dynamic_frame.from_options("s3", options, kind, format_options)

    def table(self, name, **more):
        return self.glue.create_dynamic_frame.from_catalog(database=self.name, table_name=name, **more)

    def sql(self, text):
        """Runs it in lakebinder's engine."""
        athena = boto3.client("athena")
        started = athena.start_query_execution(QueryString=text, QueryExecutionContext={"Database": self.name})
        at, status = {"QueryExecutionId": started["QueryExecutionId"]}, {"State": "QUEUED"}
        while status["State"] in ("QUEUED", "RUNNING"):
            status = athena.get_query_execution(**at)["QueryExecution"]["Status"]
        assert status["State"] == "SUCCEEDED", status
        found = athena.get_query_results(**at)["ResultSet"]["Rows"][1:]
        return sorted("|".join(it.get("VarCharValue", "NULL") for it in row["Data"]) for row in found)


@pytest.fixture
def folder(glue):
    return Folder(glue)


@pytest.fixture
def frame(glue, tmp_path):
    """Makes a frame of these records, by way of a file of JSON."""

    def make(*records):
        path = tmp_path / f"{uuid.uuid4()}.json"
        path.write_text("\n".join(map(json.dumps, records)))
        return glue.create_dynamic_frame.from_options("s3", {"paths": [str(path)]}, "json")

    return make


@pytest.fixture
def records(capsys):
    """A frame's records, as `show` prints them, in the order of their text."""

    def of(frame):
        capsys.readouterr()
        frame.show(1000)
        return [json.loads(it) for it in sorted(capsys.readouterr().out.splitlines()) if it]

    return of
