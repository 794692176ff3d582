"""`lakebinder access who`, `what` and `enforce`, and what the doctor and `explain` say of grants."""

import json
import random

import pytest
from botocore.exceptions import ClientError

from support.audit import access, audit, catalog_changes, event_summaries
from support.browser import ConsoleSession, chromium
from support.errors import denied
from support.glue import columns, make_table
from support.iam import ALLOW_ALL
from support.lake_formation import database, principal, some_columns, table, tagged

IAM_ALLOWED = "IAM_ALLOWED_PRINCIPALS"
READ, EVERYTHING = ["SELECT", "DESCRIBE"], ["SELECT", "ALTER", "DROP", "DELETE", "INSERT", "DESCRIBE"]
GETS = {**ALLOW_ALL, "Action": ["glue:Get*", "lakebinder:*"]}


def who(asker, name="sales.customers"):
    return {it["Principal"]: it for it in access(asker, "who", name)["Access"]}


def place(entry):
    return ".".join(entry[it] for it in ("DatabaseName", "TableName") if it in entry)


def what(asker, name):
    return {place(it): it["Permissions"] for it in access(asker, "what", name)["Access"]}


def in_pages(asker, operation, **request):
    found, token = [], {}
    while token is not None:
        page = asker.call_lakebinder(operation, **request, **token)
        assert len(page["Access"]) <= request["MaxResults"]
        found += page["Access"]
        token = {"NextToken": page["NextToken"]} if "NextToken" in page else None
    return found


def tag_customers(root):
    root.lakeformation.create_lf_tag(TagKey="class", TagValues=["public", "pii"])
    root.tag(database("sales"), **{"class": "public"})
    root.tag(some_columns("sales", "customers", ["credit_card_number"]), **{"class": "pii"})
    return tagged("TABLE", **{"class": "public"})


def all_tables(name):
    return {"Table": {"DatabaseName": name, "TableWildcard": {}}}


def test_who_expands_every_kind_of_grant_and_agrees_with_explain(lake):
    names = ("admin", "by_tag", "of_all", "filtered", "idle")
    admin, by_tag, of_all, filtered, idle = (lake.role(it, ALLOW_ALL) for it in names)
    reader, powerless = lake.user("reader", GETS), lake.user("powerless")
    lake.govern(admin)
    lake.grant(by_tag, tag_customers(lake), "SELECT")
    lake.grant(of_all, all_tables("sales"), "SELECT", "INSERT", grantable=True)
    lake.grant(filtered, lake.filter("sales", "customers", "eu", "region = 'eu'", ["email"]), "SELECT")
    lake.grant(reader, table("sales", "customers"), "SELECT", "DROP")
    found = who(lake)
    assert {arn: it["Permissions"] for arn, it in found.items()} == {
        lake.arn: EVERYTHING,
        admin.arn: ["DESCRIBE"],
        of_all.arn: ["SELECT", "INSERT", "DESCRIBE"],
        **{it.arn: READ for it in (by_tag, filtered, reader)},
    }
    assert [it["Name"] for it in found[by_tag.arn]["Columns"]] == ["customer_name", "email", "region"]
    assert {it["Rows"] for it in found[filtered.arn]["Columns"]} == {"region = 'eu'"} and "Columns" not in found[
        of_all.arn
    ]
    assert (found[reader.arn]["BlockedByIam"], found[admin.arn]["Reasons"]) == (
        ["DROP"],
        ["being a data lake administrator"],
    )
    assert "only email, region where region = 'eu'" in lake.command("access", "who", "sales.customers").stdout
    assert who(admin) == found and who(by_tag) == {by_tag.arn: found[by_tag.arn]}
    for name in ("sales.customers", "sales.absent"):
        assert "does not exist or requester is not authorized" in idle.command("access", "who", name).stderr

    for grantee in (f"{lake.account}:IAMPrincipals", IAM_ALLOWED):
        lake.grant(grantee, table("sales", "customers"), "ALL" if grantee == IAM_ALLOWED else "DESCRIBE")
        found = who(lake)
        assert any(grantee in it for it in found[idle.arn]["Reasons"])
        for caller in (admin, by_tag, of_all, filtered, idle, reader, powerless):
            rights = access(lake, "explain", caller.arn, "sales.customers")["Rights"]
            allowed = {it["Name"] for it in rights if it["Allowed"] and "FILES" not in it["Name"]}
            assert set(found.get(caller.arn, {}).get("Permissions", [])) == allowed
    assert (found[idle.arn]["Permissions"], found[by_tag.arn]["Permissions"]) == (EVERYTHING, READ)
    paged = in_pages(lake, "ListTableAccess", DatabaseName="sales", TableName="customers", MaxResults=2)
    assert sorted(it["Principal"] for it in paged) == list(found)


