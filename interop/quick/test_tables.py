"""Databases, tables, versions and search."""

from unittest.mock import ANY

import pytest

from harness.server import ACCOUNT, Server
from support.errors import refused
from support.glue import all_pages, columns, error_codes, make_table, names, table_input, values


def test_a_database_gets_aws_defaults_and_an_update_replaces_it_whole(glue, db):
    glue.update_database(Name=db.upper(), DatabaseInput={"Name": db, "Description": "first", "LocationUri": "s3://a"})
    glue.update_database(Name=db, DatabaseInput={"Name": db.upper(), "Description": "second"})
    everyone = [{"Principal": {"DataLakePrincipalIdentifier": "IAM_ALLOWED_PRINCIPALS"}, "Permissions": ["ALL"]}]
    assert glue.get_database(Name=db)["Database"] == {
        "Name": db,
        "Description": "second",
        "CatalogId": ACCOUNT,
        "CreateTime": ANY,
        "CreateTableDefaultPermissions": everyone,
    }
    assert db in names(all_pages(glue.get_databases, "DatabaseList", MaxResults=2))
    assert glue.get_databases(ResourceShareType="FOREIGN")["DatabaseList"] == []
    with refused("InvalidInputException", "Database cannot be renamed"):
        glue.update_database(Name=db, DatabaseInput={"Name": "other"})
    with refused("AlreadyExistsException"):
        glue.create_database(DatabaseInput={"Name": db.upper()})
    with refused("AccessDeniedException"):
        glue.get_database(CatalogId="111111111111", Name=db)


def test_a_table_gets_aws_defaults_and_lower_case_names(glue, db):
    storage = {"Columns": columns(Address="struct<Zip:int>")}
    glue.create_table(
        DatabaseName=db, TableInput={"Name": "My-Table", "StorageDescriptor": storage, "PartitionKeys": []}
    )
    table = glue.get_table(DatabaseName=db.upper(), Name="MY-TABLE")["Table"]
    assert table["CreateTime"].microsecond == 0
    assert table == {
        "Name": "my-table",
        "DatabaseName": db,
        "CatalogId": ACCOUNT,
        "CreateTime": ANY,
        "UpdateTime": table["CreateTime"],
        "CreatedBy": f"arn:aws:iam::{ACCOUNT}:root",
        "Retention": 0,
        "VersionId": "0",
        "PartitionKeys": [],
        "IsRegisteredWithLakeFormation": False,
        "IsMultiDialectView": False,
        "StorageDescriptor": {
            "Columns": columns(address="struct<Zip:int>"),
            "Compressed": False,
            "NumberOfBuckets": 0,
            "SortColumns": [],
            "StoredAsSubDirectories": False,
        },
    }
    with refused("AlreadyExistsException", "Table already exists."):
        glue.create_table(DatabaseName=db, TableInput={"Name": "my-table"})
    with refused("EntityNotFoundException", "Database nowhere not found."):
        glue.create_table(DatabaseName="nowhere", TableInput={"Name": "t"})
    with refused("InvalidInputException", "Parameters not supported for partition columns"):
        glue.create_table(
            DatabaseName=db, TableInput={"Name": "t", "PartitionKeys": [{"Name": "k", "Parameters": {"a": "b"}}]}
        )


def test_versions_count_up_and_are_kept_unless_skipped(glue, db):
    table = make_table(glue, db)

    def update(description, **options):
        glue.update_table(DatabaseName=db, TableInput={"Name": "t", "Description": description}, **options)

    def history():
        versions = all_pages(glue.get_table_versions, "TableVersions", **table, MaxResults=1)
        assert all(one["VersionId"] == one["Table"]["VersionId"] for one in versions)
        return [(one["VersionId"], one["Table"].get("Description")) for one in versions]

    update("one", VersionId="0")
    with refused("ConcurrentModificationException", "Update table failed due to concurrent modifications."):
        update("stale", VersionId="0", Force=True)
    update("two", SkipArchive=True)
    update("three")
    assert history() == [("3", "three"), ("2", "two"), ("0", None)]
    assert glue.get_table_version(**table)["TableVersion"]["VersionId"] == "3"
    assert glue.get_table_version(**table, VersionId="2")["TableVersion"]["Table"]["Description"] == "two"
    with refused("EntityNotFoundException", "Version not found."):
        glue.get_table_version(**table, VersionId="1")
    with refused("InvalidInputException", "not a number"):
        glue.delete_table_version(**table, VersionId="latest")

    reply = glue.batch_delete_table_version(**table, VersionIds=["3", "2", "1"])
    assert error_codes(reply) == ["InvalidInputException", "EntityNotFoundException"]
    glue.delete_table_version(**table, VersionId="0")
    assert history() == [("3", "three")]


def test_a_flag_caps_the_archived_versions(tmp_path):
    with Server(tmp_path, "--max-archived-versions", "1") as server:
        glue = server.client()
        glue.create_database(DatabaseInput={"Name": "d"})
        table = make_table(glue, "d")
        for _ in range(3):
            glue.update_table(DatabaseName="d", TableInput={"Name": "t"})
        assert [one["VersionId"] for one in glue.get_table_versions(**table)["TableVersions"]] == ["3", "2"]


