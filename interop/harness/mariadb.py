"""A MariaDB server of our own."""

import getpass
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from harness.process import free_port, wait_until


class MariaDb:
    def __init__(self, socket: str) -> None:
        self.socket, self.port = socket, free_port()

    def sql(self, statements: str, check: bool = True) -> bool:
        command = ["mariadb", "--no-defaults", f"--socket={self.socket}", "--user=root", "--execute", statements]
        return subprocess.run(command, check=check, stderr=None if check else subprocess.DEVNULL).returncode == 0


@contextmanager
def mariadb() -> Iterator[MariaDb]:
    with tempfile.TemporaryDirectory(prefix="lakebinder-mariadb-") as folder:
        server = MariaDb(f"{folder}/socket")
        common = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
        install = ["mariadb-install-db", *common, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
        command = [
            "mariadbd",
            *common,
            f"--socket={server.socket}",
            "--bind-address=127.0.0.1",
            f"--port={server.port}",
        ]
        with subprocess.Popen([*command, "--skip-name-resolve", f"--log-error={folder}/log"]) as process:
            try:
                wait_until(lambda: server.sql("DO 1", check=False), "MariaDB")
                yield server
            finally:
                process.kill()
