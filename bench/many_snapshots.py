"""A warm REST loadTable of an Iceberg table with 100 snapshots, beside GetTable of the same table."""

import json
import tempfile
from pathlib import Path

import urllib3
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from dataset import COLUMNS, Dataset
from glue import Glue
from harness import athena
from harness.minio import minio
from harness.postgres import Postgres
from harness.server import ACCOUNT, KEY_ID, REGION, SECRET, Server, client
from many_grants import ROUNDS, middle
from stores import STORES, deployment
from timing import Call, print_table, warm_then_time

SNAPSHOTS = 100
S3_KEYS = {"LAKEBINDER_S3_ACCESS_KEY_ID": KEY_ID, "LAKEBINDER_S3_SECRET_ACCESS_KEY": SECRET}
READING = {"Effect": "Allow", "Action": ["glue:Get*", "lakeformation:GetDataAccess"], "Resource": "*"}


def load(server: Server) -> Credentials:
    """Returns the key of a user with SELECT on the table, whose location is registered."""
    formation, iam, queries = (server.client(service) for service in ("lakeformation", "iam", "athena"))
    formation.put_data_lake_settings(DataLakeSettings={})
    formation.register_resource(ResourceArn="arn:aws:s3:::lake", UseServiceLinkedRole=True)
    athena.run(queries, "CREATE DATABASE db")
    listed = ", ".join(f"{name} {kind}" for name, kind in COLUMNS)
    athena.run(queries, f"CREATE TABLE db.t ({listed}) TBLPROPERTIES ('table_type'='ICEBERG')")
    for _ in range(SNAPSHOTS):
        athena.run(queries, f"INSERT INTO db.t ({COLUMNS[0][0]}) VALUES (NULL)")
    user = {"DataLakePrincipalIdentifier": iam.create_user(UserName="reader")["User"]["Arn"]}
    iam.put_user_policy(UserName="reader", PolicyName="own", PolicyDocument=json.dumps({"Statement": READING}))
    table = {"Table": {"DatabaseName": "db", "Name": "t"}}
    formation.grant_permissions(Principal=user, Resource=table, Permissions=["SELECT"])
    key = iam.create_access_key(UserName="reader")["AccessKey"]
    return Credentials(key["AccessKeyId"], key["SecretAccessKey"])


def load_table(server: Server, key: Credentials, vends: bool) -> Call:
    path = f"/iceberg/v1/catalogs/{ACCOUNT}/namespaces/db/tables/t"
    asked = {"X-Iceberg-Access-Delegation": "vended-credentials"} if vends else {}
    request = AWSRequest("GET", server.url + path, headers=asked)
    SigV4Auth(key, "glue", REGION).add_auth(request)
    headers = {"Host": f"127.0.0.1:{server.port}", **request.headers}
    reply = urllib3.request("GET", request.url, headers=headers)
    assert len(reply.json()["metadata"]["snapshots"]) == SNAPSHOTS
    assert ("s3.session-token" in reply.json()["config"]) == vends
    lines = [f"GET {path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "\r\n"]
    token = reply.json()["config"].get("client.credentials-provider.token", "").encode()
    return "\r\n".join(lines).encode(), reply.data.replace(token, bytes(len(token)))


def run(postgres: Postgres) -> None:
    rows = [["Caller", "Store", "GetTable", "loadTable", "loadTable's time relative to GetTable's"]]
    with tempfile.TemporaryDirectory() as folder, minio(Path(folder)) as url:
        client("s3", url).create_bucket(Bucket="lake")
        for store in STORES:
            with deployment(store, postgres, "--lake", "s3://lake", "--s3-endpoint", url, **S3_KEYS) as ours:
                root, user = Credentials(KEY_ID, SECRET), load(ours.server)
                ours.settle()
                for who, key, vends in [
                    ("Root", root, False),
                    ("A user with a grant", user, False),
                    ("A user with a grant and vended credentials", user, True),
                ]:
                    glue = Glue(ours.server.port, Dataset(1000), key)
                    get_table, reply = glue.call("GetTable", {"DatabaseName": "db", "Name": "t"})
                    assert len(reply["Table"]["StorageDescriptor"]["Columns"]) == len(COLUMNS)
                    calls = [get_table, load_table(ours.server, key, vends)]
                    rounds = [[warm_then_time(glue.port, [call]) for call in calls] for _ in range(ROUNDS)]
                    get, rest = (middle(list(timings)) for timings in zip(*rounds, strict=True))
                    rows.append([who, store, str(get), str(rest), f"**{rest.median / get.median:.2f}**"])
                print(f"{store}: the replies have {len(calls[0][1]):,} and {len(calls[1][1]):,} bytes", flush=True)
    print_table(f"loadTable with {SNAPSHOTS} snapshots", rows)
