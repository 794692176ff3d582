"""Stacks whose old and new grants, tags and filters overlap."""

import contextlib
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.exceptions import ClientError

from support.athena import QUERY
from support.cloudformation import database as database_resource
from support.cloudformation import deploy, expect_status, reasons, template
from support.cloudformation import table as table_resource
from support.glue import column_names, columns
from support.lake_formation import database, principal, some_columns, table, tagged

NAMES = ["name", "ssn", "country"]
STORAGE = {"Columns": columns(**dict.fromkeys(NAMES, "string"))}
WHOLE = table("db", "t")


def only(*names):
    return some_columns("db", "t", only=list(names))


def without(*names):
    return some_columns("db", "t", without=list(names))


def resource(kind, **properties):
    return {"Type": f"AWS::LakeFormation::{kind}", "Properties": properties}


def association(on, value):
    return resource("TagAssociation", Resource=on, LFTags=[{"TagKey": "level", "TagValues": [value]}])


def grant(who, on, *permissions):
    return resource(
        "PrincipalPermissions", Principal=principal(who), Resource=on, Permissions=list(permissions or ["SELECT"])
    )


def failing_after(resources):
    return resources | {"Taken": database_resource("db") | {"DependsOn": list(resources)}}


def seen(who, name="t"):
    try:
        return set(column_names(who.glue.get_table(DatabaseName="db", Name=name)["Table"]))
    except ClientError as error:
        assert error.response["Error"]["Code"] in ("AccessDeniedException", "EntityNotFoundException")
        return set()


def assigned(root):
    tags = root.lakeformation.get_resource_lf_tags(Resource=WHOLE, ShowAssignedLFTags=True)
    return {it["Name"]: it["LFTags"][0]["TagValues"][0] for it in tags.get("LFTagsOnColumns", [])}


@contextlib.contextmanager
def watching(who):
    """Gathers every set of columns that `who` gets meanwhile."""
    states, is_over = set(), []

    def watch():
        while not is_over:
            states.add(frozenset(seen(who)))

    with ThreadPoolExecutor() as pool:
        watcher = pool.submit(watch)
        try:
            yield states
        finally:
            is_over.append(True)
        watcher.result()


@pytest.fixture
def reader(root):
    """In a governed lake with `db.t`, whose database is tagged `level=public`."""
    root.govern()
    root.glue.create_database(DatabaseInput={"Name": "db"})
    root.glue.create_table(DatabaseName="db", TableInput={"Name": "t", "StorageDescriptor": STORAGE})
    root.lakeformation.create_lf_tag(TagKey="level", TagValues=["public", "pii", "secret"])
    root.tag(database("db"), level="public")
    return root.role("reader", QUERY)


def test_a_column_stays_tagged_when_its_association_changes(root, reader):
    root.grant(reader, tagged("TABLE", level="public"), "SELECT")
    deploy(root, "create", template(A=association(only("ssn"), "pii")), "CREATE_COMPLETE")
    for resources, tags in [
        ({"A": association(only("ssn", "name"), "pii")}, {"ssn": "pii", "name": "pii"}),
        ({"A": association(only("SSN"), "pii")}, {"ssn": "pii"}),
        ({"A": association(only("ssn"), "secret")}, {"ssn": "secret"}),
        ({"B": association(without("country"), "secret")}, {"ssn": "secret", "name": "secret"}),
        (
            {"A": association(only("ssn"), "pii"), "B": association(only("name", "ssn"), "pii")},
            {"ssn": "pii", "name": "pii"},
        ),
        ({"A": association(only("ssn"), "pii")}, {"ssn": "pii"}),
    ]:
        before = frozenset(seen(reader))
        with watching(reader) as states:
            deploy(root, "update", template(**resources), "UPDATE_COMPLETE")
        assert assigned(root) == tags and seen(reader) == set(NAMES) - set(tags)
        assert states <= {before, frozenset(seen(reader))}


