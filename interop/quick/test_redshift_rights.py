"""Who may see what through the PostgreSQL port."""

import json

import psycopg
import pytest

from harness.athena import QueryFailed
from support.athena import QUERY, Sql
from support.callers import Caller
from support.files import write
from support.iam import ALLOW_ALL, policy
from support.lake_formation import table
from support.masked_copies import compare_with_masked_copies
from support.redshift import Session, fails, redshift_server, spectrum_role
from support.views import OPEN_ROWS, PUBLIC, ViewLake, Views, athena

SCHEMA = "CREATE EXTERNAL SCHEMA {} FROM DATA CATALOG DATABASE 'db' IAM_ROLE '{}'"
PASS_ROLE = {**ALLOW_ALL, "Action": "iam:PassRole"}
SIGN_IN = {**ALLOW_ALL, "Action": "redshift:GetClusterCredentialsWithIAM"}
SYSTEM_TABLES = """
    pg_class pg_namespace pg_attribute pg_attrdef pg_description pg_constraint pg_index pg_depend pg_views pg_tables
    pg_table_def pg_user pg_stat_activity svv_tables svv_columns svv_all_schemas svv_all_tables svv_all_columns
    svv_external_schemas svv_external_databases svv_external_tables svv_external_columns svv_external_partitions
    information_schema.schemata information_schema.tables information_schema.columns information_schema.views
    information_schema.table_privileges "$names" "$relations" "$grants" "$indexes"
"""


@pytest.fixture
def root(request, tmp_path):
    store = request.getfixturevalue("postgres").new_database() if hasattr(request, "param") else None
    (tmp_path / "lake").mkdir()
    with redshift_server(tmp_path / "server", "--lake", str(tmp_path / "lake"), store=store) as server:
        yield Caller(server)


@pytest.fixture
def lake(root, tmp_path):
    lake = ViewLake(root, tmp_path / "lake")
    root.iam.put_role_policy(RoleName="definer", PolicyName="sign-in", PolicyDocument=policy(SIGN_IN))
    return lake


def everything_listed(run):
    return str([run(f"SELECT * FROM {it}") for it in SYSTEM_TABLES.split()])


def test_an_external_schema_lends_its_role_only_to_those_with_usage(root, lake):
    role, other_role = spectrum_role(root), spectrum_role(root, "for_glue", "glue.amazonaws.com")
    cells = root.filter("db", "people", "open", "zone = 'open'", ["id", "who", "zone"])
    root.grant(role, cells, "SELECT")
    owner, guest = Session.of(root.user("owner", PASS_ROLE)), Session.of(root.user("guest", QUERY))
    with fails("42501", "iam:PassRole"):
        guest(SCHEMA.format("lake", role))
    with fails("22000", "redshift.amazonaws.com"):
        owner(SCHEMA.format("lake", other_role))
    owner(SCHEMA.format("lake", role))
    assert owner.lines("SELECT * FROM lake.people") == ["1|ann|open", "2|bo|open"]
    assert owner("SELECT count(*) FROM lake.people WHERE 1 / id = 1") == ["1"]
    for text in ("SELECT pin FROM lake.people", 'SELECT "$path" FROM lake.people'):
        assert owner.outcome(text) == "ERROR 42703"
    for text in ("SELECT * FROM lake.orders", "SELECT * FROM awsdatacatalog.db.people", "DROP TABLE lake.people"):
        assert owner.outcome(text) == "ERROR 42501", text
    listed = everything_listed(owner)
    assert "who" in listed and not any(it in listed for it in ("pin|", "secret", "orders", "guest"))

    owner("CREATE VIEW late AS SELECT who FROM lake.people WITH NO SCHEMA BINDING")
    owner('GRANT SELECT ON late TO "IAM:guest"')
    texts = ["SELECT who FROM lake.people", "SELECT * FROM late"]
    assert [guest.outcome(it) for it in texts] == ["ERROR 42501"] * 2 and role not in everything_listed(guest)
    assert "who" not in str(guest("SELECT * FROM svv_columns") + guest("SELECT * FROM pg_get_late_binding_view_cols()"))
    owner('GRANT USAGE ON SCHEMA lake TO "IAM:guest"')
    guest("PREPARE again AS SELECT who FROM lake.people")
    assert [guest.lines(it) for it in [*texts, "EXECUTE again"]] == [["ann", "bo"]] * 3
    guest("BEGIN ISOLATION LEVEL SERIALIZABLE; EXECUTE again")
    owner('REVOKE USAGE ON SCHEMA lake FROM "IAM:guest"')
    assert guest.outcome("EXECUTE again") == "ERROR 42501"

    root.revoke(
        role,
        cells,
        "SELECT",
    )
    assert owner.outcome(texts[0]) == "ERROR 42501"
    root.iam.delete_role_policy(RoleName="spectrum", PolicyName="own")
    root.iam.delete_role(RoleName="spectrum")
    root.grant(spectrum_role(root), table("db", "people"), "SELECT")
    assert owner.outcome(texts[0]) == "ERROR 42501"


