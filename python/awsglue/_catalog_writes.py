"""Writes the rows of a table, and keeps the catalog in step. No column and no value is dropped on the way."""

import contextlib
import json
import re
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from awsglue import _aws, _casts, _files, _writes
from awsglue._aws import GlueError, TableName
from awsglue._catalog_reads import SERDES, Table, columns_of, parameters_of, serde_of, table_format
from awsglue._nesting import Columns, choices, literal, member, quoted, select, struct
from awsglue._writes import Format, Values

HIVE = "org.apache.hadoop.hive"
TEXT = ("org.apache.hadoop.mapred.TextInputFormat", f"{HIVE}.ql.io.HiveIgnoreKeyTextOutputFormat")
CLASSES = {
    "parquet": [
        f"{HIVE}.ql.io.parquet.{it}"
        for it in ("MapredParquetInputFormat", "MapredParquetOutputFormat", "serde.ParquetHiveSerDe")
    ],
    "orc": [f"{HIVE}.ql.io.orc.Orc{it}" for it in ("InputFormat", "OutputFormat", "Serde")],
    "json": [*TEXT, "org.openx.data.jsonserde.JsonSerDe"],
    "csv": [*TEXT, f"{HIVE}.serde2.OpenCSVSerde"],
}
TABLE_INPUT = "Name Description Owner LastAccessTime Retention StorageDescriptor PartitionKeys TableType Parameters"
MAX_BATCH = 100
SPARK_SCHEMA = "spark.sql.sources.schema"


def _hive_type(kind: T.DataType) -> str:
    return re.sub(r"\btimestamp_ntz\b(?!:)", "timestamp", kind.simpleString()).lower()


def _columns(fields: Any) -> list[dict[str, str]]:
    return [{"Name": it.name.lower(), "Type": _hive_type(it.dataType)} for it in fields]


def _create(name: TableName, frame: DataFrame, folder: str, form: Format, keys: list[str]) -> None:
    reader, writer, serde = CLASSES[form.name]
    parameters, own = {"classification": form.name}, {}
    if form.name == "csv":
        own = {"separatorChar": form.separator, "quoteChar": form.quote or '"'}
        parameters |= {"skip.header.line.count": "1"} if form.has_header else {}
        parameters |= {"lakebinder.csv.columnsBy": "position", "lakebinder.csv.quotedLineBreaks": "true"}
        parameters |= {"lakebinder.csv.emptyIsNull": "true"}
        # CSV holds nested values as JSON.
        nested = (it.name for it in frame.schema if isinstance(it.dataType, _casts.NESTED))
        frame = frame.withColumns({it: F.to_json(F.expr(quoted(it))) for it in nested})
    schema = _writes.with_typed_nulls(frame).schema
    storage = {
        "Columns": _columns(it for it in schema if it.name not in keys),
        "Location": folder + "/",
        "InputFormat": reader,
        "OutputFormat": writer,
        "SerdeInfo": {"SerializationLibrary": serde, "Parameters": own},
    }
    table = {"Name": name[2], "TableType": "EXTERNAL_TABLE", "StorageDescriptor": storage, "Parameters": parameters}
    glue, at = _aws.client("glue"), {key: it for key, it in _aws.located(name).items() if key != "TableName"}
    # Another run may have made it meanwhile.
    with contextlib.suppress(glue.exceptions.AlreadyExistsException):
        glue.create_table(**at, TableInput=table | {"PartitionKeys": _columns(schema[it] for it in keys)})


