"""Who gets which objects through the S3 endpoint."""

import json

import pytest
from pyiceberg.catalog.rest import RestCatalog

from harness.athena import QueryFailed
from support.athena import QUERY, Sql
from support.callers import Caller
from support.errors import refused
from support.iam import ALLOW_ALL
from support.iceberg import ROWS, VENDED, Rest, allowed, ids, rows
from support.lake_formation import some_columns, table
from support.s3 import ALL_OF_S3, s3_bucket

VENDING = {**ALLOW_ALL, "Action": "lakeformation:GetTemporary*"}


@pytest.fixture(params=["embedded", "passed through"])
def bucket(request, tmp_path):
    """Governed, with `db.t1` and `db.t10` in the registered `lake/`, beside the unregistered `open/`."""
    is_own = request.param == "embedded"
    behind = (
        {}
        if is_own
        else {"s3_url": request.getfixturevalue("s3_url"), "store": request.getfixturevalue("postgres").new_database()}
    )
    with s3_bucket(tmp_path, "--sts-endpoint", "off", **behind) as own:
        root = own.caller
        root.govern(Parameters={"CROSS_ACCOUNT_VERSION": "4"})
        root.lakeformation.register_resource(ResourceArn=f"arn:aws:s3:::{own.name}/lake", UseServiceLinkedRole=True)
        root.glue.create_database(DatabaseInput={"Name": "db", "LocationUri": f"{own.url}/lake"})
        for name in ("t1", "t10"):
            Sql(root, database="db")(
                f"CREATE EXTERNAL TABLE {name} (id int, card string) LOCATION '{own.url}/lake/{name}'"
            )
        for key in ("lake/t1/f", "lake/t10/f", "lake/loose", "open/a.csv", "open/b.txt"):
            own.put(key, b"1\x014111\n")
        yield own


def may(bucket, key):
    """Read, write, delete."""
    new = f"{key.rpartition('/')[0]}/new"
    calls = [
        (bucket.head_object, {"Key": key}),
        (bucket.put_object, {"Key": new}),
        (bucket.delete_object, {"Key": new}),
    ]
    return "".join(letter for letter, (call, request) in zip("rwd", calls, strict=True) if allowed(call, **request))


def test_policies_decide_outside_registered_places(bucket):
    arn = f"arn:aws:s3:::{bucket.name}"
    reads = {**ALLOW_ALL, "Action": "s3:GetObject", "Resource": f"{arn}/open/*.csv"}
    lists = {
        **ALLOW_ALL,
        "Action": "s3:ListBucket",
        "Resource": arn,
        "Condition": {"StringLike": {"s3:prefix": "open/*"}},
    }
    narrow = bucket.by(bucket.caller.user("narrow", reads, lists))
    assert (may(narrow, "open/a.csv"), may(narrow, "open/b.txt")) == ("r", "")
    assert narrow.keys("open/") == ["open/a.csv", "open/b.txt"] and not allowed(narrow.list_objects_v2)
    assert not allowed(narrow.s3.list_buckets)

    wide = bucket.by(bucket.caller.role("wide", ALL_OF_S3))
    assert [may(wide, it) for it in ("open/a.csv", "lake/t1/f", "lake/loose", "lake/absent")] == ["rwd", "", "", ""]
    assert wide.keys(size=1) == ["open/a.csv", "open/b.txt"] and wide.keys(Delimiter="/") == ["open/"]
    assert wide.keys("lake/") == wide.keys("lake/t1/", Delimiter="f") == []
    assert not allowed(wide.copy_object, Key="open/stolen", CopySource=f"{bucket.name}/lake/t1/f")
    upload = {"Key": "open/stolen", "UploadId": wide.create_multipart_upload(Key="open/stolen")["UploadId"]}
    assert not allowed(wide.upload_part_copy, **upload, PartNumber=1, CopySource=f"{bucket.name}/lake/t1/f")
    reply = wide.delete_objects(Delete={"Objects": [{"Key": "lake/t1/f"}, {"Key": "open/b.txt"}]})
    assert [it["Key"] for it in reply["Errors"] + reply["Deleted"]] == ["lake/t1/f", "open/b.txt"]
    assert bucket.keys() == ["lake/loose", "lake/t1/f", "lake/t10/f", "open/a.csv"]


