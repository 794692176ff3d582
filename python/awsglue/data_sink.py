"""Where a frame goes: files, with or without a table, or a database."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame

from awsglue import _catalog_writes, _choices, _jdbc, _writes
from awsglue._aws import GlueError, TableName
from awsglue._options import Options
from awsglue.data_source import FILE_TYPES, unknown_type
from awsglue.dynamicframe import DynamicFrame, DynamicFrameCollection

if TYPE_CHECKING:
    from awsglue.context import GlueContext

CATALOG_OPTIONS = "partitionKeys enableUpdateCatalog updateBehavior"


def may_alter(options: Options) -> bool:
    behaviour = options.get("updateBehavior", "UPDATE_IN_DATABASE")
    if behaviour not in ("UPDATE_IN_DATABASE", "LOG"):
        raise GlueError(f"The updateBehavior {behaviour} is neither UPDATE_IN_DATABASE nor LOG.")
    return options.flag("enableUpdateCatalog") and behaviour != "LOG"


class DataSink:
    def __init__(self, context: "GlueContext", kind: str, options: Mapping[str, Any]) -> None:
        self._context, self._kind, self._options = context, kind.lower(), options
        self._format: tuple[str | None, Mapping[str, Any]] = (self._kind if self._kind in FILE_TYPES[2:] else None, {})
        self._table: TableName | None = None
        if self._kind not in (*FILE_TYPES, *_jdbc.TYPES):
            raise unknown_type(kind)

    def setFormat(self, format: str, **options: Any) -> None:
        self._format = format, options

    def setCatalogInfo(self, catalogDatabase: str, catalogTableName: str, catalogId: str = "") -> None:
        self._table = catalogId or None, catalogDatabase.lower(), catalogTableName.lower()

    def writeFrame(self, dynamic_frame: DynamicFrame, info: str = "") -> DynamicFrame:
        self._write(dynamic_frame._rows(), "")
        return dynamic_frame

    def writeDataFrame(self, data_frame: DataFrame, glue_context: object = None, info: str = "") -> DataFrame:
        self._write(data_frame, "")
        return data_frame

    def write(self, dynamic_frame_or_dfc: DynamicFrame | DynamicFrameCollection, info: str = "") -> Any:
        """Each frame of a collection goes to a folder of its name."""
        if isinstance(dynamic_frame_or_dfc, DynamicFrame):
            return self.writeFrame(dynamic_frame_or_dfc)
        if self._table or self._kind in _jdbc.TYPES:
            raise GlueError("The frames of a collection cannot go to one table. Write each by itself.")
        for name in dynamic_frame_or_dfc:
            self._write(dynamic_frame_or_dfc[name]._rows(), f"/{name}")
        return dynamic_frame_or_dfc

    def _write(self, frame: DataFrame, subfolder: str) -> None:
        if self._kind in _jdbc.TYPES:
            if frame.columns:
                _jdbc.write(_choices.resolve_all(_writes.with_typed_nulls(frame), "make_cols"), self._options)
            return
        options = Options("a sink of files", self._options, f"path compression {CATALOG_OPTIONS}")
        form, keys = _writes.Format(*self._format, options.get("compression")), options.items("partitionKeys")
        folder = options.need("path").rstrip("/") + subfolder
        if not options.flag("enableUpdateCatalog"):
            _writes.write(frame, folder, form, keys)
        elif self._table:
            _catalog_writes.write(frame, self._table, folder, form, keys, may_alter(options))
        else:
            raise GlueError("enableUpdateCatalog needs setCatalogInfo, which names the table.")
