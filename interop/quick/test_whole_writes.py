"""INSERT, CTAS and compaction beside a reader that counts, with kills and a failing store."""

import contextlib
import itertools
import random
import signal
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.exceptions import BotoCoreError, ClientError

from harness.athena import QueryFailed, wait
from harness.failing_store import FailingStore
from harness.process import wait_until
from harness.server import Server, client
from support.athena import Sql, fails
from support.callers import Caller
from support.files import files_in, write
from support.s3 import S3_KEYS

PARTITIONS, ROWS = 12, 600
SOURCE = f"SELECT CAST(x AS bigint) AS id, x % {PARTITIONS} AS p FROM UNNEST(sequence(1, {ROWS})) u(x)"
CTAS = f"CREATE TABLE t WITH (partitioned_by = ARRAY['p'], external_location = '{{}}/t') AS {SOURCE}"
INSERT = f"INSERT INTO t {SOURCE}"


class Lake:
    def __init__(self, server, location, files, store=None):
        self.server, self.files, self.store = server, files, store
        self.sql = Sql(Caller(server), location)

    def count(self):
        ((count, total),) = self.sql("SELECT count(*), sum(id) FROM t")
        assert int(total or 0) * 2 == int(count) * (ROWS + 1), "the rows are not those of whole commits"
        return int(count)

    def data_files(self):
        return [it for it in self.files() if "_compacted" not in it]

    def kill_after(self, has_begun, pause):
        wait_until(has_begun, "a new file", pause=0.001)
        time.sleep(pause)
        self.server.stop(signal.SIGKILL)
        self.server.start()

    def kill_during(self, text, pause):
        """Returns whether it succeeded even so."""
        before = set(self.files())
        query = self.sql.athena.start_query_execution(QueryString=text, **self.sql.request)["QueryExecutionId"]
        self.kill_after(lambda: set(self.files()) - before, pause)
        return wait(self.sql.athena, query)["Status"]["State"] == "SUCCEEDED"

    @contextlib.contextmanager
    def outage_after(self, writes):
        """Reads go on, so that what was written could be seen."""
        seen = itertools.count()
        self.store.fails = lambda method, _: method not in ("GET", "HEAD") and next(seen) >= writes
        yield
        self.store.fails = lambda *_: False

    @contextlib.contextmanager
    def counting(self):
        """Yields the counts that succeeded."""
        counts, stop = [], threading.Event()

        def read():
            while not stop.is_set():
                with contextlib.suppress(QueryFailed, BotoCoreError, ClientError):
                    counts.append(self.count())
                time.sleep(0.01)

        with ThreadPoolExecutor(1) as pool:
            reader = pool.submit(read)
            try:
                yield counts
                wait_until(lambda: counts or reader.done(), "a count")
            finally:
                stop.set()
                reader.result()

    def compact(self, *flags):
        return self.sql.caller.command("compact", f"{self.sql.database}.t", *flags)


@pytest.fixture(params=["folders", "MinIO"])
def lake(request, tmp_path):
    if request.param == "folders":
        (tmp_path / "lake").mkdir()
        with Server(tmp_path / "server", "--lake", str(tmp_path / "lake")) as server:

            def files():
                with contextlib.suppress(FileNotFoundError):
                    return files_in(tmp_path / "lake")
                return files()

            yield Lake(server, tmp_path / "lake", files)
        return
    bucket, s3 = f"b{uuid.uuid4().hex}", client("s3", request.getfixturevalue("s3_url"))
    s3.create_bucket(Bucket=bucket)
    with FailingStore(s3.meta.endpoint_url) as store:
        server = Server(tmp_path / "server", "--lake", f"s3://{bucket}", "--s3-endpoint", store.url)
        server.environment |= S3_KEYS

        def keys():
            return [it["Key"] for it in s3.list_objects_v2(Bucket=bucket).get("Contents", [])]

        with server:
            yield Lake(server, f"s3://{bucket}", keys, store)


