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


def test_it_runs_on_a_schedule(tmp_path):
    soon = time.gmtime(time.time() + 65)
    with Server(tmp_path, "--doctor-schedule", f"cron({soon.tm_min} {soon.tm_hour} * * ? *)") as server:
        server.client().create_database(DatabaseInput={"Name": "data"})
        line = b'lakebinder_doctor_findings{kind="vague-name"} 1'
        wait_until(lambda: line in urllib3.request("GET", f"{server.url}/metrics").data, "the doctor", 120, 0.5)
