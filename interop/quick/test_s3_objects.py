"""S3's calls, on the server's own buckets and through it on MinIO."""

import base64
import datetime
import hashlib
import io
import random
import uuid
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import ClientError

from harness.server import client
from support.errors import refused
from support.s3 import ALL_OF_S3, MIB, s3_bucket, signed_chunks

CONTENT = random.Random(1).randbytes(17 * MIB)


@pytest.fixture(scope="module", params=["embedded", "passed through"])
def bucket(request, tmp_path_factory):
    s3_url = None if request.param == "embedded" else request.getfixturevalue("s3_url")
    with s3_bucket(tmp_path_factory.mktemp("s3"), s3_url=s3_url) as own:
        yield own


@pytest.fixture
def key():
    return uuid.uuid4().hex


def crc32(content):
    return base64.b64encode(zlib.crc32(content).to_bytes(4)).decode()


def test_an_object_comes_back_as_it_was_put(bucket, key):
    key += "/a b+c%2F=ä?#&<>'\".txt"
    headers = {
        "ContentType": "text/csv",
        "CacheControl": "max-age=1",
        "ContentEncoding": "gzip",
        "Metadata": {"a": "b"},
    }
    etag = bucket.put(key, b"0123456789", **headers)["ETag"]
    assert etag == f'"{hashlib.md5(b"0123456789").hexdigest()}"'
    for reply in (bucket.get_object(Key=key), bucket.head_object(Key=key)):
        assert {name: reply[name] for name in headers} == headers and (reply["ETag"], reply["ContentLength"]) == (
            etag,
            10,
        )
    (listed,) = bucket.list_objects_v2(Prefix=key)["Contents"]
    assert (listed["Key"], listed["ETag"], listed["Size"]) == (key, etag, 10)
    assert abs(listed["LastModified"] - reply["LastModified"]).total_seconds() < 1
    for asked, content in [("2-4", b"234"), ("7-", b"789"), ("-2", b"89"), ("8-99", b"89"), ("-99", b"0123456789")]:
        assert bucket.read(key, Range=f"bytes={asked}") == content
    for call in (bucket.get_object, bucket.head_object):
        reply = call(Key=key, Range="bytes=2-4")
        assert (reply["ContentRange"], reply["ResponseMetadata"]["HTTPStatusCode"]) == ("bytes 2-4/10", 206)
    with refused("InvalidRange", status=416):
        bucket.read(key, Range="bytes=10-")
    for body in (b"", b"", b"again"):
        bucket.put(key, body)
        assert bucket.read(key) == body
    for _ in range(2):
        bucket.delete_object(Key=key)
    with refused("NoSuchKey", status=404):
        bucket.read(key)
    with refused("404", status=404):
        bucket.head_object(Key=key)
    with refused("NoSuchBucket", "absent", 404):
        bucket.s3.get_object(Bucket="absent", Key="a")


def test_buckets_are_listed_and_located(bucket):
    assert [it["Name"] for it in bucket.s3.list_buckets()["Buckets"]] == [bucket.name]
    assert bucket.get_bucket_location()["LocationConstraint"] is None
    assert bucket.head_bucket(ExpectedBucketOwner=bucket.caller.account)["BucketRegion"] == "us-east-1"
    with refused("AccessDenied", "expected owner", 403):
        bucket.put("a", ExpectedBucketOwner="111111111111")