def test_a_grant_is_narrowed_widened_and_moved(root, reader):
    deploy(root, "create", template(A=grant(reader, only("name", "country"))), "CREATE_COMPLETE")
    for resources, shown in [
        ({"A": grant(reader, only("name"))}, {"name"}),
        ({"A": grant(reader, WHOLE, "SELECT", "ALTER")}, set(NAMES)),
        ({"A": grant(reader, without("ssn"))}, {"name", "country"}),
        ({"A": grant(reader, only("country")), "B": grant(reader, only("name", "country"))}, {"name", "country"}),
        ({"A": grant(reader, only("country"))}, {"country"}),
        ({"B": grant(reader, only("name"))}, {"name"}),
    ]:
        before = frozenset(seen(reader))
        with watching(reader) as states:
            deploy(root, "update", template(**resources), "UPDATE_COMPLETE")
        assert seen(reader) == shown and states <= {before, frozenset(shown)}


def test_tags_filters_and_grants_change_at_one_moment(root, reader):
    """Each half of these changes would show `ssn`. The padding draws them apart."""
    others = [root.iam.create_user(UserName=f"u{n}")["User"]["Arn"] for n in range(20)]
    at = {"TableCatalogId": root.account, "DatabaseName": "db", "TableName": "t", "Name": "f"}

    def state(is_first):
        rows = {"RowFilter": {"AllRowsWildcard": {}}, "ColumnNames": ["name"] if is_first else NAMES}
        own = {
            "Filter": resource("DataCellsFilter", **at, **rows),
            "Ssn": association(only("ssn"), "pii" if is_first else "public"),
            "Name": association(only("name"), "public" if is_first else "pii"),
            "ZByTag": grant(reader, tagged("TABLE", level="public" if is_first else "pii")),
        }
        own |= {"ZByFilter": grant(reader, {"DataCellsFilter": at})} if is_first else {}
        return own | {f"Pad{n}": grant(it, only("name" if is_first else "ssn")) for n, it in enumerate(others)}

    with watching(reader) as states:
        stack = deploy(root, "create", template(**state(True)), "CREATE_COMPLETE")
        deploy(root, "update", template(**failing_after(state(False))), "UPDATE_ROLLBACK_COMPLETE")
        assert seen(reader) == {"name", "country"}
        deploy(root, "update", template(**state(False)), "UPDATE_COMPLETE")
        assert seen(reader) == {"name"}
        deploy(root, "update", template(**state(True)), "UPDATE_COMPLETE")
        root.cloudformation.delete_stack(StackName="s")
        expect_status(root, stack["StackId"], "DELETE_COMPLETE")
    assert states <= {frozenset(it) for it in ([], ["name"], ["name", "country"])}
    assert (seen(reader), assigned(root)) == (set(), {})


def test_a_table_keeps_its_tags_until_it_has_gone(root, reader):
    root.glue.delete_table(DatabaseName="db", Name="t")
    guarded = {"T": table_resource("db", StorageDescriptor=STORAGE), "A": association(only("ssn"), "pii")}
    padding = {f"U{n}": table_resource("db", Name=f"u{n}") for n in range(20)}
    for way in ("update", "delete"):
        stack = deploy(root, "create", template(**guarded, **padding), "CREATE_COMPLETE")
        root.grant(reader, tagged("TABLE", level="public"), "SELECT")
        with watching(reader) as states:
            if way == "update":
                deploy(root, "update", template(D=database_resource("other")), "UPDATE_COMPLETE")
            root.cloudformation.delete_stack(StackName="s")
            expect_status(root, stack["StackId"], "DELETE_COMPLETE")
        assert states <= {frozenset(), frozenset(["name", "country"])} and "could not" not in reasons(
            root, stack["StackId"]
        )


