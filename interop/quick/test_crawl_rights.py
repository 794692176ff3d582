"""A crawl can do what its role can, and no more."""

import pytest

from harness.server import Server
from support.callers import Caller
from support.crawlers import CRAWL, Crawler
from support.files import row, write
from support.iam import ALLOW_ALL, service_role
from support.lake_formation import database, principal, some_columns

GLUE = {"Effect": "Allow", "Action": "glue:*", "Resource": "*"}


@pytest.fixture
def owner(new_store, tmp_path):
    """The root of a server whose lake is `tmp_path`, which also holds its data folder."""
    write(tmp_path / "lake/open/day=1/f", row("a"))
    write(tmp_path / "lake/secret/f", row("salary"))
    with Server(tmp_path / "server", "--lake", str(tmp_path), store=new_store()) as server:
        yield Caller(server)


def test_files_take_the_roles_s3_rights(owner, tmp_path):
    files = {"Effect": "Allow", "Action": "s3:*", "Resource": f"file://{tmp_path}/lake/open/*"}
    service_role(owner, "crawler", GLUE, files)
    assert "is not authorized to perform: s3:" in Crawler(owner.server, tmp_path / "lake").run("FAILED")
    (tmp_path / "lake/open/day=1/link").symlink_to(tmp_path / "lake/secret/f")
    crawler = Crawler(owner.server, tmp_path / "lake/open")
    assert "salary" not in str(crawler.run()["open"]) and "link" in crawler.skipped()
    denied = owner.role("user", GLUE, {"Effect": "Allow", "Action": "lakebinder:*", "Resource": "*"})
    assert "perform: s3:" in denied.command("crawl", str(tmp_path / "lake"), "--database", "d", "--dry-run").stderr


def test_a_table_that_cannot_be_written_whole_is_not_written(owner, tmp_path):
    service_role(owner, "crawler", CRAWL, {"Effect": "Deny", "Action": "glue:BatchCreatePartition", "Resource": "*"})
    crawler = Crawler(owner.server, tmp_path / "lake")
    assert "glue:BatchCreatePartition" in crawler.run("FAILED") and list(crawler.tables()) == ["secret"]


def test_lake_formation_decides_on_databases_and_registered_folders(owner, tmp_path):
    owner.govern()
    role = service_role(owner, "crawler", ALLOW_ALL)
    location = {"DataLocation": {"ResourceArn": f"file://{tmp_path}/lake/secret"}}
    owner.lakeformation.register_resource(**location["DataLocation"], UseServiceLinkedRole=True)
    crawler = Crawler(owner.server, tmp_path / "lake")
    owner.glue.create_database(DatabaseInput={"Name": crawler.name})
    assert "Lake Formation" in crawler.run("FAILED")
    owner.grant(role, database(crawler.name), "CREATE_TABLE")
    assert list(crawler.run()) == ["open"] and "no rights" in crawler.skipped()["secret"]
    owner.grant(role, location, "DATA_LOCATION_ACCESS")
    owner.glue.update_crawler(Name=crawler.name, Targets={"S3Targets": [{"Path": f"{tmp_path}/lake/secret"}]})
    assert list(crawler.run()) == ["open", "secret"]
    assert principal(role) in [
        it["Principal"]
        for it in owner.lakeformation.list_permissions(ResourceType="TABLE")["PrincipalResourcePermissions"]
    ]


def test_a_catalog_target_shows_a_reader_no_hidden_column(owner, tmp_path):
    owner.govern()
    role = service_role(owner, "crawler", ALLOW_ALL)
    owner.command("crawl", str(tmp_path / "lake/open"), "--database", "d")
    owner.grant(role, some_columns("d", "open", only=["day"]), "SELECT")
    crawler = Crawler(owner.server, {"CatalogTargets": [{"DatabaseName": "d", "Tables": ["open"]}]}, on_delete="LOG")
    assert "takes ALTER" in crawler.run("FAILED") and crawler.report()["Tables"] == []


def test_a_single_crawl_is_its_callers_alone(owner, tmp_path):
    crawl = owner.call_lakebinder("StartCrawl", Paths=[str(tmp_path / "lake")], DatabaseName="d", DryRun=True)
    assert owner.call_lakebinder("GetCrawl", **crawl)["CrawlId"] == crawl["CrawlId"]
    assert owner.role("other", ALLOW_ALL).call_lakebinder("GetCrawl", **crawl)["__type"] == "EntityNotFoundException"
    assert owner.glue.list_crawlers()["CrawlerNames"] == []


def test_the_servers_own_files_stay_closed(tmp_path):
    with Server(tmp_path, "--lake", str(tmp_path)) as server:
        root = Caller(server)
        assert "server's own files" in root.command("crawl", str(server.data), "--database", "d").stderr
        assert "access_key_id" not in root.command("crawl", str(tmp_path), "--database", "d", "--exclude", "log").stdout
