import json
import signal

import pytest

from harness.server import ACCOUNT
from support.athena import QUERY, fails
from support.errors import denied, refused
from support.glue import column_names, columns, names
from support.iam import policy
from support.lake_formation import database, some_columns, table
from support.views import OPEN_ROWS, PUBLIC, SERVICES, Views, add_connection, athena, definer_role, spark, table_arn

DESCRIBED = {"columns": columns(id="int", who="string"), "tables": ["people"]}
WIDER = PUBLIC.replace("who", "who, pin")


def invalid(message):
    return refused("InvalidInputException", message)


def dialects(view):
    return {it["Dialect"]: it["IsStale"] for it in view["ViewDefinition"]["Representations"]}


def test_validation_derives_columns_and_base_tables(view_lake):
    view_lake.create("v", athena("SELECT who, sum(n) AS total FROM people JOIN db.orders USING (id) GROUP BY 1"))
    view = view_lake.valid("v")
    assert (view["TableType"], view["IsMultiDialectView"], view["VersionId"]) == ("VIRTUAL_VIEW", True, "0")
    assert view["StorageDescriptor"]["Columns"] == columns(who="varchar(9)", total="bigint")
    definition = view["ViewDefinition"]
    assert (definition["Definer"], definition["IsProtected"]) == (view_lake.caller.arn, True)
    assert definition["SubObjects"] == [table_arn("orders"), table_arn("people")]
    assert view["Status"]["Details"]["ViewValidations"][0]["State"] == "SUCCESS"
    assert "Details" not in view_lake.get("v")["Status"]
    assert view_lake.sql("SELECT * FROM v") == [["ann", "12"]]


def test_a_pending_view_is_an_empty_placeholder_and_outlives_a_crash(view_lake):
    server = view_lake.root.server
    view_lake.create("old", athena())
    view_lake.valid("old")
    server.stop()
    server.command.append("--no-view-validation")
    server.start()
    view_lake.create("new", athena())
    view_lake.update("old", "REPLACE", athena(WIDER))
    view = view_lake.get("new")
    assert (view["VersionId"], view["Status"]["State"], view["IsMultiDialectView"]) == ("-1", "QUEUED", False)
    assert "ViewDefinition" not in view
    with fails("INVALID_VIEW", "still being validated"):
        view_lake.sql("SELECT * FROM new")
    assert view_lake.sql.lines("SELECT * FROM old") == OPEN_ROWS
    for name in ("old", "new"):
        with refused("ConcurrentModificationException", "being validated"):
            view_lake.update(name, "ADD", spark())
    view_lake.create("dropped", athena())
    view_lake.caller.glue.delete_table(DatabaseName="db", Name="dropped")

    server.stop(signal.SIGKILL)
    server.command.pop()
    server.start()
    assert column_names(view_lake.valid("new")) == ["id", "who"]
    assert column_names(view_lake.valid("old")) == ["id", "who", "pin"]


def test_dialects_change_together_or_not_at_all_and_grants_stay(view_lake):
    view_lake.create("v", spark(), **DESCRIBED)
    reader = view_lake.reader("v")
    assert "v" in reader.sql.column("SELECT table_name FROM information_schema.columns")
    assert reader.sql.column("SHOW VIEWS") == ["v"]
    with fails("INVALID_VIEW", "Dialect [ATHENA 3] not present"):
        reader.sql("SELECT * FROM v")
    view_lake.update("v", "ADD", athena())
    assert dialects(view_lake.valid("v")) == {"SPARK": False, "ATHENA": False}

    view_lake.update("v", "REPLACE", athena(WIDER))
    assert "Input and existing storage descriptor mismatch: column 3" in view_lake.failure("v")
    view_lake.update("v", "REPLACE", spark(WIDER), athena(WIDER), **DESCRIBED)
    assert "InvalidInputException: Engine and existing storage descriptor mismatch" in view_lake.failure("v")
    view_lake.update("v", "REPLACE", spark("SELECT 1"), athena("SELECT woh FROM people"))
    assert view_lake.failure("v").startswith("QueryExecutionException: Validation through the connection checker")
    view = view_lake.get("v", IncludeStatusDetails=True)
    assert "woh" in view["Status"]["Details"]["ViewValidations"][0]["Error"]["ErrorMessage"]
    assert [it["ViewOriginalText"] for it in view["ViewDefinition"]["Representations"]] == [PUBLIC, PUBLIC]
    assert view["VersionId"] == "1" and reader.sql.lines("SELECT * FROM v") == OPEN_ROWS

    view_lake.update("v", "ADD_OR_REPLACE", athena(WIDER), force=True)
    assert dialects(view_lake.valid("v")) == {"SPARK": True, "ATHENA": False}
    assert reader.sql.lines("SELECT pin FROM v") == ["10", "20"]
    view_lake.update("v", "REPLACE", spark(), force=True, **DESCRIBED)
    assert dialects(view_lake.valid("v")) == {"SPARK": False, "ATHENA": True}
    with fails("VIEW_IS_STALE", "Replace its ATHENA dialect"):
        reader.sql("SELECT * FROM v")
    view_lake.update("v", "DROP", {"Dialect": "ATHENA", "DialectVersion": "3"})
    assert dialects(view_lake.get("v")) == {"SPARK": False}
    assert len(view_lake.caller.glue.get_table_versions(DatabaseName="db", TableName="v")["TableVersions"]) == 5