def test_conditions(bucket, key):
    with refused("NoSuchKey", status=404):
        bucket.read(key, IfMatch='"a"')
    etag = bucket.put(key, b"1", IfNoneMatch="*")["ETag"]
    past = datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC)
    for call in (
        lambda: bucket.put(key, b"2", IfNoneMatch="*"),
        lambda: bucket.put(key, b"2", IfMatch='"other"'),
        lambda: bucket.read(key, IfMatch='"other"'),
        lambda: bucket.read(key, IfUnmodifiedSince=past),
        lambda: bucket.copy_object(Key=f"{key}2", CopySource=f"{bucket.name}/{key}", CopySourceIfNoneMatch=etag),
    ):
        with refused("PreconditionFailed", status=412):
            call()
    for condition in ({"IfNoneMatch": etag}, {"IfModifiedSince": bucket.head_object(Key=key)["LastModified"]}):
        with refused("304", status=304):
            bucket.read(key, **condition)
    assert bucket.read(key, IfMatch=etag, IfModifiedSince=past) == b"1"
    bucket.put(key, b"3", IfMatch=etag)
    url = bucket.s3.generate_presigned_url("get_object", {"Bucket": bucket.name, "Key": key})
    for known, status in [(etag, 200), (bucket.head_object(Key=key)["ETag"], 206)]:
        resumed = urllib3.request("GET", url, headers={"Range": "bytes=0-", "If-Range": known})
        assert (resumed.status, resumed.data) == (status, b"3")


def test_one_of_many_conditional_puts_wins(bucket, key):
    def put(number):
        try:
            return bucket.put(key, b"%d" % number, IfNoneMatch="*") and [b"%d" % number]
        except ClientError as error:
            assert error.response["Error"]["Code"] == "PreconditionFailed"
            return []

    with ThreadPoolExecutor(16) as pool:
        assert [won for it in pool.map(put, range(32)) for won in it] == [bucket.read(key)]


def test_listings_agree_with_a_model(bucket, key):
    choose = random.Random(2)
    folders, files = ["a", "a-b", "a.b", "a0", "é", "b c"], ["a!", "a+f", "f-1", "f-2", "z", "ü"]
    paths = ("/".join([*choose.choices(folders, k=choose.randrange(3)), choose.choice(files)]) for _ in range(60))
    keys = sorted({f"{key}/{it}" for it in paths})
    for it in keys:
        bucket.put(it)
    for prefix in ("", "/", "/a", "/a/", "/a-b/a", "/é/", "/none", "/z/"):
        prefix = key + prefix
        for delimiter in ("", "/", "-"):
            rests = [it.removeprefix(prefix) for it in keys if it.startswith(prefix)]
            wanted = sorted({prefix + ("".join(it.partition(delimiter)[:2]) if delimiter else it) for it in rests})
            for version, size in [("list_objects", 3), ("list_objects_v2", 7), ("list_objects_v2", 1000)]:
                assert bucket.keys(prefix, version, size, Delimiter=delimiter) == wanted, (prefix, delimiter, size)
    for start in (keys[20], f"{key}/a", f"{key}/a/", "!", "~"):
        assert bucket.keys(key, StartAfter=start) == [it for it in keys if it > start]
    assert bucket.list_objects_v2(Prefix=key, MaxKeys=0)["KeyCount"] == 0
    reply = bucket.delete_objects(Delete={"Objects": [{"Key": it} for it in [*keys, "absent", "a\tb"]]})
    assert len(reply["Deleted"]) == len(keys) + 1 and [it["Code"] for it in reply["Errors"]] == ["InvalidArgument"]
    assert bucket.keys(key, Delimiter="/") == []


def test_a_folder_can_be_marked(bucket, key):
    bucket.put(f"{key}/", b"")
    assert bucket.keys(key) == bucket.keys(key, Delimiter="/") == [f"{key}/"] and bucket.read(f"{key}/") == b""
    bucket.delete_object(Key=f"{key}/")
    assert bucket.keys(key, Delimiter="/") == []


def test_copies(bucket, key):
    bucket.put(key, b"abc", Metadata={"a": "b"}, ContentType="text/plain")
    source = {"CopySource": {"Bucket": bucket.name, "Key": key}}
    bucket.copy_object(Key=f"{key} 2", **source)
    bucket.copy_object(Key=key, **source, MetadataDirective="REPLACE", Metadata={"c": "d"})
    assert [bucket.head_object(Key=it)["Metadata"] for it in (key, f"{key} 2")] == [{"c": "d"}, {"a": "b"}]
    assert bucket.read(key) == bucket.read(f"{key} 2") == b"abc"
    with refused("InvalidRequest", "itself"):
        bucket.copy_object(Key=key, **source)
    with refused("NoSuchKey", status=404):
        bucket.copy_object(Key=key, CopySource=f"{bucket.name}/absent")


