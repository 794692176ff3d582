import contextlib
import json
import shutil
import time

import pytest
import urllib3

from harness.process import free_port, wait_until
from harness.server import Server
from support.athena import Sql
from support.audit import catalog_changes
from support.callers import Caller
from support.files import files_in, row, write
from support.glue import make_table, values
from support.iam import ALLOW_ALL
from support.lake_formation import table

PARQUET = {"SerializationLibrary": "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe"}


def findings(who, *arguments):
    done = who.command("doctor", "--json", *arguments)
    found = json.loads(done.stdout)["Findings"]
    assert done.returncode == any(it["IsProblem"] and not it["Fixed"] for it in found), done.stderr
    return sorted((it["TableName"] or it["DatabaseName"], it["Kind"]) for it in found)


class Clinic:
    """A healthy database, `shop`, with `orders` in two partitions."""

    def __init__(self, root, folder):
        self.root, self.glue, self.folder = root, root.glue, folder
        self.glue.create_database(DatabaseInput={"Name": "shop", "Description": "A", "LocationUri": str(folder)})
        self.sql, self.orders = Sql(root, database="shop"), self.add("orders", days="ab")

    def add(self, name, days="", location=None, **more):
        folder = self.folder / (location or name)
        storage = {"Columns": [{"Name": "id", "Type": "bigint"}], "Location": str(folder), "SerdeInfo": PARQUET}
        keys = [{"Name": "day", "Type": "string"}] if days else []
        definition = {"Description": "A", "Owner": "sales", "StorageDescriptor": storage, "PartitionKeys": keys}
        self.glue.create_table(DatabaseName="shop", TableInput={"Name": name, **definition, **more})
        at = {"DatabaseName": "shop", "TableName": name}
        for day in days:
            own = storage | {"Location": f"{folder}/day={day}"}
            self.glue.create_partition(**at, PartitionInput={"Values": [day], "StorageDescriptor": own})
        for inner in [f"day={day}" for day in days] or ["."]:
            write(folder / inner / "f.parquet", row("id"))
        return at

    def describe(self, name):
        found = self.sql.table(name)
        kept = ("Name", "StorageDescriptor", "Parameters", "TableType", "ViewOriginalText", "ViewExpandedText")
        definition = {key: found[key] for key in kept if key in found} | {"Description": "A", "Owner": "sales"}
        self.glue.update_table(DatabaseName="shop", TableInput=definition)


@pytest.fixture
def clinic(new_store, tmp_path):
    (tmp_path / "lake").mkdir()
    with Server(tmp_path / "server", "--lake", str(tmp_path / "lake"), store=new_store()) as server:
        yield Clinic(Caller(server), tmp_path / "lake/shop")


def test_a_healthy_lake_has_no_findings(clinic):
    clinic.add("people")
    write(clinic.folder / "orders/_temporary/f", "junk")
    clinic.sql("CREATE VIEW recent AS SELECT id FROM orders")
    clinic.sql("CREATE TABLE returns WITH (table_type = 'ICEBERG') AS SELECT 1 AS id")
    for name in ("recent", "returns"):
        clinic.describe(name)
    clinic.glue.create_database(DatabaseInput={"Name": "link", "TargetDatabase": {"DatabaseName": "shop"}})
    assert findings(clinic.root) == []
    assert clinic.root.command("doctor").stdout == "Checked 4 tables. There is nothing to report.\n"


def test_what_a_crawl_left_out_is_no_finding(clinic):
    left_out = {"Path": f"file://{clinic.folder}/logs/", "Exclusions": ["day=old/**", "**.bak"]}
    clinic.add("logs", days="a", Parameters={"lakebinder.crawler.exclusions": json.dumps(left_out)})
    for name in ["day=old/f.parquet", *(f"day=a/{n}.bak" for n in range(12))]:
        write(clinic.folder / "logs" / name, row("id"))
    assert findings(clinic.root) == []


def test_each_planted_problem_is_found_and_nothing_changes(clinic):
    folder, glue = clinic.folder, clinic.glue
    shutil.rmtree(folder / "orders/day=a")
    write(folder / "orders/day=c/f.parquet", row("id"))
    write(folder / "stray/f.parquet", row("id"))
    for name in ("emptied", "crumbs", "outer", "dropped", "output"):
        clinic.add(name)
    shutil.rmtree(folder / "emptied")
    for number in range(10):
        write(folder / f"crumbs/{number}.parquet", row("id"))
    clinic.add("inner", location="outer/inner")
    clinic.add("drifting", days="ab")
    write(folder / "drifting/day=b/f.parquet", row(id="text"))
    clinic.add("nameless", Description="", Owner="owner")
    clinic.sql("CREATE VIEW orphan AS SELECT id FROM dropped")
    clinic.describe("orphan")
    target = {"DatabaseName": "shop", "Name": "dropped"}
    glue.create_table(DatabaseName="shop", TableInput={"Name": "pointer", "TargetTable": target})
    glue.delete_table(**target)
    shutil.rmtree(folder / "dropped")
    glue.create_database(DatabaseInput={"Name": "link", "TargetDatabase": {"DatabaseName": "gone"}})
    before = catalog_changes(clinic.root.server)
    assert findings(clinic.root) == [
        ("crumbs", "small-files"),
        ("drifting", "schema-drift"),
        ("emptied", "no-data"),
        ("inner", "overlap"),
        ("link", "dead-link"),
        ("nameless", "no-description"),
        ("nameless", "no-owner"),
        ("orders", "stale-partitions"),
        ("orders", "unregistered-folders"),
        ("orphan", "stale-view"),
        ("outer", "overlap"),
        ("output", "vague-name"),
        ("pointer", "dead-link"),
        ("shop", "unregistered-folders"),
    ]
    assert catalog_changes(clinic.root.server) == before

    files = files_in(folder)
    assert len(findings(clinic.root, "shop.orders", "--fix")) == 2
    assert (values(glue, clinic.orders), files_in(folder)) == ([["b"], ["c"]], files)
    assert findings(clinic.root, "shop.orders") == []


