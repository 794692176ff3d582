"""Unmodified PostgreSQL and Redshift clients."""

import asyncio
import datetime as dt
import json
import os
import signal
import subprocess
import uuid
from decimal import Decimal
from pathlib import Path

import asyncpg
import pandas as pd
import psycopg
import psycopg2
import pytest
import redshift_connector
import sqlalchemy as sa

from harness.process import wait_until
from support.athena import Sql
from support.callers import Caller
from support.dbt import dbt_runner
from support.redshift import ENDLESS_QUERY, Session, connect, login, redshift_server

VALUES = {
    "boolean": [True, False],
    "smallint": [-32768, 7],
    "integer": [2**31 - 1, 0],
    "bigint": [-(2**63), 2**40],
    "real": [0.5, -2.0],
    "double precision": [1 / 3, 1e300, float("inf")],
    "numeric(38,10)": [Decimal("-12345678901234567890.0123456789"), Decimal("0.0001"), Decimal(0), Decimal(10**8)],
    "numeric(5,3)": [Decimal("12.5"), Decimal("-0.001")],
    "varchar(20)": ["", "é'\\\"; --", "$1 %s"],
    "date": [dt.date(1969, 12, 31), dt.date(2024, 2, 29)],
    "time": [dt.time(23, 59, 59, 999999)],
    "timestamp": [dt.datetime(1900, 1, 1, 1, 2, 3, 400)],
    "timestamptz": [dt.datetime(2024, 6, 1, 12, tzinfo=dt.timezone(dt.timedelta(hours=2)))],
    "varbyte": [b"\0\xff\\x"],
}
ROWS = [tuple(it[at] if at < len(it) else None for it in VALUES.values()) for at in range(5)]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    with redshift_server(tmp_path_factory.mktemp("redshift")) as server:
        root = Caller(server)
        root.s3.create_bucket(Bucket="lake")
        Sql(root, database="db")("CREATE DATABASE db LOCATION 's3://lake/db'")
        Sql(root, database="db")("CREATE TABLE sales AS SELECT * FROM (VALUES (1, 'tea'), (2, 'jam')) t(id, product)")
        run = Session.of(root)
        run("CREATE EXTERNAL SCHEMA lake FROM DATA CATALOG DATABASE 'db' IAM_ROLE 'SESSION'")
        run("""CREATE SCHEMA shop;
            CREATE TABLE shop.people (id integer NOT NULL PRIMARY KEY, name varchar(20) DEFAULT 'x', paid numeric(8,2));
            CREATE TABLE shop.visits (person integer REFERENCES shop.people (id), day date, UNIQUE (person, day));
            CREATE VIEW shop.names AS SELECT name FROM shop.people;
            COMMENT ON TABLE shop.people IS 'Who we know'; INSERT INTO shop.people VALUES (1, 'Ann', 2.5)""")
        yield root


@pytest.fixture
def typed(root):
    """An empty table with a column of each type."""
    name = f"t{uuid.uuid4().hex}"
    Session.of(root)(f"CREATE TABLE {name} (n int, {', '.join(f'c{n} {it}' for n, it in enumerate(VALUES))})")
    return name


def numbered(rows):
    return [(n, *row) for n, row in enumerate(rows)]


def psql_command(root, *commands):
    names = {"host": "PGHOST", "port": "PGPORT", "user": "PGUSER", "password": "PGPASSWORD"}
    environment = {names[key]: str(value) for key, value in login(root).items()} | {"PATH": os.environ["PATH"]}
    flags = [flag for it in commands for flag in ("-c", it)]
    return {"args": ["psql", "-XAt", "-d", "dev", *flags], "env": environment, "text": True}


def psql(root, *commands):
    done = subprocess.run(**psql_command(root, *commands), capture_output=True)
    assert done.stderr == "", commands
    return done.stdout.splitlines()


def test_psql_describes(root):
    assert {"lake|root", "public|root", "shop|root"} <= set(psql(root, r"\dn"))
    assert psql(root, r"\dt shop.*") == ["shop|people|table|root", "shop|visits|table|root"]
    assert psql(root, r"\dv shop.*") == ["shop|names|view|root"]
    assert "shop|names|view|root" in psql(root, "SET search_path TO shop", r"\d")
    described = "\n".join(psql(root, r"\pset tuples_only off", r"\d shop.people", r"\d+ shop.names", r"\d shop.visits"))
    for part in ("id|integer||not null|", "name|character varying(20)|||'x'", "PRIMARY KEY", "SELECT name FROM"):
        assert part in described
    assert "FOREIGN KEY (person) REFERENCES shop.people(id)" in described
    assert psql(root, r"\l")[1].startswith("dev|root|UTF8")
    assert psql(root, r"\du")[0].startswith("root|Superuser")