def test_a_table_opens_its_files_to_whoever_may_have_all_of_it(bucket):
    root, on = bucket.caller, table("db", "t1")
    for caller in (root.role("own", QUERY), root.new_account("other")):
        theirs = bucket.by(caller)
        root.grant(caller, on, "SELECT")
        for it in (
            caller.ram.get_resource_share_invitations()["resourceShareInvitations"]
            if caller.account != root.account
            else []
        ):
            caller.ram.accept_resource_share_invitation(resourceShareInvitationArn=it["resourceShareInvitationArn"])
        assert [may(theirs, it) for it in ("lake/t1/f", "lake/t10/f", "lake/loose", "open/a.csv")] == ["r", "", "", ""]
        assert theirs.keys() == ["lake/t1/f"] and theirs.keys("lake/t1", Delimiter="/") == ["lake/t1/"]
        root.grant(caller, on, "INSERT", "DELETE")
        assert may(theirs, "lake/t1/f") == "rwd"
        root.revoke(caller, on, "SELECT", "INSERT", "DELETE")
        assert may(theirs, "lake/t1/f") == "" and not allowed(theirs.list_objects_v2)
    denied = root.user("denied", QUERY, {**ALL_OF_S3, "Effect": "Deny"})
    root.grant(denied, on, "ALL")
    assert may(bucket.by(denied), "lake/t1/f") == "" and not allowed(bucket.by(denied).list_objects_v2)
    records = [json.loads(it) for it in root.command("audit", "--json").stdout.splitlines()]
    assert any(
        (it["eventName"], it.get("errorCode"), (it["requestParameters"] or {}).get("key"))
        == ("HeadObject", "AccessDenied", "lake/t10/f")
        for it in records
    )


def test_a_limited_role_gets_neither_files_nor_the_results_of_others(bucket):
    root, output = bucket.caller, {"ResultConfiguration": {"OutputLocation": f"{bucket.url}/open/results/"}}
    limited, full = (root.role(name, QUERY, ALL_OF_S3) for name in ("limited", "full"))
    sql, theirs = Sql(root, database="db", **output), bucket.by(limited)
    sql(f"CREATE EXTERNAL TABLE outside (id int, card string) LOCATION '{bucket.url}/open/outside'")
    bucket.put("open/outside/f", b"1\x014111\n")
    root.grant(full, table("db", "t1"), "SELECT")
    root.grant(limited, some_columns("db", "t1", ["id"]), "SELECT")
    root.grant(limited, some_columns("db", "outside", ["id"]), "SELECT")
    root.grant(limited, root.filter("db", "t10", "some", rows="id = 2"), "SELECT")
    for key in ("lake/t1/f", "lake/t10/f", "open/outside/f"):
        with refused("AccessDenied", "Lake Formation", 403):
            theirs.read(key)
    assert theirs.keys("lake") == [] and may(bucket.by(root.user("loader", ALL_OF_S3)), "open/outside/f") == "rwd"

    of_root = set(bucket.keys("open/results/"))
    sql.by(full, **output).run("SELECT * FROM t1")
    sql.by(full, **output).run(f"UNLOAD (SELECT * FROM t1) TO '{bucket.url}/open/results/rows/' WITH (format = 'JSON')")
    of_full = sorted(set(bucket.keys("open/results/")) - of_root)
    assert len(of_full) >= 4 and any(b"4111" in bucket.by(full).read(key) for key in of_full)
    for key in of_full:
        for call in (theirs.read, theirs.put):
            with refused("AccessDenied", "another principal", 403):
                call(key)
        assert not allowed(theirs.copy_object, Key="open/copy", CopySource=f"{bucket.name}/{key}")
    root.grant(limited, {"Database": {"Name": "db"}}, "CREATE_TABLE")
    for number, location in enumerate([next(it for it in of_full if it.endswith(".csv")), "open/results/rows/"]):
        sql.by(limited)(f"CREATE EXTERNAL TABLE over{number} (line string) LOCATION '{bucket.url}/{location}'")
        with pytest.raises(QueryFailed, match=r"another principal|outside what"):
            sql.by(limited)(f"SELECT * FROM over{number}")
    own = sql.by(limited, **output).run("SELECT * FROM t1")["QueryExecutionId"]
    assert theirs.read(f"open/results/{own}.csv") == b'"id"\n"1"\n'
    sql.by(full, **output).run(f"UNLOAD (SELECT id FROM t1) TO '{bucket.url}/open/export/' WITH (format = 'JSON')")
    assert [may(theirs, key) for key in bucket.keys("open/export/")] == ["rwd"]


