"""Functions, connections and tags."""

import sqlite3
import subprocess

from harness.server import ACCOUNT, Server
from support.errors import refused
from support.glue import all_pages, make_table, names


def connection(name, password="hunter2-secret", **members):
    properties = {"JDBC_CONNECTION_URL": "jdbc:postgresql://127.0.0.1/db", "USERNAME": "etl", "PASSWORD": password}
    return {"Name": name, "ConnectionType": "JDBC", "ConnectionProperties": properties, **members}


def test_functions_are_listed_by_java_pattern_in_one_database_or_all(glue, db):
    glue.create_database(DatabaseInput={"Name": f"{db}2"})
    for database, name, kind in [
        (db, "a.b", "REGULAR_FUNCTION"),
        (db, "AxB", "AGGREGATE_FUNCTION"),
        (f"{db}2", "a.b", None),
    ]:
        function = {"FunctionName": f"{db}__{name}__1", **({"FunctionType": kind} if kind else {})}
        glue.create_user_defined_function(DatabaseName=database, FunctionInput=function)

    def listed(pattern, **request):
        found = all_pages(
            glue.get_user_defined_functions, "UserDefinedFunctions", Pattern=pattern, MaxResults=1, **request
        )
        return [(one["DatabaseName"].removeprefix(db), one["FunctionName"].split("__")[1]) for one in found]

    assert listed(rf"{db}__\Qa.b\E__.*") == [("", "a.b"), ("2", "a.b")]
    assert listed("*", DatabaseName=db) == [("", "a.b"), ("", "axb")]
    assert listed(".*", DatabaseName=db, FunctionType="AGGREGATE_FUNCTION") == [("", "axb")]
    with refused("AlreadyExistsException"):
        glue.create_user_defined_function(DatabaseName=db, FunctionInput={"FunctionName": f"{db}__AXB__1"})
    glue.delete_user_defined_function(DatabaseName=db, FunctionName=f"{db}__a.b__1")
    glue.delete_database(Name=f"{db}2")
    assert listed(f"{db}*") == [("", "axb")]


def test_connections_keep_their_case_and_hide_passwords_on_request(glue, db):
    glue.create_connection(ConnectionInput=connection(f"A{db}", MatchCriteria=[db, "prod"]))
    glue.create_connection(
        ConnectionInput=connection(f"a{db}", MatchCriteria=[db], SparkProperties={"USERNAME": "spark"})
    )

    def properties(**request):
        return glue.get_connection(Name=f"a{db}", **request)["Connection"]["ConnectionProperties"]

    def listed(*criteria, **members):
        return all_pages(
            glue.get_connections,
            "ConnectionList",
            Filter={"MatchCriteria": [db, *criteria], **members},
            HidePassword=True,
            MaxResults=1,
        )

    assert properties()["PASSWORD"] == "hunter2-secret"
    assert properties(HidePassword=True).keys() == {"JDBC_CONNECTION_URL", "USERNAME"}
    assert properties(ApplyOverrideForComputeEnvironment="SPARK")["USERNAME"] == "spark"
    assert names(listed()) == [f"A{db}", f"a{db}"] and "hunter2" not in str(listed())
    assert names(listed("prod")) == names(listed(ConnectionSchemaVersion=1)) == [f"A{db}"]
    assert listed(ConnectionType="KAFKA") == []
    with refused("AlreadyExistsException"):
        glue.create_connection(ConnectionInput=connection(f"a{db}"))
    with refused("InvalidInputException", "ValidateCredentials is not implemented"):
        glue.create_connection(ConnectionInput=connection(db, ValidateCredentials=True))

    reply = glue.batch_delete_connection(ConnectionNameList=[f"A{db}", "absent"])
    assert (reply["Succeeded"], reply["Errors"]["absent"]["ErrorCode"]) == ([f"A{db}"], "EntityNotFoundException")
    glue.delete_connection(ConnectionName=f"a{db}")
    with refused("EntityNotFoundException", "Connection not found"):
        properties()


def test_a_password_reaches_no_file_log_or_error(tmp_path, new_store):
    store = new_store()
    with Server(tmp_path, store=store) as server:
        glue = server.client()
        glue.create_connection(ConnectionInput=connection("visible-name"))
        for broken in [
            connection("c", "hunter2" * 200),
            connection("c", 12345),
            {**connection("c"), "Description": ["hunter2"]},
        ]:
            try:
                glue.create_connection(ConnectionInput=broken)
            except glue.exceptions.ClientError as error:
                assert "connectionInput" in str(error) and "hunter2" not in str(error) and "12345" not in str(error)
        assert names(glue.get_connections()["ConnectionList"]) == ["visible-name"]
        server.stop()
        server.start()
        assert (
            glue.get_connection(Name="visible-name")["Connection"]["ConnectionProperties"]["PASSWORD"]
            == "hunter2-secret"
        )

    dump = (
        subprocess.check_output(["pg_dump", store], text=True)
        if store
        else "".join(sqlite3.connect(server.data / "catalog.sqlite").iterdump())
    )
    everything = (dump + server.log.read_text()).lower()
    assert b"visible-name".hex() in everything
    assert "hunter2" not in everything and b"hunter2".hex() not in everything


def test_tags(glue, db):
    make_table(glue, db)
    prefix = f"arn:aws:glue:us-east-1:{ACCOUNT}"
    for arn in (f"{prefix}:database/{db}", f"{prefix}:table/{db}/t", f"{prefix}:catalog"):
        glue.tag_resource(ResourceArn=arn, TagsToAdd={"Team": "a", "team": "b", "gone": ""})
        glue.tag_resource(ResourceArn=arn, TagsToAdd={"Team": arn})
        glue.untag_resource(ResourceArn=arn, TagsToRemove=["gone", "never"])
        with refused("InvalidInputException", "at most 50"):
            glue.tag_resource(ResourceArn=arn, TagsToAdd={str(n): "" for n in range(49)})
        assert glue.get_tags(ResourceArn=arn)["Tags"] == {"Team": arn, "team": "b"}
    with refused("InvalidInputException", "reserved"):
        glue.create_database(DatabaseInput={"Name": f"{db}2"}, Tags={"aws:owner": "x"})
    with refused("EntityNotFoundException"):
        glue.get_tags(ResourceArn=f"{prefix}:database/{db}2")
    with refused("AccessDeniedException"):
        glue.get_tags(ResourceArn=f"arn:aws:glue:us-east-1:111111111111:database/{db}")
