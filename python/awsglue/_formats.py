"""Reads files with Spark. Each row comes with the URL of its file."""

import contextlib
import csv
import io
import json
import os
import re
import uuid
from collections.abc import Callable, Mapping
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark import SparkContext
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql.types import StringType, StructField, StructType

from awsglue import _choices, _files
from awsglue._aws import GlueError
from awsglue._nesting import literal, quoted
from awsglue._options import Options

FILE = "awsglue:file"
UNEVEN = "awsglue:uneven"
# Spark knows a file's compression only by its ending.
ENDINGS = {"gzip": ".gz", "bzip2": ".bz2", "bzip": ".bz2"}
SPARK_ERRORS = (PySparkException, Py4JJavaError)


def no_rows(spark: SparkSession) -> DataFrame:
    return spark.range(0).selectExpr(f"'' AS {quoted(FILE)}")


def is_local() -> bool:
    return bool(SparkContext._active_spark_context.master.startswith("local"))


def for_executors(path: str) -> str:
    """The path at which Spark finds a scratch file. It is in no bucket, where others could read what the role may."""
    if is_local():
        return path
    # An executor fetches an added file into its working folder, so the driver needs it in its own.
    context, name = SparkContext._active_spark_context, os.path.basename(path)
    with contextlib.suppress(FileExistsError):
        os.symlink(path, f"{context._jvm.System.getProperty('user.dir')}/{name}")
        context.addFile(path)
    return f"/proc/self/cwd/{name}"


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
    def read(spark: SparkSession, urls: list[str], options: Options) -> DataFrame:
        try:
            return _load(spark.read.option("mergeSchema", "true"), kind, urls)
        except SPARK_ERRORS as error:
            if len(urls) == 1 or "CANNOT_MERGE" not in str(error):
                raise
        # A column has several types, which become the widest of them or a choice.
        return united([read(spark, it, options) for it in (urls[: len(urls) // 2], urls[len(urls) // 2 :])])

    return read


def _json(spark: SparkSession, urls: list[str], options: Options) -> DataFrame:
    path = re.sub(r"\[\*]$", "", options.get("jsonPath") or "$")

    def texts_of(is_whole: bool) -> DataFrame:
        texts = _load(spark.read.option("wholetext", is_whole), "text", urls)
        texts = texts.selectExpr("trim(LEADING '\\ufeff' FROM value) AS value", quoted(FILE))
        texts = texts.where("value RLIKE '\\\\S'")
        if path != "$":
            missing = f"raise_error(concat({quoted(FILE)}, {literal(f' is no JSON, or has nothing at {path}.')}))"
            each = f"explode_outer(from_json({_choices.documents('value')}, 'array<string>')) AS value"
            found = f"coalesce(get_json_object(value, {literal(path)}), {missing}) AS value"
            texts = texts.selectExpr(each, quoted(FILE)).selectExpr(found, quoted(FILE))
        texts = texts.selectExpr(f"{_choices.marked('value')} AS value", quoted(FILE))
        return texts.selectExpr(f"{_choices.as_array('value')} AS value", quoted(FILE))

    def first_broken(texts: DataFrame) -> Any:
        return texts.where("json_array_length(value) IS NULL").select(quoted(FILE)).first()

    # If a line is no JSON, the documents may have several lines each.
    texts = texts_of(is_whole=options.flag("multiline") or path != "$")
    if first_broken(texts) and (broken := first_broken(texts := texts_of(is_whole=True))):
        raise GlueError(f"{broken[0]} is not valid JSON. If it is compressed, give the option compression.")
    rows = texts.selectExpr(f"{_choices.parser(texts.select('value'))('value')} AS rows", quoted(FILE))
    kind = rows.schema[0].dataType.simpleString()
    if kind in ("void", "array<void>"):
        return rows.select(quoted(FILE)).limit(0)
    if not kind.startswith("array<struct<") or kind.startswith("array<struct<choice:"):
        raise GlueError("A row of JSON must be an object. The option jsonPath says where in a document the rows are.")
    return rows.selectExpr("inline(rows)", quoted(FILE))


def csv_rows(spark: SparkSession, urls: list[str], names: list[str], is_wary: bool, **dialect: Any) -> DataFrame:
    """Every column is text. A row with more cells than that fails, where Spark would drop them.

    If it is wary, so does a quote that seems to have swallowed the rows after it.
    """
    schema = StructType([StructField(it, StringType()) for it in [*names, UNEVEN]])
    # With that word for NULL, a pair of quotes is an empty text.
    own = {"columnNameOfCorruptRecord": UNEVEN, "columnPruning": False, "nullValue": "\0"}
    own |= {"unescapedQuoteHandling": "RAISE_ERROR"} if is_wary else {}
    frame = _load(spark.read.schema(schema).options(**own | dialect), "csv", urls)

    sep, quote = (f"\\Q{dialect[it]}\\E" for it in ("sep", "quote"))
    in_quotes = literal(f"(?<=^|{sep})(?:{quote}[^{quote}]*+{quote})++")
    empty_end = literal(rf"(?:{sep}|\s)++$")
    cells = f"regexp_replace(regexp_replace({quoted(UNEVEN)}, {in_quotes}, 'x'), {empty_end}, '')"
    last = f"coalesce({', '.join(map(quoted, reversed(names)))})"
    # Spark gives the text of a row whose length is wrong only beside another column.
    count = f"size(split(IF({quoted(UNEVEN)} IS NULL, left({quoted(names[0])}, 0), {cells}), {literal(sep)}))"
    hint = "A crawler can find its header and its separator."
    faults = {f"{count} > {len(names)}": f" has a row with more than {len(names)} cells. {hint}"}
    if is_wary and len(names) > 1:
        row = literal(f"\n[^\n{sep}]*+(?:{sep}[^\n{sep}]*+){{{len(names) - 1}}}\\s*$")
        faults[f"{last} RLIKE {row}"] = (
            " seems to have a quote that is not closed. The option multiLine says if rows span lines."
        )
    cases = " ".join(
        f"WHEN {it} THEN raise_error(concat({quoted(FILE)}, {literal(why)}))" for it, why in faults.items()
    )
    return frame.where(f"CASE {cases} ELSE true END").selectExpr(*map(quoted, [*names, FILE]))


def _csv(spark: SparkSession, urls: list[str], options: Options) -> DataFrame:
    separator, quote, escape = options.get("separator", ","), str(options.get("quoteChar", '"')), options.get("escaper")
    has_header, quote = options.flag("withHeader"), "\0" if quote in ("-1", "") else quote

    def names_in(url: str) -> tuple[str, ...]:
        """Files can differ in their columns, and in the order of those."""
        if url.endswith((".snappy", ".lz4", ".deflate", ".zst")):
            head = "\n".join(it[0] for it in _load(spark.read, "text", [url]).take(100)).encode() + b"\n"
        else:
            head = _files.head(url)
        try:
            text = head[: head.rfind(b"\n") + 1 or None].decode("utf-8-sig")
        except UnicodeDecodeError:
            raise GlueError(
                f"{url} is not UTF-8. Give the option compression, or have a crawler make a table of it."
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
    is_wary = options.get("multiLine") is None
    frames = [
        csv_rows(spark, own, [*names], is_wary, header=header, **dialect) for names, own in groups.items() if names
    ]
    return united(frames or [no_rows(spark)])


# How each format is read, and its options.
READERS = {
    "csv": (_csv, "separator quoteChar escaper multiLine withHeader skipFirst writeHeader"),
    "json": (_json, "jsonPath multiline"),
    "parquet": (_columnar("parquet"), "mergeSchema compression"),
    "glueparquet": (_columnar("parquet"), "mergeSchema compression"),
    "orc": (_columnar("orc"), "mergeSchema compression"),
}


def read(
    spark: SparkSession, urls: list[str], kind: str | None, given: Mapping[str, Any] | None, compression: str = ""
) -> DataFrame:
    if (kind or "").lower() not in READERS:
        raise GlueError(
            f"The format {kind} is none of {', '.join(READERS)}. from_catalog reads others, such as Avro and XML."
        )
    reader, known = READERS[(kind or "").lower()]
    options = Options(f"the format {kind}", given, f"{known} attachFilename")
    if not urls:
        return no_rows(spark)

    # The files whose names hide their compression, by the names of their copies.
    ending = ENDINGS.get(compression.lower(), "") if reader in (_csv, _json) else ""
    copies = {f"{uuid.uuid4()}{ending}": it for it in urls if not it.endswith(ending)}
    folder = _files.scratch_folder()
    _files.in_parallel(lambda it: _files.copy(copies[it], f"{folder}/{it}"), copies)
    copied = [for_executors(f"{folder}/{it}") for it in copies]
    frame = reader(spark, [it for it in urls if it.endswith(ending)] + copied, options)
    if not (name := options.get("attachFilename")):
        return frame
    originals = f"from_json({literal(json.dumps(copies))}, 'map<string, string>')"
    original = f"try_element_at({originals}, substring_index({quoted(FILE)}, '/', -1))"
    url = f"url_decode(replace({quoted(FILE)}, '+', '%2B'))"
    return frame.selectExpr("*", f"coalesce({original}, {url}) AS {quoted(name)}")
