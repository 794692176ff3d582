"""GlueContext, with which a script reads and writes."""

import time
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from pyspark import SparkContext
from pyspark.sql import DataFrame, SparkSession

from awsglue import _aws, _catalog_reads, _catalog_writes, _jdbc, _purge, _session
from awsglue._aws import GlueError, TableName
from awsglue._options import Options
from awsglue.data_sink import CATALOG_OPTIONS, DataSink, may_alter
from awsglue.data_source import DataSource
from awsglue.dynamicframe import DynamicFrame, DynamicFrameReader, DynamicFrameWriter

Given = Mapping[str, Any] | None


class GlueLogger:
    """Writes to the run's error log, beside Spark's own lines."""

    def __init__(self, context: SparkContext) -> None:
        self._context = context

    def _log(self, level: str, message: object) -> None:
        self._context._jvm.System.err.println(f"{time.strftime('%y/%m/%d %H:%M:%S')} {level} GlueLogger: {message}")

    def debug(self, message: object) -> None:
        self._log("DEBUG", message)

    def info(self, message: object) -> None:
        self._log("INFO", message)

    def warn(self, message: object) -> None:
        self._log("WARN", message)

    def error(self, message: object) -> None:
        self._log("ERROR", message)


def _table_name(database: str | None, table: str | None, catalog_id: str | None, named: dict[str, Any]) -> TableName:
    """`name_space` is an older word for the database. Nothing else may be left in `named`."""
    database = database or named.pop("name_space", None)
    Options("from_catalog", named, "redshift_tmp_dir")
    if not database or not table:
        raise GlueError("from_catalog needs a database and a table_name.")
    return catalog_id or None, database.lower(), table.lower()


class GlueContext:
    """It also has all that its SparkSession has, such as `sql` and `read`."""

    def __init__(self, sparkContext: SparkContext | SparkSession, **options: Any) -> None:
        Options("GlueContext", options, "minPartitions targetPartitions")
        self._sc = sparkContext.sparkContext if isinstance(sparkContext, SparkSession) else sparkContext
        self.spark_session = self.sparkSession = _session.session_of(self._sc)
        self.create_dynamic_frame = DynamicFrameReader(self)
        self.create_data_frame = SimpleNamespace(
            from_catalog=self.create_data_frame_from_catalog, from_options=self.create_data_frame_from_options
        )
        self.write_dynamic_frame = DynamicFrameWriter(self)
        self.write_data_frame = SimpleNamespace(from_catalog=self.write_data_frame_from_catalog)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "spark_session" or not hasattr(self.spark_session, name):
            raise AttributeError(f"GlueContext.{name} is not implemented by lakebinder.")
        return getattr(self.spark_session, name)

    def get_logger(self) -> GlueLogger:
        return GlueLogger(self._sc)

    def getSource(
        self, connection_type: str, format: str | None = None, transformation_ctx: str = "", **options: Any
    ) -> DataSource:
        source = DataSource(self, connection_type, options, transformation_ctx)
        if format:
            source.setFormat(format)
        return source

    def getSink(
        self, connection_type: str, format: str | None = None, transformation_ctx: str = "", **options: Any
    ) -> DataSink:
        sink = DataSink(self, connection_type, options)
        if format:
            sink.setFormat(format)
        return sink

    def create_dynamic_frame_from_catalog(
        self,
        database: str | None = None,
        table_name: str | None = None,
        redshift_tmp_dir: str = "",
        transformation_ctx: str = "",
        push_down_predicate: str = "",
        additional_options: Given = None,
        catalog_id: str | None = None,
        **named: Any,
    ) -> DynamicFrame:
        name = _table_name(database, table_name, catalog_id, named)
        frame = _catalog_reads.read(
            self.spark_session, name, push_down_predicate, additional_options, transformation_ctx
        )
        return DynamicFrame(frame, self, name[2])

    def create_dynamic_frame_from_options(
        self,
        connection_type: str,
        connection_options: Given = None,
        format: str | None = None,
        format_options: Given = None,
        transformation_ctx: str = "",
        **named: Any,
    ) -> DynamicFrame:
        source = DataSource(self, connection_type, {**(connection_options or {}), **named}, transformation_ctx)
        if format:
            source.setFormat(format, **(format_options or {}))
        return source.getFrame()

    def create_dynamic_frame_from_rdd(
        self, data: Any, name: str, schema: Any = None, sampleRatio: float | None = None
    ) -> DynamicFrame:
        return DynamicFrame(self.spark_session.createDataFrame(data, schema, sampleRatio), self, name)

    def create_data_frame_from_catalog(self, *arguments: Any, **named: Any) -> DataFrame:
        return self.create_dynamic_frame_from_catalog(*arguments, **named).toDF()

    def create_data_frame_from_options(self, *arguments: Any, **named: Any) -> DataFrame:
        return self.create_dynamic_frame_from_options(*arguments, **named).toDF()

    def write_dynamic_frame_from_options(
        self,
        frame: DynamicFrame,
        connection_type: str,
        connection_options: Given = None,
        format: str | None = None,
        format_options: Given = None,
        transformation_ctx: str = "",
    ) -> DynamicFrame:
        sink = DataSink(self, connection_type, connection_options or {})
        if format:
            sink.setFormat(format, **(format_options or {}))
        sink.write(frame)
        return frame

    write_from_options = write_dynamic_frame_from_options

    def write_dynamic_frame_from_catalog(
        self,
        frame: DynamicFrame,
        database: str | None = None,
        table_name: str | None = None,
        redshift_tmp_dir: str = "",
        transformation_ctx: str = "",
        additional_options: Given = None,
        catalog_id: str | None = None,
        **named: Any,
    ) -> DynamicFrame:
        name = _table_name(database, table_name, catalog_id, named)
        table = _aws.get_table(name)
        if connection := table.get("Parameters", {}).get("connectionName"):
            DataSink(self, "jdbc", _jdbc.of_table(table, connection) | dict(additional_options or {})).writeFrame(frame)
            _aws.note_write(name)
        else:
            options = Options("from_catalog", additional_options, CATALOG_OPTIONS)
            _catalog_writes.write(
                frame._rows(), name, None, None, options.items("partitionKeys") or None, may_alter(options)
            )
        return frame

    def write_data_frame_from_catalog(self, frame: DataFrame, *arguments: Any, **named: Any) -> DataFrame:
        self.write_dynamic_frame_from_catalog(DynamicFrame(frame, self), *arguments, **named)
        return frame

    def write_dynamic_frame_from_jdbc_conf(
        self,
        frame: DynamicFrame,
        catalog_connection: str,
        connection_options: Given = None,
        redshift_tmp_dir: str = "",
        transformation_ctx: str = "",
    ) -> DynamicFrame:
        return DataSink(self, "jdbc", {"connectionName": catalog_connection, **(connection_options or {})}).writeFrame(
            frame
        )

    def extract_jdbc_conf(self, connection_name: str, catalog_id: str | None = None) -> dict[str, str]:
        return _jdbc.connection(connection_name, catalog_id)

    def purge_s3_path(self, s3_path: str, options: Given = None, transformation_ctx: str = "") -> None:
        _purge.purge_path(s3_path, options)

    def purge_table(
        self,
        database: str,
        table_name: str,
        options: Given = None,
        transformation_ctx: str = "",
        catalog_id: str | None = None,
    ) -> None:
        _purge.purge_table(self.spark_session, _table_name(database, table_name, catalog_id, {}), options)