def test_ctrl_c_cancels_in_psql(root):
    watch = Session.of(root)
    with subprocess.Popen(**psql_command(root, ENDLESS_QUERY), stderr=subprocess.PIPE) as running:
        wait_until(lambda: watch("SELECT count(*) FROM pg_stat_activity WHERE state = 'active'") == ["2"], "the query")
        running.send_signal(signal.SIGINT)
        assert "canceling statement due to user request" in running.stderr.read()


@pytest.mark.parametrize("form", ["t", "b"])
def test_psycopg_round_trips_every_type(root, typed, form):
    with connect(root) as connection:
        cursor = connection.cursor(binary=form == "b")
        cursor.executemany(f"INSERT INTO {typed} VALUES ({f'%{form}, ' * len(VALUES)} %s)", numbered(ROWS))
        assert cursor.execute(f"SELECT * FROM {typed} ORDER BY n").fetchall() == numbered(ROWS)
        for _ in range(7):
            assert cursor.execute(f"SELECT n FROM {typed} WHERE n = ANY (%{form})", [[1, 9]]).fetchall() == [(1,)]
        given = [dt.timedelta(days=2, seconds=5), ["a", None, 'b"\\'], Decimal("1.50"), Decimal("1E+5"), []]
        assert cursor.execute(f"SELECT %{form}, %{form}::text[], %{form}, %{form}, %s::int[]", given).fetchall() == [
            tuple(given)
        ]
        with connection.cursor("named") as named:
            assert [it for (it,) in named.execute("SELECT * FROM generate_series(1, %s)", [250])] == [*range(1, 251)]
        connection.rollback()
        assert connection.execute(f"SELECT count(*) FROM {typed}").fetchone() == (0,)


def test_psycopg2(root, typed):
    connection = psycopg2.connect(dbname="dev", **login(root))
    with connection, connection.cursor() as cursor:
        cursor.executemany(f"INSERT INTO {typed} VALUES ({', '.join(['%s'] * (len(VALUES) + 1))})", numbered(ROWS))
    with connection, connection.cursor("named") as cursor:
        cursor.execute(f"SELECT * FROM {typed} ORDER BY n")
        assert [(*row[:-1], row[-1] and bytes(row[-1])) for row in cursor] == numbered(ROWS)
    connection.close()


def test_asyncpg(root, typed):
    async def work():
        connection = await asyncpg.connect(database="dev", **login(root))
        marks = ", ".join(f"${n + 1}" for n in range(len(VALUES) + 1))
        await connection.executemany(f"INSERT INTO {typed} VALUES ({marks})", numbered(ROWS))
        assert [*map(tuple, await connection.fetch(f"SELECT * FROM {typed} ORDER BY n"))] == numbered(ROWS)
        statement = await connection.prepare("SELECT product FROM lake.sales WHERE id = $1 AND product <> $2 LIMIT $3")
        assert [await statement.fetchval(n, "x", 1) for n in (1, 2, 3)] == ["tea", "jam", None]
        assert await connection.fetchval("SELECT count(*) FROM lake.sales WHERE id = ANY($1::int[])", [2, 5]) == 1
        async with connection.transaction():
            assert sum([row[0] async for row in connection.cursor("SELECT * FROM generate_series(1, 200)")]) == 20100
        with pytest.raises(TimeoutError):
            await connection.fetch(ENDLESS_QUERY, timeout=0.3)
        await connection.execute(f"ALTER TABLE {typed} ADD COLUMN more int")
        assert len(await connection.fetchrow(f"SELECT * FROM {typed} ORDER BY n")) == len(VALUES) + 2
        await connection.close()
        async with asyncpg.create_pool(database="dev", min_size=1, max_size=1, **login(root)) as pool:
            assert [await pool.fetchval("SELECT $1::int", n) for n in (1, 2)] == [1, 2]

    asyncio.run(work())


def test_jdbc(root, typed):
    who = login(root)
    url = f"jdbc:postgresql://127.0.0.1:{who['port']}/dev"
    program = Path(__file__).parent / "redshift/Client.java"
    command = ["java", "-cp", os.environ["JDBC_JAR"], program, url, who["user"], who["password"], typed]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [
        "dev",
        "shop",
        "people TABLE Who we know, visits TABLE null, names VIEW null",
        "id int4 10 NO, name varchar 20 YES, paid numeric 8 YES",
        "id 1 people_pkey",
        "people id person",
        "person, day",
        "true",
        *(f"{n} {n}.250 2024-02-29 2024-02-29 01:02:03.0 é{n}" for n in range(8)),
        "500500",
        "22012",
    ]


