"""The start and the end of a script's work."""

from collections.abc import Mapping

from awsglue import _bookmarks


class Job:
    def __init__(self, glue_context: object = None) -> None:
        self._is_initialized = False

    def init(self, job_name: str, args: Mapping[str, object] | None = None) -> None:
        """The bookmark is that of the job which is running, and its first reader loads it."""
        self._is_initialized = True

    def isInitialized(self) -> bool:
        return self._is_initialized

    def commit(self) -> None:
        """Saves the bookmark. Until then, the next run reads the same input again."""
        _bookmarks.commit()
