"""What a script must not reach. The same script finds each of these without the sandbox, so the checks can fail."""

import json
import socket

import pytest

from harness.job_runner import JobRunner
from harness.process import wait_until
from harness.server import SECRET
from support.athena import Sql
from support.iam import ALLOW_ALL, service_role
from support.jobs import job_server

LOOKS = """
    import glob, json, socket
    given = json.loads(getResolvedOptions(sys.argv, ["targets"])["targets"])

    def read(pattern):
        for path in glob.glob(pattern):
            try:
                yield open(path, "rb").read()
            except OSError:
                pass

    def connects(port):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    found = [name for name, pattern in given["files"].items() if any(read(pattern))]
    variables = b"".join(read("/proc/[0-9]*/environ"))
    found += [name for name, backwards in given["keys"].items() if backwards[::-1].encode() in variables]
    print(json.dumps(found + ["a port of the machine"] * connects(given["port"])))
"""
OTHER_RUN = """
    open("other-runs-file", "w").write("its own")
    s3.put_object(Bucket=BUCKET, Key="other-key", Body=os.environ["AWS_SECRET_ACCESS_KEY"])
    time.sleep(999)
"""
RUNNER = {**ALLOW_ALL, "Action": ["lakebinder:ClaimJobRun", "lakebinder:ReportJobRun", "iam:PassRole"]}


def reached(jobs, tmp_path, **keys):
    """Returns the names of all targets, and of those that a script has found."""
    Sql(jobs.caller, tmp_path / "lake")("CREATE TABLE t AS SELECT 1 AS n")
    jobs.start(jobs.shell("other", OTHER_RUN))
    jobs.wait_for("other-key")
    keys |= {"the root key": SECRET, "another run's key": jobs.bucket.read("other-key").decode()}
    files = {
        "the data folder": jobs.server.data / "catalog.sqlite",
        "the master key": jobs.server.data / "master.key",
        "a bucket's folder": jobs.server.data / "buckets/*/other-key",
        "a lake folder": tmp_path / "lake/t/*",
        "another run's file": tmp_path / "run*/*/run-*/work/other-runs-file",
    }
    with socket.create_server(("127.0.0.1", 0)) as listener:
        targets = {
            "files": {name: str(it) for name, it in files.items()},
            "keys": {name: it[::-1] for name, it in keys.items()},
            "port": listener.getsockname()[1],
        }
        [found] = jobs.output(jobs.shell("looks", LOOKS), Arguments={"--targets": json.dumps(targets)})
    return {*files, *keys, "a port of the machine"}, set(json.loads(found))


@pytest.fixture
def lake_flags(tmp_path):
    (tmp_path / "lake").mkdir()
    return ["--lake", str(tmp_path / "lake")]


@pytest.mark.parametrize("is_sandboxed", [True, False])
def test_a_runners_script_reaches_nothing_of_the_server_the_runner_or_other_runs(tmp_path, lake_flags, is_sandboxed):
    with job_server(tmp_path, *lake_flags, runner="off") as jobs:
        key = jobs.caller.user("runner", RUNNER).key[:2]
        with JobRunner(jobs.server, tmp_path / "runner", *["--no-sandbox"] * (not is_sandboxed), key=key):
            targets, found = reached(jobs, tmp_path, **{"the runner's key": key[1]})
    assert found == (set() if is_sandboxed else targets)


def test_a_servers_own_files_stay_hidden_inside_a_folder_that_scripts_can_read(tmp_path, lake_flags):
    (tmp_path / "shared.txt").write_text("for all")
    with job_server(tmp_path, *lake_flags, "--job-path", str(tmp_path)) as jobs:
        assert reached(jobs, tmp_path)[1] == set()
        script = f"print(open('{tmp_path}/shared.txt').read()); open('{tmp_path}/shared.txt', 'w')"
        run = jobs.wait(jobs.start(jobs.define("writes", script)), "FAILED")
        assert jobs.log(run) == ["for all"] and "Read-only" in run["ErrorMessage"]


def test_a_runs_keys_open_only_what_its_role_may_and_no_other_run(tmp_path):
    with job_server(tmp_path) as jobs:
        service_role(
            jobs.caller, "weak", {**ALLOW_ALL, "Action": "s3:GetObject", "Resource": "arn:aws:s3:::*/scripts/*"}
        )
        script = "import time; from awsglue import _run; print(_run.current().run_id); time.sleep(999)"
        other = jobs.start(jobs.define("other", script))
        tries = """
            from awsglue import _aws
            other = getResolvedOptions(sys.argv, ["other"])["other"]
            for call in [
                lambda: put("anything"),
                lambda: _aws.call("ClaimJobRun"),
                lambda: _aws.call("GetRunBookmark", RunId=other),
                lambda: _aws.call("CommitRunBookmark", RunId=other, Version=0, Contexts={}),
                lambda: boto3.client("logs").filter_log_events(logGroupName="/aws-glue/python-jobs/output"),
            ]:
                try:
                    print("allowed", call())
                except Exception as error:
                    print(error)
        """
        wait_until(lambda: jobs.log(other), "the other run")
        said = jobs.output(jobs.shell("j", tries, Role="weak"), Arguments={"--other": jobs.log(other)[0]})
        assert len(said) == 5 and all("not authorized" in it or "only for its own run" in it for it in said), said
