"""Files at s3:// URLs, and at the local paths that Spark's scratch files and tests use."""

import bz2
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from awsglue import _aws, _run

T = TypeVar("T")
U = TypeVar("U")
HEAD_BYTES = 1 << 20


class File(NamedTuple):
    url: str
    size: int
    # In milliseconds.
    modified: int
    etag: str = ""
    storage_class: str = "STANDARD"


def normalised(url: str) -> str:
    if "://" not in url and not url.startswith("file:"):
        return os.path.abspath(url)
    return re.sub("^file:/+", "/", re.sub("^s3[an]://", "s3://", url))


def is_s3(url: str) -> bool:
    return url.startswith("s3://")


def check_reachable(url: str) -> None:
    run = _run.current()
    if not is_s3(url) and (not url.startswith("/") or run and run.is_sandboxed):
        raise _aws.GlueError(f"{url} is not an s3:// URL, and a job reaches the lake only through those.")


def _object(url: str) -> dict[str, str]:
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return {"Bucket": bucket, "Key": key}


def in_parallel(work: Callable[[T], U], items: Iterable[T]) -> list[U]:
    with ThreadPoolExecutor(_aws.THREADS) as pool:
        return list(pool.map(work, items))


@cache
def _scratch() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="awsglue-")


def scratch_folder() -> str:
    """On this machine, until the process ends."""
    return _scratch().name


def starting_with(prefix: str) -> Iterator[File]:
    if is_s3(prefix):
        bucket, key = _object(prefix).values()
        for page in _aws.client("s3").get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key):
            for it in page.get("Contents", []):
                modified, kind = round(it["LastModified"].timestamp() * 1000), it.get("StorageClass", "STANDARD")
                yield File(f"s3://{bucket}/{it['Key']}", it["Size"], modified, it.get("ETag", ""), kind)
        return
    folder, _, start = prefix.rpartition("/")
    for entry in sorted(os.scandir(folder or "/"), key=lambda it: it.name) if os.path.isdir(folder or "/") else []:
        if entry.name.startswith(start) and entry.is_dir():
            yield from starting_with(entry.path + "/")
        elif entry.name.startswith(start):
            yield File(entry.path, entry.stat().st_size, entry.stat().st_mtime_ns // 1_000_000)


def is_data(file: File, relative: str) -> bool:
    """Hadoop's readers skip hidden names. A partition's folder is never hidden."""
    *folders, name = relative.split("/")
    hidden = [it for it in [*(it for it in folders if "=" not in it), name] if it.startswith((".", "_"))]
    return file.size > 0 and not hidden and not name.endswith("_$folder$")


def glob_pattern(glob: str) -> str:
    words = {"**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(?:", "}": ")"}
    pattern, depth = "", 0
    for part in re.findall(r"\*\*|\[[^]]+]|.", glob):
        depth += (part == "{") - (part == "}")
        if part.startswith("[") and len(part) > 1:
            pattern += re.sub(r"^\[!", "[^", part)
        else:
            pattern += "|" if part == "," and depth else words.get(part, re.escape(part))
    return pattern


def data_files(path: str, recurses: bool) -> list[File]:
    """`path` is a file, a folder or a pattern of those."""
    path = normalised(path).rstrip("/")
    start = re.split(r"[*?{[]", path)[0]
    pattern = re.compile(f"(?:{re.escape(path)}|{glob_pattern(path)})(?:/(.+))?", re.DOTALL)
    found, deeper = [], 0
    for file in starting_with(start):
        match = pattern.fullmatch(file.url)
        # A file that is named in full is read even if its name is hidden.
        if match and is_data(file, "file" if file.url == path else file.url[len(start) :].lstrip("/")):
            if recurses or "/" not in (match[1] or ""):
                found.append(file)
            else:
                deeper += 1
    if deeper:
        _run.warn(f"{deeper} files in the folders under {path} are not read, because the option recurse is off.")
    return found


def head(url: str) -> bytes:
    """The start of a file's content."""
    if is_s3(url):
        data: bytes = _aws.client("s3").get_object(**_object(url), Range=f"bytes=0-{HEAD_BYTES - 1}")["Body"].read()
    else:
        with open(url, "rb") as file:
            data = file.read(HEAD_BYTES)
    if url.endswith(".gz"):
        return zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(data, HEAD_BYTES)
    return bz2.BZ2Decompressor().decompress(data, HEAD_BYTES) if url.endswith(".bz2") else data


def copy(source: str, target: str) -> None:
    if not is_s3(target):
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        if is_s3(source):
            _aws.client("s3").download_file(**_object(source), Filename=target)
        else:
            shutil.copyfile(source, target)
    elif is_s3(source):
        _aws.client("s3").copy(_object(source), **_object(target))
    else:
        _aws.client("s3").upload_file(source, **_object(target))


def write(url: str, text: str) -> None:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        copy(file.name, url)


def delete(url: str) -> None:
    if is_s3(url):
        _aws.client("s3").delete_object(**_object(url))
    else:
        Path(url).unlink(missing_ok=True)


def delete_folder(url: str) -> None:
    if is_s3(url):
        in_parallel(delete, [it.url for it in starting_with(url + "/")])
    else:
        shutil.rmtree(url, ignore_errors=True)


def for_spark(url: str) -> str:
    return url if is_s3(url) else f"file:{url}"
