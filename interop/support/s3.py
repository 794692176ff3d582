"""A bucket behind the S3 endpoint, and hand-signed requests to it."""

import contextlib
import hashlib
import http.client
import re
import uuid

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from harness.server import KEY_ID, REGION, SECRET, Server, client
from support.callers import Caller
from support.iam import ALLOW_ALL

S3_KEYS = {"LAKEBINDER_S3_ACCESS_KEY_ID": KEY_ID, "LAKEBINDER_S3_SECRET_ACCESS_KEY": SECRET}
ALL_OF_S3 = {**ALLOW_ALL, "Action": "s3:*"}
MIB = 1 << 20
# The one key of the tests' MinIO.
KMS_KEY = "tests"


class Bucket:
    """One bucket, as someone reaches it through the S3 endpoint."""

    def __init__(self, caller, name):
        self.caller, self.s3, self.name, self.url = caller, caller.s3, name, f"s3://{name}"

    def by(self, caller):
        return Bucket(caller, self.name)

    def __getattr__(self, operation):
        return lambda **request: getattr(self.s3, operation)(Bucket=self.name, **request)

    def put(self, key, body=b"x", **more):
        return self.put_object(Key=key, Body=body, **more)

    def read(self, key, **more):
        return self.get_object(Key=key, **more)["Body"].read()

    def keys(self, prefix="", version="list_objects_v2", size=1000, **more):
        """With the common prefixes, from all pages."""
        paging = {"PaginationConfig": {"PageSize": size}}
        found = []
        for page in self.s3.get_paginator(version).paginate(Bucket=self.name, Prefix=prefix, **paging, **more):
            own = [it["Key"] for it in page.get("Contents", [])] + [
                it["Prefix"] for it in page.get("CommonPrefixes", [])
            ]
            assert len(own) == size if page["IsTruncated"] else len(own) <= size
            found += sorted(own)
        return found

    def signed(self, method, path, payload="UNSIGNED-PAYLOAD", **headers):
        """The request, and its signer."""
        named = {name.replace("_", "-"): str(value) for name, value in headers.items()}
        request = AWSRequest(method, f"{self.caller.server.url}/{self.name}/{path}", headers=named)
        signer = S3SigV4Auth(Credentials(*self.caller.key), "s3", REGION)
        signer.payload = lambda _: payload
        signer.add_auth(request)
        return request, signer

    def send(self, request, body=b"", **unsigned):
        """Sends what boto3 would not. Returns the status, and the error's code if there is one."""
        server = self.caller.server
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
            connection.request(
                request.method, request.url.removeprefix(server.url), body, {**request.headers, **unsigned}
            )
            reply = connection.getresponse()
            return reply.status, "".join(re.findall("<Code>(.*)</Code>", reply.read().decode()))


def signed_chunks(request, signer, chunks, trailer=None):
    """The body of a request whose payload is `STREAMING-AWS4-HMAC-SHA256-PAYLOAD`, with or without `-TRAILER`."""
    previous = request.headers["Authorization"].rpartition("=")[2]

    def sign(kind, *parts):
        nonlocal previous
        hashes = [hashlib.sha256(it).hexdigest() for it in parts]
        lines = [f"AWS4-HMAC-SHA256-{kind}", request.context["timestamp"], signer.credential_scope(request), previous]
        previous = signer.signature("\n".join(lines + hashes), request)
        return previous.encode()

    body = b"".join(
        b"%x;chunk-signature=%b\r\n%b\r\n" % (len(it), sign("PAYLOAD", b"", it), it) for it in [*chunks, b""]
    )
    if trailer:
        body = b"%b%b\r\nx-amz-trailer-signature:%b\r\n\r\n" % (body[:-2], trailer, sign("TRAILER", trailer + b"\n"))
    return body


@contextlib.contextmanager
def s3_bucket(folder, *flags, s3_url=None, store=None):
    """Yields root's new bucket: one of the server's own or, with `s3_url`, one that it passes through to."""
    name = f"b{uuid.uuid4().hex}"
    behind = ["--lake", f"s3://{name}", "--s3-endpoint", s3_url] if s3_url else []
    server = Server(folder, *behind, *flags, store=store)
    server.environment |= S3_KEYS if s3_url else {}
    with server:
        client("s3", s3_url or server.url).create_bucket(Bucket=name)
        yield Bucket(Caller(server), name)
