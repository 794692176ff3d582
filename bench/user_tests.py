"""What a user's test suite pays: its first test beside moto's, a reset, and the listing of a flat bucket."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import urllib3

from harness.server import REGION, Server, signed_headers
from timing import figure, print_table

ROUNDS = 11
FIRST_TEST = """
import boto3
{imports}

{decorator}
def test_first({fixture}):
    s3, glue = boto3.client("s3"), boto3.client("glue")
    s3.create_bucket(Bucket="lake")
    glue.create_database(DatabaseInput=dict(Name="db"))
    storage = dict(Location="s3://lake/t", Columns=[dict(Name="n", Type="int")])
    glue.create_table(DatabaseName="db", TableInput=dict(Name="t", StorageDescriptor=storage))
    assert glue.get_table(DatabaseName="db", Name="t")["Table"]["StorageDescriptor"]["Location"] == "s3://lake/t"
"""
WAYS = {
    "lakebinder": FIRST_TEST.format(imports="", decorator="", fixture="lakebinder"),
    "moto": FIRST_TEST.format(imports="from moto import mock_aws", decorator="@mock_aws", fixture=""),
}


def milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def time_first_tests(folder: Path) -> list[list[str]]:
    """Whole runs of pytest, by turns. moto's run does not load our plugin."""
    environment = {"PATH": os.environ["PATH"], "AWS_DEFAULT_REGION": REGION, "AWS_EC2_METADATA_DISABLED": "true"}

    def run(way: str) -> float:
        (folder / f"test_{way}.py").write_text(WAYS[way])
        command = [sys.executable, "-m", "pytest", f"test_{way}.py", *["-p", "no:lakebinder"] * (way == "moto")]
        return milliseconds(lambda: subprocess.check_output(command, cwd=folder, env=environment))

    _, *rounds = [[run(way) for way in WAYS] for _ in range(ROUNDS + 1)]
    medians = map(statistics.median, zip(*rounds, strict=True))
    return [[f"pytest with one test, under {way}", figure(it)] for way, it in zip(WAYS, medians, strict=True)]


def time_resets(server: Server) -> list[list[str]]:
    s3, glue, pool = server.client("s3"), server.client(), urllib3.PoolManager()

    def by_call() -> None:
        headers = signed_headers(server.url, "Reset", b"{}", service="lakebinder")
        assert pool.request("POST", server.url, body=b"{}", headers=headers).status == 200

    def by_command() -> None:
        subprocess.run([os.environ["LAKEBINDER_BINARY"], "reset"], env=server.client_environment(), check=True)

    def measure(reset: Callable[[], None]) -> float:
        s3.create_bucket(Bucket="lake")
        glue.create_database(DatabaseInput={"Name": "db"})
        for number in range(20):
            s3.put_object(Bucket="lake", Key=f"t{number}/a", Body=b"1")
            glue.create_table(DatabaseName="db", TableInput={"Name": f"t{number}"})
        query = server.client("athena").start_query_execution(QueryString="SELECT 1")["QueryExecutionId"]
        server.client("athena").get_query_execution(QueryExecutionId=query)
        took = milliseconds(reset)
        assert s3.list_buckets()["Buckets"] == glue.get_databases()["DatabaseList"] == []
        return took

    ways = {"A reset, by its call": by_call, "A reset, by `lakebinder reset`": by_command}
    return [[name, figure(statistics.median(map(measure, [reset] * 3 * ROUNDS)))] for name, reset in ways.items()]


def time_listing(server: Server, count: int) -> float:
    """Each round lists a folder that the server has not seen. The client only counts the keys."""
    s3, pool = server.client("s3"), urllib3.PoolManager()

    def measure(number: int) -> float:
        bucket, keys = f"flat-{count}-{number}", [f"{it:08}" for it in range(count)]
        s3.create_bucket(Bucket=bucket)
        (folder,) = server.log.parent.glob(f"lakebinder-ephemeral-*/buckets/{bucket}")
        for key in keys:
            (folder / key).touch()
        markers = ["", *keys[999:-1:1000]]
        urls = [s3.generate_presigned_url("list_objects", {"Bucket": bucket, "Marker": it}) for it in markers]
        pages: list[bytes] = []
        took = milliseconds(lambda: pages.extend(pool.request("GET", url).data for url in urls))
        assert [it[:8].decode() for page in pages for it in page.split(b"<Key>")[1:]] == keys
        return took

    return statistics.median(map(measure, range(5)))


def run(objects: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        rows = time_first_tests(Path(name))
        with Server(Path(name), "--ephemeral") as server:
            rows += time_resets(server)
            rows += [[f"Listing {it:,} objects", figure(time_listing(server, it))] for it in (objects // 10, objects)]
    print_table("A user's tests", [["Work", "Median, ms"], *rows])
