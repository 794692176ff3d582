"""Shell jobs from their start to their end, and their logs."""

import ast
import io
import json
import os
import signal
import subprocess
import uuid
import zipfile
from datetime import UTC, datetime, timedelta

import pytest
import urllib3

from harness.job_runner import JobRunner, runner_flags
from harness.process import wait_until
from harness.server import Server
from support.audit import audit
from support.callers import Caller
from support.errors import refused
from support.iam import ALLOW_ALL, policy, service_role
from support.jobs import DAEMON, Jobs, processes_with
from support.s3 import Bucket


def test_a_script_gets_its_arguments_and_acts_as_its_role(jobs):
    script = """
        print(getResolvedOptions(sys.argv, ["a", "b", "c", "odd-one", "JOB_NAME"]))
        print(boto3.client("sts").get_caller_identity()["Arn"])
        boto3.client("glue").create_database(DatabaseInput={"Name": "made"})
        print("é😀", file=sys.stderr)
    """
    odd = "--x '; $(id) \"\n"
    defaults = dict.fromkeys(["--a", "--b", "--c"], "default")
    jobs.shell("j", script, DefaultArguments=defaults, NonOverridableArguments={"--c": "fixed"})
    run = jobs.wait(jobs.start("j", Arguments={"--b": "own", "--c": "own", "--odd-one": odd, "--JOB_NAME": "other"}))
    arguments, identity = jobs.log(run)
    expected = {"a": "default", "b": "own", "c": "fixed", "odd_one": odd, "JOB_NAME": "j", "JOB_RUN_ID": run["Id"]}
    assert expected.items() <= ast.literal_eval(arguments).items()
    assert identity.endswith(":assumed-role/etl/GlueJobRunnerSession") and jobs.log(run, "error") == ["é😀"]
    assert run["LogGroupName"] == "/aws-glue/python-jobs" and run["StartedOn"] <= run["CompletedOn"]
    [made] = [it for it in audit(jobs.caller) if it["eventName"] == "CreateDatabase"]
    assert made["userIdentity"]["arn"] == identity
    assert 'job_runs_total{state="succeeded"} 1' in urllib3.request("GET", f"{jobs.server.url}/metrics").data.decode()


def test_a_failure_has_the_scripts_own_error_and_is_retried(jobs):
    jobs.shell("j", 'assert args["JOB_RUN_ID"].endswith("_2"), "not yet"', MaxRetries=5)
    first = jobs.wait(jobs.start("j"), "FAILED")
    assert first["ErrorMessage"] == "AssertionError: not yet" and "Traceback" in jobs.log(first, "error")[0]
    wait_until(lambda: jobs.states("j") == ["FAILED", "FAILED", "SUCCEEDED"], "the retries")
    last = jobs.runs("j")[2]
    assert (last["Attempt"], last["PreviousRunId"]) == (2, f"{first['Id']}_attempt_1")

    for number, (script, why) in enumerate(
        {
            "import sys; sys.exit(3)": "SystemExit: 3",
            "import os; os._exit(4)": "exit status: 4",
            "import os; os.kill(os.getpid(), 9)": "signal 9",
            "def (": "SyntaxError",
        }.items()
    ):
        assert why in jobs.error(jobs.define(f"j{number}", script))
    assert jobs.output(jobs.define("ends", "import sys; print('done'); sys.exit(0)")) == ["done"]
    assert "s3://none/x.py" in jobs.error("ends", Arguments={"--scriptLocation": "s3://none/x.py"})


def test_without_spark_a_run_fails_at_once_and_says_how_to_get_it(new_jobs, monkeypatch):
    monkeypatch.delenv("LAKEBINDER_SPARK_DIR", raising=False)
    jobs = new_jobs()
    assert "lakebinder job setup --spark 3.5" in jobs.error(jobs.spark("j", "", GlueVersion="5.0"))


