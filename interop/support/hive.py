"""A server with the Hive Metastore port, and Thrift structs for it. The client is Hive 4's, as PyIceberg ships it."""

import contextlib
import copy

import pytest
from hive_metastore import ttypes as hive
from hive_metastore.ThriftHiveMetastore import Client
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.Thrift import TException
from thrift.transport.TSocket import TSocket
from thrift.transport.TTransport import TBufferedTransport

from harness.process import free_port
from harness.server import Server
from support.callers import Caller

PARQUET = "org.apache.hadoop.hive.ql.io.parquet"


def connect(port, transport=TBufferedTransport, **protocol):
    socket = TSocket("127.0.0.1", port)
    socket.setTimeout(120_000)
    socket.open()
    return Client(TBinaryProtocol(transport(socket), **protocol))


@contextlib.contextmanager
def throws(name, message=""):
    with pytest.raises(TException) as caught:
        yield
    assert type(caught.value).__name__ == f"{name}Exception" and message in caught.value.message, caught.value


def fields(**types):
    return [hive.FieldSchema(name, kind) for name, kind in types.items()]


def storage(location=None, columns=None):
    serde = hive.SerDeInfo(serializationLib=f"{PARQUET}.serde.ParquetHiveSerDe", parameters={})
    formats = [f"{PARQUET}.MapredParquet{way}Format" for way in ("Input", "Output")]
    columns = columns or fields(id="bigint", who="string")
    rest = [False, -1, serde, [], [], {}, hive.SkewedInfo([], [], {}), False]
    return hive.StorageDescriptor(columns, location and str(location), *formats, *rest)


def managed(name="t", location=None, database="db", **keys):
    return hive.Table(name, database, "ann", 0, 0, 0, storage(location), fields(**keys), {}, tableType="MANAGED_TABLE")


def external(name, location, **keys):
    return changed(managed(name, location, **keys), tableType="EXTERNAL_TABLE", parameters={"EXTERNAL": "TRUE"})


def partition(*values, table="t", location=None):
    return hive.Partition(list(values), "db", table, 0, 0, storage(location), {})


def changed(struct, **members):
    new = copy.deepcopy(struct)
    vars(new).update(members)
    return new


def function(name="f", database="db", class_name="org.example.Upper"):
    jar = hive.ResourceUri(hive.ResourceType.JAR, "file:/jars/upper.jar")
    return hive.Function(name, database, class_name, "ann", hive.PrincipalType.USER, 0, hive.FunctionType.JAVA, [jar])


def lock_request(table="t", kind=hive.LockType.EXCLUSIVE):
    part = hive.LockComponent(kind, hive.LockLevel.TABLE, "db", table, operationType=hive.DataOperationType.NO_TXN)
    return hive.LockRequest([part], user="ann", hostname="laptop")


def statistics(table="t", partition_name=None, column="id", kind="bigint", **data):
    data = hive.ColumnStatisticsData(**data or {"longStats": hive.LongColumnStatsData(1, 9, 0, 5)})
    about = hive.ColumnStatisticsDesc(partition_name is None, "db", table, partition_name)
    return hive.ColumnStatistics(about, [hive.ColumnStatisticsObj(column, kind, data)])


class Metastore:
    """A server with the Hive port on, and the lake `folder / "lake"`."""

    def __init__(self, folder, *flags, store=None):
        self.lake, self.port = folder / "lake", free_port()
        self.lake.mkdir(exist_ok=True)
        self.warehouse, self.uri = self.lake / "warehouse", f"thrift://127.0.0.1:{self.port}"
        own = ["--lake", str(self.lake), "--hms-listen", f"127.0.0.1:{self.port}"]
        self.server = Server(folder / "server", *own, *flags, store=store)
        self.root = Caller(self.server)

    def __enter__(self):
        self.server.start()
        self.glue, self.hive = self.root.glue, connect(self.port)
        return self

    def __exit__(self, *cause):
        self.server.__exit__(*cause)
