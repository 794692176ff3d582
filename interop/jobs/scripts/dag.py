import os
from pathlib import Path

from airflow.providers.amazon.aws.operators.glue import GlueJobOperator
from airflow.providers.amazon.aws.operators.glue_crawler import GlueCrawlerOperator
from airflow.sdk import DAG

BUCKET = os.environ["BUCKET"]

with DAG("lake", schedule=None):
    job = GlueJobOperator(
        task_id="job",
        job_name="export",
        script_location=str(Path(os.environ["AIRFLOW_HOME"], "export.py")),
        s3_bucket=BUCKET,
        iam_role_name="etl",
        script_args={"--path": f"s3://{BUCKET}/numbers"},
        create_job_kwargs={"GlueVersion": "6.0", "WorkerType": "G.1X", "NumberOfWorkers": 2, "Tags": {"by": "airflow"}},
        update_config=True,
        replace_script_file=True,
        job_poll_interval=2,
        verbose=True,
        aws_conn_id=None,
    )
    targets = {"S3Targets": [{"Path": f"s3://{BUCKET}/numbers"}]}
    config = {"Name": "numbers", "Role": "etl", "DatabaseName": "raw", "Targets": targets}
    job >> GlueCrawlerOperator(task_id="crawl", config=config, poll_interval=1, aws_conn_id=None)
