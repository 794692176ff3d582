import json
import re
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import fastavro
import jsonpatch
import pytest
from aws_schema_registry import SchemaRegistryClient
from aws_schema_registry.avro import AvroSchema
from aws_schema_registry.exception import SchemaRegistryException
from aws_schema_registry.jsonschema import JsonSchema
from aws_schema_registry.serde import KafkaDeserializer, KafkaSerializer

from harness.server import ACCOUNT
from support.athena import fails
from support.audit import recorded_changes
from support.callers import Caller
from support.errors import denied, refused
from support.glue import all_pages, columns
from support.iam import ALLOW_ALL

ARN = f"arn:aws:glue:us-east-1:{ACCOUNT}"
LATEST = {"LatestVersion": True}


def record(**fields):
    """A field is its type, or its type and default."""
    pairs = {name: it if isinstance(it, tuple) else (it,) for name, it in fields.items()}
    listed = [{"name": name, **dict(zip(["type", "default"], it, strict=False))} for name, it in pairs.items()]
    return json.dumps({"type": "record", "name": "Order", "fields": listed})


class Schema:
    def __init__(self, glue, first, mode="BACKWARD", data_format="AVRO"):
        self.glue, self.name = glue, uuid.uuid4().hex
        self.id = {"SchemaName": self.name}
        request = {"DataFormat": data_format, "Compatibility": mode, "SchemaDefinition": first}
        self.made = glue.create_schema(SchemaName=self.name, **request)

    def register(self, definition):
        reply = self.glue.register_schema_version(SchemaId=self.id, SchemaDefinition=definition)
        return reply["VersionNumber"], reply["Status"]

    def version(self, number):
        return {"SchemaId": self.id, "SchemaVersionNumber": {"VersionNumber": number}}

    def reference(self, number):
        return {"SchemaId": self.id, "SchemaVersionNumber": number}

    def listed(self):
        found = all_pages(self.glue.list_schema_versions, "Schemas", SchemaId=self.id, MaxResults=2)
        return [it["VersionNumber"] for it in found]


def test_registries_and_schemas_from_creation_to_deletion(root):
    glue, shop = root.glue, {"RegistryName": "Shop"}
    made = glue.create_registry(**shop, Description="first", Tags={"team": "a"})
    assert made["RegistryArn"] == f"{ARN}:registry/Shop"
    with refused("AlreadyExistsException"):
        glue.create_registry(**shop)
    glue.update_registry(RegistryId={"RegistryArn": made["RegistryArn"]}, Description="second")
    found = glue.get_registry(RegistryId=shop)
    assert (found["Description"], found["Status"]) == ("second", "AVAILABLE")
    assert abs(datetime.now(UTC) - datetime.fromisoformat(found["CreatedTime"])).total_seconds() < 600

    request = {"SchemaName": "orders", "DataFormat": "AVRO", "Description": "about", "Tags": {"team": "b"}}
    empty = glue.create_schema(RegistryId=shop, **request)
    assert (empty["SchemaArn"], empty["Compatibility"]) == (f"{ARN}:schema/Shop/orders", "BACKWARD")
    assert "SchemaVersionId" not in empty
    orders = {"SchemaArn": empty["SchemaArn"]}
    first = glue.register_schema_version(SchemaId=orders, SchemaDefinition=record(id="int"))
    version = glue.get_schema_version(SchemaVersionId=first["SchemaVersionId"])
    assert (version["SchemaDefinition"], version["VersionNumber"]) == (record(id="int"), 1)
    assert glue.get_schema(SchemaId=orders)["Description"] == "about"
    with refused("AlreadyExistsException"):
        glue.create_schema(RegistryId=shop, **request)
    with refused("EntityNotFoundException", "Registry is not found"):
        glue.create_schema(RegistryId={"RegistryName": "shop"}, **request)
    with refused("InvalidInputException", "line 1, column 1: the type 'nothing'"):
        glue.create_schema(**request, SchemaDefinition='"nothing"')
    glue.create_schema(**request)
    everywhere = all_pages(glue.list_schemas, "Schemas", MaxResults=1)
    assert [it["RegistryName"] for it in everywhere] == ["Shop", "default-registry"]
    assert len(glue.list_schemas(RegistryId=shop)["Schemas"]) == 1
    assert len(all_pages(glue.list_registries, "Registries", MaxResults=1)) == 2
    glue.tag_resource(ResourceArn=made["RegistryArn"], TagsToAdd={"more": "c"})
    glue.untag_resource(ResourceArn=made["RegistryArn"], TagsToRemove=["team"])
    assert glue.get_tags(ResourceArn=made["RegistryArn"])["Tags"] == {"more": "c"}

    root.server.stop()
    root.server.start()
    assert glue.get_tags(ResourceArn=empty["SchemaArn"])["Tags"] == {"team": "b"}
    assert glue.register_schema_version(SchemaId=orders, SchemaDefinition=record(id="string"))["Status"] == "FAILURE"
    assert glue.delete_registry(RegistryId=shop)["Status"] == "DELETING"
    glue.create_registry(**shop)
    with refused("EntityNotFoundException", "Schema is not found."):
        glue.get_schema(SchemaId=orders)
    with refused("EntityNotFoundException", "Schema version is not found."):
        glue.get_schema_version(SchemaVersionId=first["SchemaVersionId"])
    assert glue.get_tags(ResourceArn=made["RegistryArn"])["Tags"] == {}
    assert glue.delete_schema(SchemaId={"SchemaName": "orders"})["Status"] == "DELETING"
    assert glue.list_schemas()["Schemas"] == []
    audit = b"".join(recorded_changes(root.server))
    assert [audit.count(it) for it in (b"RegisterSchemaVersion", b"DeleteRegistry", b"DeleteSchema")] == [2, 1, 1]


