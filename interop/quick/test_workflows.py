"""Triggers and workflows, also while the server and the runner are killed."""

import signal

from harness.job_runner import JobRunner
from harness.process import wait_until
from support.errors import refused

INVALID, OK = "InvalidInputException", "SUCCEEDED"
# Each start of the script leaves a key of its own.
COUNTED = """
    import uuid
    put(f"starts/{args['JOB_NAME']}/{args['JOB_RUN_ID']}/{uuid.uuid4()}")
    wait_for(f"go/{args['JOB_NAME']}")
"""


def node(run, name):
    return next(it for it in run["Graph"]["Nodes"] if it["Name"] == name)


def test_a_workflow_crawls_passes_properties_on_and_shows_its_graph(jobs):
    glue = jobs.glue
    jobs.bucket.put("raw/people/a.csv", b"id,name\n1,ann\n")
    targets = {"S3Targets": [{"Path": f"{jobs.bucket.url}/raw/people"}]}
    glue.create_crawler(Name="crawl", Role="etl", DatabaseName="raw", Targets=targets)
    script = """
        given, glue = getResolvedOptions(sys.argv, ["WORKFLOW_NAME", "WORKFLOW_RUN_ID"]), boto3.client("glue")
        at = {"Name": given["WORKFLOW_NAME"], "RunId": given["WORKFLOW_RUN_ID"]}
        print(*sorted(map("=".join, glue.get_workflow_run_properties(**at)["RunProperties"].items())))
        table = glue.get_table(DatabaseName="raw", Name="people")["Table"]
        glue.put_workflow_run_properties(**at, RunProperties={args["JOB_NAME"]: table["Name"]})
    """
    for name in ("left", "right", "last", "alarm"):
        jobs.shell(name, script)
    glue.create_workflow(Name="w", DefaultRunProperties={"day": "0", "zone": "eu"})
    jobs.trigger("start", "crawl", workflow="w")
    jobs.trigger("crawled", "left right", {"crawl": OK}, "w")
    jobs.trigger("both", "last", {"left": OK, "right": OK}, "w")
    jobs.trigger("broken", "alarm", {"left": "FAILED", "right": "FAILED"}, "w", Logical="ANY")
    for day in "12":
        run = jobs.workflow_run("w", glue.start_workflow_run(Name="w", RunProperties={"day": day})["RunId"])
        [last] = node(run, "last")["JobDetails"]["JobRuns"]
        assert jobs.log(last) == [f"day={day} left=people right=people zone=eu"] and last["TriggerName"] == "both"
        assert (run["Statistics"]["TotalActions"], run["Statistics"]["SucceededActions"]) == (5, 4)
        assert [it["State"] for it in node(run, "crawl")["CrawlerDetails"]["Crawls"]] == [OK]
    before = glue.get_job_run(JobName="last", RunId=last["Id"], PredecessorsIncluded=True)["JobRun"]["PredecessorRuns"]
    assert [it["JobName"] for it in before] == ["left", "right"]
    assert [len(jobs.runs(it)) for it in ("left", "last", "alarm")] == [2, 2, 0]

    workflow = glue.get_workflow(Name="w", IncludeGraph=True)["Workflow"]
    names = {it["UniqueId"]: it["Name"] for it in workflow["Graph"]["Nodes"]}
    edges = {(names[it["SourceId"]], names[it["DestinationId"]]) for it in workflow["Graph"]["Edges"]}
    assert len(edges) == 10 and {("start", "crawl"), ("crawl", "crawled"), ("left", "both"), ("both", "last")} < edges
    assert workflow["DefaultRunProperties"] == {"day": "0", "zone": "eu"}
    assert workflow["LastRun"]["WorkflowRunId"] == glue.get_workflow_runs(Name="w")["Runs"][0]["WorkflowRunId"]


def test_a_run_with_a_failed_node_completes_and_resumes_from_there(jobs):
    glue = jobs.glue
    jobs.define("first")
    jobs.shell("flaky", 'assert has("mended")', MaxRetries=1)
    jobs.define("last")
    glue.create_workflow(Name="w")
    jobs.trigger("a", "first", workflow="w")
    jobs.trigger("b", "flaky", {"first": OK}, "w")
    jobs.trigger("c", "last", {"flaky": OK}, "w")
    old = jobs.workflow_run("w", glue.start_workflow_run(Name="w")["RunId"])
    assert old["Statistics"]["FailedActions"] == 1 and jobs.states("flaky") == ["FAILED"] * 2
    at = {"Name": "w", "RunId": old["WorkflowRunId"]}
    with refused(INVALID, "attempted"):
        glue.resume_workflow_run(**at, NodeIds=[node(old, "last")["UniqueId"]])
    with refused("IllegalWorkflowStateException"):
        glue.stop_workflow_run(**at)
    jobs.bucket.put("mended")
    new = jobs.workflow_run("w", glue.resume_workflow_run(**at, NodeIds=[node(old, "flaky")["UniqueId"]])["RunId"])
    assert (new["PreviousRunId"], new["Statistics"]["SucceededActions"]) == (at["RunId"], 3)
    assert jobs.states("first") == jobs.states("last") == [OK]