def test_a_vended_key_opens_one_table_at_this_endpoint_alone(bucket):
    root = bucket.caller
    root.govern(AllowFullTableExternalDataAccess=True)
    engine = root.user("engine", QUERY, VENDING, ALL_OF_S3)
    root.grant(engine, table("db", "t1"), "SELECT", "INSERT")
    arn = f"arn:aws:glue:us-east-1:{root.account}:table/db/t1"
    keys = engine.lakeformation.get_temporary_glue_table_credentials(TableArn=arn, Permissions=["SELECT"])
    key = tuple(keys[name] for name in ("AccessKeyId", "SecretAccessKey", "SessionToken"))
    vended = bucket.by(Caller(root.server, key=key))
    assert [may(vended, it) for it in ("lake/t1/f", "lake/t10/f", "open/a.csv")] == ["r", "", ""]
    assert vended.keys() == ["lake/t1/f"] and not allowed(vended.list_objects_v2, Prefix="lake/t10/")
    assert not allowed(vended.s3.list_buckets) and not allowed(vended.s3.create_bucket, Bucket="new")
    with refused("UnrecognizedClientException", "S3 alone"):
        vended.caller.glue.get_databases()
    assert may(bucket.by(Caller(root.server, key=(*key[:2], key[2][:-4] + "AAAA"))), "lake/t1/f") == ""
    root.revoke(engine, table("db", "t1"), "SELECT", "INSERT")
    root.grant(engine, some_columns("db", "t1", only=["id"]), "SELECT")
    assert may(vended, "lake/t1/f") == "" and not allowed(vended.list_objects_v2)
    root.revoke(engine, table("db", "t1"), "SELECT")
    root.grant(engine, table("db", "t1"), "SELECT")
    assert may(vended, "lake/t1/f") == "r"
    Sql(root, database="db")(f"CREATE EXTERNAL TABLE inside (id int) LOCATION '{bucket.url}/lake/t1/inside'")
    bucket.put("lake/t1/inside/f", b"1")
    assert may(vended, "lake/t1/inside/f") == ""
    root.iam.delete_access_key(UserName="engine", AccessKeyId=engine.key[0])
    assert may(vended, "lake/t1/f") == ""


def test_pyiceberg_needs_no_storage_keys(bucket):
    root, url = bucket.caller, f"{bucket.caller.server.url}/iceberg"

    def catalog(caller):
        settings = {"credential": ":".join(caller.key[:2]), "oauth2-server-uri": f"{url}/v1/oauth/tokens"}
        return RestCatalog("rest", uri=url, **settings)

    made = [catalog(root).create_table(("db", name), ROWS) for name in ("granted", "beside")]
    for it in made:
        it.append(rows("root", 1))
    writer = root.user("writer", QUERY)
    root.grant(writer, table("db", "granted"), "SELECT", "INSERT")
    granted = catalog(writer).load_table("db.granted")
    granted.append(rows("writer", 2))
    assert ids(granted) == [1, 2] and Sql(root, database="db").lines("SELECT id FROM granted") == ["1", "2"]
    with pytest.raises(OSError, match=r"ACCESS_DENIED|denied"):
        granted.io.new_input(made[1].metadata_location).open().read()
    config = Rest(writer)("GET", "namespaces/db/tables/granted", headers=VENDED)["config"]
    assert config["s3.endpoint"] == root.server.url
    catalog(root).purge_table("db.granted")
    assert bucket.keys("lake/granted") == [] and ids(made[1]) == [1]
