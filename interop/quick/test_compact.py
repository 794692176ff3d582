import json
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.athena import QueryFailed
from harness.process import wait_until
from harness.server import Server
from support.athena import Sql
from support.callers import Caller
from support.crawlers import Crawler
from support.files import files_in, write
from support.glue import columns
from support.iam import ALLOW_ALL
from support.lake_formation import table
from support.s3 import s3_bucket
from support.sync import sync

TOTALS = "SELECT count(*), count(DISTINCT id), sum(id) FROM t"


def scatter(folder, days, files=12):
    for day in range(days):
        for file in range(files):
            write(folder / f"day={day}/{file}.parquet", {"id": [day * 1000 + file * 10 + n for n in range(3)]})


def crumbs(sql, days):
    scatter(sql.folder / "t", days)
    sql("CREATE EXTERNAL TABLE t (id bigint) PARTITIONED BY (day int) STORED AS PARQUET")
    sql("MSCK REPAIR TABLE t")
    return sql(TOTALS)


def compact(sql, *flags, name="t"):
    done = sql.caller.command("compact", f"{sql.database}.{name}", *flags)
    return done.stdout + done.stderr


def file_count(sql):
    return int(sql.column('SELECT count(DISTINCT "$path") FROM t')[0])


def test_files_are_merged_and_old_ones_go_only_when_asked(sql):
    totals, files = crumbs(sql, 3), files_in(sql.folder)
    assert compact(sql, "--dry-run").startswith("Would merge 36 files into 3") and files_in(sql.folder) == files
    assert compact(sql, "--where", "day = 0").startswith("Merged 12 files into 1")
    assert (sql(TOTALS), file_count(sql)) == (totals, 25) and len(files_in(sql.folder)) == len(files) + 1
    assert compact(sql, "--delete-old").startswith("Merged 24 files into 2")
    assert (sql(TOTALS), file_count(sql), len(files_in(sql.folder))) == (totals, 3, 3)
    assert compact(sql).startswith("Merged 0 files")
    sql("INSERT INTO t VALUES (7, 1)")
    sql("MSCK REPAIR TABLE t")
    assert sql("SELECT count(*) FROM t WHERE day = 1") == [["37"]]


def test_a_reader_of_every_file_gets_no_kept_row_and_a_kept_file_can_be_restored(sql):
    crumbs(sql, 1)
    originals = {it.name: it.read_bytes() for it in sql.folder.rglob("*.parquet")}
    compact(sql)
    assert sum(pq.ParquetFile(it).read().num_rows for it in sql.folder.rglob("*.parquet")) == 36
    kept = sql.folder.rglob("replaced-*/*")
    sizes = {it: int(pq.read_metadata(it).metadata[b"lakebinder.originalSize"]) for it in kept}
    assert {it.name: it.read_bytes()[:size] for it, size in sizes.items()} == originals


def test_a_partition_that_was_read_during_a_compaction_can_be_sent_back(sql):
    totals, at = crumbs(sql, 1), {"DatabaseName": sql.database, "TableName": "t"}
    glue = sql.caller.glue

    def storage():
        return glue.get_partition(**at, PartitionValues=["0"])["Partition"]["StorageDescriptor"]

    with ThreadPoolExecutor() as pool:
        pool.submit(compact, sql)
        wait_until(lambda: "_compacted" in storage()["Location"], "the swap")
        staged = storage()
        with pytest.raises(QueryFailed, match="A compaction is at work"):
            sql("ALTER TABLE t PARTITION (day = 0) RENAME TO PARTITION (day = 1)")
    for values in (["0"], ["1"]):
        glue.update_partition(
            **at, PartitionValueList=["0"], PartitionInput={"Values": values, "StorageDescriptor": staged}
        )
        assert sql(TOTALS) == totals


