"""GetTable by a role with a column grant, beside root's, among many grants."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from botocore.credentials import Credentials

from dataset import COLUMNS, DATABASE, TABLE, Dataset
from glue import Glue, Json, columns, storage
from harness.postgres import Postgres
from harness.server import ACCOUNT, Server
from stores import STORES, deployment
from timing import Call, Timing, figure, print_table, replay, warm_then_time

TABLES = 1000
ROUNDS = 3
GRANTED = COLUMNS[:-1]
TRUST = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"AWS": ACCOUNT}}


def entries(roles: list[str], tables: list[str]) -> Iterator[list[Json]]:
    """A column grant for each role on each table, in batches."""
    names = [name for name, _ in GRANTED]
    for table in tables:
        resource = {"TableWithColumns": {"DatabaseName": DATABASE, "Name": table, "ColumnNames": names}}
        grant = {"Id": "1", "Resource": resource, "Permissions": ["SELECT"]}
        for start in range(0, len(roles), 20):
            yield [{**grant, "Principal": {"DataLakePrincipalIdentifier": role}} for role in roles[start : start + 20]]


def load(server: Server, root: Glue, grants: int) -> tuple[Glue, list[str], float]:
    """Returns a client for one of the roles, the tables, and how many grants were made a second."""
    formation, iam = server.client("lakeformation"), server.client("iam")
    formation.put_data_lake_settings(DataLakeSettings={})
    root.load()
    tables = [TABLE, *(f"t{number}" for number in range(1, TABLES))]
    for name in tables[1:]:
        table = {"Name": name, "StorageDescriptor": storage(f"s3://lake/{name}")}
        root.call("CreateTable", {"DatabaseName": DATABASE, "TableInput": table})
    trust = json.dumps({"Statement": TRUST})
    roles = [
        iam.create_role(RoleName=f"r{number}", AssumeRolePolicyDocument=trust)["Role"]["Arn"]
        for number in range(grants // TABLES)
    ]
    iam.attach_role_policy(RoleName="r0", PolicyArn="arn:aws:iam::aws:policy/AmazonAthenaFullAccess")
    formation.register_resource(ResourceArn="arn:aws:s3:::lake", UseServiceLinkedRole=True)

    def grant(batch: list[Json]) -> Any:
        return formation.batch_grant_permissions(Entries=batch)["Failures"]

    started = time.monotonic()
    with ThreadPoolExecutor(2) as pool:
        assert not any(pool.map(grant, entries(roles, tables)))
    rate = grants / (time.monotonic() - started)
    keys = server.client("sts").assume_role(RoleArn=roles[0], RoleSessionName="bench")["Credentials"]
    return (
        Glue(root.port, root.data, Credentials(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"])),
        tables,
        rate,
    )


def get_table(glue: Glue, name: str, expected: list[tuple[str, str]]) -> Call:
    call, reply = glue.call("GetTable", {"DatabaseName": DATABASE, "Name": name})
    assert reply["Table"]["StorageDescriptor"]["Columns"] == columns(expected)
    return call


def middle(timings: list[Timing]) -> Timing:
    return sorted(timings, key=lambda timing: timing.median)[len(timings) // 2]


def run(postgres: Postgres, grants: int) -> None:
    rows = [["Operation", "Store", "Root", "Role", "Role's time relative to root's"]]
    for store in STORES:
        with deployment(store, postgres) as ours:
            root = Glue(ours.server.port, Dataset(1000))
            role, tables, rate = load(ours.server, root, grants)
            ours.settle()
            print(f"{store}: {figure(rate)} grants a second were made", flush=True)
            root.local.__dict__.pop("connection", None)
            for work, names, is_cold in [
                ("One table", tables[:1], False),
                (f"{TABLES:,} tables in turn", tables, False),
                ("First call on each table after a policy change", tables, True),
            ]:
                sides = [
                    [get_table(glue, name, shown) for name in names]
                    for glue, shown in [(root, COLUMNS), (role, GRANTED)]
                ]
                timings: list[list[Timing]] = [[], []]
                for _ in range(ROUNDS):
                    for calls, own in zip(sides, timings, strict=True):
                        if is_cold:
                            ours.server.client("lakeformation").put_data_lake_settings(DataLakeSettings={})
                        own.append(replay(root.port, calls) if is_cold else warm_then_time(root.port, calls))
                as_root, as_role = map(middle, timings)
                rows.append([work, store, str(as_root), str(as_role), f"**{as_role.median / as_root.median:.2f}**"])
    print_table(f"GetTable among {grants:,} grants", rows)
