"""`lakebinder reset`, and a server's first minutes."""

import os
import subprocess

import pytest
from hive_metastore.ttypes import Database

from harness.process import free_port, wait_until
from harness.server import Server
from support.athena import CSV, ENDLESS_QUERY, Sql
from support.callers import Caller
from support.errors import denied, refused
from support.hive import connect
from support.iam import ALLOW_ALL
from support.s3 import Bucket


def children(server):
    return subprocess.run(["pgrep", "-P", str(server.process.pid)], capture_output=True).stdout.split()


def test_a_reset_leaves_nothing_of_what_was_there(tmp_path):
    (tmp_path / "lake").mkdir()
    (tmp_path / "lake/kept").touch()
    hive_port = free_port()
    flags = ["--ephemeral", "--lake", str(tmp_path / "lake"), "--hms-listen", f"127.0.0.1:{hive_port}"]
    with Server(tmp_path / "tmp", *flags) as server:
        root, earlier, files = Caller(server), None, []
        for content in (b"1\n", b"2\n", b"3\n", b"4\n"):
            bucket = Bucket(root, "lake")
            assert root.s3.list_buckets()["Buckets"] == root.athena.list_query_executions()["QueryExecutionIds"] == []
            assert [it["Name"] for it in root.glue.get_databases()["DatabaseList"]] == ["default"]
            bucket.create_bucket()
            bucket.put("t/a", content)
            connect(hive_port).create_database(Database("db"))
            sql = Sql(root, database="db")
            sql(f"CREATE EXTERNAL TABLE t (n int) {CSV} LOCATION 's3://lake/t'")
            role = root.role("analyst", ALLOW_ALL)
            assert sql.by(role).column("SELECT n FROM t") == [content.decode().strip()]
            if earlier:
                with pytest.raises(root.glue.exceptions.ClientError, match="security token"):
                    earlier.glue.get_databases()
            assert "only the first account's root" in role.command("reset").stderr
            earlier = role
            root.athena.start_query_execution(QueryString=ENDLESS_QUERY)
            done = root.command("reset")
            assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
            wait_until(lambda: not children(server), "the query's process to end")
            wait_until(lambda: len(list(tmp_path.glob("tmp/*/store-*"))) == 1, "the old store to go")
            files.append(len(os.listdir(f"/proc/{server.process.pid}/fd")))
        wait_until(lambda: len(os.listdir(f"/proc/{server.process.pid}/fd")) <= files[0] + 8, "old files to close")
        assert server.stop() == 0 and os.listdir(tmp_path / "tmp") == ["log"] and (tmp_path / "lake/kept").exists()


def test_a_server_that_keeps_its_data_is_not_reset(root):
    root.glue.create_database(DatabaseInput={"Name": "kept"})
    done = root.command("reset")
    assert done.returncode == 1 and "--ephemeral" in done.stderr
    assert root.glue.get_database(Name="kept")


def test_an_unknown_account_is_told_of_the_flag(root):
    moto = "123456789012"
    for call in (
        lambda: root.glue.get_databases(CatalogId=moto),
        lambda: root.glue.get_table(CatalogId=moto, DatabaseName="db", Name="t"),
        lambda: root.glue.create_database(CatalogId=moto, DatabaseInput={"Name": "db"}),
        lambda: root.glue.create_crawler(
            Name="c",
            Role=f"arn:aws:iam::{moto}:role/r",
            DatabaseName="db",
            Targets={"S3Targets": [{"Path": "s3://lake"}]},
        ),
    ):
        with denied(f"--account-id {moto}"):
            call()
    with refused("AccessDenied", "--account-id", 403):
        root.assume(f"arn:aws:iam::{moto}:role/r")
    with refused("AccessDeniedException", "--account-id", 403):
        root.lakeformation.get_data_lake_settings(CatalogId=moto)


def test_a_crawl_says_a_repeated_warning_once(crawler_server, tmp_path):
    for table in "abc":
        (tmp_path / table).mkdir()
        for number in range(3):
            (tmp_path / table / f"{number}.csv").write_text(f'{table}1,{table}2\n1,"two\nlines"\n2,x\n')
    done = Caller(crawler_server).command(
        "crawl", *(str(tmp_path / it) for it in "abc"), "--database", "d", "--dry-run"
    )
    (warning,) = [it for it in done.stdout.splitlines() if "line break" in it]
    assert "d.a, d.b, d.c" in warning
