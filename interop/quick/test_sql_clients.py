"""PyAthena, awswrangler and dbt on MinIO and through the S3 endpoint, and `lakebinder sql`."""

import datetime
import decimal
import json
import os
import pty
import select
import subprocess
import uuid

import awswrangler as wr
import boto3
import pandas as pd
import pyathena
import pytest
import sqlalchemy
from pyathena.pandas.cursor import PandasCursor

from harness.server import REGION, Server, client
from support.athena import QUERY, Sql
from support.callers import Caller
from support.dbt import dbt_project
from support.files import write
from support.s3 import ALL_OF_S3, S3_KEYS

STAGING = "s3://lake/results/"
ORDERS = """SELECT * FROM (VALUES
    (1, 'a "b", c', DECIMAL '1.50', 0.5, true, DATE '2024-01-02', TIMESTAMP '2024-01-02 03:04:05.678'),
    (2, NULL, NULL, NULL, NULL, NULL, NULL)) v(id, note, price, share, paid, day, at)"""
NAMES = ["id", "note", "price", "share", "paid", "day", "at"]
AT = datetime.datetime(2024, 1, 2, 3, 4, 5, 678000)
FIRST = (1, 'a "b", c', decimal.Decimal("1.50"), 0.5, True, AT.date(), AT)


@pytest.fixture(scope="module", params=["MinIO", "S3 endpoint", "S3 endpoint, as a role"])
def deployment(request, tmp_path_factory):
    """On the S3 endpoint, the clients have only what `lakebinder env` prints, or a role's keys in place of root's."""
    s3_url = request.getfixturevalue("s3_url") if request.param == "MinIO" else None
    server = Server(tmp_path_factory.mktemp("s3"), *["--lake", "s3://lake", "--s3-endpoint", s3_url] * bool(s3_url))
    server.environment |= S3_KEYS
    with server, pytest.MonkeyPatch.context() as patch:
        caller = Caller(server)
        client("s3", s3_url or server.url).create_bucket(Bucket="lake")
        printed = caller.command("env", "--json", "--data-dir", server.data, **server.environment).stdout
        variables = json.loads(printed) | ({"AWS_ENDPOINT_URL_S3": s3_url} if s3_url else {})
        if "role" in request.param:
            caller = caller.role("analyst", QUERY, ALL_OF_S3)
            variables |= zip(
                ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"), caller.key, strict=True
            )
        for name, value in variables.items():
            patch.setenv(name, value)
        yield caller


@pytest.fixture
def shop(deployment):
    sql = Sql(deployment, f"s3://lake/{uuid.uuid4().hex}")
    sql(f"CREATE TABLE orders AS {ORDERS}")
    return sql


def check_frame(frame):
    assert list(frame.columns) == NAMES
    first, second = (row for _, row in frame.sort_values("id").iterrows())
    assert (*first[:5], pd.Timestamp(first["day"]).date(), first["at"]) == FIRST and second[1:].isna().all()


def test_pyathena(shop):
    connection = pyathena.connect(s3_staging_dir=STAGING, schema_name=shop.database)
    cursor = connection.cursor()
    assert cursor.execute("SELECT * FROM orders ORDER BY id").fetchall() == [FIRST, (2, *[None] * 6)]
    assert cursor.execute("SELECT id FROM orders WHERE at = %(at)s", {"at": AT}).fetchall() == [(1,)]
    first = cursor.execute("SELECT 5").query_id
    assert cursor.execute("SELECT 5", cache_size=10).query_id == first
    assert cursor.execute("SHOW TABLES").fetchall() == [("orders",)]
    assert cursor.execute("INSERT INTO orders SELECT * FROM orders WHERE false").rowcount == 0
    with pytest.raises(pyathena.OperationalError, match="COLUMN_NOT_FOUND"):
        cursor.execute("SELECT absent FROM orders")
    for unload in (False, True):
        check_frame(connection.cursor(PandasCursor, unload=unload).execute("SELECT * FROM orders").as_pandas())