def test_a_tag_loses_a_value_together_with_its_use(root, reader):
    root.lakeformation.delete_lf_tag(TagKey="level")

    def state(value):
        return {"Tag": resource("Tag", TagKey="level", TagValues=[value]), "A": association(only("ssn"), value)}

    def now():
        return root.lakeformation.get_lf_tag(TagKey="level")["TagValues"], assigned(root)

    deploy(root, "create", template(**state("pii")), "CREATE_COMPLETE")
    root.grant(reader, tagged("TABLE", level="pii"), "SELECT")
    deploy(root, "update", template(**failing_after(state("secret"))), "UPDATE_ROLLBACK_COMPLETE")
    assert now() == (["pii"], {"ssn": "pii"}) and seen(reader) == {"ssn"}
    root.tag(only("name"), level="pii")
    deploy(root, "update", template(**state("secret")), "UPDATE_ROLLBACK_COMPLETE")
    assert now() == (["pii"], {"ssn": "pii", "name": "pii"}) and "still assigned" in reasons(root, "s")
    root.lakeformation.remove_lf_tags_from_resource(**association(only("name"), "pii")["Properties"])
    deploy(root, "update", template(**state("secret")), "UPDATE_COMPLETE")
    assert now() == (["secret"], {"ssn": "secret"})


def test_a_refused_call_changes_nothing_and_a_rollback_spares_what_others_granted(root, reader):
    root.grant(reader, only("name"), "SELECT")
    deploy(root, "create", template(A=association(only("ssn"), "pii")), "CREATE_COMPLETE")
    changes = root.command("audit", "--json", "--changes", "--what", "AddLFTagsToResource").stdout
    new = {"A": association(only("country"), "pii"), "B": grant(reader, only("name", "country"))}
    deploy(root, "update", template(**new, C=grant(reader, only("missing"))), "UPDATE_ROLLBACK_COMPLETE")
    assert "The resource C failed" in reasons(root, "s")
    assert root.command("audit", "--json", "--changes", "--what", "AddLFTagsToResource").stdout == changes != ""
    deploy(root, "update", template(**failing_after(new)), "UPDATE_ROLLBACK_COMPLETE")
    assert (assigned(root), seen(reader)) == ({"ssn": "pii"}, {"name"})


def test_each_call_of_a_transaction_takes_its_own_right(root, reader):
    deployer = root.role("deployer", QUERY, {**QUERY, "Action": ["cloudformation:*", "lakeformation:AddLFTags*"]})
    root.govern(deployer)
    body = template(A=association(only("ssn"), "pii"), B=grant(reader, only("name")))
    deploy(deployer, "create", body, "ROLLBACK_COMPLETE")
    assert "lakeformation:GrantPermissions" in reasons(root, "s") and (assigned(root), seen(reader)) == ({}, set())


def test_what_was_dropped_outside_the_stack_does_not_block_it(root, reader):
    gone = root.iam.create_user(UserName="gone")["User"]["Arn"]
    kept = {"A": association(only("ssn"), "pii"), "B": grant(reader, only("name"))}
    stack = deploy(root, "create", template(**kept, C=grant(gone, only("name"))), "CREATE_COMPLETE")
    root.iam.delete_user(UserName="gone")
    deploy(root, "update", template(**kept), "UPDATE_COMPLETE")
    root.glue.delete_table(DatabaseName="db", Name="t")
    root.cloudformation.delete_stack(StackName="s")
    expect_status(root, stack["StackId"], "DELETE_COMPLETE")


def test_any_sequence_of_templates_ends_as_the_last_good_one_says(root, reader):
    chance = random.Random(18)
    deploy(root, "create", template(D=database_resource("d")), "CREATE_COMPLETE")
    expected = ({}, set())
    for turn in range(25):
        value = chance.choice(["pii", "secret"])
        tags, grants = (
            {
                f"{kind}{n}": chance.sample(NAMES, chance.randint(1, 2))
                for n in chance.sample(range(3), chance.randint(0, 3))
            }
            for kind in "TG"
        )
        resources = {"D": database_resource("d", Description=str(turn))}
        resources |= {id: association(only(*names), value) for id, names in tags.items()}
        resources |= {id: grant(reader, only(*names)) for id, names in grants.items()}
        if chance.random() < 0.4:
            deploy(root, "update", template(**failing_after(resources)), "UPDATE_ROLLBACK_COMPLETE")
        else:
            deploy(root, "update", template(**resources), "UPDATE_COMPLETE")
            expected = {it: value for names in tags.values() for it in names}, set().union(*grants.values())
        assert (assigned(root), seen(reader)) == expected, turn


