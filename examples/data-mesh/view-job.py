"""A Glue job that acts as Data-Analyst. It makes a view with two dialects, replaces it, and prints its rows."""

import json
import time
from pathlib import Path

import boto3
from pyspark import SparkContext

from awsglue.context import GlueContext

DATABASE, VIEW = "rl_bank_iceberg", "from_job"
glue = boto3.client("glue")


def send(operation: str, file: str) -> None:
    """Sends a request of the example under this view's name, and waits for the view's validation."""
    request = json.loads(Path(file).read_text())
    request["TableInput"]["Name"] = VIEW
    getattr(glue, operation)(**request)
    status = {"State": "QUEUED"}
    while status["State"] in ("QUEUED", "IN_PROGRESS"):
        time.sleep(0.1)
        status = glue.get_table(DatabaseName=DATABASE, Name=VIEW, IncludeStatusDetails=True)["Table"]["Status"]
    if status["State"] != "SUCCESS":
        raise RuntimeError(status["Error"])


send("create_table", "create-view.json")
send("update_table", "add-column.json")
spark = GlueContext(SparkContext()).spark_session
for row in spark.sql(f"SELECT * FROM {DATABASE}.{VIEW} ORDER BY 1").collect():
    print(*row, sep="|")
