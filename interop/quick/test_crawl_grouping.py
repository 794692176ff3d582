"""Which files become which tables and partitions."""

import gzip
import json

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from pyiceberg.catalog.glue import GlueCatalog

from support.callers import Caller
from support.crawlers import Crawler, keys, schema
from support.files import row, write

AB, CD = row("a", "b"), row("c", "d")
COMBINE = {"Grouping": {"TableGroupingPolicy": "CombineCompatibleSchemas"}}


@pytest.mark.parametrize(
    ("files", "config", "tables"),
    [
        ({"orders/1": AB, "orders/2": AB, "Line Items/1": CD}, None, {"orders": "", "line_items": ""}),
        ({"t/y=1/m=1/f": AB, "t/y=2/m=1/f": AB}, None, {"t": "y m"}),
        ({"t/2024/01/f": AB, "t/2024/02/f": AB}, None, {"t": "partition_0 partition_1"}),
        ({"t/eu/d=1/f": AB, "t/us/d=1/f": AB}, None, {"t": "partition_0 d"}),
        ({"t/d=1/f": row("a"), "t/d=2/f": row(*"abcdefgh")}, None, {"t": "d"}),
        ({"t/y=1/f": AB, "t/y=2/f": CD}, None, {"y_1": "", "y_2": ""}),
        ({"t/y=1/f": AB, "t/y=2/f": CD}, COMBINE, {"t": "y"}),
        ({"t/y=1/f": AB, "t/y=2/f": "a,b\n1,2\n"}, COMBINE, {"y_1": "", "y_2": ""}),
        ({f"t/d={n}/f": AB if n < 8 else CD for n in range(10)}, None, {"t": "d"}),
        ({"t/d=1/f": AB, "t/d=2/f": AB, "t/checkpoint/f": CD}, None, {"t": "d", "checkpoint": ""}),
        ({"t/1/01/f": AB, "t/1/02/f": CD, "t/2/01/f": AB, "t/2/02/f": AB}, None, {"t": "partition_0 partition_1"}),
        ({"t/eu/f": AB, "t/us/f": row(*"abc")}, None, {"t": "partition_0"}),
        ({"ids/f": row("a"), "x/f": row(*"abc"), "y/f": row(*"abcde")}, None, {"ids": "", "x": "", "y": ""}),
        (
            {**{f"0{n}_sales/f": AB for n in range(3)}, "09_staff/f": CD},
            None,
            dict.fromkeys(["00_sales", "01_sales", "02_sales", "09_staff"], ""),
        ),
        ({"mixed/one.parquet": AB, "mixed/two.parquet": CD}, None, {"one_parquet": "", "two_parquet": ""}),
        ({"t/f": AB, "t/_SUCCESS": "", "t/.f.crc": "x", "t/_temporary/0/f": CD, "t/empty": ""}, None, {"t": ""}),
    ],
)
def test_folders_are_grouped(crawler_server, tmp_path, files, config, tables):
    for name, content in files.items():
        write(tmp_path / name, content)
    crawler = Crawler(crawler_server, tmp_path, config=config)
    assert {name: " ".join(keys(table)) for name, table in crawler.run().items()} == tables
    assert crawler.skipped() == {} and all(table["Reason"] for table in crawler.report()["Tables"])


def test_level_prefix_and_threshold(crawler_server, tmp_path):
    for name in ("a/d=1/f", "b/d=1/f"):
        write(tmp_path / name, AB)
    level = {"Grouping": {"TableLevelConfiguration": len(tmp_path.parts)}}
    assert list(Crawler(crawler_server, tmp_path, config=level, TablePrefix="Raw_").run()) == ["raw_a", "raw_b"]
    limited = Crawler(crawler_server, tmp_path, config={**level, "CrawlerOutput": {"Tables": {"TableThreshold": 1}}})
    assert "found 2 tables" in limited.run("FAILED") and limited.tables() == {}


def test_two_folders_of_one_name_are_two_tables_for_good(crawler_server, tmp_path):
    write(tmp_path / "x/t/f", AB)
    write(tmp_path / "y/t/f", CD)
    crawler = Crawler(crawler_server, tmp_path)
    tables = crawler.run()
    assert [list(schema(table)) for table in tables.values()] == [["a", "b"], ["c", "d"]] and crawler.run() == tables


def test_partition_values_are_unescaped_and_each_has_its_own_schema(crawler_server, tmp_path):
    write(tmp_path / "t/City=S%C3%A3o Paulo%2FSP/f", {"n": pa.array([1], pa.int32()), "x": [1], "city": ["?"]})
    write(
        tmp_path / "t/City=__HIVE_DEFAULT_PARTITION__/f",
        {"n": [1], "x": ["text"], "city": ["?"], "more": [[{"k": 1.5}]]},
    )
    crawler = Crawler(crawler_server, tmp_path)
    table, partitions = crawler.run()["t"], crawler.partitions("t")
    assert (keys(table), schema(table)) == (["city"], {"n": "bigint", "x": "string", "more": "array<struct<k:double>>"})
    assert set(partitions) == {"São Paulo/SP", "__HIVE_DEFAULT_PARTITION__"}
    assert schema(partitions["São Paulo/SP"]) == {"n": "int", "x": "bigint"}
    assert (
        partitions["São Paulo/SP"]["StorageDescriptor"]["Location"] == f"file://{tmp_path}/t/City=S%C3%A3o Paulo%2FSP/"
    )
    assert table["Parameters"].items() >= {"classification": "parquet", "objectCount": "2", "recordCount": "2"}.items()
    assert "column x" in str(crawler.report()["Tables"][0]["Warnings"])