@pytest.mark.parametrize("root", ["postgres"], indirect=True)
def test_native_objects_are_private_until_granted(root, tmp_path):
    ana, ben = Session.of(root.user("ana")), Session.of(root.user("ben", ALLOW_ALL))
    ana("""CREATE TABLE secrets (id int PRIMARY KEY, secret varchar DEFAULT 'secret'); CREATE SCHEMA secret_place;
        INSERT INTO secrets VALUES (1, '10'), (0, 'secret'); COMMENT ON TABLE secrets IS 'secret';
        CREATE VIEW open AS SELECT id, secret AS value FROM secrets WHERE id > 0""")
    assert "secret" not in everything_listed(ben)
    for text in (
        "SELECT * FROM secrets",
        "EXPLAIN SELECT * FROM secrets",
        "INSERT INTO secrets VALUES (2)",
        "TRUNCATE secrets",
        "CREATE TABLE mine (LIKE secrets)",
        "CREATE TABLE secret_place.mine (a int)",
        "ALTER TABLE secrets RENAME TO mine",
        "DROP VIEW open",
        "DROP SCHEMA public CASCADE",
        "LOCK secrets",
        "GRANT SELECT ON secrets TO PUBLIC",
    ):
        assert ben.outcome(text) == "ERROR 42501", text

    ana("GRANT SELECT ON open TO ben; GRANT INSERT, DELETE ON secrets TO ben")
    assert ben("SELECT * FROM open WHERE value::int > 0 AND 1 / id = 1") == ["1|10"]
    ben("INSERT INTO secrets VALUES (2, '20')")
    assert ben.outcome("DELETE FROM secrets WHERE secret = 'secret'") == "ERROR 42501"
    ben("BEGIN; INSERT INTO secrets VALUES (3, '30')")
    ana("REVOKE ALL ON secrets, open FROM ben")
    assert ben.outcome("COMMIT") == ben.outcome("SELECT * FROM open") == "ERROR 42501"
    assert ana("SELECT count(*) FROM secrets") == ["3"]

    sql = Sql(root)
    folder = next((tmp_path / "lake/_redshift").rglob("*.parquet")).parent
    with pytest.raises(QueryFailed):
        sql(f"CREATE EXTERNAL TABLE peek (secret string) STORED AS PARQUET LOCATION '{folder}'")
        sql("SELECT * FROM peek")
    assert Session.of(root.new_account("other")).outcome("SELECT * FROM secrets") == "ERROR 42P01"


