"""Seeded random joins and filters. SQLite has none of our ways to order joins and to leave rows unread."""

import contextlib
import random
import sqlite3

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def load(sql, oracle, name, data, **options):
    (sql.folder / name).mkdir()
    pq.write_table(data, sql.folder / name / "f", **options)
    kinds = {pa.int32(): "int", pa.int64(): "bigint", pa.float64(): "double", pa.string(): "string"}
    listed = ", ".join(f"{field.name} {kinds[field.type]}" for field in data.schema)
    sql(f"CREATE EXTERNAL TABLE {name} ({listed}) STORED AS PARQUET")
    oracle.execute(f"CREATE TABLE {name} ({', '.join(data.column_names)})")
    places = ", ".join("?" * data.num_columns)
    oracle.executemany(f"INSERT INTO {name} VALUES ({places})", [tuple(row.values()) for row in data.to_pylist()])


def check(sql, oracle, text):
    own = text.replace("IS NOT DISTINCT FROM", "IS")
    expected = ["|".join("NULL" if it is None else str(it) for it in row) for row in oracle.execute(own)]
    assert sql.lines(text) == sorted(expected), text
    return expected


@pytest.fixture
def oracle():
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        yield connection


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"data_page_version": "2.0", "compression": "zstd", "data_page_size": 500, "write_batch_size": 333},
        {"version": "1.0", "row_group_size": 9001, "data_page_size": 2000},
        {"dictionary_pagesize_limit": 5000},
        {"use_dictionary": ["few", "word"]},
    ],
    ids=["usual", "second_pages", "first_version", "falling_back", "mixed"],
)
def test_filters_on_parquet_however_it_is_encoded(sql, oracle, options):
    choose, count = random.Random(1), 30_000
    columns = {
        "id": pa.array(range(count), pa.int64()),
        "few": pa.array([choose.choice([None, 1, 2, 3, 4, 5]) for _ in range(count)], pa.int32()),
        "runs": pa.array([None if n // 9000 == 1 else n // 700 for n in range(count)], pa.int64()),
        "same": pa.array([7] * count, pa.int32()),
        "absent": pa.array([None] * count, pa.int32()),
        "share": [choose.randrange(2000) / 4 for _ in range(count)],
        "word": [choose.choice([None, "", f"a long word, number {choose.randrange(300)}"]) for _ in range(count)],
    }
    schema = pa.table(columns).schema
    load(sql, oracle, "t", pa.table(columns, schema.set(0, schema[0].with_nullable(False))), **options)
    for test in (
        "id % 101 = 0",
        "id > 29900",
        "few IS NULL AND runs = 40",
        "runs IS NULL AND share < 3 AND absent IS NULL",
        "(few IS NULL OR few > 4) AND word LIKE '%r 29_' AND same = 7",
        "word = '' AND few NOT IN (1, 2) AND id BETWEEN 8000 AND 8400",
        "id IN (SELECT id + 1 FROM t WHERE share = 0.25)",
    ):
        assert check(sql, oracle, f"SELECT * FROM t WHERE {test}")


SAME = ["=", "=", "=", "IS NOT DISTINCT FROM"]


def joins(choose):
    tables = choose.choices(["small", "middle", "large"], k=choose.randrange(2, 5))

    def column(among=None):
        return f"t{choose.randrange(among or len(tables))}.{choose.choice('ab')}"

    source = f"{tables[0]} t0"
    for at, table in enumerate(tables[1:], 1):
        table = choose.choice([table, table, f"(SELECT a, max(b) AS b FROM {table} GROUP BY a)"])
        more = choose.choice(
            ["", "", f" AND t{at}.b < {column(at)}", f" AND t{at}.b = {column(at)}", f" AND t{at}.b > 9"]
        )
        kind = choose.choice(["", "", "", "LEFT", "LEFT", "RIGHT", "FULL"])
        source += f" {kind} JOIN {table} t{at} ON t{at}.a {choose.choice(SAME)} {column(at)}{more}"
    inner, negation = f"FROM {choose.choice(['small', 'large'])} s WHERE", choose.choice(["", "NOT"])
    counted, relation = choose.choice(["*", "DISTINCT b"]), choose.choice("=<")
    tests = [
        f"{column()} < {choose.randrange(40)}",
        f"{column()} IS {negation} NULL",
        f"{column()} {choose.choice(['<>', *SAME])} {column()}",
        f"{column()} {negation} IN (SELECT a {inner} b < {choose.randrange(20)})",
        f"{negation} EXISTS (SELECT 1 {inner} s.a = {column()} AND s.b <> {column()})",
        f"{column()} >= (SELECT count({counted}) {inner} s.a {relation} {column()})",
    ]
    where = " AND ".join(choose.sample(tests, choose.randrange(3))) or "true"
    listed = f"{column()}, count(*), sum({column()}), count(DISTINCT {column()})"
    return f"SELECT {listed} FROM {source} WHERE {where} GROUP BY 1"


def test_joins_and_subqueries(sql, oracle):
    choose, values = random.Random(2), [None, *range(-3, 40)]
    for name, count in [("small", 8), ("middle", 40), ("large", 150)]:
        data = pa.table({column: pa.array(choose.choices(values, k=count), pa.int64()) for column in "ab"})
        load(sql, oracle, name, data, row_group_size=50)
    assert sum(bool(check(sql, oracle, joins(choose))) for _ in range(120)) > 60
