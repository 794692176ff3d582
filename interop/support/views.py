"""Defines multi-dialect views, and a governed lake to define them on."""

import time

from harness.server import ACCOUNT, REGION
from support.athena import QUERY, Sql
from support.iam import ALLOW_ALL, policy
from support.lake_formation import database, table

SERVICES = ["glue.amazonaws.com", "lakeformation.amazonaws.com"]
PUBLIC = "SELECT id, who FROM db.people WHERE zone = 'open'"
OPEN_ROWS = ["1|ann", "2|bo"]


def athena(text=PUBLIC, connection="checker"):
    return {"Dialect": "ATHENA", "DialectVersion": "3", "ViewOriginalText": text, "ValidationConnection": connection}


def spark(text=PUBLIC):
    return {"Dialect": "SPARK", "DialectVersion": "1.0", "ViewOriginalText": text, "ViewExpandedText": text}


def table_arn(name, database_name="db", account=ACCOUNT):
    return f"arn:aws:glue:{REGION}:{account}:table/{database_name}/{name}"


def definer_role(admin, name, services=SERVICES):
    role = admin.role(name, QUERY)
    trusted = {"AWS": admin.account, "Service": services}
    statement = {"Effect": "Allow", "Action": ["sts:AssumeRole", "sts:TagSession"], "Principal": trusted}
    admin.iam.update_assume_role_policy(RoleName=name, PolicyDocument=policy(statement))
    return role


def add_connection(admin, name="checker", **properties):
    properties = {"WORKGROUP_NAME": "primary", **properties}
    connection = {"Name": name, "ConnectionType": "VIEW_VALIDATION_ATHENA", "ConnectionProperties": properties}
    admin.glue.create_connection(ConnectionInput=connection)


class Views:
    """Someone's calls on views of one database."""

    def __init__(self, caller, database_name="db"):
        self.caller, self.at = caller, {"DatabaseName": database_name}
        self.sql = Sql(caller, database=database_name)

    def input(self, name, texts, columns=None, tables=None, **definition):
        definition |= {"Representations": list(texts)} | ({"SubObjects": [*map(table_arn, tables)]} if tables else {})
        return {"Name": name, "ViewDefinition": definition} | (
            {"StorageDescriptor": {"Columns": columns}} if columns else {}
        )

    def create(self, name, *texts, **more):
        self.caller.glue.create_table(**self.at, TableInput=self.input(name, texts, **more))

    def update(self, name, action, *texts, force=False, **more):
        definition = self.input(name, texts, **more)
        self.caller.glue.update_table(**self.at, TableInput=definition, ViewUpdateAction=action, Force=force)

    def get(self, name, **more):
        return self.caller.glue.get_table(**self.at, Name=name, **more)["Table"]

    def wait_for_validation(self, name):
        deadline = time.monotonic() + 120
        while (view := self.get(name, IncludeStatusDetails=True))["Status"]["State"] in ("QUEUED", "IN_PROGRESS"):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return view

    def valid(self, name):
        view = self.wait_for_validation(name)
        assert view["Status"]["State"] == "SUCCESS", view["Status"]
        return view

    def failure(self, name):
        status = self.wait_for_validation(name)["Status"]
        assert status["State"] == "FAILED"
        return "{ErrorCode}: {ErrorMessage}".format(**status["Error"])


class ViewLake(Views):
    """A governed lake with `db.people` and `db.orders`. The calls are those of a role that can define views on both."""

    def __init__(self, root, folder):
        self.root, self.folder, self.own = root, folder, Sql(root, database="db")
        root.govern()
        root.lakeformation.register_resource(ResourceArn=f"file://{folder}/db", UseServiceLinkedRole=True)
        self.own(f"CREATE DATABASE db LOCATION '{folder}/db'")
        self.own("""CREATE TABLE people WITH (partitioned_by = ARRAY['zone']) AS SELECT * FROM
            (VALUES (1, 'ann', '10', 'open'), (2, 'bo', '20', 'open'), (0, 'secret-cy', 'secret-pin', 'secret-zone'))
            t(id, who, pin, zone)""")
        self.own("CREATE TABLE orders WITH (table_type = 'ICEBERG') AS SELECT * FROM (VALUES (1, 5), (1, 7)) t(id, n)")
        super().__init__(definer_role(root, "definer"))
        self.grant_definer(self.caller)
        add_connection(root)

    def grant_definer(self, role):
        self.root.grant(role, database("db"), "CREATE_TABLE")
        for name in ("people", "orders"):
            self.root.grant(role, table("db", name), "SELECT", grantable=True)

    def reader(self, view, name="reader", *statements):
        """Has SELECT on the view, and no right to any file."""
        role = self.root.role(name, {**ALLOW_ALL, "Action": ["athena:*", "glue:*", "lakebinder:*"]}, *statements)
        self.root.grant(role, table("db", view), "SELECT")
        return Views(role)