def test_one_view_gives_the_same_rows_in_both_dialects(root, lake):
    definer = Session.of(lake.caller)
    definer(SCHEMA.format("lake", "SESSION"))
    lake.create("v", athena(), tables=["people"])
    lake.valid("v")
    user = root.user("reader", {**ALLOW_ALL, "Action": ["athena:*", "glue:*"]})
    root.grant(user, table("db", "v"), "SELECT")
    reader, text = Session.of(user), "SELECT * FROM awsdatacatalog.db.v"
    with fails("42P17", "REDSHIFT"):
        reader(text)
    with fails("22000", "mismatch"):
        definer("ALTER EXTERNAL VIEW lake.v AS SELECT id, id AS who FROM lake.people")
    definer("ALTER EXTERNAL VIEW lake.v AS SELECT id::int, who FROM lake.people WHERE zone ILIKE 'OPEN'")
    assert reader.lines(text) == Views(user).sql.lines("SELECT * FROM v") == OPEN_ROWS
    assert reader(f"{text} WHERE 1 / id = 1") == ["1|ann"]
    assert reader.outcome("SELECT * FROM awsdatacatalog.db.people") == "ERROR 42501"
    assert {it["Dialect"] for it in lake.get("v")["ViewDefinition"]["Representations"]} == {"ATHENA", "REDSHIFT"}

    definer("ALTER EXTERNAL VIEW lake.v FORCE AS SELECT TOP 1 who FROM awsdatacatalog.db.people ORDER BY id DESC")
    assert reader(text) == ["bo"]
    with pytest.raises(QueryFailed, match="stale"):
        Views(user).sql("SELECT * FROM v")
    definer(f"CREATE EXTERNAL PROTECTED VIEW lake.w AS {PUBLIC.replace('db.', 'lake.')}")
    lake.update("w", "ADD", athena())
    lake.valid("w")
    assert definer.lines("SELECT * FROM lake.w") == lake.sql.lines("SELECT * FROM w") == OPEN_ROWS
    definer("ALTER EXTERNAL VIEW lake.w REMOVE DEFINITION")
    assert definer.outcome("SELECT * FROM lake.w") == "ERROR 42P17"
    root.revoke(lake.caller, table("db", "people"), "SELECT", grantable=True)
    assert reader.outcome(text) == "ERROR 42501"


def test_a_text_that_cannot_be_read_breaks_no_listing(root, lake):
    broken = {"Dialect": "REDSHIFT", "DialectVersion": "1.0", "ViewOriginalText": "SELECT ((( FROM"}
    lake.create("old", broken, tables=["people"], columns=[{"Name": "id", "Type": "int"}])
    run = Session.of(root)
    run(SCHEMA.format("lake", "SESSION"))
    assert "lake|old|id" in everything_listed(run)
    with fails("42P17", "db.old"):
        run("SELECT * FROM lake.old")


def test_a_redshift_text_is_validated_through_its_connection(root, lake):
    connection = {"ConnectionType": "VIEW_VALIDATION_REDSHIFT", "ConnectionProperties": {"WORKGROUP_NAME": "primary"}}
    root.glue.create_connection(ConnectionInput={"Name": "red", **connection})

    def redshift(text):
        return {"Dialect": "REDSHIFT", "DialectVersion": "1.0", "ViewOriginalText": text, "ValidationConnection": "red"}

    lake.create("v", redshift("SELECT id::int, who FROM db.people WHERE zone ILIKE 'OPEN'"), tables=["people"])
    assert [it["Name"] for it in lake.valid("v")["StorageDescriptor"]["Columns"]] == ["id", "who"]
    assert Session.of(lake.caller).lines("SELECT * FROM awsdatacatalog.db.v") == OPEN_ROWS
    lake.create("w", redshift("SELECT nothing FROM db.people"), tables=["people"])
    assert "nothing" in lake.failure("w")