# Version 2 drops the `a` of version 1, and adds an optional `b`.
FIRST, SECOND = record(a=("int", 0)), record(b=("int", 0))
CANDIDATES = {
    "harmless": record(b=("int", 0), c=("int", 0)),
    "wider than the last": record(b=("long", 0)),
    "needs more than the last": record(b=("int", 0), c="int"),
    "wider than the first": record(a=("long", 0)),
    "needs what the first lacks": record(b="int"),
}


@pytest.mark.parametrize(
    ("mode", "failing"),
    [
        ("NONE", []),
        ("BACKWARD", ["needs more than the last"]),
        ("BACKWARD_ALL", ["needs more than the last", "needs what the first lacks"]),
        ("FORWARD", ["wider than the last"]),
        ("FORWARD_ALL", ["wider than the last", "wider than the first"]),
        ("FULL", ["wider than the last", "needs more than the last"]),
        ("FULL_ALL", list(CANDIDATES)[1:]),
    ],
)
def test_each_mode_looks_its_own_way(glue, mode, failing):
    def fails_after_two(definition):
        schema = Schema(glue, FIRST, mode)
        assert schema.register(SECOND) == (2, "AVAILABLE")
        return schema.register(definition)[1] == "FAILURE"

    assert [name for name, definition in CANDIDATES.items() if fails_after_two(definition)] == failing


def test_disabled_takes_no_second_version(glue):
    schema = Schema(glue, FIRST, "DISABLED")
    assert schema.register(FIRST) == (1, "AVAILABLE")
    with refused("InvalidInputException", "Compatibility DISABLED does not allow versioning"):
        schema.register(SECOND)


