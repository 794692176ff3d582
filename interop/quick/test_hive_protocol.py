"""The Hive Metastore port's transports, limits and answers to malformed messages."""

import random
import socket
import struct

import pytest
from hive_metastore import ttypes as hive
from thrift.Thrift import TApplicationException
from thrift.transport.TTransport import TFramedTransport

from harness.process import wait_until
from support.hive import Metastore, connect, managed, partition, throws

STRUCT, STRING, LIST, MAP, I32 = 12, 11, 15, 13, 8


def head(name=b"get_table"):
    return struct.pack(">Ii", 0x80010001, len(name)) + name + struct.pack(">i", 1)


def answer(port, message):
    """All that comes back until the server closes the connection."""
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.sendall(message)
        return connection.makefile("rb").read()


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with Metastore(tmp_path_factory.mktemp("hive")) as started:
        yield started


@pytest.mark.parametrize("how", [{}, {"transport": TFramedTransport}])
def test_each_transport_is_served_on_the_one_port(own, how):
    client = connect(own.port, **how)
    assert client.set_ugi("ann", ["staff"]) == ["staff"]
    with throws("NoSuchObject"):
        client.get_table("default", "none")
    assert client.get_database("DEFAULT").locationUri == f"file:{own.warehouse}"


def test_an_unknown_method_leaves_the_connection_open(own):
    with pytest.raises(TApplicationException) as caught:
        own.hive.open_txns(hive.OpenTxnRequest(1, "ann", "laptop"))
    assert caught.value.type == TApplicationException.UNKNOWN_METHOD
    assert caught.value.message == "Invalid method name: 'open_txns'"
    assert "default" in own.hive.get_all_databases()


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (head() + struct.pack(">bhi", STRING, 1, 2**31 - 1), "64 MiB"),
        (head() + struct.pack(">bhi", STRING, 1, -5), "negative"),
        (head() + struct.pack(">bhbi", LIST, 1, STRUCT, 2**31 - 1), "items"),
        (head() + struct.pack(">bhbbi", MAP, 1, I32, I32, 2**30), "items"),
        (head() + struct.pack(">bh", STRUCT, 1) * 40, "deep"),
        (head() + struct.pack(">bh", 99, 1), "type"),
        (struct.pack(">Ii", 0x80010001, 2**30), "name"),
        (b"\x82\x21\x01\x09get_table", "compact"),
    ],
)
def test_a_malformed_message_closes_only_its_connection(own, message, cause):
    assert cause.encode() in answer(own.port, message)
    assert "default" in own.hive.get_all_databases()


def test_damaged_requests_never_fault_the_server(own):
    class Recorder:
        def __init__(self):
            self.sent = b""

        def write(self, data):
            self.sent += data

        def flush(self):
            pass

    calls = [("create_table", managed(day="string")), ("add_partitions", [partition("1")]), ("get_tables", "db", "*")]
    own.hive.create_database(hive.Database("db"))
    chance = random.Random(1)
    for name, *arguments in calls * 150:
        recorder = Recorder()
        getattr(connect(own.port, transport=lambda _, own=recorder: own), f"send_{name}")(*arguments)
        message = bytearray(recorder.sent)
        for _ in range(chance.randint(1, 3)):
            message[chance.randrange(len(message))] = chance.choice([0, 1, 11, 12, 13, 15, 127, 255])
        with socket.create_connection(("127.0.0.1", own.port), timeout=60) as connection:
            connection.sendall(message)
            connection.shutdown(socket.SHUT_WR)
            assert b"Internal error" not in connection.makefile("rb").read()
    assert "db" in own.hive.get_all_databases()
    assert "panick" not in own.server.log.read_text()


def test_idle_and_surplus_connections_are_closed(tmp_path):
    with Metastore(tmp_path, "--hms-idle-timeout", "1") as own:
        assert answer(own.port, b"") == b""
    with Metastore(tmp_path, "--hms-max-connections", "1") as own:
        assert own.hive.get_all_databases() == ["default"]
        assert answer(own.port, b"") == b""
        own.hive._iprot.trans.close()
        wait_until(lambda: b"compact" in attempt(own.port), "room for a connection")


def attempt(port):
    try:
        return answer(port, b"\x82\x21\x01\x01")
    except ConnectionError:
        return b""


def test_the_server_stops_while_clients_are_connected(tmp_path):
    with Metastore(tmp_path) as own:
        own.hive.get_all_databases()
        assert own.server.stop() == 0
