"""Webhooks, and /metrics."""

import base64
import hmac
import json
import re
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import urllib3

from harness.process import free_port, wait_until
from harness.server import Server
from support.athena import Sql
from support.callers import Caller
from support.crawlers import CRAWL, Crawler
from support.errors import refused
from support.files import row, write
from support.glue import make_table, table_input
from support.iam import service_role

SECRET = b"a-secret-of-the-receiver"
RULES = Path(__file__).parents[2] / "examples/prometheus"


class Receiver(BaseHTTPRequestHandler):
    """Takes only what is signed, and fails every fourth request."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        signed = f"{self.headers['webhook-id']}.{self.headers['webhook-timestamp']}.".encode() + body
        expected = "v1," + base64.b64encode(hmac.digest(SECRET, signed, "sha256")).decode()
        self.server.requests += 1
        is_taken = self.headers["webhook-signature"] == expected and self.server.requests % 4 != 0
        if is_taken:
            self.server.events.setdefault(self.headers["webhook-id"], json.loads(body))
        self.send_response(204 if is_taken else 500)
        self.end_headers()

    def log_message(self, *_):
        pass


def received(port, count):
    with HTTPServer(("127.0.0.1", port), Receiver) as receiver:
        receiver.events, receiver.requests = {}, 0
        threading.Thread(target=receiver.serve_forever).start()
        try:
            wait_until(lambda: len(receiver.events) >= count, "the events")
        finally:
            receiver.shutdown()
    return list(receiver.events.values())


@pytest.fixture
def watched(new_store, tmp_path):
    port = free_port()
    flags = ["--webhook", f"http://127.0.0.1:{port}/hook?token=hunter2", "--lake", str(tmp_path / "lake")]
    (tmp_path / "lake").mkdir()
    server = Server(tmp_path / "server", *flags, store=new_store())
    server.environment["LAKEBINDER_WEBHOOK_SECRET"] = "whsec_" + base64.b64encode(SECRET).decode()
    with server:
        service_role(Caller(server), "crawler", CRAWL)
        yield server, port


def test_a_receiver_that_was_down_gets_every_event_in_order_after_a_kill(watched):
    server, port = watched
    glue = server.client()
    glue.create_database(DatabaseInput={"Name": "db"})
    at = make_table(glue, "db", day="int")
    glue.update_table(DatabaseName="db", TableInput=table_input(day="int"))
    for day in range(10):
        glue.create_partition(**at, PartitionInput={"Values": [str(day)]})
    glue.delete_table(DatabaseName="db", Name="t")
    server.stop(signal.SIGKILL)
    server.start()
    events = received(port, 14)
    details = [it["detail"] for it in events]
    expected = ["CreateDatabase", "CreateTable", "UpdateTable", *["CreatePartition"] * 10, "DeleteTable"]
    assert [it["typeOfChange"] for it in details] == expected
    assert [it["changedPartitions"] for it in details[3:13]] == [[str(day)] for day in range(10)]
    assert (events[2]["source"], events[2]["detail-type"]) == ("aws.glue", "Glue Data Catalog Table State Change")
    assert "hunter2" not in server.log.read_text()


def test_a_crawl_is_announced(watched, tmp_path):
    server, port = watched
    write(tmp_path / "lake/t/f.parquet", row("id"))
    Crawler(server, tmp_path / "lake/t").run()
    details = [it["detail"] for it in received(port, 4)]
    assert [it.get("state") or it["typeOfChange"] for it in details] == [
        *("Started", "CreateDatabase", "CreateTable", "Succeeded")
    ]
    assert details[-1]["tablesCreated"] == "1"


def test_the_end_of_a_job_run_is_announced(watched):
    server, port = watched
    glue = server.client()
    glue.create_job(Name="j", Role="crawler", Command={"ScriptLocation": "s3://scripts/j.py"})
    run_id = glue.start_job_run(JobName="j")["JobRunId"]
    glue.batch_stop_job_run(JobName="j", JobRunIds=[run_id])
    [event] = received(port, 1)
    assert event["detail-type"] == "Glue Job State Change"
    assert {"jobName": "j", "jobRunId": run_id, "state": "STOPPED"}.items() <= event["detail"].items()


def test_a_webhook_needs_a_secret(tmp_path):
    with pytest.raises(RuntimeError, match="needs LAKEBINDER_WEBHOOK_SECRET"):
        Server(tmp_path, "--webhook", f"http://127.0.0.1:{free_port()}").start()


def test_metrics_count_what_happened_and_name_no_object(watched, tmp_path):
    server, _ = watched
    root = Caller(server)
    sql = Sql(root, tmp_path / "lake")
    make_table(root.glue, sql.database, name="hidden")
    root.glue.update_table(DatabaseName=sql.database, TableInput=table_input("hidden"))
    with refused("EntityNotFoundException"):
        root.glue.get_table(DatabaseName=sql.database, Name="hidden2")
    root.call_lakebinder("hidden")
    crawler = Crawler(server, tmp_path / "lake")
    root.iam.delete_role_policy(RoleName="crawler", PolicyName="own")
    crawler.run("FAILED")
    text = urllib3.request("GET", f"{server.url}/metrics").data.decode()
    for line in [
        'call_duration_seconds_count{operation="UpdateTable",service="glue"} 1',
        'call_errors_total{error="EntityNotFoundException",operation="GetTable",service="glue"} 1',
        'crawls_total{state="failed"} 1',
        'queries_total{state="succeeded"} 1',
        'table_changes_total{action="update"} 1',
        'queue_length{queue="events"} 5',
        "store_up 1",
    ]:
        assert f"\nlakebinder_{line}\n" in text
    assert [name for name in ("hidden", sql.database, crawler.name) if name in text] == []
    subprocess.run(["promtool", "check", "metrics"], input=text.encode(), check=True)
    for series in re.findall(r"lakebinder_\w+(?:\{.*?\})?", (RULES / "alerts.yml").read_text()):
        assert f"\n{series} " in text


def test_the_alert_rules_fire_when_they_should():
    subprocess.run(["promtool", "check", "rules", RULES / "alerts.yml"], check=True)
    subprocess.run(["promtool", "test", "rules", RULES / "alerts.test.yml"], check=True)
