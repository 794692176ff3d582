"""Reads a table of the catalog.

Spark reads plain Parquet, ORC, JSON and declared CSV itself, from the files that the server lists. lakebinder's engine
reads all else, and whatever the role may see only in part, into a Parquet copy that lasts as long as the run.
"""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from awsglue import _aws, _bookmarks, _casts, _files, _formats, _jdbc, _run
from awsglue._aws import GlueError, TableName
from awsglue._files import File
from awsglue._formats import FILE
from awsglue._nesting import CHOICE, literal, quoted, select, struct
from awsglue._options import Options

FINE_GRAINED = "--enable-lakeformation-fine-grained-access"
MAX_PATHS_IN_QUERY = 2000
SERDES = {
    "ParquetHiveSerDe": "parquet",
    "OrcSerde": "orc",
    "JsonSerDe": "json",
    "LazySimpleSerDe": "csv",
    "OpenCSVSerde": "csv",
}
# The starts of the parameters with which only the engine reads a text table rightly.
SPECIAL = (
    *("lakebinder.csv", "lakebinder.json", "lakebinder.dates", "lakebinder.encoding", "mapping.", "jsonPath"),
    *("skip.footer", "serialization.encoding", "serialization.last", "escape", "timestamp.formats", "ignore.malformed"),
)

Table = dict[str, Any]
Values = list[str | None]


def columns_of(table: Table) -> list[dict[str, Any]]:
    keys = table.get("PartitionKeys", [])
    own = table.get("StorageDescriptor", {}).get("Columns", [])
    return [*(it for it in own if it["Name"] not in {key["Name"] for key in keys}), *keys]


def parameters_of(table: Table) -> dict[str, str]:
    storage = table.get("StorageDescriptor", {})
    return {
        **storage.get("Parameters", {}),
        **storage.get("SerdeInfo", {}).get("Parameters", {}),
        **table.get("Parameters", {}),
    }


def table_format(table: Table) -> str | None:
    named = (table.get("Parameters", {}).get(it, "").lower() for it in ("table_type", "spark.sql.sources.provider"))
    return next((it for it in named if it in ("iceberg", "delta")), None)


def serde_of(table: Table) -> str:
    serde = table.get("StorageDescriptor", {}).get("SerdeInfo", {})
    return str(serde.get("SerializationLibrary", "")).rpartition(".")[2]


def check_fine_grained(name: TableName) -> None:
    if _run.current() and str(_run.argument(FINE_GRAINED)).lower() not in ("true", ""):
        raise GlueError(
            f"The job's role may not read the files of {name[1]}.{name[2]}. To read the rows and columns that Lake "
            f"Formation gives it, set the argument {FINE_GRAINED} to true."
        )


def _download(query: str) -> str:
    """Returns the URL of a Parquet file that Spark's executors can read."""
    path, digest = f"{_files.scratch_folder()}/{uuid.uuid4()}", hashlib.sha256()
    with _aws.stream("GetRows", QueryString=query) as reply, open(path, "w+b") as file:
        while chunk := reply.read(1 << 20):
            digest.update(chunk)
            file.write(chunk)
        file.seek(max(file.tell() - (1 << 16), 0))
        tail = file.read()
    if not tail.endswith(b"PAR1"):
        raise GlueError(tail.rstrip().rpartition(b"\n")[2].decode(errors="replace"))
    # The same rows, read again, take no more room.
    named = f"{_files.scratch_folder()}/{digest.hexdigest()}.parquet"
    if os.path.exists(named):
        os.remove(path)
    else:
        os.rename(path, named)
    return _files.for_spark(_formats.for_executors(named))


def _query(name: TableName, table: Table) -> str:
    if name[0] and name[0] != _aws.client("sts").get_caller_identity()["Account"]:
        raise GlueError(f"Name {name[1]}.{table['Name']} by a resource link, and not by a catalog_id.")
    return "SELECT * FROM " + ".".join('"' + it.replace('"', '""') + '"' for it in name[1:])


