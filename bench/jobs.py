"""Glue jobs: how soon a script starts, what a run adds to spark-submit, and awsglue beside DataFrames."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from harness.job_runner import JobRunner, runner_flags, spark_folder
from harness.process import wait_until
from harness.server import REGION, Server
from timing import figure, print_table

TRUST = {"Effect": "Allow", "Principal": {"Service": "glue.amazonaws.com"}, "Action": "sts:AssumeRole"}
# The shorter a script is, the more a run's own cost shows.
SHORT = """
from pyspark.sql import SparkSession
spark = SparkSession.builder.getOrCreate()
spark.range(1_000_000).write.mode("overwrite").parquet("s3://bench/numbers")
print(spark.read.parquet("s3://bench/numbers").selectExpr("sum(id)").first()[0])
"""
TRANSFORMS = """
import json, time
from awsglue.context import GlueContext
from awsglue.transforms import ApplyMapping, Join
from pyspark import SparkContext
glue, rows = GlueContext(SparkContext()), %d
sales = ["id", f"CAST(id * 7 %% {rows // 10} AS string) AS buyer", "CAST(id %% 997 / 4 AS string) AS cost"]
glue.range(rows).selectExpr(*sales).write.parquet("s3://bench/sales")
glue.range(rows // 10).selectExpr("id AS key", "concat('name ', id) AS name").write.parquet("s3://bench/buyers")

def by_glue():
    sales, buyers = (
        glue.create_dynamic_frame.from_options("s3", {"paths": [f"s3://bench/{it}"]}, "parquet")
        for it in ("sales", "buyers")
    )
    mappings = [("id", "long", "sale", "long"), ("buyer", "string", "who", "long"), ("cost", "string", "due", "double")]
    return Join.apply(ApplyMapping.apply(sales, mappings), buyers, "who", "key").toDF()

def by_spark():
    sales, buyers = (glue.read.parquet(f"s3://bench/{it}") for it in ("sales", "buyers"))
    sales = sales.selectExpr("id AS sale", "CAST(buyer AS long) AS who", "CAST(cost AS double) AS due")
    return sales.join(buyers, sales.who == buyers.key)

[(count, _)] = {tuple(it().selectExpr("count(*)", "sum(hash(*))").first()) for it in (by_glue, by_spark)}
assert count == rows
times = [[], []]
for _ in range(5):
    for own, way in zip(times, (by_glue, by_spark)):
        started = time.monotonic()
        way().write.format("noop").mode("append").save()
        own.append(time.monotonic() - started)
print(json.dumps(times))
"""


class Jobs:
    def __init__(self, server: Server) -> None:
        self.glue, self.s3, self.logs, iam = map(server.client, ("glue", "s3", "logs", "iam"))
        self.s3.create_bucket(Bucket="bench")
        trust = json.dumps({"Version": "2012-10-17", "Statement": [TRUST]})
        iam.create_role(RoleName="etl", AssumeRolePolicyDocument=trust)
        iam.attach_role_policy(RoleName="etl", PolicyArn="arn:aws:iam::aws:policy/PowerUserAccess")

    def define(self, name: str, script: str, command: str = "glueetl") -> None:
        self.s3.put_object(Bucket="bench", Key=name, Body=script)
        self.glue.create_job(Name=name, Role="etl", Command={"Name": command, "ScriptLocation": f"s3://bench/{name}"})

    def run(self, name: str) -> str:
        """Returns the last line of its output."""
        at = {"JobName": name, "RunId": self.glue.start_job_run(JobName=name)["JobRunId"]}
        wait_until(lambda: "CompletedOn" in self.glue.get_job_run(**at)["JobRun"], "the run", 1800, 0.1)
        run = self.glue.get_job_run(**at)["JobRun"]
        assert run["JobRunState"] == "SUCCEEDED", run
        group = f"{run['LogGroupName']}/output"
        return str(self.logs.get_log_events(logGroupName=group, logStreamName=run["Id"])["events"][-1]["message"])


def shell_starts(jobs: Jobs) -> list[str]:
    """The median and the slowest, in milliseconds."""
    jobs.define("shell", "import time; print(time.time())", "pythonshell")
    waits = [-time.time() + float(jobs.run("shell")) for _ in range(30)]
    return [figure(1000 * it) for it in (statistics.median(waits), max(waits))]


def bare_submit(server: Server, folder: Path) -> str:
    (folder / "short.py").write_text(SHORT)
    s3a = {"endpoint": server.url, "path.style.access": "true", "endpoint.region": REGION}
    s3a |= {"aws.credentials.provider": "com.amazonaws.auth.EnvironmentVariableCredentialsProvider"}
    s3a |= {"threads.keepalivetime": "60", "connection.establish.timeout": "5000", "connection.timeout": "200000"}
    s3a |= {"multipart.purge.age": "86400", "directory.marker.retention": "keep"}
    properties = {f"spark.hadoop.fs.s3a.{key}": it for key, it in s3a.items()}
    properties |= {"spark.hadoop.fs.s3.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem", "spark.ui.enabled": "false"}
    programs = spark_folder("4.1") / "bin"
    environment = {"PATH": f"{programs}:{os.environ['PATH']}", "SPARK_LOCAL_IP": "127.0.0.1"}
    environment |= server.client_environment()
    command = ["spark-submit", *(f"--conf={key}={it}" for key, it in properties.items()), "short.py"]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True)
    return done.stdout.splitlines()[-1]


def compared(case: str, times: list[list[float]]) -> list[str]:
    own, other = map(statistics.median, times)
    return [case, figure(own), figure(other), f"**{own / other:.2f}×**"]


def run(rows: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Server(folder / "apart") as server, JobRunner(server, folder / "runner"):
            starts = [["`lakebinder job-runner`", *shell_starts(Jobs(server))]]
        with Server(folder / "own", "--job-runner", "sandboxed", *runner_flags(folder)) as server:
            jobs = Jobs(server)
            starts.append(["The server's own", *shell_starts(jobs)])
            print_table(
                "From StartJobRun to a shell script's first line, ms", [["Runner", "Median", "Slowest"], *starts]
            )

            jobs.define("short", SHORT)
            times: list[list[float]] = [[], []]
            ways = [partial(jobs.run, "short"), partial(bare_submit, server, folder)]
            for _ in range(5):
                for own, way in zip(times, ways, strict=True):
                    started = time.monotonic()
                    assert way() == str(sum(range(1_000_000)))
                    own.append(time.monotonic() - started)
            cases = [compared("A short script as a job, beside bare `spark-submit`", times)]
            jobs.define("transforms", TRANSFORMS % rows)
            cases.append(compared(f"ApplyMapping and Join on {rows:,} rows", json.loads(jobs.run("transforms"))))
            print_table("Spark, s", [["Case", "lakebinder", "Baseline", "Ratio"], *cases])
