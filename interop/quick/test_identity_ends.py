"""What ends with a user, a role, the root key or a console session."""

import json
import re
import shutil
import sqlite3
from urllib.parse import urlencode

import pytest
import urllib3
from botocore.exceptions import ClientError

from harness.server import KEY_ID, Server
from support.athena import QUERY, Sql, fails
from support.callers import Caller
from support.errors import denied, refused
from support.iam import ALLOW_ALL, policy, trust
from support.lake_formation import principal, table, tagged
from support.released_stores import RELEASED, server_on
from support.views import OPEN_ROWS, Views, athena, definer_role

CUSTOMERS = table("sales", "customers")


def delete(admin, who):
    kind, name = who.arn.split(":")[5].split("/")
    named = {f"{kind.title()}Name": name}
    for own in getattr(admin.iam, f"list_{kind}_policies")(**named)["PolicyNames"]:
        getattr(admin.iam, f"delete_{kind}_policy")(**named, PolicyName=own)
    for key in admin.iam.list_access_keys(**named)["AccessKeyMetadata"] if kind == "user" else []:
        admin.iam.delete_access_key(**named, AccessKeyId=key["AccessKeyId"])
    getattr(admin.iam, f"delete_{kind}")(**named)


def held_by(admin, who):
    grants = admin.lakeformation.list_permissions(Principal=principal(who))["PrincipalResourcePermissions"]
    opt_ins = admin.lakeformation.list_lake_formation_opt_ins(Principal=principal(who))
    return grants + opt_ins["LakeFormationOptInsInfoList"]


def trusted(admin, role):
    return admin.iam.get_role(RoleName=role)["Role"]["AssumeRolePolicyDocument"]["Statement"][0]["Principal"]["AWS"]


def ended():
    return refused("UnrecognizedClientException", "was made from")


@pytest.mark.parametrize("kind", ["role", "user"])
def test_one_made_again_has_nothing_of_the_old(lake, kind):
    other = lake.new_account("other")
    old, stays = getattr(other, kind)("ann", ALLOW_ALL), other.user("stays", ALLOW_ALL)
    old_id = old.sts.get_caller_identity()["UserId"].split(":")[0]
    other.glue.create_database(DatabaseInput={"Name": "own"})
    other.lakeformation.create_lf_tag(TagKey="level", TagValues=["open"])
    other.govern(other, old, ReadOnlyAdmins=[principal(old), principal(stays)])
    other.grant(old, tagged("TABLE", level="open"), "SELECT")
    other.lakeformation.create_lake_formation_opt_in(Principal=principal(old), Resource={"Database": {"Name": "own"}})
    lake.govern(Parameters={"CROSS_ACCOUNT_VERSION": "4"})
    for who in (old, stays):
        lake.grant(who, CUSTOMERS, "SELECT")
    (invitation,) = other.ram.get_resource_share_invitations()["resourceShareInvitations"]
    other.ram.accept_resource_share_invitation(resourceShareInvitationArn=invitation["resourceShareInvitationArn"])
    session = [old.sts.get_caller_identity()["Arn"]] * (kind == "role")
    targets = [
        admin.iam.create_role(RoleName="target", AssumeRolePolicyDocument=trust([old.arn, stays.arn, *session]))[
            "Role"
        ]["Arn"]
        for admin in (lake, other)
    ]
    shared = {"CatalogId": lake.account, "DatabaseName": "sales", "Name": "customers"}
    assert old.glue.get_table(**shared) and all(old.assume(it) for it in targets)

    delete(other, old)
    assert held_by(lake, old) == held_by(other, old) == []
    assert trusted(lake, "target") == [old_id, stays.arn, *[f"{old_id}:test" for _ in session]]
    with refused("MalformedPolicyDocument", "does not exist"):
        lake.iam.update_assume_role_policy(RoleName="target", PolicyDocument=trust(old_id))
    new = getattr(other, kind)("ann", ALLOW_ALL)
    settings = other.lakeformation.get_data_lake_settings()["DataLakeSettings"]
    assert (settings["DataLakeAdmins"], settings["ReadOnlyAdmins"]) == ([principal(other)], [principal(stays)])
    with denied():
        new.glue.get_table(**shared)
    for target in targets:
        with refused("AccessDenied", status=403):
            new.assume(target)
    assert stays.glue.get_table(**shared) and all(stays.assume(it) for it in targets)
    lake.iam.update_assume_role_policy(RoleName="target", PolicyDocument=trust(new.arn))
    assert new.assume(targets[0])


