"""The Hive Metastore of a run's Spark. It signs each call with the run's keys, and passes it on to the server.

Where Spark may not read a table's files, or would misread them, it gets a view of the rows that lakebinder's engine
reads. Such a view cannot be written to, so no row can end up in the copy.
"""

import contextlib
import hmac
import io
import re
import secrets
import socket
import threading
from collections.abc import Iterator
from functools import cache
from typing import Any

from awsglue import _aws, _catalog_reads, _files, _run
from awsglue._nesting import quoted
from awsglue._thrift import REPLY, Fields, Message, Pairs

EXCEPTION = 3
SPARK_SERDES = ("ParquetHiveSerDe", "OrcSerde", "AvroSerDe", "LazySimpleSerDe")
# The parameters of a table that Spark does not apply.
UNKNOWN_TO_SPARK = re.compile(
    r"lakebinder\.(csv|json|xml|encoding|crawler\.(exclusions|skipped))|skip\.\w+\.line\.count|projection\.enabled"
)


class Metastore:
    def __init__(self) -> None:
        # Spark sends this as its user's group, since other runs may reach the same port.
        self.secret = secrets.token_hex(16)
        # The table formats that the script has given Spark a catalog for.
        self.own_formats: set[str] = set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.uri = f"thrift://127.0.0.1:{self._listener.getsockname()[1]}"
        self._views: dict[_aws.TableName, Fields | None] = {}
        self._unread: list[set[str]] = []
        self._targets: list[str] = []
        threading.Thread(target=self._accept, daemon=True).start()

    @contextlib.contextmanager
    def statement(self, unread: str = "", target: str = "") -> Iterator[None]:
        """Each statement reads its tables anew. It needs no rows of those that the text `unread` names."""
        words = set(re.findall(r"[^\s`.,;()]+", unread.lower()))
        self._views = {}
        self._unread.append(words)
        self._targets.append(target)
        try:
            yield
        finally:
            self._unread.remove(words)
            self._targets.remove(target)

    def _accept(self) -> None:
        while True:
            threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with connection, connection.makefile("rb") as incoming, contextlib.suppress(EOFError, OSError, KeyError):
            first = Message(incoming.read)
            groups = first.fields.get(2) if first.name == "set_ugi" else None
            if not hmac.compare_digest(str(groups).encode(), str([self.secret]).encode()):
                return
            connection.sendall(first.reply({0: [self.secret]}))
            while (call := Message(incoming.read)).name != "shutdown":
                try:
                    reply = self._answer(call)
                except Exception as error:
                    # Hive's client tries again after most kinds of exception, but not after an "unknown method".
                    reply = call.reply({1: str(error), 2: 1}, EXCEPTION)
                connection.sendall(reply)

    def _answer(self, call: Message) -> bytes:
        if call.name.startswith(("create_table", "create_database")):
            _check_location(call)
        reply: bytes = _aws.post("/metastore", bytes(call.raw), {"Content-Type": "application/x-thrift"}).read()
        if call.name not in ("get_table", "get_table_req"):
            return reply
        request, answer = call.fields[1] if call.name == "get_table_req" else call.fields, _parsed(reply)
        # Field 2 says that there is no such table, and field 1 that the role may not read its files.
        if answer.kind != REPLY or 2 in answer.fields:
            return reply
        name, is_refused = (None, request[1].lower(), request[2].lower()), 1 in answer.fields
        needs_rows = not any(name[2] in it for it in self._unread)
        if needs_rows and name[2] not in self._targets:
            _aws.note_read(name)
        if not needs_rows:
            view = self._view(name, is_refused, needs_rows) if is_refused else None
        elif name in (views := self._views):
            view = views[name]
        else:
            view = views[name] = self._view(name, is_refused, needs_rows)
        return reply if view is None else call.reply({0: {1: view} if call.name == "get_table_req" else view})

    def _view(self, name: _aws.TableName, is_refused: bool, needs_rows: bool) -> Fields | None:
        table = _aws.get_table(name)
        if is_refused:
            _catalog_reads.check_fine_grained(name)
        elif not self._needs_engine(table):
            return None
        columns = _catalog_reads.columns_of(table)
        folder = _catalog_reads.copy_rows(name, table) if needs_rows else "file:/unread"
        text = f"SELECT {', '.join(quoted(it['Name']) for it in columns)} FROM parquet.{quoted(folder)}"
        fields = [{1: it["Name"], 2: it["Type"], 3: it.get("Comment", "")} for it in columns]
        storage = {1: fields, 5: False, 6: -1, 7: {3: Pairs()}, 9: [], 10: Pairs()}
        return {
            1: name[2],
            2: name[1],
            3: "",
            4: 0,
            7: storage,
            8: [],
            9: Pairs(),
            10: text,
            11: text,
            12: "VIRTUAL_VIEW",
        }

    def _needs_engine(self, table: dict[str, Any]) -> bool:
        storage, parameters = table.get("StorageDescriptor", {}), table.get("Parameters", {})
        if definition := table.get("ViewDefinition"):
            return any(it["Dialect"] == "ATHENA" and not it.get("IsStale") for it in definition["Representations"])
        if table.get("TableType") == "VIRTUAL_VIEW":
            return bool(parameters.get("presto_view") == "true")
        if kind := _catalog_reads.table_format(table):
            return kind not in self.own_formats
        run = _run.current()
        if run and run.is_sandboxed and not _files.is_s3(_files.normalised(storage.get("Location", ""))):
            return True
        if "spark.sql.sources.provider" in parameters:
            return False
        is_known = storage.get("SerdeInfo", {}).get("SerializationLibrary", "").endswith(SPARK_SERDES)
        return not is_known or any(UNKNOWN_TO_SPARK.match(key) and it != "0" for key, it in parameters.items())


def _parsed(reply: bytes) -> Message:
    return Message(io.BytesIO(reply).read)


def _check_location(call: Message) -> None:
    """A folder in the sandbox goes with the run, and a table's rows would go with it."""
    if call.name.startswith("create_database"):
        location = call.fields[1].get(3)
    else:
        storage = call.fields[1].get(7, {})
        parameters = storage.get(7, {}).get(3, [])
        location = dict(zip(parameters[::2], parameters[1::2], strict=True)).get("path") or storage.get(2)
    if location:
        _files.check_reachable(_files.normalised(location))


@cache
def metastore() -> Metastore:
    return Metastore()
