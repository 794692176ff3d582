import json

import pytest

from harness.server import ACCOUNT, Server
from support.callers import Caller
from support.errors import denied, refused
from support.glue import all_pages, column_names, make_table, names
from support.iam import ALLOW_ALL
from support.lake_formation import database, principal, some_columns, table, tagged

OWNERS = {"CatalogId": ACCOUNT}
NAMED = {**OWNERS, "DatabaseName": "sales", "Name": "customers"}
CUSTOMERS = {"Table": NAMED}
VERSION_4 = {"Parameters": {"CROSS_ACCOUNT_VERSION": "4"}}


def invitation(receiver):
    (found,) = receiver.ram.get_resource_share_invitations()["resourceShareInvitations"]
    return found["status"], {"resourceShareInvitationArn": found["resourceShareInvitationArn"]}


def accept(receiver):
    receiver.ram.accept_resource_share_invitation(**invitation(receiver)[1])


@pytest.fixture
def nodes(new_store, tmp_path):
    """Two nodes on PostgreSQL. SQLite has only one."""
    store = new_store()
    with Server(tmp_path / "a", store=store) as first:
        if not store:
            yield [first]
            return
        with Server(tmp_path / "b", store=store) as second:
            yield [first, second]


def test_a_second_account_accepts_links_regrants_and_loses_access_at_once(nodes):
    owner = Caller(nodes[0])
    owner.govern()
    owner.glue.create_database(DatabaseInput={"Name": "sales"})
    owner.add_customers("sales")
    owner.add_customers("sales", "unshared")
    admin = owner.new_account("consumer", "--id", "222222222222")
    analyst = admin.role("analyst", ALLOW_ALL)
    shared = some_columns("sales", "customers", ["customer_name", "email"], **OWNERS)
    owner.grant(admin.account, shared, "SELECT", grantable=True)

    with denied():
        admin.glue.get_table(**NAMED)
    assert admin.glue.get_databases(ResourceShareType="FOREIGN")["DatabaseList"] == []
    assert admin.lakeformation.list_permissions(ResourceType="TABLE")["PrincipalResourcePermissions"] == []
    assert invitation(admin)[0] == "PENDING"
    with refused("ResourceShareInvitationArnNotFoundException"):
        owner.ram.accept_resource_share_invitation(**invitation(admin)[1])
    accept(admin)
    with refused("ResourceShareInvitationAlreadyAcceptedException"):
        accept(admin)
    (share,) = admin.ram.get_resource_shares(resourceOwner="OTHER-ACCOUNTS")["resourceShares"]
    (received,) = admin.lakeformation.list_permissions(ResourceType="TABLE")["PrincipalResourcePermissions"]
    assert received["AdditionalDetails"]["ResourceShare"] == [share["resourceShareArn"]] and share["name"].startswith(
        "LakeFormation"
    )
    assert admin.glue.get_databases()["DatabaseList"] == []
    assert [
        (found["CatalogId"], found["Name"])
        for found in admin.glue.get_databases(ResourceShareType="ALL")["DatabaseList"]
    ] == [(ACCOUNT, "sales")]

    admin.glue.create_database(DatabaseInput={"Name": "link", "TargetDatabase": {**OWNERS, "DatabaseName": "sales"}})
    assert names(admin.glue.get_tables(DatabaseName="link")["TableList"]) == ["customers"]
    for who, resource, permission in [
        (analyst, CUSTOMERS, "SELECT"),
        (analyst, CUSTOMERS, "ALTER"),
        (ACCOUNT, shared, "SELECT"),
        ("IAM_ALLOWED_PRINCIPALS", shared, "SELECT"),
    ]:
        with denied(status=403):
            admin.grant(who, resource, permission)
    admin.grant(analyst, some_columns("sales", "customers", ["email"], **OWNERS), "SELECT")
    through_link = {"DatabaseName": "link", "Name": "customers"}
    with denied():
        analyst.glue.get_table(**through_link)
    admin.grant(analyst, database("link"), "DESCRIBE")

    readers = [analyst.at(node).glue for node in nodes]
    for _ in range(3):
        for glue in readers:
            assert column_names(glue.get_table(**through_link)["Table"]) == ["email"]
            assert column_names(glue.get_partitions(DatabaseName="link", TableName="customers")["Partitions"][0]) == [
                "email"
            ]
        owner.revoke(admin.account, shared, "SELECT")
        for glue in reversed(readers):
            with denied():
                glue.get_table(**through_link)
            with denied():
                glue.get_table(**NAMED)
            assert glue.search_tables(ResourceShareType="ALL")["TableList"] == []
        owner.grant(admin.account, shared, "SELECT", grantable=True)

    admin.iam.delete_role_policy(RoleName="analyst", PolicyName="own")
    with denied("no identity-based policy"):
        readers[-1].get_table(**through_link)


