"""Signatures, and requests that are wrong."""

import datetime
import json
from unittest import mock

import pytest

from harness.process import wait_until
from harness.server import ACCOUNT, SECRET, Server, signed_headers
from support.errors import refused
from support.files import make_certificate
from support.glue import post


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("protocol")) as own:
        own.client().create_database(DatabaseInput={"Name": "d"})
        yield own


def test_a_wrong_key_secret_or_region_is_refused(server):
    with refused("UnrecognizedClientException"):
        server.client(aws_access_key_id="stranger").get_databases()
    with refused("InvalidSignatureException", "does not match"):
        server.client(aws_secret_access_key="wrong").get_databases()
    with refused("InvalidSignatureException", "This server is in us-east-1"):
        server.client(region_name="eu-west-1").get_databases()
    with refused("SignatureDoesNotMatch", status=403):
        server.client("sts", aws_secret_access_key="wrong").get_caller_identity()
    assert server.client("sts").get_caller_identity()["Account"] == ACCOUNT
    assert SECRET not in server.log.read_text()


def test_a_signed_request_cannot_be_altered(server):
    body = b'{"Name": "d"}'
    headers = signed_headers(server.url, "GetDatabase", body)
    target_unsigned = headers["Authorization"].replace(";x-amz-target", "")
    for sent_body, changes, code in [
        (b'{"Name": "e"}', {}, "InvalidSignatureException"),
        (body, {"X-Amz-Target": "AWSGlue.DeleteDatabase"}, "InvalidSignatureException"),
        (body, {"X-Amz-Content-Sha256": "UNSIGNED-PAYLOAD"}, "InvalidSignatureException"),
        (body, {"Authorization": headers["Authorization"][:-64]}, "InvalidSignatureException"),
        (body, {"Authorization": target_unsigned}, "IncompleteSignatureException"),
        (body, {"Authorization": "Bearer token"}, "IncompleteSignatureException"),
    ]:
        status, reply = post(server, "", sent_body, {**headers, **changes})
        assert (status, reply["__type"]) == (400, code)
    assert (
        post(server, "", body, {"X-Amz-Target": "AWSGlue.DeleteDatabase"})[1]["__type"]
        == "MissingAuthenticationTokenException"
    )
    assert post(server, "", body, headers)[0] == 200


@pytest.mark.parametrize(
    ("minutes", "answer"), [(-16, "expired"), (16, "not yet current"), (-14, "DatabaseList"), (14, "DatabaseList")]
)
def test_a_clock_may_be_fifteen_minutes_off(server, minutes, answer):
    then = datetime.datetime.now(datetime.UTC) + datetime.timedelta(minutes=minutes)
    with mock.patch("botocore.auth.get_current_datetime", return_value=then):
        assert answer in str(post(server, "GetDatabases", b"{}"))


def test_trust_takes_an_unknown_key_as_root_and_warns(tmp_path):
    with Server(tmp_path, "--auth", "trust", "--account-id", "123456789012") as server:
        anyone = {"aws_access_key_id": "anyone", "aws_secret_access_key": "x", "region_name": "eu-west-1"}
        assert server.client("sts", **anyone).get_caller_identity()["Arn"] == "arn:aws:iam::123456789012:root"
        with refused("InvalidSignatureException"):
            server.client(aws_secret_access_key="wrong").get_databases()
    assert '"WARN","message":"--auth trust' in server.log.read_text()


def test_tls(tmp_path):
    certificate, key = make_certificate(tmp_path)
    with Server(tmp_path, "--tls-cert", str(certificate), "--tls-key", str(key)) as server:
        assert server.url.startswith("https://")
        assert server.client(verify=str(certificate)).get_databases()["DatabaseList"] == []


def table(**members):
    return json.dumps({"DatabaseName": "d", "TableInput": {"Name": "t", **members}}).encode()


@pytest.mark.parametrize(
    ("body", "code", "message"),
    [
        (b'{"DatabaseName": "d",\n oops', "Serialization", "line 2 column 2"),
        (table() + b"x", "Serialization", "trailing characters"),
        (b"[]", "Serialization", "must be a JSON object"),
        (b'{"DatabaseName": "\xff"}', "Serialization", "column"),
        (b'{"OpenTableFormatInput": ' + b"[" * 100_000, "Serialization", "must be a string"),
        (b'{"DatabaseName": "d" "', "Serialization", "not valid JSON"),
        (table(Retention="soon"), "Serialization", "'table.retention'"),
        (table(LastAccessTime=1e300), "Serialization", "'table.lastAccessTime' must be epoch seconds"),
        (b'{"TableInput": {"Name": "t"}}', "Validation", "Value null at 'databaseName'"),
        (
            table(StorageDescriptor={"Columns": [{"Name": "a"}, {}]}),
            "Validation",
            "'table.storageDescriptor.columns.2.member.name'",
        ),
        (
            table(Name="x" * 256),
            "Validation",
            "at 'table.name' failed to satisfy constraint: Member must have length less than or equal to 255",
        ),
        (table(Name="a\nb"), "Validation", "regular expression pattern"),
        (table(Retention=-1), "Validation", "greater than or equal to 0"),
        (table(Parameters={"": "v"}), "Validation", "'table.parameters.key'"),
        (table(Descripton="typo"), "InvalidInput", "'table.descripton' is unknown"),
        (b'{"DatabaseName": "d"}', "InvalidInput", "TableInput is required"),
        (table(Description="x" * (33 << 20)), "Validation", "over the limit of 32 MiB"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_bad_input_is_named_and_changes_nothing(server, body, code, message):
    status, reply = post(server, "CreateTable", body)
    assert (status, reply["__type"]) == (400, f"{code}Exception")
    assert message in reply["Message"] and len(reply["Message"]) < 1000
    assert server.client().get_tables(DatabaseName="d")["TableList"] == []


def test_enums_and_list_sizes_are_enforced(server):
    with refused("ValidationException", "enum value set: [FOREIGN, ALL, FEDERATED]"):
        server.client().get_databases(ResourceShareType="MINE")
    with refused("ValidationException", "'partitionInputList'"):
        server.client().batch_create_partition(DatabaseName="d", TableName="t", PartitionInputList=[{}] * 101)


def test_what_is_not_implemented_is_named(server):
    with refused("UnknownOperationException", "ListSessions is not implemented"):
        server.client().list_sessions()
    with refused("InvalidAction", "GetSessionToken is not implemented"):
        server.client("sts").get_session_token()
    with refused("UnknownOperationException", "StartTransaction is not implemented"):
        server.client("lakeformation").start_transaction()
    with refused("UnknownOperationException", "'kms' is not implemented"):
        server.client("kms").list_keys()


def test_the_request_id_of_a_reply_is_in_the_log(server):
    request_id = server.client().get_databases()["ResponseMetadata"]["RequestId"]
    wait_until(lambda: request_id in server.log.read_text(), "the log line")
    (line,) = [
        line for line in map(json.loads, server.log.read_text().splitlines()) if line.get("request_id") == request_id
    ]
    assert (line["operation"], line["status"]) == ("GetDatabases", 200)
