"""DynamicFrame, on a DataFrame. Rows pass through Python only where a script's own function takes them."""

import functools
import json
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pyspark import StorageLevel, cloudpickle
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from awsglue import _aws, _catalog_reads, _choices, _files, _formats, _records, _reshaping, _schemas, gluetypes
from awsglue._aws import GlueError
from awsglue._options import Common, Options
from awsglue._records import DynamicRecord

if TYPE_CHECKING:
    from awsglue.context import GlueContext

__all__ = [
    "DynamicFrame",
    "DynamicFrameCollection",
    "DynamicFrameReader",
    "DynamicFrameWriter",
    "DynamicRecord",
    "ResolveOption",
]

# A cluster's executors have no awsglue.
cloudpickle.register_pickle_by_value(_records)

Given = Mapping[str, Any] | None


@dataclass
class ResolveOption:
    path: str
    action: str
    target: gluetypes.DataType | None = None

    def spec(self) -> tuple[str, str]:
        if self.action == "KeepAsStruct":
            return self.path, "make_struct"
        return self.path, f"{self.action}:{self.target.typeName() if self.target else ''}"


@dataclass(eq=False)
class _Failures:
    """The records on which one function has failed."""

    count: int
    first: str
    records: Any
    # Whether the script has looked at them, or has allowed so many.
    is_accepted: bool


