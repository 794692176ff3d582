"""Large gets and puts through the S3 endpoint, beside MinIO on the same disk."""

import contextlib
import hashlib
import http.client
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from botocore.config import Config

from harness.minio import minio
from harness.server import Server, client
from timing import figure, memory_mib, print_table

MIB = 1 << 20
PART_BYTES = 8 * MIB
AT_ONCE = 4
ROUNDS = 5
WORKS = ["Put in one request", "Get in one request", "Multipart upload", "Ranged gets"]


class Store:
    """Sends a file with `sendfile` and reads into one buffer, so that the client costs little."""

    def __init__(self, url: str, file: Path) -> None:
        self.s3 = client("s3", url, config=Config(signature_version="s3v4", proxies={}))
        self.address, self.file, self.size = urlsplit(url).netloc, file, file.stat().st_size
        self.object = {"Bucket": "lake", "Key": "large"}
        self.s3.create_bucket(Bucket="lake")

    def path(self, operation: str, **more: object) -> str:
        return str(self.s3.generate_presigned_url(operation, self.object | more)).partition(self.address)[2]

    def send(self, path: str, start: int, size: int) -> str:
        with contextlib.closing(http.client.HTTPConnection(self.address)) as connection, self.file.open("rb") as file:
            connection.putrequest("PUT", path)
            connection.putheader("Content-Length", str(size))
            connection.endheaders()
            connection.sock.sendfile(file, start, size)
            reply = connection.getresponse()
            assert reply.status == 200, reply.read()
            return reply.headers["ETag"]

    def fetch(self, path: str, start: int, size: int, take: Callable[[memoryview], object] = len) -> None:
        buffer, seen = memoryview(bytearray(MIB)), 0
        with contextlib.closing(http.client.HTTPConnection(self.address)) as connection:
            connection.request("GET", path, headers={"Range": f"bytes={start}-{start + size - 1}"})
            reply = connection.getresponse()
            while length := reply.readinto(buffer):
                take(buffer[:length])
                seen += length
        assert seen == size

    def pieces(self) -> list[tuple[int, int]]:
        return [(start, min(PART_BYTES, self.size - start)) for start in range(0, self.size, PART_BYTES)]

    def put_in_parts(self) -> None:
        upload = {"UploadId": self.s3.create_multipart_upload(**self.object)["UploadId"]}

        def put(number: int, piece: tuple[int, int]) -> dict[str, object]:
            return {
                "PartNumber": number,
                "ETag": self.send(self.path("upload_part", **upload, PartNumber=number), *piece),
            }

        with ThreadPoolExecutor(AT_ONCE) as pool:
            parts = list(pool.map(put, range(1, 10_001), self.pieces()))
        self.s3.complete_multipart_upload(**self.object, **upload, MultipartUpload={"Parts": parts})

    def get_in_ranges(self) -> None:
        path = self.path("get_object")
        with ThreadPoolExecutor(AT_ONCE) as pool:
            list(pool.map(lambda piece: self.fetch(path, *piece), self.pieces()))

    def round(self, digest: str) -> list[float]:
        """MiB a second, for each of WORKS."""
        whole, speeds = (0, self.size), []
        for put, get in [
            (lambda: self.send(self.path("put_object"), *whole), lambda: self.fetch(self.path("get_object"), *whole)),
            (self.put_in_parts, self.get_in_ranges),
        ]:
            speeds.append(self.speed_of(put))
            stored = hashlib.sha256()
            self.fetch(self.path("get_object"), *whole, stored.update)
            assert stored.hexdigest() == digest
            speeds.append(self.speed_of(get))
            self.s3.delete_object(**self.object)
        return speeds

    def speed_of(self, work: Callable[[], object]) -> float:
        os.sync()
        started = time.monotonic()
        work()
        return self.size / MIB / (time.monotonic() - started)


def run(mib: int) -> None:
    with tempfile.TemporaryDirectory() as name, minio(Path(name)) as url, Server(Path(name) / "server") as server:
        file, digest, source = Path(name) / "large", hashlib.sha256(), random.Random(1)
        with file.open("wb") as output:
            for piece in (source.randbytes(MIB) for _ in range(mib)):
                output.write(piece)
                digest.update(piece)
        stores = [Store(server.url, file), Store(url, file)]
        rounds = [[store.round(digest.hexdigest()) for store in stores] for _ in range(ROUNDS)]
        rows = [["Operation", "lakebinder", "MinIO", "lakebinder's speed relative to MinIO's"]]
        for position, work in enumerate(WORKS):
            ours, theirs = (statistics.median(it[store][position] for it in rounds) for store in (0, 1))
            rows.append([work, figure(ours), figure(theirs), f"**{ours / theirs:.2f}×**"])
        print_table(f"An object of {mib} MiB, in MiB a second", rows)
        print(f"\nThe server's peak memory: {figure(memory_mib(server.process.pid, 'VmHWM'))} MiB", flush=True)