def test_other_accounts_are_listed_as_far_as_each_asker_may_know(lake):
    lake.organizations.create_organization()
    owner, guest, third = (lake.new_account(it) for it in ("owner", "guest", "third"))
    owner.govern(owner, Parameters={"CROSS_ACCOUNT_VERSION": "4"})
    owner.glue.create_database(DatabaseInput={"Name": "sales"})
    for name in ("customers", "direct", "unshared"):
        owner.glue.create_table(
            DatabaseName="sales",
            TableInput={
                "Name": name,
                "StorageDescriptor": {"Columns": columns(email="string", credit_card_number="string")},
            },
        )
    by_tags, named = tag_customers(owner), f"{owner.account}:sales.customers"
    owner.tag(table("sales", "unshared"), **{"class": "pii"})
    owner.tag(table("sales", "direct"), **{"class": "pii"})
    owner.grant(guest.account, by_tags, "SELECT", grantable=True)
    analyst = guest.role("analyst", ALLOW_ALL)
    guest.grant(analyst, some_columns("sales", "customers", ["email"], CatalogId=owner.account), "SELECT")
    owner.grant(analyst, table("sales", "direct"), "SELECT")

    roots = {it: f"arn:aws:iam::{it.account}:root" for it in (owner, guest)}
    assert set(who(owner)) == {roots[owner], owner.arn, guest.account}
    assert "tables tagged class=public" in who(owner)[guest.account]["Reasons"][0]
    assert set(who(owner, "sales.direct")) == {roots[owner], owner.arn, analyst.arn}
    assert set(who(guest, named)) == {roots[guest], guest.arn, analyst.arn}
    assert "credit_card" not in json.dumps([who(guest, named), access(guest, "what", "role/analyst")])
    assert set(who(lake, named)) == {roots[owner], owner.arn, guest.account, guest.arn, analyst.arn}
    assert "not authorized" in third.command("access", "who", named).stderr

    assert what(owner, guest.account) == {"sales.customers": READ} and what(owner, third.account) == {}
    shared = {name: it for name, it in what(analyst, "role/analyst").items() if name}
    assert shared == {"sales.customers": READ, "sales.direct": READ}
    assert "sales.direct" not in what(guest, "role/analyst") and "sales.direct" in what(lake, analyst.arn)
    for asker, name in [(owner, analyst.arn), (analyst, guest.arn), (analyst, owner.account)]:
        assert "Only a data lake administrator" in asker.command("access", "what", name).stderr

    organization = lake.organizations.describe_organization()["Organization"]["Arn"]
    owner.grant(organization, table("sales", "unshared"), "DESCRIBE")
    assert {lake.account, guest.account, third.account} < set(who(owner, "sales.unshared"))
    with chromium() as browser, ConsoleSession(browser, lake.server.url) as me:
        admin = owner.user("ann", ALLOW_ALL)
        owner.govern(owner, admin)
        me.sign_in(admin).open("/table", db="sales", table="customers", tab="access")
        me.expect_text(f"Account {guest.account}", "tables tagged class=public", "some rows or columns")
        assert "analyst" not in me.main.inner_text()
        me.open("/table", db="sales", table="unshared", tab="history")
        me.expect_text("CreateTable", "AddLFTagsToResource", "GrantPermissions")