def test_killed_writes_are_whole_or_absent_and_can_be_run_again(lake):
    seeded, ctas = random.Random(1), CTAS.format(lake.sql.folder)
    with lake.counting() as counts:
        if not lake.kill_during(ctas, 0):
            lake.sql(ctas)
        outcomes = [lake.kill_during(INSERT, seeded.random() / 20 * turn) for turn in range(4)]
        # On a busy machine, all those kills can come after the commit.
        while all(outcomes):
            outcomes.append(lake.kill_during(INSERT, 0))
            assert len(outcomes) < 50, "no kill came before a commit"
        for _ in range(outcomes.count(False)):
            lake.sql(INSERT)
    total = (1 + len(outcomes)) * ROWS
    assert lake.count() == total
    assert counts == sorted(counts) and set(counts) <= set(range(ROWS, total + 1, ROWS))
    read = len(lake.sql('SELECT DISTINCT "$path" FROM t'))
    wait_until(lambda: len(lake.files()) == read, "the removal of what failed queries wrote")


@pytest.mark.parametrize("lake", ["MinIO"], indirect=True)
def test_what_an_outage_cut_short_is_never_read_and_goes_afterwards(lake):
    ctas = CTAS.format(lake.sql.folder)
    with lake.outage_after(5), pytest.raises(QueryFailed, match="reduce your request rate"):
        lake.sql(ctas)
    lake.sql(ctas)
    assert lake.count() == ROWS
    # Or those deletions could use up the writes that the next outage lets through.
    wait_until(lambda: len(lake.files()) == PARTITIONS, "the removal of what the failed CTAS wrote")
    with lake.counting() as counts, lake.outage_after(5):
        before = set(lake.files())
        with pytest.raises(QueryFailed, match="reduce your request rate"):
            lake.sql(INSERT)
        assert set(lake.files()) - before and lake.count() == ROWS
    lake.sql(INSERT)
    assert set(counts) == {ROWS} and lake.count() == 2 * ROWS
    wait_until(lambda: len(lake.files()) == 2 * PARTITIONS, "the removal of what failed queries wrote")


@pytest.mark.parametrize("lake", ["folders"], indirect=True)
def test_a_folder_that_cannot_be_made_leaves_no_row(lake):
    lake.sql("CREATE EXTERNAL TABLE t (id bigint) PARTITIONED BY (p int) STORED AS PARQUET")
    write(lake.sql.folder / "t/p=7", "in the way")
    with pytest.raises(QueryFailed):
        lake.sql(INSERT)
    (lake.sql.folder / "t/p=7").unlink()
    lake.sql("MSCK REPAIR TABLE t")
    assert lake.count() == 0
    lake.sql(INSERT)
    assert lake.count() == ROWS


@pytest.mark.parametrize("flags", [[], ["--delete-old"]], ids=["keeping", "deleting"])
def test_compaction_never_changes_a_count(lake, flags):
    lake.sql(CTAS.format(lake.sql.folder))
    lake.sql(INSERT)
    with lake.counting() as counts, ThreadPoolExecutor(1) as pool:
        before = set(lake.data_files())
        # While merged files are staged, and then while they are copied home.
        for has_begun in (lambda: len(lake.files()) > len(before), lambda: set(lake.data_files()) - before):
            running = pool.submit(lake.compact, *flags)
            lake.kill_after(has_begun, 0)
            running.result()
        if lake.store:
            with lake.outage_after(3):
                time.sleep(4)
        wait_until(lambda: lake.compact(*flags).returncode == 0, "the compaction", pause=0.5)
        wait_until(lambda: len(lake.data_files()) == PARTITIONS, "the compaction's end")
    assert set(counts) == {2 * ROWS} == {lake.count()}
    wait_until(lambda: "_compacted" not in str(lake.sql('SELECT "$path" FROM t')), "the swap back")
    assert lake.compact("--delete-old").returncode == 0
    wait_until(lambda: len(lake.files()) == PARTITIONS, "the removal of old files")


@pytest.mark.parametrize("lake", ["MinIO"], indirect=True)
@pytest.mark.parametrize("kind", ["PARQUET", "ORC", "JSON", "AVRO", "TEXTFILE"])
def test_a_listed_file_that_has_vanished_is_an_error(lake, kind, s3_url):
    lake.sql(f"CREATE TABLE t WITH (format = '{kind}') AS SELECT 1 AS id")
    lake.sql("INSERT INTO t VALUES 2")
    bucket, key = lake.sql.folder.removeprefix("s3://"), lake.files()[0]

    def delete_it(_, path):
        if path.partition("?")[0].endswith(key):
            client("s3", s3_url).delete_object(Bucket=bucket, Key=key)

    lake.store.fails = delete_it
    with fails("HIVE_BAD_DATA", f"{key}: The specified key does not exist"):
        lake.sql("SELECT sum(id) FROM t")