def test_a_failure_is_kept_explained_and_passed_over(glue):
    schema, breaking = Schema(glue, record(id="int")), record(id="string")
    assert schema.register(breaking) == schema.register(json.dumps(json.loads(breaking), indent=2)) == (2, "FAILURE")
    assert glue.get_schema_by_definition(SchemaId=schema.id, SchemaDefinition=breaking)["Status"] == "FAILURE"
    (reason,) = glue.query_schema_version_metadata(**schema.version(2))["MetadataInfoMap"].values()
    assert reason["MetadataValue"] == (
        "The new schema cannot read data of version 1. At Order.id: the writer's int cannot be read as string."
    )
    assert glue.get_schema_version(SchemaId=schema.id, SchemaVersionNumber=LATEST)["VersionNumber"] == 1
    assert glue.get_schema(SchemaId=schema.id)["LatestSchemaVersion"] == 1
    assert schema.register(record(id="long")) == (3, "AVAILABLE")

    with refused("InvalidInputException", "needs a SchemaVersionNumber"):
        glue.update_schema(SchemaId=schema.id, Compatibility="NONE")
    with refused("InvalidInputException", "cannot be the checkpoint"):
        glue.update_schema(**schema.version(2))
    glue.update_schema(SchemaId=schema.id, Compatibility="NONE", SchemaVersionNumber=LATEST)
    assert schema.register(breaking) == schema.register(breaking) == (4, "AVAILABLE")


def test_checkpoints_deletes_and_diffs(glue):
    schema = Schema(glue, FIRST, "BACKWARD_ALL")
    schema.register(SECOND)
    assert schema.register(record(a=("string", ""))) == (3, "FAILURE")
    glue.update_schema(**schema.version(2))
    assert schema.register(record(a=("string", ""))) == (4, "AVAILABLE")
    numbers = {"FirstSchemaVersionNumber": {"VersionNumber": 1}, "SecondSchemaVersionNumber": LATEST}
    patch = glue.get_schema_versions_diff(SchemaId=schema.id, SchemaDiffType="SYNTAX_DIFF", **numbers)["Diff"]
    assert jsonpatch.apply_patch(json.loads(FIRST), patch) == json.loads(record(a=("string", "")))
    for versions, why in [("1", "Version 1"), ("2-4", "checkpoint"), ("4-3", "rising"), ("3-" + "9" * 30, "like 5")]:
        with refused("InvalidInputException", why):
            glue.delete_schema_versions(SchemaId=schema.id, Versions=versions)
    assert schema.listed() == [4, 3, 2, 1]
    (missing,) = glue.delete_schema_versions(SchemaId=schema.id, Versions="3-5")["SchemaVersionErrors"]
    assert (missing["VersionNumber"], missing["ErrorDetails"]["ErrorCode"]) == (5, "EntityNotFoundException")
    assert (schema.listed(), glue.get_schema(SchemaId=schema.id)["LatestSchemaVersion"]) == ([2, 1], 2)
    assert schema.register(record()) == (5, "AVAILABLE")


def test_metadata(glue):
    version = {"SchemaVersionId": Schema(glue, FIRST).made["SchemaVersionId"]}

    def pair(key, value):
        return {**version, "MetadataKeyValue": {"MetadataKey": key, "MetadataValue": value}}

    for key, value in [("topic", "old"), ("topic", "new"), *((f"k{it}", "v") for it in range(8))]:
        assert glue.put_schema_version_metadata(**pair(key, value))["LatestVersion"]
    for code, key, value in [
        ("AlreadyExists", "topic", "new"),
        ("ResourceNumberLimitExceeded", "more", "v"),
        ("InvalidInput", "lakebinder.incompatibility", "v"),
    ]:
        with refused(f"{code}Exception"):
            glue.put_schema_version_metadata(**pair(key, value))
    found = glue.query_schema_version_metadata(**version, MetadataList=[{"MetadataKey": "topic"}])["MetadataInfoMap"]
    (topic,) = found.values()
    assert (topic["MetadataValue"], topic["OtherMetadataValueList"][0]["MetadataValue"]) == ("new", "old")
    glue.remove_schema_version_metadata(**pair("topic", "new"))
    with refused("EntityNotFoundException"):
        glue.remove_schema_version_metadata(**pair("topic", "new"))
    token = glue.query_schema_version_metadata(**version, MaxResults=8)["NextToken"]
    rest = glue.query_schema_version_metadata(**version, NextToken=token)["MetadataInfoMap"]
    assert {key: it["MetadataValue"] for key, it in rest.items()} == {"topic": "old"}


def test_validity(glue):
    assert glue.check_schema_version_validity(DataFormat="PROTOBUF", SchemaDefinition="message M {}")["Valid"]
    reply = glue.check_schema_version_validity(DataFormat="JSON", SchemaDefinition='{\n"type": 7}')
    assert not reply["Valid"] and "line 2, column 9" in reply["Error"]


