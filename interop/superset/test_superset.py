"""Superset on the PostgreSQL port."""

import json
import os
import subprocess
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from harness.process import free_port, http_status, wait_until
from support.athena import Sql
from support.browser import chromium
from support.callers import Caller
from support.redshift import Session, login, redshift_server


@pytest.fixture
def root(tmp_path):
    with redshift_server(tmp_path / "server") as server:
        root = Caller(server)
        root.s3.create_bucket(Bucket="lake")
        athena = Sql(root, database="db")
        athena("CREATE DATABASE db LOCATION 's3://lake/db'")
        athena("""CREATE TABLE sales AS SELECT * FROM (VALUES (DATE '2024-01-05', 'tea', 2),
            (DATE '2024-01-20', 'jam', 3), (DATE '2024-02-01', 'tea', 7)) t(day, product, quantity)""")
        Session.of(root)("""CREATE EXTERNAL SCHEMA lake FROM DATA CATALOG DATABASE 'db' IAM_ROLE 'SESSION';
            CREATE TABLE prices (product varchar(20) PRIMARY KEY, price numeric(6,2))""")
        yield root


@pytest.fixture
def superset(tmp_path):
    (tmp_path / "settings.py").write_text("SECRET_KEY = 'only-for-this-test'\nWTF_CSRF_ENABLED = False\n")
    environment = {
        "PATH": os.environ["PATH"],
        "SUPERSET_HOME": str(tmp_path),
        "SUPERSET_CONFIG_PATH": str(tmp_path / "settings.py"),
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    admin = "--username admin --password admin --firstname a --lastname b --email admin@example.com"
    for step in ("db upgrade", f"fab create-admin {admin}", "init"):
        done = subprocess.run([os.environ["SUPERSET"], *step.split()], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    port = free_port()
    command = [os.environ["SUPERSET"], "run", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, env=environment) as process:
        try:
            wait_until(lambda: http_status(f"http://127.0.0.1:{port}/health") == 200, "Superset", 300)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def test_it_adds_the_database_lists_tables_and_draws_a_chart(root, superset):
    with chromium() as browser:
        context = browser.new_context(base_url=superset)
        context.route(lambda url: not url.startswith(superset), lambda route: route.abort())
        context.request.post("/login/", form={"username": "admin", "password": "admin"})

        def call(path, **body):
            reply = context.request.fetch(f"/api/v1/{path}", method="POST" if body else "GET", data=body or None)
            assert reply.ok, reply.text()
            return reply.json()

        url = "redshift+psycopg2://{user}:{password}@{host}:{port}/dev?sslmode=disable".format(**login(root))
        database = call("database/", database_name="lakebinder", sqlalchemy_uri=url)["id"]
        assert {"lake", "public"} <= set(call(f"database/{database}/schemas/")["result"])
        datasets = {}
        for schema, table, columns in [
            ("public", "prices", "price product"),
            ("lake", "sales", "day product quantity"),
        ]:
            listed = call(f"database/{database}/tables/?q={quote(f'(schema_name:{schema})')}")["result"]
            assert [it["value"] for it in listed] == [table]
            datasets[table] = call("dataset/", database=database, schema=schema, table_name=table)["id"]
            found = call(f"dataset/{datasets[table]}")["result"]["columns"]
            assert sorted(it["column_name"] for it in found) == columns.split()

        metric = {"expressionType": "SQL", "sqlExpression": "sum(quantity)", "label": "sold"}
        kind = "echarts_timeseries_bar"
        settings = {"viz_type": kind, "x_axis": "day", "time_grain_sqla": "P1M", "metrics": [metric]}
        source = {"datasource_id": datasets["sales"], "datasource_type": "table"}
        chart = call("chart/", slice_name="Sold", viz_type=kind, params=json.dumps(settings), **source)["id"]
        page = context.new_page()
        with page.expect_response(lambda it: "/api/v1/chart/data" in it.url, timeout=120_000) as asked:
            page.goto(f"/explore/?slice_id={chart}", timeout=120_000)
        assert sorted(it["sold"] for it in asked.value.json()["result"][0]["data"]) == [5, 7]
        expect(page.locator(".chart-container canvas")).to_be_visible()
