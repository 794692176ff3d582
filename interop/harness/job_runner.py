"""A job runner beside a server, and a Spark standalone cluster on loopback."""

import contextlib
import json
import os
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from harness.process import Service, free_port, http_status, wait_until
from harness.server import Server

# The Glue version that runs on each Spark.
GLUE_VERSIONS = {"3.5": "5.1", "4.1": "6.0"}


def spark_folder(version: str) -> Path:
    """Where `lakebinder job setup` has put it."""
    return Path(os.environ["LAKEBINDER_SPARK_DIR"], version)


def runner_flags(folder: Path) -> list[str]:
    """Shell jobs get this Python, which has boto3."""
    spark_dir = os.environ.get("LAKEBINDER_SPARK_DIR", str(folder / "no-spark"))
    return ["--job-python", sys.executable, "--job-dir", str(folder), "--spark-dir", spark_dir]


class JobRunner(Service):
    """Has root's key, unless `key` gives another id and secret."""

    banner = b"is a job runner for"

    def __init__(self, server: Server, folder: Path, *flags: str, key: tuple[str, str] | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.log = folder / "log"
        self.command = [os.environ["LAKEBINDER_BINARY"], "job-runner", *runner_flags(folder), *flags]
        own = dict(zip(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), key or (), strict=False))
        self.environment = {"PATH": os.environ["PATH"], **server.client_environment(), **own}


class SparkCluster:
    def __init__(self, port: int, page_port: int) -> None:
        self.url, self._page = f"spark://127.0.0.1:{port}", f"http://127.0.0.1:{page_port}/json/"

    def state(self) -> dict[str, list[dict[str, object]]]:
        if http_status(self._page) != 200:
            return {"workers": []}
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self._page) as reply:
            return dict(json.load(reply))


@contextlib.contextmanager
def spark_cluster(version: str, folder: Path, workers: int) -> Iterator[SparkCluster]:
    """Each worker has one core, and keeps its executors' logs in a folder `worker-N`."""
    [home] = spark_folder(version).glob("lib/python*/site-packages/pyspark")
    environment = {"PATH": os.environ["PATH"], "SPARK_HOME": str(home), "SPARK_LOCAL_IP": "127.0.0.1"}
    environment |= {"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false", "SPARK_SCALA_VERSION": "2.13"}
    port, page_port = free_port(), free_port()
    cluster = SparkCluster(port, page_port)
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))

        def start(kind: str, *flags: object) -> None:
            command = [home / "bin/spark-class", f"org.apache.spark.deploy.{kind}", "--host", "127.0.0.1", *flags]
            process = subprocess.Popen([*map(str, command)], env=environment, stdout=log, stderr=log)
            stack.enter_context(process)
            stack.callback(process.terminate)

        start("master.Master", "--port", port, "--webui-port", page_port)
        for number in range(workers):
            own = ["--work-dir", folder / f"worker-{number}", "--webui-port", free_port()]
            start("worker.Worker", "--cores", 1, "--memory", "2g", *own, cluster.url)
        wait_until(lambda: len(cluster.state()["workers"]) == workers, "Spark's workers", 180, 0.5)
        yield cluster
