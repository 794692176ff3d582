"""One small Spark job. `scripts/interop jobs` has the others."""

from support.athena import Sql
from support.jobs import job_server

SCRIPT = """
    assert glue.create_dynamic_frame.from_options("s3", {"paths": [URL + "/many"]}, "csv").count() == 20
    new = glue.create_dynamic_frame.from_options("s3", {"paths": [URL + "/in"]}, "json", transformation_ctx="in")
    sink = glue.getSink("s3", "glueparquet", path=URL + "/db/t", enableUpdateCatalog=True, partitionKeys=["day"])
    sink.setCatalogInfo("db", "t")
    sink.writeFrame(new.resolveChoice(choice="cast:long"))
    spark.sql("SELECT sum(n) AS total FROM db.t").write.mode("overwrite").saveAsTable("db.totals")
    glue.get_logger().info("written")
    job.commit()
"""


def test_a_spark_job_writes_tables_and_its_second_run_reads_only_what_is_new(tmp_path):
    with job_server(tmp_path) as jobs:
        sql = Sql(jobs.caller, database="db")
        sql(f"CREATE DATABASE db LOCATION '{jobs.bucket.url}/db'")
        jobs.spark("j", SCRIPT, DefaultArguments={"--job-bookmark-option": "job-bookmark-enable"})
        # Spark's first requests for these come from several threads at once.
        for number in range(20):
            jobs.bucket.put(f"many/{number}")
        for day in (1, 2):
            jobs.bucket.put(f"in/{day}.json", b'{"day": %d, "n": 1}\n{"day": %d, "n": "20"}' % (day, day))
            run = jobs.wait(jobs.start("j"))
            assert sql.column("SELECT total FROM totals") == [str(21 * day)]
        assert sql.lines("SELECT day, n FROM t") == ["1|1", "1|20", "2|1", "2|20"]
        errors = "\n".join(jobs.log(run, "error"))
        assert "INFO GlueLogger: written" in errors and "Exception" not in errors, errors
        assert "(read by the job j)" in jobs.caller.command("lineage", "db.totals").stdout