def test_files_of_other_columns_lose_none(sql):
    write(sql.folder / "t/a", {"id": [1]})
    write(sql.folder / "t/b", {"id": [2]})
    write(sql.folder / "t/c", {"id": [3], "unknown": ["kept"]})
    sql("CREATE EXTERNAL TABLE t (id bigint) STORED AS PARQUET")
    compact(sql, "--delete-old")
    rows = [row for name in files_in(sql.folder) for row in pq.read_table(sql.folder / name).to_pylist()]
    assert file_count(sql) < 3 and sql.lines("SELECT * FROM t") == ["1", "2", "3"]
    assert len(rows) == 3 and {"id": 3, "unknown": "kept"} in rows


@pytest.mark.parametrize("flags", [[], ["--delete-old"]])
@pytest.mark.parametrize("inner", ["", "day=0"])
def test_a_later_crawl_loses_and_doubles_no_row(crawler_server, tmp_path, flags, inner):
    scatter(tmp_path / "t", 2)
    crawler = Crawler(crawler_server, tmp_path / "t" / inner, on_delete="DELETE_FROM_DATABASE")
    (name,) = crawler.run()
    sql, totals = Sql(crawler.root, database=crawler.name), TOTALS.replace(" t", f' "{name}"')
    assert "into 0" not in compact(sql, *flags, name=name)
    sql(f"INSERT INTO {name} VALUES " + ("(-1)" if inner else "(-1, '0')"))
    before = sql(totals)
    assert before[0][0] == ("37" if inner else "73")
    assert list(crawler.run()) == [name] and sql(totals) == before


def test_what_a_crawl_left_out_is_not_merged(crawler_server, tmp_path):
    scatter(tmp_path / "t", 2)
    write(tmp_path / "t/day=0/draft.parquet", {"id": [-1]})
    write(tmp_path / "t/day=1/notes.xlsx", b"PK\x03\x04\0")
    crawler = Crawler(crawler_server, {"S3Targets": [{"Path": str(tmp_path / "t"), "Exclusions": ["**/draft*"]}]})
    crawler.run()
    sql = Sql(crawler.root, database=crawler.name)
    assert compact(sql, "--delete-old").startswith("Merged 24 files into 2")
    assert sql("SELECT count(*), min(id) FROM t") == [["72", "0"]]
    assert set(files_in(tmp_path / "t")) > {"day=0/draft.parquet", "day=1/notes.xlsx"}


def test_what_cannot_be_compacted_is_refused_and_stays(sql):
    sql("CREATE EXTERNAL TABLE logged (id int) STORED AS PARQUET")
    sql("ALTER TABLE logged SET TBLPROPERTIES ('spark.sql.sources.provider' = 'delta')")
    sql("CREATE TABLE text WITH (format = 'JSON') AS SELECT 1 AS id")
    assert "own log" in compact(sql, name="logged") and "no Parquet" in compact(sql, name="text")
    crumbs(sql, 2)
    write(sql.folder / "t/day=0/5.parquet", "cut short")
    said = compact(sql, "--delete-old")
    assert "5.parquet" in said and "1 folder left as it was" in said and "Merged 12 files into 1" in said
    assert len(files_in(sql.folder / "t/day=0")) == 12


def test_a_folder_beside_an_object_of_its_name_is_merged_only_if_the_location_means_it(tmp_path):
    write(tmp_path / "one.parquet", {"id": [1]})
    with s3_bucket(tmp_path / "server") as bucket:
        for key in ("t", "t/a.parquet", "t/b.parquet"):
            bucket.put(key, (tmp_path / "one.parquet").read_bytes())
        sql = Sql(bucket.caller)
        sql(f"CREATE EXTERNAL TABLE t (id bigint) STORED AS PARQUET LOCATION '{bucket.url}/t'")
        assert "both an object and a folder" in compact(sql)
        sql(f"ALTER TABLE t SET LOCATION '{bucket.url}/t/'")
        assert "Merged 2 files into 1" in compact(sql)


def test_it_takes_the_right_to_change_the_table(view_lake):
    reader = view_lake.root.role("reader", ALLOW_ALL)
    view_lake.root.grant(reader, table("db", "people"), "SELECT")
    assert "takes Alter, Insert" in reader.command("compact", "db.people").stderr


