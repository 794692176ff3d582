"""Fills every input member that botocore's model has, and reads each one back."""

import itertools
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from harness.server import ACCOUNT
from support.errors import refused
from support.glue import make_table

COMPATIBILITY = (Path(__file__).parents[2] / "docs/compatibility.md").read_text().split("\n## ")[1]
ROWS = re.findall(r"^\| `(\w+)` \|(.*)\|$", COMPATIBILITY, re.MULTILINE)
REFUSED = {operation: re.findall(r"`(\w+)`", members) for operation, members in ROWS}
# Members of which only one value is implemented.
UNSUPPORTED = {"ValidateCredentials": False, "ValidateForComputeEnvironments": []}
FIXED = {**UNSUPPORTED, "DataLakePrincipalIdentifier": "IAM_ALLOWED_PRINCIPALS", "Permissions": ["SELECT", "ALTER"]}
# The tests of Iceberg, views and the registry cover these.
INSTEAD_OF_TABLE_INPUT = [
    "OpenTableFormatInput",
    "UpdateOpenTableFormatInput",
    "ViewDefinition",
    "ViewUpdateAction",
    "SchemaReference",
]
# Glue's replies have no place for these.
WRITE_ONLY = {
    "AuthorizationCodeProperties",
    "BasicAuthenticationCredentials",
    "CustomAuthenticationCredentials",
    "OAuth2Credentials",
    *UNSUPPORTED,
}
# For each pattern, the first of these that fits is used.
TEXTS = [
    "text-{n}-é😀",
    "text{n}",
    "https://example.com/{n}",
    "a.b.c{n}",
    "arn:aws:secretsmanager:us-east-1:000000000000:secret:{n}",
    "arn:aws:kms:us-east-1:000000000000:key/{n}",
    "arn:aws:credentialbroker:us-east-1:000000000000:credentialproviderpool/p/credentialprovider/{n}",
]
counter = itertools.count(1)


def fill(shape, skipped):
    """A value of the shape, in which no two texts, times or unbounded numbers are the same."""
    n = next(counter)
    match shape.type_name:
        case "structure":
            members = {name: member for name, member in shape.members.items() if name not in skipped}
            return {name: FIXED[name] if name in FIXED else fill(member, skipped) for name, member in members.items()}
        case "list":
            return [fill(shape.member, skipped) for _ in range(2)]
        case "map":
            return {fill(shape.key, skipped): fill(shape.value, skipped) for _ in range(2)}
        case "string" if shape.enum:
            return shape.enum[n % len(shape.enum)]
        case "string":
            pattern = shape.metadata.get("pattern", ".*")
            pattern = ".*" if r"\uD800" in pattern else pattern
            return next(text for text in (text.format(n=n) for text in TEXTS) if re.fullmatch(pattern, text))
        case "integer" | "long":
            return min(n, shape.metadata.get("max", n))
        case "timestamp":
            return datetime.fromtimestamp(1_700_000_000 + n, UTC)
    return {"boolean": True, "double": n + 0.1, "blob": str(n).encode()}[shape.type_name]


def assert_holds(got, sent, path="reply"):
    if isinstance(sent, dict):
        for name in sent.keys() - WRITE_ONLY:
            assert name in got, f"{path}.{name} is missing"
            assert_holds(got[name], sent[name], f"{path}.{name}")
    elif isinstance(sent, list):
        assert len(got) == len(sent), path
        for position, pair in enumerate(zip(got, sent, strict=True)):
            assert_holds(*pair, f"{path}[{position}]")
    else:
        assert got == sent, path


class Filler:
    def __init__(self, glue, db):
        self.glue, self.db, self.operations = glue, db, set()

    def request(self, operation, **given):
        self.operations.add(operation)
        shape = self.glue.meta.service_model.operation_model(operation).input_shape
        request = fill(shape, [*REFUSED[operation], *INSTEAD_OF_TABLE_INPUT])
        place = {"CatalogId": ACCOUNT, "DatabaseName": self.db}
        return {**request, **{name: value for name, value in place.items() if name in request}, **given}

    def assert_tags(self, resource, tags):
        assert self.glue.get_tags(ResourceArn=f"arn:aws:glue:us-east-1:{ACCOUNT}:{resource}")["Tags"] == tags


def databases(glue, filler):
    request = filler.request("CreateDatabase")
    glue.create_database(**request)
    created = request["DatabaseInput"]
    assert_holds(glue.get_database(Name=created["Name"])["Database"], created)
    filler.assert_tags(f"database/{created['Name']}", request["Tags"])

    request = filler.request("UpdateDatabase", Name=created["Name"])
    request["DatabaseInput"].update(Name=created["Name"], TargetDatabase=created["TargetDatabase"])
    glue.update_database(**request)
    assert_holds(glue.get_database(Name=created["Name"])["Database"], request["DatabaseInput"])


