"""DuckDB with its extensions for S3 and TPC-DS, in a process of its own, since those need an older version.

Each line of its input is a list of statements, and it answers with the rows of the last.
"""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from importlib import resources
from pathlib import Path
from typing import Any

import duckdb


@contextlib.contextmanager
def duckdb_process() -> Iterator[Callable[[list[str]], Any]]:
    command = [os.environ["DUCKDB_EXTENSIONS_PYTHON"], __file__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(statements: list[str]) -> Any:
            assert process.stdin and process.stdout
            print(json.dumps(statements), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask


def connect() -> Any:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    for name in ("httpfs", "tpcds"):
        (file,) = Path(str(resources.files(f"duckdb_extension_{name}"))).rglob("*.duckdb_extension")
        connection.execute(f"LOAD '{file}'; SET enable_progress_bar = false")
    return connection


def main() -> None:
    connection = connect()
    for line in sys.stdin:
        *_, rows = [connection.execute(statement).fetchall() for statement in json.loads(line)]
        print(json.dumps(rows, default=str), flush=True)


if __name__ == "__main__":
    main()