def test_a_deny_in_a_trust_policy_holds_for_the_successor_too(root):
    old = root.user("ann", ALLOW_ALL)
    allow, deny = (json.loads(trust(it))["Statement"][0] for it in (root.account, old.arn))
    document = policy(allow, deny | {"Effect": "Deny"})
    arn = root.iam.create_role(RoleName="target", AssumeRolePolicyDocument=document)["Role"]["Arn"]
    delete(root, old)
    with refused("AccessDenied", status=403):
        root.user("ann", ALLOW_ALL).assume(arn)


def test_what_an_older_release_left_to_a_deleted_user_is_not_picked_up(tmp_path):
    with Server(tmp_path) as server:
        root = Caller(server)
        old = root.user("ann", ALLOW_ALL)
        root.govern(old)
        root.glue.create_database(DatabaseInput={"Name": "sales"})
        root.add_customers("sales")
        root.grant(old, CUSTOMERS, "SELECT")
        target = root.iam.create_role(RoleName="target", AssumeRolePolicyDocument=trust(old.arn))["Role"]["Arn"]
        server.stop()
        # All that its DeleteUser removed.
        with sqlite3.connect(server.data / "catalog.sqlite") as store:
            assert store.execute("DELETE FROM records WHERE kind = 'identity' AND name = 'user/ann'").rowcount == 1
        store.close()
        server.start()
        assert held_by(root, old)
        new = root.user("ann", ALLOW_ALL)
        assert (
            held_by(root, new)
            == root.lakeformation.get_data_lake_settings()["DataLakeSettings"]["DataLakeAdmins"]
            == []
        )
        with refused("AccessDenied", status=403):
            new.assume(target)


def test_a_view_does_not_run_as_a_role_that_has_its_definers_name(view_lake):
    root = view_lake.root
    view_lake.create("public", athena())
    view_lake.valid("public")
    reader = Sql(view_lake.reader("public").caller, database="db")
    held = held_by(root, view_lake.caller)
    assert reader.lines("SELECT * FROM public") == OPEN_ROWS
    delete(root, view_lake.caller)
    new = definer_role(root, view_lake.caller.arn.split("/")[-1])
    for it in held:
        root.grant(new, it["Resource"], *it["Permissions"], grantable=True)
    with fails("PERMISSION_DENIED", "define the view again"):
        reader("SELECT * FROM public")
    with denied("iam:PassRole"):
        Views(new).update("public", "REPLACE", athena())
    Views(root).update("public", "REPLACE", athena())
    Views(root).valid("public")
    assert reader.lines("SELECT * FROM public") == OPEN_ROWS


def test_a_released_view_does_not_either(tmp_path):
    server = server_on(tmp_path, None)
    shutil.unpack_archive(RELEASED / "0.1.0/data.tar.gz", server.data)
    with server:
        root = Caller(server)
        sql = Sql(root, database="shop")
        arn = root.glue.get_table(DatabaseName="shop", Name="public")["Table"]["ViewDefinition"]["Definer"]
        assert sql("SELECT * FROM public")
        delete(root, Caller(server, arn))
        definer_role(root, arn.split("/")[-1])
        with fails("PERMISSION_DENIED", "define the view again"):
            sql("SELECT * FROM public")


class Browser:
    """A console session, by its cookie."""

    def __init__(self, caller):
        self.server, self.cookie = caller.server, ""
        self.post("/sign-in", form="sign-in", key=caller.key[0], secret=caller.key[1])

    def request(self, method, path, server=None, **more):
        url = f"{(server or self.server).url}/console{path}"
        return urllib3.request(
            method, url, headers={"Cookie": self.cookie, **more.pop("headers", {})}, redirect=False, **more
        )

    def post(self, path, **fields):
        token = re.search(r'name="token" value="([^"]*)"', self.request("GET", path).data.decode())
        body = urlencode({"token": token[1] if token else "", **fields})
        reply = self.request("POST", path, body=body)
        assert reply.status == 303, reply.data
        earlier, self.cookie = self.cookie, reply.headers["Set-Cookie"].split(";")[0]
        return earlier

    def is_in(self, server=None):
        reply = self.request("GET", "/role", server)
        assert reply.status == 200 or "/sign-in" in reply.headers["Location"]
        return reply.status == 200


def test_signing_out_ends_every_copy_of_the_session_on_every_node(postgres, tmp_path):
    store = postgres.new_database()
    with Server(tmp_path / "a", store=store) as one, Server(tmp_path / "b", store=store) as other:
        root = Caller(one)
        root.role("analyst", QUERY)
        for caller in (root, root.user("ann", ALLOW_ALL)):
            browser, beside = Browser(caller), Browser(caller)
            copies = [browser.post("/role", form="switch", role="analyst")]
            assert browser.is_in(other)
            copies.append(browser.post("/role", form="sign-out"))
            for browser.cookie in copies:
                assert not browser.is_in(one) and not browser.is_in(other)
            assert beside.is_in(other)


