"""Redshift's dialect, and external schemas."""

import random
import re
from pathlib import Path

import psycopg
import pytest

from support.athena import CSV, Sql
from support.callers import Caller
from support.files import write
from support.redshift import Session, fails, redshift_server, spectrum_role


def script(name):
    return (Path(__file__).parent / "redshift" / name).read_text().splitlines()[1:]


@pytest.fixture
def root(tmp_path):
    (tmp_path / "lake").mkdir()
    with redshift_server(tmp_path / "server", "--lake", str(tmp_path / "lake")) as server:
        yield Caller(server)


@pytest.fixture
def athena(root, tmp_path):
    sql = Sql(root, tmp_path / "lake", "db")
    sql(f"CREATE DATABASE db LOCATION '{sql.folder}'")
    return sql


@pytest.fixture
def run(root, athena):
    session = Session.of(root)
    session("CREATE EXTERNAL SCHEMA lake FROM DATA CATALOG DATABASE 'db' IAM_ROLE 'SESSION'")
    return session


def test_a_script_gives_what_postgresql_gives(root, postgres):
    ours = Session.of(root)
    theirs = Session(psycopg.connect(postgres.new_database("TEMPLATE template0 LC_CTYPE 'C.UTF-8'")))
    theirs("SET timezone TO 'UTC'")
    outcomes = [
        (text, ours.outcome(text), theirs.outcome(text), vars(ours).pop("error", ""))
        for text in script("as_in_postgres.sql")
    ]
    assert not [it for it in outcomes if it[1] != it[2]], "\n".join(str(it) for it in outcomes if it[1] != it[2])


def test_where_redshift_differs(root):
    run, wrong = Session.of(root), []
    for text, expected in (line.split(" -> ") for line in script("own.sql")):
        found = run.outcome(text)
        if (found if isinstance(found, str) else ",".join(found)) != expected:
            wrong.append((text, found, expected, vars(run).pop("error", "")))
    assert not wrong, "\n".join(map(str, wrong))


def test_no_changed_query_is_an_internal_error(root):
    lines = [it.split(" -> ")[0] for it in script("as_in_postgres.sql") + script("own.sql")]
    run, seeded = Session.of(root), random.Random(1)
    run("SET statement_timeout TO '5s'")
    for text in lines:
        if re.match(r"CREATE TABLE (people|orders|t|n|floats) |INSERT INTO (people|t) VALUES", text):
            run.outcome(text)
    queries = [re.findall(r"'[^']*'|[\w.]+|::|[<>=|]+|\S", it) for it in lines if it.startswith("SELECT")]
    values = ["NULL", "''", "'é'", "0", "-1", "1.5", "1e308", "9223372036854775807", "true", "ARRAY[]", "ARRAY[1]"]
    values += ["getdate()", "json_parse('[1]')", "interval '1 day'", "current_date"]
    wrong, answered = [], 0
    for _ in range(300):
        tokens = [*seeded.choice(queries)]
        at = seeded.choice([at for at, it in enumerate(tokens) if it[0] in "'0123456789"] or range(len(tokens)))
        tokens[at] = seeded.choice([*values, seeded.choice(tokens)])
        found = run.outcome(text := " ".join(tokens))
        answered += isinstance(found, list)
        wrong += [(text, run.error)] if found in ("ERROR XX000", "ERROR 58000", "ERROR None") else []
    assert not wrong and answered > 75, "\n".join(map(str, wrong))


def test_literals_alone_are_answered_as_a_worker_would(root):
    run = Session.of(root)
    for items in ("1", "-7 AS n, 2147483648", "'é', '' AS \"Empty\", 007", "DISTINCT 1.5", "TOP 0 1"):
        alone, planned = (run.connection.execute(f"SELECT {items} {more}") for more in ("", "WHERE true"))
        assert (str(alone.description), alone.fetchall()) == (str(planned.description), planned.fetchall())


