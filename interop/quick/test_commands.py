"""`lakebinder account` and `lakebinder access`."""

import json

from harness.server import ACCOUNT, Server
from support.callers import Caller
from support.files import make_certificate
from support.iam import ALLOW_ALL
from support.lake_formation import database, some_columns, table, tagged


def failure(outcome):
    assert (outcome.returncode, outcome.stdout) == (1, "")
    return outcome.stderr


def explain(asker, who, name="sales.customers"):
    reply = json.loads(asker.command("access", "explain", who, name, "--json").stdout)
    allowed = [right["Name"] for right in reply["Rights"] if right["Allowed"]]
    return allowed, "\n".join([*(reason for right in reply["Rights"] for reason in right["Reasons"]), *reply["Notes"]])


def test_accounts_are_made_and_listed_by_the_first_account(root):
    made = root.command("account", "create", "data science", "--id", "012345678901").stdout
    role = "arn:aws:iam::012345678901:role/OrganizationAccountAccessRole"
    assert f"--role-arn {role}" in made
    assert root.command("account", "list").stdout.splitlines() == [
        "ID            NAME          IN ORGANIZATION",
        "000000000000  management    no",
        "012345678901  data science  no",
    ]
    assert "already exists" in failure(root.command("account", "create", "twin", "--id", "012345678901"))
    assert "012345678901" in failure(root.command("account", "create", "data science"))
    assert "printable" in failure(root.command("account", "create", "a\x1b[2J"))
    assert "first account" in failure(root.assume(role).command("account", "list"))
    assert "AWS_ENDPOINT_URL is not set" in failure(root.command("account", "list", AWS_ENDPOINT_URL=""))
    assert "signature does not match" in failure(root.command("account", "list", AWS_SECRET_ACCESS_KEY="wrong"))
    root.server.stop()
    assert "does not answer" in failure(root.command("account", "list"))


def test_the_commands_check_a_servers_certificate(tmp_path):
    certificate, key = make_certificate(tmp_path)
    with Server(tmp_path, "--tls-cert", str(certificate), "--tls-key", str(key)) as server:
        assert "certificate" in failure(Caller(server).command("account", "list"))
        assert ACCOUNT in Caller(server).command("account", "list", AWS_CA_BUNDLE=str(certificate)).stdout


def test_explain_names_the_policy_grant_or_tag_behind_each_right(lake):
    no_drop = {"Sid": "NoDrop", "Effect": "Deny", "Action": "glue:DeleteTable", "Resource": "*"}
    role, nobody = lake.role("analyst", ALLOW_ALL, no_drop), lake.role("nobody")
    lake.lakeformation.create_lf_tag(TagKey="zone", TagValues=["gold", "raw"])
    lake.tag(database("sales"), zone="raw")
    lake.grant(role, tagged("TABLE", zone="gold"), "ALL")
    lake.grant(role, some_columns("sales", "customers", ["email"]), "SELECT")
    allowed, why = explain(lake, "role/analyst")
    assert allowed == ["DESCRIBE", "SELECT", "READ FILES"]
    assert f"the grant of SELECT on columns email of sales.customers to {role.arn}" in why
    assert "zone=gold to " in why and "gives nothing by itself: the table's LF-Tag zone has no such value" in why

    lake.tag(table("sales", "customers"), zone="gold")
    allowed, why = explain(lake, role.arn)
    assert allowed == ["DESCRIBE", "SELECT", "INSERT", "DELETE", "ALTER", "READ FILES", "WRITE FILES"]
    assert "statement NoDrop of inline policy own denies glue:DeleteTable" in why
    assert "the grant of ALL on tables tagged zone=gold" in why
    allowed, why = explain(lake, "role/nobody")
    assert allowed == [] and "no policy allows glue:GetTable" in why and "no grant gives it" in why
    assert (
        "DROP         no       IAM: statement NoDrop"
        in role.command("access", "explain", "role/analyst", "sales.customers").stdout
    )

    admin = lake.new_account("consumer")
    lake.grant(admin.account, table("sales", "customers"), "SELECT")
    admin.glue.create_database(
        DatabaseInput={"Name": "link", "TargetDatabase": {"CatalogId": ACCOUNT, "DatabaseName": "sales"}}
    )
    allowed, why = explain(lake, admin.arn, "link.customers")
    assert allowed == [] and "has not accepted the share" in why

    assert "administrator" in failure(role.command("access", "explain", nobody.arn, "sales.customers"))
    assert "does not exist" in failure(lake.command("access", "explain", "role/typo", "sales.customers"))
    assert "sales.typo not found" in failure(lake.command("access", "explain", "root", "sales.typo"))
    assert "DATABASE.TABLE" in failure(lake.command("access", "explain", "root", "customers"))