def test_racing_registrations_are_checked_against_each_other(server):
    """Each of these follows the first version, but no two follow each other."""
    rivals = [record(a=({"type": "enum", "name": f"E{it}", "symbols": ["A"]}, "A")) for it in range(8)]
    clients = [server.client() for _ in rivals]
    for definitions in (rivals, rivals[:1] * 8):
        schema = Schema(clients[0], record())

        def register(client, definition, schema=schema):
            reply = client.register_schema_version(SchemaId=schema.id, SchemaDefinition=definition)
            return reply["VersionNumber"], reply["Status"]

        with ThreadPoolExecutor(8) as pool:
            outcomes = sorted(set(pool.map(register, clients, definitions)))
        assert outcomes == [(2, "AVAILABLE"), *((it, "FAILURE") for it in range(3, 2 + len(set(definitions))))]


def test_policies_name_the_registry_and_the_schema(root):
    own, other = Schema(root.glue, FIRST), Schema(root.glue, FIRST)
    reading = {**ALLOW_ALL, "Action": "glue:GetSchemaVersion"}
    reader = root.role("reader", {**reading, "Resource": [own.made["RegistryArn"], own.made["SchemaArn"]]})
    assert reader.glue.get_schema_version(SchemaVersionId=own.made["SchemaVersionId"])["VersionNumber"] == 1
    assert reader.call_lakebinder("CheckSchemaVersion", **own.id, SchemaDefinition=SECOND)["Compatible"]
    with denied("schema/default-registry/"):
        reader.glue.get_schema_version(SchemaVersionId=other.made["SchemaVersionId"])

    root.glue.create_database(DatabaseInput={"Name": "db"})
    maker = root.role("maker", {**ALLOW_ALL, "Action": "glue:CreateTable"})
    table = {"Name": "t", "StorageDescriptor": {"SchemaReference": own.reference(1)}}
    with denied("glue:GetSchemaVersion"):
        maker.glue.create_table(DatabaseName="db", TableInput=table)

    stranger = root.new_account("stranger").glue
    assert stranger.list_schemas()["Schemas"] == []
    with refused("EntityNotFoundException"):
        stranger.get_schema_version(SchemaVersionId=own.made["SchemaVersionId"])
    with denied():
        stranger.delete_schema(SchemaId={"SchemaArn": own.made["SchemaArn"]})
    with denied():
        stranger.create_schema(RegistryId={"RegistryArn": own.made["RegistryArn"]}, SchemaName="s", DataFormat="AVRO")


def closed_object(**properties):
    schemas = {name: {"type": kind} for name, kind in properties.items()}
    return json.dumps({"type": "object", "properties": schemas, "additionalProperties": False})


@pytest.mark.parametrize(
    "schemas",
    [
        [AvroSchema(it) for it in (record(id="int"), record(id="long", note=("string", "")), record(id="string"))],
        [JsonSchema(closed_object(**it)) for it in ({"id": "integer"}, {"id": "number", "note": "string"}, {})],
    ],
)
def test_the_serializer_follows_an_evolution_and_is_stopped_at_a_break(glue, schemas):
    client, topic = SchemaRegistryClient(glue, "default-registry", wait_interval_seconds=0), uuid.uuid4().hex
    records = [{"id": 1}, {"id": 2**40, "note": "é"}, {"id": 3}]
    used = [schemas[0], schemas[1], schemas[0]]
    sent = [KafkaSerializer(client).serialize(topic, pair) for pair in zip(records, used, strict=True)]
    assert [KafkaDeserializer(client).deserialize(topic, it).data for it in sent] == records
    assert sent[0][2:18] == sent[2][2:18] != sent[1][2:18]
    for _ in range(2):
        with pytest.raises(SchemaRegistryException) as caught:
            KafkaSerializer(client).serialize(topic, ({"id": "x"}, schemas[2]))
        assert "FAILURE" in f"{caught.value} {caught.value.__cause__} {caught.value.__cause__.__cause__}"