def test_a_rejected_share_gives_nothing_until_a_new_invitation_is_accepted(lake):
    admin = lake.new_account("consumer")
    lake.grant(admin.account, CUSTOMERS, "SELECT")
    admin.ram.reject_resource_share_invitation(**invitation(admin)[1])
    with refused("ResourceShareInvitationAlreadyRejectedException"):
        accept(admin)
    with denied():
        admin.glue.get_table(**NAMED)
    lake.grant(admin.account, CUSTOMERS, "SELECT")
    accept(admin)
    admin.glue.get_table(**NAMED)
    with denied("grant option", 403):
        admin.grant(admin.role("analyst"), CUSTOMERS, "SELECT")
    for call, request in [
        (admin.glue.get_connections, OWNERS),
        (admin.glue.delete_table, NAMED),
        (admin.glue.create_database, {**OWNERS, "DatabaseInput": {"Name": "d"}}),
    ]:
        with denied():
            call(**request)


def test_inside_the_organisation_a_share_holds_at_once(lake):
    organizations, request = lake.organizations, {"Email": "sales@example.com", "AccountName": "member"}
    with refused("AWSOrganizationsNotInUseException"):
        organizations.create_account(**request)
    organization = organizations.create_organization()["Organization"]
    with refused("AlreadyInOrganizationException"):
        organizations.create_organization()
    status = organizations.create_account(**request)["CreateAccountStatus"]
    assert (
        organizations.describe_create_account_status(CreateAccountRequestId=status["Id"])["CreateAccountStatus"]
        == status
    )
    assert organizations.create_account(**request)["CreateAccountStatus"]["FailureReason"] == "EMAIL_ALREADY_EXISTS"
    member = lake.assume(f"arn:aws:iam::{status['AccountId']}:role/OrganizationAccountAccessRole")
    member.govern(member)
    second, outsider = lake.new_account("second"), lake.new_account("outsider", "--standalone")
    assert {account["Id"] for account in all_pages(organizations.list_accounts, "Accounts", MaxResults=2)} == {
        ACCOUNT,
        member.account,
        second.account,
    }
    for call, arguments in [
        (member.organizations.create_account, request),
        (member.organizations.list_accounts, {}),
        (outsider.organizations.create_organization, {}),
    ]:
        with denied("first account"):
            call(**arguments)

    lake.grant(member.account, CUSTOMERS, "SELECT")
    member.glue.get_table(**NAMED)
    assert member.ram.get_resource_share_invitations()["resourceShareInvitations"] == []
    with denied():
        second.glue.get_table(**NAMED)
    lake.grant(organization["Arn"], CUSTOMERS, "DESCRIBE")
    assert names(second.glue.search_tables(ResourceShareType="FOREIGN")["TableList"]) == ["customers"]
    with denied():
        outsider.glue.get_table(**NAMED)

    # Each account has its own catalog, and lists run on through those that share with it.
    for account in (member, second):
        account.glue.create_database(DatabaseInput={"Name": "sales"})
        for name in ("a", "z"):
            make_table(account.glue, "sales", name=name)
    second.grant(member.account, {"Table": {"DatabaseName": "sales", "TableWildcard": {}}}, "SELECT")
    found = all_pages(member.glue.get_databases, "DatabaseList", ResourceShareType="ALL", MaxResults=1)
    assert [it["CatalogId"] for it in found] == sorted([ACCOUNT, member.account, second.account])
    assert names(all_pages(member.glue.search_tables, "TableList", ResourceShareType="ALL", MaxResults=2)) == [
        "a",
        "a",
        "customers",
        "z",
        "z",
    ]


def test_a_producers_role_is_granted_directly_and_creates_through_a_link(lake):
    admin = lake.new_account("producer")
    producer, colleague = admin.role("producer", ALLOW_ALL), admin.role("colleague", ALLOW_ALL)
    with refused("InvalidInputException", "CROSS_ACCOUNT_VERSION 3"):
        lake.grant(producer, database("sales"), "CREATE_TABLE")
    lake.govern(**VERSION_4)
    with refused("InvalidInputException", "DROP"):
        lake.grant(producer, database("sales"), "DROP")
    lake.grant(producer, database("sales"), "CREATE_TABLE")
    lake.grant(producer, CUSTOMERS, "SELECT", grantable=True)
    accept(admin)
    with denied():
        admin.glue.get_table(**NAMED)
    with denied("grant option", 403):
        producer.grant(colleague, CUSTOMERS, "SELECT")

    producer.glue.create_database(
        DatabaseInput={"Name": "central", "TargetDatabase": {**OWNERS, "DatabaseName": "sales"}}
    )
    make_table(producer.glue, "central", [["1"]], day="int")
    assert lake.glue.get_table(DatabaseName="sales", Name="t")["Table"]["CreatedBy"].endswith(
        "assumed-role/producer/test"
    )
    producer.grant(colleague, table("sales", "t", **OWNERS), "SELECT")
    assert names(colleague.glue.get_tables(**OWNERS, DatabaseName="sales")["TableList"]) == ["t"]
    lake.revoke(producer, CUSTOMERS, "SELECT")
    stolen = {"Name": "stolen", "StorageDescriptor": {"Location": "s3://lake/sales/customers"}}
    with denied("overlaps"):
        producer.glue.create_table(DatabaseName="central", TableInput=stolen)


