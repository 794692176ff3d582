"""What a second crawl does."""

import json
import shutil

import pytest
import urllib3

from harness.process import wait_until
from support.audit import catalog_changes
from support.crawlers import TOKEN, Crawler, keys, schema
from support.files import row, write
from support.glue import columns

AB = row("a", "b")
MERGE = {"CrawlerOutput": {"Tables": {"AddOrUpdateBehavior": "MergeNewColumns"}}}
INHERIT = {"CrawlerOutput": {"Partitions": {"AddOrUpdateBehavior": "InheritFromTable"}}}


@pytest.fixture
def days(tmp_path):
    for day in (1, 2):
        write(tmp_path / f"t/day={day}/f", AB)
    return tmp_path / "t"


def notify(server, *paths, token=TOKEN):
    records = [{"s3": {"bucket": {"name": "file:"}, "object": {"key": str(path)}}} for path in paths]
    headers = {"Authorization": f"Bearer {token}"}
    return urllib3.request("POST", f"{server.url}/events/s3", json={"Records": records}, headers=headers).status


@pytest.mark.parametrize("content", [AB, "a,b\n1,x\n", '{"a": {"b": [1]}}\n'])
@pytest.mark.parametrize("config", [None, MERGE, INHERIT])
def test_unchanged_data_is_neither_read_nor_written(crawler_server, tmp_path, content, config):
    for name in ("t/day=1/f", "t/day=2/f"):
        write(tmp_path / name, content)
    crawler = Crawler(crawler_server, tmp_path, config=config)
    tables, before = crawler.run(), catalog_changes(crawler_server)
    assert crawler.run() == tables and crawler.report()["FilesRead"] == 0
    write(tmp_path / "t/day=1/f", content)
    assert crawler.run() == tables and crawler.report()["FilesRead"] == 1
    assert catalog_changes(crawler_server) == before + 4, "only the starts and the ends"


@pytest.mark.parametrize(
    ("settings", "table", "partition"),
    [
        ({}, "a:double c:bigint", "a:double c:bigint"),
        ({"on_change": "LOG"}, "a:bigint b:bigint", "a:bigint b:bigint"),
        ({"config": MERGE}, "a:bigint b:bigint c:bigint", "a:double c:bigint"),
        (
            {"config": {"CrawlerOutput": MERGE["CrawlerOutput"] | INHERIT["CrawlerOutput"]}},
            "a:bigint b:bigint c:bigint",
            "a:bigint b:bigint c:bigint",
        ),
    ],
)
def test_changed_columns_follow_the_policy(crawler_server, days, settings, table, partition):
    crawler = Crawler(crawler_server, days, **settings)
    crawler.run()
    for day in (1, 2):
        write(days / f"day={day}/f", row(a=1.5, c=1))
    found = [crawler.run()["t"], crawler.partitions("t")["1"]]
    assert [" ".join(map(":".join, schema(it).items())) for it in found] == [table, partition]
    assert "column c bigint is new" in str(crawler.report()["Tables"][0]["Changes"])


def test_what_people_wrote_is_kept(crawler_server, tmp_path):
    write(tmp_path / "t/2024/f.csv", "a;b\n1;2\n")
    crawler = Crawler(crawler_server, tmp_path / "t", config={"CreatePartitionIndex": False})
    table = crawler.run()["t"]
    storage = table["StorageDescriptor"]
    storage["Columns"][0]["Comment"] = "the id"
    storage["SerdeInfo"]["Parameters"]["mine"] = "too"
    edited = {
        "Description": "Ours",
        "Parameters": table["Parameters"] | {"team": "x"},
        "PartitionKeys": columns(year="int"),
    }
    crawler.glue.update_table(
        DatabaseName=crawler.name, Name="t", TableInput={"Name": "renamed", "StorageDescriptor": storage, **edited}
    )
    write(tmp_path / "t/2025/f.csv", "a;b;c\n1;2;3\n")
    [table] = crawler.run().values()
    assert (table["Name"], table["Description"], table["Parameters"]["team"], keys(table)) == (
        "renamed",
        "Ours",
        "x",
        ["year"],
    )
    assert [column.get("Comment") for column in table["StorageDescriptor"]["Columns"]] == ["the id", None, None]
    assert (
        table["StorageDescriptor"]["SerdeInfo"]["Parameters"]["mine"] == "too"
        and len(crawler.partitions("renamed")) == 2
    )


