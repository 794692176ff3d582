"""Whole suites of queries beside DuckDB, on the same local files: TPC-H, TPC-DS, and everyday analytics."""

import contextlib
import math
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import everyday
from duckdb_extensions import duckdb_process
from harness.server import Server
from queries import RESULTS, Engine, duck, milliseconds, through, tpch_queries
from timing import figure, print_table

# Each query's name, its text, and its text for DuckDB.
Suite = dict[str, tuple[str, str]]


def tpch(folder: Path, scale: float) -> Suite:
    subprocess.run(["tpchgen-cli", "parquet", "-q", f"-s{scale}", "--parts=1", f"-o{folder}"], check=True)
    return {str(number): (text, text) for number, text in enumerate(tpch_queries(), 1)}


def tpcds(folder: Path, scale: float) -> Suite:
    with duckdb_process() as ask:
        for (table,) in ask([f"CALL dsdgen(sf = {scale})", "SHOW TABLES"]):
            (folder / table).mkdir()
            ask([f"COPY {table} TO '{folder}/{table}/data.parquet'"])
        texts = ask(["SELECT query_nr, query FROM tpcds_queries()"])
    with_dates = {str(number): re.sub(r"'\d{4}-\d\d?-\d\d'", r"DATE \g<0>", text) for number, text in texts}
    return {number: (for_athena(text), text) for number, text in with_dates.items()}


def for_athena(text: str) -> str:
    """Athena adds only intervals to dates. It rounds a quotient or an average of decimals, unlike DuckDB."""
    text = re.sub(r"d_date \+ (\d+)", r"d_date + INTERVAL '\1' DAY", text)
    text = re.sub(r"avg\((ss_net_profit|sum\(ss_sales_price\))\)", r"avg(CAST(\1 AS double))", text)
    return text.replace("_rev)/3", "_rev)/3e0").replace("AS decimal(15,4))/", "AS double)/").strip("; \n")


def everyday_analytics(folder: Path, scale: float) -> Suite:
    everyday.generate(folder, int(5_000_000 * scale))
    return {name: (text, text) if isinstance(text, str) else text for name, text in everyday.QUERIES.items()}


def is_same(ours: str, theirs: Any) -> bool:
    """DuckDB divides and averages decimals as doubles, where Athena rounds them to their scale."""
    if theirs is None or isinstance(theirs, bool):
        return ours == ("" if theirs is None else str(theirs).lower())
    try:
        last_digit = 10.0 ** -len(ours.partition(".")[2]) if "." in ours else 0
        return ours == str(theirs) or math.isclose(float(ours), float(theirs), rel_tol=1e-9, abs_tol=last_digit)
    except (TypeError, ValueError):
        return False


def check(name: str, ours: list[list[str]], theirs: list[Any]) -> None:
    """Rows that tie in their order may come either way round."""
    unmatched = list(theirs)
    for row in ours:
        same = (it for it in unmatched if all(is_same(*pair) for pair in zip(row or [""], it, strict=True)))
        match = next(same, None)
        assert match is not None, (name, row, unmatched[:1])
        unmatched.remove(match)
    assert not unmatched, (name, unmatched[:1])


@contextlib.contextmanager
def serving(folder: Path, *flags: str) -> Iterator[Engine]:
    with (
        tempfile.TemporaryDirectory() as own,
        Server(Path(own), "--lake", f"{folder},{RESULTS.name}", *flags) as server,
    ):
        crawl = [os.environ["LAKEBINDER_BINARY"], "crawl", str(folder), "--database", "suite"]
        subprocess.run(crawl, env=server.client_environment(), check=True, capture_output=True)
        os.sync()
        yield through(server.client("athena"), "suite")


def print_times(title: str, names: list[str], columns: dict[str, list[float]]) -> None:
    """The last column of the table is the first engine's time over the second's."""
    rows = [*zip(names, *columns.values(), strict=True), ("**All**", *map(sum, columns.values()))]
    lines = [[name, *map(figure, times), f"{times[0] / times[1]:.2f}×"] for name, *times in rows]
    print_table(f"{title}, ms", [["Query", *columns, "Ratio"], *lines])


def compare(title: str, make: Callable[[Path, float], Suite], scale: float, limited_to: str | None = None) -> None:
    """With `limited_to`, the suite also runs under that `--query-memory`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        suite, theirs = make(folder, scale), duck(folder)
        expected = {query: theirs(texts[1]) for query, texts in suite.items()}
        with serving(folder) as ours:
            for query, texts in suite.items():
                check(query, ours(texts[0]), expected[query])
            engines: list[Engine] = [lambda it: ours(suite[it][0]), lambda it: theirs(suite[it][1])]
            own, other = milliseconds(engines, list(suite), is_warm=True)
        print_times(title, list(suite), {"lakebinder": own, "DuckDB": other})
        if limited_to:
            with serving(folder, "--query-memory", limited_to) as limited:
                for query, texts in suite.items():
                    check(query, limited(texts[0]), expected[query])
                (tight,) = milliseconds([limited], [texts[0] for texts in suite.values()], 1, is_warm=True)
            print_times(f"{title} under a limit", list(suite), {f"{limited_to} MiB": tight, "Default": own})


def run_all(divisor: int) -> None:
    compare("TPC-H at scale 1", tpch, 1 / divisor)
    compare("TPC-DS at scale 1", tpcds, 1 / divisor)
    compare("Everyday analytics", everyday_analytics, 1 / divisor)
    compare("TPC-H at scale 10", tpch, 10 / divisor, limited_to="1024")
