"""The schema registry: reading a version, and registering one against a long history."""

import json
import statistics
import time
from collections.abc import Callable

from dataset import COLUMNS, Dataset
from glue import Glue, encode
from harness.postgres import Postgres
from many_grants import ROUNDS, middle
from stores import STORES, deployment
from timing import figure, print_table, warm_then_time

FIELDS, VERSIONS, SAMPLES = 200, 100, 21


def avro(version: int, count: int = FIELDS) -> str:
    fields = [{"name": f"f{it}", "type": ["null", "long"], "default": None} for it in range(count - 1)]
    own = {"name": f"v{version}", "type": "string", "default": ""}
    return json.dumps({"type": "record", "name": "Event", "fields": [*fields, own]})


def json_schema(version: int) -> str:
    """Only what changes no value is compatible both ways, so the last property is spelled anew."""
    properties: dict[str, object] = {f"f{it}": {"type": ["null", "integer"]} for it in range(FIELDS - 1)}
    properties["last"] = {"type": "string", "allOf": [{"minItems": version}]}
    return json.dumps({"type": "object", "properties": properties, "additionalProperties": False})


def protobuf(version: int) -> str:
    fields = "".join(f"  int64 f{it} = {it};\n" for it in range(1, FIELDS))
    return f'syntax = "proto3";\nmessage Event {{\n{fields}  string v{version} = {FIELDS + version};\n}}'


FORMATS: dict[str, Callable[[int], str]] = {"AVRO": avro, "JSON": json_schema, "PROTOBUF": protobuf}


def registering(glue: Glue, data_format: str, earlier: int, restart: Callable[[], None]) -> tuple[float, float]:
    """Milliseconds for a new definition: the median, and once just after a restart."""
    define, name = FORMATS[data_format], f"{data_format}-{earlier}"
    schema = {"SchemaId": {"SchemaName": name}}

    def register(version: int) -> tuple[float, int]:
        body = encode({**schema, "SchemaDefinition": define(version)})
        headers = glue.headers("RegisterSchemaVersion", body)
        glue.call("GetSchema", schema)
        started = time.perf_counter()
        glue.local.connection.request("POST", "/", body, headers)
        reply = glue.local.connection.getresponse().read()
        elapsed = (time.perf_counter() - started) * 1000
        assert json.loads(reply)["Status"] == "AVAILABLE", reply
        return elapsed, json.loads(reply)["VersionNumber"]

    def sample(number: int) -> float:
        elapsed, made = register(1000 * earlier + number)
        assert made > earlier
        glue.call("DeleteSchemaVersions", {**schema, "Versions": str(made)})
        return elapsed

    glue.call("CreateSchema", {"SchemaName": name, "DataFormat": data_format, "Compatibility": "FULL_ALL"})
    for version in range(1, earlier + 1):
        register(version)
    warm = statistics.median(sample(number) for number in range(SAMPLES))
    restart()
    return warm, sample(SAMPLES)


def run(postgres: Postgres) -> None:
    reads = [["Store", "GetTable", "GetSchemaVersion", "GetSchemaVersion's time relative to GetTable's"]]
    writes = [
        ["Format", "Store", "Against 1 version", f"Against {VERSIONS} versions", "Growth", "Just after a restart"]
    ]
    for store in STORES:
        with deployment(store, postgres) as ours:
            glue = Glue(ours.server.port, Dataset(1000))
            glue.load()
            definition = avro(1, len(COLUMNS))
            request = {"SchemaName": "read", "DataFormat": "AVRO", "SchemaDefinition": definition}
            made = glue.call("CreateSchema", request)[1]
            get_version, reply = glue.call("GetSchemaVersion", {"SchemaVersionId": made["SchemaVersionId"]})
            assert reply["SchemaDefinition"] == definition
            ours.settle()
            calls = [glue.get_table(), get_version]
            rounds = [[warm_then_time(glue.port, [call]) for call in calls] for _ in range(ROUNDS)]
            table, version = (middle(list(timings)) for timings in zip(*rounds, strict=True))
            reads.append([store, str(table), str(version), f"**{version.median / table.median:.2f}**"])

            def restart(glue: Glue = glue) -> None:
                ours.server.stop()
                ours.server.start()
                del glue.local.connection

            for data_format in FORMATS:
                (one, cold_one), (all_, cold) = (registering(glue, data_format, it, restart) for it in (1, VERSIONS))
                after_restart = f"{figure(cold)} ({cold / cold_one:.1f}×)"
                writes.append([data_format, store, figure(one), figure(all_), f"**{all_ / one:.1f}×**", after_restart])
    print_table("Reading a version by its id", reads)
    print_table(f"Registering {FIELDS} fields under FULL_ALL, ms", writes)