def test_a_schema_of_another_accounts_catalog_shows_what_is_shared(root, lake):
    other = root.new_account("other")
    run = Session.of(other)
    run(f"{SCHEMA.format('theirs', 'SESSION')} CATALOG_ID '{root.account}'")
    assert run.outcome("SELECT * FROM theirs.orders") == "ERROR 42501"
    root.grant(other.account, table("db", "orders"), "SELECT", grantable=True)
    for it in other.ram.get_resource_share_invitations()["resourceShareInvitations"]:
        other.ram.accept_resource_share_invitation(resourceShareInvitationArn=it["resourceShareInvitationArn"])
    assert run.lines("SELECT * FROM theirs.orders") == ["1|5", "1|7"]
    assert run.outcome("SELECT * FROM theirs.people") == "ERROR 42501"
    assert run("SELECT tablename FROM svv_external_tables WHERE schemaname = 'theirs'") == ["orders"]


def test_timestamps_keep_their_microseconds_and_a_row_filter_passes_the_same_rows(root, lake):
    late, folder = "2024-01-01 00:00:00.0009", lake.folder / "db/times"
    lake.own(f"""CREATE EXTERNAL TABLE times (seen timestamp, word varchar(2), nest struct<seen:timestamp>)
        PARTITIONED BY (key timestamp) ROW FORMAT SERDE 'org.openx.data.jsonserde.JsonSerDe' LOCATION '{folder}'""")
    write(folder / "a/rows", json.dumps({"seen": late, "word": "abc", "nest": {"seen": late}}))
    lake.own(f"ALTER TABLE times ADD PARTITION (key = '{late}') LOCATION '{folder}/a'")
    user = root.user("reader", QUERY)
    rounded = "'2024-01-01 00:00:00.001'"
    rows = f"seen = {rounded} AND key = {rounded} AND nest.seen = {rounded} AND word = 'ab'"
    root.grant(user, root.filter("db", "times", "rounded", rows), "SELECT")
    assert Sql(user).lines("SELECT count(*) FROM db.times") == ["1"]
    text = f"SELECT seen, t.nest.seen, key, word FROM awsdatacatalog.db.times t WHERE key = '{late}'"
    assert Session.of(user)(text) == [f"{late}|{late}|{late}|NULL"]
    run = Session.of(root)
    run("INSERT INTO awsdatacatalog.db.times (key) VALUES ('2025-01-01 00:00:00.000001')")
    assert run("SELECT max(key) FROM awsdatacatalog.db.times") == ["2025-01-01 00:00:00.000001"]


def test_only_equality_names_an_injected_partition(root, lake):
    folder = lake.folder / "db/injected"
    lake.own(f"""CREATE EXTERNAL TABLE injected (n int) PARTITIONED BY (k string) LOCATION '{folder}'
        TBLPROPERTIES ('projection.enabled' = 'true', 'projection.k.type' = 'injected')""")
    write(folder / "k=a/rows", "1")
    run, text = Session.of(root), "SELECT n FROM awsdatacatalog.db.injected WHERE "
    assert run(text + "k = 'a'") == lake.own.lines(text + "k = 'a'") == ["1"]
    with pytest.raises(QueryFailed, match="static equality"):
        lake.own(text + "k >= 'a' AND k < 'a!'")
    with pytest.raises(psycopg.Error, match="static equality"):
        run(text + "k >= 'a' AND k < 'a!'")


def test_any_query_under_filters_is_that_query_on_a_masked_copy(root, tmp_path):
    root.govern()
    root.lakeformation.register_resource(ResourceArn=f"file://{tmp_path}/lake", UseServiceLinkedRole=True)
    owner, sessions = Sql(root, tmp_path / "lake"), {}

    def outcome(who, text):
        if who not in sessions:
            sessions[who] = Session.of(who.caller)
        try:
            return sessions[who].lines(text)
        except psycopg.errors.DivisionByZero:
            return "fails"

    def put(path, content):
        write(owner.folder / path, content)

    rights = {**QUERY, "Action": [*QUERY["Action"], SIGN_IN["Action"]]}
    compare_with_masked_copies(owner, "parquet", put, outcome, f"awsdatacatalog.{owner.database}.", rights)
