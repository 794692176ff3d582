import os
import subprocess
from pathlib import Path

import pytest

from harness.job_runner import GLUE_VERSIONS, spark_folder
from harness.server import Server

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("version", GLUE_VERSIONS)
def test_awsglue_works_in_a_users_own_pytest(version, postgres, tmp_path):
    python, tests = spark_folder(version) / "bin/python", ROOT / "interop/glue_library"
    subprocess.run([python, "-m", "pip", "install", "--quiet", f"pytest=={pytest.__version__}"], check=True)
    with Server(tmp_path / "server") as server:
        environment = server.client_environment() | {
            "PATH": f"{python.parent}:{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT / "python"),
            "PYTHONDONTWRITEBYTECODE": "1",
            "SPARK_LOCAL_IP": "127.0.0.1",
            "TZ": "UTC",
            "JDBC_JAR": os.environ["JDBC_JAR"],
            "JDBC_URL": f"jdbc:postgresql://127.0.0.1:{postgres.port}/postgres",
        }
        subprocess.run(
            [python, "-m", "pytest", "--confcutdir", tests, tests], env=environment, cwd=tmp_path, check=True
        )


def test_frames_and_local_files_need_no_server(tmp_path):
    script = """
from awsglue.context import GlueContext
from pyspark import SparkContext
glue = GlueContext(SparkContext("local"))
glue.create_dynamic_frame.from_rdd([(1,)], "numbers", "n int").write("s3", {"path": "out"}, "json")
glue.create_dynamic_frame.from_options("s3", {"paths": ["out"]}, "json").show()
"""
    python = spark_folder("4.1") / "bin/python"
    environment = {"PATH": f"{python.parent}:{os.environ['PATH']}", "PYTHONPATH": str(ROOT / "python")}
    environment |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYTHONDONTWRITEBYTECODE": "1", "AWS_EC2_METADATA_DISABLED": "true"}
    assert subprocess.check_output([python, "-c", script], env=environment, cwd=tmp_path) == b'{"n": 1}\n'
