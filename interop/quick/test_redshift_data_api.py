"""The Redshift Data API."""

import csv
import io
import signal

import awswrangler as wr
import boto3
import pytest

from harness.process import wait_until
from harness.server import Server
from support.callers import Caller
from support.errors import refused
from support.iam import ALLOW_ALL
from support.redshift import ENDLESS_QUERY

AT = {"ClusterIdentifier": "any", "Database": "dev"}


class Data:
    def __init__(self, caller):
        self.api = caller.redshift_data

    def wait(self, started):
        def describe():
            return self.api.describe_statement(Id=started["Id"])

        wait_until(lambda: describe()["Status"] not in ("SUBMITTED", "STARTED"), "the statement")
        return describe()

    def run(self, text, at=AT, **more):
        if isinstance(text, list):
            return self.wait(self.api.batch_execute_statement(Sqls=text, **at, **more))
        return self.wait(self.api.execute_statement(Sql=text, **at, **more))

    def rows(self, described):
        assert described["Status"] == "FINISHED", described
        pages = self.api.get_paginator("get_statement_result").paginate(Id=described["Id"])
        return [[None if "isNull" in cell else [*cell.values()][0] for cell in row] for row in pages.search("Records")]


@pytest.fixture
def root(tmp_path):
    with Server(tmp_path) as server:
        yield Caller(server)


def test_statements_results_and_batches(root, monkeypatch):
    data = Data(root)
    done = data.run(
        "SELECT :n::int + 1 AS n, :s, true, 1.50, 'NaN'::float8, NULL, '2024-01-02'::date, 'ab'::varbyte",
        Parameters=[{"name": "s", "value": "'; :n"}, {"name": "n", "value": "4"}],
    )
    (row,) = data.rows(done)
    assert row == [5, "'; :n", True, "1.50", "NaN", None, "2024-01-02", b"ab"]
    assert (done["ResultRows"], done["HasResultSet"]) == (1, True)
    many = "SELECT x, repeat('\"é,', 200), '', NULL FROM generate_series(1, 3000) t(x) ORDER BY 1"
    assert [it[0] for it in data.rows(data.run(many))] == [*range(1, 3001)]
    pages = [*data.api.get_paginator("get_statement_result_v2").paginate(Id=data.run(many, ResultFormat="CSV")["Id"])]
    lines = [*csv.reader(io.StringIO("".join(page["Records"][0]["CSVRecords"] for page in pages)))]
    assert len(pages) > 1 and len(lines) == 3001 and lines[0][0] == "x" and lines[-1] == ["3000", '"é,' * 200, "", ""]

    batch = data.run(
        ["CREATE TABLE t (a int)", "INSERT INTO t VALUES (1), (2)", "SELECT sum(a) FROM t"], StatementName="load"
    )
    assert [it["ResultRows"] for it in batch["SubStatements"]] == [0, 2, 1] and data.rows(
        batch["SubStatements"][2]
    ) == [[3]]
    failing = ["DELETE FROM t WHERE a = 1", "SELECT absent", "SELECT 1"]
    for mode, left in [("TRANSACTION", 2), ("AUTO_COMMIT", 1)]:
        failed = data.run(failing, ExecutionMode=mode)
        assert [it["Status"] for it in [failed, *failed["SubStatements"]]] == [
            "FAILED",
            "FINISHED",
            "FAILED",
            "ABORTED",
        ]
        assert "absent" in failed["Error"] and data.rows(data.run("SELECT count(*) FROM t")) == [[left]]
    assert "no COMMIT" in data.run("BEGIN; DELETE FROM t")["Error"]
    assert len({data.run("INSERT INTO t VALUES (5)", ClientToken="once")["Id"] for _ in range(2)}) == 1
    assert [it["Id"] for it in data.api.list_statements(StatementName="lo")["Statements"]] == [batch["Id"]]

    for name, value in root.server.client_environment().items():
        monkeypatch.setenv(name, value)
    connection = wr.data_api.redshift.connect(
        workgroup_name="any", database="dev", db_user="root", boto3_session=boto3.Session()
    )
    assert wr.data_api.redshift.read_sql_query("SELECT a FROM t ORDER BY 1", connection)["a"].tolist() == [2, 5]


def test_sessions_and_refusals(root):
    data, ana = Data(root), Data(root.user("ana", ALLOW_ALL))
    first = data.run("CREATE TEMP TABLE scratch AS SELECT 7 AS n", SessionKeepAliveSeconds=60)
    session = {"SessionId": first["SessionId"]}
    read = data.run("SELECT * FROM scratch", session)
    assert data.rows(read) == [[7]] and data.run("SELECT * FROM scratch")["Status"] == "FAILED"
    with refused("ValidationException", "Session is not available"):
        ana.run("SELECT * FROM scratch", session)
    for call in (ana.api.describe_statement, ana.api.get_statement_result, ana.api.cancel_statement):
        with refused("ResourceNotFoundException"):
            call(Id=read["Id"])
    assert ana.api.list_statements(Status="ALL")["Statements"] == []
    for more, message in [({"DbUser": "root"}, "runs as its caller"), ({"SecretArn": "x"}, "SecretArn")]:
        with refused("ValidationException", message):
            ana.run("SELECT 1", **more)

    running = data.api.execute_statement(Sql=ENDLESS_QUERY, **session)
    with refused("ValidationException", "still running"):
        data.run("SELECT 1", session)
    with refused("ResourceNotFoundException", "does not have result"):
        data.api.get_statement_result(Id=running["Id"])
    assert data.api.cancel_statement(Id=running["Id"])["Status"] and data.wait(running)["Status"] == "ABORTED"
    running = data.api.execute_statement(Sql=ENDLESS_QUERY, **session)
    root.server.stop(signal.SIGTERM)
    root.server.start()
    assert "shutting down" in data.wait(running)["Error"] and data.rows(read) == [[7]]


def test_any_node_answers_for_a_statement(postgres, tmp_path):
    store, lake = postgres.new_database(), ["--lake", str(tmp_path / "lake")]
    (tmp_path / "lake").mkdir()
    with Server(tmp_path / "a", *lake, store=store) as one, Server(tmp_path / "b", *lake, store=store) as other:
        here, there = Data(Caller(one)), Data(Caller(other))
        assert there.rows(there.wait(here.api.execute_statement(Sql="SELECT 1", **AT))) == [[1]]
        running = here.api.execute_statement(Sql=ENDLESS_QUERY, **AT)
        assert there.api.cancel_statement(Id=running["Id"])["Status"] and there.wait(running)["Status"] == "ABORTED"