def test_sqlalchemy_reflects(shop):
    shop("CREATE VIEW paid AS SELECT id FROM orders WHERE paid")
    settings = {"s3_staging_dir": STAGING, "endpoint_url": shop.caller.server.url}
    url = sqlalchemy.URL.create(
        "awsathena+rest", host=f"athena.{REGION}.amazonaws.com", database=shop.database, query=settings
    )
    engine = sqlalchemy.create_engine(url)
    inspector = sqlalchemy.inspect(engine)
    assert shop.database in inspector.get_schema_names()
    assert (inspector.get_table_names(), inspector.get_view_names()) == (["orders"], ["paid"])
    assert "WHERE paid" in inspector.get_view_definition("paid") and not inspector.has_table("absent")
    orders = sqlalchemy.Table("orders", sqlalchemy.MetaData(), autoload_with=engine)
    assert [it.name for it in orders.c] == NAMES and str(orders.c.price.type) == "DECIMAL(3, 2)"
    with engine.connect() as connection:
        assert connection.execute(orders.select().where(orders.c.id < 2).limit(5)).fetchall() == [FIRST]


@pytest.mark.parametrize("way", ["ctas", "unload", "plain"])
def test_awswrangler(shop, way):
    options = {"database": shop.database, "boto3_session": boto3.Session(), "athena_query_wait_polling_delay": 0.05}
    options |= {"ctas_approach": way == "ctas", "unload_approach": way == "unload"}
    for turn in "ab":
        check_frame(wr.athena.read_sql_query("SELECT * FROM orders", s3_output=f"{STAGING}{way}/{turn}/", **options))
    later = wr.athena.read_sql_query(
        "SELECT id FROM orders WHERE id > ?",
        params=["1"],
        paramstyle="qmark",
        s3_output=f"{STAGING}{way}/2/",
        **options,
    )
    assert list(later["id"]) == [2] and shop.column("SHOW TABLES") == ["orders"]


def test_awswrangler_writes(shop):
    frame, session = pd.DataFrame({"id": [1, 2], "day": ["a", "b"]}), {"boto3_session": boto3.Session()}
    dataset = {"dataset": True, "database": shop.database, "table": "written", "partition_cols": ["day"], **session}
    for mode in ("append", "overwrite", "append"):
        wr.s3.to_parquet(frame, f"{shop.folder}/written/", mode=mode, **dataset)
    assert shop.lines("SELECT * FROM written") == ["1|a", "1|a", "2|b", "2|b"]
    assert len(wr.s3.read_parquet_table("written", shop.database, **session)) == 4
    assert (
        Caller(shop.caller.server)
        .command("compact", f"{shop.database}.written")
        .stdout.startswith("Merged 4 files into 2")
    )
    wr.s3.to_parquet(frame[:1].assign(id=3), f"{shop.folder}/written/", mode="overwrite_partitions", **dataset)
    assert shop.lines("SELECT * FROM written") == ["2|b", "2|b", "3|a"]


@pytest.mark.parametrize("deployment", ["S3 endpoint", "S3 endpoint, as a role"], indirect=True)
def test_the_cli_syncs(shop, tmp_path):
    files = {"a b/ä.csv": b"id\n1\n", "empty": b"", "large": os.urandom(9 << 20)}
    for name, content in files.items():
        write(tmp_path / "up" / name, content)

    def sync(*arguments):
        return subprocess.check_output(["aws", "s3", "sync", "--no-progress", *arguments], text=True).splitlines()

    there, copy = f"{shop.folder}/synced", f"{shop.folder}/copy"
    assert len(sync(tmp_path / "up", there)) == len(sync(there, copy)) == len(sync(copy, tmp_path / "down")) == 3
    assert {name: (tmp_path / "down" / name).read_bytes() for name in files} == files
    (tmp_path / "up/empty").unlink()
    assert sync("--delete", "--size-only", tmp_path / "up", there) == [f"delete: {there}/empty"]