def tables(glue, filler):
    request = filler.request("CreateTable")
    created = request["TableInput"]
    request["Name"] = created["Name"]
    for key, index in zip(created["PartitionKeys"], request["PartitionIndexes"], strict=True):
        key.update(Type="string", Parameters={})
        index["Keys"] = [key["Name"]]
    glue.create_table(**request)
    assert_holds(glue.get_table(DatabaseName=filler.db, Name=created["Name"])["Table"], created)
    indexes = glue.get_partition_indexes(DatabaseName=filler.db, TableName=created["Name"])[
        "PartitionIndexDescriptorList"
    ]
    assert [{"IndexName": one["IndexName"], "Keys": [one["Keys"][0]["Name"]]} for one in indexes] == request[
        "PartitionIndexes"
    ]

    request = filler.request("UpdateTable", Name=created["Name"], VersionId="0")
    updated = request["TableInput"]
    updated.update(PartitionKeys=created["PartitionKeys"], TargetTable=created["TargetTable"])
    glue.update_table(**request)
    (version,) = glue.get_table_versions(DatabaseName=filler.db, TableName=updated["Name"])["TableVersions"]
    assert_holds(version, {"VersionId": "1", "Table": updated})


def partitions(glue, filler):
    table = make_table(glue, filler.db, a="string", b="string")

    def assert_stored(*sent):
        for partition in sent:
            assert_holds(glue.get_partition(**table, PartitionValues=partition["Values"])["Partition"], partition)

    one, batch = filler.request("CreatePartition", **table), filler.request("BatchCreatePartition", **table)
    glue.create_partition(**one)
    glue.batch_create_partition(**batch)
    assert_stored(one["PartitionInput"], *batch["PartitionInputList"])

    request = filler.request("UpdatePartition", **table, PartitionValueList=one["PartitionInput"]["Values"])
    glue.update_partition(**request)
    assert_stored(request["PartitionInput"])

    request = filler.request("BatchUpdatePartition", **table)
    for entry, old in zip(request["Entries"], batch["PartitionInputList"], strict=True):
        entry["PartitionValueList"] = entry["PartitionInput"]["Values"] = old["Values"]
    glue.batch_update_partition(**request)
    assert_stored(*(entry["PartitionInput"] for entry in request["Entries"]))

    request = filler.request("CreatePartitionIndex", **table)
    request["PartitionIndex"]["Keys"] = ["b", "a"]
    glue.create_partition_index(**request)
    expected = {**request["PartitionIndex"], "Keys": [{"Name": "b"}, {"Name": "a"}]}
    assert_holds(glue.get_partition_indexes(**table)["PartitionIndexDescriptorList"], [expected])


def statistics(glue, filler):
    table = make_table(glue, filler.db, [["x"]], name="measured", a="string")
    for kind, place in {"Table": table, "Partition": {**table, "PartitionValues": ["x"]}}.items():
        request = filler.request(f"UpdateColumnStatisticsFor{kind}", **place)
        assert getattr(glue, f"update_column_statistics_for_{kind.lower()}")(**request)["Errors"] == []
        sent = request["ColumnStatisticsList"]
        read = getattr(glue, f"get_column_statistics_for_{kind.lower()}")
        assert read(**place, ColumnNames=[one["ColumnName"] for one in sent])["ColumnStatisticsList"] == sent


def functions(glue, filler):
    def assert_stored(sent):
        reply = glue.get_user_defined_function(DatabaseName=filler.db, FunctionName=sent["FunctionName"])
        assert_holds(reply["UserDefinedFunction"], sent)

    request = filler.request("CreateUserDefinedFunction")
    glue.create_user_defined_function(**request)
    assert_stored(request["FunctionInput"])
    request = filler.request("UpdateUserDefinedFunction", FunctionName=request["FunctionInput"]["FunctionName"])
    glue.update_user_defined_function(**request)
    assert_stored(request["FunctionInput"])


def connections(glue, filler):
    created = filler.request("CreateConnection")
    glue.create_connection(**created)
    assert_holds(glue.get_connection(Name=created["ConnectionInput"]["Name"])["Connection"], created["ConnectionInput"])
    request = filler.request("UpdateConnection", Name=created["ConnectionInput"]["Name"])
    glue.update_connection(**request)
    assert_holds(glue.get_connection(Name=request["ConnectionInput"]["Name"])["Connection"], request["ConnectionInput"])
    filler.assert_tags(f"connection/{request['ConnectionInput']['Name']}", created["Tags"])


def test_every_member_of_every_create_and_update_reads_back(glue, db):
    filler = Filler(glue, db)
    for part in (databases, tables, partitions, statistics, functions, connections):
        part(glue, filler)
    # The members of the others must agree with each other, so their own tests read them back.
    others = "SecurityConfiguration|Crawler|Classifier|Registry|Schema|TableOptimizer|Job|Trigger|Workflow"
    assert filler.operations == {name for name in REFUSED if re.search(f"(Create|Update)(?!{others})", name)}


def test_the_write_only_members_are_in_no_reply_shape(glue):
    def member_names(shape):
        children = getattr(shape, "members", {})
        return set(children).union(*map(member_names, children.values()))

    assert not member_names(glue.meta.service_model.shape_for("Connection")) & WRITE_ONLY


@pytest.mark.parametrize(
    ("member", "extra"),
    [
        ("RefreshSeconds", {"TableInput": {"Name": "t", "ViewDefinition": {"RefreshSeconds": 60}}}),
        ("TransactionId", {"TableInput": {"Name": "t"}, "TransactionId": "x"}),
    ],
)
def test_a_member_that_is_not_implemented_is_refused_by_name(glue, db, member, extra):
    with refused("InvalidInputException", f"{member} is not implemented"):
        glue.create_table(DatabaseName=db, **extra)
    assert glue.get_tables(DatabaseName=db)["TableList"] == []
