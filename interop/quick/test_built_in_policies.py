"""The built-in policies beside AWS's, as AWS published them in April 2026."""

import fnmatch
import json
from pathlib import Path

from harness.server import Server
from support.athena import Sql
from support.callers import Caller
from support.errors import refused

#: By policy, the actions of the services here that AWS allows on each resource.
PUBLISHED = json.loads((Path(__file__).parent / "aws_managed_policies.json").read_text())


def listed(value):
    return value if isinstance(value, list) else [value]


def covers(pattern, own):
    """`own` may have wildcards too, which only a wildcard then matches."""
    return fnmatch.fnmatchcase(own.lower(), pattern.lower())


def test_none_allows_more_than_that_of_aws(server):
    iam, wider = server.client("iam"), []
    policies = iam.list_policies(Scope="AWS")["Policies"]
    assert {it["PolicyName"] for it in policies} == {*PUBLISHED, "PowerUserAccess"}
    for policy in (it for it in policies if it["PolicyName"] in PUBLISHED):
        document = iam.get_policy_version(PolicyArn=policy["Arn"], VersionId="v1")["PolicyVersion"]["Document"]
        published = [
            (action, on) for on, actions in PUBLISHED[policy["PolicyName"]].items() for action in actions.split()
        ]
        wider += [
            (policy["PolicyName"], action, on)
            for statement in document["Statement"]
            for action in listed(statement["Action"])
            for on in listed(statement["Resource"])
            if statement["Effect"] == "Allow"
            and not action.startswith("lakebinder:")
            and not any(covers(theirs, action) and covers(where, on) for theirs, where in published)
        ]
    assert wider == []


def test_an_analyst_runs_queries_and_cannot_delete_anothers_table(tmp_path):
    with Server(tmp_path) as server:
        root, bucket = Caller(server), "aws-athena-query-results-1"
        ann, bo = root.user("ann"), root.user("bo")
        for name in ("ann", "bo"):
            root.iam.attach_user_policy(UserName=name, PolicyArn="arn:aws:iam::aws:policy/AmazonAthenaFullAccess")
        ann.s3.create_bucket(Bucket=bucket)
        sql = Sql(ann, ResultConfiguration={"OutputLocation": f"s3://{bucket}/"})
        sql("CREATE TABLE t AS SELECT 1 AS n")
        keys = [it["Key"] for it in bo.s3.list_objects_v2(Bucket=bucket, Prefix="tables/")["Contents"]]
        for key in keys:
            with refused("AccessDenied", "s3:DeleteObject", 403):
                bo.s3.delete_object(Bucket=bucket, Key=key)
        assert keys and sql.lines("SELECT * FROM t") == ["1"]