@pytest.mark.parametrize(
    ("on_delete", "fate"), [("LOG", False), ("DEPRECATE_IN_DATABASE", True), ("DELETE_FROM_DATABASE", None)]
)
def test_vanished_data_follows_the_policy(crawler_server, days, on_delete, fate):
    def deprecated(item):
        return item and "DEPRECATED_BY_CRAWLER" in item["Parameters"]

    crawler = Crawler(crawler_server, days.parent, on_delete=on_delete)
    crawler.run()
    shutil.rmtree(days / "day=1")
    assert not deprecated(crawler.run()["t"])
    assert [deprecated(crawler.partitions("t").get(day)) for day in "12"] == [fate, False]
    shutil.rmtree(days)
    assert deprecated(crawler.run().get("t")) == fate
    write(days / "day=1/f", AB)
    assert not deprecated(crawler.run()["t"]) and not deprecated(crawler.partitions("t")["1"])


def test_data_that_cannot_be_read_is_not_gone(crawler_server, days):
    crawler = Crawler(crawler_server, days, on_delete="DELETE_FROM_DATABASE")
    crawler.run()
    write(days / "day=1/f", b"PAR1 half written")
    shutil.move(days / "day=2", days.parent / "moved")
    (days / "day=2").symlink_to(days.parent / "moved")
    assert list(crawler.run()) == ["t"] and set(crawler.partitions("t")) == {"1", "2"}
    assert set(crawler.skipped()) == {"f", "day=2"}


@pytest.mark.parametrize(
    ("first", "stray", "report"),
    [
        ("d=1 d=2", "backup/f", "backup"),
        ("d=1 d=2", "d=0/h=1/f", "its files lie in d=*/h=*/"),
        ("d=1 d=2", "region=eu/f", "its files lie in region=*/"),
        ("y=1/m=1 y=1/m=2", "y=1/backup/f", "backup"),
        ("eu us", "manifest", "beside the partitions"),
    ],
)
def test_something_stray_does_not_split_a_table(crawler_server, tmp_path, first, stray, report):
    old, new = first.split()
    write(tmp_path / "t" / old / "f", AB)
    write(tmp_path / "t" / f"{old}0" / "f", AB)
    crawler = Crawler(crawler_server, tmp_path / "t", on_delete="DELETE_FROM_DATABASE")
    before = keys(crawler.run()["t"])
    write(tmp_path / "t" / stray, AB)
    write(tmp_path / "t" / new / "f", AB)
    tables = crawler.run()
    assert set(tables) <= {"t", "backup"} and keys(tables["t"]) == before and len(crawler.partitions("t")) == 3
    assert report in str(crawler.report()) and crawler.run() == tables


def test_a_table_of_one_partition_does_not_block_the_whole(crawler_server, days):
    crawler = Crawler(crawler_server, days / "day=1")
    crawler.run()
    crawler.glue.update_crawler(Name=crawler.name, Targets={"S3Targets": [{"Path": str(days)}]})
    tables = crawler.run()
    assert set(tables) == {"day_1", "t"} and len(crawler.partitions("t")) == 2 and crawler.run() == tables
    assert "day_1 is left as it is" in str(crawler.report()["Warnings"])


@pytest.mark.parametrize(
    ("on_delete", "expected"), [("LOG", (["day"], {"1", "2"})), ("DELETE_FROM_DATABASE", (["region"], {"eu"}))]
)
def test_other_keys_never_mix_with_the_old_ones(crawler_server, days, on_delete, expected):
    crawler = Crawler(crawler_server, days, on_delete=on_delete)
    crawler.run()
    shutil.rmtree(days)
    write(days / "region=eu/f", AB)
    assert (keys(crawler.run()["t"]), set(crawler.partitions("t"))) == expected


def test_a_partition_follows_a_folder_that_is_spelled_anew(crawler_server, days):
    crawler = Crawler(crawler_server, days)
    crawler.run()
    shutil.move(days / "day=1", days / "DAY=1")
    crawler.run()
    assert crawler.partitions("t")["1"]["StorageDescriptor"]["Location"].endswith("/DAY=1/")


def test_what_is_excluded_regrouped_or_being_rewritten_is_not_gone(crawler_server, days):
    lake = days.parent
    for name, content in {"files/a.csv": "a,b\n1,2\n", "files/b.csv": "c,d\n1,2\n", "job/f": row("x")}.items():
        write(lake / name, content)
    crawler = Crawler(crawler_server, lake, on_delete="DELETE_FROM_DATABASE")
    assert set(crawler.run()) == {"t", "a_csv", "b_csv", "job"}
    (lake / "files/b.csv").unlink()
    (lake / "job/_temporary").mkdir()
    (lake / "job/f").unlink()
    crawler.glue.update_crawler(
        Name=crawler.name, Targets={"S3Targets": [{"Path": str(lake), "Exclusions": ["t/day=1/**"]}]}
    )
    assert set(crawler.run()) == {"t", "a_csv", "files", "job"} and len(crawler.partitions("t")) == 2