def test_a_request_that_cannot_be_right_is_refused_at_once(view_lake):
    view_lake.create("v", spark(), **DESCRIBED)
    for message, call in {
        "already present": lambda: view_lake.update("v", "ADD", spark()),
        "not present; use ADD": lambda: view_lake.update("v", "REPLACE", athena()),
        "last dialect": lambda: view_lake.update("v", "DROP", spark()),
        "action must be one of": lambda: view_lake.caller.glue.update_table(
            **view_lake.at, TableInput=view_lake.input("v", [athena()])
        ),
        "cannot become one": lambda: Views(view_lake.root).update("people", "ADD", spark()),
        "given twice": lambda: view_lake.create("w", athena(), athena()),
        "columns must be provided": lambda: view_lake.create("w", spark(), athena()),
        "SubObjects must name": lambda: view_lake.create("w", spark(), columns=DESCRIBED["columns"]),
        "without its database. Write db.people": lambda: view_lake.create(
            "w", spark("SELECT * FROM people"), **DESCRIBED
        ),
        "only protected views": lambda: view_lake.create("w", athena(), IsProtected=False),
        "Expanded Text is not supported": lambda: view_lake.create("w", {**athena(), "ViewExpandedText": "x"}),
        "does not exist in account": lambda: view_lake.create("w", athena(connection="other")),
        "must be a role, and the caller is none": lambda: Views(view_lake.root).create("w", athena()),
        "change only with a ViewDefinition": lambda: view_lake.caller.glue.update_table(
            **view_lake.at, TableInput={"Name": "v", "StorageDescriptor": {"Columns": columns(x="int")}}
        ),
    }.items():
        with invalid(message):
            call()
    assert names(view_lake.root.glue.get_tables(**view_lake.at)["TableList"]) == ["orders", "people", "v"]
    view_lake.caller.glue.update_table(**view_lake.at, TableInput={"Name": "v", "Description": "open people"})
    view = view_lake.get("v")
    assert "Status" not in view and dialects(view) == {"SPARK": False} and column_names(view) == ["id", "who"]


def test_each_missing_precondition_of_a_base_table_is_named(view_lake):
    root = view_lake.root
    view_lake.own(f"CREATE TABLE outside WITH (external_location = '{view_lake.folder}/outside') AS SELECT 1 AS id")
    for name in ("ungrantable", "partial", "open"):
        view_lake.own(f"CREATE TABLE {name} AS SELECT 1 AS id, 2 AS n")
    view_lake.own("CREATE VIEW classic AS SELECT 1 AS id")
    root.glue.create_database(DatabaseInput={"Name": "link", "TargetDatabase": {"CatalogId": ACCOUNT, **view_lake.at}})
    root.grant(view_lake.caller, database("link"), "DESCRIBE")
    for name in ("outside", "open", "classic"):
        root.grant(view_lake.caller, table("db", name), "SELECT", grantable=True)
    root.grant(view_lake.caller, table("db", "ungrantable"), "SELECT")
    root.grant(view_lake.caller, some_columns("db", "partial", ["id"]), "SELECT", grantable=True)
    root.grant("IAM_ALLOWED_PRINCIPALS", table("db", "open"), "ALL")
    for source, message in {
        "outside": "db.outside is not registered. Register it",
        "ungrantable": "needs SELECT with the grant option on all rows and columns of db.ungrantable",
        "partial": "needs SELECT with the grant option",
        "open": "Revoke those of IAM_ALLOWED_PRINCIPALS",
        "classic": "db.classic is a view",
        "link.people": "in their own account. Write db.people",
        "nothing": "db.nothing does not exist",
    }.items():
        view_lake.create("v", athena(f"SELECT id FROM {source}"))
        assert message in view_lake.failure("v")
        with invalid("failed its first validation"):
            view_lake.update("v", "ADD", athena())
        view_lake.caller.glue.delete_table(**view_lake.at, Name="v")


