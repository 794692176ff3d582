"""CloudFormation. The data mesh example deploys a view with the AWS CLI."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.cloudformation import database, deploy, expect_status, reasons, table, template, wait_for_stack
from support.crawlers import CRAWL
from support.errors import refused
from support.glue import names, values
from support.iam import ALLOW_ALL, service_role
from support.lake_formation import principal, some_columns

EVERY_TYPE = """
Parameters:
  Note: {Type: String, Default: first}
  Password: {Type: String, NoEcho: true, Default: hunter2}
  Reader: {Type: String}
Conditions:
  IsFirst: !Equals [!Ref Note, first]
Mappings:
  Zones: {raw: {Root: "s3://lake/raw"}}
Resources:
  Grant:
    Type: AWS::LakeFormation::PrincipalPermissions
    Properties:
      Principal: {DataLakePrincipalIdentifier: !Ref Reader}
      Resource: {Table: {CatalogId: !Ref AWS::AccountId, DatabaseName: !Ref Database, Name: !Ref Table}}
      Permissions: !If [IsFirst, [SELECT, ALTER], [SELECT]]
      PermissionsWithGrantOption: []
  Filter:
    Type: AWS::LakeFormation::DataCellsFilter
    Properties:
      TableCatalogId: !Ref AWS::AccountId
      DatabaseName: !Ref Database
      TableName: !Ref Table
      Name: few
      RowFilter: {FilterExpression: !If [IsFirst, id < 5, id < 9]}
      ColumnNames: [id]
  Tagged:
    Type: AWS::LakeFormation::TagAssociation
    Properties:
      Resource: {Database: {CatalogId: !Ref AWS::AccountId, Name: !Ref Database}}
      LFTags: [{CatalogId: !Ref AWS::AccountId, TagKey: !Ref Tag, TagValues: [!Ref Note]}]
  Tag:
    Type: AWS::LakeFormation::Tag
    Properties: {TagKey: stage, TagValues: !Split [",", "first,second"]}
  Place:
    Type: AWS::LakeFormation::Resource
    Properties: {ResourceArn: "arn:aws:s3:::lake/raw", UseServiceLinkedRole: true}
  Partition:
    Type: AWS::Glue::Partition
    Properties: {DatabaseName: !Ref Database, TableName: !Ref Table, PartitionInput: {Values: [!Ref Note]}}
  Table:
    Type: AWS::Glue::Table
    Properties:
      DatabaseName: !Ref Database
      TableInput:
        Name: t
        Description: !Sub ${Note} in ${AWS::StackName}
        Parameters: {skip.header.line.count: 1, EXTERNAL: true}
        PartitionKeys: [{Name: day, Type: string}]
        StorageDescriptor:
          Location: !Join [/, [!FindInMap [Zones, raw, Root], t]]
          Columns: [{Name: id, Type: int}]
  Database:
    Type: AWS::Glue::Database
    Properties: {CatalogId: !Ref AWS::AccountId, DatabaseInput: {Name: db, Description: !Ref Note}}
  Connection:
    Type: AWS::Glue::Connection
    Properties:
      ConnectionInput:
        Name: source
        ConnectionType: JDBC
        ConnectionProperties:
          {JDBC_CONNECTION_URL: "jdbc:postgresql://h/d", USERNAME: !Ref Note, PASSWORD: !Ref Password}
  Classifier:
    Type: AWS::Glue::Classifier
    Properties: {JsonClassifier: {Name: rows, JsonPath: !Sub "$.${Note}"}}
  Crawler:
    Type: AWS::Glue::Crawler
    Properties:
      Name: nightly
      Role: crawler
      DatabaseName: !Ref Database
      Classifiers: [!Ref Classifier]
      Description: !If [IsFirst, first, !Ref AWS::NoValue]
      Schedule: {ScheduleExpression: cron(0 3 1 1 ? *)}
      Targets: {S3Targets: [{Path: "s3://lake/raw/c"}]}
  Registry:
    Type: AWS::Glue::Registry
    Properties: {Name: events, Description: !Ref Note, Tags: [{Key: stage, Value: !Ref Note}]}
  Schema:
    Type: AWS::Glue::Schema
    Properties:
      Name: clicks
      Registry: {Arn: !GetAtt Registry.Arn}
      DataFormat: AVRO
      Compatibility: BACKWARD
      Description: !Ref Note
      SchemaDefinition: '"int"'
