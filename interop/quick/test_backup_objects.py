"""What an archive hides, and the embedded buckets in it."""

import random

import pytest
import urllib3
from botocore.credentials import Credentials

from harness.process import wait_until
from harness.server import MASTER_KEY, signed_headers
from support.athena import Sql
from support.backups import back_up, restore, server_on
from support.callers import Caller
from support.errors import refused
from support.s3 import MIB, Bucket

HEAD_BYTES, CHUNK_BYTES = len("lakebinder archive 2\n") + 8 + 32, (64 << 10) + 16


def noise(size):
    return random.Random(size).randbytes(size)


def objects(root):
    """All that a client can learn of each bucket and object."""
    found = {}
    for bucket in (Bucket(root, it["Name"]) for it in root.s3.list_buckets()["Buckets"]):
        replies = {key: bucket.get_object(Key=key) for key in bucket.keys("")}
        found[bucket.name] = {
            key: it | {"Body": it["Body"].read(), "ResponseMetadata": None} for key, it in replies.items()
        }
    return found


@pytest.fixture
def bucket(tmp_path):
    with server_on(tmp_path / "old", None) as server:
        bucket = Bucket(Caller(server), "lake")
        bucket.create_bucket()
        yield bucket


def test_a_default_install_comes_back_with_its_lake(bucket, tmp_path):
    root, file = bucket.caller, tmp_path / "file"
    root.s3.create_bucket(Bucket="empty")
    bucket.put("a/b c/é.csv", b"1,2", ContentType="text/csv", Metadata={"owner": "ann"}, CacheControl="no-cache")
    bucket.put("a/marker/", b"")
    bucket.put("a/.hidden", b"")
    upload = {"Key": "parts", "UploadId": bucket.create_multipart_upload(Key="parts")["UploadId"]}
    parts = [
        {"PartNumber": n, "ETag": bucket.upload_part(**upload, PartNumber=n, Body=noise(size))["ETag"]}
        for n, size in [(1, 5 * MIB), (2, 7)]
    ]
    bucket.complete_multipart_upload(**upload, MultipartUpload={"Parts": parts})
    bucket.create_multipart_upload(Key="unfinished")
    sql = Sql(root, "s3://lake/db")
    sql("CREATE TABLE plain AS SELECT 1 AS n")
    sql("CREATE TABLE ice WITH (table_type = 'ICEBERG', is_external = false) AS SELECT 2 AS n")
    before = objects(root)
    back_up(root, file)
    for turn in range(2):
        with_it = server_on(tmp_path / f"new{turn}", None)
        assert f"and {len(before['lake'])} objects" in restore(file, with_it)
        with with_it:
            root = root.at(with_it)
            assert objects(root) == before
            assert sql.by(root).lines("SELECT * FROM plain, ice") == ["1|2"]
            back_up(root, file)


def test_an_archive_shows_nothing_without_the_key(bucket, tmp_path):
    """Noise is stored as it is by zstd, so only encryption hides it."""
    bucket.put("f", noise(MIB))
    Sql(bucket.caller)("SELECT 'a-planted-value'")
    back_up(bucket.caller, tmp_path / "file")
    whole = (tmp_path / "file").read_bytes()
    assert b"\x28\xb5\x2f\xfd" not in whole[: HEAD_BYTES + 4] and b"a-planted-value" not in whole
    assert len(whole) > MIB and not any(noise(MIB)[at : at + 16] in whole for at in range(0, MIB, 50_000))


def test_a_cut_or_reordered_archive_restores_nothing(bucket, tmp_path):
    bucket.put("f", noise(MIB))
    back_up(bucket.caller, tmp_path / "file")
    whole, target = (tmp_path / "file").read_bytes(), server_on(tmp_path / "new", None)
    head, chunks = (
        whole[:HEAD_BYTES],
        [whole[at : at + CHUNK_BYTES] for at in range(HEAD_BYTES, len(whole), CHUNK_BYTES)],
    )
    assert len(chunks) > 16
    for changed in ([], chunks[:-1], [*chunks[:5], *chunks[6:]], [*chunks[:5], chunks[6], chunks[5], *chunks[7:]]):
        (tmp_path / "file").write_bytes(head + b"".join(changed))
        assert "it is cut short, or was changed" in restore(tmp_path / "file", target)
    assert not target.data.exists()


def test_objects_are_left_out_by_a_flag_or_where_they_have_no_place(bucket, postgres, tmp_path):
    root, file, small = bucket.caller, tmp_path / "file", tmp_path / "small"
    bucket.put("f", noise(MIB))
    back_up(root, file)
    assert root.command("backup", "--no-objects", str(small)).returncode == 0 and small.stat().st_size < MIB / 10
    assert "were not restored" in restore(file, server_on(tmp_path / "node", postgres.new_database()))
    assert "were not restored" not in restore(small, server_on(tmp_path / "node", postgres.new_database()))

    taken = server_on(tmp_path / "taken", None)
    (taken.data / "buckets/lake").mkdir(parents=True)
    (taken.data / "buckets/lake/copied").write_text("by hand")
    assert "Nothing was restored" in restore(file, taken)
    done = root.command("restore", str(file), "--no-objects", *taken.command[4:6], LAKEBINDER_MASTER_KEY=MASTER_KEY)
    assert "and 0 objects" in done.stdout
    with taken:
        assert bucket.by(root.at(taken)).keys() == ["copied"]
    with refused("NoSuchKey", status=404):
        bucket.read("copied")


def test_the_objects_are_those_of_the_catalogs_moment(bucket, tmp_path):
    """The reply is held up in its first object, while all that comes after it changes."""
    root, server = bucket.caller, bucket.caller.server
    bucket.put("a-large", noise(48 * MIB))
    for key in ("kept", "replaced", "t/deleted", "u/deleted", "u/kept", "was-a-file"):
        bucket.put(key, key.encode(), Metadata={"key": key})
    before = objects(root)
    headers = signed_headers(server.url, "CreateBackup", b"{}", Credentials(*root.key), "lakebinder")
    reply, abandoned = (
        urllib3.PoolManager().request("POST", server.url, body=b"{}", headers=headers, preload_content=False)
        for _ in range(2)
    )
    for key in ("t/deleted", "u/deleted", "was-a-file"):
        bucket.delete_object(Key=key)
    for key in ("replaced", "replaced", "a-large", "t/merged", "new", "was-a-file/inside"):
        bucket.put(key, b"later")
    abandoned.close()
    (tmp_path / "file").write_bytes(reply.read())
    wait_until(lambda: not any((server.data / "buckets/.staging").iterdir()), "the kept files to go")
    restored = server_on(tmp_path / "new", None)
    restore(tmp_path / "file", restored)
    with restored:
        assert objects(root.at(restored)) == before
