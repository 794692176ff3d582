"""Groupings, joins, windows and named queries over enough rows to spill, held to DuckDB's answers."""

import json
import os
import random
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.server import Server
from random_queries.comparison import line
from support.athena import Sql, fails
from support.callers import Caller

ROWS = 300_000
# Each gives up to two numbers, as `x` and `y`, and a text, as `z`.
QUERIES = [
    "SELECT count(*) x, sum(n) y, long_text z FROM t GROUP BY long_text",
    "SELECT max(id) x, few y, short_text || long_text z FROM t GROUP BY few, short_text, long_text",
    "SELECT count(*) x, wide % 1000 y, CAST(flag AS varchar) z FROM t GROUP BY wide, flag, many",
    "SELECT count(DISTINCT many) x, count(DISTINCT long_text) + count(n) y, short_text z FROM t GROUP BY short_text",
    "SELECT sum(n) FILTER (WHERE flag) x, count(DISTINCT n) FILTER (WHERE few > 2) y, long_text z FROM t GROUP BY 3",
    """SELECT sum(n) x, grouping(few, short_text, long_text) y, max(long_text) z FROM t
        GROUP BY ROLLUP (few, short_text, long_text)""",
    "SELECT count(DISTINCT many) x, few y, short_text z FROM t GROUP BY CUBE (few, short_text)",
    "SELECT count(*) x, sum(n) y, short_text z FROM t WHERE id < 0 GROUP BY GROUPING SETS ((), (short_text))",
    "SELECT count(DISTINCT n) + min(n) x, CAST(floor(avg(n)) AS bigint) y, max(short_text) z FROM t GROUP BY long_text",
    "SELECT sum(DISTINCT n) x, count(DISTINCT few) + max(n) y, max(short_text) z FROM t WHERE id + n < -99",
    "SELECT sum(CASE WHEN flag THEN n ELSE few END) x, min(coalesce(n, -99)) y, long_text z FROM t GROUP BY 3",
    "SELECT DISTINCT many x, few y, short_text z FROM t",
    "SELECT a.n x, b.few y, b.long_text z FROM t a JOIN t b ON a.many = b.id",
    """SELECT a.n x, b.n y, b.short_text z FROM t a JOIN t b ON a.long_text = b.long_text AND a.few = b.few
        AND a.id < b.id""",
    "SELECT a.n x, b.n y, b.short_text z FROM t a LEFT JOIN t b ON a.wide = b.wide AND a.id <> b.id AND b.flag",
    """SELECT a.n x, b.n y, a.short_text z FROM t a FULL JOIN (SELECT * FROM t WHERE few = 1) b ON a.many = b.id
        AND a.n > b.n""",
    "SELECT n x, few y, long_text z FROM t a WHERE EXISTS (SELECT 1 FROM t b WHERE b.many = a.id AND b.n > a.n)",
    "SELECT n x, few y, long_text z FROM t a WHERE NOT EXISTS (SELECT 1 FROM t b WHERE b.many = a.id)",
    "SELECT n x, few y, short_text z FROM t WHERE many IN (SELECT id FROM t WHERE few = 3) OR n = 1",
    """SELECT sum(a.n) x, count(*) y, max(b.long_text) z FROM t a JOIN t b ON a.many = b.id
        GROUP BY b.long_text, b.short_text""",
    """SELECT id x, few y, long_text z FROM (SELECT *, row_number() OVER (PARTITION BY many
        ORDER BY long_text DESC, id) r FROM t) u
        WHERE r = 1""",
    """SELECT n - lag(n) OVER w x, sum(n) OVER w y, lead(short_text, 2, 'none') OVER w z FROM t
        WINDOW w AS (PARTITION BY long_text ORDER BY id)""",
    """SELECT rank() OVER w + dense_rank() OVER w x, count(n) OVER w y, short_text z FROM t
        WINDOW w AS (PARTITION BY few, short_text ORDER BY n DESC NULLS FIRST)""",
    """SELECT sum(n) OVER (PARTITION BY many ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING) x,
        count(*) FILTER (WHERE flag) OVER (PARTITION BY many) y, max(short_text) OVER (PARTITION BY many) z FROM t""",
    """WITH s AS (SELECT many, few, sum(n) total, max(long_text) longest FROM t GROUP BY 1, 2)
        SELECT a.total x, b.total y, b.longest z FROM s a JOIN s b ON a.many = b.many WHERE a.few = 1 AND b.few = 2""",
    """WITH s AS (SELECT long_text, count(*) c FROM t GROUP BY 1), u AS (SELECT * FROM s WHERE c > (SELECT min(c)
        FROM s))
        SELECT c x, (SELECT count(*) FROM u) y, long_text z FROM u UNION ALL SELECT c, 0, long_text FROM s""",
]


