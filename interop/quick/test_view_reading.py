import json

import pytest

from harness.athena import QueryFailed
from harness.server import ACCOUNT
from support.athena import fails
from support.errors import denied, refused
from support.iam import ALLOW_ALL, policy
from support.lake_formation import principal, some_columns, table
from support.views import OPEN_ROWS, PUBLIC, athena, spark, table_arn

DEFINE = "CREATE OR REPLACE PROTECTED MULTI DIALECT VIEW v SECURITY DEFINER AS "


def test_a_reader_needs_only_the_view_and_the_definer_is_checked_each_time(view_lake):
    view_lake.sql(f"{DEFINE}SELECT id, who, invoker_principal() AS reader FROM people WHERE zone = 'open'")
    root, reader = view_lake.root, view_lake.reader("v")
    assert reader.sql("SELECT DISTINCT reader FROM v") == [[reader.caller.arn]]
    # The reader's own names do not reach into the text.
    shadowed = "WITH people AS (SELECT 7 AS id, 'x' AS who, 'open' AS zone) SELECT id, who FROM v"
    assert reader.sql.lines(shadowed) == OPEN_ROWS
    assert reader.sql("SELECT count(*) FROM v a JOIN v b USING (id)") == [["2"]]
    for text in ("SELECT * FROM people", "SELECT * FROM v, people", "SELECT (SELECT max(pin) FROM people) FROM v"):
        with fails("PERMISSION_DENIED"):
            reader.sql(text)

    root.revoke(view_lake.caller, table("db", "people"), "SELECT", grantable=True)
    root.grant(view_lake.caller, table("db", "people"), "SELECT")
    with fails("PERMISSION_DENIED", "definer"):
        reader.sql("SELECT 1 FROM v")
    view_lake.grant_definer(view_lake.caller)
    assert len(reader.sql("SELECT 1 FROM v")) == 2
    deny = {"Effect": "Deny", "Action": "lakeformation:GetDataAccess", "Resource": "*"}
    root.iam.put_role_policy(RoleName="definer", PolicyName="deny", PolicyDocument=policy(deny))
    with fails("PERMISSION_DENIED", "lakeformation:GetDataAccess"):
        reader.sql("SELECT who FROM v")
    root.iam.delete_role_policy(RoleName="definer", PolicyName="deny")

    root.revoke(reader.caller, table("db", "v"), "SELECT")
    root.grant(reader.caller, table("db", "v"), "DESCRIBE")
    with fails("PERMISSION_DENIED"):
        reader.sql("SELECT 1 FROM v")


@pytest.mark.parametrize(
    "hiding", ["zone = 'open'", "who NOT LIKE 'secret%'", "id IN (SELECT id FROM orders) OR id = 2"]
)
def test_a_readers_expressions_never_meet_a_removed_row(view_lake, hiding):
    view_lake.sql(f"{DEFINE}SELECT id, who, pin, zone FROM people WHERE {hiding}")
    reader = view_lake.reader("v")
    for trap in ("1 / id >= 0", "CAST(pin AS int) > 0", "IF(zone = 'open', true, CAST(zone AS boolean))"):
        assert reader.sql.lines(f"SELECT id, who FROM v WHERE {trap}") == OPEN_ROWS
        assert reader.sql.lines(f"SELECT id, who FROM v JOIN (VALUES 1) t(x) ON x = 1 AND {trap}") == OPEN_ROWS
    plan = str(reader.sql("EXPLAIN SELECT * FROM v WHERE id = 1"))
    assert "v" in plan and not any(it in plan for it in ("people", "secret", str(view_lake.folder)))
    with fails("PERMISSION_DENIED"):
        reader.sql("EXPLAIN ANALYZE SELECT * FROM v")
    assert "DataScannedInBytes" not in reader.sql.run("SELECT * FROM v")["Statistics"]


def test_errors_show_nothing_of_the_base_tables(view_lake):
    view_lake.sql(f"{DEFINE}SELECT CAST(pin AS int) AS pin FROM people")
    reader = view_lake.reader("v")

    def reason():
        with pytest.raises(QueryFailed) as caught:
            reader.sql("SELECT * FROM v")
        text = json.dumps(caught.value.execution, default=str)
        assert "secret" not in text and str(view_lake.folder) not in text
        return str(caught.value)

    assert "failed on the data of its base tables" in reason()
    view_lake.sql(f"{DEFINE}SELECT pin FROM people")
    for file in (view_lake.folder / "db/people/zone=secret-zone").iterdir():
        file.write_text("secret, and not Parquet")
    assert "failed on the data of its base tables" in reason()
    view_lake.own("ALTER TABLE people CHANGE COLUMN pin code string")
    assert reason().startswith("VIEW_IS_STALE")
    view_lake.own("DROP TABLE people")
    assert "db.people does not exist" in reason()


def test_a_base_table_cannot_lead_the_definer_to_other_files(view_lake):
    view_lake.sql(DEFINE + "SELECT who FROM people")
    private = view_lake.folder / "private"
    view_lake.own(f"CREATE TABLE private WITH (external_location = '{private}') AS SELECT 9 AS id, 'boss' AS who")
    everything = {**ALLOW_ALL, "Action": "s3:*"}
    view_lake.root.iam.put_role_policy(RoleName="definer", PolicyName="files", PolicyDocument=policy(everything))
    view_lake.own(f"ALTER TABLE people ADD PARTITION (zone = 'x') LOCATION '{private}'")
    with fails("PERMISSION_DENIED", "definer"):
        view_lake.reader("v").sql("SELECT * FROM v")


