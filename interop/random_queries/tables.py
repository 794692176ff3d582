"""The tables that generated queries read. They are full of NULLs and duplicates."""

import re

Value = int | float | str | bool | None

COLUMNS = {"a": "integer", "b": "integer", "c": "bigint", "x": "double", "s": "varchar", "p": "boolean"}
TABLES: dict[str, list[tuple[Value, ...]]] = {
    "t0": [],
    "t1": [
        (1, 1, 2, 0.5, "a", True),
        (2, None, 0, None, "b", None),
        (None, 3, None, 2.0, None, False),
        (1, 1, 2, 0.5, "a", True),
        (3, 2, 1, -1.5, "", False),
        (None, None, None, None, None, None),
        (0, 2, 3, 1.0, "ab", True),
        (2, -1, None, 2.0, "b", True),
    ],
    "t2": [
        (2, 2, None, 1.0, "a", False),
        (1, None, 1, 0.0, None, True),
        (4, 0, 1, None, "c", None),
        (2, 2, None, 1.0, "a", False),
        (1, 3, 4, 0.5, "b", None),
        (0, None, 2, 3.0, "a", True),
    ],
    "t3": [
        (None, 1, 3, None, "b", True),
        (3, 1, None, None, "b", False),
        (None, 2, 0, None, None, True),
        (1, 4, 3, None, "ab", None),
    ],
}


def literal(value: Value, kind: str) -> str:
    match value:
        case None:
            return f"CAST(NULL AS {kind})"
        case str():
            return f"'{value}'"
        case float():
            return f"{value}e0"
    return f"CAST({value} AS bigint)" if kind == "bigint" else str(value).lower()


def self_contained(query: str) -> str:
    """With the tables and columns that the query reads written out before it."""
    names = [name for name in COLUMNS if re.search(rf"\.{name}\b", query)] or ["a"]

    def rows(table: str) -> str:
        named = [dict(zip(COLUMNS, row, strict=True)) for row in TABLES[table] or TABLES["t1"][:1]]
        listed = ", ".join(f"({', '.join(literal(row[it], COLUMNS[it]) for it in names)})" for row in named)
        return f"VALUES {listed}{'' if TABLES[table] else ' LIMIT 0'}"

    tables = [f"{it} ({', '.join(names)}) AS ({rows(it)})" for it in TABLES if f" {it} " in query]
    return f"WITH {', '.join(tables)} {query}" if tables else query
