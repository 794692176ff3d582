"""Reads files with Spark. Each row comes with the URL of its file."""

import csv
import io
import re
from collections.abc import Callable, Mapping
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql.types import StringType, StructField, StructType

from awsglue import _choices, _files
from awsglue._aws import GlueError
from awsglue._nesting import literal, quoted
from awsglue._options import Options

FILE = "awsglue:file"
SURPLUS = "awsglue:surplus"
SPARK_ERRORS = (PySparkException, Py4JJavaError)


def no_rows(spark: SparkSession) -> DataFrame:
    return spark.range(0).select()


def united(frames: list[DataFrame]) -> DataFrame:
    """In pairs, since Spark's planning grows with the depth of a union."""
    if len(frames) == 1:
        return frames[0]
    one, other = united(frames[: len(frames) // 2]), united(frames[len(frames) // 2 :])
    return _choices.widened(one, other.schema).unionByName(
        _choices.widened(other, one.schema), allowMissingColumns=True
    )


def _load(reader: DataFrameReader, kind: str, urls: list[str]) -> DataFrame:
    # The URLs are those of files, in whose names * and [ mean nothing.
    frame = reader.option("__globPaths__", "false").format(kind).load([_files.for_spark(it) for it in urls])
    return frame.selectExpr("*", f"_metadata.file_path AS {quoted(FILE)}")


def _columnar(kind: str) -> Callable[[SparkSession, list[str], Options], DataFrame]:
    return lambda spark, urls, _: _load(spark.read.option("mergeSchema", "true"), kind, urls)


def _json(spark: SparkSession, urls: list[str], options: Options) -> DataFrame:
    path = re.sub(r"\[\*]$", "", options.get("jsonPath") or "$")

    def read(is_whole: bool) -> DataFrame:
        text = "ltrim('\\ufeff', value)"
        if path != "$":
            missing = f"raise_error(concat({quoted(FILE)}, {literal(f' is no JSON, or has nothing at {path}.')}))"
            text = f"coalesce(get_json_object({text}, {literal(path)}), {missing})"
        texts = _load(spark.read.option("wholetext", is_whole), "text", urls).where("value RLIKE '\\\\S'")
        texts = texts.selectExpr(f"{_choices.marked(text)} AS value", quoted(FILE))
        texts = texts.selectExpr(f"{_choices.as_array('value')} AS value", quoted(FILE))
        rows = texts.selectExpr(f"{_choices.parser(texts.select('value'))('value')} AS rows", quoted(FILE))
        kind = rows.schema[0].dataType.simpleString()
        if kind in ("void", "array<void>"):
            return rows.select(quoted(FILE)).limit(0)
        if not kind.startswith("array<struct<") or kind.startswith("array<struct<choice:"):
            raise GlueError(
                "A row of JSON must be an object. The option jsonPath says where in a document the rows are."
            )
        return rows.selectExpr("inline(rows)", quoted(FILE))

    if not options.flag("multiline") and path == "$":
        try:
            return read(is_whole=False)
        except SPARK_ERRORS:
            # The documents may have several lines each. If not, this gives the error again.
            pass
    return read(is_whole=True)


def csv_rows(spark: SparkSession, urls: list[str], names: list[str], **dialect: object) -> DataFrame:
    """Every column is text. A row with more cells than that fails, where Spark would drop them."""
    schema = StructType([StructField(it, StringType()) for it in [*names, SURPLUS]])
    frame = _load(spark.read.schema(schema).options(**dialect), "csv", urls)
    why = literal(f" has a row with more than {len(names)} cells. A crawler can find its header and its separator.")
    is_whole = f"IF({quoted(SURPLUS)} IS NULL, true, raise_error(concat({quoted(FILE)}, {why})))"
    return frame.where(is_whole).selectExpr(*map(quoted, [*names, FILE]))


def _csv(spark: SparkSession, urls: list[str], options: Options) -> DataFrame:
    separator, quote, escape = options.get("separator", ","), str(options.get("quoteChar", '"')), options.get("escaper")
    has_header, quote = options.flag("withHeader"), "\0" if quote in ("-1", "") else quote

    def names_in(url: str) -> tuple[str, ...]:
        """Files can differ in their columns, and in the order of those."""
        head = _files.head(url)
        try:
            text = head[: head.rfind(b"\n") + 1 or None].decode("utf-8-sig")
        except UnicodeDecodeError:
            raise GlueError(
                f"{url} is not UTF-8, gzip or bzip2. A crawler can make a table of it, for from_catalog."
            ) from None
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, quotechar=quote.strip("\0") or None)
        first = next((row for row in rows if any(it.strip() for it in row)), [])
        if len(first) == 1 and not options.get("separator") and (other := re.search("[;\t|]", first[0])):
            raise GlueError(f"{url} has no comma in its first row, but {other[0]!r}. Give the option separator.")
        names: list[str] = []
        for position, cell in enumerate(first):
            name = cell.strip() if has_header and cell.strip() else f"col{position}"
            names.append(f"{name}_{position}" if name.lower() in map(str.lower, names) else name)
        return tuple(names)

    groups: dict[tuple[str, ...], list[str]] = {}
    for url, names in zip(urls, _files.in_parallel(names_in, urls), strict=True):
        groups.setdefault(names, []).append(url)
    dialect = {
        "sep": separator,
        "quote": quote,
        "escape": escape or quote,
        "multiLine": options.flag("multiLine", True),
    }
    header = has_header or options.flag("skipFirst")
    return united([csv_rows(spark, own, list(names), header=header, **dialect) for names, own in groups.items()])


# How each format is read, and its options.
READERS = {
    "csv": (_csv, "separator quoteChar escaper multiLine withHeader skipFirst writeHeader"),
    "json": (_json, "jsonPath multiline"),
    "parquet": (_columnar("parquet"), "mergeSchema compression"),
    "glueparquet": (_columnar("parquet"), "mergeSchema compression"),
    "orc": (_columnar("orc"), "mergeSchema compression"),
}


def read(spark: SparkSession, urls: list[str], kind: str | None, given: Mapping[str, Any] | None) -> DataFrame:
    if (kind or "").lower() not in READERS:
        raise GlueError(
            f"The format {kind} is none of {', '.join(READERS)}. from_catalog reads others, such as Avro and XML."
        )
    reader, known = READERS[(kind or "").lower()]
    options = Options(f"the format {kind}", given, f"{known} attachFilename")
    if not urls:
        return no_rows(spark).selectExpr(f"'' AS {quoted(FILE)}")
    frame = reader(spark, urls, options)
    name = options.get("attachFilename")
    return frame.withColumn(name, frame[quoted(FILE)]) if name else frame