def test_managed_transfers(bucket, key):
    config, back = TransferConfig(multipart_chunksize=5 * MIB), io.BytesIO()
    bucket.s3.upload_fileobj(io.BytesIO(CONTENT), bucket.name, key, {"Metadata": {"a": "b"}}, Config=config)
    digests = b"".join(hashlib.md5(CONTENT[it : it + 5 * MIB]).digest() for it in range(0, len(CONTENT), 5 * MIB))
    head = bucket.head_object(Key=key)
    assert (head["ETag"], head["Metadata"]) == (f'"{hashlib.md5(digests).hexdigest()}-4"', {"a": "b"})
    bucket.s3.copy({"Bucket": bucket.name, "Key": key}, bucket.name, f"{key}2", Config=config)
    bucket.s3.download_fileobj(bucket.name, f"{key}2", back, Config=config)
    assert back.getvalue() == CONTENT


@pytest.mark.parametrize(
    "parts",
    [
        [(2, 5), (1, 5), (3, 1)],
        [(3, 1), (1, 5), (2, 6)],
        [(1, 5), (2, 5), (1, 5)],
        [(7, 5), (10_000, 0)],
        [(1, 1)],
    ],
)
def test_parts_in_any_order_and_size(bucket, key, parts):
    upload = {"Key": key, "UploadId": bucket.create_multipart_upload(Key=key)["UploadId"]}
    bodies, etags = {}, {}
    for shift, (number, size) in enumerate(parts):
        bodies[number] = CONTENT[shift : shift + size * MIB]
        etags[number] = bucket.upload_part(**upload, PartNumber=number, Body=bodies[number])["ETag"]
    listed = [{"PartNumber": number, "ETag": etags[number]} for number in sorted(etags)]
    paged = bucket.s3.get_paginator("list_parts").paginate(Bucket=bucket.name, **upload, MaxParts=1)
    assert list(paged.search("Parts[].{PartNumber: PartNumber, ETag: ETag}")) == listed
    assert bucket.keys(key) == []
    whole = b"".join(bodies[number] for number in sorted(bodies))
    summed = {"Parts": [{**it, "ChecksumCRC32": crc32(bodies[it["PartNumber"]])} for it in listed]}
    request = {**upload, "MultipartUpload": summed, "ChecksumCRC32": crc32(whole)}
    first, again = (bucket.complete_multipart_upload(**request)["ETag"] for _ in range(2))
    assert bucket.read(key) == whole and first == again
    with refused("NoSuchUpload", status=404):
        bucket.upload_part(**upload, PartNumber=1, Body=b"late")


def test_an_upload_survives_each_refusal(bucket, key):
    upload = {"Key": key, "UploadId": bucket.create_multipart_upload(Key=key)["UploadId"]}
    one, two = (
        {"PartNumber": it, "ETag": bucket.upload_part(**upload, PartNumber=it, Body=b"%d" % it)["ETag"]}
        for it in (1, 2)
    )
    bucket.put(key, b"old")
    for code, status, parts, more in [
        ("EntityTooSmall", 400, [one, two], {}),
        ("InvalidPartOrder", 400, [two, one], {}),
        ("InvalidPart", 400, [{**one, "ETag": two["ETag"]}], {}),
        ("InvalidRequest", 400, [one], {"MpuObjectSize": 5}),
        ("PreconditionFailed", 412, [one], {"IfNoneMatch": "*"}),
        ("BadDigest", 400, [one], {"ChecksumCRC32": crc32(b"2")}),
    ]:
        with refused(code, status=status):
            bucket.complete_multipart_upload(**upload, MultipartUpload={"Parts": parts}, **more)
    with refused("BadDigest"):
        bucket.upload_part(**upload, PartNumber=1, Body=b"9", ChecksumCRC32=crc32(b"1"))
    with refused("InvalidArgument", "10000"):
        bucket.upload_part(**upload, PartNumber=10_001, Body=b"")
    with refused("NoSuchUpload", status=404):
        bucket.upload_part(**{**upload, "Key": "other"}, PartNumber=1, Body=b"")
    assert bucket.read(key) == b"old"
    bucket.complete_multipart_upload(**upload, MultipartUpload={"Parts": [one]})
    assert bucket.read(key) == b"1"

    upload["UploadId"] = bucket.create_multipart_upload(Key=key)["UploadId"]
    assert [it["UploadId"] for it in bucket.list_multipart_uploads(Prefix=key)["Uploads"]] == [upload["UploadId"]]
    bucket.abort_multipart_upload(**upload)
    assert "Uploads" not in bucket.list_multipart_uploads(Prefix=key)