class DynamicFrame:
    """In each transform, `more` and `named` are transformation_ctx, info, stageThreshold and totalThreshold."""

    def __init__(
        self, frame: DataFrame, glue_ctx: "GlueContext", name: str = "", failures: Sequence[_Failures] = ()
    ) -> None:
        self._frame, self.glue_ctx, self.name = frame, glue_ctx, name
        self._failures, self._own_failures = list(dict.fromkeys(failures)), 0

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            raise AttributeError(f"DynamicFrame.{name} is not implemented by lakebinder.")

    def _derived(
        self, frame: DataFrame, common: Common, *others: "DynamicFrame", name: str | None = None
    ) -> "DynamicFrame":
        failures = [it for own in (self, *others) for it in own._failures]
        derived = DynamicFrame(frame, self.glue_ctx, self.name if name is None else name, failures)
        derived._accept(failures, common.totalThreshold, "totalThreshold")
        return derived

    @staticmethod
    def _accept(failures: Sequence[_Failures], threshold: int, name: str) -> None:
        count = sum(it.count for it in set(failures))
        if threshold and count > threshold:
            raise GlueError(
                f"{count} records have failed, and the {name} is {threshold}. The first: {failures[0].first}"
            )
        for own in failures:
            own.is_accepted |= bool(threshold)

    def _rows(self) -> DataFrame:
        """For rows that leave the frame, after which nobody could tell that some are missing."""
        for own in (it for it in self._failures if not it.is_accepted):
            raise GlueError(
                f"A function has failed on {own.count} records, which would be left out. The first: {own.first}. "
                "To go on without them, give the transform a stageThreshold, or call errorsCount."
            )
        return self._frame

    @classmethod
    def fromDF(cls, dataframe: DataFrame, glue_ctx: "GlueContext", name: str = "") -> "DynamicFrame":
        return cls(dataframe, glue_ctx, name)

    def toDF(self, options: Iterable[ResolveOption] | None = None) -> DataFrame:
        """A choice becomes a struct, with a field for each of its types."""
        frame = _reshaping.resolve_choice(self._rows(), [it.spec() for it in options]) if options else self._rows()
        return _choices.resolve_all(frame, "make_struct")

    def count(self) -> int:
        return int(self._frame.count())

    def schema(self) -> gluetypes.StructType:
        return _schemas.glue_struct(self._frame.schema)

    def printSchema(self) -> None:
        print("root", *_schemas.lines(self._frame.schema), "", sep="\n")

    def _as_json(self, rows: Iterable[Any]) -> Iterator[str]:
        schema = self._frame.schema
        return (json.dumps(_records.to_record(it, schema), default=str, ensure_ascii=False) for it in rows)

    def show(self, num_rows: int = 20) -> None:
        print(*self._as_json(self._frame.take(num_rows)), sep="\n")

    def getNumPartitions(self) -> int:
        return int(self._frame.rdd.getNumPartitions())

    def repartition(self, num_partitions: int, *more: Any, **named: Any) -> "DynamicFrame":
        return self._derived(self._frame.repartition(num_partitions), Common(*more, **named))

    def coalesce(self, num_partitions: int, shuffle: bool = False, *more: Any, **named: Any) -> "DynamicFrame":
        frame = self._frame.repartition(num_partitions) if shuffle else self._frame.coalesce(num_partitions)
        return self._derived(frame, Common(*more, **named))

    def apply_mapping(
        self, mappings: Iterable[Sequence[str]], case_sensitive: bool = False, *more: Any, **named: Any
    ) -> "DynamicFrame":
        return self._derived(_reshaping.apply_mapping(self._frame, mappings, case_sensitive), Common(*more, **named))

    def drop_fields(self, paths: str | Iterable[str], *more: Any, **named: Any) -> "DynamicFrame":
        return self._derived(_reshaping.drop_fields(self._frame, paths), Common(*more, **named))

    def drop_null_fields(self, *more: Any, **named: Any) -> "DynamicFrame":
        return self._derived(_reshaping.drop_null_fields(self._frame), Common(*more, **named))

    def select_fields(self, paths: str | Iterable[str], *more: Any, **named: Any) -> "DynamicFrame":
        return self._derived(_reshaping.select_fields(self._frame, paths), Common(*more, **named))

    def rename_field(self, oldName: str, newName: str, *more: Any, **named: Any) -> "DynamicFrame":
        return self._derived(_reshaping.rename_field(self._frame, oldName, newName), Common(*more, **named))

    def resolveChoice(
        self,
        specs: Iterable[Sequence[str]] | None = None,
        choice: str = "",
        database: str | None = None,
        table_name: str | None = None,
        *more: Any,
        catalog_id: str | None = None,
        **named: Any,
    ) -> "DynamicFrame":
        if bool(specs) == bool(choice):
            raise GlueError("resolveChoice takes either specs or choice.")
        if choice.lower() != "match_catalog":
            frame = (
                _reshaping.resolve_choice(self._frame, specs) if specs else _choices.resolve_all(self._frame, choice)
            )
        elif database and table_name:
            columns = _catalog_reads.columns_of(_aws.get_table((catalog_id, database, table_name)))
            frame = _reshaping.match_catalog(self._frame, columns)
        else:
            raise GlueError("match_catalog needs a database and a table_name.")
        return self._derived(frame, Common(*more, **named))

    def join(
        self, paths1: str | Sequence[str], paths2: str | Sequence[str], frame2: "DynamicFrame", *more: Any, **named: Any
    ) -> "DynamicFrame":
        left, right = ([it] if isinstance(it, str) else it for it in (paths1, paths2))
        return self._derived(_reshaping.join(self._frame, left, frame2._frame, right), Common(*more, **named), frame2)

    def union(self, other_frame: "DynamicFrame", *more: Any, **named: Any) -> "DynamicFrame":
        return self._derived(_formats.united([self._frame, other_frame._frame]), Common(*more, **named), other_frame)

    def mergeDynamicFrame(
        self,
        stage_dynamic_frame: "DynamicFrame",
        primary_keys: Sequence[str],
        transformation_ctx: str = "",
        options: Given = None,
        *more: Any,
        **named: Any,
    ) -> "DynamicFrame":
        """The staged records, and those of this frame whose keys no staged one has."""
        Options("mergeDynamicFrame", options, "")
        staged = stage_dynamic_frame._frame
        kept = (
            self._frame.join(staged, list(primary_keys), "left_anti")
            if staged.columns and self._frame.columns
            else self._frame
        )
        return self._derived(
            _formats.united([kept, staged]), Common(transformation_ctx, *more, **named), stage_dynamic_frame
        )

    def _collection(self, frames: Mapping[str, DataFrame], common: Common) -> "DynamicFrameCollection":
        return DynamicFrameCollection(
            {name: self._derived(it, common, name=name) for name, it in frames.items()}, self.glue_ctx
        )

    def split_fields(
        self, paths: Sequence[str], name1: str, name2: str, *more: Any, **named: Any
    ) -> "DynamicFrameCollection":
        frames = {
            name1: _reshaping.select_fields(self._frame, paths),
            name2: _reshaping.drop_fields(self._frame, paths),
        }
        return self._collection(frames, Common(*more, **named))

    def split_rows(
        self, comparison_dict: Mapping[str, Mapping[str, Any]], name1: str, name2: str, *more: Any, **named: Any
    ) -> "DynamicFrameCollection":
        met = _reshaping.condition(self._frame, comparison_dict)
        return self._collection({name1: self._frame.where(met), name2: self._frame.where(~met)}, Common(*more, **named))

    def relationalize(
        self, root_table_name: str, staging_path: str | None = None, options: Given = None, *more: Any, **named: Any
    ) -> "DynamicFrameCollection":
        """Spark keeps the rows, so nothing is written to `staging_path`."""
        Options("Relationalize", options, "")
        common = Common(*more, **named)
        return self._collection(
            _reshaping.relationalize(self._frame, root_table_name, common.transformation_ctx), common
        )

    def unbox(self, path: str, format: str, *more: Any, **named: Any) -> "DynamicFrame":
        common = Common(*more, **{it: named.pop(it) for it in Common._fields if it in named})
        return self._derived(_reshaping.unbox(self._frame, path, format.lower(), named), common)

    def unnest(self, *more: Any, **named: Any) -> "DynamicFrame":
        return self._derived(_reshaping.unnest(self._frame), Common(*more, **named))

    def spigot(self, path: str, options: Given = None, *more: Any, **named: Any) -> "DynamicFrame":
        """Writes a sample to `path`, as JSON."""
        own, folder = Options("Spigot", options, "topk prob"), _files.normalised(path).rstrip("/")
        _files.check_reachable(folder)
        rows = self._frame.sample(float(own.get("prob", 1))).take(int(own.get("topk", 100)))
        _files.write(f"{folder}/sample-{uuid.uuid4()}.json", "".join(f"{it}\n" for it in self._as_json(rows)))
        return self._derived(self._frame, Common(*more, **named))

    def filter(self, f: Callable[[DynamicRecord], object], *more: Any, **named: Any) -> "DynamicFrame":
        return self._through(_records.each(f, self._frame.schema, is_filter=True), False, Common(*more, **named))

    def map(
        self,
        f: Callable[[DynamicRecord], Mapping[str, Any]],
        preservesPartitioning: bool = False,
        *more: Any,
        **named: Any,
    ) -> "DynamicFrame":
        return self._through(_records.each(f, self._frame.schema, is_filter=False), True, Common(*more, **named))

    def mapPartitions(
        self,
        f: Callable[[Iterator[DynamicRecord]], Iterable[Any]],
        preservesPartitioning: bool = True,
        *more: Any,
        **named: Any,
    ) -> "DynamicFrame":
        return self.mapPartitionsWithIndex(lambda _, records: f(records), preservesPartitioning, *more, **named)

    def mapPartitionsWithIndex(
        self,
        f: Callable[[int, Iterator[DynamicRecord]], Iterable[Any]],
        preservesPartitioning: bool = True,
        *more: Any,
        **named: Any,
    ) -> "DynamicFrame":
        return self._through(_records.each_partition(f, self._frame.schema), True, Common(*more, **named))

    def _through(
        self, function: Callable[[int, Any], _records.Outcomes], is_new: bool, common: Common
    ) -> "DynamicFrame":
        """The outcomes are kept, so that the function runs once for each record."""
        former, spark = self._frame.schema, self._frame.sparkSession
        outcomes = self._frame.rdd.mapPartitionsWithIndex(function).persist(StorageLevel.MEMORY_AND_DISK)
        summaries = outcomes.mapPartitions(_records.summary(former if is_new else None)).collect()
        schema = _records.completed(functools.reduce(_records.merge, (it[0] for it in summaries), T.NullType()), former)
        to_row = _records.to_row
        rows = outcomes.filter(lambda it: it[0] is None).map(lambda it: to_row(it[1], schema) if is_new else it[1])
        count, first = sum(it[1] for it in summaries), next((it[2] for it in summaries if it[2]), "")
        own = [_Failures(count, first, outcomes.filter(lambda it: it[0] is not None), False)] if count else []
        self._accept(own, common.stageThreshold, "stageThreshold")
        frame = spark.createDataFrame(rows, schema, verifySchema=False)
        derived = self._derived(frame, common, DynamicFrame(frame, self.glue_ctx, failures=own))
        derived._own_failures = count
        return derived

    def errorsCount(self) -> int:
        for own in self._failures:
            own.is_accepted = True
        return sum(it.count for it in self._failures)

    def stageErrorsCount(self) -> int:
        self.errorsCount()
        return self._own_failures

    def assertErrorThreshold(self) -> None:
        self._rows()

    def errorsAsDynamicFrame(self) -> "DynamicFrame":
        """Each record has the field `error`, with `msg` and, as JSON, the `dynamicRecord` that has failed."""
        spark, schema = self._frame.sparkSession, "error struct<msg: string, dynamicRecord: string>"
        if not self.errorsCount():
            return DynamicFrame(spark.createDataFrame([], schema), self.glue_ctx, self.name)
        records = spark.sparkContext.union([it.records for it in self._failures])
        rows = records.map(lambda it: ((it[0], json.dumps(it[1], default=str)),))
        return DynamicFrame(spark.createDataFrame(rows, schema), self.glue_ctx, self.name)

    def write(
        self,
        connection_type: str,
        connection_options: Given = None,
        format: str | None = None,
        format_options: Given = None,
    ) -> "DynamicFrame":
        return self.glue_ctx.write_dynamic_frame_from_options(
            self, connection_type, connection_options, format, format_options
        )


