"""Where a frame comes from: files, or a database."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from awsglue import _bookmarks, _files, _formats, _jdbc, _run
from awsglue._aws import GlueError
from awsglue._options import Options
from awsglue.dynamicframe import DynamicFrame

if TYPE_CHECKING:
    from awsglue.context import GlueContext

# These also stand for the format.
FILE_TYPES = ("s3", "file", "parquet", "orc")
OPTIONS = "paths path recurse exclusions compression compressionType boundedFiles boundedSize isFailFast mergeSchema"


def unknown_type(name: str) -> GlueError:
    return GlueError(
        f"The connection_type {name} is not implemented by lakebinder. It has {', '.join((*FILE_TYPES, *_jdbc.TYPES))}."
    )


class DataSource:
    def __init__(self, context: "GlueContext", kind: str, options: Mapping[str, Any], transformation_ctx: str) -> None:
        self._context, self._kind, self._options, self._name = context, kind.lower(), options, transformation_ctx
        self._format: tuple[str | None, Mapping[str, Any]] = (self._kind if self._kind in FILE_TYPES[2:] else None, {})
        if self._kind not in (*FILE_TYPES, *_jdbc.TYPES):
            raise unknown_type(kind)

    def setFormat(self, format: str, **options: Any) -> None:
        self._format = format, options

    def getFrame(self) -> DynamicFrame:
        spark = self._context.spark_session
        if self._kind in _jdbc.TYPES:
            return DynamicFrame(_jdbc.read(spark, self._options, self._name), self._context, self._name)
        options = Options("a source of files", self._options, OPTIONS)
        paths = options.items("paths") + options.items("path") or options.need("paths")
        excluded = re.compile("|".join(map(_files.glob_pattern, options.items("exclusions"))))
        listed = {it.url: it for path in paths for it in _files.data_files(path, options.flag("recurse"))}
        for path in () if listed else paths:
            _files.check_reachable(_files.normalised(path))
            _run.warn(f"There is no file at {path}.")
        limits = [int(options.get(it)) if options.get(it) else None for it in ("boundedFiles", "boundedSize")]
        wanted = [it for it in listed.values() if not excluded.fullmatch(it.url)]
        files = _bookmarks.new_files(self._name, wanted, limits[0], limits[1])
        # When nothing is new, the newest file still gives the columns that the rest of the script counts on.
        urls = [it.url for it in files or sorted(wanted, key=lambda it: it.modified)[-1:]]
        frame = _formats.read(
            spark, urls, *self._format, options.get("compression", options.get("compressionType", ""))
        )
        frame = frame if files else frame.limit(0)
        return DynamicFrame(frame.drop(_formats.FILE), self._context, self._name)
