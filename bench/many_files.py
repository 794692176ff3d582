"""A first and a second crawl of many Parquet files, beside pyarrow and a bare listing."""

import io
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from harness.postgres import Postgres
from harness.process import wait_until
from harness.server import Server
from stores import STORES, deployment, settle
from timing import figure, memory_mib, print_table

FILES_IN_PARTITION = 10
ROWS = 100
ROUNDS = 3
COLUMNS = {
    f"{kind}_{n}": [value] * ROWS
    for kind, value in [("id", 1), ("amount", 1.5), ("text", "a"), ("flag", True)]
    for n in range(5)
}
TRUST = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "glue.amazonaws.com"}}


def write_lake(folder: Path, files: int) -> list[str]:
    content = io.BytesIO()
    pq.write_table(pa.table(COLUMNS), content)
    paths = []
    for number in range(files):
        partition, part = divmod(number, FILES_IN_PARTITION)
        path = folder / f"events/day={partition // 100}/shop={partition % 100}/part-{part}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.getvalue())
        paths.append(str(path))
    settle(None)
    return paths


def seconds(work: Callable[..., object], *arguments: Any) -> float:
    def once() -> float:
        started = time.monotonic()
        work(*arguments)
        return time.monotonic() - started

    return statistics.median(once() for _ in range(ROUNDS))


def read_footers(paths: list[str], threads: int) -> None:
    def rows(share: int) -> int:
        return sum(pq.read_metadata(path).num_rows for path in paths[share::threads])

    with ThreadPoolExecutor(threads) as pool:
        assert sum(pool.map(rows, range(threads))) == len(paths) * ROWS


def find(folder: Path, shown: str) -> None:
    subprocess.run(["find", folder, "-type", "f", "-printf", shown], stdout=subprocess.DEVNULL, check=True)


def add_crawler(server: Server, folder: Path) -> Any:
    """Returns a client for Glue."""
    glue, iam = server.client(), server.client("iam")
    iam.create_role(RoleName="crawler", AssumeRolePolicyDocument=json.dumps({"Statement": TRUST}))
    for policy in ("service-role/AWSGlueServiceRole", "AmazonS3ReadOnlyAccess"):
        iam.attach_role_policy(RoleName="crawler", PolicyArn=f"arn:aws:iam::aws:policy/{policy}")
    targets = {"S3Targets": [{"Path": str(folder)}]}
    glue.create_crawler(Name="bench", Role="crawler", DatabaseName="bench", Targets=targets)
    return glue


def run_crawler(glue: Any) -> float:
    """From the server's taking the call to the end of its last write."""
    glue.start_crawler(Name="bench")
    wait_until(lambda: glue.get_crawler(Name="bench")["Crawler"]["State"] == "READY", "the crawl", pause=0.25)
    latest = glue.list_crawls(CrawlerName="bench")["Crawls"][0]
    assert latest["State"] == "COMPLETED", latest
    return float((latest["EndTime"] - latest["StartTime"]).total_seconds())


def crawl(glue: Any, files: int) -> float:
    taken = run_crawler(glue)
    table = glue.get_table(DatabaseName="bench", Name="events")["Table"]
    assert table["VersionId"] == "0"
    assert [column["Name"] for column in table["StorageDescriptor"]["Columns"]] == list(COLUMNS)
    assert table["Parameters"]["recordCount"] == str(files * ROWS)
    return taken


def crawl_twice(store: str, postgres: Postgres, folder: Path, files: int) -> tuple[float, float, float]:
    """The seconds of each, and the server's peak memory."""
    with deployment(store, postgres, "--lake", str(folder)) as ours:
        glue = add_crawler(ours.server, folder)
        first = crawl(glue, files)
        ours.settle()
        second = crawl(glue, files)
        peak = memory_mib(ours.server.process.pid, "VmHWM")
        pages = glue.get_paginator("get_partitions").paginate(
            DatabaseName="bench", TableName="events", ExcludeColumnSchema=True
        )
        assert sum(len(page["Partitions"]) for page in pages) == files // FILES_IN_PARTITION
        return first, second, peak


def run(postgres: Postgres, max_files: int) -> None:
    columns = []
    for files in (max_files // 10, max_files):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            paths = write_lake(folder, files)
            column = {
                "pyarrow reads the footers, s": min(seconds(read_footers, paths, threads) for threads in (2, 8)),
                "`find` lists names, sizes and times, s": seconds(find, folder, "%p %s %C@\n"),
                "`find` lists names alone, s": seconds(find, folder, "%p\n"),
            }
            for store in STORES:
                first, second, peak = zip(
                    *(crawl_twice(store, postgres, folder, files) for _ in range(ROUNDS)), strict=True
                )
                column[f"First crawl on {store}, s"] = statistics.median(first)
                column[f"Second crawl on {store}, s"] = statistics.median(second)
                column[f"Peak memory on {store}, MiB"] = max(peak)
            columns.append(column)
    few, many = columns
    rows = [[name, figure(few[name]), figure(many[name]), f"{many[name] / few[name]:.1f}×"] for name in many]
    print_table("Crawling", [["", f"{max_files // 10:,} files", f"{max_files:,} files", "Growth"], *rows])
