"""Crawlers and classifiers as objects."""

import json

import pytest

from harness.server import ACCOUNT
from support.callers import Caller
from support.crawlers import CRAWL, Crawler, schema
from support.errors import refused
from support.files import row, write
from support.iam import service_role, trust


def test_a_new_crawler_reads_back_with_glues_defaults(crawler_server):
    crawler = Crawler(crawler_server, "s3://lake/a", Role=f"arn:aws:iam::{ACCOUNT}:role/crawler")
    found = crawler.state()
    assert found.pop("CreationTime") == found.pop("LastUpdated")
    unused = {f"{kind}Targets": [] for kind in ("Jdbc", "MongoDB", "DynamoDB", "Catalog", "Delta", "Iceberg", "Hudi")}
    assert found == {
        "Name": crawler.name,
        "Role": "crawler",
        "DatabaseName": crawler.name,
        "Targets": {"S3Targets": [{"Path": "s3://lake/a", "Exclusions": []}], **unused},
        "Classifiers": [],
        "RecrawlPolicy": {"RecrawlBehavior": "CRAWL_EVERYTHING"},
        "SchemaChangePolicy": {"UpdateBehavior": "UPDATE_IN_DATABASE", "DeleteBehavior": "DEPRECATE_IN_DATABASE"},
        "LineageConfiguration": {"CrawlerLineageSettings": "DISABLE"},
        "State": "READY",
        "CrawlElapsedTime": 0,
        "Version": 1,
    }


def test_an_update_keeps_what_it_omits_and_an_empty_text_clears(crawler_server):
    queues = {"EventQueueArn": "arn:aws:sqs:us-east-1:0:a", "DlqEventQueueArn": "arn:aws:sqs:us-east-1:0:b"}
    targets = {
        "S3Targets": [{"Path": "lake/a", "Exclusions": ["**.tmp"], "SampleSize": 3, **queues}],
        "JdbcTargets": [
            {"ConnectionName": "c", "Path": "d/%", "Exclusions": [], "EnableAdditionalMetadata": ["RAWTYPES"]}
        ],
        "IcebergTargets": [{"Paths": ["s3://lake/i"], "Exclusions": ["x"], "MaximumTraversalDepth": 2}],
        "DeltaTargets": [{"DeltaTables": ["s3://lake/d"], "WriteManifest": False, "CreateNativeDeltaTable": True}],
    }
    members = {
        "Description": "d",
        "TablePrefix": "p_",
        "CatalogId": ACCOUNT,
        "LakeFormationConfiguration": {"UseLakeFormationCredentials": True, "AccountId": ACCOUNT},
    }
    crawler = Crawler(
        crawler_server, targets, Schedule="cron(0 3 * * ? *)", config={"CreatePartitionIndex": False}, **members
    )
    crawler.glue.update_crawler(Name=crawler.name, SchemaChangePolicy={"DeleteBehavior": "LOG"})
    found = crawler.state()
    assert found.items() >= members.items() and found["Targets"].items() >= targets.items() and found["Version"] == 2
    assert found["SchemaChangePolicy"] == {"UpdateBehavior": "UPDATE_IN_DATABASE", "DeleteBehavior": "LOG"}
    assert found["Schedule"] == {"ScheduleExpression": "cron(0 3 * * ? *)", "State": "SCHEDULED"}
    crawler.glue.update_crawler(Name=crawler.name, Schedule="", Configuration="", TablePrefix="")
    assert set(found) - set(crawler.state()) == {"Schedule", "Configuration", "TablePrefix"}


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"Targets": {}}, "Targets are not defined"),
        ({"Targets": {"S3Targets": [{"Path": "hdfs://n/a"}]}}, "not a usable location"),
        ({"Targets": {"S3Targets": [{"Path": "s3://a", "Exclusions": ["[a"]}]}}, "not a glob"),
        ({"Targets": {"S3Targets": [{"Path": "s3://a", "SampleSize": 250}]}}, "1 to 249"),
        ({"Targets": {"DynamoDBTargets": [{"Path": "t"}]}}, "DynamoDBTargets is not implemented"),
        ({"Targets": {"CatalogTargets": [{"DatabaseName": "d", "Tables": ["t"]}]}}, "must be LOG"),
        ({"Schedule": "cron(* * * * ? *)"}, "every 5 minutes"),
        ({"Configuration": '{"Version": 1, "Groupings": {}}'}, "Groupings"),
        ({"Classifiers": ["absent"]}, "absent does not exist"),
        ({"Role": "absent"}, "absent"),
        ({"mode": "CRAWL_NEW_FOLDERS_ONLY"}, "must be LOG"),
    ],
)
def test_a_wrong_crawler_is_refused_with_its_cause(crawler_server, members, cause):
    with refused("InvalidInputException", cause):
        Crawler(crawler_server, "s3://lake/a", **members)