def copy_rows(name: TableName, table: Table) -> str:
    return _download(_query(name, table))


def _by_engine(spark: SparkSession, name: TableName, table: Table, files: list[File] | None) -> DataFrame:
    if files is None:
        return spark.read.parquet(copy_rows(name, table))
    paths = ["'" + it.url.replace("'", "''") + "'" for it in files]
    some = [", ".join(paths[at : at + MAX_PATHS_IN_QUERY]) for at in range(0, len(paths), MAX_PATHS_IN_QUERY)]
    conditions = [f'"$path" IN ({it})' for it in some] or ["false"]
    return spark.read.parquet(*(_download(f"{_query(name, table)} WHERE {it}") for it in conditions))


def _partitions(spark: SparkSession, table: Table, rows: list[tuple[str, Values]], label: str) -> DataFrame:
    """A small frame of partitions, made without Python workers. Each has a text under `label`."""
    pairs = F.from_json(F.lit(json.dumps([[text, *values] for text, values in rows])), "array<array<string>>")
    frame = spark.range(1).select(F.explode(pairs).alias("v"))
    keys = enumerate(table.get("PartitionKeys", []), 1)
    typed = [(it["Name"], f"CAST(v[{at}] AS {_casts.sql_type(_casts.parse_type(it['Type']))})") for at, it in keys]
    return select(frame, [(label, "v[0]"), *typed])


def matching(spark: SparkSession, table: Table, partitions: list[Values], predicate: str) -> list[int]:
    """The positions of those that pass a Spark SQL condition on the partition keys."""
    frame = _partitions(spark, table, [(str(at), it) for at, it in enumerate(partitions)], FILE)
    return [int(it[0]) for it in frame.where(predicate).select(quoted(FILE)).collect()]


def _declared_csv(spark: SparkSession, table: Table, urls: list[str]) -> DataFrame:
    """A column with values that are not of its type becomes a choice, so that those are not lost."""
    parameters, own = parameters_of(table), table["StorageDescriptor"]["Columns"]
    if serde_of(table) == "OpenCSVSerde":
        quote = parameters.get("quoteChar", '"')
        dialect = {"sep": parameters.get("separatorChar", ","), "quote": quote, "escape": quote, "multiLine": "true"}
    else:
        null = parameters.get("serialization.null.format", "\\N")
        dialect = {"sep": parameters.get("field.delim", "\1"), "quote": "\0", "nullValue": null}
    header = parameters.get("skip.header.line.count") == "1"
    frame = _formats.csv_rows(spark, urls, [it["Name"] for it in own], "multiLine" in dialect, header=header, **dialect)
    texts = [quoted(it["Name"]) for it in own]
    kinds = [_casts.parse_type(it["Type"]) for it in own]
    typed = [f"try_cast({text} AS {_casts.sql_type(kind)})" for text, kind in zip(texts, kinds, strict=True)]
    others = [f"IF({it} IS NULL, nullif({text}, ''), NULL)" for it, text in zip(typed, texts, strict=True)]
    counts = frame.selectExpr(*(f"count({it})" for it in others)).first()
    columns = []
    for at, column in enumerate(own):
        choice = [(CHOICE + _casts.word(kinds[at]), typed[at]), (CHOICE + "string", others[at])]
        columns.append((column["Name"], struct(choice, texts[at]) if counts[at] else typed[at]))
    return select(frame, [*columns, (FILE, quoted(FILE))])


def _spark_format(table: Table, files: list[File]) -> str | None:
    """None where only the engine can read the files."""
    kind, parameters, own = SERDES.get(serde_of(table)), parameters_of(table), columns_of(table)
    names = [*parameters, *(name for column in own for name in column.get("Parameters", {}))]
    if not all(_files.is_s3(it.url) for it in files) or "Symlink" in table["StorageDescriptor"].get("InputFormat", ""):
        return None
    if kind in ("csv", "json") and any(it.startswith(SPECIAL) for it in names):
        return None
    # JSON has no such types, so only the table says what its text and numbers are.
    if kind == "json" and any(
        re.search(r"(^|[<:,])\s*(decimal|map|date|timestamp|binary)\b(?!:)", it["Type"].lower()) for it in own
    ):
        return None
    is_plain = (
        parameters.get("skip.header.line.count", "0") in ("0", "1") and len(parameters.get("field.delim", ",")) == 1
    )
    return None if kind == "csv" and (not is_plain or any("<" in it["Type"] for it in own)) else kind


