"""From a small table to a huge one: filters, disk, memory, paging and dropping."""

import json
import time

from against_peers import checked_filters
from dataset import DATABASE, TABLE, Dataset
from glue import TABLE_NAMES, Glue, encode
from harness.postgres import Postgres
from stores import STORES, deployment
from timing import Timing, figure, memory_mib, print_table, warm_then_time

SMALL = 10_000


def time_filters(glue: Glue) -> dict[str, Timing]:
    return {key: warm_then_time(glue.port, checked_filters(glue, key, 1000)) for key in ("first", "last")}


def page_through(glue: Glue) -> None:
    """Parsing every page would take longer than serving it, so each is checked by its count and first item."""
    seen = 0
    token: dict[str, str] = {}
    while True:
        page = glue.send("GetPartitions", encode({**TABLE_NAMES, **token}))
        assert glue.data.folder(glue.data.values(seen)).encode() + b'"' in page[:1000]
        seen += page.count(b'"Values"')
        token = json.loads(b"{" + page[page.rindex(b"]") + 1 :].lstrip(b","))
        if not token:
            assert seen == glue.data.size
            return


def measure(store: str, postgres: Postgres, size: int) -> dict[str, str]:
    with deployment(store, postgres) as ours:
        glue = Glue(ours.server.port, Dataset(SMALL))
        glue.load()
        ours.settle()
        small = time_filters(glue)
    with deployment(store, postgres) as ours:
        glue = Glue(ours.server.port, Dataset(size))
        started = time.monotonic()
        glue.load()
        figures = {"Loaded a second": figure(size / (time.monotonic() - started))}
        ours.settle()
        figures["Bytes on disk each"] = f"**{ours.bytes_without_audit() / size:.0f}**"
        for key, large in time_filters(glue).items():
            figures[f"Filter on the {key} key at {SMALL:,}, ms"] = str(small[key])
            figures[f"Filter on the {key} key at {size:,}, ms"] = (
                f"{large} (**{large.median / small[key].median:.2f}×**)"
            )
        started = time.monotonic()
        page_through(glue)
        figures["Paged through a second"] = figure(size / (time.monotonic() - started))
        figures["Peak memory, MiB"] = f"**{figure(memory_mib(ours.server.process.pid, 'VmHWM'))}**"
        started = time.monotonic()
        glue.send("DeleteTable", encode({"DatabaseName": DATABASE, "Name": TABLE}))
        figures["Drop the table, ms"] = figure((time.monotonic() - started) * 1000)
    return figures


def run(postgres: Postgres, size: int) -> None:
    figures = [measure(store, postgres, size) for store in STORES]
    print_table(
        f"{size:,} partitions", [["", *STORES], *([name, *(one[name] for one in figures)] for name in figures[0])]
    )
