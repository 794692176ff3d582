"""lakebinder on each of its stores."""

import contextlib
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness.postgres import Postgres, sql
from harness.server import Server

STORES = ["SQLite", "PostgreSQL"]


def tuned_postgres() -> Postgres:
    """One cluster, with these settings, serves lakebinder, Hive Metastore and pgbench."""
    return Postgres(shared_buffers="512MB", max_wal_size="4GB")


class Deployment:
    def __init__(self, server: Server, database: str | None) -> None:
        self.server, self.database = server, database

    def settle(self) -> None:
        settle(self.database)

    def bytes_without_audit(self) -> int:
        if self.database:
            audit = "pg_total_relation_size('changes') + pg_total_relation_size('audit_index')"
            return int(sql(self.database, f"SELECT pg_database_size(current_database()) - ({audit})"))
        with contextlib.closing(sqlite3.connect(self.server.data / "catalog.sqlite")) as store:
            names = "'changes', 'changes_by_time', 'audit_index'"
            audit = f"SELECT sum(pgsize) FROM dbstat WHERE name IN ({names}) AND aggregate = TRUE"
            return int(
                store.execute(
                    f"SELECT page_count * page_size - ({audit}) FROM pragma_page_count, pragma_page_size"
                ).fetchone()[0]
            )


def settle(database: str | None) -> None:
    """Finishes the work that loading leaves behind, so that it does not run during a timing."""
    if database:
        sql(database, "VACUUM ANALYZE")
        sql(database, "CHECKPOINT")
    os.sync()


@contextlib.contextmanager
def deployment(store: str, postgres: Postgres, *flags: str, **environment: str) -> Iterator[Deployment]:
    """A new server with its default settings, its request log included."""
    database = postgres.new_database(options="") if store == "PostgreSQL" else None
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder), *flags, store=database)
        server.environment |= environment
        with server:
            yield Deployment(server, database)
    if database:
        sql(postgres.url(), f"DROP DATABASE {database.rpartition('/')[2]} WITH (FORCE)")