def test_a_trusted_engine_gets_its_dialect_and_the_base_tables_through_the_view(view_lake):
    view_lake.create("v", athena())
    view_lake.valid("v")
    view_lake.update("v", "ADD", spark())
    root, reader = view_lake.root, view_lake.reader("v").caller
    trusting = {"ExternalDataFilteringAllowList": [principal(ACCOUNT)], "AuthorizedSessionTagValueList": ["spark"]}
    root.govern(AllowExternalDataFiltering=True, AllowFullTableExternalDataAccess=True, **trusting)
    engine = root.assume(reader.arn, Tags=[{"Key": "LakeFormationAuthorizedCaller", "Value": "spark"}])

    def metadata(who, name, **more):
        request = {"CatalogId": ACCOUNT, **view_lake.at, "SupportedPermissionTypes": ["CELL_FILTER_PERMISSION"]}
        return who.glue.get_unfiltered_table_metadata(**request, Name=name, **more)

    reply = metadata(engine, "v", SupportedDialect={"Dialect": "SPARK", "DialectVersion": "1.0"})
    assert (reply["IsMultiDialectView"], reply["IsProtected"]) == (True, True)
    (text,) = reply["Table"]["ViewDefinition"]["Representations"]
    assert (text["Dialect"], text["ViewOriginalText"]) == ("SPARK", PUBLIC)
    with refused("InvalidInputException", "Dialect [REDSHIFT 1.0] not present"):
        metadata(engine, "v", SupportedDialect={"Dialect": "REDSHIFT"})

    through = {"ParentResourceArn": table_arn("v"), "RootResourceArn": table_arn("v")}
    assert metadata(engine, "people", **through)["AuthorizedColumns"] == ["id", "who", "pin", "zone"]
    with denied():
        metadata(engine, "people")
    with denied("not among the base tables"):
        metadata(engine, "orders", **through)
    with denied("not a trusted engine"):
        metadata(reader, "people", **through)


def test_lineage_goes_down_to_columns_and_shows_only_what_the_caller_may_see(view_lake):
    view_lake.sql(f"{DEFINE}SELECT upper(who) AS name, sum(n) AS total FROM people JOIN orders USING (id) GROUP BY 1")
    view_lake.own("CREATE VIEW names AS SELECT name FROM v")
    view_lake.own("CREATE TABLE copied AS SELECT pin || zone AS code FROM people UNION ALL SELECT who FROM people")

    def dependents(who, name="db.people"):
        found = json.loads(who.command("lineage", name, "--json").stdout)["Dependents"]
        return {
            it["Table"]["TableName"]: (it["Columns"], it["BreaksOnDropOrRename"], it["NeededColumns"]) for it in found
        }

    assert dependents(view_lake.root) == {
        "v": ({"name": ["who"]}, True, ["id", "who"]),
        "names": ({"name": ["who"]}, True, ["id", "who"]),
        "copied": ({"code": ["pin", "who", "zone"]}, False, []),
    }
    assert dependents(view_lake.root, "db.orders")["v"] == ({"total": ["n"]}, True, ["id", "n"])
    shown = view_lake.root.command("lineage", "db.people").stdout
    assert "breaks it" in shown and "db.copied.code" in shown

    reader = view_lake.reader("v").caller
    assert reader.call_lakebinder("GetLineage", **view_lake.at, TableName="v")["Sources"] == []
    assert reader.command("lineage", "db.people").returncode == 1
    view_lake.root.grant(reader, some_columns("db", "people", ["id"]), "SELECT")
    assert dependents(reader) == {"v": ({}, True, ["id"])}
    view_lake.own("DROP VIEW v")
    assert list(dependents(view_lake.root)) == ["copied"]


def test_a_view_never_comes_to_show_other_columns(view_lake):
    view_lake.sql(DEFINE + "SELECT * FROM orders")
    view_lake.own("CREATE VIEW plain AS SELECT * FROM orders")
    view_lake.own("CREATE VIEW listed AS SELECT id FROM (SELECT * FROM orders) t(id, m)")
    found = view_lake.root.call_lakebinder("GetLineage", **view_lake.at, TableName="orders")["Dependents"]
    assert [it["NeededColumns"] for it in found] == [["id", "n"]] * 3
    view_lake.own("ALTER TABLE orders CHANGE COLUMN n n int FIRST")
    for name in ("v", "plain"):
        with fails("VIEW_IS_STALE", "another column in place of id"):
            view_lake.own(f"SELECT * FROM {name}")
    view_lake.own("DROP TABLE orders")
    assert "it reads db.orders, which does not exist" in view_lake.root.command("lineage", "db.v").stdout


def test_a_views_columns_have_the_types_of_its_latest_text(view_lake):
    for value, kind in [("'ab'", "varchar(2)"), ("'abc'", "varchar(3)"), ("ROW(id)", "struct<field0:int>")]:
        view_lake.sql(f"{DEFINE}SELECT {value} AS c FROM people")
        assert view_lake.get("v")["StorageDescriptor"]["Columns"] == [{"Name": "c", "Type": kind}]
    with fails("COLUMN_TYPE_UNKNOWN"):
        view_lake.sql(f"{DEFINE}SELECT ARRAY[NULL] AS c FROM people")
