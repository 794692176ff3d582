"""The options that scripts pass. One that we lack is an error, never silently ignored."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from awsglue._aws import GlueError

# These tune how Glue splits its work, and change no result.
TUNING = """groupFiles groupSize useS3ListImplementation maxBand maxFilesInBand optimizePerformance useSparkDataSource
    useCatalogSchema useGlueParquetWriter bulkSize enablePartitioningForSampleQuery redshiftTmpDir"""


class Common(NamedTuple):
    """The last parameters of every transform."""

    transformation_ctx: str = ""
    info: str = ""
    stageThreshold: int = 0
    totalThreshold: int = 0


class Options:
    """Names match in any case."""

    def __init__(self, what: str, given: Mapping[str, Any] | None, known: str) -> None:
        names = f"{known} {TUNING}".lower().split()
        if unknown := [it for it in given or {} if it.lower() not in names]:
            raise GlueError(f"The option {unknown[0]} of {what} is not implemented by lakebinder.")
        self.what, self._values = what, {key.lower(): value for key, value in (given or {}).items()}

    def get(self, name: str, default: Any = None) -> Any:
        value = self._values.get(name.lower())
        return default if value is None else value

    def need(self, name: str) -> Any:
        if not self.get(name):
            raise GlueError(f"The option {name} of {self.what} is missing.")
        return self.get(name)

    def flag(self, name: str, default: bool = False) -> bool:
        return str(self.get(name, default)).lower() == "true"

    def items(self, name: str) -> list[str]:
        """From a list, a list in JSON, or one text."""
        value = self.get(name) or []
        if isinstance(value, str):
            return list(json.loads(value)) if value.startswith("[") else [value]
        return list(value)
