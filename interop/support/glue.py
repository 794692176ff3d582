"""Builds Glue requests, and reads Glue replies."""

import contextlib
import http.client
import json

from harness.server import signed_headers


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


def column_names(item):
    return [column["Name"] for column in item["StorageDescriptor"]["Columns"]]
