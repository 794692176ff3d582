"""Jobs together with resets, backups, several nodes and TLS."""

import signal
import uuid

from harness.job_runner import JobRunner
from harness.process import wait_until
from harness.server import Server
from support.backups import back_up, restore, server_on
from support.callers import Caller
from support.files import make_certificate
from support.iam import service_role
from support.jobs import DAEMON, WORK, Jobs, job_server, processes_with
from support.s3 import S3_KEYS, Bucket


def jobs_on(server):
    root = Caller(server)
    service_role(root, "etl", WORK)
    root.s3.create_bucket(Bucket="scripts")
    return Jobs(Bucket(root, "scripts"))


def test_a_reset_and_a_kill_of_the_server_end_its_scripts(tmp_path):
    with job_server(tmp_path, "--ephemeral", runner="unsandboxed") as jobs:
        server, mark = jobs.server, uuid.uuid4().hex
        for end in (lambda: Caller(server).command("reset"), lambda: server.stop(signal.SIGKILL)):
            jobs.start(jobs.shell("j", DAEMON.format(mark=mark) + "    time.sleep(999)"))
            jobs.wait_for("started")
            assert processes_with(mark)
            end()
            wait_until(lambda: not processes_with(mark), "the script's end")
            if server.process.poll() is None:
                jobs = jobs_on(server)


def test_a_backup_has_jobs_their_logs_and_the_runs_that_wait(tmp_path):
    with server_on(tmp_path / "old", None) as server:
        jobs = jobs_on(server)
        jobs.define("j", "print('hello')")
        jobs.trigger("t", "j")
        with JobRunner(server, tmp_path / "runner") as runner:
            ended = jobs.wait(jobs.start("j"))
            assert runner.stop() == 0
        jobs.glue.start_trigger(Name="t")
        back_up(jobs.caller, tmp_path / "backup")
    server = server_on(tmp_path / "new", None)
    restore(tmp_path / "backup", server)
    with server, JobRunner(server, tmp_path / "runner"):
        jobs = Jobs(Bucket(Caller(server), "scripts"))
        assert jobs.log(ended) == jobs.log(jobs.wait(jobs.runs("j")[1])) == ["hello"]


def test_two_nodes_with_a_runner_each_start_every_run_once(postgres, s3_url, tmp_path):
    store = postgres.new_database()
    with job_server(tmp_path / "one", store=store, s3_url=s3_url) as jobs:
        other = Server(tmp_path / "other", "--lake", jobs.bucket.url, "--s3-endpoint", s3_url, store=store)
        other.environment |= S3_KEYS
        script = "put(f\"starts/{args['JOB_RUN_ID']}/{time.time()}\")"
        jobs.shell("j", script, JobRunQueuingEnabled=True, ExecutionProperty={"MaxConcurrentRuns": 6})
        with other, JobRunner(other, tmp_path / "runner"):
            both = [jobs, Jobs(jobs.bucket.by(jobs.caller.at(other)))]
            ids = [jobs.wait(run)["Id"] for run in [it.start("j") for it in both * 6]]
        assert [it.split("/")[1] for it in jobs.bucket.keys("starts/")] == sorted(ids)


def test_a_sandbox_reaches_a_server_that_has_tls(tmp_path, monkeypatch):
    certificate, key = make_certificate(tmp_path)
    monkeypatch.setenv("AWS_CA_BUNDLE", str(certificate))
    with Server(tmp_path / "server", "--tls-cert", str(certificate), "--tls-key", str(key)) as server:
        jobs = jobs_on(server)
        jobs.shell("j", 'put("written"); print(has("written"))')
        for flags in ([], ["--job-network"]):
            runner = JobRunner(server, tmp_path / "runner", *flags)
            runner.environment["AWS_CA_BUNDLE"] = str(certificate)
            with runner:
                assert jobs.output("j") == ["True"]
                assert runner.stop() == 0