def test_rows_that_are_inserted_meanwhile_are_kept(sql):
    crumbs(sql, 1)

    def is_inserted(id):
        try:
            return sql(f"INSERT INTO t VALUES ({id}, 0)") is not None
        except QueryFailed as error:
            assert "changed meanwhile" in str(error)
            return False

    with ThreadPoolExecutor() as pool:
        inserts = pool.submit(lambda: [str(id) for id in range(-40, 0) if is_inserted(id)])
        while not inserts.done():
            compact(sql, "--delete-old")
    assert inserts.result() and sql.column("SELECT id FROM t WHERE id < 0 ORDER BY id") == inserts.result()


@pytest.mark.parametrize("flags", [[], ["--delete-old"]])
def test_merged_files_lie_in_the_partitions_own_folder(sql, flags):
    totals = crumbs(sql, 2)
    compact(sql, *flags)
    sql(f"CREATE EXTERNAL TABLE u (id bigint) PARTITIONED BY (day int) STORED AS PARQUET LOCATION '{sql.folder}/t'")
    sql("MSCK REPAIR TABLE u")
    assert sql(TOTALS.replace("FROM t", "FROM u")) == totals
    write(sql.folder / "t/day=0/late.parquet", {"id": [-1]})
    assert sql("SELECT count(*), min(id) FROM t") == [["73", "-1"]]


def test_the_writer_of_int96_times_is_kept(sql):
    for name in ("a", "b"):
        write(sql.folder / f"t/{name}", "")
        times = pa.table({"at": pa.array([0], pa.timestamp("ns"))})
        pq.write_table(times, sql.folder / f"t/{name}", use_deprecated_int96_timestamps=True)
    writer = pq.read_metadata(sql.folder / "t/a").created_by
    sql("CREATE EXTERNAL TABLE t (at timestamp) STORED AS PARQUET")
    compact(sql, "--delete-old")
    (merged,) = files_in(sql.folder)
    assert pq.read_metadata(sql.folder / merged).created_by == writer


@pytest.mark.parametrize("mend", ["doctor", "msck"])
def test_a_folder_that_was_left_is_not_added_under_another_spelling(sql, mend):
    scatter(sql.folder / "t", 1)
    (sql.folder / "t/day=0").rename(sql.folder / "t/day=00")
    sql("CREATE EXTERNAL TABLE t (id bigint) PARTITIONED BY (day int) STORED AS PARQUET")
    sql(f"ALTER TABLE t ADD PARTITION (day = 0) LOCATION '{sql.folder}/t/day=00'")
    assert "12 files into 1" in compact(sql)
    sql("MSCK REPAIR TABLE t") if mend == "msck" else sql.caller.command("doctor", sql.database, "--fix")
    assert sql("SELECT count(*) FROM t") == [["36"]]


def test_a_stacks_update_keeps_the_new_location(sql):
    scatter(sql.folder, 1)
    serde = {"SerializationLibrary": "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe"}
    storage = {"Columns": columns(id="bigint"), "Location": f"{sql.folder}/day=0", "SerdeInfo": serde}
    for verb in ("create", "update"):
        definition = {"Name": "t", "Description": verb, "StorageDescriptor": storage}
        resource = {"Type": "AWS::Glue::Table", "Properties": {"DatabaseName": sql.database, "TableInput": definition}}
        body = json.dumps({"Resources": {"T": resource}})
        getattr(sql.caller.cloudformation, f"{verb}_stack")(StackName=sql.database, TemplateBody=body)
        compact(sql, "--delete-old")
    assert (sql.table("t")["Description"], file_count(sql), sql(TOTALS)[0][0]) == ("update", 1, "36")


def test_sync_finds_nothing_to_move(sql, tmp_path_factory):
    totals, url = crumbs(sql, 2), sql.caller.server.url
    with Server(tmp_path_factory.mktemp("source")) as source:
        sync(url, Caller(source), "--include", sql.database)
        compact(sql, "--delete-old")
        done = sql.caller.command("sync", "--from", source.url, "--to", url)
    assert done.returncode == 0 and sql(TOTALS) == totals
