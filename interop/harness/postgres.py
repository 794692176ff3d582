"""A PostgreSQL cluster of our own. As a program, it runs a command with LAKEBINDER_TEST_POSTGRES set."""

import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path
from typing import Self

from harness.process import free_port

# A linguistic collation, which orders text unlike its bytes, so that relying on it shows.
LINGUISTIC = "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US-u-ka-shifted'"


class Postgres:
    def __init__(self, **settings: str) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="lakebinder-postgres-"))
        self.data = self.folder / "data"
        self.port = free_port()
        self.settings = {
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "port": str(self.port),
            **settings,
        }
        self.own(self.folder)
        self.run("initdb", "--username=lake", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        if (self.data / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        options = " ".join(f"-c {name}='{value}'" for name, value in self.settings.items())
        self.run("pg_ctl", "--wait", "--timeout=600", f"--log={self.folder / 'log'}", f"--options={options}", "start")

    def stop(self, mode: str = "immediate") -> None:
        """The immediate mode is a crash: the next start replays the log."""
        self.run("pg_ctl", "--wait", "--timeout=600", f"--mode={mode}", "stop")

    @property
    def pid(self) -> int:
        return int((self.data / "postmaster.pid").read_text().splitlines()[0])

    def url(self, database: str = "postgres") -> str:
        return f"postgres://lake@127.0.0.1:{self.port}/{database}"

    def new_database(self, options: str = LINGUISTIC) -> str:
        """Returns its URL."""
        name = f"catalog_{uuid.uuid4().hex}"
        sql(self.url(), f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def own(self, path: Path) -> None:
        if os.geteuid() == 0:
            shutil.chown(path, "postgres")

    def run(self, program: str, *arguments: str) -> None:
        # PostgreSQL refuses to run as root.
        user = "postgres" if os.geteuid() == 0 else None
        command = [program, f"--pgdata={self.data}", *arguments]
        subprocess.run(command, user=user, cwd=self.folder, stdout=subprocess.DEVNULL, check=True)


def sql(url: str, statement: str) -> str:
    command = ["psql", "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--command", statement, url]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


if __name__ == "__main__":
    with Postgres(max_connections="200") as postgres:
        status = subprocess.call(sys.argv[1:], env={**os.environ, "LAKEBINDER_TEST_POSTGRES": postgres.url()})
    sys.exit(status)