@pytest.mark.parametrize("size", [0, 3, MIB])
def test_content_that_is_not_as_claimed_replaces_nothing(bucket, key, size):
    bucket.put(key, b"old")
    content, other_md5 = CONTENT[:size], base64.b64encode(hashlib.md5(b"other").digest()).decode()
    wrong = {"ChecksumCRC32": crc32(b"other"), "ChecksumCRC32C": "AAAAAQ==", "ChecksumCRC64NVME": "AAAAAAAAAAE="}
    for name, value in {
        **wrong,
        "ChecksumSHA1": other_md5,
        "ChecksumSHA256": other_md5,
        "ContentMD5": other_md5,
    }.items():
        with refused("BadDigest"):
            bucket.put(key, content, **{name: value})
    request, _ = bucket.signed("PUT", key, hashlib.sha256(b"other").hexdigest())
    assert bucket.send(request, content) == (400, "XAmzContentSHA256Mismatch")
    assert bucket.read(key) == b"old"
    for algorithm in ("SHA1", "SHA256"):
        digest = base64.b64encode(hashlib.new(algorithm, content).digest()).decode()
        assert bucket.put(key, content, ChecksumAlgorithm=algorithm)[f"Checksum{algorithm}"] == digest
    bucket.put(key, b"123456789", ChecksumCRC32C="4waSgw==")
    bucket.put(key, b"123456789", ChecksumCRC64NVME="rosUhgp5mIg=")