def test_crawlers_are_listed_by_page_name_and_tag(root):
    service_role(root, "crawler", CRAWL)
    glue, names = root.glue, sorted(Crawler(root.server, "s3://lake", Tags={"n": str(n)}).name for n in range(3))
    pages = glue.get_paginator("get_crawlers").paginate(PaginationConfig={"PageSize": 2})
    assert list(pages.search("Crawlers[].Name")) == names
    arn = f"arn:aws:glue:us-east-1:{ACCOUNT}:crawler/{names[1]}"
    glue.tag_resource(ResourceArn=arn, TagsToAdd={"n": "mine"})
    assert glue.list_crawlers(Tags={"n": "mine"})["CrawlerNames"] == [names[1]]
    glue.delete_crawler(Name=names[1])
    found = glue.batch_get_crawlers(CrawlerNames=names[:2])
    assert ([it["Name"] for it in found["Crawlers"]], found["CrawlersNotFound"]) == ([names[0]], [names[1]])
    with refused("AlreadyExistsException"):
        glue.create_crawler(Name=names[0], Role="crawler", DatabaseName="d", Targets={"S3Targets": [{"Path": "a"}]})


def test_a_schedule_is_switched_and_replaced(crawler_server):
    crawler = Crawler(crawler_server, "s3://lake/a")
    glue, it = crawler.glue, {"CrawlerName": crawler.name}
    with refused("NoScheduleException"):
        glue.start_crawler_schedule(**it)
    glue.update_crawler_schedule(**it, Schedule="cron(0 3 ? * MON 2199)")
    with refused("SchedulerRunningException"):
        glue.start_crawler_schedule(**it)
    glue.stop_crawler_schedule(**it)
    assert crawler.state()["Schedule"]["State"] == "NOT_SCHEDULED"
    with refused("SchedulerNotRunningException"):
        glue.stop_crawler_schedule(**it)
    glue.start_crawler_schedule(**it)
    assert crawler.state()["Schedule"] == {"ScheduleExpression": "cron(0 3 ? * MON 2199)", "State": "SCHEDULED"}


def test_history_and_metrics_say_what_each_crawl_did(crawler_server, tmp_path):
    write(tmp_path / "t/day=1/a.parquet", row("a"))
    crawler = Crawler(crawler_server, tmp_path / "t")
    crawler.run()
    metrics = crawler.glue.get_crawler_metrics(CrawlerNameList=[crawler.name])["CrawlerMetricsList"]
    assert [(it["TablesCreated"], it["TablesUpdated"], it["StillEstimating"]) for it in metrics] == [(1, 0, False)]
    crawler.glue.update_crawler(Name=crawler.name, Targets={"S3Targets": [{"Path": "s3://elsewhere"}]})
    assert "under no lake root" in crawler.run("FAILED")
    failed, completed = crawler.glue.list_crawls(CrawlerName=crawler.name)["Crawls"]
    assert (failed["State"], completed["State"]) == ("FAILED", "COMPLETED")
    assert json.loads(json.loads(completed["Summary"])["PARTITION"]["ADD"])["Count"] == 1
    only = {"FieldName": "STATE", "FilterOperator": "NE", "FieldValue": "FAILED"}
    assert crawler.glue.list_crawls(CrawlerName=crawler.name, Filters=[only])["Crawls"] == [completed]
    with refused("CrawlerNotRunningException"):
        crawler.glue.stop_crawler(Name=crawler.name)