def test_names_given_to_columns_without_a_header_are_kept(crawler_server, tmp_path):
    write(tmp_path / "t/f.csv", "1,2\n3,4\n")
    crawler = Crawler(crawler_server, tmp_path)
    table = {
        key: value for key, value in crawler.run()["t"].items() if key in ("Name", "StorageDescriptor", "Parameters")
    }
    table["StorageDescriptor"]["Columns"][0] |= {"Name": "id", "Comment": "the key"}
    crawler.glue.update_table(DatabaseName=crawler.name, TableInput=table)
    assert crawler.run()["t"]["StorageDescriptor"] == table["StorageDescriptor"]


def test_an_event_reaches_a_target_of_one_file(crawler_server, tmp_path):
    write(tmp_path / "f", AB)
    crawler = Crawler(crawler_server, tmp_path / "f", mode="CRAWL_EVENT_MODE")
    crawler.run()
    write(tmp_path / "f", row(*"abc"))
    notify(crawler_server, tmp_path / "f")
    wait_until(lambda: "c" in schema(crawler.tables()["f"]), "the event")


def test_new_folders_only_reads_no_old_folder(crawler_server, days):
    crawler = Crawler(crawler_server, days, mode="CRAWL_NEW_FOLDERS_ONLY", on_change="LOG", on_delete="LOG")
    crawler.run()
    write(days / "day=3/f", b"PAR1 half written")
    crawler.run()
    write(days / "day=1/late", AB)
    write(days / "day=3/f", AB)
    crawler.run()
    assert set(crawler.partitions("t")) == {"1", "2", "3"}
    assert (crawler.report()["FoldersListed"], crawler.report()["FilesRead"]) == (2, 1)


def test_events_are_authenticated_debounced_and_visit_only_their_folders(crawler_server, days):
    crawler = Crawler(crawler_server, days, mode="CRAWL_EVENT_MODE", on_delete="DELETE_FROM_DATABASE")
    crawler.run()
    write(days / "day=3/f", AB)
    write(days / "day=2/unannounced", row("a", "b", "c"))
    shutil.rmtree(days / "day=1")
    assert notify(crawler_server, days / "day=3/f", token="another-token") == 401
    assert (
        urllib3.request(
            "POST", f"{crawler_server.url}/events/s3", body="[", headers={"Authorization": f"Bearer {TOKEN}"}
        ).status
        == 400
    )
    assert [notify(crawler_server, days / f"day={day}/f") for day in (3, 1, 3)] == [200] * 3
    wait_until(lambda: set(crawler.partitions("t")) == {"2", "3"}, "the events")
    crawler.wait()
    assert list(schema(crawler.tables()["t"])) == ["a", "b"] and crawler.report()["FilesRead"] == 1
    assert len(crawler.glue.list_crawls(CrawlerName=crawler.name)["Crawls"]) == 2


def test_the_webhook_is_off_without_a_token(server):
    assert notify(server, "/a", token="") == 404


@pytest.mark.parametrize(
    ("method", "path", "status"), [("POST", "events/s3", 404), ("PUT", "events/s3", 405), ("PUT", "console", 405)]
)
def test_a_refusal_before_the_body_says_that_the_connection_ends(server, method, path, status):
    reply = urllib3.request(method, f"{server.url}/{path}", body="{}")
    assert reply.status == status and reply.headers["Connection"] == "close"


def test_a_catalog_target_updates_its_table_and_makes_none(crawler_server, days):
    glue, database = crawler_server.client(), days.parent.name
    write(days.parent / "other/f", json.dumps({"x": 1}))
    glue.create_database(DatabaseInput={"Name": database})
    table = {"Name": "mine", "StorageDescriptor": {"Location": str(days)}, "PartitionKeys": columns(day="int")}
    glue.create_table(DatabaseName=database, TableInput=table)
    assert (
        Crawler(
            crawler_server, {"CatalogTargets": [{"DatabaseName": database, "Tables": ["mine"]}]}, on_delete="LOG"
        ).run()
        == {}
    )
    [found] = glue.get_tables(DatabaseName=database)["TableList"]
    assert (list(schema(found)), found["PartitionKeys"]) == (["a", "b"], table["PartitionKeys"])
    assert len(glue.get_partitions(DatabaseName=database, TableName="mine", Expression="day > 1")["Partitions"]) == 1