def _format_of(table: Table, asked: Format | None) -> Format:
    """Files are written as the table reads them."""
    kind, parameters = SERDES.get(serde_of(table)), parameters_of(table)
    storage, what = table.get("StorageDescriptor", {}), table_format(table) or serde_of(table) or "a view"
    special = [
        it for it in parameters if it.startswith(("mapping.", "jsonPath", "skip.footer", "lakebinder.json.valueColumn"))
    ]
    special += [it for it in ("lakebinder.csv.decimalSeparator",) if parameters.get(it) == ","]
    special += [
        it for it in ("serialization.encoding", "lakebinder.encoding") if parameters.get(it, "utf-8").lower() != "utf-8"
    ]
    special += [it for it in ("skip.header.line.count",) if parameters.get(it, "0") not in ("0", "1")]
    special += [it for it in ("storage.location.template",) if it in parameters]
    if not kind or table_format(table) or special or storage.get("NumberOfBuckets", 0) > 0:
        if kind and not table_format(table):
            what = f"a table with the parameter {special[0]}" if special else "buckets"
        raise GlueError(
            f"Writing to {table['Name']} ({what}) is not implemented by awsglue. Athena's INSERT may do it."
        )
    if asked and asked.name != kind:
        raise GlueError(f"The table {table['Name']} has {kind} files, and the sink writes {asked.name}.")
    if kind != "csv":
        return asked or Format(kind, None)
    options: dict[str, Any] = {"writeHeader": parameters.get("skip.header.line.count") == "1"}
    if serde_of(table) == "OpenCSVSerde":
        options |= {"separator": parameters.get("separatorChar", ","), "quoteChar": parameters.get("quoteChar", '"')}
        options |= {"escaper": parameters.get("escapeChar")}
    else:
        null = parameters.get("serialization.null.format", "" if "lakebinder.csv.columnsBy" in parameters else "\\N")
        options |= {"separator": parameters.get("field.delim", "\1"), "quoteChar": -1, "nullValue": null}
    return Format(kind, options, asked.compression if asked else None)


def _conform(sql: str, have: T.DataType, want: T.DataType, path: str) -> tuple[str, T.DataType]:
    """The value in the table's type, and that type with the fields that the value has besides."""
    if isinstance(have, T.StructType) and isinstance(want, T.StructType):
        fields, kind = _conform_fields(sql, have, want, path + ".")
        return struct(fields, sql), kind
    if isinstance(have, T.ArrayType) and isinstance(want, T.ArrayType):
        item = f"item{len(path)}"
        body, kind = _conform(item, have.elementType, want.elementType, path + "[]")
        return f"transform({sql}, {item} -> {body})", T.ArrayType(kind)
    if (
        isinstance(have, T.MapType)
        and isinstance(want, T.MapType)
        and _casts.sql_type(have.keyType) == _casts.sql_type(want.keyType)
    ):
        body, kind = _conform(f"value{len(path)}", have.valueType, want.valueType, path + "{}")
        return f"transform_values({sql}, (key, value{len(path)}) -> {body})", T.MapType(want.keyType, kind)
    name, own = _casts.sql_type(want), _casts.sql_type(have)
    if isinstance(have, T.NullType):
        return f"CAST(NULL AS {name})", want
    if isinstance(want, _casts.NESTED) or isinstance(have, _casts.NESTED) and name != "string":
        raise GlueError(f"{path} is {_hive_type(have)} in the frame, and {_hive_type(want)} in the table.")
    value = _casts.cast(sql, have, want)
    if isinstance(want, T.VarcharType | T.CharType):
        is_lost = f"length({value}) > {want.length}"
    elif name in (own, "string"):
        return value, want
    elif own == "string" and isinstance(want, T.NumericType):
        is_lost = f"trim({sql}) != '' AND NOT coalesce(CAST({value} AS double) = try_cast({sql} AS double), false)"
        is_lost = f"trim({sql}) != '' AND {value} IS NULL" if isinstance(want, T.FloatType) else is_lost
    elif own == "string":
        is_lost = f"trim({sql}) != '' AND {value} IS NULL"
    else:
        is_lost = f"NOT (try_cast({value} AS {own}) <=> {sql})"
    why = literal(f"A value of {path} ({own}) does not fit the table's type {_hive_type(want)}.")
    return f"IF({is_lost}, raise_error({why}), {value})", want


