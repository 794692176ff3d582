"""Row, column and cell filters, as SQL enforces them."""

import random

import pytest

from harness.query_workers import SECRET, flags_for, remote_runs
from harness.server import Server
from support.athena import CSV, Sql, fails
from support.callers import Caller
from support.errors import denied
from support.files import write
from support.iam import ALLOW_ALL
from support.iceberg import Lakehouse
from support.lake_formation import database, some_columns, table
from support.masked_copies import compare_with_masked_copies, reader

CARD = "credit_card_number"
CUSTOMERS = {
    "NorthAmerica": {"name": ["Ann", "Ben"], "spent": ["10", "20"], CARD: ["4111", "4222"]},
    "Europe": {"name": ["Cleo"], "spent": ["secret"], CARD: ["4333"]},
}


@pytest.fixture
def owner(new_store, tmp_path):
    """Root, in a lake that Lake Formation governs. No role has any right on its files."""
    folder = tmp_path / "lake"
    folder.mkdir()
    with Server(tmp_path / "server", "--lake", str(folder), store=new_store()) as server:
        root = Caller(server)
        root.govern()
        root.lakeformation.register_resource(ResourceArn=f"file://{folder}", UseServiceLinkedRole=True)
        yield Sql(root, folder)


@pytest.fixture
def customers(owner):
    for region, columns in CUSTOMERS.items():
        write(owner.folder / f"customers/region={region}/f", columns)
    listed = f"name string, spent string, {CARD} string"
    owner(f"CREATE EXTERNAL TABLE customers ({listed}) PARTITIONED BY (region string) STORED AS PARQUET")
    owner("MSCK REPAIR TABLE customers")
    return owner


def test_a_regional_manager_gets_one_region_and_no_card(customers):
    manager = reader(customers, "manager", ("region = 'NorthAmerica'", ["name", "spent", "region"]))
    assert manager.lines("SELECT * FROM customers") == ["Ann|10|NorthAmerica", "Ben|20|NorthAmerica"]
    assert manager("SELECT count(*), min(name), max(name) FROM customers") == [["2", "Ann", "Ben"]]
    assert manager("SELECT * FROM customers WHERE region = 'Europe'") == []

    def refusal(text):
        with fails("COLUMN_NOT_FOUND") as failure:
            manager(text)
        return str(failure.value)

    for text in ("SELECT {} FROM customers", "SELECT 1 FROM customers ORDER BY {}", "DESCRIBE customers {}"):
        assert refusal(text.format(CARD)).replace(CARD, "absent") == refusal(text.format("absent"))
    refusal('SELECT "$path" FROM customers')

    customers("CREATE VIEW everything AS SELECT name FROM customers")
    customers.caller.grant(manager.caller, table(customers.database, "everything"), "SELECT")
    assert manager.lines("SELECT * FROM everything") == ["Ann", "Ben"]
    for text in (
        "SHOW PARTITIONS customers",
        'SELECT * FROM "customers$partitions"',
        "SHOW COLUMNS IN customers",
        "SHOW CREATE TABLE customers",
        "DESCRIBE FORMATTED customers",
        "EXPLAIN SELECT * FROM customers",
        "SELECT * FROM information_schema.columns",
    ):
        shown = str(manager(text))
        assert shown != "[]" and CARD not in shown and "Europe" not in shown, text
    assert "DataScannedInBytes" not in manager.run("SELECT * FROM customers")["Statistics"]
    for text in ("EXPLAIN ANALYZE SELECT * FROM customers", "DESCRIBE customers PARTITION (region = 'Europe')"):
        with fails("PERMISSION_DENIED"):
            manager(text)


@pytest.mark.parametrize("rows", ["region = 'NorthAmerica'", f"{CARD} < '4300'"])
def test_no_expression_runs_on_a_hidden_row_or_cell(customers, rows):
    by_rows = reader(customers, "by_rows", (rows, ["name", "spent", "region"]))
    by_cells = reader(customers, "by_cells", (rows, ["spent"]), (None, ["name", "region"]))
    assert by_cells.lines("SELECT name, spent FROM customers") == ["Ann|10", "Ben|20", "Cleo|NULL"]
    assert by_cells("SELECT name FROM customers WHERE spent IS NULL") == [["Cleo"]]
    assert by_cells("SELECT name FROM customers WHERE spent = 'secret'") == []
    for text in (
        "SELECT count(*) FROM customers WHERE CAST(spent AS int) > 0",
        "SELECT count(*) FROM customers a JOIN customers b ON CAST(a.spent AS int) = CAST(b.spent AS int)",
    ):
        with fails("INVALID_CAST_ARGUMENT", "secret"):
            customers(text)
        assert by_rows(text) == by_cells(text) == [["2"]]
    assert by_rows("SELECT count(*) FROM customers WHERE 1 / (length(region) - 6) = 0") == [["2"]]


