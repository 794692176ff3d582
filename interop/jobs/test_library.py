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
