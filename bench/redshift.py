"""The PostgreSQL port: TPC-H and `SELECT 1` beside Athena's API, and a large result beside PostgreSQL."""

import re
from decimal import Decimal
from typing import Any

import psycopg

from harness.postgres import Postgres
from harness.process import free_port
from harness.server import KEY_ID, SECRET
from queries import Engine, milliseconds, through, tpch_queries, tpch_server
from timing import figure, print_table

TABLES = r"(?<![\w.'%])(customer|lineitem|nation|orders|part|partsupp|region|supplier)\b(?![.%'])"
COLUMNS = "l_orderkey bigint, l_quantity numeric(15,2), l_shipdate date, l_comment varchar(44)"


def reader(connection: psycopg.Connection[Any], **options: Any) -> Engine:
    return lambda text: connection.execute(text, **options).fetchall()


def in_schema(text: str) -> str:
    """External tables are on no search path."""
    text = re.sub(r"(?i)decimal '(.*?)'", r"\1", text)
    return re.sub(r"(?is)\bfrom\b.*?(?=\bwhere\b|[()])", lambda it: re.sub(TABLES, r"tpch.\1", it[0]), text)


def is_same(ours: Any, athenas: str) -> bool:
    """A quotient has more digits in Redshift."""
    if isinstance(ours, Decimal):
        return abs(ours - Decimal(athenas)) <= Decimal("0.01")
    return str(ours) == athenas


def compare(title: str, names: list[str], cases: dict[str, list[float]]) -> None:
    rows = [[name, figure(own), figure(other), f"**{own / other:.2f}×**"] for name, (own, other) in cases.items()]
    print_table(title, [["", *names, "Ratio"], *rows])


def beside_athena(connection: psycopg.Connection[Any], athena: Engine) -> None:
    texts, ours = {text: in_schema(text) for text in tpch_queries()}, reader(connection)
    for number, (text, own) in enumerate(texts.items(), 1):
        # Query 11 has ties in its order.
        found, expected = (
            sorted(it, key=lambda row: str(row[0])) if number == 11 else it for it in (ours(own), athena(text))
        )
        pairs = zip(found, expected, strict=True)
        assert found and all(is_same(*cells) for rows in pairs for cells in zip(*rows, strict=True)), number
    times = milliseconds([lambda text: ours(texts[text]), athena], [*texts], 7, is_warm=True)
    cases = {f"Query {at + 1}": [it[at] for it in times] for at in range(len(texts))}
    cases["TPC-H"] = [sum(it) for it in times]
    for text in ("SELECT 1", "SELECT 1 + 1"):
        cases[f"`{text}`"] = [it[0] for it in milliseconds([reader(connection, prepare=True), athena], [text], 500)]
    compare("Beside Athena's API, ms", ["PostgreSQL port", "Athena's API"], cases)


def beside_postgres(ours: psycopg.Connection[Any], theirs: psycopg.Connection[Any], count: int) -> None:
    names = ", ".join(it.split()[0] for it in COLUMNS.split(", "))
    for connection in (ours, theirs):
        connection.execute(f"CREATE TABLE items ({COLUMNS})")
    ours.execute(f"INSERT INTO items SELECT {names} FROM tpch.lineitem LIMIT {count}")
    rows = ours.execute("SELECT * FROM items").fetchall()
    with theirs.cursor().copy("COPY items FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)
    theirs.execute("VACUUM ANALYZE items")
    assert len(rows) == count and sorted(rows) == sorted(reader(theirs, binary=True)("SELECT * FROM items"))
    del rows
    engines: dict[str, list[Engine]] = {
        "Received": [ours.execute, theirs.execute],
        "As Python values, from text": [reader(it) for it in (ours, theirs)],
        "As Python values, from binary": [reader(it, binary=True) for it in (ours, theirs)],
    }
    cases = {name: [it[0] for it in milliseconds(both, ["SELECT * FROM items"], 7)] for name, both in engines.items()}
    compare(f"{count:,} rows to psycopg, ms", ["lakebinder", "PostgreSQL"], cases)


def run(postgres: Postgres, divisor: int) -> None:
    port = free_port()
    with (
        tpch_server(postgres, divisor, "--pg-listen", f"127.0.0.1:{port}") as (server, _),
        psycopg.connect(
            host="127.0.0.1", port=port, user=KEY_ID, password=SECRET, dbname="dev", autocommit=True
        ) as ours,
        psycopg.connect(postgres.new_database(), autocommit=True) as theirs,
    ):
        ours.execute("CREATE EXTERNAL SCHEMA tpch FROM DATA CATALOG DATABASE 'tpch' IAM_ROLE 'SESSION'")
        beside_athena(ours, through(server.client("athena"), "tpch"))
        beside_postgres(ours, theirs, 1_000_000 // divisor)
