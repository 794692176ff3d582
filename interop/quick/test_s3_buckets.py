"""The server's own buckets, as folders."""

import contextlib
import http.client
import os
import random
import re
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from botocore.exceptions import ClientError

from harness.process import wait_until
from harness.server import Server, client
from support.athena import CSV, Sql, fails
from support.backups import back_up, restore, server_on
from support.callers import Caller
from support.crawlers import CRAWL, Crawler
from support.errors import refused
from support.files import make_certificate
from support.glue import values
from support.iam import service_role
from support.s3 import MIB, Bucket, s3_bucket


@pytest.fixture
def bucket(tmp_path):
    with s3_bucket(tmp_path) as own:
        yield own


def folder_of(bucket, name=None):
    return bucket.caller.server.data / "buckets" / (name or bucket.name)


def test_a_bucket_is_its_makers(bucket):
    other = bucket.caller.new_account("other")
    other.s3.create_bucket(Bucket="iceberg")
    theirs = Bucket(other, "iceberg")
    theirs.put("v1/config", b"mine")
    assert theirs.read("v1/config") == (folder_of(theirs) / "v1/config").read_bytes() == b"mine"
    assert [it["Name"] for it in other.s3.list_buckets()["Buckets"]] == ["iceberg"]
    for call in (lambda it: it.read("v1/config"), lambda it: it.put("a"), Bucket.keys):
        with refused("AccessDenied", status=403):
            call(theirs.by(bucket.caller))
    with refused("AccessDeniedException", "another account", 403):
        bucket.caller.lakeformation.register_resource(ResourceArn="arn:aws:s3:::iceberg", UseServiceLinkedRole=True)
    bucket.create_bucket()
    folder_of(bucket, "copied-in").mkdir()
    for name in (bucket.name, "copied-in"):
        with refused("BucketAlreadyExists", status=409):
            other.s3.create_bucket(Bucket=name)
    with refused("AccessDenied", "s3:CreateBucket", 403):
        bucket.caller.user("nobody").s3.create_bucket(Bucket="new")
    for name in (".uploads", "A_b", "ab"):
        with refused("InvalidBucketName"):
            bucket.s3.create_bucket(Bucket=name)
    with refused("IllegalLocationConstraintException", "us-east-1"):
        bucket.s3.create_bucket(Bucket="far", CreateBucketConfiguration={"LocationConstraint": "eu-west-1"})


def test_there_are_none_beside_postgres_or_another_store(tmp_path, postgres, s3_url):
    with Server(tmp_path / "a", store=postgres.new_database()) as node, refused("NotImplemented", "one node", 501):
        node.client("s3").create_bucket(Bucket="new")
    with s3_bucket(tmp_path / "b", s3_url=s3_url) as passed, refused("NotImplemented", "passes through", 501):
        passed.s3.create_bucket(Bucket="new")


def test_no_key_leads_through_a_link(bucket, tmp_path):
    (tmp_path / "secret").write_text("secret")
    (folder_of(bucket) / "link").symlink_to(tmp_path)
    for call in (bucket.put, bucket.read, lambda key: bucket.create_multipart_upload(Key=key)):
        with refused("InvalidArgument", "link"):
            call("link/secret")
    assert bucket.keys() == bucket.keys("link/") == bucket.keys("../") == []
    assert (tmp_path / "secret").read_text() == "secret"