def test_a_rename_keeps_partitions_and_history(glue, db):
    make_table(glue, db, [["1"]], k="int")
    make_table(glue, db, name="taken")
    with refused("AlreadyExistsException"):
        glue.update_table(DatabaseName=db, Name="t", TableInput=table_input("taken", k="int"))

    glue.update_table(DatabaseName=db, Name="t", TableInput=table_input("Renamed", k="int"), VersionId="0")

    renamed = {"DatabaseName": db, "TableName": "renamed"}
    assert names(glue.get_tables(DatabaseName=db)["TableList"]) == ["renamed", "taken"]
    assert values(glue, renamed, Expression="k = 1") == [["1"]]
    assert [one["VersionId"] for one in glue.get_table_versions(**renamed)["TableVersions"]] == ["1", "0"]
    assert names(glue.search_tables(SearchText=f"{db} renamed")["TableList"]) == ["renamed"]
    assert values(glue, make_table(glue, db, k="int")) == []


@pytest.mark.parametrize("dropped", ["table", "database"])
def test_a_new_table_of_an_old_name_inherits_nothing(glue, db, dropped):
    table = make_table(glue, db, [["1"]], k="int")
    glue.update_table(DatabaseName=db, TableInput=table_input(k="int"))
    glue.create_partition_index(**table, PartitionIndex={"IndexName": "i", "Keys": ["k"]})
    if dropped == "table":
        reply = glue.batch_delete_table(DatabaseName=db, TablesToDelete=["T", "absent"])
        assert reply["Errors"] == [
            {"TableName": "absent", "ErrorDetail": {"ErrorCode": "EntityNotFoundException", "ErrorMessage": ANY}}
        ]
    else:
        glue.delete_database(Name=db)
        glue.create_database(DatabaseInput={"Name": db})
    assert glue.search_tables(SearchText=db)["TableList"] == []
    with refused("EntityNotFoundException"):
        glue.delete_table(DatabaseName=db, Name="t")

    make_table(glue, db, k="int")

    assert values(glue, table) == []
    assert [one["VersionId"] for one in glue.get_table_versions(**table)["TableVersions"]] == ["0"]
    assert glue.get_partition_indexes(**table)["PartitionIndexDescriptorList"] == []


def test_get_tables_matches_whole_names_in_byte_order(glue, db):
    everything = ["a-z", "a_b", "ab", "ev", "ev_one", "ev_two", "z", "é"]
    for name in reversed(everything):
        make_table(glue, db, name=name)

    def matching(pattern):
        return names(all_pages(glue.get_tables, "TableList", DatabaseName=db, Expression=pattern, MaxResults=1))

    assert matching("") == matching("*") == matching(".*") == everything
    assert matching("ev?") == ["ev"]
    assert matching("ev*") == ["ev", "ev_one", "ev_two"]
    assert matching("*two|z") == ["ev_two", "z"]
    assert matching("EV*") == []
    with refused("InvalidInputException", "unclosed group"):
        matching("(ev")
    brief = glue.get_tables(DatabaseName=db, AttributesToGet=["NAME"], MaxResults=1000)["TableList"]
    assert names(brief) == everything and not brief[0].keys() & {"StorageDescriptor", "Retention"}
    with refused("InvalidInputException", "must include NAME"):
        glue.get_tables(DatabaseName=db, AttributesToGet=[])


def test_search_finds_whole_words_in_tables_columns_and_databases(glue, db):
    glue.update_database(Name=db, DatabaseInput={"Name": db, "Description": "Owned by finance"})
    for table in [
        {"Name": "customer-link", "Parameters": {"classification": "parquet"}},
        {"Name": "xxlinkyy", "Description": "Daily orders", "LastAccessTime": 1_700_000_000},
        {"Name": "orders", "StorageDescriptor": {"Columns": [{"Name": "card_number", "Comment": "Sensitive"}]}},
    ]:
        glue.create_table(DatabaseName=db, TableInput=table)

    def found(*filters, **request):
        filters = [{"Key": "DatabaseName", "Value": db}, *filters]
        return names(all_pages(glue.search_tables, "TableList", Filters=filters, MaxResults=1, **request))

    assert found({"Key": "Name", "Value": "link"}) == ["customer-link"]
    assert found(SearchText="parquet") == found({"Key": "classification", "Value": "Parquet"}) == ["customer-link"]
    assert found(SearchText="sensitive CARD") == found(SearchText='"orders"') == ["orders"]
    assert sorted(found(SearchText="orders")) == ["orders", "xxlinkyy"]
    assert found(SearchText="finance", SortCriteria=[{"FieldName": "Name", "Sort": "DESC"}]) == [
        "xxlinkyy",
        "orders",
        "customer-link",
    ]
    assert found({"Key": "LastAccessTime", "Value": "2023-01-01", "Comparator": "GREATER_THAN"}) == ["xxlinkyy"]
    assert found({"Key": "CreateTime", "Value": "2023-01-01", "Comparator": "LESS_THAN"}) == []
    with refused("InvalidInputException", "'soon'"):
        found({"Key": "CreateTime", "Value": "soon"})
    with refused("InvalidInputException", "'Size'"):
        found(SortCriteria=[{"FieldName": "Size"}])
    with refused("InvalidInputException", "filter on Retention is not implemented"):
        found({"Key": "Retention", "Value": "0"})
    with refused("InvalidInputException", "wildcard"):
        found(SearchText="ord*")