def test_exclusions_and_sample_size_limit_what_is_read(crawler_server, tmp_path):
    for name, content in {"t/1": AB, "t/2": row("a", "b", "late"), "t/x.bak": CD, "old/f": CD}.items():
        write(tmp_path / name, content)
    crawler = Crawler(
        crawler_server,
        {"S3Targets": [{"Path": f"file://{tmp_path}", "Exclusions": ["**.bak", "old/**"], "SampleSize": 1}]},
    )
    assert {name: list(schema(table)) for name, table in crawler.run().items()} == {"t": ["a", "b"]}
    assert crawler.report()["FilesRead"] == 1 and crawler.tables()["t"]["Parameters"]["objectCount"] == "2"


def test_a_broken_file_is_named_and_fails_no_other(crawler_server, tmp_path):
    write(tmp_path / "t/good.parquet", AB)
    write(tmp_path / "t/cut.parquet", (tmp_path / "t/good.parquet").read_bytes()[:-20])
    write(tmp_path / "t/picture.png", b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
    write(tmp_path / "t/deep.json", "[" * 100_000)
    write(tmp_path / "t/zeros.gz", gzip.compress(bytes(200 << 20), 1))
    crawler = Crawler(crawler_server, tmp_path)
    assert list(schema(crawler.run()["t"])) == ["a", "b"]
    assert set(crawler.skipped()) == {"cut.parquet", "picture.png", "deep.json", "zeros.gz"}


def test_a_spreadsheets_csv_gets_what_a_reader_needs(crawler_server, tmp_path):
    text = "Umsätze 2024\r\nPLZ;Betrag;Ort;Ort\r\n01067;1,5;Köln;a\r\n\r\n10115;NA;Ulm;b\r\n80331;22,25;Hof;c\r\n"
    write(tmp_path / "t/export.csv", text.encode("cp1252"))
    crawler = Crawler(crawler_server, tmp_path)
    table = crawler.run()["t"]
    assert list(schema(table).values()) == ["string", "double", "string", "string"] and len(schema(table)) == 4
    assert table["Parameters"].items() >= {"delimiter": ";", "skip.header.line.count": "2"}.items()
    assert "Spark" in str(crawler.report()["Tables"][0]["Warnings"])


def test_iceberg_delta_and_hudi_are_never_plain_parquet(crawler_server, tmp_path):
    glue, data = Caller(crawler_server).glue, pa.table({"id": [1], "day": ["a"]})
    writers = GlueCatalog("glue", client=glue)
    writers.create_namespace(tmp_path.name.lower())
    iceberg = writers.create_table((tmp_path.name.lower(), "ice"), data.schema, location=f"file://{tmp_path}/ice")
    iceberg.append(data)
    write_deltalake(tmp_path / "delta", data, partition_by=["day"])
    write(tmp_path / "hudi/.hoodie/hoodie.properties", "hoodie.table.name=hudi")
    write(tmp_path / "hudi/f.parquet", AB)
    crawler = Crawler(crawler_server, tmp_path)
    tables = crawler.run()
    assert set(tables) == {"ice", "delta"} and "Hudi" in crawler.skipped()["hudi"]
    assert writers.load_table((crawler.name, "ice")).scan().to_arrow().to_pydict() == data.to_pydict()
    assert (schema(tables["delta"]), keys(tables["delta"])) == ({"id": "bigint"}, ["day"])
    assert tables["delta"]["Parameters"]["spark.sql.sources.provider"] == "delta" and crawler.run() == tables

    write_deltalake(tmp_path / "delta", data.append_column("more", [[1.5]]), mode="append", schema_mode="merge")
    iceberg.append(data)
    assert schema(crawler.run()["delta"]) == {"id": "bigint", "more": "double"}
    assert writers.load_table((crawler.name, "ice")).scan().count() == 2
    assert list(Crawler(crawler_server, {"IcebergTargets": [{"Paths": [str(tmp_path)]}]}).run()) == ["ice"]


def test_the_command_previews_then_writes(crawler_server, tmp_path):
    write(tmp_path / "orders/day=1/f.parquet", AB)
    write(tmp_path / "orders/day=1/bad\x1b[2J.parquet", b"PAR1 cut")
    root, name = Caller(crawler_server), tmp_path.name
    preview = root.command("crawl", str(tmp_path), "--database", name, "--dry-run")
    for text in (f"{name}.orders: would be created", "a bigint, b bigint", "why ", "Skipped:", "bad [2J.parquet: "):
        assert text in preview.stdout
    assert name not in str(root.glue.get_databases())
    assert json.loads(root.command("crawl", str(tmp_path), "--database", name, "--json").stdout)["State"] == "COMPLETED"
    assert keys(root.glue.get_table(DatabaseName=name, Name="orders")["Table"]) == ["day"]
    assert "orders: unchanged" in root.command("crawl", str(tmp_path), "--database", name).stdout
    assert "no such location" in root.command("crawl", str(tmp_path / "typo"), "--database", name).stderr
    outside = root.command("crawl", "/elsewhere", "--database", name)
    assert outside.returncode == 1 and "under no lake root" in outside.stderr
