import json
import subprocess
from pathlib import Path

import pytest

from harness.job_runner import GLUE_VERSIONS
from support.athena import Sql
from support.jobs import job_server
from support.lake_formation import database, table

FINE_GRAINED = {"--enable-lakeformation-fine-grained-access": "true"}
READS = """
    import json
    said = {}
    for name, read in {
        "catalog": lambda: glue.create_dynamic_frame.from_catalog(database="db", table_name="people").toDF(),
        "sql": lambda: spark.sql("SELECT * FROM db.people"),
        "hidden column": lambda: spark.sql("SELECT pin FROM db.people"),
        "files": lambda: spark.read.parquet(URL + "/db/people"),
        "listed files": lambda: glue.create_dynamic_frame.from_options("parquet", {"paths": [URL + "/db"]}).toDF(),
        "other table": lambda: spark.table("db.closed"),
        "whole table": lambda: spark.table("db.open"),
    }.items():
        try:
            said[name] = sorted(map(list, read().collect()))
        except Exception as error:
            said[name] = str(error)
    print(json.dumps(said))
"""


@pytest.mark.parametrize("version", GLUE_VERSIONS)
def test_a_filtered_table_gives_only_what_the_role_may_see_and_never_its_files(version, tmp_path):
    with job_server(tmp_path) as jobs:
        root, role = jobs.caller, f"arn:aws:iam::{jobs.caller.account}:role/etl"
        root.govern()
        root.lakeformation.register_resource(
            ResourceArn=f"arn:aws:s3:::{jobs.bucket.name}/db", UseServiceLinkedRole=True
        )
        sql = Sql(root, database="db")
        sql(f"CREATE DATABASE db LOCATION '{jobs.bucket.url}/db'")
        sql("CREATE TABLE people AS SELECT * FROM (VALUES (1, 'ann', 'secret'), (2, 'secret', '')) t(id, who, pin)")
        sql("CREATE TABLE closed AS SELECT 'secret' AS n")
        sql("CREATE TABLE open AS SELECT 7 AS n")
        root.grant(role, database("db"), "DESCRIBE")
        root.grant(role, table("db", "open"), "SELECT")
        root.grant(role, root.filter("db", "people", "some", "id = 1", ["id", "who"]), "SELECT")
        jobs.spark("j", READS, GlueVersion=GLUE_VERSIONS[version])

        run = jobs.wait(jobs.start("j", Arguments=FINE_GRAINED))
        said = json.loads(jobs.log(run)[-1])
        rows = {name: it for name, it in said.items() if isinstance(it, list) and it}
        assert rows == {"catalog": [[1, "ann"]], "sql": [[1, "ann"]], "whole table": [[7]]}, said
        assert "secret" not in str(said) + str(jobs.log(run, "error"))
        said = json.loads(jobs.output("j")[-1])
        assert all(f"set the argument {next(iter(FINE_GRAINED))}" in said[it] for it in ("catalog", "sql")), said


def test_the_analyst_of_the_data_mesh_makes_and_reads_a_view_in_a_job():
    example = Path(__file__).parents[2] / "examples/data-mesh/run.sh"
    done = subprocess.run([example, "--job"], capture_output=True, text=True, timeout=900)
    assert done.returncode == 0 and "1|card|12.50|Oslo 2|transfer|700.00|Lima" in done.stdout, done.stdout + done.stderr