def test_any_keys_lie_side_by_side_as_in_a_model(tmp_path):
    choose, model = random.Random(3), set()
    segments = ["a", "b", "", "a-", "é" * 130, "é" * 130 + "x", "x" * 255, ".lakebinder-folder", ".lakebinder-empty"]
    segments += [".", "..", ".a"]
    with server_on(tmp_path / "old", None) as server:
        bucket = Bucket(Caller(server), "lake")
        bucket.create_bucket()
        for step in range(500):
            key = "/".join(choose.choices(segments, [6, 3, 2] + [1] * 9, k=choose.randint(1, 3)))
            if choose.random() < 0.3 and model:
                model.remove(key := choose.choice(sorted(model)))
                bucket.delete_object(Key=key)
                with refused("NoSuchKey", status=404):
                    bucket.read(key)
            elif key:
                model.add(key)
                bucket.put(key, key.encode())
            if step % 50 == 0:
                assert bucket.keys(size=7) == sorted(model)
        assert {"a", "a/", "a/b"} & model and any(it in model and f"{it}/a" in model for it in segments)
        for prefix in ("", "a/", "a", "/", "é", ".", "../", "a/./", "./a", "\0/"):
            rests = [it.removeprefix(prefix) for it in model if it.startswith(prefix)]
            wanted = sorted({prefix + "".join(it.partition("/")[:2]) for it in rests})
            assert bucket.keys(prefix, size=2, Delimiter="/") == wanted
        back_up(bucket.caller, tmp_path / "backup")
    restored = server_on(tmp_path / "new", None)
    restore(tmp_path / "backup", restored)
    with restored:
        bucket = Bucket(Caller(restored), "lake")
        assert {it: bucket.read(it).decode() for it in bucket.keys("")} == {it: it for it in model}
        bucket.delete_objects(Delete={"Objects": [{"Key": it} for it in model]})
        assert os.listdir(folder_of(bucket)) == []


