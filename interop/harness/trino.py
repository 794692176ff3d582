"""A Trino of our own, from the installation that TRINO_HOME names."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trino.dbapi import connect

from harness.process import free_port, wait_until
from harness.server import KEY_ID, REGION, SECRET


def write_properties(path: Path, properties: dict[str, object]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))


@contextlib.contextmanager
def trino(folder: Path, glue_url: str, s3_url: str | None = None) -> Iterator[Any]:
    """Yields a connection. The catalog `hive` has the tables of that Glue, which must be in folders.

    With `s3_url`, the catalogs `iceberg` and `rest` have its Iceberg tables there, by each of the two doors.
    """
    home, port = Path(os.environ["TRINO_HOME"]), free_port()
    (folder / "plugin").mkdir(parents=True)
    (folder / "plugin/hive").symlink_to(home / "plugin/hive")
    glue = {"endpoint-url": glue_url, "region": REGION, "aws-access-key": KEY_ID, "aws-secret-key": SECRET}
    hive = {"connector.name": "hive", "hive.metastore": "glue", "hive.security": "allow-all"}
    write_properties(
        folder / "etc/catalog/hive.properties",
        {
            **hive,
            "hive.recursive-directories": "true",
            **{f"hive.metastore.glue.{key}": it for key, it in glue.items()},
        },
    )
    if s3_url:
        (folder / "plugin/iceberg").symlink_to(home / "plugin/iceberg")
        s3 = {"endpoint": s3_url, "path-style-access": "true", "region": REGION}
        s3 |= {"aws-access-key": KEY_ID, "aws-secret-key": SECRET}
        common = {"connector.name": "iceberg", **{f"hive.s3.{key}": it for key, it in s3.items()}}
        by_glue = {"iceberg.catalog.type": "glue", **{f"hive.metastore.glue.{key}": it for key, it in glue.items()}}
        write_properties(folder / "etc/catalog/iceberg.properties", {**common, **by_glue})
        rest = {"uri": f"{glue_url}/iceberg", "security": "OAUTH2", "oauth2.credential": f"{KEY_ID}:{SECRET}"}
        by_rest = {"iceberg.catalog.type": "rest", **{f"iceberg.rest-catalog.{key}": it for key, it in rest.items()}}
        write_properties(folder / "etc/catalog/rest.properties", {**common, **by_rest})
    node = {"environment": "test", "id": "one", "bind-ip": "127.0.0.1", "internal-address": "127.0.0.1"}
    write_properties(
        folder / "etc/config.properties",
        {
            **{f"node.{key}": value for key, value in node.items()},
            "http-server.http.port": port,
            "http-server.log.enabled": "false",
            "discovery.uri": f"http://127.0.0.1:{port}",
            "web-ui.enabled": "false",
        },
    )
    options = "-Xmx8G -XX:+UseG1GC -Djdk.attach.allowAttachSelf=true -Djava.net.preferIPv4Stack=true"
    options += " -Duser.timezone=UTC -Dfile.encoding=UTF-8"
    command = ["java", *options.split(), "-Dconfig=etc/config.properties", "-cp", f"{home}/lib/*"]
    environment = {"PATH": os.environ["PATH"], "AWS_EC2_METADATA_DISABLED": "true"}
    log = folder / "log"
    with (
        log.open("w") as output,
        subprocess.Popen(
            [*command, "io.trino.server.TrinoServer"], cwd=folder, env=environment, stdout=output, stderr=output
        ) as process,
    ):
        try:
            wait_until(lambda: "SERVER STARTED" in log.read_text() or process.poll() is not None, "Trino", 300, 0.5)
            assert process.poll() is None, log.read_text()[-3000:]
            yield connect(  # type: ignore[no-untyped-call]
                host="127.0.0.1", port=port, user="test", catalog="hive", timezone="UTC", legacy_primitive_types=True
            )
        finally:
            process.kill()
