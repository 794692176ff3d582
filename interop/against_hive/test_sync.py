"""`lakebinder sync` from other makers' catalogs."""

import os
import subprocess

import pytest
from hive_metastore import ttypes as hive

from harness.process import free_port, http_status, wait_until
from harness.server import Server, client
from support.audit import catalog_changes
from support.callers import Caller
from support.glue import all_pages
from support.hive import connect, external, function, partition, statistics
from support.sample_catalog import populate_glue
from support.sync import contents, sync

COUNT = 100_000


@pytest.fixture
def target(tmp_path):
    with Server(tmp_path / "target") as server:
        yield Caller(server)


def assert_nothing_more(source, target, *flags):
    before = catalog_changes(target.server)
    assert sync(source, target, *flags) == "Nothing to change.\n" and catalog_changes(target.server) == before


def test_many_partitions_come_from_hive_metastore(real_hive, target, tmp_path):
    metastore, source = connect(real_hive.port), f"thrift://127.0.0.1:{real_hive.port}"
    metastore.create_database(hive.Database("db"))
    metastore.create_table(external("t", tmp_path / "t", day="string"))
    for start in range(0, COUNT, 500):
        days = [f"{day:06}" for day in range(start, start + 500)]
        for day in days:
            (tmp_path / f"t/day={day}").mkdir()
        metastore.add_partitions([partition(day, location=tmp_path / f"t/day={day}") for day in days])
    metastore.create_function(function())
    numbers = {"longStats": hive.LongColumnStatsData(1, 9, 0, 4)}
    metastore.update_partition_column_statistics(statistics(partition_name="day=000007", **numbers))
    flags = ["--rewrite", f"file:{tmp_path}=s3://new"]
    sync(source, target, *flags)
    at, glue = {"DatabaseName": "db", "TableName": "t"}, target.glue
    copied = all_pages(glue.get_partitions, "Partitions", **at)
    assert [it["StorageDescriptor"]["Location"] for it in copied] == [f"s3://new/t/day={n:06}" for n in range(COUNT)]
    (found,) = glue.get_column_statistics_for_partition(**at, PartitionValues=["000007"], ColumnNames=["id"])[
        "ColumnStatisticsList"
    ]
    assert found["StatisticsData"]["LongColumnStatisticsData"]["MaximumValue"] == 9
    assert glue.get_user_defined_function(DatabaseName="db", FunctionName="f")
    assert_nothing_more(source, target, *flags)


def test_a_catalog_comes_from_moto(target):
    port = free_port()
    source = f"http://127.0.0.1:{port}"
    with subprocess.Popen([os.environ["MOTO"], "-H", "127.0.0.1", "-p", str(port)], stderr=subprocess.DEVNULL) as moto:
        try:
            wait_until(lambda: http_status(f"{source}/moto-api/"), "moto")
            populate_glue(client("glue", source), with_extras=False)
            flags = ["--skip", "functions,statistics"]
            sync(source, target, *flags)
            assert contents(target.glue, with_extras=False) == contents(client("glue", source), with_extras=False)
            assert_nothing_more(source, target, *flags)
        finally:
            moto.kill()
