import os
import re
import subprocess
from pathlib import Path

from harness.job_runner import JobRunner, spark_folder
from harness.process import free_port
from support.jobs import job_server

KEY = "arn:aws:kms:us-east-1:000000000000:key/k"
WRITES = """
    spark.range(1).write.parquet(URL + "/out/spark")
    DynamicFrame(spark.range(1), glue).write("s3", {"path": URL + "/out/sink"}, "parquet")
    print(spark.version[:3], spark.conf.get("spark.of.runner"), spark.conf.get("spark.of.job"))
"""


def test_a_runners_own_spark_takes_properties_and_a_security_configuration(tmp_path):
    with job_server(tmp_path, "--disk-encrypted", runner="off") as jobs:
        encryption = {"S3Encryption": [{"S3EncryptionMode": "SSE-KMS", "KmsKeyArn": KEY}]}
        jobs.glue.create_security_configuration(Name="keys", EncryptionConfiguration=encryption)
        jobs.spark(
            "j", WRITES, SecurityConfiguration="keys", DefaultArguments={"--conf": "spark.a=1 --conf spark.of.job=2"}
        )
        programs = spark_folder("3.5") / "bin"
        runner = JobRunner(jobs.server, tmp_path / "runner", "--spark-submit", str(programs / "spark-submit"))
        runner.command[runner.command.index("--job-python") + 1] = str(programs / "python")
        runner.command += ["--spark-conf", "spark.of.runner=1"]
        with runner:
            assert jobs.output("j") == ["3.5 1 2"]
        written = [it for it in jobs.bucket.keys("out/") if it.endswith(".parquet")]
        assert {it.split("/")[1] for it in written} == {"spark", "sink"}
        assert {jobs.bucket.head_object(Key=it)["SSEKMSKeyId"] for it in written} == {KEY}


def test_the_manuals_first_job_runs_in_the_demo(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/jobs.md").read_text()
    (tmp_path / "revenue.py").write_text(re.findall("```python\n(.*?)```", manual, re.DOTALL)[0])
    (tmp_path / "lakebinder").symlink_to(os.environ["LAKEBINDER_BINARY"])
    environment = os.environ | {
        "TMPDIR": str(tmp_path),
        "HOME": str(tmp_path),
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
    }
    command = ["lakebinder", "demo", "--listen", "127.0.0.1:0", "--pg-listen", f"127.0.0.1:{free_port()}"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as demo:
        try:
            assert b"listening" in demo.stdout.readline()
            steps = "".join(re.findall("```sh\n(.*?)```", manual, re.DOTALL))
            done = subprocess.run(["bash", "-ec", steps], env=environment, cwd=tmp_path, capture_output=True, text=True)
        finally:
            demo.terminate()
    assert done.returncode == 0 and done.stdout.count("|  kettle|          734|") == 2, done.stdout + done.stderr
    assert "Exception" not in done.stderr and "awsglue:" not in done.stdout
