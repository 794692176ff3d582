"""A location is its exact text, and a request goes to the bucket that it names."""

import http.client
from contextlib import closing

import pyarrow as pa
import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from harness.process import free_port
from harness.server import REGION
from support.athena import CSV, Sql
from support.crawlers import CRAWL, Crawler
from support.files import files_in, write
from support.hive import changed, connect, managed, partition
from support.iam import service_role
from support.iceberg import Lakehouse
from support.s3 import s3_bucket


@pytest.fixture
def own(tmp_path):
    """With the server's own bucket. MinIO takes no `//` in a key."""
    with Lakehouse(tmp_path, None, None) as lakehouse:
        yield lakehouse


@pytest.mark.parametrize("other", ["Paris ", " Paris", "Paris\u00a0"])
def test_partitions_that_differ_in_a_space_are_two(metastore, other):
    metastore.hive.create_table(managed(city="string"))
    for id, city in enumerate(["Paris", other]):
        folder = metastore.warehouse / f"db.db/t/city={city}"
        metastore.hive.add_partition(partition(city, location=folder))
        write(folder / "rows", {"id": [id]})
    sql = Sql(metastore.root, database="db")
    assert sql.lines("SELECT id, city FROM t") == ["0|Paris", f"1|{other}"]
    metastore.hive.drop_partition("db", "t", [other], True)
    assert files_in(metastore.warehouse) == ["db.db/t/city=Paris/rows"] and sql("SELECT id FROM t") == [["0"]]


def test_an_empty_segment_is_part_of_a_key(own):
    for key, content in [("raw//t/a", b"1\n2\n"), ("raw/t/a", b"3\n")]:
        own.put(key, content)
    for name, path in [("doubled", "raw//t"), ("single", "raw/t/")]:
        own.sql(f"CREATE EXTERNAL TABLE {name} (id int) {CSV} LOCATION '{own.location}/{path}'")
    own.sql("INSERT INTO doubled VALUES 4")
    assert (own.sql.lines("SELECT * FROM doubled"), own.sql.lines("SELECT * FROM single")) == (list("124"), ["3"])
    assert [it.rpartition("/")[0] for it in own.files() if it.startswith("raw")] == ["raw//t", "raw//t", "raw/t"]


def test_an_iceberg_pointer_with_an_empty_segment_loads(own):
    catalog = own.over_glue()
    catalog.create_table(("db", "t"), pa.schema([("id", pa.int64())]))
    definition = own.sql.table("t")
    key = definition["Parameters"]["metadata_location"].removeprefix(f"{own.location}/")
    moved = key.replace("/metadata/", "//metadata/")
    own.s3.copy_object(Bucket=own.bucket, Key=moved, CopySource=f"{own.bucket}/{key}")
    own.s3.delete_object(Bucket=own.bucket, Key=key)
    parameters = {"table_type": "ICEBERG", "metadata_location": f"{own.location}/{moved}"}
    own.glue.update_table(DatabaseName="db", TableInput={"Name": "t", "Parameters": parameters})
    own.sql("INSERT INTO t VALUES 1")
    assert own.sql("SELECT id FROM t") == [["1"]]


def test_a_stray_key_fails_no_crawl(own):
    for key in ("raw/t/a.csv", "raw/t//b.csv"):
        own.put(key, b"id,who\n1,ann\n")
    service_role(own.root, "crawler", CRAWL)
    crawler = Crawler(own.server, f"{own.location}/raw/t")
    assert list(crawler.run()) == ["t"]
    assert Sql(own.root, database=crawler.name).lines("SELECT id, who FROM t") == ["1|ann", "1|ann"]


def test_hadoops_folder_markers_go_with_their_table(s3_url, tmp_path):
    port = free_port()
    with Lakehouse(tmp_path, s3_url, None, "--hms-listen", f"127.0.0.1:{port}") as lakehouse:
        hive = connect(port)
        for name in ("t", "u"):
            hive.create_table(managed(name, p="int"))
            for key in ("", "p=1/", "p=2/", "p=2/rows"):
                lakehouse.put(f"db/{name}/{key}", b"1" * key.endswith("rows"))
        hive.drop_table("db", "t", True)
        assert not [it for it in lakehouse.files() if it.startswith("db/t/")]
        hive.alter_table("db", "u", changed(hive.get_table("db", "u"), tableName="t"))
        assert "db/t/p=2/rows" in lakehouse.files() and not [it for it in lakehouse.files() if it.startswith("db/u/")]


@pytest.mark.parametrize("domain", ["localhost", "s3.lake.test"])
def test_a_virtual_host_names_the_bucket(tmp_path, domain):
    with s3_bucket(tmp_path, "--s3-domain", "s3.lake.test") as bucket:
        bucket.s3.create_bucket(Bucket="sales")

        def send(method, path, body=b""):
            host = f"{bucket.name}.{domain}:{bucket.caller.server.port}"
            request = AWSRequest(method, f"http://{host}{path}", data=body, headers={"Host": host})
            S3SigV4Auth(Credentials(*bucket.caller.key), "s3", REGION).add_auth(request)
            with closing(http.client.HTTPConnection("127.0.0.1", bucket.caller.server.port)) as connection:
                connection.request(method, path, body, dict(request.headers))
                reply = connection.getresponse()
                assert reply.status == 200
                return reply.read()

        send("PUT", "/sales/x.csv", b"rows")
        assert bucket.keys() == ["sales/x.csv"] and "Contents" not in bucket.s3.list_objects_v2(Bucket="sales")
        assert send("GET", "/sales/x.csv") == b"rows" and b"<Key>sales/x.csv</Key>" in send("GET", "/?list-type=2")