def test_dbt_builds_views_tables_and_increments(shop, tmp_path):
    files = {
        "seeds/rates.csv": "id,rate,since\n1,0.5,2024-01-01\n",
        "models/checks.yml": json.dumps(
            {"version": 2, "models": [{"name": "recent", "columns": [{"name": "id", "data_tests": ["unique"]}]}]}
        ),
        "models/recent.sql": f"{{{{ config(materialized='view') }}}} select id, note from {shop.database}.orders",
        "models/totals.sql": "{{ config(materialized='table') }} select count(*) as n from {{ ref('recent') }}",
        "models/appended.sql": """{{ config(materialized='incremental', incremental_strategy='append') }}
            select id from {{ ref('recent') }}
            {% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}""",
        "models/frozen.sql": """{{ config(materialized='table', table_type='iceberg',
            partitioned_by=['bucket(id, 2)']) }} select id from {{ ref('recent') }}""",
        "models/growing.sql": """{{ config(materialized='incremental', table_type='iceberg',
            incremental_strategy='append') }} select id from {{ ref('recent') }}
            {% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}""",
        "models/swapped.sql": """{{ config(materialized='table', ha=true, partitioned_by=['odd'],
            s3_data_naming='schema_table_unique') }} select id, id % 2 as odd from {{ ref('recent') }}""",
        "models/overwritten.sql": """{{ config(materialized='incremental', partitioned_by=['odd']) }}
            select id, id % 2 as odd from {{ ref('recent') }} {% if is_incremental() %} where id > 2 {% endif %}""",
    }
    dbt = dbt_project(tmp_path, files, shop.caller, "s3://lake", "marts", os.environ)
    dbt("build")
    shop("INSERT INTO orders (id) VALUES (3)")
    dbt("run")
    assert shop("SELECT n FROM marts.totals") == [["3"]] and shop.lines("SELECT * FROM marts.appended") == list("123")
    assert shop.lines("SELECT * FROM marts.frozen") == shop.lines("SELECT * FROM marts.growing") == list("123")
    assert shop('SELECT count(*) FROM marts."growing$snapshots"') == [["2"]]
    assert shop.lines("SELECT * FROM marts.overwritten") == ["2|0", "3|1"]
    assert shop.lines("SELECT * FROM marts.swapped") == ["1|1", "2|0", "3|1"]
    assert shop.lines("SELECT * FROM marts.rates") == ["1|0.5|2024-01-01"]


def test_the_command_prints_tables_csv_and_json(sql):
    def command(*arguments):
        return sql.caller.command("sql", "--database", sql.database, *arguments)

    made = command("CREATE TABLE t AS SELECT * FROM (VALUES (1, 'a;b,'), (20, NULL)) v(n, s); SHOW TABLES")
    assert made.stdout == "2 rows written\nt\n"
    text = "SELECT * FROM t ORDER BY n"
    assert command(text).stdout == " n  s\n--  ----\n 1  a;b,\n20  NULL\n(2 rows)\n"
    assert command("--format", "csv", text).stdout == 'n,s\n1,"a;b,"\n20,\n'
    assert json.loads(command("--format", "json", text).stdout) == [{"n": 1, "s": "a;b,"}, {"n": 20, "s": None}]
    assert "\x1b" not in command("SELECT chr(27) || '[2J'").stdout
    failed = command("SELECT absent FROM t; DROP TABLE t")
    assert failed.returncode == 1 and "COLUMN_NOT_FOUND: line 1:8" in failed.stderr and sql("SHOW TABLES")


def test_the_shell_remembers_its_history(sql, tmp_path):
    def session(*steps):
        keyboard, terminal = pty.openpty()
        environment = {**sql.caller.server.client_environment(), "HOME": str(tmp_path), "TERM": "xterm"}
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
        with subprocess.Popen([os.environ["LAKEBINDER_BINARY"], "sql"], env=environment, **streams) as shell:
            try:
                for expected, typed in steps:
                    shown = b""
                    while not all(it.encode() in shown.partition(expected[0].encode())[2] for it in expected[1:]):
                        assert select.select([keyboard], [], [], 60)[0], shown
                        shown += os.read(keyboard, 1000)
                    os.write(keyboard, typed.encode())
                assert shell.wait(60) == 0
            finally:
                shell.kill()
                os.close(keyboard)
                os.close(terminal)

    start = ("leaves", "sql> ")
    session((start, "SELECT 1 / 0;\r"), (("DIVISION", "sql> "), "SELECT 6 * 7;\r"), (("42", "sql> "), "\x04"))
    session((start, "\x1b[A\r"), (("42", "sql> "), "exit\r"))
