"""Joins that do not fit in memory give every row, or fail."""

import pyarrow as pa

from harness.server import Server
from support.athena import Sql, fails
from support.callers import Caller
from support.files import write

ROWS = 300_000


def test_a_join_without_keys_never_loses_rows_and_not_in_spills(tmp_path):
    folder = tmp_path / "lake"
    write(folder / "t/f", {"n": pa.array(range(ROWS)), "s": [f"{n * 7919 % ROWS:0250}" for n in range(ROWS)]})
    with Server(tmp_path / "server", "--lake", str(folder), "--query-memory", "64") as server:
        sql = Sql(Caller(server), folder)
        sql("CREATE EXTERNAL TABLE t (n bigint, s string) STORED AS PARQUET")
        # These three rows are taken to be more than the table has, so the table is what is held in memory.
        thrice = " UNION ALL ".join(["SELECT * FROM t"] * 3)
        few = f"(SELECT s FROM ({thrice}) WHERE n + 0 < 1 OR n + 0 < 0 OR n + 0 < -1)"
        with fails("EXCEEDED_MEMORY_LIMIT"):
            sql(f"SELECT count(*) FROM t a LEFT JOIN {few} b ON a.s < b.s")
        assert sql("SELECT count(*) FROM t WHERE s NOT IN (SELECT s FROM t WHERE n > 0)") == [["1"]]
