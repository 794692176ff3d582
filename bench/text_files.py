"""A crawl of large text files, beside DuckDB's sniffing of the whole of each."""

import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

import duckdb

from harness.postgres import Postgres
from many_files import ROUNDS, add_crawler, run_crawler, seconds
from stores import deployment, settle
from timing import figure, memory_mib, print_table

# Only the last row of all shows that `late` is a double.
ROWS = """
    SELECT n AS id, (hash(n) % 1000000) / 100 AS price, 'customer ' || hash(n) % 50000 AS customer,
        CASE WHEN n % 10 = 0 THEN 'late, "again"' ELSE 'Zürich' END AS note, n % 3 = 0 AS is_paid,
        DATE '2020-01-01' + (n % 1500)::int AS day, CASE WHEN n = {last} THEN 7.25 ELSE n % 100 END AS late
    FROM range({start}, {end}) numbers(n)"""
TYPES = ["bigint", "double", "string", "string", "boolean", "string", "double"]


@dataclass(frozen=True)
class Case:
    title: str
    extension: str
    files: int
    rows: int


CASES = [
    Case("One CSV file", "csv", 1, 4_000_000),
    Case("One CSV file, gzip", "csv.gz", 1, 4_000_000),
    Case("200 CSV files", "csv", 200, 8_000_000),
    Case("One JSON Lines file", "json", 1, 1_900_000),
    Case("200 JSON Lines files", "json", 200, 4_000_000),
]


def write_files(folder: Path, case: Case, rows: int) -> None:
    folder.mkdir()
    share = rows // case.files
    # A whole number is written without a point, as most programs write it.
    late = "CASE WHEN late = 7.25 THEN '7.25' ELSE late::int::varchar END"
    for number in range(case.files):
        query = ROWS.format(start=number * share, end=(number + 1) * share, last=rows - 1)
        written = f"({late})::json" if case.extension == "json" else late
        duckdb.sql(
            f"COPY (SELECT * REPLACE ({written} AS late) FROM ({query})) TO '{folder}/{number:03}.{case.extension}'"
        )
    settle(None)


def sniff(folder: Path, case: Case) -> None:
    reader = "read_json" if case.extension == "json" else "read_csv"
    with duckdb.connect() as own:
        found = own.sql(f"DESCRIBE FROM {reader}('{folder}/*', sample_size = -1, union_by_name = true)").fetchall()
    assert (len(found), found[-1][:2]) == (len(TYPES), ("late", "DOUBLE")), found


def crawl(postgres: Postgres, folder: Path, rows: int) -> tuple[float, float]:
    """Its seconds, and the server's peak memory."""
    with deployment("SQLite", postgres, "--lake", str(folder)) as ours:
        glue = add_crawler(ours.server, folder)
        taken = run_crawler(glue)
        table = glue.get_table(DatabaseName="bench", Name=folder.name)["Table"]
        assert [column["Type"] for column in table["StorageDescriptor"]["Columns"]][1:] == TYPES[1:], table
        assert table["Parameters"]["recordCount"] == str(rows), table
        return taken, memory_mib(ours.server.process.pid, "VmHWM")


def run(postgres: Postgres, divisor: int) -> None:
    lines = [["", "Stored, MiB", "Crawl, s", "DuckDB, s", "Peak memory, MiB"]]
    for case in CASES:
        with tempfile.TemporaryDirectory() as name:
            folder, rows = Path(name) / "orders", case.rows // divisor
            write_files(folder, case, rows)
            size = sum(path.stat().st_size for path in folder.iterdir()) / 2**20
            taken, peaks = zip(*(crawl(postgres, folder, rows) for _ in range(ROUNDS)), strict=True)
            figures = [size, statistics.median(taken), seconds(sniff, folder, case), max(peaks)]
            lines.append([case.title, *map(figure, figures)])
    print_table("Crawling text", lines)