def test_the_check_command_registers_nothing(server, glue, tmp_path):
    schema, file = Schema(glue, record(id="int")), tmp_path / "order.avsc"

    def check(definition, *flags, encoding="utf-8", name=schema.name):
        file.write_text(definition, encoding)
        done = Caller(server).command("schema", "check", str(file), "--schema", name, *flags)
        return done.returncode, done.stdout + done.stderr

    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        expected = f"Compatible with version 1 of default-registry/{schema.name} under BACKWARD.\n"
        assert check(record(id="long") + "\r\n", encoding=encoding) == (0, expected)
    assert check(record(id="int"), name=schema.made["SchemaArn"])[1].startswith("This is version 1")
    code, text = check(record(id="long"), "--compatibility", "full", name=f"default-registry/{schema.name}")
    assert code == 1 and "Version 1 cannot read data of the new schema. At Order.id: the writer's long" in text
    code, text = check(record(id="string"), "--json")
    (found,) = json.JSONDecoder().raw_decode(text)[0]["Incompatibilities"]
    assert (code, found["Path"], found["EarlierVersion"], found["Direction"]) == (1, "Order.id", 1, "BACKWARD")
    for outcome, words in [(check("{"), "line 1, column 1"), (check(FIRST, name="none"), "Schema is not found")]:
        assert outcome[0] == 1 and words in outcome[1]
    assert schema.listed() == [1]


def test_a_table_takes_its_columns_from_a_reference_and_is_queried(sql):
    glue, first = sql.glue, record(Id="int", day="string")
    schema = Schema(glue, first)
    schema.register(record(Id="long", day="string", note=(["null", "string"], None)))
    schema.register(record(Id="boolean"))
    (sql.folder / "t/day=mon").mkdir(parents=True)
    with (sql.folder / "t/day=mon/rows.avro").open("wb") as file:
        fastavro.writer(file, json.loads(first), [{"Id": 7, "day": "mon"}])
    serde = {"SerializationLibrary": "org.apache.hadoop.hive.serde2.avro.AvroSerDe"}

    def put(call, reference, **more):
        storage = {"Location": str(sql.folder / "t"), "SerdeInfo": serde, "SchemaReference": reference, **more}
        table = {"Name": "t", "StorageDescriptor": storage, "PartitionKeys": columns(day="string")}
        call(DatabaseName=sql.database, TableInput=table)
        return sql.table("t")["StorageDescriptor"]

    by_id = {"SchemaVersionId": schema.made["SchemaVersionId"]}
    made = put(glue.create_table, by_id)
    assert (made["Columns"], made["SchemaReference"]) == (columns(id="int"), by_id)
    sql("MSCK REPAIR TABLE t")
    assert sql("SELECT * FROM t") == [["7", "mon"]]
    moved = put(glue.update_table, {"SchemaId": schema.id}, Columns=made["Columns"])
    assert (moved["Columns"], moved["SchemaReference"]) == (columns(id="bigint", note="string"), schema.reference(2))
    assert sql("SELECT * FROM t") == [["7", None, "mon"]]

    at, storage = {"DatabaseName": sql.database, "TableName": "t"}, {"SchemaReference": by_id}
    glue.create_partition(**at, PartitionInput={"Values": ["tue"], "StorageDescriptor": storage})
    assert (
        glue.get_partition(**at, PartitionValues=["tue"])["Partition"]["StorageDescriptor"]["Columns"]
        == made["Columns"]
    )
    with refused("InvalidInputException", "Version 3 of schema"):
        put(glue.update_table, schema.reference(3))
    with refused("EntityNotFoundException", "Schema version is not found"):
        put(glue.update_table, schema.reference(4))
    with fails("GENERIC_USER_ERROR", "come from the SchemaReference"):
        sql("ALTER TABLE t ADD COLUMNS (more int)")
    glue.delete_schema(SchemaId=schema.id)
    sql("ALTER TABLE t SET TBLPROPERTIES ('a' = 'b')")
    assert re.search("note`? string", str(sql("SHOW CREATE TABLE t")))
