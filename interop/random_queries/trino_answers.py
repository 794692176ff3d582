"""Trino's answers to generated queries. They are kept on disk, since Trino takes far longer than we do."""

import contextlib
import dbm.dumb
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trino.exceptions import TrinoQueryError

from harness.trino import trino
from random_queries.queries import Query
from random_queries.tables import self_contained

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lakebinder" / "trino-answers"
QUERIES_IN_STATEMENT = 10
SETTINGS = ["task_concurrency = 1", "distributed_sort = false", "join_reordering_strategy = 'NONE'"]


class Trino(contextlib.ExitStack):
    """It is started only once an answer is missing."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.connection: Any = None
        self.known = self.enter_context(dbm.dumb.open(CACHE))  # noqa: SIM115

    def answers(self, queries: Sequence[Query]) -> list[list[str] | None]:
        """The rows of each, in any order. `None` where Trino fails, as it does for many correlated subqueries."""
        missing = [it for it in queries if self_contained(it.text) not in self.known]
        plain = [it for it in missing if not it.is_correlated]
        for start in range(0, len(plain), QUERIES_IN_STATEMENT):
            self.ask(plain[start : start + QUERIES_IN_STATEMENT])
        for query in missing:
            if query.is_correlated:
                self.ask([query])
        return [json.loads(self.known[self_contained(it.text)]) for it in queries]

    def ask(self, queries: Sequence[Query]) -> None:
        if not self.connection:
            # No query reads a table, so nothing calls this Glue.
            self.connection = self.enter_context(trino(self.folder, "http://127.0.0.1:9"))
            for setting in SETTINGS:
                self.connection.cursor().execute(f"SET SESSION {setting}").fetchall()
        statement = " UNION ALL ".join(numbered(number, query) for number, query in enumerate(queries))
        try:
            rows = self.connection.cursor().execute(statement).fetchall()
        except TrinoQueryError:
            if len(queries) == 1:
                self.known[self_contained(queries[0].text)] = json.dumps(None)
            else:
                self.ask(queries[: len(queries) // 2])
                self.ask(queries[len(queries) // 2 :])
            return
        for number, query in enumerate(queries):
            self.known[self_contained(query.text)] = json.dumps([line for own, line in rows if own == number])


def numbered(number: int, query: Query) -> str:
    columns = [f"o{at}" for at in range(len(query.kinds))]
    line = f"format('{'|'.join('%s' for _ in columns)}', {', '.join(columns)})"
    return f"SELECT {number}, {line} FROM ({self_contained(query.text)})"