Outputs:
  Table: {Value: !Sub "${Database}.${Table}"}
"""


def parameters(**all):
    return [{"ParameterKey": key, "ParameterValue": value} for key, value in all.items()]


def databases(root):
    return {it["Name"]: it.get("Description") for it in root.glue.get_databases()["DatabaseList"]}


def test_every_type_is_made_changed_and_deleted_in_order(root):
    root.govern()
    service_role(root, "crawler", CRAWL)
    glue, formation, reader = root.glue, root.lakeformation, root.role("reader")
    at = {"DatabaseName": "db", "TableName": "t"}

    def state():
        grants = formation.list_permissions(Principal=principal(reader))["PrincipalResourcePermissions"]
        return [
            glue.get_table(DatabaseName="db", Name="t")["Table"]["Description"],
            values(glue, at),
            glue.get_crawler(Name="nightly")["Crawler"].get("Description") or None,
            formation.list_data_cells_filter()["DataCellsFilters"][0]["RowFilter"]["FilterExpression"],
            sorted(right for it in grants for right in it["Permissions"]),
            {
                databases(root)["db"],
                glue.get_connection(Name="source")["Connection"]["ConnectionProperties"]["USERNAME"],
                glue.get_classifier(Name="rows")["Classifier"]["JsonClassifier"]["JsonPath"][2:],
                glue.get_registry(RegistryId={"RegistryName": "events"})["Description"],
                glue.get_schema(SchemaId={"RegistryName": "events", "SchemaName": "clicks"})["Description"],
                *formation.get_resource_lf_tags(Resource={"Database": {"Name": "db"}})["LFTagOnDatabase"][0][
                    "TagValues"
                ],
            },
        ]

    stack = deploy(root, "create", EVERY_TYPE, "CREATE_COMPLETE", Parameters=parameters(Reader=reader.arn))
    assert state() == ["first in s", [["first"]], "first", "id < 5", ["ALTER", "SELECT"], {"first"}]
    assert stack["Outputs"] == [{"OutputKey": "Table", "OutputValue": "db.t"}] and "hunter2" not in str(stack)
    second = parameters(Reader=reader.arn, Note="second")
    deploy(root, "update", EVERY_TYPE, "UPDATE_COMPLETE", Parameters=second)
    expected = ["second in s", [["second"]], None, "id < 9", ["SELECT"], {"second"}]
    assert state() == expected
    with refused("ValidationError", "No updates are to be performed"):
        root.cloudformation.update_stack(StackName="s", TemplateBody=EVERY_TYPE, Parameters=second)
    no_such_value = parameters(Reader=reader.arn, Note="third")
    deploy(root, "update", EVERY_TYPE, "UPDATE_ROLLBACK_COMPLETE", Parameters=no_such_value)
    assert state() == expected

    root.cloudformation.delete_stack(StackName="s")
    expect_status(root, stack["StackId"], "DELETE_COMPLETE")
    left = [glue.get_connections(), glue.get_crawlers(), glue.get_classifiers(), glue.list_registries()]
    left += [glue.get_databases(), formation.list_lf_tags(), formation.list_resources()]
    assert [it for reply in left for it in reply.values() if isinstance(it, list) and it] == []


def test_a_failed_creation_removes_only_what_it_made(root):
    root.glue.create_database(DatabaseInput={"Name": "taken"})
    body = template(A=database("a"), B=database("taken") | {"DependsOn": "A"})
    stack = deploy(root, "create", body, "ROLLBACK_COMPLETE")
    assert list(databases(root)) == ["taken"] and "already exists" in reasons(root, stack["StackId"])
    root.cloudformation.delete_stack(StackName="s")
    expect_status(root, stack["StackId"], "DELETE_COMPLETE")
    assert list(databases(root)) == ["taken"]


def test_a_rollback_puts_back_the_grants_and_tags_that_it_found(lake):
    reader, formation = lake.role("reader"), lake.lakeformation
    formation.create_lf_tag(TagKey="level", TagValues=["open", "secret"])
    customers = {"Table": {"DatabaseName": "sales", "Name": "customers"}}
    card = some_columns("sales", "customers", only=["credit_card_number"])
    lake.tag({"Database": {"Name": "sales"}}, level="open")
    resources = {}
    for name, resource in {"Table": customers, "Column": card}.items():
        lake.tag(resource, level="secret")
        tags = {"Resource": resource, "LFTags": [{"TagKey": "level", "TagValues": ["open"]}]}
        resources[name] = {"Type": "AWS::LakeFormation::TagAssociation", "Properties": tags}
    lake.grant(reader, customers, "SELECT")
    grant = {"Principal": principal(reader), "Resource": customers, "Permissions": ["SELECT", "ALTER"]}
    resources["Grant"] = {"Type": "AWS::LakeFormation::PrincipalPermissions", "Properties": grant}

    def state():
        tags = formation.get_resource_lf_tags(Resource=customers, ShowAssignedLFTags=True)
        grants = formation.list_permissions(Principal=principal(reader))["PrincipalResourcePermissions"]
        return tags | {"ResponseMetadata": None}, [(it["Resource"], it["Permissions"]) for it in grants]

    before = state()
    body = template(**resources, Taken=database("sales") | {"DependsOn": list(resources)})
    deploy(lake, "create", body, "ROLLBACK_COMPLETE")
    assert state() == before and "already exists" in reasons(lake, "s")


def test_a_change_set_says_what_it_will_do(root):
    kept = database("kept") | {"DeletionPolicy": "Retain"}
    deploy(root, "create", template(A=database("a"), B=database("b"), K=kept), "CREATE_COMPLETE")
    named, stacks = {"StackName": "s", "ChangeSetName": "c"}, root.cloudformation
    body = template(A=database("a", Description="new"), B=database("b2"), T=table({"Ref": "A"}))
    stacks.create_change_set(**named, TemplateBody=body)
    changes = [it["ResourceChange"] for it in stacks.describe_change_set(**named)["Changes"]]
    assert sorted((it["LogicalResourceId"], it["Action"], it.get("Replacement")) for it in changes) == [
        *(("A", "Modify", "False"), ("B", "Modify", "True"), ("K", "Remove", None), ("T", "Add", None))
    ]
    assert databases(root) == {"a": None, "b": None, "kept": None}
    stacks.execute_change_set(**named)
    expect_status(root, "s", "UPDATE_COMPLETE")
    assert databases(root) == {"a": "new", "b2": None, "kept": None}


def test_a_stack_has_only_its_callers_rights(root):
    limited = root.role("limited", {**ALLOW_ALL, "Action": ["cloudformation:*", "glue:*Database"]})
    deploy(limited, "create", template(A=database("a"), T=table({"Ref": "A"})), "ROLLBACK_COMPLETE")
    assert "glue:CreateTable" in reasons(limited, "s") and databases(root) == {}
    with refused("ValidationError", "does not exist"):
        root.new_account("other").cloudformation.describe_stacks(StackName="s")


def test_a_stack_comes_to_an_end_after_a_kill(root):
    body = template(**{f"D{n}": database(f"d{n}") for n in range(400)})
    with ThreadPoolExecutor() as pool:
        pool.submit(root.cloudformation.create_stack, StackName="s", TemplateBody=body)
        while not databases(root):
            pass
        root.server.stop(signal.SIGKILL)
    root.server.start()
    status = wait_for_stack(root, "s")["StackStatus"]
    count = len(names(root.glue.get_paginator("get_databases").paginate().search("DatabaseList[]")))
    is_in_doubt = "A node stopped at this step" in reasons(root, "s")
    assert (status, count) == (("ROLLBACK_COMPLETE", 1) if is_in_doubt else ("CREATE_COMPLETE", 400))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (template(A=database("a"), B={"Type": "AWS::S3::Bucket"}), "AWS::S3::Bucket"),
        (template(A=database({"Ref": "B"}), B=database({"Ref": "A"})), "Circular"),
        (template(A=database({"Ref": "Missing"})), "Missing"),
        (template(A=database({"Fn::ImportValue": "x"})), "ImportValue"),
        (template(A={"Type": "AWS::Glue::Registry", "Properties": {"Name": "r", "Colour": "red"}}), "Colour"),
        ("Resources:\n  A: [", "line"),
        ("[" * 100_000, "emplate"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "emplate"),
    ],
    ids=lambda it: it[:12],
)
def test_a_bad_template_is_refused_before_anything_changes(root, body, message):
    with refused("ValidationError", message):
        root.cloudformation.create_stack(StackName="s", TemplateBody=body)
    assert (databases(root), root.cloudformation.describe_stacks()["Stacks"]) == ({}, [])
