"""Resource links to databases and tables."""

import pytest

from harness.server import ACCOUNT
from support.errors import refused
from support.glue import all_pages, make_table, names, table_input, values


@pytest.fixture
def link(glue, db):
    """A link to the database `db`."""
    glue.create_database(
        DatabaseInput={"Name": f"{db}_link", "TargetDatabase": {"CatalogId": ACCOUNT, "DatabaseName": db}}
    )
    return f"{db}_link"


def link_input(db, target="t", **members):
    return {"Name": "alias", "TargetTable": {"CatalogId": ACCOUNT, "DatabaseName": db, "Name": target}, **members}


def test_calls_through_a_database_link_act_on_its_target(glue, db, link):
    through = make_table(glue, link, [["1"]], k="int")
    glue.update_database(Name=link, DatabaseInput={"Name": link, "Description": "shared"})
    glue.create_user_defined_function(DatabaseName=link, FunctionInput={"FunctionName": "f"})

    assert glue.get_database(Name=db)["Database"]["Description"] == "shared"
    shown = glue.get_database(Name=link)["Database"]
    assert (shown["Name"], shown["Description"], shown["TargetDatabase"]["DatabaseName"]) == (link, "shared", db)
    assert [table["DatabaseName"] for table in glue.get_tables(DatabaseName=link)["TableList"]] == [db]
    assert values(glue, {**through, "DatabaseName": db}) == [["1"]]
    assert glue.get_partitions(**through)["Partitions"][0]["DatabaseName"] == link
    assert glue.get_user_defined_function(DatabaseName=db, FunctionName="f")
    with refused("InvalidInputException", "re-point"):
        glue.update_database(Name=link, DatabaseInput={"Name": link, "TargetDatabase": {"DatabaseName": "other"}})
    with refused("InvalidInputException", "through a database link"):
        glue.create_table(DatabaseName=link, TableInput=link_input(db))

    make_table(glue, db, name="kept")
    glue.delete_table(DatabaseName=link, Name="t")
    glue.delete_database(Name=link)
    assert names(glue.get_tables(DatabaseName=db)["TableList"]) == ["kept"]


def test_a_table_link_shows_and_changes_its_target(glue, db):
    table = make_table(glue, db, k="int")
    glue.create_table(DatabaseName=db, TableInput=link_input(db))
    alias = {**table, "TableName": "alias"}

    glue.create_partition(**alias, PartitionInput={"Values": ["1"]})
    glue.update_table(DatabaseName=db, TableInput={**table_input("alias", k="int"), "Owner": "ops"}, VersionId="0")

    target, shown = (glue.get_table(DatabaseName=db, Name=name)["Table"] for name in ("t", "alias"))
    assert (target["Owner"], target["VersionId"], "TargetTable" in target) == ("ops", "1", False)
    assert shown == {
        **target,
        "Name": "alias",
        "TargetTable": link_input(db)["TargetTable"],
        "CreateTime": shown["CreateTime"],
    }
    assert glue.get_tables(DatabaseName=db)["TableList"] == [shown, target]
    assert glue.get_table_versions(**alias)["TableVersions"][0]["Table"] == shown
    assert values(glue, table) == values(glue, alias, Expression="k = 1") == [["1"]]
    assert (
        "StorageDescriptor"
        not in glue.search_tables(SearchText=f"{db} alias", SortCriteria=[{"FieldName": "Name"}])["TableList"][0]
    )

    glue.update_table(DatabaseName=db, TableInput=link_input(db, Description="only the link's"))
    assert glue.get_table(DatabaseName=db, Name="alias")["Table"]["Description"] == "only the link's"
    glue.delete_table(DatabaseName=db, Name="alias")
    assert glue.get_table(DatabaseName=db, Name="t")["Table"] == target


def test_a_link_without_a_target_is_shown_bare(glue, db):
    glue.create_table(DatabaseName=db, TableInput=link_input(db, target="alias"))
    assert "StorageDescriptor" not in glue.get_table(DatabaseName=db, Name="alias")["Table"]
    assert glue.get_partition_indexes(DatabaseName=db, TableName="alias")["PartitionIndexDescriptorList"] == []
    with refused("EntityNotFoundException", "link's target"):
        glue.get_partitions(DatabaseName=db, TableName="alias")


def test_only_one_link_is_followed(glue, db, link):
    make_table(glue, db, [["1"]], k="int")
    glue.create_table(DatabaseName=db, TableInput=link_input(db))
    both = {"DatabaseName": link, "TableName": "alias"}
    assert "StorageDescriptor" not in glue.get_table(DatabaseName=link, Name="alias")["Table"]
    assert values(glue, both) == []
    with refused("InvalidInputException", "only one link"):
        glue.create_partition(**both, PartitionInput={"Values": ["2"]})


def test_a_commit_through_a_link_reaches_the_target_or_fails(glue, db):
    glue.create_table(DatabaseName=db, TableInput={"Name": "t", "Description": "real", "Parameters": {"at": "0"}})
    glue.create_table(DatabaseName=db, TableInput=link_input(db, Description="link"))
    shown = glue.get_table(DatabaseName=db, Name="alias")["Table"]
    respelled = {"DatabaseName": db.upper(), "Name": "T"}
    commit = {"Name": "alias", "Description": shown["Description"], "Parameters": {"at": "1"}}

    glue.update_table(DatabaseName=db, TableInput={**commit, "TargetTable": respelled}, VersionId=shown["VersionId"])

    target = glue.get_table(DatabaseName=db, Name="t")["Table"]
    assert (target["Description"], target["Parameters"], target["VersionId"]) == ("real", {"at": "1"}, "1")
    with refused("InvalidInputException", "takes none"):
        glue.update_table(DatabaseName=db, TableInput=link_input(db), VersionId="1")
    glue.delete_table(DatabaseName=db, Name="t")
    with refused("EntityNotFoundException", "link's target"):
        glue.update_table(DatabaseName=db, TableInput=commit, VersionId="0")


def test_a_page_of_links_is_sized_by_their_targets(glue, db):
    glue.create_table(DatabaseName=db, TableInput={"Name": "t", "ViewOriginalText": "x" * 400_000})
    for number in range(30):
        glue.create_table(DatabaseName=db, TableInput=link_input(db, Name=f"link{number}"))
    assert len(glue.get_tables(DatabaseName=db)["TableList"]) < 30
    assert len(all_pages(glue.get_tables, "TableList", DatabaseName=db)) == 31