def test_a_folder_that_may_only_be_unmounted_keeps_its_partitions(clinic):
    elsewhere = clinic.folder.parent / "elsewhere"
    write(elsewhere / "f.parquet", row("id"))
    clinic.sql(f"ALTER TABLE orders ADD PARTITION (day = 'c') LOCATION '{elsewhere}'")
    shutil.rmtree(clinic.folder / "orders")
    assert findings(clinic.root, "--fix") == [("orders", "no-data")]
    assert values(clinic.glue, clinic.orders) == [["a"], ["b"], ["c"]]


def test_a_folder_around_a_partitions_is_not_added(clinic):
    write(clinic.folder / "orders/day=z/v2/f.parquet", row("id"))
    clinic.sql(f"ALTER TABLE orders ADD PARTITION (day = 'c') LOCATION '{clinic.folder}/orders/day=z/v2'")
    assert findings(clinic.root, "--fix") == []


def test_a_storage_error_is_not_absence(tmp_path):
    server = Server(tmp_path, "--lake", "s3://lake", "--s3-endpoint", f"http://127.0.0.1:{free_port()}")
    server.environment |= {"LAKEBINDER_S3_ACCESS_KEY_ID": "a", "LAKEBINDER_S3_SECRET_ACCESS_KEY": "b"}
    with server:
        root = Caller(server)
        root.glue.create_database(DatabaseInput={"Name": "shop"})
        at = make_table(root.glue, "shop", [["a"]], day="string")
        assert ("t", "unreadable") in findings(root, "--fix")
        assert values(root.glue, at) == [["a"]]


def test_it_sees_and_fixes_only_what_its_caller_may(view_lake):
    reader = view_lake.root.role("reader", ALLOW_ALL)
    view_lake.root.grant(reader, table("db", "people"), "SELECT")
    shutil.rmtree(view_lake.folder / "db/people/zone=open")
    found = findings(reader, "--fix")
    assert ("people", "stale-partitions") in found and "orders" not in dict(found)
    assert ["open"] in values(view_lake.root.glue, {"DatabaseName": "db", "TableName": "people"})


def metric(server, name):
    """The value of each of its series, by the series' labels."""
    lines = urllib3.request("GET", f"{server.url}/metrics").data.decode().splitlines()
    series = (it.removeprefix(name).split() for it in lines if it.startswith(name + "{"))
    return {labels: float(value) for labels, value in series}


def test_the_scheduled_doctor_runs_once_whichever_nodes_have_the_flag(postgres, tmp_path):
    def shown(server):
        return metric(server, "lakebinder_doctor_findings")

    def has_findings(server):
        return shown(server).get('{kind="vague-name"}') == 1 and shown(server).get('{kind="dead-link"}') == 1

    def plant(server):
        server.client().create_database(DatabaseInput={"Name": "data"})
        server.client().create_database(DatabaseInput={"Name": "link", "TargetDatabase": {"DatabaseName": "gone"}})

    def warnings(*servers):
        lines = [json.loads(line) for it in servers for line in it.log.read_text().splitlines()]
        return [(it["level"], it["database"], it["kind"]) for it in lines if it["message"] == "doctor"]

    def runs(*servers):
        return sum(metric(it, "lakebinder_task_duration_seconds_count").get('{kind="doctor"}', 0) for it in servers)

    store = postgres.new_database()
    with contextlib.ExitStack() as running:
        plain = running.enter_context(Server(tmp_path / "plain", store=store))
        plant(plain)
        due = (time.time() + 70) // 60 * 60
        flags = ["--doctor-schedule", f"cron({time.gmtime(due).tm_min} {time.gmtime(due).tm_hour} * * ? *)"]
        # A server on SQLite shares the wait for that minute.
        embedded = running.enter_context(Server(tmp_path / "embedded", *flags))
        plant(embedded)
        flagged = [running.enter_context(Server(tmp_path / name, *flags, store=store)) for name in "ab"]
        nodes = [*flagged, plain]
        wait_until(lambda: all(map(has_findings, [embedded, *flagged])), "the doctor", 130, 0.5)
        # A node that would run it a second time gets the chance to.
        time.sleep(2)
        assert warnings(*nodes) == warnings(embedded) == [("WARN", "link", "dead-link")]
        assert shown(plain) == shown(flagged[0]) == shown(flagged[1]) == shown(embedded)
        wait_until(lambda: runs(*nodes) and runs(embedded), "the end of the task")
        assert runs(*nodes) == runs(embedded) == 1