def test_a_bad_value_in_a_hidden_row_is_not_quoted(owner):
    write(owner.folder / "t/f", '{"k": 1, "n": 1}\n{"k": 2, "n": "secret"}\n')
    owner("CREATE EXTERNAL TABLE t (k int, n int) ROW FORMAT SERDE 'org.openx.data.jsonserde.JsonSerDe'")
    with fails("HIVE_BAD_DATA", "secret"):
        owner("SELECT * FROM t")
    with fails("HIVE_BAD_DATA") as failure:
        reader(owner, "r", ("k = 1", None), of="t")("SELECT * FROM t")
    assert "secret" not in str(failure.value)


def test_a_limit_on_bytes_tells_nothing_of_hidden_values(owner):
    write(owner.folder / "t/f", {"k": [2] * 11, "s": [random.Random(n).randbytes(1 << 20) for n in range(11)]})
    owner("CREATE EXTERNAL TABLE t (k bigint, s binary) STORED AS PARQUET")
    owner.athena.create_work_group(Name="tight", Configuration={"BytesScannedCutoffPerQuery": 10_000_000})
    text = "SELECT max(s) FROM t WHERE k = {}"
    assert owner(text.format(3), WorkGroup="tight") == [[None]]
    who = reader(owner, "r", ("k = 1 OR k > 1", None), of="t")
    for sql, value in [(owner, 2), (who, 2), (who, 3)]:
        with fails("EXCEEDED_LIMIT"):
            sql(text.format(value), WorkGroup="tight")


def test_each_statement_needs_its_own_right(customers):
    root, name = customers.caller, customers.database
    who = reader(customers, "nobody", statement=ALLOW_ALL)
    with fails("PERMISSION_DENIED"):
        who("SELECT * FROM customers")
    assert who("SHOW DATABASES") == who("SELECT * FROM information_schema.tables") == []
    root.grant(who.caller, table(name, "customers"), "DESCRIBE")
    with fails("PERMISSION_DENIED"):
        who("SELECT count(*) FROM customers")
    root.grant(who.caller, some_columns(name, "customers", only=["name"]), "SELECT")
    assert who.column("SELECT name FROM customers ORDER BY 1") == ["Ann", "Ben", "Cleo"]
    root.grant(who.caller, database(name), "DESCRIBE")
    for text in (
        "INSERT INTO customers (name, region) VALUES ('x', 'Europe')",
        "ALTER TABLE customers SET TBLPROPERTIES ('a' = 'b')",
        "ALTER TABLE customers DROP PARTITION (region = 'Europe')",
        "MSCK REPAIR TABLE customers",
        "DROP TABLE customers",
        f"DROP DATABASE {name} CASCADE",
        "CREATE VIEW v AS SELECT 1 AS a",
        "CREATE TABLE mine AS SELECT 1 AS a",
        f"UNLOAD (SELECT 1 AS a) TO '{customers.folder}/customers/region=Europe/x' WITH (format = 'JSON')",
    ):
        with fails("PERMISSION_DENIED"):
            who(text)
    with denied():
        who.run("SELECT 1", ResultConfiguration={"OutputLocation": f"{customers.folder}/customers/region=Europe"})
    assert len([path for path in customers.folder.rglob("*") if path.is_file()]) == 2

    # A table of one's own on the same files is no way round the filter.
    root.grant(who.caller, database(name), "CREATE_TABLE")
    with fails("PERMISSION_DENIED"):
        who(f"CREATE EXTERNAL TABLE mine ({CARD} string) {CSV} LOCATION '{customers.folder}/elsewhere/../customers'")
        who("SELECT * FROM mine")
    root.revoke(who.caller, some_columns(name, "customers", only=["name"]), "SELECT")
    with fails("PERMISSION_DENIED"):
        who("SELECT name FROM customers")


@pytest.mark.parametrize("kind", ["parquet", "text"])
def test_any_query_under_filters_is_that_query_on_a_masked_copy(owner, kind):
    compare_with_masked_copies(owner, kind, lambda path, content: write(owner.folder / path, content))


@pytest.mark.parametrize("kind", ["parquet", "text"])
def test_remote_workers_filter_as_a_local_one_does(kind, query_workers, s3_url, tmp_path):
    lake = Lakehouse(tmp_path, s3_url, None, *flags_for(query_workers))
    lake.server.environment |= SECRET

    def put(path, content):
        lake.s3.put_object(Bucket=lake.bucket, Key=f"db/{path}", Body=content)

    with lake:
        lake.govern()
        compare_with_masked_copies(lake.sql, kind, put)
        assert remote_runs(lake.server.log) > 300