def test_chunked_bodies(bucket, key):
    chunks, signed = [CONTENT[:MIB], b"end"], "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"
    whole = b"".join(chunks)
    trailer = f"x-amz-checksum-crc32:{crc32(whole)}".encode()
    sized = {"x_amz_decoded_content_length": len(whole), "content_encoding": "aws-chunked"}
    trailing = {**sized, "x_amz_trailer": "x-amz-checksum-crc32"}
    plain, signer = bucket.signed("PUT", key, signed, **sized)
    trailed, its_signer = bucket.signed("PUT", key, f"{signed}-TRAILER", **trailing)
    unsigned, _ = bucket.signed("PUT", key, "STREAMING-UNSIGNED-PAYLOAD-TRAILER", **trailing)
    unsigned_body = b"%x\r\n%b\r\n0\r\n%b\r\n\r\n" % (len(whole), whole, trailer)
    for request, body, tampered in [
        (plain, signed_chunks(plain, signer, chunks), (403, "SignatureDoesNotMatch")),
        (trailed, signed_chunks(trailed, its_signer, chunks, trailer), (403, "SignatureDoesNotMatch")),
        (unsigned, unsigned_body, (400, "BadDigest")),
    ]:
        bucket.put(key, b"old")
        assert bucket.send(request, body.replace(b"end\r\n", b"END\r\n")) == tampered
        assert bucket.send(request, body[: MIB // 2]) == (400, "IncompleteBody")
        assert bucket.send(request, b"zz\r\n" + body) == (400, "InvalidRequest")
        assert bucket.read(key) == b"old"
        assert bucket.send(request, body) == (200, "")
        assert bucket.read(key) == whole and "ContentEncoding" not in bucket.head_object(Key=key)
    assert bucket.send(unsigned, unsigned_body.replace(trailer, b"")) == (400, "InvalidRequest")
    assert bucket.send(plain, signed_chunks(plain, signer, chunks[:1])) == (400, "IncompleteBody")


@pytest.mark.parametrize("version", [None, "s3v4"])
def test_presigned_urls(bucket, key, version):
    names = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
    keys = dict(zip(names, bucket.caller.role(key, ALL_OF_S3).key, strict=True))
    s3 = client("s3", bucket.caller.server.url, **keys, config=Config(signature_version=version))
    key += "/a b+ä.html"

    def url(operation, seconds=60, **more):
        return s3.generate_presigned_url(operation, {"Bucket": bucket.name, "Key": key, **more}, seconds)

    page, html = b"<script>alert(1)</script>", {"Content-Type": "text/html"}
    assert urllib3.request("PUT", url("put_object", ContentType="text/html"), body=page, headers=html).status == 200
    got = urllib3.request("GET", url("get_object", ResponseContentDisposition='inline; filename="a b"'))
    assert (got.data, got.headers["Content-Disposition"]) == (page, 'attachment; filename="a b"')
    assert got.headers["X-Content-Type-Options"] == "nosniff" and "sandbox" in got.headers["Content-Security-Policy"]
    for method, address, headers in [
        ("GET", url("get_object").replace(".html", ".htm"), {}),
        ("DELETE", url("get_object"), {}),
        ("GET", url("get_object", -5), {}),
        ("GET", url("get_object", 8 * 86_400), {}),
        ("PUT", url("put_object"), {"x-amz-copy-source": f"{bucket.name}/other"}),
        ("PUT", url("put_object") + f"&x-amz-copy-source={bucket.name}/other", {}),
    ]:
        assert urllib3.request(method, address, headers=headers).status in (400, 403), (method, address)
    assert bucket.read(key) == page


def test_strangers_get_nothing(bucket, key):
    bucket.put(key)
    for code, keys in [
        ("InvalidAccessKeyId", {"aws_access_key_id": "unknown"}),
        ("SignatureDoesNotMatch", {"aws_secret_access_key": "wrong"}),
    ]:
        with refused(code, status=403):
            client("s3", bucket.caller.server.url, **keys).put_object(Bucket=bucket.name, Key=key, Body=CONTENT)
    assert urllib3.request("GET", f"{bucket.caller.server.url}/{bucket.name}/{key}").status in (400, 403)
    assert bucket.read(key) == b"x"


def test_what_is_not_implemented_says_so_and_changes_nothing(bucket, key, request):
    bucket.put(key, b"old")
    for name, call in [
        ("PutBucketCors", lambda: bucket.put_bucket_cors(CORSConfiguration={"CORSRules": []})),
        ("versioning", lambda: bucket.put_bucket_versioning(VersioningConfiguration={"Status": "Enabled"})),
        ("PutObjectAcl", lambda: bucket.put_object_acl(Key=key, ACL="public-read")),
        ("x-amz-acl", lambda: bucket.put(key, ACL="public-read")),
        ("customer", lambda: bucket.put(key, SSECustomerAlgorithm="AES256", SSECustomerKey="k" * 32)),
        ("if-match", lambda: bucket.delete_object(Key=key, IfMatch="a")),
        ("renameObject", lambda: bucket.rename_object(Key=key, RenameSource="a")),
    ]:
        with refused("NotImplemented", name, 501):
            call()
    with refused("InvalidArgument", "order"):
        bucket.put(key, Metadata={"snowball-auto-extract": "true"})
    with refused("MetadataTooLarge"):
        bucket.put(key, Metadata={"a": "b" * 2048})
    is_embedded = request.node.callspec.params["bucket"] == "embedded"
    dotted = [] if is_embedded else ["../other/a", "a/../../b", "./a", "a/.."]
    for unsafe in [*dotted, "a\x01", "..\x7f"]:
        with refused("InvalidArgument", "cannot be used"):
            bucket.put(unsafe)
    with refused("KeyTooLongError", "1,024"):
        bucket.put("a/" * 600)
    assert bucket.read(key) == b"old"