def _by_spark(spark: SparkSession, table: Table, kind: str, files: list[File], values: dict[str, Values]) -> DataFrame:
    urls, keys = [it.url for it in files], [it["Name"] for it in table.get("PartitionKeys", [])]
    frame = _declared_csv(spark, table, urls) if kind == "csv" else _formats.read(spark, urls, kind, None)
    present = {it.lower() for it in [*frame.columns, *keys]}
    for column in (it for it in columns_of(table) if it["Name"].lower() not in present):
        frame = frame.withColumn(column["Name"], F.lit(None).cast(_casts.sql_type(_casts.parse_type(column["Type"]))))
    if keys:
        # Folders need not be named after their partitions, so each file's values are looked up.
        spelled = frame.inputFiles()
        found = _partitions(spark, table, [(it, values[unquote(it)]) for it in spelled], "awsglue:known")
        frame = frame.drop(*keys).join(F.broadcast(found), F.expr(f"{quoted(FILE)} = `awsglue:known`"), "left")
        lost = f"raise_error(concat({quoted(FILE)}, {literal(' is in no partition.')}))"
        frame = frame.where(f"IF(`awsglue:known` IS NULL, {lost}, true)").drop("awsglue:known")
    return frame.drop(FILE)


def read(
    spark: SparkSession, name: TableName, predicate: str, given: Mapping[str, Any] | None, context: str
) -> DataFrame:
    table = _aws.get_table(name)
    _aws.note_read(name)
    if connection := table.get("Parameters", {}).get("connectionName"):
        frame = _jdbc.read(spark, _jdbc.of_table(table, connection) | dict(given or {}), context)
        return frame.where(predicate) if predicate else frame
    options = Options("from_catalog", given, "catalogPartitionPredicate boundedFiles boundedSize mergeSchema recurse")
    predicate = " AND ".join(f"({it})" for it in (predicate, options.get("catalogPartitionPredicate")) if it)
    listing = _aws.call("GetTableFiles", **_aws.located(name), Partitions=[] if predicate else None)
    if listing["Partitions"] is None:
        if listing["IsRestricted"]:
            check_fine_grained(name)
        if _bookmarks.is_on(context):
            raise GlueError(
                f"A bookmark cannot track {name[1]}.{name[2]}, which is a view, an Iceberg or Delta table, or "
                "filtered. Read it without a transformation_ctx."
            )
        frame = _by_engine(spark, name, table, None)
        return frame.where(predicate) if predicate else frame
    if predicate:
        wanted = [listing["Partitions"][at] for at in matching(spark, table, listing["Partitions"], predicate)]
        listing = _aws.call("GetTableFiles", **_aws.located(name), Partitions=wanted)
    listed = [File(*it[:3]) for it in listing["Files"]]
    limits = [int(options.get(it)) if options.get(it) else None for it in ("boundedFiles", "boundedSize")]
    files = _bookmarks.new_files(context, listed, limits[0], limits[1])
    values = {it[0]: it[3] for it in listing["Files"]}
    # A file that is in two partitions has its rows in both.
    if files and len(values) == len(listed) and (kind := _spark_format(table, files)):
        try:
            return _by_spark(spark, table, kind, files, values)
        except (GlueError, *_formats.SPARK_ERRORS) as error:
            why = str(error).strip().splitlines()[:2]
            _run.warn(f"Spark cannot read {name[1]}.{name[2]}, so lakebinder's engine does: {' '.join(why)}")
    frame = _by_engine(spark, name, table, files if predicate or _bookmarks.is_on(context) or any(limits) else None)
    return frame.where(predicate) if predicate else frame
