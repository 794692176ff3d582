"""Glue's calls on jobs and their runs, on a server without a runner."""

import pytest

from harness.process import wait_until
from support.audit import event_summaries
from support.cloudformation import deploy, expect_status, template
from support.errors import denied, refused
from support.iam import ALLOW_ALL, service_role

GLUE = {**ALLOW_ALL, "Action": "glue:*"}
INVALID = "InvalidInputException"


@pytest.fixture
def jobs(new_jobs):
    return new_jobs(runner="off")


def arn(jobs, name):
    return f"arn:aws:glue:us-east-1:{jobs.caller.account}:{name}"


def test_a_job_reads_back_and_an_update_replaces_it(jobs):
    glue = jobs.glue
    glue.create_security_configuration(Name="keys", EncryptionConfiguration={})
    full = jobs.definition(
        command="glueetl",
        JobMode="VISUAL",
        JobRunQueuingEnabled=True,
        Description="é😀",
        LogUri="s3://logs",
        ExecutionProperty={"MaxConcurrentRuns": 3},
        DefaultArguments={"--a": "1", "--flag": ""},
        NonOverridableArguments={"--b": "2"},
        Connections={"Connections": ["warehouse"]},
        MaxRetries=2,
        Timeout=7,
        SecurityConfiguration="keys",
        NotificationProperty={"NotifyDelayAfter": 5},
        GlueVersion="5.0",
        NumberOfWorkers=3,
        WorkerType="G.2X",
        ExecutionClass="FLEX",
    )
    full["Command"]["PythonVersion"] = "3"
    glue.create_job(Name="j", Tags={"team": "a"}, **full)
    job = glue.get_job(JobName="j")["Job"]
    assert {key: job[key] for key in full} == full and job["MaxCapacity"] == 6
    with refused("IdempotentParameterMismatchException"):
        jobs.define("j")

    glue.update_job(JobName="j", JobUpdate=jobs.definition(command="glueetl"))
    job = glue.get_job(JobName="j")["Job"]
    assert not job.keys() & {"Description", "DefaultArguments", "WorkerType", "ExecutionClass"}
    assert (job["GlueVersion"], job["Timeout"], job["MaxCapacity"], job["MaxRetries"]) == ("6.0", 480, 10, 0)

    jobs.define("k")
    assert list(glue.get_paginator("get_jobs").paginate(PaginationConfig={"PageSize": 1}).search("Jobs[].Name")) == [
        "j",
        "k",
    ]
    assert glue.list_jobs(Tags={"team": "a"})["JobNames"] == ["j"]
    assert glue.batch_get_jobs(JobNames=["k", "none"])["JobsNotFound"] == ["none"]
    for _ in range(2):
        glue.delete_job(JobName="j")
    jobs.define("j")
    assert glue.get_tags(ResourceArn=arn(jobs, "job/j"))["Tags"] == {}


def test_what_cannot_run_is_refused_by_name(jobs):
    for why, request in {
        "gluestreaming": {"command": "gluestreaming"},
        "glueray": {"command": "glueray"},
        "scala": {"DefaultArguments": {"--job-language": "scala"}},
        "MaxRetries": {"MaxRetries": 11},
        "10080": {"Timeout": 10_081},
        "260 KiB": {"DefaultArguments": {"--a": "x" * 300_000}},
        "--job-bookmark-option": {"DefaultArguments": {"--job-bookmark-option": "on"}},
        "go only together": {"WorkerType": "G.1X"},
        "s3://": {"Command": {"Name": "glueetl", "ScriptLocation": "/etc/passwd"}},
    }.items():
        with refused(INVALID, why):
            jobs.define("j", **request)
    with refused("UnknownOperationException", "CreateSession is not implemented"):
        jobs.glue.create_session(Id="s", Role="etl", Command={})
    assert jobs.glue.list_jobs()["JobNames"] == []


def test_runs_wait_for_a_runner_and_beyond_the_limit_for_their_turn(jobs):
    first = jobs.start(jobs.define("j"))
    assert "waits for a job runner" in jobs.wait(first, "WAITING")["StateDetail"]
    with refused("ConcurrentRunsExceededException", "MaxConcurrentRuns is 1"):
        jobs.start("j")
    queued = jobs.start("j", JobRunQueuingEnabled=True, Arguments={"--a": "1"}, Timeout=3)
    assert "Max concurrent" in queued["StateDetail"] and (queued["Arguments"], queued["Timeout"]) == ({"--a": "1"}, 3)

    stopped = jobs.glue.batch_stop_job_run(JobName="j", JobRunIds=[first["Id"], "jr_none"])
    assert [it["JobRunId"] for it in stopped["SuccessfulSubmissions"] + stopped["Errors"]] == [first["Id"], "jr_none"]
    assert jobs.states("j")[0] == "STOPPED"
    wait_until(lambda: "job runner" in jobs.get(queued).get("StateDetail", ""), "its turn")
    assert jobs.glue.batch_stop_job_run(JobName="j", JobRunIds=[first["Id"]])["Errors"]
    assert {"CreateJob", "StartJobRun", "BatchStopJobRun"} <= {it.split()[0] for it in event_summaries(jobs.caller)}


