"""The job run that this process belongs to, as its runner has described it."""

import json
import os
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

FOLDER_VARIABLE = "LAKEBINDER_RUN_FOLDER"


@dataclass(frozen=True)
class Run:
    folder: Path
    run_id: str
    job_name: str
    job_run_id: str
    arguments: dict[str, str]
    # The workflow's name, and its run's id.
    workflow: tuple[str, str] | None
    spark_submit: str | None
    spark_master: str
    spark_conf: list[tuple[str, str]]
    is_sandboxed: bool
    # A port to listen on, and the socket that leads to the server.
    relay: tuple[int, str] | None
    silence_seconds: float

    def files(self, kind: str) -> list[str]:
        return sorted(map(str, (self.folder / kind).iterdir()))

    def fail(self, why: str) -> None:
        """Sets the run's ErrorMessage, unless it has one."""
        path = self.folder / "error"
        if not path.stat().st_size:
            path.write_text(why, errors="replace")


@cache
def current() -> Run | None:
    """None outside a job run, as in a test."""
    folder = os.environ.get(FOLDER_VARIABLE)
    return Run(Path(folder), **json.loads(Path(folder, "run.json").read_text())) if folder else None


def argument(name: str) -> str | None:
    run = current()
    return run.arguments.get(name) if run else None


def warn(message: str) -> None:
    print(f"awsglue: {message}", file=sys.stderr)