def test_an_error_says_where(root):
    text = "SELECT 'é';\nSELECT 'ü', absent"
    with fails("42703") as caught:
        Session.of(root)(text)
    assert int(caught.value.diag.statement_position) == text.index("absent") + 1


def test_external_tables_are_made_filled_and_listed(run, athena):
    at = f"{athena.folder}/sales"
    write(athena.folder / "sales/day=2024-01-01/f", "1,ab\n2,far too long\n")
    run(f"""CREATE EXTERNAL TABLE lake.sales (id integer, who varchar(4)) PARTITIONED BY (day date) {CSV}
        STORED AS TEXTFILE LOCATION '{at}' TABLE PROPERTIES ('numRows' = '2')""")
    for _ in range(2):
        run(f"ALTER TABLE lake.sales ADD IF NOT EXISTS PARTITION (day = '2024-01-01') LOCATION '{at}/day=2024-01-01'")
    assert run.lines("SELECT * FROM lake.sales") == ["1|ab|2024-01-01", "2|NULL|2024-01-01"]
    assert athena.lines("SELECT who FROM sales") == ["ab", "far "]
    run("INSERT INTO lake.sales SELECT 3, 'cd', '2024-01-02'::date")
    assert run("SELECT count(*) FROM awsdatacatalog.db.sales WHERE day = '2024-01-02'") == ["1"]
    assert run('SELECT DISTINCT "$size" FROM lake.sales WHERE id = 1') == ["20"]
    run(f"CREATE EXTERNAL TABLE lake.copy STORED AS PARQUET LOCATION '{at}2' AS SELECT id, who FROM lake.sales")
    assert athena.lines("SELECT * FROM copy") == ["1|ab", "2|NULL", "3|cd"]

    assert run("SELECT schemaname, eskind, databasename FROM svv_external_schemas") == ["lake|1|db"]
    assert run("SELECT databasename FROM svv_external_databases") == ["db"]
    assert run.lines("SELECT tablename, tabletype FROM svv_external_tables") == ["copy|TABLE", "sales|TABLE"]
    listed = "SELECT columnname, external_type, columnnum, part_key FROM svv_external_columns WHERE tablename = 'sales'"
    assert run(listed + " ORDER BY 3") == ["id|int|1|0", "who|varchar(4)|2|0", "day|date|3|1"]
    assert run.lines('SELECT "values" FROM svv_external_partitions') == ['["2024-01-01"]', '["2024-01-02"]']
    assert [it.split("|")[1] for it in run("SHOW SCHEMAS FROM DATABASE awsdatacatalog")] == ["db"]
    assert run("SELECT relname FROM pg_class") == run("SELECT * FROM information_schema.tables") == []

    run("CREATE TABLE names AS SELECT 1 AS id, 'one' AS name")
    assert run("SELECT name, who FROM names JOIN lake.sales USING (id)") == ["one|ab"]
    with fails("0A000", "NO SCHEMA BINDING"):
        run("CREATE VIEW v AS SELECT * FROM lake.sales")
    run("CREATE VIEW v AS SELECT id FROM lake.sales WITH NO SCHEMA BINDING")
    run("ALTER TABLE lake.sales DROP PARTITION (day = '2024-01-01')")
    assert run("SELECT * FROM v") == ["3"]
    run("DROP TABLE lake.copy")
    assert athena.column("SHOW TABLES") == ["sales"]


def test_a_transaction_refuses_what_it_could_not_undo(run, athena):
    athena("CREATE TABLE ice WITH (table_type = 'ICEBERG') AS SELECT 1 AS id")
    for text in ("INSERT INTO lake.ice VALUES (2)", "DELETE FROM lake.ice", "DROP TABLE lake.ice"):
        run("BEGIN")
        assert run("SELECT * FROM lake.ice") == ["1"]
        with fails("25001"):
            run(text)
        run("ROLLBACK")
        with fails("25001"):
            run(f"{text}; SELECT 1 / 0")
    run("INSERT INTO lake.ice VALUES (2)")
    run("UPDATE lake.ice SET id = id * 10 WHERE id = 2")
    assert athena.lines("SELECT * FROM ice") == ["1", "20"]


