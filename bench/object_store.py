"""SQL on MinIO, behind a proxy that adds 30 ms to each request, beside DuckDB and pyarrow on the same proxy."""

import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs

from duckdb_extensions import duckdb_process
from harness.minio import minio
from harness.process import free_port
from harness.server import KEY_ID, REGION, SECRET, Server, client
from many_snapshots import S3_KEYS
from queries import RESULTS, ROUNDS, Engine, through, with_plain_decimals
from sql_suites import check, tpch
from timing import figure, print_table

DELAY_MS = 30
ON_PARTITIONS = "SELECT count(*), sum(amount), max(day) FROM small"
Counter = Callable[[], int]
Measure = tuple[float, int]


@contextlib.contextmanager
def delayed(url: str) -> Iterator[tuple[str, Counter]]:
    """Yields the proxy's URL, and what gives the number of requests since it was last asked."""
    address = f"127.0.0.1:{free_port()}"
    command = [os.environ["LAKEBINDER_LOAD"], "delay", address, url.removeprefix("http://"), str(DELAY_MS)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as proxy:

        def requests() -> int:
            assert proxy.stdin and proxy.stdout
            print(file=proxy.stdin, flush=True)
            return int(proxy.stdout.readline())

        requests()
        yield f"http://{address}", requests


def write_partitions(url: str, folder: str, partitions: int) -> None:
    """Each partition has 100 rows."""
    numbers = range(100 * partitions)
    rows = pa.table({"amount": numbers, "day": [number // 100 for number in numbers]})
    store = pyarrow.fs.S3FileSystem(access_key=KEY_ID, secret_key=SECRET, region=REGION, endpoint_override=url)
    options = {"partitioning": ["day"], "partitioning_flavor": "hive", "create_dir": False}
    ds.write_dataset(rows, f"lake/{folder}", format="parquet", filesystem=store, **options)


def fill(url: str, divisor: int) -> tuple[list[str], list[str]]:
    """Returns TPC-H's tables and queries."""
    s3 = client("s3", url)
    s3.create_bucket(Bucket="lake")
    write_partitions(url, "read/small", 1000 // divisor)
    with tempfile.TemporaryDirectory() as name:
        suite, files = tpch(Path(name), 1 / divisor), list(Path(name).glob("*/*"))
        for file in files:
            s3.upload_file(str(file), "lake", f"read/{file.parent.name}/data.parquet")
    return [file.parent.name for file in files], [texts[0] for texts in suite.values()]


def measure(requests: Counter, work: Callable[[], object]) -> Measure:
    requests()
    started = time.monotonic()
    work()
    return (time.monotonic() - started) * 1000, requests()


@contextlib.contextmanager
def new_server(folder: Path, url: str) -> Iterator[Server]:
    server = Server(folder, "--lake", f"s3://lake,{RESULTS.name}", "--s3-endpoint", url)
    server.environment |= S3_KEYS
    with server:
        yield server


@contextlib.contextmanager
def ours(folder: Path, url: str) -> Iterator[Engine]:
    with new_server(folder, url) as server:
        engine = through(server.client("athena"), "lake")
        engine("SELECT 1")
        yield engine


@contextlib.contextmanager
def theirs(url: str, tables: list[str]) -> Iterator[Engine]:
    """A view would read its files when it is made, so each query names them itself."""
    secret = f"KEY_ID '{KEY_ID}', SECRET '{SECRET}', ENDPOINT '{url.removeprefix('http://')}'"
    sources = {table: f"'s3://lake/read/{table}/data.parquet'" for table in tables}
    sources["small"] = "'s3://lake/read/small/*/*.parquet'"
    with duckdb_process() as ask:
        ask([f"CREATE SECRET (TYPE s3, {secret}, URL_STYLE 'path', USE_SSL false)"])

        def engine(text: str) -> Any:
            used = (f"{name} AS NOT MATERIALIZED (FROM {files})" for name, files in sources.items() if name in text)
            return ask([f"WITH {', '.join(used)} FROM ({with_plain_decimals(text)})"])

        yield engine


def cold_and_warm(start: Callable[[], Any], texts: list[str], requests: Counter) -> tuple[list[Measure], list[Any]]:
    """Each query runs twice on an engine that has just started. Returns the sums of both runs, and the answers."""
    runs, answers = [], []
    for text in texts:
        with start() as engine:
            runs.append([measure(requests, partial(engine, text)) for _ in range(2)])
            answers.append(engine(text))
    return [(sum(it[0] for it in one), sum(it[1] for it in one)) for one in zip(*runs, strict=True)], answers


def row(name: str, own: Measure, other: Measure) -> list[str]:
    return [name, *(f"{figure(ms)} ({count:,})" for ms, count in (own, other)), f"**{own[0] / other[0]:.2f}×**"]


def inserts(engine: Engine, url: str, requests: Counter, partitions: int) -> list[Measure]:
    own, other = [], []
    rows = f"SELECT 100 * day + n, day FROM UNNEST(sequence(0, {partitions - 1})) d(day), UNNEST(sequence(0, 99)) t(n)"
    for turn in range(ROUNDS):
        layout = f"PARTITIONED BY (day bigint) STORED AS PARQUET LOCATION 's3://lake/own_{turn}'"
        engine(f"CREATE EXTERNAL TABLE written_{turn} (amount bigint) {layout}")
        own.append(measure(requests, partial(engine, f"INSERT INTO written_{turn} {rows}")))
        counted = engine(f"SELECT count(DISTINCT amount), count(DISTINCT day) FROM written_{turn}")
        assert counted == [[str(100 * partitions), str(partitions)]]
        other.append(measure(requests, partial(write_partitions, url, f"other_{turn}", partitions)))
    return [statistics.median_low(it) for it in (own, other)]


def run(divisor: int) -> None:
    rows = [["Work", "lakebinder", "Peer", "Ratio"]]
    with tempfile.TemporaryDirectory() as name, minio(Path(name)) as direct, delayed(direct) as (url, requests):
        (tables, queries), folder = fill(direct, divisor), Path(name) / "server"
        with new_server(folder, direct) as server:
            crawl = [os.environ["LAKEBINDER_BINARY"], "crawl", "s3://lake/read", "--database", "lake"]
            subprocess.run(crawl, env=server.client_environment(), check=True, capture_output=True)
        starts = [partial(ours, folder, url), partial(theirs, url, tables)]
        for title, texts in [("TPC-H", queries), (f"{1000 // divisor:,} small partitions", [ON_PARTITIONS])]:
            (own, found), (other, expected) = (cold_and_warm(start, texts, requests) for start in starts)
            for text, *answers in zip(texts, found, expected, strict=True):
                check(text, *answers)
            rows += [row(f"{title}, {state}", own[at], other[at]) for at, state in enumerate(["cold", "warm"])]
        (own, found), (other, _) = (cold_and_warm(it, ["SELECT * FROM small LIMIT 1"], requests) for it in starts)
        ((amount, day),) = found[0]
        assert int(amount) // 100 == int(day)
        rows.append(row("`LIMIT 1` on them, cold", own[0], other[0]))
        with ours(folder, url) as engine:
            rows.append(
                row(f"`INSERT` into {300 // divisor} partitions", *inserts(engine, url, requests, 300 // divisor))
            )
    print_table(f"Behind {DELAY_MS} ms, in ms (requests)", rows)
