"""Between two servers of our own. `against_hive` has the real Hive Metastore and moto."""

import os
import signal
import subprocess

import pytest

from harness.process import free_port, wait_until
from harness.server import Server
from support.audit import catalog_changes
from support.callers import Caller
from support.glue import all_pages, make_table, names, table_input, values
from support.sample_catalog import populate_glue
from support.sync import contents, sync


@pytest.fixture
def target(tmp_path):
    with Server(tmp_path / "target") as server:
        yield Caller(server)


@pytest.mark.parametrize("protocol", ["glue", "thrift"])
def test_everything_is_copied_and_a_second_run_changes_nothing(metastore, target, protocol):
    populate_glue(metastore.glue)
    source = metastore.uri if protocol == "thrift" else metastore.server.url
    assert "Not done" in sync(source, target, "--dry-run") and contents(target.glue) == {}
    sync(source, target, "--include", "shop")
    assert contents(target.glue) == {"shop": contents(metastore.glue)["shop"]}
    before = catalog_changes(target.server)
    assert sync(source, target, "--include", "shop") == "Nothing to change.\n"
    assert catalog_changes(target.server) == before


def test_changes_follow_and_deletes_only_when_asked(root, target):
    at, source = populate_glue(root.glue), root.server.url
    sync(source, target)
    make_table(target.glue, "shop", name="local")
    root.glue.delete_partition(**at, PartitionValues=["0"])
    root.glue.delete_user_defined_function(DatabaseName="shop", FunctionName="f")
    root.glue.update_table(DatabaseName="shop", TableInput=table_input(day="int") | {"Description": "newer"})
    assert "newer" in sync(source, target, "--dry-run")
    sync(source, target)
    assert ["0"] in values(target.glue, at)
    sync(source, target, "--delete", "--exclude", "other, shop.loc*")
    target.glue.delete_table(DatabaseName="shop", Name="local")
    assert contents(target.glue) == contents(root.glue)


def test_locations_are_rewritten_on_the_way_into_another_account(root):
    at, other = populate_glue(root.glue), root.new_account("other", "--id", "111111111111")
    keys = dict(zip(["ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN"], other.key, strict=True))
    flags = ["--rewrite", "s3://la=s3://wrong", "--rewrite", "s3://lake/=s3://new/"]
    sync(root.server.url, root, *flags, **{f"LAKEBINDER_TO_{name}": it for name, it in keys.items()})
    first = all_pages(other.glue.get_partitions, "Partitions", **at)[0]
    assert first["StorageDescriptor"]["Location"] == "s3://new/t/day=0"


def test_a_source_that_is_down_deletes_nothing(target):
    populate_glue(target.glue)
    for source in (f"http://127.0.0.1:{free_port()}", f"thrift://127.0.0.1:{free_port()}"):
        done = target.command("sync", "--from", source, "--to", target.server.url, "--delete")
        assert done.returncode == 1 and "The source cannot be read" in done.stderr
    assert list(contents(target.glue)) == ["shop"]


def test_watching_outlives_a_restart_of_the_target(root, target):
    command = [os.environ["LAKEBINDER_BINARY"], "sync", "--from", root.server.url, "--to", target.server.url]
    with subprocess.Popen([*command, "--watch", "1"], env=root.server.client_environment()) as watching:
        try:
            populate_glue(root.glue)
            wait_until(lambda: names(target.glue.get_databases()["DatabaseList"]), "the first pass")
            target.server.stop(signal.SIGKILL)
            make_table(root.glue, "shop", name="later")
            target.server.start()
            wait_until(lambda: contents(target.glue) == contents(root.glue), "a later pass")
        finally:
            watching.kill()