def test_the_record_of_sign_outs_is_bounded_and_revives_none(tmp_path):
    with Server(tmp_path) as server:
        root, browsers, sizes = Caller(server), [], []
        bystander = Browser(root.user("ann", ALLOW_ALL))
        for count in (260, 40):
            for _ in range(count):
                browsers.append(browser := Browser(root))
                browser.cookie = browser.post("/role", form="sign-out")
            with sqlite3.connect(server.data / "catalog.sqlite") as store:
                sizes += store.execute("SELECT sum(length(body)) FROM records WHERE kind = 'sign-outs'").fetchone()
            store.close()
        assert not any(it.is_in() for it in browsers) and sizes[1] <= sizes[0]
        assert bystander.is_in() and Browser(root).is_in()


def token_of(caller):
    form = {"grant_type": "client_credentials", "client_id": caller.key[0], "client_secret": caller.key[1]}
    url = f"{caller.server.url}/iceberg/v1"
    token = urllib3.request("POST", f"{url}/oauth/tokens", body=urlencode(form)).json()["access_token"]
    return lambda: (
        urllib3.request("GET", f"{url}/namespaces", headers={"Authorization": f"Bearer {token}"}).status == 200
    )


def vended_to(caller):
    arn = f"arn:aws:glue:us-east-1:{caller.account}:table/db/t"
    keys = caller.lakeformation.get_temporary_glue_table_credentials(TableArn=arn, Permissions=["SELECT"])
    s3 = Caller(caller.server, key=tuple(keys[it] for it in ("AccessKeyId", "SecretAccessKey", "SessionToken"))).s3
    return works(lambda: s3.get_object(Bucket="lake", Key="t/f")["Body"].read())


def works(call):
    def attempt():
        try:
            return bool(call())
        except ClientError as error:
            assert "security token" in str(error), error
            return False

    return attempt


@pytest.mark.parametrize("source", ["user", "root key"])
def test_all_that_was_made_from_a_user_or_the_root_key_ends_with_it(tmp_path, source):
    with Server(tmp_path) as server:
        root = Caller(server)
        root.govern(AllowFullTableExternalDataAccess=True)
        root.s3.create_bucket(Bucket="lake")
        root.s3.put_object(Bucket="lake", Key="t/f", Body=b"x")
        root.lakeformation.register_resource(ResourceArn="arn:aws:s3:::lake", UseServiceLinkedRole=True)
        root.glue.create_database(DatabaseInput={"Name": "db"})
        root.glue.create_table(
            DatabaseName="db", TableInput={"Name": "t", "StorageDescriptor": {"Location": "s3://lake/t"}}
        )
        first, second = root.role("first", ALLOW_ALL), root.role("second", ALLOW_ALL)
        ann, bo = root.user("ann", ALLOW_ALL), root.user("bo", ALLOW_ALL)
        for who in (second, ann, bo):
            root.grant(who, table("db", "t"), "SELECT")

        def made_from(caller):
            session = caller.assume(first.arn)
            chained = session.assume(first.arn).assume(second.arn)
            browser = Browser(caller)
            browser.post("/role", form="switch", role="first")
            calls = [works(it.glue.get_databases) for it in (session, chained)] + [
                works(lambda: chained.assume(first.arn))
            ]
            return [*calls, vended_to(chained), vended_to(caller), token_of(caller), browser.is_in]

        doomed, others = made_from(ann if source == "user" else root), made_from(bo)[:-1]
        server.stop()
        server.start()
        assert all(it() for it in doomed + others)
        if source == "user":
            delete(root, ann)
            root.user("ann", ALLOW_ALL)
        else:
            server.stop()
            server.environment["LAKEBINDER_ROOT_SECRET_ACCESS_KEY"] = "another-secret"
            server.start()
            assert Caller(server, key=(KEY_ID, "another-secret", None)).assume(first.arn).glue.get_databases()
        assert [it() for it in doomed] == [False] * len(doomed) and all(it() for it in others)


def test_a_session_outlives_its_users_key_but_no_role_of_its_chain(root):
    first, second, ann = root.role("first", ALLOW_ALL), root.role("second", ALLOW_ALL), root.user("ann", ALLOW_ALL)
    chained = ann.assume(first.arn).assume(second.arn)
    root.iam.delete_access_key(UserName="ann", AccessKeyId=ann.key[0])
    assert chained.glue.get_databases()
    delete(root, first)
    with ended():
        chained.glue.get_databases()


def test_a_tables_audit_shows_that_a_deleted_user_lost_its_grants(lake):
    lake.grant(lake.iam.create_user(UserName="leaver")["User"]["Arn"], table("sales", "customers"), "SELECT")
    lake.iam.delete_user(UserName="leaver")
    told = lake.command("audit", "--on", "sales.customers", "--what", "DeleteUser").stdout
    assert "DeleteUser" in told and "leaver" in told
