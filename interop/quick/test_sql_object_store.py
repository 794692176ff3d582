"""How many requests a query makes to an object store, and what its cache must never serve."""

import io
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.failing_store import FailingStore
from harness.server import Server, client
from support.athena import QUERY, Sql, fails
from support.callers import Caller
from support.s3 import S3_KEYS

PARTITIONS = 100


class Store:
    def __init__(self, server, s3, bucket, proxy):
        self.sql, self.s3, self.bucket, self.proxy = Sql(Caller(server), f"s3://{bucket}"), s3, bucket, proxy

    def put(self, key, numbers):
        pq.write_table(pa.table({"n": numbers}), file := io.BytesIO(), compression="none", use_dictionary=False)
        self.s3.put_object(Bucket=self.bucket, Key=key, Body=file.getvalue())

    def counted(self, text):
        """Its rows, and how many listings and reads of the table `t` it took."""
        paths = []
        self.proxy.fails = lambda _, path: paths.append(path)
        return self.sql(text), sum("prefix=t" in it for it in paths), sum(f"/{self.bucket}/t/" in it for it in paths)


@pytest.fixture
def store(s3_url, tmp_path):
    bucket, s3 = f"b{uuid.uuid4().hex}", client("s3", s3_url)
    s3.create_bucket(Bucket=bucket)
    with FailingStore(s3_url) as proxy:
        server = Server(tmp_path, "--lake", f"s3://{bucket}", "--s3-endpoint", proxy.url)
        server.environment |= S3_KEYS
        with server:
            yield Store(server, s3, bucket, proxy)


def test_small_partitions_take_one_listing_and_one_read_each(store):
    for day in range(PARTITIONS):
        store.put(f"t/day={day}/f", [day] * (day >= 2))
    store.sql("CREATE EXTERNAL TABLE t (n bigint) PARTITIONED BY (day int) STORED AS PARQUET")
    store.sql("MSCK REPAIR TABLE t")
    store.put("t/day=1000/f", [1000])
    total = [[str(sum(range(2, PARTITIONS)))]]

    assert store.counted("SELECT sum(n) FROM t") == (total, 1, PARTITIONS)
    assert store.counted("SELECT sum(n) FROM t") == (total, 1, 0)
    rows, listings, _ = store.counted("SELECT n - day FROM t LIMIT 1")
    assert rows == [["0"]] and listings < 20
    assert len(store.sql(f"SELECT n FROM t LIMIT {PARTITIONS}")) == PARTITIONS - 2
    assert store.sql("SELECT n FROM t WHERE n = 77 LIMIT 1") == [["77"]]


@pytest.mark.parametrize("rows", [10, 400_000])
def test_a_file_that_changed_is_read_again(store, rows):
    store.sql("CREATE EXTERNAL TABLE t (n bigint) STORED AS PARQUET")
    # All have the same size.
    for number in (1, 2, 1):
        store.put("t/f", [number] * rows)
        for _ in range(2):
            assert store.sql("SELECT sum(n), max(n) FROM t WHERE n > 0") == [[str(number * rows), str(number)]]


def test_a_cached_file_takes_the_same_permission(store):
    store.put("t/f", [1])
    store.sql("CREATE EXTERNAL TABLE t (n bigint) STORED AS PARQUET")
    everything = {**QUERY, "Action": "*"}
    denial = {"Effect": "Deny", "Action": "s3:GetObject", "Resource": f"arn:aws:s3:::{store.bucket}/t/*"}
    allowed, denied = (
        store.sql.by(store.sql.caller.user(*it)) for it in (["allowed", everything], ["denied", everything, denial])
    )
    assert allowed("SELECT n FROM t") == [["1"]]
    with fails("PERMISSION_DENIED"):
        denied("SELECT n FROM t")