def test_making_or_changing_a_crawler_takes_the_right_to_pass_its_role(root):
    arn = service_role(root, "crawler", CRAWL)
    name = Crawler(root.server, "s3://lake").name
    request = {"Name": "new", "Role": arn, "DatabaseName": "d", "Targets": {"S3Targets": [{"Path": "s3://lake"}]}}
    without = root.role("without", CRAWL)
    with refused("AccessDeniedException", "iam:PassRole"):
        without.glue.create_crawler(**request)
    with refused("AccessDeniedException", "iam:PassRole"):
        without.glue.update_crawler(Name=name, DatabaseName="mine")
    root.role("with", CRAWL, {"Effect": "Allow", "Action": "iam:PassRole", "Resource": arn}).glue.create_crawler(
        **request
    )
    root.iam.update_assume_role_policy(RoleName="crawler", PolicyDocument=trust(ACCOUNT))
    with refused("InvalidInputException", "trust policy"):
        root.glue.create_crawler(**{**request, "Name": "untrusted"})


@pytest.mark.parametrize(
    ("kind", "members", "content", "columns"),
    [
        (
            "Csv",
            {"Delimiter": "~", "ContainsHeader": "ABSENT", "Header": ["n", "t"]},
            "1~a\n2~b\n",
            {"n": "bigint", "t": "string"},
        ),
        ("Json", {"JsonPath": "$.rows[*]"}, '{"rows": [{"a": true}, {"a": false}]}', {"a": "boolean"}),
        ("XML", {"Classification": "xml", "RowTag": "b"}, "<a><c/><b><t>x</t></b><b><t>y</t></b></a>", {"t": "string"}),
        (
            "Grok",
            {
                "Classification": "log",
                "GrokPattern": "%{LEVEL:level} %{INT:took:int}",
                "CustomPatterns": "LEVEL [A-Z]+",
            },
            "INFO 12\nWARN 7\n",
            {"level": "string", "took": "int"},
        ),
    ],
)
def test_a_custom_classifier_is_kept_and_used(crawler_server, tmp_path, kind, members, content, columns):
    glue, name, key = Caller(crawler_server).glue, tmp_path.name, f"{kind}Classifier"
    glue.create_classifier(**{key: {"Name": name, **members}})
    glue.update_classifier(**{key: {"Name": name}})
    found = glue.get_classifier(Name=name)["Classifier"]
    assert found[key].items() >= {**members, "Version": 2}.items() and found in glue.get_classifiers()["Classifiers"]
    write(tmp_path / "t/file", content)
    crawler = Crawler(crawler_server, tmp_path / "t", Classifiers=[name])
    assert schema(crawler.run()["t"]) == columns
    glue.delete_classifier(Name=name)
    assert f"{name} does not exist" in crawler.run("FAILED")


def test_every_member_of_a_csv_classifier_reads_back(glue, db):
    members = {
        "Name": db,
        "Delimiter": ";",
        "QuoteSymbol": "'",
        "ContainsHeader": "PRESENT",
        "Header": ["a"],
        "DisableValueTrimming": True,
        "AllowSingleColumn": True,
        "CustomDatatypeConfigured": True,
        "CustomDatatypes": ["INT"],
        "Serde": "OpenCSVSerDe",
    }
    assert set(members) == set(glue.meta.service_model.shape_for("CreateCsvClassifierRequest").members)
    glue.create_classifier(CsvClassifier=members)
    glue.update_classifier(CsvClassifier={"Name": db, "Delimiter": "|"})
    assert glue.get_classifier(Name=db)["Classifier"]["CsvClassifier"].items() >= {**members, "Delimiter": "|"}.items()


def test_a_classifier_that_cannot_work_is_refused(glue):
    with refused("InvalidInputException", "ABSENT"):
        glue.create_classifier(GrokClassifier={"Name": "g", "Classification": "c", "GrokPattern": "%{ABSENT:a}"})
    with refused("InvalidInputException", "exactly one"):
        glue.create_classifier()
