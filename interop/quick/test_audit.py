"""Who did what, on every endpoint."""

import json
import signal

import urllib3
from hive_metastore.ttypes import Database

from harness.process import wait_until
from harness.server import SECRET, Server
from support.athena import Sql
from support.audit import audit
from support.callers import Caller
from support.errors import denied, refused
from support.glue import all_pages, columns, make_table, table_input
from support.iam import ALLOW_ALL
from support.lake_formation import table


def awaited(who, *flags):
    """Reads reach the audit within a second or so."""
    wait_until(lambda: audit(who, *flags), "the audit")
    return audit(who, *flags)


def test_changes_and_their_callers_outlive_a_kill(root):
    ann, bo, cy = root.user("ann", ALLOW_ALL), root.role("bo", ALLOW_ALL), root.user("cy", ALLOW_ALL)
    ann.glue.create_database(DatabaseInput={"Name": "db"})
    at = make_table(root.glue, "db", [["a"]], day="string")
    wider = table_input(day="string") | {"StorageDescriptor": {"Columns": columns(id="bigint", n="int")}}
    bo.glue.update_table(DatabaseName="db", TableInput=wider)
    cy.glue.delete_partition(**at, PartitionValues=["a"])
    root.server.stop(signal.SIGKILL)
    root.server.start()
    records = audit(root, "--changes", "--on", "db")
    assert [(it["eventName"], it["userIdentity"]["arn"].split(":")[-1]) for it in records] == [
        ("DeletePartition", "user/cy"),
        ("UpdateTable", "assumed-role/bo/test"),
        ("BatchCreatePartition", "root"),
        ("CreateTable", "root"),
        ("CreateDatabase", "user/ann"),
    ]
    assert records[0]["additionalEventData"]["change"]["partitions"] == [["a"]]
    assert [it["eventName"] for it in audit(root, "--who", "user/ann", "--since", "1h")] == ["CreateDatabase"]
    assert audit(root, "--until", "1h") == [] and "is no time" in root.command("audit", "--since", "soon").stderr
    assert "user/cy" in root.command("audit", "--what", "deletepartition").stdout


def test_cloudtrail_pages_through_reads_and_denials(root):
    nobody = root.user("nobody")
    for _ in range(7):
        root.glue.get_databases()
    with refused("InvalidSignatureException"):
        root.server.client(aws_secret_access_key="wrong").get_connections()
    with denied():
        nobody.glue.get_databases()
    assert awaited(root, "--errors", "--who", "nobody")[0]["errorCode"] == "AccessDeniedException"
    assert audit(root, "--what", "GetConnections")[0]["userIdentity"] == {"type": "Unknown"}
    named = [{"AttributeKey": "EventName", "AttributeValue": "GetDatabases"}]
    events = all_pages(root.cloudtrail.lookup_events, "Events", LookupAttributes=named, MaxResults=3)
    assert [it["Username"] for it in events] == ["nobody"] + ["root"] * 7
    assert len({it["EventId"] for it in events}) == 8
    assert json.loads(events[1]["CloudTrailEvent"])["eventSource"] == "glue.amazonaws.com"


def test_a_call_across_accounts_shows_to_both_and_to_no_third(lake):
    lake.organizations.create_organization()
    guest, third = lake.new_account("guest"), lake.new_account("third")
    lake.govern(Parameters={"CROSS_ACCOUNT_VERSION": "4"})
    lake.grant(guest.arn, table("sales", "customers"), "SELECT", "ALTER")
    at = {"CatalogId": lake.account, "DatabaseName": "sales"}
    guest.glue.get_table(**at, Name="customers")
    guest.glue.update_table(**at, TableInput={"Name": "customers"})
    for operation in ("GetTable", "UpdateTable"):
        (own,), (owners,) = (awaited(who, "--what", operation, "--who", guest.account) for who in (guest, lake))
        assert own["requestID"] == owners["requestID"] and own["userIdentity"]["type"] == "AssumedRole"
        assert owners["userIdentity"] == {"type": "AWSAccount", "accountId": guest.account}
        assert audit(third, "--what", operation) == []


def test_every_endpoint_is_recorded_and_no_secret(metastore):
    root = metastore.root
    properties = {"JDBC_CONNECTION_URL": "jdbc:postgresql://h/d?password=hunter2", "PASSWORD": "hunter2"}
    root.glue.create_connection(
        ConnectionInput={"Name": "c", "ConnectionType": "JDBC", "ConnectionProperties": properties}
    )
    user, role = root.user("ann"), root.role("bo")
    metastore.hive.create_database(Database("made"))
    Sql(root, database="db")("SELECT 1")
    urllib3.request("GET", f"{root.server.url}/iceberg/v1/config")
    metastore.hive.get_all_databases()
    awaited(root, "--what", "get_all_databases")
    records = audit(root)
    sources = {"hive-metastore", "iceberg", *(f"{it}.amazonaws.com" for it in ("glue", "iam", "sts", "athena"))}
    assert sources <= {it["eventSource"] for it in records}
    assert [it for it in ("hunter2", SECRET, user.key[1], *role.key[1:]) if it in json.dumps(records)] == []


def test_records_go_after_their_retention(new_store, tmp_path):
    with Server(tmp_path, "--audit-retention", "0.00003", store=new_store()) as server:
        root = Caller(server)
        root.glue.create_database(DatabaseInput={"Name": "db"})
        assert audit(root, "--changes", "--on", "db")
        wait_until(lambda: not audit(root, "--changes"), "the sweep")
        assert root.glue.get_database(Name="db")
