"""Each of these works on an ordinary server, and is refused by name under --strict-aws."""

import contextlib

import pytest
from botocore.exceptions import ClientError

from harness.athena import QueryFailed
from harness.server import ACCOUNT, Server
from support.athena import Sql
from support.callers import Caller
from support.iam import ALLOW_ALL
from support.s3 import Bucket

KEYS = {"day": "date", "n": "int", "ratio": "double", "key": "string", "region": "string", "sparse": "int"}


@pytest.fixture(scope="module", params=[[], ["--strict-aws"]], ids=["ordinary", "strict"])
def sql(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("strict")
    with Server(folder / "server", "--lake", str(folder), *request.param) as server:
        Bucket(Caller(server), "lake").create_bucket()
        own = Sql(Caller(server), "s3://lake/db", ResultConfiguration={"OutputLocation": "s3://lake/out/"})
        keys = [{"Name": name, "Type": kind} for name, kind in KEYS.items()]
        own.glue.create_table(DatabaseName=own.database, TableInput={"Name": "p", "PartitionKeys": keys})
        values = ["2024-01-31", "1", "0.5", "k", "eu", "__HIVE_DEFAULT_PARTITION__"]
        own.glue.create_partition(DatabaseName=own.database, TableName="p", PartitionInput={"Values": values})
        yield own


@contextlib.contextmanager
def only_if_lenient(sql, cause):
    if "--strict-aws" not in sql.caller.server.command:
        yield
        return
    with pytest.raises((ClientError, QueryFailed), match=f"{cause}.*--strict-aws"):
        yield


def matches(sql, expression):
    return len(sql.glue.get_partitions(DatabaseName=sql.database, TableName="p", Expression=expression)["Partitions"])


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("day = 2024-01-31", "date or a timestamp"),
        ('region = "eu"', "single quotes"),
        ("key = 'k'", "keyword"),
        ("ratio < 1", "double"),
        ("region LIKE 'e.*'", "literally"),
        ("n <> '__HIVE_DEFAULT_PARTITION__'", "only a string key"),
        ("sparse IS NULL", "InvalidState.*a partition has"),
        pytest.param(" OR ".join(["n = 1"] * 300), "2048", id="long"),
    ],
)
def test_lenient_filters(sql, expression, cause):
    with only_if_lenient(sql, cause):
        assert matches(sql, expression) == 1


def test_what_aws_takes_is_taken(sql):
    assert matches(sql, "day = '2024-01-31' AND \"region\" LIKE 'e%' AND n BETWEEN 0 AND 2024 AND region <> 'key'") == 1
    assert sql.caller.command("sql", "SELECT 1").returncode == 0


def test_glue(sql):
    glue, at = sql.glue, {"DatabaseName": sql.database}
    glue.create_table(**at, TableInput={"Name": "old"})
    glue.update_table(**at, Name="old", TableInput={"Name": "OLD"})
    with only_if_lenient(sql, "rename"):
        glue.update_table(**at, Name="old", TableInput={"Name": "new"})
    with only_if_lenient(sql, "MaxResults"):
        glue.get_tables(**at, MaxResults=101)
    for number in range(100):
        glue.create_user_defined_function(**at, FunctionInput={"FunctionName": f"f{number}"})
    with only_if_lenient(sql, "ResourceNumberLimitExceeded.*quota"):
        glue.create_user_defined_function(**at, FunctionInput={"FunctionName": "one_more"})


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE TABLE {t} WITH (partitioned_by = ARRAY['n']) AS {rows}",
        "CREATE TABLE {t} WITH (table_type = 'ICEBERG', is_external = false, location = 's3://lake/{t}', "
        "partitioning = ARRAY['n']) AS {rows}",
        "CREATE TABLE {t} WITH (bucketed_by = ARRAY['n'], bucket_count = {count}) AS {rows}",
        "UNLOAD ({rows}) TO 's3://lake/{t}' WITH (format = 'JSON', partitioned_by = ARRAY['n'])",
    ],
)
def test_a_statement_writes_at_most_100_partitions(sql, statement):
    def write(count):
        rows = f"SELECT 0 AS x, n FROM UNNEST(sequence(1, {count})) t(n)"
        sql(statement.format(t=f"t{len(statement)}_{count}", rows=rows, count=count))

    write(100)
    with only_if_lenient(sql, "TOO_MANY_OPEN_PARTITIONS"):
        write(101)


def test_athena(sql):
    with only_if_lenient(sql, "No output location"):
        sql("SELECT 1", ResultConfiguration={})
    with only_if_lenient(sql, "s3://"):
        sql("SELECT 1", ResultConfiguration={"OutputLocation": str(sql.caller.server.data.parents[1] / "out")})
    sql.athena.create_work_group(Name="managed", Configuration={"ManagedQueryResultsConfiguration": {"Enabled": True}})
    sql("SELECT 1", ResultConfiguration={}, WorkGroup="managed")
    sql("CREATE EXTERNAL TABLE texts (a string, at date)")
    with only_if_lenient(sql, "SERDEPROPERTIES"):
        sql("ALTER TABLE texts SET SERDEPROPERTIES ('field.delim' = ';')")


def test_iam_lake_formation_and_s3(sql):
    root, bucket = sql.caller, Bucket(sql.caller, "lake")
    with only_if_lenient(sql, "AccessDenied.*root"):
        root.role("analyst")
    root.user("person", ALLOW_ALL).assume(f"arn:aws:iam::{ACCOUNT}:role/analyst")
    with only_if_lenient(sql, "S3 ARN"):
        root.lakeformation.register_resource(ResourceArn="s3://lake/gold", UseServiceLinkedRole=True)
    table = {"TableCatalogId": ACCOUNT, "DatabaseName": sql.database, "TableName": "p", "ColumnWildcard": {}}
    with only_if_lenient(sql, "date"):
        root.lakeformation.create_data_cells_filter(
            TableData=table | {"Name": "f", "RowFilter": {"FilterExpression": "day > '2024-01-01'"}}
        )
    bucket.put("archived", StorageClass="GLACIER")
    with only_if_lenient(sql, "InvalidObjectState"):
        bucket.read("archived")
    with only_if_lenient(sql, "LocationConstraint"):
        root.s3.create_bucket(Bucket="other", CreateBucketConfiguration={"LocationConstraint": "us-east-1"})
