import os
import shutil
import subprocess
from pathlib import Path

from support.athena import Sql
from support.jobs import job_server

EXPORT = """
import sys
from pyspark.sql import SparkSession
SparkSession.builder.getOrCreate().range(3).write.mode("append").parquet(sys.argv[sys.argv.index("--path") + 1])
print("exported", 1 + 2, "rows")
"""


def test_airflows_operators_run_a_job_show_its_log_and_crawl_twice(tmp_path):
    home = tmp_path / "airflow"
    (home / "dags").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("scripts") / "dag.py", home / "dags")
    (home / "export.py").write_text(EXPORT)
    with job_server(tmp_path) as jobs:
        environment = jobs.server.client_environment() | {"PATH": os.environ["PATH"], "BUCKET": jobs.bucket.name}
        environment |= {"HOME": str(home), "AIRFLOW_HOME": str(home), "AIRFLOW__CORE__LOAD_EXAMPLES": "false"}

        def airflow(*arguments):
            done = subprocess.run([os.environ["AIRFLOW"], *arguments], env=environment, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-5000:]
            return done.stdout + done.stderr

        airflow("db", "migrate")
        for count in ("3", "6"):
            assert "exported 3 rows" in airflow("dags", "test", "lake")
            assert Sql(jobs.caller, database="raw").column("SELECT count(*) FROM numbers") == [count]
