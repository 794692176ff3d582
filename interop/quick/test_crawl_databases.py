"""JDBC targets, on real servers."""

import pytest

from harness.mariadb import mariadb
from harness.postgres import sql
from harness.server import Server
from support.callers import Caller
from support.crawlers import CRAWL, Crawler, schema
from support.errors import refused
from support.iam import service_role

PASSWORD = "not for any log"


@pytest.fixture(scope="module")
def maria():
    with mariadb() as server:
        server.sql(f"CREATE DATABASE shop; GRANT SELECT ON shop.* TO reader@'127.0.0.1' IDENTIFIED BY '{PASSWORD}'")
        yield server


@pytest.fixture(scope="module")
def server(postgres, maria, tmp_path_factory):
    hosts = f"127.0.0.1:{postgres.port},127.0.0.1:{maria.port}"
    with Server(tmp_path_factory.mktemp("server"), "--database-host", hosts) as server:
        service_role(Caller(server), "crawler", CRAWL)
        yield server
    assert PASSWORD not in server.log.read_text()


def connection(url, user, password=PASSWORD):
    return {
        "ConnectionType": "JDBC",
        "ConnectionProperties": {"JDBC_CONNECTION_URL": url, "USERNAME": user, "PASSWORD": password},
    }


def crawler_for(server, name, details, path, **target):
    glue = server.client()
    glue.create_connection(ConnectionInput={"Name": name, **details})
    glue.test_connection(ConnectionName=name)
    target = {"ConnectionName": name, "Path": path, "EnableAdditionalMetadata": ["COMMENTS"], **target}
    return Crawler(server, {"JdbcTargets": [target]}, on_delete="DELETE_FROM_DATABASE")


def test_postgresql(server, postgres):
    sql(postgres.url(), "CREATE DATABASE shop")
    url = postgres.url("shop")
    sql(
        url,
        """CREATE TABLE orders (id bigint, "Total" numeric(10,2), tags text[], at timestamptz, ok boolean,
        doc jsonb, n numeric);
        COMMENT ON COLUMN orders.id IS 'the key'; CREATE VIEW recent AS SELECT id FROM orders;
        CREATE TABLE "it's" (a int); CREATE TABLE tmp_1 (a int); CREATE SCHEMA other; CREATE TABLE other.t (a int)""",
    )
    details = connection(f"jdbc:postgresql://127.0.0.1:{postgres.port}/shop", "lake")
    crawler = crawler_for(server, "postgres", details, "shop/public/%", Exclusions=["tmp_*"])
    tables = crawler.run()
    assert set(tables) == {"shop_public_orders", "shop_public_recent", "shop_public_it_s"} and crawler.run() == tables
    orders = tables["shop_public_orders"]
    assert list(schema(orders).values()) == [
        "bigint",
        "decimal(10,2)",
        "array<string>",
        "timestamp",
        "boolean",
        "string",
        "string",
    ]
    assert orders["StorageDescriptor"]["Columns"][0]["Comment"] == "the key"
    assert (orders["StorageDescriptor"]["Location"], orders["Parameters"]["classification"]) == (
        "shop.public.orders",
        "postgresql",
    )
    sql(url, "DROP VIEW recent; ALTER TABLE orders ADD day date")
    tables = crawler.run()
    assert "shop_public_recent" not in tables and schema(tables["shop_public_orders"])["day"] == "date"


def test_mariadb(server, maria):
    maria.sql(
        "CREATE TABLE shop.items (id int unsigned COMMENT 'the key', ok boolean, price decimal(8,3), "
        "kind enum('unsigned'), at datetime, photo blob) COMMENT 'What we sell'"
    )
    url = f"jdbc:mysql://127.0.0.1:{maria.port}/shop"
    crawler = crawler_for(server, "maria", connection(url, "reader"), "shop/%")
    items = crawler.run()["shop_items"]
    assert list(schema(items).values()) == ["bigint", "boolean", "decimal(8,3)", "string", "timestamp", "binary"]
    assert items["Description"] == "What we sell"
    wrong = connection(url, "reader", "another")
    with refused("InvalidInputException", "Access denied"):
        crawler.glue.test_connection(TestConnectionInput=wrong)
    crawler.glue.update_connection(Name="maria", ConnectionInput={"Name": "maria", **wrong})
    assert "Access denied" in crawler.run("FAILED") and list(crawler.tables()) == ["shop_items"]


def test_only_allowed_hosts_are_tried(server, postgres):
    glue = server.client()
    for place in (f"127.0.0.1:{server.port}", f"localhost:{postgres.port}"):
        with refused("AccessDeniedException", "--database-host"):
            glue.test_connection(TestConnectionInput=connection(f"jdbc:postgresql://{place}/postgres", "lake"))
    with refused("InvalidInputException", "must have the form"):
        glue.test_connection(
            TestConnectionInput=connection(f"jdbc:postgresql://127.0.0.1:{postgres.port},localhost/d", "lake")
        )
    with refused("InvalidInputException", "TLS"):
        glue.test_connection(
            TestConnectionInput=connection(f"jdbc:postgresql://127.0.0.1:{postgres.port}/postgres?ssl=true", "lake")
        )