def test_what_pages_through_the_catalog_its_databases_and_tables(lake):
    role = lake.role("analyst", ALLOW_ALL)
    for name in ("a", "b", "c"):
        lake.glue.create_database(DatabaseInput={"Name": name})
        for number in range(3):
            make_table(lake.glue, name, name=f"t{number}")
    lake.grant(role, all_tables("a"), "SELECT")
    lake.grant(role, database("b"), "CREATE_TABLE")
    lake.grant(role, table("c", "t1"), "ALL")
    lake.grant(role, tag_customers(lake), "SELECT")
    assert what(lake, "role/analyst") == {
        "": ["CREATE_DATABASE"],
        **{f"a.t{number}": READ for number in range(3)},
        "b": ["DESCRIBE", "CREATE_TABLE"],
        "c.t1": EVERYTHING,
        "sales.customers": READ,
    }
    for name in ("role/analyst", "root"):
        for size in (1, 2, 4):
            paged = in_pages(lake, "ListPrincipalAccess", Principal=name, MaxResults=size)
            assert [place(it) for it in paged] == list(what(lake, name))
    assert "only customer_name, email, region" in role.command("access", "what", "role/analyst").stdout
    assert "does not exist" in lake.command("access", "what", "role/absent").stderr


def open_grants(root):
    return root.lakeformation.list_permissions(Principal=principal(IAM_ALLOWED))["PrincipalResourcePermissions"]


def losses(report):
    """Each as its principal, its object and a permission."""
    found = set()
    for loss in report["Losses"]:
        names = [f"{loss['DatabaseName']}.{it}" for it in loss["TableNames"]] or [place(loss)]
        found |= {(loss["Principal"], name, it) for name in names for it in loss["Permissions"]}
    return found


def test_enforce_leaves_iam_only_mode_for_good_and_says_who_loses_what(root):
    analyst, granted, admin = (root.role(it, ALLOW_ALL) for it in ("analyst", "granted", "admin"))
    reader, _ = root.user("reader", GETS), root.user("powerless")
    settings = root.lakeformation.get_data_lake_settings()["DataLakeSettings"]
    root.lakeformation.put_data_lake_settings(DataLakeSettings=settings | {"DataLakeAdmins": [principal(admin)]})
    for name in ("sales", "other"):
        root.glue.create_database(DatabaseInput={"Name": name, "Description": "kept"})
        make_table(root.glue, name)
    root.grant(granted, table("sales", "t"), "ALL")
    assert "takes a data lake administrator" in analyst.command("access", "enforce", "--dry-run").stderr
    assert "not found" in admin.command("access", "enforce", "absent").stderr

    before, planned = catalog_changes(root.server), access(admin, "enforce", "sales", "--dry-run")
    assert "Would revoke" in admin.command("access", "enforce", "--dry-run").stdout
    assert catalog_changes(root.server) == before
    assert access(admin, "enforce", "sales") == planned | {"DryRun": False}
    on_table = {(it[0], it[2]) for it in losses(planned) if it[1] == "sales.t"}
    assert on_table == {
        *((analyst.arn, it) for it in EVERYTHING),
        *((admin.arn, it) for it in EVERYTHING if it != "DESCRIBE"),
        *((reader.arn, it) for it in READ),
    }
    assert analyst.glue.get_table(DatabaseName="other", Name="t") and granted.glue.get_table(
        DatabaseName="sales", Name="t"
    )

    rest = access(admin, "enforce")
    assert [rest[it] for it in ("SettingsChanged", "CatalogClosed", "DatabasesClosed", "TablesClosed")] == [
        True,
        True,
        1,
        1,
    ]
    assert (analyst.arn, "", "CREATE_DATABASE") in losses(rest)
    root.glue.create_database(DatabaseInput={"Name": "later"})
    for name in ("sales", "other", "later"):
        make_table(root.glue, name, name="later")
        with denied():
            analyst.glue.get_table(DatabaseName=name, Name="later")
    with denied():
        analyst.glue.create_database(DatabaseInput={"Name": "mine"})
    assert open_grants(root) == [] and root.glue.get_database(Name="sales")["Database"]["Description"] == "kept"
    assert root.lakeformation.get_data_lake_settings()["DataLakeSettings"]["DataLakeAdmins"] == [principal(admin)]

    before = catalog_changes(root.server)
    assert "nothing to change" in admin.command("access", "enforce").stdout and catalog_changes(root.server) == before
    assert event_summaries(root, "--changes", "--what", "EnforceAccess") == [
        *("PutDataLakeSettings", "UpdateDatabase sales", "RevokePermissions sales", "RevokePermissions sales.t"),
        "PutDataLakeSettings",
        *("UpdateDatabase other", "RevokePermissions", "RevokePermissions other", "RevokePermissions other.t"),
    ]
    assert "role/admin" in audit(root, "--changes", "--on", "sales.t")[0]["userIdentity"]["arn"]


