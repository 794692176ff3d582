"""What many tests say."""

import contextlib
import http.client
import json
import subprocess

import pytest
from botocore.exceptions import ClientError

from harness.server import signed_headers


@contextlib.contextmanager
def refused(code, message="", status=400):
    with pytest.raises(ClientError) as caught:
        yield
    reply = caught.value.response
    assert (reply["Error"]["Code"], reply["ResponseMetadata"]["HTTPStatusCode"]) == (code, status), reply["Error"]
    assert message in reply["Error"]["Message"]


def columns(**types):
    return [{"Name": name, "Type": kind} for name, kind in types.items()]


def table_input(name="t", **keys):
    storage = {"Columns": columns(id="bigint"), "Location": f"s3://lake/{name}"}
    return {"Name": name, "StorageDescriptor": storage, "PartitionKeys": columns(**keys)}


def make_table(glue, db, values=(), name="t", **keys):
    """Returns the members that name the table in a request."""
    glue.create_table(DatabaseName=db, TableInput=table_input(name, **keys))
    table = {"DatabaseName": db, "TableName": name}
    for start in range(0, len(values), 100):
        batch = [{"Values": one} for one in values[start : start + 100]]
        assert glue.batch_create_partition(**table, PartitionInputList=batch)["Errors"] == []
    return table


def all_pages(call, member, **request):
    """Also checks that no page is empty unless it is the only one."""
    items, token = [], {}
    while True:
        page = call(**request, **token)
        assert page[member] or not (items or "NextToken" in page)
        items += page[member]
        if "NextToken" not in page:
            return items
        token = {"NextToken": page["NextToken"]}


def values(glue, table, **request):
    return [partition["Values"] for partition in all_pages(glue.get_partitions, "Partitions", **table, **request)]


def names(items):
    return [item["Name"] for item in items]


def error_codes(reply):
    return [error["ErrorDetail"]["ErrorCode"] for error in reply["Errors"]]


def post(server, operation, body, headers=None):
    """Sends bytes that boto3 would not. Returns the status and the parsed reply."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        connection.request(
            "POST", "/", body, signed_headers(server.url, operation, body) if headers is None else headers
        )
        reply = connection.getresponse()
        return reply.status, json.loads(reply.read())


def make_certificate(folder, name="127.0.0.1"):
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = f"openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN={name} -addext subjectAltName=IP:{name}"
    command += " -addext basicConstraints=critical,CA:FALSE"
    subprocess.run([*command.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key
