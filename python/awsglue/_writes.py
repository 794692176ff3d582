"""Adds files to a folder.

Spark writes them elsewhere first. So a write that fails adds nothing, and two runs share no temporary folder.
"""

import contextlib
import uuid
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from awsglue import _casts, _choices, _files, _formats, _run
from awsglue._aws import GlueError
from awsglue._nesting import (
    CHOICE,
    Columns,
    Path,
    choices,
    find,
    is_choice,
    literal,
    quoted,
    rebuild,
    select,
    struct,
    walk,
)
from awsglue._options import Options

TIMESTAMP = "yyyy-MM-dd HH:mm:ss.SSSSSS"
OPTIONS = {
    "parquet": "compression blockSize pageSize",
    "orc": "compression",
    "json": "compression",
    "csv": "compression separator quoteChar escaper writeHeader withHeader nullValue",
}
# A partition's values, as its folders spell them.
Values = tuple[str, ...]


class Format:
    def __init__(self, name: str | None, given: Mapping[str, Any] | None, compression: str | None = None) -> None:
        self.name = (name or "").lower().replace("glueparquet", "parquet")
        if self.name not in OPTIONS:
            raise GlueError(
                f"Writing the format {name} is not implemented by lakebinder. It writes {', '.join(OPTIONS)}."
            )
        self.options = Options(f"the format {name}", given, OPTIONS[self.name])
        self.compression = self.options.get("compression", compression)
        self.separator, quote = self.options.get("separator", ","), str(self.options.get("quoteChar", '"'))
        self.quote = None if quote in ("-1", "") else quote
        self.has_header = self.options.flag("writeHeader", self.options.flag("withHeader", True))

    def spark_options(self) -> dict[str, Any]:
        own = {
            "compression": self.compression,
            "parquet.block.size": self.options.get("blockSize"),
            "parquet.page.size": self.options.get("pageSize"),
            "timestampFormat": TIMESTAMP,
            "timestampNTZFormat": TIMESTAMP,
            "mapreduce.fileoutputcommitter.algorithm.version": 2,
        }
        if self.name == "csv":
            quote = self.quote or "\0"
            own |= {"sep": self.separator, "quote": quote, "escape": self.options.get("escaper") or quote}
            own |= {"header": self.has_header, "nullValue": self.options.get("nullValue")}
            own |= {"ignoreLeadingWhiteSpace": False, "ignoreTrailingWhiteSpace": False}
            own |= {} if self.quote else {"emptyValue": ""}
        return {key: value for key, value in own.items() if value is not None}

    def fitted(self, frame: DataFrame, keys: list[str]) -> tuple[DataFrame, str]:
        """The frame in types that the format can hold, and Spark's name for the format."""
        if self.name == "csv":
            if len(own := [it for it in frame.columns if it not in keys]) == 1 and self.quote:
                # Spark would leave out a row that is one NULL.
                text = _casts.cast(quoted(own[0]), frame.schema[own[0]].dataType, T.StringType())
                null = literal(self.options.get("nullValue", ""))
                frame = frame.withColumn(own[0], F.expr(f"coalesce({text}, {null})"))
            return rebuild(
                frame, lambda path, sql, kind: [(path[0], sql if path[0] in keys else self._cell(path[0], sql, kind))]
            ), "csv"
        frame = with_typed_nulls(frame)
        if self.name != "json" or not choices(frame.schema):
            return _choices.resolve_all(frame, "make_struct"), self.name
        for path, kind in walk(frame.schema):
            if path and path[-1].startswith(CHOICE) and isinstance(kind, _casts.NESTED):
                raise GlueError(f"{'.'.join(path[:-1])} is a choice with nested members. Resolve it before the write.")
        # In JSON, each value of a choice stands as itself.
        row = struct([(it, quoted(it)) for it in frame.columns if it not in keys])
        wrapped = literal(r'\{"' + CHOICE + r'\w+":("(?:[^"\\]++|\\.)*+"|[^"}]++)\}')
        text = f"regexp_replace(to_json({row}, map('timestampFormat', '{TIMESTAMP}')), {wrapped}, '$1')"
        return select(frame, [("awsglue:row", text), *((it, quoted(it)) for it in keys)]), "text"

    def _cell(self, name: str, sql: str, kind: T.DataType) -> str:
        if not isinstance(kind, (T.StringType, T.NullType, *_casts.NESTED)):
            return sql
        text = _casts.cast(sql, kind, T.StringType())
        why = literal(f"A value of {name} has the separator or a line break, and this CSV has no quotes.")
        breaks = " OR ".join(f"contains({text}, {literal(it)})" for it in (self.separator, "\n", "\r"))
        return text if self.quote else f"IF({breaks}, raise_error({why}), {text})"


def with_typed_nulls(frame: DataFrame) -> DataFrame:
    """No format has a type for a field that is always NULL."""

    def edit(path: Path, sql: str, kind: T.DataType) -> Columns | None:
        return [(path[-1], f"CAST({sql} AS string)")] if isinstance(kind, T.NullType) else None

    return rebuild(frame, edit) if any(isinstance(it, T.NullType) for _, it in walk(frame.schema)) else frame


def key_columns(frame: DataFrame, keys: list[str]) -> list[str]:
    """The keys as the frame spells them."""
    found = [find(frame.schema, quoted(it)) for it in keys]
    for key, own in zip(keys, found, strict=True):
        if not own or is_choice(own[1]):
            raise GlueError(f"The partition key {key} is {'a choice' if own else 'not a column of the frame'}.")
    return [it[0][0] for it in found if it]


@contextlib.contextmanager
def staged(
    frame: DataFrame, folder: str, form: Format, keys: list[str]
) -> Iterator[dict[Values, list[tuple[str, str]]]]:
    """Gives the files of each partition, each with its URL and its path in the staging folder."""
    _files.check_reachable(folder)
    staging = f"{_files.scratch_folder() if _formats.is_local() else folder}/_temporary-{uuid.uuid4()}"
    try:
        frame, kind = form.fitted(frame, keys)
        frame.write.format(kind).options(**form.spark_options()).partitionBy(*keys).save(_files.for_spark(staging))
        partitions: dict[Values, list[tuple[str, str]]] = {}
        for file in _files.starting_with(staging + "/"):
            if _files.is_data(file, relative := file.url.removeprefix(staging + "/")):
                values = tuple(unquote(it.partition("=")[2]) for it in relative.split("/")[:-1])
                partitions.setdefault(values, []).append((file.url, relative))
        yield partitions
    finally:
        _files.delete_folder(staging)


def publish(moves: list[tuple[str, str]], then: Callable[[], object] = lambda: None) -> None:
    """Copies each file to its URL. If that or `then` fails, they are taken back, so that a retry adds no row twice."""
    try:
        _files.in_parallel(lambda it: _files.copy(*it), moves)
        then()
    except Exception:
        try:
            _files.in_parallel(_files.delete, [target for _, target in moves])
        except Exception as error:
            _run.warn(f"Files of the failed write may be left: {error}")
        raise


def write(frame: DataFrame, folder: str, form: Format, keys: list[str]) -> None:
    folder = _files.normalised(folder).rstrip("/")
    if frame.columns:
        with staged(frame, folder, form, key_columns(frame, keys)) as partitions:
            publish([(url, f"{folder}/{relative}") for files in partitions.values() for url, relative in files])
