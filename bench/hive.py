"""The benchmark's calls in Hive Metastore's Thrift protocol."""

import io
import socket
from pathlib import Path
from typing import Any

from pymetastore.hive_metastore import ttypes
from pymetastore.hive_metastore.ThriftHiveMetastore import Client
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TTransport import TFileObjectTransport

from dataset import BATCH, COLUMNS, DATABASE, INPUT_FORMAT, KEYS, OUTPUT_FORMAT, SERDE, TABLE, Dataset, Values
from timing import Call


def fields(pairs: list[tuple[str, str]]) -> list[Any]:
    return [ttypes.FieldSchema(name, kind) for name, kind in pairs]


def storage(location: str) -> Any:
    serde = ttypes.SerDeInfo(serializationLib=SERDE, parameters={})
    return ttypes.StorageDescriptor(fields(COLUMNS), location, INPUT_FORMAT, OUTPUT_FORMAT, False, 0, serde)


def request_bytes(method: str, *arguments: Any) -> bytes:
    out = io.BytesIO()
    getattr(Client(TBinaryProtocol(TFileObjectTransport(out))), f"send_{method}")(*arguments)
    return out.getvalue()


class Recorder:
    """A reply's stream, which keeps what is read from it."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self.stream, self.seen = stream, bytearray()

    def read(self, size: int) -> bytes:
        data = self.stream.read(size)
        self.seen += data
        return data


class Hive:
    is_http = False

    def __init__(self, port: int, data: Dataset) -> None:
        self.port, self.data = port, data
        self.added_reply = b""

    def call(self, method: str, *arguments: Any) -> tuple[Call, Any]:
        request = request_bytes(method, *arguments)
        with socket.create_connection(("127.0.0.1", self.port)) as connection, connection.makefile("rb") as stream:
            connection.sendall(request)
            recorder = Recorder(stream)
            result = getattr(Client(TBinaryProtocol(TFileObjectTransport(recorder))), f"recv_{method}")()
        return (request, bytes(recorder.seen)), result

    def batch(self, number: int) -> list[Any]:
        """Also makes the folders: left to the metastore, that would slow it many times over."""
        partitions = []
        for values in self.data.batch(number):
            Path(self.data.folder(values).removeprefix("file:")).mkdir(parents=True)
            partitions.append(
                ttypes.Partition(list(values), DATABASE, TABLE, 0, 0, storage(self.data.folder(values)), {})
            )
        return partitions

    def load(self) -> None:
        self.call("create_database", ttypes.Database(DATABASE))
        table = ttypes.Table(TABLE, DATABASE, sd=storage(self.data.location), partitionKeys=fields(KEYS))
        table.tableType, table.parameters = "EXTERNAL_TABLE", {"EXTERNAL": "TRUE"}
        self.call("create_table", table)
        for number in range(self.data.size // BATCH):
            (_, self.added_reply), added = self.call("add_partitions", self.batch(number))
            assert added == BATCH

    def get_table(self) -> Call:
        call, table = self.call("get_table", DATABASE, TABLE)
        assert table.sd.cols == fields(COLUMNS)
        return call

    def partitions(self, expression: str | None) -> tuple[Call, list[Values]]:
        if expression:
            call, found = self.call("get_partitions_by_filter", DATABASE, TABLE, expression, 1000)
        else:
            call, found = self.call("get_partitions", DATABASE, TABLE, 1000)
        for partition in found:
            assert (partition.sd.cols, partition.sd.location) == (fields(COLUMNS), self.data.folder(partition.values))
        return call, [tuple(partition.values) for partition in found]

    def add_batch(self, number: int) -> Call:
        return request_bytes("add_partitions", self.batch(number)), self.added_reply
