"""Defines Glue jobs from the text of their scripts, runs them, and reads their logs."""

import contextlib
import textwrap
import uuid
from pathlib import Path

from harness.job_runner import runner_flags
from harness.process import wait_until
from support.iam import ALLOW_ALL, service_role
from support.s3 import s3_bucket

WORK = {**ALLOW_ALL, "Action": ["glue:*", "s3:*", "lakeformation:GetDataAccess"]}
FINAL = ("SUCCEEDED", "FAILED", "STOPPED", "TIMEOUT")
# In a script, `wait_for("go")` returns once the test has put that key in the bucket.
SHELL = """
import os, sys, time, boto3
from awsglue.utils import getResolvedOptions
args = getResolvedOptions(sys.argv, ["JOB_NAME"])
s3, BUCKET = boto3.client("s3"), {bucket!r}
def put(key): s3.put_object(Bucket=BUCKET, Key=key)
def has(key):
    try: return s3.list_objects_v2(Bucket=BUCKET, Prefix=key)["KeyCount"] > 0
    except Exception: return False
def wait_for(key):
    while not has(key): time.sleep(0.05)
"""
SPARK = """
import sys
from awsglue.context import GlueContext
from awsglue.dynamicframe import DynamicFrame
from awsglue.job import Job
from pyspark import SparkContext
glue, URL = GlueContext(SparkContext()), "s3://{bucket}"
spark, job = glue.spark_session, Job(glue)
"""
# It leaves a process behind that has left its group and lost its parent.
DAEMON = """
    import subprocess
    subprocess.run(["sh", "-c", 'setsid "$0" -c "import time; time.sleep(999)" {mark} &', sys.executable])
    put("started")
"""


def processes_with(mark):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            found += [path] * (mark.encode() in path.read_bytes())
    return found


class Jobs:
    """Someone's jobs. Their scripts are in `bucket`, and they act as the role `etl`."""

    def __init__(self, bucket):
        self.bucket, self.caller, self.glue = bucket, bucket.caller, bucket.caller.glue
        self.server = self.caller.server

    def definition(self, script="", command="pythonshell", **request):
        key = f"scripts/{uuid.uuid4().hex}.py"
        self.bucket.put(key, textwrap.dedent(script).encode())
        return {"Role": "etl", "Command": {"Name": command, "ScriptLocation": f"{self.bucket.url}/{key}"}, **request}

    def define(self, name, script="", command="pythonshell", **request):
        return self.glue.create_job(Name=name, **self.definition(script, command, **request))["Name"]

    def shell(self, name, script, **request):
        return self.define(name, SHELL.format(bucket=self.bucket.name) + textwrap.dedent(script), **request)

    def spark(self, name, script, **request):
        return self.define(name, SPARK.format(bucket=self.bucket.name) + textwrap.dedent(script), "glueetl", **request)

    def start(self, name, **request):
        return self.get({"JobName": name, "Id": self.glue.start_job_run(JobName=name, **request)["JobRunId"]})

    def get(self, run):
        return self.glue.get_job_run(JobName=run["JobName"], RunId=run["Id"])["JobRun"]

    def runs(self, name):
        """Oldest first."""
        return self.glue.get_job_runs(JobName=name)["JobRuns"][::-1]

    def states(self, name):
        return [it["JobRunState"] for it in self.runs(name)]

    def wait(self, run, state="SUCCEEDED"):
        wait_until(lambda: self.get(run)["JobRunState"] in (state, *FINAL), f"a run to be {state}", 600)
        run = self.get(run)
        assert run["JobRunState"] == state, "\n".join(
            [*self.log(run, "error")[-20:], *self.log(run)[-40:], str(run.get("ErrorMessage"))]
        )
        return run

    def log(self, run, stream="output"):
        pages = self.caller.logs.get_paginator("filter_log_events").paginate(
            logGroupName=f"{run['LogGroupName']}/{stream}", logStreamNames=[run["Id"]]
        )
        with contextlib.suppress(self.caller.logs.exceptions.ResourceNotFoundException):
            return list(pages.search("events[].message"))
        return []

    def output(self, name, **request):
        return self.log(self.wait(self.start(name, **request)))

    def error(self, name, **request):
        return self.wait(self.start(name, **request), "FAILED")["ErrorMessage"]

    def wait_for(self, prefix, count=1):
        wait_until(lambda: len(self.bucket.keys(prefix)) >= count, prefix)

    def trigger(self, name, starts, after=None, workflow=None, **request):
        """`starts` and the keys of `after` are names of jobs, or of crawlers if they begin with `crawl`."""

        def node(name):
            return {"CrawlerName" if name.startswith("crawl") else "JobName": name}

        def condition(name, state):
            return {**node(name), "LogicalOperator": "EQUALS", "CrawlState" if "crawl" in name else "State": state}

        own = {"Type": "ON_DEMAND", "Actions": [*map(node, starts.split())]}
        if after:
            predicate = {
                "Logical": request.pop("Logical", "AND"),
                "Conditions": [*map(condition, *zip(*after.items(), strict=True))],
            }
            own |= {"Type": "CONDITIONAL", "Predicate": predicate, "StartOnCreation": True}
        self.glue.create_trigger(Name=name, **own | ({"WorkflowName": workflow} if workflow else {}) | request)

    def workflow_run(self, name, run_id, status="COMPLETED"):
        def get():
            return self.glue.get_workflow_run(Name=name, RunId=run_id, IncludeGraph=True)["Run"]

        wait_until(lambda: get()["Status"] in (status, "COMPLETED", "STOPPED"), "the workflow run", 900, 0.1)
        assert get()["Status"] == status
        return get()


@contextlib.contextmanager
def job_server(folder, *flags, runner="sandboxed", store=None, s3_url=None):
    """Yields root's `Jobs` on a server of its own."""
    (folder / "runs").mkdir(parents=True)
    own = ["--job-runner", runner, *runner_flags(folder / "runs"), *flags]
    with s3_bucket(folder / "server", *own, store=store, s3_url=s3_url) as bucket:
        service_role(bucket.caller, "etl", WORK)
        yield Jobs(bucket)