def summary(query):
    """It changes if values move between rows."""
    return f"""SELECT count(*), count(x), sum(x), count(y), sum(y), sum(x * y % 1009), count(z), min(z), max(z),
        sum(coalesce(x, 3) % 101 * strpos(z, '7')) FROM ({query}) q"""


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """Their folder, and DuckDB's answers."""
    folder, seeded = tmp_path_factory.mktemp("rows"), random.Random(1)

    def column(make):
        return [None if seeded.random() < 0.03 else make() for _ in range(ROWS)]

    columns = {
        "id": range(ROWS),
        "n": column(lambda: seeded.randrange(-50, 1000)),
        "few": column(lambda: seeded.randrange(5)),
        "many": column(lambda: seeded.randrange(ROWS // 3)),
        "wide": column(lambda: seeded.randrange(-(2**17), 2**17) * (2**45 + 1)),
        "flag": column(lambda: seeded.random() < 0.5),
        "short_text": column(lambda: "é7" * seeded.randrange(3) + "abcdefghijklmn"[: seeded.randrange(15)]),
        "long_text": column(lambda: f"{'a common start ' * 6}{seeded.randrange(ROWS // 2)}"),
    }
    (folder / "t").mkdir()
    pq.write_table(pa.table(columns), folder / "t/data", row_group_size=70_000)
    texts = [f"WITH t AS (FROM read_parquet('{folder}/t/data')) {summary(it)}" for it in QUERIES]
    command = [os.environ["ENGINES_PYTHON"], Path(__file__).parents[1] / "engines/duckdb_answers.py"]
    printed = subprocess.run(command, input=json.dumps(texts), capture_output=True, text=True, check=True).stdout
    return folder, [line(answer) for (answer,) in json.loads(printed)]


@pytest.mark.parametrize("memory", ["2048", "64"])
def test_duckdb_gives_the_same_rows(rows, memory, tmp_path):
    folder, answers = rows
    with Server(tmp_path, "--lake", str(folder), "--query-memory", memory) as server:
        sql = Sql(Caller(server), folder)
        sql("""CREATE EXTERNAL TABLE t (id bigint, n bigint, few bigint, many bigint, wide bigint, flag boolean,
            short_text string, long_text string) STORED AS PARQUET""")
        assert [it for it, answer in zip(QUERIES, answers, strict=True) if line(sql(summary(it))[0]) != answer] == []


@pytest.mark.parametrize("new_store", ["sqlite"], indirect=True)
def test_a_named_query_fails_only_on_rows_that_a_use_of_it_reads(sql):
    named = "WITH s AS (SELECT k, 6 / sum(v) q FROM (VALUES (1, 2), (2, 3), (3, 0)) t(k, v) GROUP BY k)"
    assert sql(f"{named} SELECT a.q, b.q FROM s a, s b WHERE a.k = 1 AND b.k = 2") == [["3", "2"]]
    assert sql(f"{named} SELECT a.q, (SELECT count(*) FROM s) FROM s a WHERE a.k = 1") == [["3", "3"]]
    with fails("DIVISION_BY_ZERO"):
        sql(f"{named} SELECT a.q, b.q FROM s a, s b WHERE a.k = 1")


@pytest.mark.parametrize("new_store", ["sqlite"], indirect=True)
def test_filters_zeros_and_bytes_in_groups_and_windows(sql):
    rows = "(VALUES (1, 2, true), (2, 0, false), (3, 0, NULL)) t(i, x, b)"
    assert sql.lines(f"SELECT i / 3, sum(6 / x) FILTER (WHERE b) FROM {rows} GROUP BY 1") == ["0|3", "1|NULL"]
    latest = "max(x) FILTER (WHERE b) OVER (ORDER BY i ROWS 1 PRECEDING)"
    assert sql.column(f"SELECT {latest} FROM {rows} ORDER BY i") == ["2", "2", None]
    assert sql("SELECT sum(x) OVER (ORDER BY i) FROM (VALUES (1, -0e0)) t(i, x)") == [["0.0"]]
    assert sql.lines("SELECT cume_dist() OVER (ORDER BY x) FROM (VALUES x'01', x'02') t(x)") == ["0.5", "1.0"]