def _conform_fields(
    parent: str | None, have: T.StructType, want: T.StructType, path: str
) -> tuple[Columns, T.StructType]:
    own = {it.name.lower(): it for it in have}
    if len(own) < len(have):
        raise GlueError(f"Two fields of the frame differ only in case: {', '.join(have.names)}")
    columns, kind = [], T.StructType()
    for field in want:
        found = own.pop(field.name.lower(), T.StructField(field.name, T.NullType()))
        sql, merged = _conform(member(parent, found.name), found.dataType, field.dataType, path + field.name)
        columns.append((field.name, sql))
        kind.add(field.name, merged)
    for name, field in own.items():
        columns.append((name, member(parent, field.name)))
        kind.add(name, field.dataType)
    return columns, kind


def _update_spark_schema(table: Table) -> None:
    """Spark reads the columns of a table that it has made from these parameters."""
    parameters = table.get("Parameters", {})
    names = [f"{SPARK_SCHEMA}.part.{at}" for at in range(int(parameters.pop(f"{SPARK_SCHEMA}.numParts", 0)))]
    if not (text := "".join(parameters.pop(it, "") for it in names or [SPARK_SCHEMA])):
        return
    known, schema = {it.name.lower(): it for it in T.StructType.fromJson(json.loads(text))}, T.StructType()
    for column in columns_of(table):
        field = known.get(column["Name"]) or T.StructField(column["Name"], T.NullType())
        kind = _casts.parse_type(column["Type"])
        # Spark keeps a char or varchar as a string with a note.
        if _casts.sql_type(kind).lower() != _casts.sql_type(field.dataType).lower():
            field.dataType = kind
        schema.add(field)
    parts = re.findall(".{1,4000}", schema.json())
    parameters |= {f"{SPARK_SCHEMA}.part.{at}": it for at, it in enumerate(parts)}
    parameters[f"{SPARK_SCHEMA}.numParts"] = str(len(parts))


def _batches(items: list[Any]) -> list[list[Any]]:
    return [items[at : at + MAX_BATCH] for at in range(0, len(items), MAX_BATCH)]


def _checked(reply: dict[str, Any]) -> None:
    for error in reply.get("Errors", []):
        if error["ErrorDetail"]["ErrorCode"] != "AlreadyExistsException":
            raise GlueError(f"A partition could not be stored: {error['ErrorDetail']['ErrorMessage']}")


def _existing_partitions(name: TableName, wanted: list[Values]) -> dict[Values, dict[str, Any]]:
    found: dict[Values, dict[str, Any]] = {}
    pending = [[{"Values": list(it)} for it in batch] for batch in _batches(wanted)]
    while pending:
        reply = _aws.client("glue").batch_get_partition(**_aws.located(name), PartitionsToGet=pending.pop())
        found |= {tuple(it["Values"]): it for it in reply["Partitions"]}
        pending += [reply["UnprocessedKeys"]] if reply.get("UnprocessedKeys") else []
    return found


def _folder(storage: dict[str, Any]) -> str:
    return _files.normalised(storage.get("Location", "")).rstrip("/")