def test_what_iam_alone_governs_is_shared_only_in_hybrid_mode(root):
    root.glue.create_database(DatabaseInput={"Name": "sales"})
    root.add_customers("sales")
    admin = root.new_account("consumer")
    with refused("InvalidInputException", "Illegal combination"):
        root.grant(admin.account, CUSTOMERS, "SELECT")
    root.lakeformation.register_resource(
        ResourceArn="arn:aws:s3:::lake", UseServiceLinkedRole=True, HybridAccessEnabled=True
    )
    root.grant(admin.account, some_columns("sales", "customers", ["email"]), "SELECT")
    accept(admin)
    assert column_names(admin.glue.get_table(**NAMED)["Table"]) == ["email"]


def test_a_consumer_narrows_what_it_received_by_tag_or_filter(lake):
    admin = lake.new_account("consumer")
    by_tag, by_filter = admin.role("by_tag", ALLOW_ALL), admin.role("by_filter", ALLOW_ALL)
    lake.lakeformation.create_lf_tag(TagKey="zone", TagValues=["gold", "raw"])
    lake.tag(CUSTOMERS, zone="gold")
    lake.grant(admin.account, tagged("TABLE", zone="gold"), "SELECT", grantable=True)
    accept(admin)
    assert admin.lakeformation.list_lf_tags(ResourceShareType="FOREIGN")["LFTags"] == [
        {**OWNERS, "TagKey": "zone", "TagValues": ["gold"]}
    ]
    gold, wider = (
        {"LFTagPolicy": {**OWNERS, **tagged("TABLE", zone=values)["LFTagPolicy"]}} for values in ("gold", "gold|raw")
    )
    with denied("grant option", 403):
        admin.grant(by_tag, wider, "SELECT")
    admin.grant(by_tag, gold, "SELECT")
    admin.grant(
        by_filter,
        admin.filter("sales", "customers", "cards", "credit_card_number LIKE '4%'", catalog=ACCOUNT),
        "SELECT",
    )
    admin.grant(by_filter, admin.filter("sales", "customers", "mail", "email LIKE 'a%'", catalog=ACCOUNT), "SELECT")
    assert len(column_names(by_tag.glue.get_table(**NAMED)["Table"])) == 3

    # The owner's rows are added to the consumer's, and a test of a withheld column ends.
    lake.tag(CUSTOMERS, zone="raw")
    lake.grant(
        admin.account, lake.filter("sales", "customers", "eu", "region = 'eu'", ["email"]), "SELECT", grantable=True
    )
    with denied():
        by_tag.glue.get_table(**NAMED)
    explained = json.loads(
        admin.command("access", "explain", by_filter.arn, f"{ACCOUNT}:sales.customers", "--json").stdout
    )
    assert explained["Columns"] == [
        {"Name": name, "Visible": True, "Rows": "(region = 'eu') AND (email LIKE 'a%')"} for name in ("email", "region")
    ]
    with refused("InvalidInputException", "'customer_name' is not a column"):
        admin.filter("sales", "customers", "names", "customer_name = 'a'", catalog=ACCOUNT)
    assert (
        len(admin.lakeformation.list_permissions(Principal=principal(by_filter))["PrincipalResourcePermissions"]) == 2
    )


def test_a_consumers_admin_can_always_find_and_revoke_what_it_granted_on(lake):
    admin = lake.new_account("consumer")
    reader, shared = admin.role("reader", ALLOW_ALL), lake.filter("sales", "customers", "f", "region = 'eu'")
    lake.grant(admin.account, shared, "SELECT", grantable=True)
    accept(admin)
    admin.grant(reader, shared, "SELECT")
    admin.filter("sales", "customers", "f", catalog=ACCOUNT)
    lake.revoke(admin.account, shared, "SELECT")
    (resting,) = admin.lakeformation.list_permissions(Principal=principal(reader))["PrincipalResourcePermissions"]
    admin.revoke(reader, resting["Resource"], "SELECT")
    lake.grant(admin.account, shared, "SELECT", grantable=True)
    with denied():
        reader.glue.get_table(**NAMED)