class DynamicFrameCollection:
    def __init__(
        self, dynamic_frames: Mapping[str, DynamicFrame] | Iterable[DynamicFrame], glue_ctx: "GlueContext"
    ) -> None:
        self._frames = (
            dict(dynamic_frames) if isinstance(dynamic_frames, Mapping) else {it.name: it for it in dynamic_frames}
        )
        self.glue_ctx = glue_ctx

    def __getitem__(self, key: str) -> DynamicFrame:
        if key not in self._frames:
            raise GlueError(f"The collection has no frame {key}. It has: {', '.join(self._frames)}")
        return self._frames[key]

    def __len__(self) -> int:
        return len(self._frames)

    def __iter__(self) -> Iterator[str]:
        return iter(self._frames)

    def keys(self) -> list[str]:
        return list(self._frames)

    def values(self) -> list[DynamicFrame]:
        return list(self._frames.values())

    def select(self, key: str, transformation_ctx: str = "") -> DynamicFrame:
        return self[key]

    def map(
        self, callable: Callable[[DynamicFrame, str], DynamicFrame], transformation_ctx: str = ""
    ) -> "DynamicFrameCollection":
        mapped = {key: callable(it, f"{transformation_ctx}:{key}") for key, it in self._frames.items()}
        return DynamicFrameCollection(mapped, self.glue_ctx)

    def flatmap(
        self, f: Callable[[DynamicFrame, str], "DynamicFrameCollection"], transformation_ctx: str = ""
    ) -> "DynamicFrameCollection":
        frames: dict[str, DynamicFrame] = {}
        for key, frame in self._frames.items():
            made = f(frame, f"{transformation_ctx}:{key}")._frames
            if clashes := frames.keys() & made.keys():
                raise GlueError(f"Two frames of the collection would have the name {min(clashes)}.")
            frames |= made
        return DynamicFrameCollection(frames, self.glue_ctx)


class DynamicFrameReader:
    def __init__(self, glue_context: "GlueContext") -> None:
        self.from_catalog = glue_context.create_dynamic_frame_from_catalog
        self.from_options = glue_context.create_dynamic_frame_from_options
        self.from_rdd = glue_context.create_dynamic_frame_from_rdd


class DynamicFrameWriter:
    def __init__(self, glue_context: "GlueContext") -> None:
        self.from_catalog = glue_context.write_dynamic_frame_from_catalog
        self.from_options = glue_context.write_dynamic_frame_from_options
        self.from_jdbc_conf = glue_context.write_dynamic_frame_from_jdbc_conf
