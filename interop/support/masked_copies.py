"""Compares random queries under random filters with the same queries on a copy that shows only what those allow."""

import contextlib
import io
import random
import sqlite3

import pyarrow as pa
import pyarrow.parquet as pq

from harness.athena import QueryFailed
from support.athena import QUERY

COLUMNS = ["a", "b", "s", "k"]


def reader(owner, name, *filters, of="customers", statement=QUERY):
    """A role with a grant for each filter, which is its rows and its columns."""
    role = owner.caller.role(name, statement)
    for number, (rows, columns) in enumerate(filters):
        owner.caller.grant(role, owner.caller.filter(owner.database, of, f"{name}{number}", rows, columns), "SELECT")
    return owner.by(role)


def constant(choose, column):
    return repr(choose.choice("pqrs")) if column == "s" else choose.randrange(6)


def row_filter(choose, depth=2):
    """In the part of SQL that Lake Formation and SQLite share."""
    if depth and choose.random() < 0.5:
        left, right = row_filter(choose, depth - 1), row_filter(choose, depth - 1)
        return choose.choice([f"({left} AND {right})", f"({left} OR {right})", f"NOT ({left})"])
    column = choose.choice(COLUMNS)
    one, other = sorted(constant(choose, column) for _ in range(2))
    comparison = f"{choose.choice(['=', '<>', '<', '>='])} {one}"
    tests = [comparison, comparison, f"IN ({one}, {other})", f"BETWEEN {one} AND {other}"]
    tests += ["IS NULL", "IS NOT NULL"] * (column != "k")
    return f"{column} {choose.choice(tests)}"


def query(choose):
    x, y = choose.sample(["a", "b", "k"], 2)
    test, other = row_filter(choose), row_filter(choose, 1)
    # Some fail on one value, and must then fail for the copy too.
    where = choose.choice([test, test, f"10 / ({x} - 5) < 0", f"coalesce({x}, -1) < {y}", "s LIKE 'q%'"])
    return choose.choice(
        [
            f"SELECT * FROM T WHERE {where}",
            f"SELECT count(*), count({x}), min({x}), max(s), sum({y}) FROM T",
            f"SELECT {x}, count(DISTINCT s), max({y}) FROM T WHERE {where} GROUP BY ROLLUP ({x})",
            f"SELECT l.{x}, r.s FROM T l LEFT JOIN (SELECT * FROM T WHERE {other}) r ON l.{x} = r.{y} AND l.s < r.s",
            f"SELECT s, {x} FROM T WHERE {x} NOT IN (SELECT {y} FROM T WHERE {test})",
            f"SELECT s, {x} FROM T o WHERE EXISTS (SELECT 1 FROM T WHERE {y} = o.{x} AND s <> o.s)",
            f"SELECT {x}, rank() OVER (PARTITION BY s ORDER BY {y} DESC) FROM T WHERE {where}",
            f"SELECT {x} FROM T WHERE {test} EXCEPT SELECT {y} FROM T WHERE {other}",
            f"SELECT {x}, s FROM T ORDER BY {x} DESC, s LIMIT 3",
        ]
    )


def masked(rows, filters):
    """SQLite says which rows each filter covers."""
    with contextlib.closing(sqlite3.connect(":memory:")) as oracle:
        oracle.execute("CREATE TABLE t (a, b, s, k)")
        oracle.executemany("INSERT INTO t VALUES (:a, :b, :s, :k)", rows)

        def any_of(column=None):
            return " OR ".join(f"({test or 1})" for test, listed in filters if column in (None, *listed)) or "0"

        cells = ", ".join(f"CASE WHEN {any_of(column)} THEN {column} END" for column in COLUMNS)
        return [dict(zip(COLUMNS, it, strict=True)) for it in oracle.execute(f"SELECT {cells} FROM t WHERE {any_of()}")]


def parquet(rows, **options):
    content = io.BytesIO()
    pq.write_table(rows, content, **options)
    return content.getvalue()


def through_athena(who, text):
    try:
        return who.lines(text)
    except QueryFailed as error:
        assert str(error).startswith("DIVISION_BY_ZERO"), text
        return "fails"


def compare_with_masked_copies(owner, kind, put, outcome=through_athena, prefix="", statement=QUERY):
    choose = random.Random(kind)
    schema = pa.schema({"a": pa.int32(), "b": pa.int32(), "s": pa.string(), "k": pa.int32()})
    numbers = [None, *range(6)]
    rows = [
        {"a": choose.choice(numbers), "b": choose.choice(numbers), "s": choose.choice([None, *"pqrs"]), "k": n % 6}
        for n in range(90)
    ]
    for key in range(6):
        own = pa.Table.from_pylist(rows[key::6], schema).drop_columns("k").sort_by("a")
        # Small row groups, so that statistics decide much.
        put(f"t/k={key}/f", parquet(own, row_group_size=2))
    owner("CREATE EXTERNAL TABLE t (a int, b int, s string) PARTITIONED BY (k int) STORED AS PARQUET")
    owner("MSCK REPAIR TABLE t")
    if kind == "text":
        owner("CREATE TABLE texts WITH (format = 'TEXTFILE', partitioned_by = ARRAY['k']) AS SELECT * FROM t")
    name = "texts" if kind == "text" else "t"
    owner("CREATE EXTERNAL TABLE copy (a int, b int, s string, k int) STORED AS PARQUET")

    differing = 0
    for number in range(12):
        filters = [(row_filter(choose), COLUMNS)]
        for _ in range(choose.randrange(3)):
            filters.append((choose.choice([None, row_filter(choose)]), [*choose.sample(COLUMNS[:3], 2), "k"]))
        who = reader(owner, f"r{number}", *filters, of=name, statement=statement)
        put("copy/f", parquet(pa.Table.from_pylist(masked(rows, filters), schema), write_statistics=False))
        for text in (query(choose) for _ in range(9)):
            on_table, on_copy = (text.replace("FROM T", f"FROM {prefix}{it}") for it in (name, "copy"))
            found = outcome(who, on_table)
            assert found == outcome(owner, on_copy), (filters, text)
            differing += found != outcome(owner, on_table)
    assert differing > 30
