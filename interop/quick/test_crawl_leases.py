"""Crawls through stops, crashes and several nodes."""

import os
import signal
from datetime import UTC, datetime, timedelta

import pytest

from harness.process import wait_until
from harness.server import Server
from support.callers import Caller
from support.crawlers import CRAWL, Crawler
from support.errors import refused
from support.files import row, write
from support.iam import service_role

TABLES, DAYS = 40, 100


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    lake = tmp_path_factory.mktemp("many")
    for table in range(TABLES):
        write(lake / f"_{table}", row(f"c{table}"))
        for day in range(DAYS):
            (lake / f"t{table}/day={day}").mkdir(parents=True)
            os.link(lake / f"_{table}", lake / f"t{table}/day={day}/f")
    return lake


def begin(server, lake):
    """A crawler that has written its first table."""
    service_role(Caller(server), "crawler", CRAWL)
    crawler = Crawler(server, lake)
    crawler.glue.start_crawler(Name=crawler.name)
    wait_until(crawler.tables, "the first table", pause=0.002)
    return crawler


def whole_tables(crawler):
    tables = crawler.tables()
    assert all(len(crawler.partitions(name)) == DAYS and table["VersionId"] == "0" for name, table in tables.items())
    return len(tables)


def test_a_started_crawl_waits_for_a_node_and_holds_its_crawler(new_store, tmp_path):
    with Server(tmp_path, "--max-crawls", "0", store=new_store()) as server:
        service_role(Caller(server), "crawler", CRAWL)
        crawler = Crawler(server, "s3://lake")
        crawler.glue.start_crawler(Name=crawler.name)
        assert crawler.state()["State"] == "RUNNING"
        for call in (crawler.glue.start_crawler, crawler.glue.update_crawler, crawler.glue.delete_crawler):
            with refused("CrawlerRunningException"):
                call(Name=crawler.name)
        crawler.glue.stop_crawler(Name=crawler.name)
        with refused("CrawlerStoppingException"):
            crawler.glue.stop_crawler(Name=crawler.name)
        server.stop()
        del server.command[-2:]
        server.start()
        crawler.wait("CANCELLED")


def test_a_stop_leaves_whole_tables(new_store, many, tmp_path):
    with Server(tmp_path, "--lake", str(many), store=new_store()) as server:
        crawler = begin(server, many)
        crawler.glue.stop_crawler(Name=crawler.name)
        crawler.wait("CANCELLED")
        assert 0 < whole_tables(crawler) < TABLES
        crawler.run()
        assert whole_tables(crawler) == TABLES


def test_a_crash_leaves_whole_tables_and_the_next_start_goes_on(many, tmp_path):
    with Server(tmp_path, "--lake", str(many)) as server:
        crawler = begin(server, many)
        server.stop(signal.SIGKILL)
        server.start()
        assert 0 < whole_tables(crawler) < TABLES
        crawler.wait()
        assert whole_tables(crawler) == TABLES


def test_a_frozen_node_loses_its_crawl_to_another(postgres, many, tmp_path):
    store = postgres.new_database()
    with Server(tmp_path / "a", "--lake", str(many), store=store) as first:
        crawler = begin(first, many)
        first.process.send_signal(signal.SIGSTOP)
        with Server(tmp_path / "b", "--lake", str(many), store=store) as second:
            crawler.glue = second.client()
            assert whole_tables(crawler) < TABLES
            crawler.wait()
            first.process.send_signal(signal.SIGCONT)
            wait_until(lambda: '"crawl"' in first.log.read_text(), "the first node to notice")
            assert whole_tables(crawler) == TABLES
            assert [crawl["State"] for crawl in crawler.glue.list_crawls(CrawlerName=crawler.name)["Crawls"]] == [
                "COMPLETED"
            ]


def test_a_schedule_starts_one_crawl_among_two_nodes(postgres, tmp_path):
    store, lake = postgres.new_database(), tmp_path / "lake"
    write(lake / "t/f", row("a"))
    with (
        Server(tmp_path / "a", "--lake", str(lake), store=store) as first,
        Server(tmp_path / "b", "--lake", str(lake), store=store),
    ):
        service_role(Caller(first), "crawler", CRAWL)
        due = (datetime.now(UTC) + timedelta(seconds=63)).replace(second=0, microsecond=0)
        crawler = Crawler(first, lake, Schedule=f"cron({due.minute} {due.hour} * * ? *)")
        wait_until(crawler.tables, "the schedule", seconds=120, pause=0.5)
        crawler.wait()
        [crawl] = crawler.glue.list_crawls(CrawlerName=crawler.name)["Crawls"]
        assert crawl["StartTime"] >= due
