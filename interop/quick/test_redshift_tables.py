"""Native tables: their transactions, and what becomes of their files."""

import contextlib
import signal
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.process import wait_until
from support.backups import back_up, restore, server_on
from support.callers import Caller
from support.errors import refused
from support.files import files_in
from support.iceberg import Lakehouse
from support.redshift import Session, fails, redshift_server, with_port


@pytest.fixture
def root(new_store, tmp_path):
    (tmp_path / "lake").mkdir()
    with redshift_server(tmp_path / "server", "--lake", str(tmp_path / "lake"), store=new_store()) as server:
        yield Caller(server)


def test_a_transaction_commits_whole_or_not_at_all(root, tmp_path):
    run, other = Session.of(root), Session.of(root)
    run("CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b (n int)")
    both, kept = "SELECT 'a', n FROM a UNION ALL SELECT 'b', n FROM b", files_in(tmp_path / "lake")
    move = "BEGIN; INSERT INTO b SELECT * FROM a; DELETE FROM a; CREATE TABLE c AS SELECT 5 AS n"
    run("BEGIN; CREATE TABLE c AS SELECT 5 AS n; CREATE TEMP TABLE d AS SELECT 6 AS n; ROLLBACK")
    wait_until(lambda: files_in(tmp_path / "lake") == kept, "the removal of what was rolled back")

    for end in (lambda: run("ROLLBACK"), run.connection.close):
        run(move)
        assert (run(both), other(both)) == (["b|1"], ["a|1"])
        end()
    other(move)
    root.server.stop(signal.SIGKILL)
    root.server.start()
    run = Session.of(root)
    assert run(both) == ["a|1"] and run.outcome("SELECT * FROM c") == "ERROR 42P01"
    run(f"{move}; COMMIT")
    root.server.stop(signal.SIGKILL)
    root.server.start()
    run = Session.of(root)
    assert run(both) == ["b|1"] and run("SELECT * FROM c") == ["5"]
    assert root.glue.get_databases()["DatabaseList"] == []


def test_writers_wait_for_one_another_and_lose_nothing(root):
    run, other = Session.of(root), Session.of(root)
    run("CREATE TABLE counter AS SELECT 0 AS n; CREATE TABLE log (n int)")

    def add(_):
        Session.of(root)("UPDATE counter SET n = n + 1; INSERT INTO log SELECT n FROM counter")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(8)))
        assert run("SELECT n FROM log ORDER BY 1") == [str(n) for n in range(1, 9)]

        run("BEGIN; DELETE FROM counter")
        other("BEGIN; DELETE FROM log")
        outcomes = [pool.submit(run.outcome, "DELETE FROM log"), pool.submit(other.outcome, "DELETE FROM counter")]
        assert [it.result() for it in outcomes].count("ERROR 40P01") == 1
    run("ROLLBACK")
    other("ROLLBACK")

    run("ALTER TABLE log ADD COLUMN note int")
    run("BEGIN; CREATE VIEW notes AS SELECT note FROM log")
    other("ALTER TABLE log DROP COLUMN note")
    assert run.outcome("COMMIT") == "ERROR 40001"

    run("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT * FROM counter")
    other("UPDATE counter SET n = 100")
    assert run("SELECT * FROM counter") == ["8"]
    with fails("40001"):
        run("INSERT INTO log SELECT n FROM counter; COMMIT")


def test_two_nodes_never_overwrite_each_other(postgres, s3_url, tmp_path):
    store = postgres.new_database()
    lake = Lakehouse(tmp_path, s3_url, store)
    with_port(lake.server)
    flags = lake.server.command[6:-2]
    second = redshift_server(tmp_path / "second", *flags, store=store)
    second.environment = lake.server.environment
    with lake, second:
        here, there = Session.of(Caller(lake.server)), Session.of(Caller(second))
        here("CREATE TABLE t AS SELECT 1 AS n")
        here("BEGIN; UPDATE t SET n = n + 10")
        there("UPDATE t SET n = n + 100")
        with fails("40001"):
            here("COMMIT")
        assert here("SELECT * FROM t") == ["101"]
        here("BEGIN; CREATE TABLE same (a int)")
        there("CREATE TABLE same (b int)")
        with fails("42P07"):
            here("COMMIT")
        keys = [it["Key"] for it in lake.s3.list_objects_v2(Bucket=lake.bucket)["Contents"]]
        assert any(it.startswith("_redshift/") and it.endswith(".parquet") for it in keys)


def test_embedded_tables_are_private_and_in_a_backup(tmp_path):
    with with_port(server_on(tmp_path / "old", None)) as server:
        root = Caller(server)
        root.user("ana")
        Session.of(
            root
        )("""CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 'kept' AS a; CREATE VIEW s.v AS SELECT * FROM s.t;
            GRANT SELECT ON s.v TO "IAM:ana" """)
        Session.of(root)("VACUUM s.t")
        assert root.s3.list_buckets()["Buckets"] == []
        with refused("AccessDenied", status=403):
            root.s3.list_objects_v2(Bucket="lakebinder-native-tables")
        back_up(root, tmp_path / "archive")
    server = with_port(server_on(tmp_path / "new", None))
    restore(tmp_path / "archive", server)
    with server:
        run = Session.of(Caller(server))
        assert run("SELECT a, has_table_privilege('IAM:ana', 's.v', 'select') FROM s.v") == ["kept|t"]
        run("INSERT INTO s.t VALUES ('more'); CREATE TABLE later AS SELECT * FROM s.t")
        assert run.lines("SELECT * FROM later") == ["kept", "more"]


def test_replaced_files_and_old_results_go_after_days_and_no_row_with_them(tmp_path):
    server = redshift_server(tmp_path)

    def files(suffix):
        return {it for it in (server.data / "buckets").rglob(f"*{suffix}") if "lakebinder-native-tables" in it.parts}

    with server:
        run = Session.of(Caller(server))
        run("CREATE TABLE t AS SELECT 1 AS n; INSERT INTO t VALUES (2); TRUNCATE t")
        replaced = files(".parquet")
        run("INSERT INTO t VALUES (3), (4); DELETE FROM t WHERE n = 3; CREATE TABLE quiet AS SELECT 5 AS n")
        Caller(server).redshift_data.execute_statement(Sql="SELECT 1", ClusterIdentifier="any")
        wait_until(lambda: files("0-0.json"), "the result")
    library = subprocess.check_output(["faketime", "-m", "now", "printenv", "LD_PRELOAD"], text=True).strip()
    clock = {"LD_PRELOAD": library, "NO_FAKE_STAT": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    for hours, is_gone in [(26, False), (52, True)]:
        server.environment |= clock | {"FAKETIME": f"+{hours}h"}
        with server:
            wait_until(lambda hours=hours: not files("0-0.json") and not is_due(server, hours), "the sweep")
            assert len(replaced) == 2 and files(".parquet") & replaced == (set() if is_gone else replaced)
            assert Session.of(Caller(server))("SELECT * FROM t, quiet") == ["4|5"]


def is_due(server, hours):
    with contextlib.closing(sqlite3.connect(f"file:{server.data}/catalog.sqlite?mode=ro", uri=True)) as store:
        due = store.execute("SELECT min(due_at) FROM tasks WHERE kind = 'native_folder'").fetchone()[0]
    return due is not None and due < (time.time() + (hours + 1) * 3600) * 1000