@pytest.mark.parametrize(
    "action", ["lakeformation:PutDataLakeSettings", "lakeformation:RevokePermissions", "glue:UpdateDatabase"]
)
def test_enforce_does_nothing_that_iam_denies_its_caller(root, action):
    admin = root.role("admin", ALLOW_ALL, {"Effect": "Deny", "Action": action, "Resource": "*"})
    settings = root.lakeformation.get_data_lake_settings()["DataLakeSettings"]
    root.lakeformation.put_data_lake_settings(DataLakeSettings=settings | {"DataLakeAdmins": [principal(admin)]})
    root.glue.create_database(DatabaseInput={"Name": "sales"})
    done = admin.command("access", "enforce")
    assert done.returncode == 1 and action in done.stderr and len(open_grants(root)) == 2


def test_the_losses_are_what_differs_before_and_after(root):
    pick = random.Random(7)
    on_some = {
        "Effect": "Deny",
        "Action": ["glue:GetTable", "glue:DeleteTable"],
        "Resource": "arn:aws:glue:*:*:table/a/t1*",
    }
    of_one = {**ALLOW_ALL, "Resource": [f"arn:aws:glue:*:*:{it}" for it in ("catalog", "database/b", "table/b/t2*")]}
    policies = [[ALLOW_ALL], [ALLOW_ALL], [GETS], [ALLOW_ALL, on_some], [of_one], []]
    people = [root.role(f"r{number}", *it) for number, it in enumerate(policies)]
    root.lakeformation.create_lf_tag(TagKey="class", TagValues=["public", "pii"])
    root.grant(people[0], tagged("TABLE", **{"class": "public"}), "SELECT", "INSERT")
    for name in ("a", "b"):
        root.glue.create_database(DatabaseInput={"Name": name})
    root.tag(database("a"), **{"class": "public"})
    root.grant(people[1], all_tables("b"), "SELECT")
    # More than one step takes.
    for number in range(1050):
        at = (pick.choice("ab"), f"t{number}")
        root.glue.create_table(
            DatabaseName=at[0], TableInput={"Name": at[1], "StorageDescriptor": {"Columns": columns(x="int", y="int")}}
        )
        match pick.randrange(40):
            case 0:
                root.tag(table(*at), **{"class": pick.choice(["public", "pii"])})
            case 1:
                root.grant(pick.choice(people), some_columns(*at, ["x"]), "SELECT")
            case 2:
                root.grant(pick.choice([*people, f"{root.account}:IAMPrincipals"]), table(*at), "ALTER")
            case 3:
                root.revoke(IAM_ALLOWED, table(*at), "ALL")
                root.grant(IAM_ALLOWED, table(*at), "SELECT", "DROP")

    def held():
        return {(it.arn, name, one) for it in people for name, all in what(root, it.arn).items() for one in all}

    before, planned = held(), access(root, "enforce", "--dry-run")
    assert access(root, "enforce") == planned | {"DryRun": False} and planned["TablesClosed"] == 1050
    assert losses(planned) == {it for it in before - held() if "." in it[1] or it[2] != "DESCRIBE"}
    assert open_grants(root) == []


