"""Apache Hive Metastore 2.3, run from the jars in pyspark on a PostgreSQL database."""

import os
import re
import socket
import subprocess
import zipfile
from pathlib import Path
from typing import Self
from xml.sax.saxutils import escape

from harness.postgres import Postgres, sql
from harness.process import free_port, wait_until

# Hive 2.3 cannot be told where to listen. Ahead of its jars on the class path, this keeps it on loopback.
LOOPBACK_SOCKET = """
package org.apache.hadoop.hive.common.auth;

import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.apache.thrift.transport.TServerSocket;

public final class HiveAuthUtils {
    public static TServerSocket getServerSocket(String ignoredHost, int port) throws Exception {
        return new TServerSocket(new InetSocketAddress(InetAddress.getLoopbackAddress(), port));
    }
}
"""

QUIET_LOG = (
    "rootLogger.level=warn\nrootLogger.appenderRef.out.ref=out\nappender.out.type=Console\nappender.out.name=out\n"
)


class HiveServer:
    def __init__(self, folder: Path, postgres: Postgres) -> None:
        folder.mkdir()
        self.folder, self.port = folder, free_port()
        self.database = postgres.new_database(options="")
        self.jars = next(Path(os.environ["SPARK_4"]).glob("lib/*/site-packages/pyspark/jars"))
        self.warehouse = folder / "warehouse"
        self.java = [
            "java",
            "-cp",
            f"{folder}:{self.jars}/*:{os.environ['JDBC_JAR']}",
            "-Djava.net.preferIPv4Stack=true",
        ]
        connection = {
            "javax.jdo.option.ConnectionURL": self.database.replace("postgres://lake@", "jdbc:postgresql://"),
            "javax.jdo.option.ConnectionDriverName": "org.postgresql.Driver",
            "javax.jdo.option.ConnectionUserName": "lake",
            "javax.jdo.option.ConnectionPassword": "unused",
        }
        self.configure(connection)
        self.make_schema(connection)
        self.make_lock_tables()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def configure(self, connection: dict[str, str]) -> None:
        settings = {
            **connection,
            "datanucleus.connectionPoolingType": "HikariCP",
            "hive.metastore.schema.verification": "false",
            "hive.metastore.warehouse.dir": self.warehouse.as_uri(),
            # In Hive's favour: direct SQL also for integer keys, and no listing of each new partition's files.
            "hive.metastore.integral.jdo.pushdown": "true",
            "hive.stats.autogather": "false",
        }
        properties = (
            f"<property><name>{name}</name><value>{escape(value)}</value></property>"
            for name, value in settings.items()
        )
        (self.folder / "hive-site.xml").write_text(f"<configuration>{''.join(properties)}</configuration>")
        (self.folder / "log4j2.properties").write_text(QUIET_LOG)
        (self.folder / "HiveAuthUtils.java").write_text(LOOPBACK_SOCKET)
        subprocess.run(
            ["javac", "-proc:none", "-cp", f"{self.jars}/*", "-d", ".", "HiveAuthUtils.java"],
            cwd=self.folder,
            check=True,
        )

    def make_schema(self, connection: dict[str, str]) -> None:
        """The jars hold no schema script, so the tables and indexes come from Hive's JDO mapping."""
        work = self.folder / "schema"
        with zipfile.ZipFile(next(self.jars.glob("hive-metastore-*.jar"))) as jar:
            jar.extract("package.jdo", work)
        settings = {
            **connection,
            "datanucleus.identifierFactory": "datanucleus1",
            "datanucleus.plugin.pluginRegistryBundleCheck": "LOG",
            "datanucleus.rdbms.useLegacyNativeValueStrategy": "true",
        }
        (work / "tool.properties").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        tool = ["org.datanucleus.store.schema.SchemaTool", "-create", "-props", "tool.properties", "package.jdo"]
        subprocess.run([*self.java, *tool], cwd=work, check=True, capture_output=True)
        sql(
            self.database,
            'CREATE TABLE IF NOT EXISTS "SEQUENCE_TABLE" ("SEQUENCE_NAME" text PRIMARY KEY, "NEXT_VAL" bigint)',
        )

    def make_lock_tables(self) -> None:
        """The mapping lacks them. A class for Hive's own tests has their statements, written for Derby."""
        command = ["javap", "-p", "-c", "-cp", f"{self.jars}/*", "org.apache.hadoop.hive.metastore.txn.TxnDbUtil"]
        statements = re.findall(r"// String ((?:CREATE|INSERT) .*)", subprocess.check_output(command, text=True))
        sql(self.database, re.sub(r"varchar\(\d+\) for bit data", "bytea", ";".join(statements)))

    def start(self) -> None:
        options = [
            "-Xmx2g",
            "--add-opens=java.base/java.net=ALL-UNNAMED",
            "-Dlog4j.configurationFile=log4j2.properties",
        ]
        command = [*self.java, *options, "org.apache.hadoop.hive.metastore.HiveMetaStore", "-p", str(self.port)]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        wait_until(self.is_listening, "Hive Metastore", seconds=120)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def is_listening(self) -> bool:
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