def test_only_the_definer_or_one_who_may_pass_it_changes_a_definition(view_lake):
    root, definer = view_lake.root, view_lake.caller.arn
    editor = Views(root.role("editor", QUERY))
    root.grant(editor.caller, database("db"), "CREATE_TABLE")
    view_lake.create("v", athena())
    view_lake.valid("v")
    root.grant(editor.caller, table("db", "v"), "ALL")
    narrowed = Views(root.assume(definer, Policy=policy(QUERY)))
    for who in (editor, narrowed):
        with denied("iam:PassRole"):
            who.create("w", athena(), Definer=definer)
        with denied("iam:PassRole"):
            who.update("v", "REPLACE", athena(WIDER))
        with fails("PERMISSION_DENIED", "iam:PassRole"):
            who.sql(f"ALTER VIEW v UPDATE DIALECT AS {WIDER}")
    with fails("GENERIC_USER_ERROR", "multi-dialect"):
        editor.sql("CREATE OR REPLACE VIEW v AS SELECT 1 AS id, 'x' AS who")
    forged = {"Name": "v", "Parameters": view_lake.own.table("orders")["Parameters"]}
    with denied("iam:PassRole"):
        editor.caller.glue.update_table(**view_lake.at, TableInput=forged)
    with invalid("change only with a ViewDefinition"):
        editor.caller.glue.update_table(**view_lake.at, TableInput={"Name": "v", "ViewExpandedText": WIDER})
    passing = {"Effect": "Allow", "Action": "iam:PassRole", "Resource": definer}
    root.iam.put_role_policy(RoleName="editor", PolicyName="pass", PolicyDocument=policy(passing))
    editor.update("v", "REPLACE", athena(WIDER))
    assert editor.valid("v")["ViewDefinition"]["Definer"] == definer

    half = definer_role(root, "half", SERVICES[:1])
    with pytest.raises(Exception, match="must trust glue.amazonaws.com and lakeformation"):
        Views(root).create("w", athena(), Definer=half.arn)
    with denied("needs CREATE_TABLE on database db"):
        Views(root).create("w", athena(), Definer=definer_role(root, "idle").arn)


def test_a_foreign_definer_needs_a_data_source_and_cannot_have_redshift(view_lake):
    root = view_lake.root
    root.organizations.create_organization()
    root.govern(Parameters={"CROSS_ACCOUNT_VERSION": "4"})
    admin = root.new_account("producer")
    role = definer_role(admin, "pipeline")
    view_lake.grant_definer(role)
    admin.glue.create_database(DatabaseInput={"Name": "rl", "TargetDatabase": {"CatalogId": ACCOUNT, **view_lake.at}})
    admin.grant(role, database("rl"), "DESCRIBE")
    foreign = Views(role, "rl")
    add_connection(admin, "sourceless")
    add_connection(admin, DATA_SOURCE="central")
    with invalid("needs a data source"):
        foreign.create("v", athena(connection="sourceless"))
    with invalid(f"Create an Athena data catalog of type GLUE with catalog-id {ACCOUNT}"):
        foreign.create("v", athena())
    admin.athena.create_data_catalog(Name="central", Type="GLUE", Parameters={"catalog-id": ACCOUNT})

    foreign.create("linked", athena("SELECT id FROM rl.people"))
    assert "Write db.people" in foreign.failure("linked")
    foreign.create("v", athena(PUBLIC.replace("db.", "central.db.")))
    assert foreign.valid("v")["ViewDefinition"]["SubObjects"] == [table_arn("people")]
    foreign.sql(f"CREATE PROTECTED MULTI DIALECT VIEW by_ddl SECURITY DEFINER AS {PUBLIC}")
    assert view_lake.own.lines("SELECT * FROM v") == view_lake.own.lines("SELECT * FROM by_ddl") == OPEN_ROWS

    redshift = {"Dialect": "REDSHIFT", "DialectVersion": "1.0", "ViewOriginalText": PUBLIC}
    with invalid("REDSHIFT dialect cannot have a definer in another account"):
        foreign.update("v", "ADD", redshift)
    view_lake.create("local", athena(), redshift)
    assert dialects(view_lake.valid("local")) == {"ATHENA": False, "REDSHIFT": False}


def test_athenas_statements_touch_only_its_own_dialect(view_lake):
    create = "PROTECTED MULTI DIALECT VIEW v SECURITY DEFINER"
    ((shown,),) = view_lake.sql(f"CREATE {create} SHOW VIEW JSON AS {PUBLIC}")
    assert column_names(json.loads(shown)) == ["id", "who"] and view_lake.sql("SHOW VIEWS") == []
    view_lake.sql(f"CREATE {create} AS {WIDER}")
    view_lake.sql(f"CREATE OR REPLACE {create} AS {PUBLIC}")
    assert "\n".join(view_lake.sql.column("SHOW CREATE VIEW v")).endswith(PUBLIC)
    view_lake.update("v", "ADD", spark())
    with pytest.raises(Exception, match=r"also has the dialect \[SPARK 1.0\]"):
        view_lake.sql(f"CREATE OR REPLACE {create} AS {PUBLIC}")
    with pytest.raises(Exception, match="storage descriptor mismatch"):
        view_lake.sql(f"ALTER VIEW v UPDATE DIALECT AS {WIDER}")
    view_lake.sql("ALTER VIEW v DROP DIALECT")
    assert dialects(view_lake.get("v")) == {"SPARK": False}
    view_lake.sql(f"ALTER VIEW v FORCE ADD DIALECT AS {WIDER}")
    assert dialects(view_lake.get("v")) == {"SPARK": True, "ATHENA": False}
    assert view_lake.sql.lines("SELECT pin FROM v") == ["10", "20"]
    view_lake.sql("DROP VIEW v")
    assert view_lake.sql("SHOW VIEWS") == []