def test_dots_in_a_key_lead_nowhere_else(bucket):
    bucket.put("secret/a.csv", b"1\n")
    allowed = {"Effect": "Allow", "Action": "s3:*", "Resource": f"arn:aws:s3:::{bucket.name}/open/*"}
    theirs = bucket.by(bucket.caller.user("limited", allowed))
    with refused("NoSuchKey", status=404):
        theirs.read("open/../secret/a.csv")
    dotted = ["open/../../../escaped", "open/../secret/a.csv", "open/./a.csv"]
    for key in dotted:
        theirs.put(key, b"2\n")
    theirs.copy_object(Key="open/a.csv", CopySource={"Bucket": bucket.name, "Key": "open/../secret/a.csv"})
    assert (bucket.read("secret/a.csv"), bucket.read("open/a.csv")) == (b"1\n", b"2\n")
    assert bucket.keys("open/.") == dotted and sorted(os.listdir(folder_of(bucket))) == ["open", "secret"]
    sql = Sql(bucket.caller)
    sql(f"CREATE EXTERNAL TABLE t (n int) {CSV} LOCATION '{bucket.url}/open/'")
    assert sql.column("SELECT n FROM t") == ["2"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_table_is_read_beside_an_object_of_its_folders_name(bucket, order):
    long = "v" * 300
    for key in ["t", "t/p=1", "t/p=1/a.csv", f"t/p={long}/a.csv"][::order]:
        bucket.put(key, b"7\n" * key.endswith(".csv"))
    sql = Sql(bucket.caller)
    sql(f"CREATE EXTERNAL TABLE t (n int) PARTITIONED BY (p string) {CSV} LOCATION '{bucket.url}/t'")
    sql("MSCK REPAIR TABLE t")
    sql(f"INSERT INTO t VALUES (8, '1'), (9, '{long}')")
    assert sql.lines("SELECT n, length(p) FROM t") == ["7|1", "7|300", "8|1", "9|300"]


def test_a_location_means_the_object_or_the_folder_and_never_the_wrong_one(bucket):
    sql = Sql(bucket.caller)
    for key, content in {"t/a": b"x,y\n1,2\n", "t/a/b.csv": b"p,q,r\n3,4,5\n", "e": b"6\n", "marked": b""}.items():
        bucket.put(key, content)
    assert bucket.caller.command("crawl", f"{bucket.url}/t", "--database", sql.database).returncode == 0
    crawled = {it: sql.lines(f"SELECT * FROM {it}") for it in sql.column("SHOW TABLES")}
    assert sorted(crawled.values()) == [["1|2"], ["3|4|5"]]
    with fails("NOT_SUPPORTED", "one file"):
        sql(f"INSERT INTO {min(crawled, key=crawled.get)} VALUES (1, 1)")
    for name, location in {"object": "e", "folder": "e/", "marked": "marked"}.items():
        sql(f"CREATE EXTERNAL TABLE {name} (n int) {CSV} LOCATION '{bucket.url}/{location}'")
    assert (sql.column("SELECT n FROM object"), sql.column("SELECT n FROM folder")) == (["6"], [])
    sql(f"CREATE EXTERNAL TABLE parts (n int) PARTITIONED BY (p int) {CSV} LOCATION '{bucket.url}/parts/'")
    sql(f"ALTER TABLE parts ADD PARTITION (p = 1) LOCATION '{bucket.url}/e'")
    for insert in ("INSERT INTO object VALUES 9", "INSERT INTO parts VALUES (9, 1)"):
        with fails("NOT_SUPPORTED", "one file"):
            sql(insert)
    sql(f"UNLOAD (SELECT 7) TO '{bucket.url}/e/' WITH (format = 'TEXTFILE')")
    sql("INSERT INTO marked VALUES 8")
    assert sql.lines("SELECT n FROM folder UNION ALL SELECT n FROM marked") == ["7", "8"]
    with refused("AccessDeniedException", "bucket absent does not exist"):
        sql("SELECT 1", ResultConfiguration={"OutputLocation": "s3://absent/"})


def test_a_large_folder_is_listed_right_while_it_changes(bucket):
    model = {f"flat/{it:04}" for it in range(0, 1400, 2)}
    (folder_of(bucket) / "flat").mkdir()
    for key in model:
        (folder_of(bucket) / key).touch()
    assert bucket.keys(size=100) == sorted(model)
    for added, removed in [("flat/0001", "flat/0000"), ("flat/0002/inner", "flat/0001"), ("flat/9", "flat/0002/inner")]:
        bucket.put(added)
        bucket.delete_object(Key=removed)
        model ^= {added, removed}
        assert bucket.keys(size=300) == sorted(model)
    assert bucket.keys("flat/", Delimiter="/") == sorted(model)
    assert bucket.keys("flat/", size=1, Delimiter="00") == bucket.keys("flat/", Delimiter="00")
    time.sleep(0.05)
    (folder_of(bucket) / "flat/by another program").touch()
    assert bucket.keys("flat/b") == ["flat/by another program"]


def test_a_deleted_bucket_leaves_nothing_to_the_next_of_its_name(bucket):
    other = bucket.caller.new_account("other")
    bucket.put_bucket_tagging(Tagging={"TagSet": [{"Key": "a", "Value": "b"}]})
    bucket.create_multipart_upload(Key="unfinished")
    bucket.put("a/")
    with refused("BucketNotEmpty", status=409):
        bucket.delete_bucket()
    bucket.delete_object(Key="a/")
    for stranger in (other, bucket.caller.user("nobody")):
        with refused("AccessDenied", status=403):
            bucket.by(stranger).delete_bucket()
    request, _ = bucket.signed("PUT", "late", content_length=2)
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", bucket.caller.server.port)) as slow:
        slow.request("PUT", f"/{bucket.name}/late", b"x", dict(request.headers))
        wait_until(lambda: os.listdir(folder_of(bucket, ".staging")), "the put to start")
        bucket.delete_bucket()
        with refused("NoSuchBucket", status=404):
            bucket.keys()
        theirs = bucket.by(other)
        theirs.create_bucket()
        slow.send(b"x")
        assert slow.getresponse().status == 404
    assert theirs.keys() == [] and "Uploads" not in theirs.list_multipart_uploads()
    with refused("NoSuchTagSet", status=404):
        theirs.get_bucket_tagging()


def test_a_file_that_another_program_wrote_is_an_object(bucket):
    etag = bucket.put("a", b"first", Metadata={"a": "b"})["ETag"]
    assert "ChecksumCRC32" in bucket.head_object(Key="a", ChecksumMode="ENABLED")
    (folder_of(bucket) / "a").write_text("second")
    assert bucket.read("a") == b"second" and bucket.head_object(Key="a")["ETag"] != etag
    folder_of(bucket).rename(folder_of(bucket, "unmounted"))
    with refused("InvalidArgument", "folder is missing"):
        bucket.keys()


def test_a_kill_leaves_whole_objects_and_old_uploads_are_swept(bucket):
    server = bucket.caller.server
    bucket.put("a", b"old")
    old, young = (
        {"Key": it, "UploadId": bucket.create_multipart_upload(Key=it)["UploadId"]} for it in ("old", "young")
    )
    part = {"PartNumber": 1, "ETag": bucket.upload_part(**young, PartNumber=1, Body=b"part")["ETag"]}
    os.utime(folder_of(bucket, ".uploads") / old["UploadId"], (0, 0))
    request, _ = bucket.signed("PUT", "a", content_length=4 * MIB)
    lines = [
        f"PUT /{bucket.name}/a HTTP/1.1",
        f"Host: 127.0.0.1:{server.port}",
        *map(": ".join, request.headers.items()),
    ]
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall("\r\n".join([*lines, "", ""]).encode() + bytes(2 * MIB))
        wait_until(lambda: any(it.stat().st_size for it in folder_of(bucket, ".staging").iterdir()), "the upload")
        assert bucket.read("a") == b"old"
        server.stop(signal.SIGKILL)
    server.start()
    bucket = bucket.by(Caller(server))
    wait_until(lambda: len(bucket.list_multipart_uploads()["Uploads"]) == 1, "the sweep")
    bucket.complete_multipart_upload(**young, MultipartUpload={"Parts": [part]})
    assert {key: bucket.read(key) for key in bucket.keys("")} == {"a": b"old", "young": b"part"}
    assert os.listdir(folder_of(bucket, ".staging")) == os.listdir(folder_of(bucket, ".uploads")) == []


def test_an_upload_is_completed_or_aborted_and_never_both(bucket):
    def succeeds(call):
        try:
            return bool(call())
        except ClientError as error:
            assert error.response["Error"]["Code"] == "NoSuchUpload"
            return False

    with ThreadPoolExecutor(2) as pool:
        for key in map(str, range(20)):
            upload = {"Key": key, "UploadId": bucket.create_multipart_upload(Key=key)["UploadId"]}
            parts = {
                "Parts": [{"PartNumber": 1, "ETag": bucket.upload_part(**upload, PartNumber=1, Body=b"a")["ETag"]}]
            }
            complete = partial(bucket.complete_multipart_upload, **upload, MultipartUpload=parts)
            is_completed, is_aborted = pool.map(succeeds, [complete, partial(bucket.abort_multipart_upload, **upload)])
            assert is_completed != is_aborted and bucket.keys(key) == [key] * is_completed


def test_a_put_is_synced_before_it_is_answered(bucket, tmp_path):
    trace = tmp_path / "trace"
    command = ["strace", "-f", "-y", "-e", "trace=fsync,fdatasync,writev,/rename", "-o", trace]
    with subprocess.Popen(
        [*command, f"--attach={bucket.caller.server.process.pid}"], stderr=subprocess.DEVNULL
    ) as strace:
        try:
            wait_until(lambda: bucket.head_bucket() and trace.exists() and "HTTP/1.1" in trace.read_text(), "strace")
            bucket.put("new/a")
            bucket.head_bucket()
        finally:
            strace.send_signal(signal.SIGINT)
    until_reply = trace.read_text().partition(".staging")[2].rpartition("/new/a")
    assert f"{bucket.name}>" in until_reply[0] and re.search(r"fsync\(\d+<[^>]*\.staging", trace.read_text())
    assert re.search(r"fsync\(\d+<[^>]*/new>", until_reply[2].partition("HTTP/1.1 200")[0])


def test_a_new_object_feeds_a_crawler_in_event_mode(bucket):
    service_role(bucket.caller, "crawler", CRAWL)
    bucket.put("t/day=1/a.csv", b"id,who\n1,ann\n")
    crawler = Crawler(bucket.caller.server, f"{bucket.url}/t", mode="CRAWL_EVENT_MODE")
    crawler.run()
    bucket.put("t/day=2/a.csv", b"id,who\n2,bo\n")
    table = {"DatabaseName": crawler.name, "TableName": "t"}
    wait_until(lambda: values(crawler.glue, table) == [["1"], ["2"]], "the crawl")


def test_any_key_will_do_under_trust_and_tls_sends_chunks(tmp_path):
    certificate, key = make_certificate(tmp_path)
    with Server(tmp_path, "--auth", "trust", "--tls-cert", str(certificate), "--tls-key", str(key)) as server:
        s3 = client("s3", server.url, verify=str(certificate), aws_access_key_id="any", region_name="eu-west-1")
        s3.create_bucket(Bucket="lake")
        s3.put_object(Bucket="lake", Key="a", Body=b"ab" * MIB)
        assert s3.get_object(Bucket="lake", Key="a")["Body"].read() == b"ab" * MIB
