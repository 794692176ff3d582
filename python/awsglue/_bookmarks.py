"""What earlier runs have read. It is saved only by `Job.commit`.

A bookmark names each file that was read, and no time. So a file is never skipped for having landed late.
"""

import base64
import hashlib
import json
from functools import cache
from typing import Any

from awsglue import _aws, _run
from awsglue._files import File

DIGEST_BYTES = 8
# Beyond this, a source forgets the files that have gone from the folders which it lists.
MAX_REMEMBERED_FILES = 500_000

_pending: dict[str, dict[str, Any]] = {}


def is_on(context: str) -> bool:
    return bool(context) and _run.argument("--job-bookmark-option") in ("job-bookmark-enable", "job-bookmark-pause")


@cache
def _saved() -> Any:
    run = _run.current()
    assert run
    return _aws.call("GetRunBookmark", RunId=run.run_id)


def read(context: str) -> dict[str, Any]:
    return dict(json.loads(_saved()["Read"].get(context, "{}")))


def until(context: str) -> dict[str, Any] | None:
    """With --job-bookmark-to, all that may be read."""
    bound = _saved()["Until"]
    return None if bound is None else dict(json.loads(bound.get(context, "{}")))


def pending(context: str) -> dict[str, Any]:
    """What the next commit saves."""
    return _pending.setdefault(context, read(context))


def commit() -> None:
    run = _run.current()
    if run and _run.argument("--job-bookmark-option") == "job-bookmark-enable":
        contexts = {name: json.dumps(state, sort_keys=True) for name, state in _pending.items()}
        saved = _saved()
        saved |= _aws.call("CommitRunBookmark", RunId=run.run_id, Version=saved["Version"], Contexts=contexts)
        saved["Read"] |= contexts
        _pending.clear()


def _digest(file: File) -> bytes:
    return hashlib.sha256(f"{file.url} {file.size} {file.modified} {file.etag}".encode()).digest()[:DIGEST_BYTES]


def _digests(text: str) -> set[bytes]:
    joined = base64.b64decode(text)
    return {joined[at : at + DIGEST_BYTES] for at in range(0, len(joined), DIGEST_BYTES)}


def _all_digests(state: dict[str, Any]) -> set[bytes]:
    return {it for text in state.get("files", {}).values() for it in _digests(text)}


def _by_folder(files: list[File]) -> dict[str, set[bytes]]:
    folders: dict[str, set[bytes]] = {}
    for file in files:
        folders.setdefault(file.url.rpartition("/")[0], set()).add(_digest(file))
    return folders


def new_files(context: str, listed: list[File], max_files: int | None, max_bytes: int | None) -> list[File]:
    """Those to read now, oldest first. They count as read from the next commit on."""
    skipped = _all_digests(read(context)) if is_on(context) else set()
    bound = until(context) if is_on(context) else None
    allowed = None if bound is None else _all_digests(bound)
    new = [it for it in listed if _digest(it) not in skipped and (allowed is None or _digest(it) in allowed)]
    taken: list[File] = []
    size = 0
    for file in sorted(new, key=lambda it: (it.modified, it.url)):
        size += file.size
        if taken and (len(taken) == max_files or max_bytes is not None and size > max_bytes):
            break
        taken.append(file)
    if is_on(context):
        folders, added = pending(context).setdefault("files", {}), _by_folder(taken)
        for folder, present in _by_folder(listed).items():
            known = _digests(folders.get(folder, ""))
            kept = (known & present if len(skipped) > MAX_REMEMBERED_FILES else known) | added.get(folder, set())
            folders[folder] = base64.b64encode(b"".join(sorted(kept))).decode()
    return taken