def test_a_stop_ends_the_running_nodes_and_starts_no_other(jobs):
    glue = jobs.glue
    jobs.shell("slow", COUNTED)
    jobs.define("after")
    glue.create_workflow(Name="w", MaxConcurrentRuns=1)
    jobs.trigger("a", "slow", workflow="w")
    jobs.trigger("b", "after", {"slow": "STOPPED"}, "w")
    run_id = glue.start_workflow_run(Name="w")["RunId"]
    with refused("ConcurrentRunsExceededException"):
        glue.start_workflow_run(Name="w")
    jobs.wait_for("starts/slow")
    glue.stop_workflow_run(Name="w", RunId=run_id)
    jobs.workflow_run("w", run_id, "STOPPED")
    assert (jobs.states("slow"), jobs.states("after")) == (["STOPPED"], [])


def test_a_conditional_trigger_sees_only_runs_that_a_trigger_started(jobs):
    glue = jobs.glue
    jobs.define("a")
    jobs.shell("b", 'print(getResolvedOptions(sys.argv, ["a"])["a"])', DefaultArguments={"--a": "default"})
    jobs.trigger("start", "a")
    jobs.trigger("then", "", {"a": OK}, Actions=[{"JobName": "b", "Arguments": {"--a": "trigger"}}])
    jobs.trigger("loop", "a", {"b": OK})
    jobs.output("a")
    glue.start_trigger(Name="start")
    wait_until(lambda: jobs.states("a") == [OK] * 3, "the chain")
    [run] = jobs.runs("b")
    assert jobs.log(run) == ["trigger"]

    glue.stop_trigger(Name="then")
    glue.start_trigger(Name="start")
    wait_until(lambda: jobs.states("a") == [OK] * 4, "the second chain")
    states = {it["Name"]: it["State"] for it in glue.get_triggers()["Triggers"]}
    assert states == {"loop": "ACTIVATED", "start": "CREATED", "then": "DEACTIVATED"} and len(jobs.runs("b")) == 1
    assert "then" in glue.list_triggers(DependentJobName="b")["TriggerNames"]


def test_a_trigger_that_cannot_work_is_refused(new_jobs):
    jobs = new_jobs(runner="off")
    jobs.glue.create_workflow(Name="w")
    with refused(INVALID, "no ON_DEMAND or SCHEDULED trigger"):
        jobs.glue.start_workflow_run(Name="w")
    jobs.trigger("start", "j", workflow="w")
    for why, request in {
        "StartOnCreation": {"StartOnCreation": True},
        "needs a Schedule": {"Type": "SCHEDULED"},
        "cron": {"Type": "SCHEDULED", "Schedule": "daily"},
        "needs a Predicate": {"Type": "CONDITIONAL"},
        "EVENT": {"Type": "EVENT"},
        "at most 2 crawlers": {"Actions": [{"CrawlerName": it} for it in "abc"]},
        "has the start trigger": {"workflow": "w"},
    }.items():
        with refused(INVALID, why):
            jobs.trigger("t", "j", **request)
    run = jobs.workflow_run("w", jobs.glue.start_workflow_run(Name="w")["RunId"])
    assert run["Statistics"]["FailedActions"] == 1 and "no job named 'j'" in str(run)


def test_killing_the_server_and_then_the_runner_loses_no_run_and_starts_none_twice(new_jobs, tmp_path):
    jobs = new_jobs("--job-runner-timeout", "12", runner="off")
    for name in "abc":
        jobs.shell(name, COUNTED, MaxRetries=1)
    jobs.glue.create_workflow(Name="w")
    jobs.trigger("1", "a", workflow="w")
    jobs.trigger("2", "b", {"a": OK}, "w")
    jobs.trigger("3", "c", {"b": OK}, "w")

    def kill_server():
        jobs.server.stop(signal.SIGKILL)
        jobs.server.start()

    run_id = jobs.glue.start_workflow_run(Name="w")["RunId"]
    kill_server()
    with JobRunner(jobs.server, tmp_path / "runner") as runner:
        jobs.wait_for("starts/a")
        kill_server()
        jobs.bucket.put("go/a")
        jobs.wait_for("starts/b")
        runner.stop(signal.SIGKILL)
        runner.start()
        jobs.wait_for("starts/b", 2)
        jobs.bucket.put("go/b")
        jobs.bucket.put("go/c")
        kill_server()
        jobs.workflow_run("w", run_id)
        assert not list(tmp_path.glob("runner/*/run-*"))
    assert [jobs.states(it) for it in "abc"] == [[OK], ["FAILED", OK], [OK]]
    assert "stopped answering" in jobs.runs("b")[0]["ErrorMessage"]
    started = [it.split("/")[2] for it in jobs.bucket.keys("starts/")]
    assert sorted(started) == sorted(it["Id"] for name in "abc" for it in jobs.runs(name))


def test_the_script_of_a_frozen_runner_has_ended_before_its_retry_begins(new_jobs, tmp_path):
    jobs, beats = new_jobs("--job-runner-timeout", "8", runner="off"), tmp_path / "beats"
    script = f"""
        import fcntl
        held = open("{beats}", "a")
        fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        put("started")
        time.sleep(0 if "attempt" in args["JOB_RUN_ID"] else 999)
    """
    jobs.start(jobs.shell("j", script, MaxRetries=1))
    with JobRunner(jobs.server, tmp_path / "frozen", "--no-sandbox") as frozen:
        jobs.wait_for("started")
        frozen.process.send_signal(signal.SIGSTOP)
        with JobRunner(jobs.server, tmp_path / "other", "--no-sandbox"):
            wait_until(lambda: len(jobs.runs("j")) == 2, "the retry")
            jobs.wait(jobs.runs("j")[1])
        frozen.process.send_signal(signal.SIGCONT)
        assert frozen.stop() == 0
    assert jobs.states("j") == ["FAILED", OK]
