"""Compares our answers to generated queries with another engine's. A row is its values with `|` between them."""

import json
import os
import subprocess
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from harness.athena import QueryFailed, Row
from random_queries.queries import DOUBLE, INTEGER, Query
from random_queries.tables import COLUMNS, TABLES, Value, self_contained

Sql = Callable[[str], list[Row]]
ARROW = {"integer": "int32", "bigint": "int64", "double": "double", "varchar": "string", "boolean": "bool"}


def create_tables(sql: Sql, folder: Path) -> None:
    """Under the database's location. `t1` has two files, and `t2` is partitioned."""
    schema = pa.schema([(name, ARROW[kind]) for name, kind in COLUMNS.items()])
    for name, rows in TABLES.items():
        data = pa.Table.from_pylist([dict(zip(COLUMNS, row, strict=True)) for row in rows], schema)
        keys = ["a"] if name == "t2" else []
        pq.write_to_dataset(data, folder / name, keys, max_rows_per_file=4, row_group_size=2)
        (folder / name).mkdir(exist_ok=True)
        listed = ", ".join(
            f"{it} {kind.replace('varchar', 'string')}" for it, kind in COLUMNS.items() if it not in keys
        )
        sql(f"CREATE EXTERNAL TABLE {name} ({listed}) {'PARTITIONED BY (a int)' * len(keys)} STORED AS PARQUET")
    sql("MSCK REPAIR TABLE t2")


def line(row: Iterable[Value]) -> str:
    return "|".join("null" if value is None else str(value).lower() for value in row)


def duckdb_answers(queries: Sequence[Query]) -> list[list[str] | None]:
    texts = [self_contained(it.text).replace(") IGNORE NULLS", " IGNORE NULLS)") for it in queries]
    command = [os.environ["ENGINES_PYTHON"], str(Path(__file__).parents[1] / "engines/duckdb_answers.py")]
    printed = subprocess.run(command, input=json.dumps(texts), stdout=subprocess.PIPE, text=True, check=True).stdout
    return [rows and [line(row) for row in rows] for rows in json.loads(printed)]


def in_order(query: Query, lines: list[str]) -> list[str]:
    rows = [it.split("|") for it in sorted(lines)]
    for position, direction in reversed(query.order):
        read = float if query.kinds[position] in (INTEGER, DOUBLE) else str
        nulls, known = [it for it in rows if it[position] == "null"], [it for it in rows if it[position] != "null"]
        known.sort(key=lambda row: read(row[position]), reverse="DESC" in direction)
        rows = nulls + known if "FIRST" in direction else known + nulls
    return [line(row) for row in rows]


def lakebinder_answer(sql: Sql, query: Query) -> list[str] | str:
    """Sorted, unless the query says how. Or else the error."""
    try:
        lines = [line(row) for row in sql(query.text)]
    except QueryFailed as error:
        return str(error)
    return lines if query.order else sorted(lines)