def test_a_resource_that_depends_on_a_grant_does_not_split_the_others(root, reader):
    first = {"A": association(only("ssn"), "pii"), "Z": grant(reader, tagged("TABLE", level="public"))}
    deploy(root, "create", template(**first), "CREATE_COMPLETE")
    maker = root.iam.create_user(UserName="maker")["User"]["Arn"]
    second = {"G": grant(maker, database("db"), "CREATE_TABLE"), "Y": grant(reader, only("name"))}
    second |= {"A": association(only("ssn"), "public")}
    second |= {f"U{n}": table_resource("db", Name=f"u{n}") | {"DependsOn": "G"} for n in range(20)}
    second |= {"OnU": grant(maker, table("db", {"Ref": "U0"}))}
    with watching(reader) as states:
        deploy(root, "update", template(**failing_after(second)), "UPDATE_ROLLBACK_COMPLETE")
        assert seen(reader) == {"name", "country"}
        deploy(root, "update", template(**second), "UPDATE_COMPLETE")
    assert seen(reader) == {"name"} and states <= {frozenset(["name", "country"]), frozenset(["name"])}


def test_a_column_that_was_renamed_outside_the_stack_keeps_the_tag_that_stays(root, reader):
    stays = association(only("ssn"), "pii")
    deploy(root, "create", template(A=stays, B=association(only("ssn", "name"), "pii")), "CREATE_COMPLETE")
    renamed = {"Columns": columns(name="string", tax_id="string", country="string")}
    root.glue.update_table(DatabaseName="db", TableInput={"Name": "t", "StorageDescriptor": renamed})
    deploy(root, "update", template(A=stays), "UPDATE_COMPLETE")
    assert assigned(root) == {"tax_id": "pii"}


def test_a_limited_reader_is_never_without_its_limit(root):
    """In IAM-only mode it would then have the whole table."""
    root.glue.create_database(DatabaseInput={"Name": "db"})
    root.glue.create_table(DatabaseName="db", TableInput={"Name": "t", "StorageDescriptor": STORAGE})
    reader = root.role("reader", QUERY)
    deploy(root, "create", template(A=grant(reader, only("name"))), "CREATE_COMPLETE")
    with watching(reader) as states:
        deploy(root, "update", template(B=grant(reader, only("country"))), "UPDATE_COMPLETE")
    assert seen(reader) == {"country"} and states <= {frozenset(["name"]), frozenset(["country"])}


def test_a_new_table_or_column_is_never_more_open_than_its_tags_will_make_it(root, reader):
    root.glue.delete_table(DatabaseName="db", Name="t")
    root.grant(reader, tagged("TABLE", level="public"), "SELECT")

    def state(*hidden):
        storage = {"Columns": columns(name="string", **dict.fromkeys(hidden, "string"))}
        padding = {f"U{n}": table_resource("db", Name=f"u{n}", Description=str(hidden)) for n in range(20)}
        return {"T": table_resource("db", StorageDescriptor=storage), "A": association(only(*hidden), "pii"), **padding}

    with watching(reader) as states:
        deploy(root, "create", template(**state("ssn")), "CREATE_COMPLETE")
        deploy(root, "update", template(**state("ssn", "card")), "UPDATE_COMPLETE")
        deploy(root, "update", template(**failing_after(state("ssn"))), "UPDATE_ROLLBACK_COMPLETE")
    assert states <= {frozenset(), frozenset(["name"])} and assigned(root) == {"ssn": "pii", "card": "pii"}
    root.lakeformation.remove_lf_tags_from_resource(**association(only("card"), "pii")["Properties"])
    assert seen(reader) == {"name", "card"}
    # The values of a dropped column are still in the files.
    deploy(root, "update", template(T=state()["T"]), "UPDATE_COMPLETE")
    deploy(root, "update", template(T=state("ssn")["T"]), "UPDATE_COMPLETE")
    assert seen(reader) == {"name"}