def test_a_script_gets_its_extra_files_and_modules(jobs):
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("packed.py", "VALUE = 2")
        archive.writestr("packed-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: packed\nVersion: 1\n")
        archive.writestr("packed-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("packed-1.dist-info/RECORD", "")
    files = {"helper.py": b"VALUE = 1", "packed-1-py3-none-any.whl": wheel.getvalue(), "settings.txt": b"3"}
    for name, content in files.items():
        jobs.bucket.put(name, content)
    helper, packed, settings = (f"{jobs.bucket.url}/{it}" for it in files)
    script = "import helper, packed; print(helper.VALUE, packed.VALUE, open('settings.txt').read())"
    jobs.define("j", script, DefaultArguments={"--extra-files": settings, "--extra-py-files": helper})
    for given in [{"--extra-py-files": f"{helper}, {packed}"}, {"--additional-python-modules": packed}]:
        assert jobs.output("j", Arguments=given) == ["1 2 3"]
    assert "no package index" in jobs.error("j", Arguments={"--additional-python-modules": "no-such-thing==1"})


@pytest.mark.parametrize("sandbox", [[], ["--no-sandbox"]], ids=["sandboxed", "unsandboxed"])
def test_a_stop_and_the_scripts_end_leave_no_process(new_jobs, tmp_path, sandbox):
    jobs, mark = new_jobs(runner="off"), uuid.uuid4().hex
    jobs.shell("j", DAEMON.format(mark=mark) + '    wait_for("go")', MaxRetries=1)
    with JobRunner(jobs.server, tmp_path / "runner", *sandbox):
        run = jobs.start("j")
        jobs.wait_for("started")
        assert processes_with(mark)
        jobs.glue.batch_stop_job_run(JobName="j", JobRunIds=[run["Id"]])
        jobs.wait(run, "STOPPED")
        assert not processes_with(mark)
        jobs.bucket.put("go")
        jobs.output("j")
        assert not processes_with(mark) and jobs.states("j") == ["STOPPED", "SUCCEEDED"]
        assert not list(tmp_path.glob("runner/*/run-*"))


def test_a_timeout_ends_a_run_without_a_retry_and_a_schedule_starts_one(new_jobs, tmp_path):
    jobs, mark = new_jobs(runner="off"), uuid.uuid4().hex
    jobs.shell("slow", DAEMON.format(mark=mark) + "    time.sleep(999)", Timeout=1, MaxRetries=1)
    jobs.define("timed")
    with JobRunner(jobs.server, tmp_path / "runner"):
        run = jobs.start("slow", NotificationProperty={"NotifyDelayAfter": 1})
        jobs.wait_for("started")
        soon = datetime.now(UTC) + timedelta(seconds=70)
        for name, is_on in {"on": True, "off": False}.items():
            jobs.trigger(
                name, "timed", Type="SCHEDULED", Schedule=f"cron({soon.minute} * * * ? *)", StartOnCreation=is_on
            )
        assert "timeout of 1 min" in jobs.wait(run, "TIMEOUT")["ErrorMessage"]
        assert not processes_with(mark) and jobs.states("slow") == ["TIMEOUT"]
        assert "NotifyJobRunDelay" in str(audit(jobs.caller))
        wait_until(lambda: "SUCCEEDED" in jobs.states("timed"), "the schedule")
        assert {it["TriggerName"] for it in jobs.runs("timed")} == {"on"}


def test_queued_runs_take_turns_in_order(jobs):
    script = 'assert not has("busy"); put("busy"); time.sleep(0.2); s3.delete_object(Bucket=BUCKET, Key="busy")'
    jobs.shell("j", script, JobRunQueuingEnabled=True)
    ends = [jobs.wait(it)["CompletedOn"] for it in [jobs.start("j") for _ in range(3)]]
    assert ends == sorted(ends)


def test_logs_page_filter_and_keep_within_their_limits(jobs):
    logs = jobs.caller.logs
    run = jobs.wait(jobs.start(jobs.define("j", "for n in range(2500): print('line', n, 'odd' * (n % 2))")))
    at = {"logGroupName": "/aws-glue/python-jobs/output", "logStreamName": run["Id"]}
    lines, page = [], logs.get_log_events(**at, startFromHead=True, limit=1000)
    while page["events"]:
        lines += [it["message"] for it in page["events"]]
        token, page = (
            page["nextForwardToken"],
            logs.get_log_events(**at, nextToken=page["nextForwardToken"], limit=1000),
        )
    assert page["nextForwardToken"] == token and [int(it.split()[1]) for it in lines] == [*range(2500)]
    [last] = logs.get_log_events(**at, limit=1)["events"]
    assert last["message"] == "line 2499 odd"

    def found(**request):
        return [it["message"] for it in logs.filter_log_events(logGroupName=at["logGroupName"], **request)["events"]]

    assert found(filterPattern='"line 249" -odd', limit=2) == ["line 2490 ", "line 2492 "]
    assert found(startTime=last["timestamp"] + 1) == []
    groups = logs.describe_log_groups(logGroupNamePrefix="/aws-glue/python")["logGroups"]
    assert [it["logGroupName"].rpartition("/")[2] for it in groups] == ["error", "output"]
    [stream] = logs.describe_log_streams(logGroupName=at["logGroupName"])["logStreams"]
    assert stream["logStreamName"] == run["Id"]
    with refused("ResourceNotFoundException"):
        logs.get_log_events(**at | {"logStreamName": "none"})

    moved = jobs.wait(jobs.start("j", Arguments={"--custom-logGroup-prefix": "/team/etl"}))
    assert moved["LogGroupName"] == "/team/etl" and len(jobs.log(moved)) == 2500

    script = "for n in range(300): print(n, 'x' * 100_000)\nimport sys; sys.stdout.buffer.write(b'\\xff\\0 last')"
    *long, last = jobs.output(jobs.define("noisy", script))
    assert sum(map(len, long)) <= 16 << 20 and long[-1].startswith("299 x") and long[-1].endswith("[cut]")
    assert last == "\ufffd\0 last"


def test_a_runs_keys_are_in_no_log_and_end_with_it(jobs):
    script = """
        import json
        keys = [os.environ[f"AWS_{it}"] for it in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN")]
        print(keys)
        print("x" * 65_530 + keys[1])
        s3.put_object(Bucket=BUCKET, Key="keys", Body=json.dumps(keys))
        wait_for("go")
        raise ValueError(keys)
    """
    run = jobs.start(jobs.shell("j", script))
    jobs.wait_for("keys")
    keys = json.loads(jobs.bucket.read("keys"))
    script_keys = Caller(jobs.server, key=keys)
    script_keys.glue.get_databases()
    jobs.bucket.put("go")
    run = jobs.wait(run, "FAILED")
    assert run["ErrorMessage"] == "ValueError: ['***', '***', '***']"
    written = str([jobs.log(run), jobs.log(run, "error"), jobs.server.log.read_text(), audit(jobs.caller)])
    assert keys[1][:6] not in written and keys[2] not in written
    with refused("ExpiredTokenException"):
        script_keys.glue.get_databases()


def test_what_a_run_writes_has_the_encryption_of_its_security_configuration(new_jobs):
    jobs = new_jobs("--disk-encrypted")
    jobs.glue.create_security_configuration(
        Name="keys", EncryptionConfiguration={"S3Encryption": [{"S3EncryptionMode": "SSE-S3"}]}
    )
    jobs.shell("j", 'put("written")')
    for request, expected in [({}, None), ({"SecurityConfiguration": "keys"}, "AES256")]:
        jobs.output("j", **request)
        assert jobs.bucket.head_object(Key="written").get("ServerSideEncryption") == expected


def test_a_session_policy_narrows_a_run(jobs):
    jobs.shell("j", 'boto3.client("glue").get_databases()')
    assert jobs.output("j") == []
    assert "AccessDenied" in jobs.error("j", ExecutionRoleSessionPolicy=policy({**ALLOW_ALL, "Action": "s3:*"}))


def test_the_command_line_runs_a_script_twice_and_shows_it(tmp_path):
    script = tmp_path / "hello.py"
    with Server(tmp_path / "server", "--auth", "trust", *runner_flags(tmp_path)) as server:
        command = Caller(server).command
        script.write_text("import sys; print('hello', sys.argv[sys.argv.index('--day') + 1])")
        assert "--role" in command("job", "run", script).stderr
        done = command("job", "run", script, "--role", "any", "--", "--day", "monday")
        assert (done.returncode, done.stdout) == (0, "hello monday\n"), done.stderr
        script.write_text("print('again'); raise KeyError('lost')")
        done = command("job", "run", script)
        assert (done.returncode, done.stdout) == (1, "again\n") and "FAILED. KeyError: 'lost'" in done.stderr

        assert command("job", "list").stdout.splitlines()[1].split()[:2] == ["adhoc-hello", "FAILED"]
        latest, first = json.loads(command("job", "list", "adhoc-hello", "--json").stdout)
        assert command("job", "logs", "adhoc-hello").stdout == "again\n"
        assert command("job", "logs", "adhoc-hello", first["Id"]).stdout == "hello monday\n"

        script.write_text("import time; print('began'); time.sleep(999)")
        words = [os.environ["LAKEBINDER_BINARY"], "job", "run", script]
        with subprocess.Popen(words, env=server.client_environment(), stdout=subprocess.PIPE) as process:
            assert process.stdout.readline() == b"began\n"
            process.send_signal(signal.SIGINT)
            assert process.wait() == 1
        assert Jobs(Bucket(Caller(server), "")).states("adhoc-hello")[2] == "STOPPED"


def test_a_server_that_checks_keys_runs_no_script_unless_in_a_sandbox(tmp_path):
    with pytest.raises(RuntimeError, match="lets scripts read this server's keys"):
        Server(tmp_path / "refused", "--job-runner", "unsandboxed").start()
    with Server(tmp_path / "server") as server:
        root = Caller(server)
        service_role(root, "etl", ALLOW_ALL)
        root.s3.create_bucket(Bucket="scripts")
        jobs = Jobs(Bucket(root, "scripts"))
        assert "job runner" in jobs.wait(jobs.start(jobs.define("j")), "WAITING")["StateDetail"]