@pytest.mark.parametrize("stored", ["PARQUET", "TEXTFILE", "ORC", "AVRO"])
def test_external_timestamps_keep_their_microseconds(run, athena, stored):
    last = "2024-01-01 23:59:59.999999"
    query = f"SELECT '{last}'::timestamp AS t"
    run(f"CREATE EXTERNAL TABLE lake.t STORED AS {stored} LOCATION '{athena.folder}/t' AS {query}")
    run("INSERT INTO lake.t VALUES ('1969-12-31 01:02:03.000004')")
    assert run("SELECT t FROM lake.t ORDER BY 1") == ["1969-12-31 01:02:03.000004", last]
    assert run(f"SELECT count(*) FROM lake.t WHERE t = '{last}'") == ["1"]
    assert athena.lines("SELECT * FROM t") == ["1969-12-31 01:02:03.000", "2024-01-02 00:00:00.000"]


def test_a_schema_makes_its_database(run, root):
    text = f"""CREATE EXTERNAL SCHEMA IF NOT EXISTS fresh FROM DATA CATALOG DATABASE 'made' REGION 'us-east-1'
        IAM_ROLE '{spectrum_role(root)}' CREATE EXTERNAL DATABASE IF NOT EXISTS"""
    for _ in range(2):
        run(text)
    assert root.glue.get_database(Name="made")["Database"]["Name"] == "made"
    run("DROP SCHEMA fresh DROP EXTERNAL DATABASE")
    assert [it["Name"] for it in root.glue.get_databases()["DatabaseList"]] == ["db"]


def test_text_keys_still_choose_partitions(run, athena):
    for key, text in [("a", "1\n"), ("b", "2\n")]:
        write(athena.folder / f"t/{key}/f", text)
    athena(f"""CREATE EXTERNAL TABLE t (n int) PARTITIONED BY (k string) {CSV}
        TBLPROPERTIES ('projection.enabled' = 'true', 'projection.k.type' = 'injected',
        'storage.location.template' = '{athena.folder}/t/${{k}}')""")
    assert run("SELECT * FROM lake.t WHERE k = 'b'") == ["2|b"]
    assert run.lines("SELECT n FROM lake.t WHERE k IN ('a', 'b ')") == ["1", "2"]


def test_nested_data_is_super(run, athena):
    athena("""CREATE TABLE nested AS SELECT 1 AS id, ARRAY[CAST(ROW('a', 2) AS row(s varchar, n int))] AS items,
        map(ARRAY['k'], ARRAY[1.5e0]) AS pairs""")
    assert run("SELECT * FROM lake.nested") == ['1|[{"s":"a","n":2}]|{"k":1.5}']
    assert run("SELECT t.id, item.s, item.n FROM lake.nested t, t.items item") == ["1|a|2"]


def test_the_manual_runs(root):
    manual = (Path(__file__).parents[2] / "docs/redshift.md").read_text()
    run = Session.of(root)
    root.user("ana")
    root.s3.create_bucket(Bucket="lake")
    Sql(root, database="cleansed")("CREATE DATABASE cleansed LOCATION 's3://lake/cleansed'")
    Sql(root, database="cleansed")("CREATE TABLE orders AS SELECT 'tea' AS product, 3 AS quantity")
    spectrum = spectrum_role(root)
    root.iam.put_role_policy(
        RoleName="spectrum", PolicyName="files", PolicyDocument=re.findall(r"```json\n(.*?)```", manual, re.S)[1]
    )
    statements = [it for block in re.findall(r"```sql\n(.*?)```", manual, re.S) for it in block.split(";\n") if it]
    assert spectrum in manual and len(statements) > 5
    for text in statements:
        run(text)