def write(
    frame: DataFrame, name: TableName, folder: str | None, asked: Format | None, keys: list[str] | None, may_alter: bool
) -> None:
    """With a folder and a format, it creates the table if there is none."""
    if found := choices(frame.schema):
        raise GlueError(f"{'.'.join(found[0])} is a choice, which a table cannot have. Resolve it before the write.")
    if not frame.columns:
        return
    glue, folder = _aws.client("glue"), folder and _files.normalised(folder).rstrip("/")
    try:
        table = _aws.get_table(name)
    except glue.exceptions.EntityNotFoundException:
        if not (folder and asked):
            raise
        _files.check_reachable(folder)
        _create(name, frame, folder, asked, _writes.key_columns(frame, keys or []))
        table = _aws.get_table(name)
    form, storage = _format_of(table, asked), table["StorageDescriptor"]
    own_keys = [it["Name"] for it in table.get("PartitionKeys", [])]
    if keys is not None and [it.lower() for it in keys] != own_keys:
        raise GlueError(f"The table {name[2]} has the partition keys {own_keys}, and the sink {keys}.")
    if folder and not own_keys and folder != _folder(storage):
        raise GlueError(
            f"The table {name[2]} is at {storage.get('Location')}, and would not have rows written to {folder}."
        )
    _writes.key_columns(frame, own_keys)

    declared = T.StructType([T.StructField(it["Name"], _casts.parse_type(it["Type"])) for it in columns_of(table)])
    known = {it.name.lower() for it in declared}
    # A column that is always NULL takes the table's type, or else becomes text.
    new = _writes.with_typed_nulls(frame).schema
    have = T.StructType(
        [
            old if old.name.lower() in known and old.dataType == T.NullType() else it
            for old, it in zip(frame.schema, new, strict=True)
        ]
    )
    columns, merged = _conform_fields(None, have, declared, "")
    changed = {
        it.name: it
        for it in merged
        if it.name not in known or _hive_type(it.dataType) != _hive_type(declared[it.name].dataType)
    }
    if changed and not may_alter:
        raise GlueError(
            f"The table {name[2]} lacks the frame's {', '.join(changed)}, or fields of those. Drop them, or add "
            "them with enableUpdateCatalog and the updateBehavior UPDATE_IN_DATABASE."
        )
    with _writes.staged(
        select(_writes.with_typed_nulls(frame), columns), folder or _folder(storage), form, own_keys
    ) as partitions:
        if changed:
            for column in storage["Columns"]:
                column.update(_columns([changed.pop(column["Name"])])[0] if column["Name"] in changed else {})
            storage["Columns"] += _columns(changed.values())
            _update_spark_schema(table)
            definition = {key: table[key] for key in TABLE_INPUT.split() if key in table}
            at = {key: it for key, it in _aws.located(name).items() if key != "TableName"}
            glue.update_table(**at, TableInput=definition, VersionId=table["VersionId"])
        _publish(name, table, folder or _folder(storage), partitions)
    _aws.note_write(name)


def _publish(name: TableName, table: Table, folder: str, partitions: dict[Values, list[tuple[str, str]]]) -> None:
    glue, storage = _aws.client("glue"), table["StorageDescriptor"]
    existing: dict[Values, dict[str, Any]] = {(): table}
    if table.get("PartitionKeys"):
        existing = _existing_partitions(name, list(partitions))
    moves, added, widened = [], [], []
    for values, files in partitions.items():
        usual = f"{folder}/{files[0][1]}".rpartition("/")[0]
        own = existing.get(values, {}).get("StorageDescriptor")
        if own and serde_of({"StorageDescriptor": own}) not in ("", serde_of(table)):
            raise GlueError(f"The partition {'/'.join(values)} of {name[2]} has another format than its table.")
        # Rows are only read where their partition is.
        target = _folder(own) if own and own.get("Location") else usual
        _files.check_reachable(target)
        moves += [(url, f"{target}/{relative.rpartition('/')[2]}") for url, relative in files]
        if values not in existing:
            added.append({"Values": list(values), "StorageDescriptor": storage | {"Location": usual + "/"}})
        elif values and own and own.get("Columns") and own["Columns"] != storage["Columns"]:
            new = {"Values": list(values), "StorageDescriptor": own | {"Columns": storage["Columns"]}}
            new["Parameters"] = existing[values].get("Parameters", {})
            widened.append({"PartitionValueList": list(values), "PartitionInput": new})

    def register() -> None:
        for batch in _batches(widened):
            _checked(glue.batch_update_partition(**_aws.located(name), Entries=batch))
        for batch in _batches(added):
            _checked(glue.batch_create_partition(**_aws.located(name), PartitionInputList=batch))

    _writes.publish(moves, register)