def test_to_choose_a_roles_code_takes_the_right_to_pass_it(jobs):
    definition, etl = jobs.definition(), f"arn:aws:iam::{jobs.caller.account}:role/etl"
    service_role(jobs.caller, "strong", ALLOW_ALL)
    starter = jobs.caller.user("starter", GLUE).glue
    author = jobs.caller.user("author", GLUE, {**ALLOW_ALL, "Action": "iam:PassRole", "Resource": etl}).glue
    author.create_job(Name="j", **definition, ExecutionProperty={"MaxConcurrentRuns": 9})
    other_code = {"JobName": "j", "Arguments": {"--extra-py-files": "s3://mine/sitecustomize.py"}}
    for call in [
        lambda: starter.create_job(Name="k", **definition),
        lambda: starter.update_job(JobName="j", JobUpdate=definition),
        lambda: author.update_job(JobName="j", JobUpdate=definition | {"Role": "strong"}),
        lambda: starter.start_job_run(**other_code),
        lambda: starter.start_job_run(JobName="j", Arguments={"--scriptLocation": "s3://mine/x.py"}),
        lambda: starter.create_trigger(Name="t", Type="ON_DEMAND", Actions=[other_code]),
    ]:
        with denied("iam:PassRole"):
            call()
    starter.start_job_run(JobName="j", Arguments={"--day": "1"})
    author.start_job_run(**other_code)

    no_start = jobs.caller.user("no_start", GLUE, {"Effect": "Deny", "Action": "glue:StartJobRun", "Resource": "*"})
    with denied("glue:StartJobRun"):
        no_start.glue.create_trigger(Name="t", Type="ON_DEMAND", Actions=[{"JobName": "j"}])


def test_a_runner_gets_only_runs_whose_role_it_may_pass_and_each_once(jobs):
    run = jobs.start(jobs.define("j"))
    taking = {**ALLOW_ALL, "Action": ["lakebinder:ClaimJobRun", "lakebinder:ReportJobRun"]}
    weak, stranger = jobs.caller.user("weak", taking), jobs.caller.new_account("other")
    runner = jobs.caller.user("runner", taking, {**ALLOW_ALL, "Action": "iam:PassRole"})
    assert not any(it.call_lakebinder("ClaimJobRun").get("Run") for it in (weak, stranger))
    claimed = runner.call_lakebinder("ClaimJobRun")["Run"]
    assert claimed["JobRunId"] == run["Id"] and not runner.call_lakebinder("ClaimJobRun").get("Run")

    report = {"RunId": claimed["RunId"], "Token": claimed["Token"], "Number": 1, "Output": ["once"], "Errors": []}
    assert not weak.call_lakebinder("ReportJobRun", **report)["GoesOn"]
    assert not runner.call_lakebinder("ReportJobRun", **report | {"Token": "guess"})["GoesOn"]
    assert all(runner.call_lakebinder("ReportJobRun", **report)["GoesOn"] for _ in range(2))
    assert jobs.log(run) == ["once"]
    assert stranger.glue.list_jobs()["JobNames"] == stranger.logs.describe_log_groups()["logGroups"] == []


def test_a_stack_keeps_a_job_a_workflow_and_a_trigger(jobs):
    def body(description):
        own = {"Description": description, "Tags": {"of": description}}
        trigger = {"Type": "ON_DEMAND", "WorkflowName": {"Ref": "Flow"}, "Actions": [{"JobName": {"Ref": "Job"}}]}
        return template(
            Job={"Type": "AWS::Glue::Job", "Properties": {"Name": "j", **definition, "MaxRetries": "1", **own}},
            Flow={"Type": "AWS::Glue::Workflow", "Properties": {"Name": "w", **own}},
            Start={"Type": "AWS::Glue::Trigger", "Properties": {"Name": "t", **trigger, **own}},
        )

    root, glue, definition = jobs.caller, jobs.glue, jobs.definition(DefaultArguments={"--flag": True, "--n": 2})
    for verb in ("create", "update"):
        stack = deploy(root, verb, body(verb), f"{verb.upper()}_COMPLETE")
        job, trigger = glue.get_job(JobName="j")["Job"], glue.get_trigger(Name="t")["Trigger"]
        assert {it["Description"] for it in (job, trigger, glue.get_workflow(Name="w")["Workflow"])} == {verb}
        assert (job["DefaultArguments"], job["MaxRetries"]) == ({"--flag": "true", "--n": "2"}, 1)
        assert (trigger["WorkflowName"], trigger["Actions"]) == ("w", [{"JobName": "j"}])
        for name in ("job/j", "workflow/w", "trigger/t"):
            assert glue.get_tags(ResourceArn=arn(jobs, name))["Tags"]["of"] == verb
    root.cloudformation.delete_stack(StackName="s")
    expect_status(root, stack["StackId"], "DELETE_COMPLETE")
    assert (
        glue.list_jobs()["JobNames"] == glue.list_triggers()["TriggerNames"] == glue.list_workflows()["Workflows"] == []
    )


def test_a_job_of_a_deleted_role_fails_and_says_so(jobs):
    run = jobs.start(jobs.define("j"))
    jobs.caller.iam.delete_role_policy(RoleName="etl", PolicyName="own")
    jobs.caller.iam.delete_role(RoleName="etl")
    assert not jobs.caller.call_lakebinder("ClaimJobRun").get("Run")
    assert "role/etl does not exist" in jobs.wait(run, "FAILED")["ErrorMessage"]
