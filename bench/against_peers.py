"""Everyday calls on a table of 100,000 partitions, and start-up, beside Hive Metastore and moto."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from dataset import BATCH, Dataset
from glue import Glue
from harness.hive_server import HiveServer
from harness.postgres import Postgres
from harness.process import free_port, http_status, wait_until
from harness.server import Server
from hive import Hive
from stores import STORES, deployment, settle
from timing import Call, Timing, figure, memory_mib, print_table, replay, warm_then_time

HIVE = "Hive Metastore"
THRIFT = [f"Thrift, {store}" for store in STORES]
ADDED_BATCHES = 100
STARTS = 5


def checked_filters(contender: Glue | Hive, key: str, count: int) -> list[Call]:
    calls = []
    for expression, expected in contender.data.filters(key, count):
        call, found = contender.partitions(expression)
        assert sorted(found) == sorted(expected), expression
        calls.append(call)
    return calls


def measure(contender: Glue | Hive, filters: int = 200, warm: float = 1) -> dict[str, Timing | None]:
    listing, listed = contender.partitions(None)
    reads = {
        "Get a table": [contender.get_table()],
        "Filter on the first key": checked_filters(contender, "first", filters),
        "Filter on the last key": checked_filters(contender, "last", filters),
        # A contender that ignores the limit has not done this work.
        "List 1,000 partitions": [listing] if len(set(listed)) == 1000 else [],
    }
    port, http = contender.port, contender.is_http
    timings = {
        work: warm_then_time(port, calls, http=http, warm=warm) if calls else None for work, calls in reads.items()
    }

    first = contender.data.size // BATCH
    batches = range(first, first + ADDED_BATCHES)
    timings["Add 100 partitions"] = replay(port, [contender.add_batch(number) for number in batches], http=http)
    last = contender.data.batch(batches[-1])[-1]
    assert last in contender.partitions(f"event_hour = '{last[0]}'")[1]
    return timings


def start_up(server: Server | HiveServer, first_call: Callable[[], object]) -> tuple[float, float]:
    """The median milliseconds from launch to a first answer, and the MiB resident two seconds later."""
    times = []
    for _ in range(STARTS):
        server.stop()
        started = time.monotonic()
        server.start()
        first_call()
        times.append((time.monotonic() - started) * 1000)
    time.sleep(2)
    return statistics.median(times), memory_mib(server.process.pid)


def measure_moto(data: Dataset) -> dict[str, Timing | None]:
    port = free_port()
    with subprocess.Popen(
        ["moto_server", "-H", "127.0.0.1", "-p", str(port)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as moto:
        try:
            wait_until(lambda: http_status(f"http://127.0.0.1:{port}/moto-api/"), "moto")
            glue = Glue(port, data)
            glue.load()
            return measure(glue, filters=3)
        finally:
            moto.kill()


def measure_thrift(store: str, postgres: Postgres, size: int, lake: Path) -> dict[str, Timing | None]:
    """The folders are in a lake root, so that we look for each one, as Hive Metastore does."""
    lake.mkdir()
    port = free_port()
    with deployment(store, postgres, "--lake", str(lake), "--hms-listen", f"127.0.0.1:{port}") as ours:
        hive = Hive(port, Dataset(size, f"file:{lake}/events"))
        hive.load()
        ours.settle()
        return measure(hive)


def run(postgres: Postgres, size: int, with_peers: bool) -> None:
    timings, starts = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        data = Dataset(size, f"file:{folder}/events")
        for store in STORES:
            with deployment(store, postgres) as ours:
                glue = Glue(ours.server.port, data)
                glue.load()
                ours.settle()
                timings[store] = measure(glue)
                starts[store] = start_up(ours.server, lambda: Glue(ours.server.port, data).get_table())
        for number, (store, name) in enumerate(zip(STORES, THRIFT, strict=True)):
            timings[name] = measure_thrift(store, postgres, size, Path(folder) / f"lake-{number}")
        if with_peers:
            with HiveServer(Path(folder) / "hive", postgres) as server:
                hive = Hive(server.port, data)
                hive.load()
                settle(server.database)
                timings[HIVE] = measure(hive, warm=12)
                starts[HIVE] = start_up(server, hive.get_table)
            timings["moto"] = measure_moto(data)
    report(size, timings, starts)


def report(size: int, timings: dict[str, dict[str, Timing | None]], starts: dict[str, tuple[float, float]]) -> None:
    def cell(name: str, work: str) -> str:
        own, hive = timings[name][work], timings.get(HIVE, {}).get(work)
        if own is None:
            return "wrong answer"
        return f"{own} (**{hive.median / own.median:.1f}×**)" if hive and name in (*STORES, *THRIFT) else str(own)

    rows = [[work, *(cell(name, work) for name in timings)] for work in timings["SQLite"]]
    print_table(
        f"Median / p99 in ms on {size:,} partitions, and speed-up over Hive Metastore", [["Operation", *timings], *rows]
    )

    def start(name: str) -> str:
        ratio = f" (**{starts[HIVE][0] / starts[name][0]:.0f}×**)" if HIVE in starts and name != HIVE else ""
        return figure(starts[name][0]) + ratio

    memory = ["Idle memory, MiB", *(figure(mib) for _, mib in starts.values())]
    print_table("Start-up", [["", *starts], ["Launch to first reply, ms", *map(start, starts)], memory])
