"""Times checked calls with the load generator."""

import json
import os
import resource
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

# A request's bytes, and the reply that was checked to be right.
Call = tuple[bytes, bytes]


@dataclass(frozen=True)
class Timing:
    calls: int
    rate: float
    median: float
    p99: float
    # The share of one core that the load generator used.
    generator_load: float

    def __str__(self) -> str:
        return f"{figure(self.median)} / {figure(self.p99)}"


def figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def replay(
    port: int, calls: list[Call], *, http: bool = True, seconds: float | None = None, connections: int = 1
) -> Timing:
    """Sends each call once or, with `seconds`, over and over. Any other reply is an error."""
    with tempfile.NamedTemporaryFile() as workload:
        workload.writelines(len(part).to_bytes(4, "big") + part for call in calls for part in call)
        workload.flush()
        command = [
            os.environ["LAKEBINDER_LOAD"],
            "replay",
            f"127.0.0.1:{port}",
            workload.name,
            f"--connections={connections}",
        ]
        command += ["--http"] * http + [f"--seconds={seconds}"] * (seconds is not None)
        started, used = time.monotonic(), child_cpu_seconds()
        result = json.loads(subprocess.check_output(command, timeout=600))
        return Timing(**result, generator_load=(child_cpu_seconds() - used) / (time.monotonic() - started))


def warm_then_time(port: int, calls: list[Call], *, http: bool = True, warm: float = 1, connections: int = 1) -> Timing:
    replay(port, calls, http=http, seconds=warm, connections=connections)
    return replay(port, calls, http=http, seconds=4, connections=connections)


def child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def memory_mib(pid: int, measure: str = "VmRSS") -> float:
    """VmRSS is what is resident now, and VmHWM the most that ever was."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(measure)) / 1024


def print_table(title: str, rows: list[list[str]]) -> None:
    rows = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    print(f"\n{title}\n", *(f"| {' | '.join(row)} |" for row in rows), sep="\n", flush=True)