def findings(asker, kind):
    found = json.loads(asker.command("doctor", "--json").stdout)["Findings"]
    return [it["Message"] for it in found if it["Kind"] == kind]


def notes(asker, caller, name="sales.customers"):
    return "\n".join(access(asker, "explain", caller.arn, name)["Notes"])


def test_the_doctor_and_explain_say_where_aws_would_not_restrict(root):
    root.glue.create_database(DatabaseInput={"Name": "sales"})
    root.add_customers("sales")
    limited, by_tag, opted_in, whole = (root.role(it, ALLOW_ALL) for it in ("limited", "by_tag", "opted_in", "whole"))
    root.grant(whole, table("sales", "customers"), "SELECT")
    assert findings(root, "open-on-aws") == []
    root.grant(by_tag, tag_customers(root), "SELECT")
    for caller in (limited, opted_in):
        root.grant(caller, some_columns("sales", "customers", ["email"]), "SELECT")
    root.lakeformation.create_lake_formation_opt_in(Principal=principal(opted_in), Resource=table("sales", "customers"))
    (message,) = findings(root, "open-on-aws")
    assert f"2 grantees, such as {by_tag.arn}, {limited.arn}," in message and findings(whole, "open-on-aws") == []
    assert ["AWS would not" in notes(root, it) for it in (limited, by_tag, opted_in, whole)] == [
        True,
        True,
        False,
        False,
    ]
    access(root, "enforce", "sales")
    assert findings(root, "open-on-aws") == [] and notes(root, limited) == ""


def text_table(**types):
    serde = {"SerializationLibrary": "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"}
    storage = {"Columns": columns(**types), "SerdeInfo": serde, "Location": "s3://lake/t"}
    return {"Name": "t", "StorageDescriptor": storage | {"InputFormat": "org.apache.hadoop.mapred.TextInputFormat"}}


def test_the_doctor_finds_a_grant_that_a_change_of_columns_has_outdated(lake):
    role, on = lake.role("analyst", ALLOW_ALL), some_columns("sales", "t", ["name", "country"])
    lake.glue.create_table(DatabaseName="sales", TableInput=text_table(name="string", ssn="string", country="string"))
    lake.grant(role, on, "SELECT")
    assert findings(lake, "outdated-grant") == []
    lake.glue.update_table(DatabaseName="sales", TableInput=text_table(name="string", country="string"))
    (message,) = findings(lake, "outdated-grant")
    found = who(lake, "sales.t")[role.arn]
    assert role.arn in message and found["Permissions"] == ["DESCRIBE"] and "outdated" in found["Reasons"][0]
    lake.grant(role, on, "SELECT")
    assert findings(lake, "outdated-grant") == []


def test_explain_names_the_tags_that_are_kept_from_a_replaced_table(lake):
    role = lake.role("analyst", ALLOW_ALL)
    lake.grant(role, tag_customers(lake), "SELECT")
    assert notes(lake, role) == ""
    lake.glue.delete_table(DatabaseName="sales", Name="customers")
    lake.add_customers("sales")
    assert "does not reach the column credit_card_number, which keeps the LF-Tag class" in notes(lake, role)
    assert notes(role, role) == ""
    lake.tag(table("sales", "customers"), **{"class": "pii"})
    lake.glue.delete_table(DatabaseName="sales", Name="customers")
    lake.add_customers("sales")
    assert "does not reach the table, which keeps the LF-Tag class" in notes(lake, role)
    with pytest.raises(ClientError):
        role.glue.get_table(DatabaseName="sales", Name="customers")
