import os
from pathlib import Path

from harness.postgres import sql
from support.jobs import job_server

READS = """
    import boto3
    job.init("j")
    files = glue.create_dynamic_frame.from_options("s3", {"paths": [URL + "/in"]}, "json", transformation_ctx="files")
    options = {"url": "jdbc:postgresql://127.0.0.1:%d/postgres", "user": "lake", "dbtable": "numbers"}
    rows = glue.create_dynamic_frame.from_options("postgresql", options, transformation_ctx="rows")
    if "--lands" in sys.argv:
        boto3.client("s3").put_object(Bucket=URL[5:], Key="in/0-late", Body='{"n": 2}')
        glue.write_dynamic_frame.from_options(DynamicFrame(spark.sql("SELECT 20 AS n"), glue), "postgresql", options)
    assert files.toDF().columns == ["n"]
    print(sorted(it.n for it in files.union(rows).toDF().collect()))
    assert "--fails" not in sys.argv
    job.commit()
"""


def test_a_bookmark_moves_only_by_a_commit_and_skips_nothing_that_lands_during_a_run(postgres, tmp_path):
    sql(postgres.url(), "CREATE TABLE numbers (n int PRIMARY KEY); INSERT INTO numbers VALUES (10)")
    with job_server(tmp_path, "--job-network") as jobs:
        jobs.bucket.put("in/1", b'{"n": 1}')
        jobs.bucket.put("driver.jar", Path(os.environ["JDBC_JAR"]).read_bytes())
        arguments = {"--job-bookmark-option": "job-bookmark-enable", "--extra-jars": f"{jobs.bucket.url}/driver.jar"}
        jobs.spark("j", READS % postgres.port, DefaultArguments=arguments)
        assert jobs.error("j", Arguments={"--fails": ""}).startswith("AssertionError")
        first = jobs.wait(jobs.start("j", Arguments={"--lands": ""}))
        assert jobs.log(first) == ["[1, 10]"]
        assert jobs.output("j", Arguments={"--job-bookmark-option": "job-bookmark-pause"}) == ["[2, 20]"]
        second, third = (jobs.wait(jobs.start("j")) for _ in range(2))
        assert (jobs.log(second), jobs.log(third)) == (["[2, 20]"], ["[]"])
        jobs.bucket.put("in/3", b'{"n": 3}')
        between = {"--job-bookmark-from": first["Id"], "--job-bookmark-to": second["Id"]}
        assert jobs.output("j", Arguments=between | {"--job-bookmark-option": "job-bookmark-pause"}) == ["[2, 20]"]
        assert jobs.glue.get_job_bookmark(JobName="j")["JobBookmarkEntry"]["Run"] == 3
        jobs.glue.reset_job_bookmark(JobName="j", RunId=first["Id"])
        assert jobs.output("j") == ["[2, 3, 20]"]