@pytest.mark.parametrize("dialect", ["postgresql+psycopg", "postgresql+psycopg2"])
def test_sqlalchemy_reflects_and_pandas_reads_and_writes(root, dialect):
    who = login(root)
    url = sa.URL.create(dialect, who["user"], who["password"], who["host"], who["port"], "dev")
    engine = sa.create_engine(url)
    inspector = sa.inspect(engine)
    assert {"public", "shop", "lake"} <= set(inspector.get_schema_names())
    assert sorted(inspector.get_table_names("shop")) == ["people", "visits"]
    assert inspector.get_view_names("shop") == ["names"]
    visits = sa.Table("visits", metadata := sa.MetaData(), schema="shop", autoload_with=engine)
    people = metadata.tables["shop.people"]
    described = [(it.name, str(it.type), it.nullable, it.primary_key) for it in people.columns]
    assert described == [
        ("id", "INTEGER", False, True),
        ("name", "VARCHAR(20)", True, False),
        ("paid", "NUMERIC(8, 2)", True, False),
    ]
    assert visits.c.person.references(people.c.id)
    assert pd.read_sql_table("people", engine, schema="shop").values.tolist() == [[1, "Ann", 2.5]]
    frame = pd.DataFrame({"n": [1, 2], "s": ["a\\b", "é'"], "x": [0.5, None], "at": pd.to_datetime(["2024-01-02"] * 2)})
    for _ in range(2):
        frame.to_sql("frame", engine, index=False, if_exists="replace")
    pd.testing.assert_frame_equal(pd.read_sql("SELECT * FROM frame ORDER BY n", engine), frame, check_dtype=False)
    assert pd.read_sql("SELECT * FROM lake.sales ORDER BY id", engine)["product"].tolist() == ["tea", "jam"]
    engine.dispose()


def test_redshift_connector(root, typed):
    with redshift_connector.connect(database="dev", ssl=False, **login(root)) as connection:
        cursor, rows = connection.cursor(), [row[:-1] for row in numbered(ROWS)]
        names = ", ".join(["n", *(f"c{n}" for n in range(len(VALUES) - 1))])
        cursor.executemany(f"INSERT INTO {typed} ({names}) VALUES ({', '.join(['%s'] * len(VALUES))})", rows)
        connection.commit()
        assert [*map(tuple, cursor.execute(f"SELECT {names} FROM {typed} ORDER BY n").fetchall())] == rows
        assert cursor.execute(
            "SELECT product FROM lake.sales WHERE id = %s", [2]
        ).fetch_dataframe().values.tolist() == [["jam"]]
        span = dt.timedelta(days=2, seconds=3)
        assert cursor.execute("SELECT interval '1 day' + %s", [span]).fetchone() == [span + dt.timedelta(days=1)]
        assert [it[0] for it in cursor.get_schemas(schema_pattern="sh%")] == ["shop"]
        for schema, table, columns in [
            ("shop", "people", ["id", "name", "paid"]),
            ("lake", "sales", ["id", "product"]),
        ]:
            assert table in [it[2] for it in cursor.get_tables(schema_pattern=schema)]
            found = cursor.get_columns(schema_pattern=schema, tablename_pattern=table)
            assert [it[3] for it in sorted(found, key=lambda it: it[16])] == columns
        assert {"people", "sales"} <= {it[2] for it in cursor.get_tables()}
        assert [it[3] for it in cursor.get_primary_keys(schema="shop", table="people")] == ["id"]


def test_dbt_builds_twice(root, tmp_path):
    output = {"type": "redshift", "dbname": "dev", "schema": "marts", "sslmode": "disable", "threads": 2, **login(root)}
    files = {
        "seeds/prices.csv": "product,price\ntea,2.5\njam,4\n",
        "models/sold.sql": "{{ config(materialized='table', sort='id') }} SELECT * FROM lake.sales",
        "models/priced.sql": "SELECT id, price FROM {{ ref('sold') }} JOIN {{ ref('prices') }} USING (product)",
        "models/late.sql": "{{ config(bind=False) }} SELECT count(*) AS n FROM lake.sales",
        "models/kept.sql": "{{ config(materialized='incremental', unique_key='id') }}SELECT * FROM {{ ref('priced') }}",
        "models/schema.yml": json.dumps(
            {"models": [{"name": "kept", "columns": [{"name": "id", "data_tests": ["unique"]}]}]}
        ),
    }
    dbt, run = dbt_runner(tmp_path, files, output, root.server.client_environment()), Session.of(root)
    for _ in range(2):
        dbt("build")
        assert run.lines("SELECT * FROM marts.priced") == run.lines("SELECT * FROM marts.kept") == ["1|2.5", "2|4"]
        assert run("SELECT * FROM marts.late") == ["2"]
    tables = run.lines("SELECT table_name FROM information_schema.tables WHERE table_schema = 'marts'")
    assert tables == ["kept", "late", "priced", "prices", "sold"]


def test_a_wrong_database_is_named(root):
    with pytest.raises(psycopg.OperationalError, match='database "prod" does not exist'):
        connect(root, dbname="prod")
