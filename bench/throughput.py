"""GetTable at 64 connections, beside the least that each store's stack could do."""

import os
import re
import subprocess
import tempfile

from dataset import Dataset
from glue import Glue
from harness.postgres import Postgres
from harness.process import free_port, http_status, wait_until
from stores import STORES, deployment
from timing import Call, Timing, figure, print_table, warm_then_time

CONNECTIONS = 64
ROUNDS = 3


def middle_round(port: int, call: Call) -> Timing:
    rounds = [warm_then_time(port, [call], connections=CONNECTIONS) for _ in range(ROUNDS)]
    return sorted(rounds, key=lambda timing: timing.rate)[ROUNDS // 2]


def bare_axum(call: Call) -> Timing:
    port = free_port()
    with tempfile.NamedTemporaryFile() as reply:
        reply.write(call[1])
        reply.flush()
        with subprocess.Popen([os.environ["LAKEBINDER_LOAD"], "bare", f"127.0.0.1:{port}", reply.name]) as server:
            try:
                wait_until(lambda: http_status(f"http://127.0.0.1:{port}"), "the bare server")
                return middle_round(port, call)
            finally:
                server.kill()


def pgbench(postgres: Postgres) -> float:
    database = postgres.new_database(options="")
    subprocess.run(["pgbench", "--initialize", database], check=True, capture_output=True)
    command = ["pgbench", "-S", "-M", "prepared", "-c", str(CONNECTIONS), "-j", "2", "-T", "4", database]
    outputs = [subprocess.run(command, check=True, capture_output=True, text=True).stdout for _ in range(ROUNDS)]
    return sorted(float(re.findall(r"tps = ([\d.]+)", output)[0]) for output in outputs)[ROUNDS // 2]


def run(postgres: Postgres) -> None:
    timings = {}
    for store in STORES:
        with deployment(store, postgres) as ours:
            glue = Glue(ours.server.port, Dataset(1000))
            glue.load()
            ours.settle()
            call = glue.get_table()
            timings[store] = middle_round(glue.port, call)
    bare, selects = bare_axum(call), pgbench(postgres)

    def row(name: str, timing: Timing, ceiling: float | None) -> list[str]:
        share = f"**{timing.rate / ceiling:.2f}**" if ceiling else ""
        return [name, figure(timing.rate), share, str(timing), f"{timing.generator_load:.0%}"]

    rows = [
        [
            "",
            "Calls per second",
            "Throughput relative to the baseline",
            "Median / p99, ms",
            "Load generator's use of one core",
        ],
        row("SQLite", timings["SQLite"], bare.rate),
        row("Baseline for SQLite: bare axum handler", bare, None),
        row("PostgreSQL", timings["PostgreSQL"], selects),
        ["Baseline for PostgreSQL: `pgbench -S -M prepared`", figure(selects), "", "", ""],
    ]
    print_table(f"GetTable at {CONNECTIONS} connections", rows)
