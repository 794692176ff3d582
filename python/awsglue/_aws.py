"""Calls to the lakebinder server that the AWS_* variables name."""

import json
import os
import time
from functools import cache
from typing import Any

from awsglue import _run

# The account, which is None for the caller's own, the database and the table.
TableName = tuple[str | None, str, str]
MAX_ATTEMPTS = 9
THREADS = 16


class GlueError(Exception):
    """What a script has asked of awsglue cannot be done."""


def endpoint() -> str:
    if not (url := os.environ.get("AWS_ENDPOINT_URL")):
        raise GlueError("AWS_ENDPOINT_URL must name a lakebinder server. The pytest fixture `lakebinder` sets it.")
    return url.rstrip("/")


def _identity() -> tuple[str, str | None]:
    """A test can change the server or the role between two calls."""
    return endpoint(), os.environ.get("AWS_ACCESS_KEY_ID")


@cache
def _session(_: object) -> Any:
    import boto3

    return boto3.Session()


@cache
def _client(identity: tuple[str, str | None], service: str) -> Any:
    from botocore.config import Config

    # Enough attempts to outlast a restart of the server.
    config = Config(retries={"mode": "standard", "max_attempts": MAX_ATTEMPTS}, max_pool_connections=THREADS)
    return _session(identity).client(service, endpoint_url=identity[0], config=config)


@cache
def _http() -> Any:
    from botocore.httpsession import URLLib3Session

    return URLLib3Session(verify=os.environ.get("AWS_CA_BUNDLE") or True)


def client(service: str) -> Any:
    return _client(_identity(), service)


def post(path: str, body: bytes, headers: dict[str, str]) -> Any:
    """Returns the reply's body as a stream."""
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.exceptions import EndpointConnectionError

    session = _session(_identity())
    for attempt in range(MAX_ATTEMPTS):
        request = AWSRequest("POST", endpoint() + path, headers, body, stream_output=True)
        SigV4Auth(session.get_credentials(), "lakebinder", session.region_name or "us-east-1").add_auth(request)
        try:
            reply = _http().send(request.prepare())
        except EndpointConnectionError as error:
            why = str(error)
        else:
            if reply.status_code == 200:
                return reply.raw
            why = json.loads(reply.text).get("Message", "") if reply.text.startswith("{") else reply.text
            if not reply.headers.get("x-amzn-errortype", "").startswith("Throttl"):
                break
        time.sleep(0.1 * 2**attempt)
    raise GlueError(why)


def stream(operation: str, **request: object) -> Any:
    headers = {"Content-Type": "application/x-amz-json-1.1", "X-Amz-Target": f"Lakebinder.{operation}"}
    return post("/", json.dumps(request).encode(), headers)


def call(operation: str, **request: object) -> Any:
    return json.load(stream(operation, **request))


def located(name: TableName, member: str = "TableName") -> dict[str, str]:
    """The members that name a table in a request."""
    return {"DatabaseName": name[1], member: name[2]} | ({"CatalogId": name[0]} if name[0] else {})


def get_table(name: TableName) -> dict[str, Any]:
    return dict(client("glue").get_table(**located(name, "Name"))["Table"])


_tables_read: dict[TableName, None] = {}


def note_read(name: TableName) -> None:
    _tables_read[name] = None


def note_write(name: TableName) -> None:
    """In lineage, a table is made from all that its run had read before."""
    run, sources = _run.current(), [located(it) for it in list(_tables_read) if it != name]
    if run and sources:
        try:
            call("AddRunLineage", RunId=run.run_id, Sources=sources, Target=located(name))
        except GlueError as error:
            # The rows are written, and a retry would write them again.
            _run.warn(f"The lineage of {name[1]}.{name[2]} was not recorded: {error}")
