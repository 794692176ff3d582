"""Writes a dbt project, and runs dbt on it."""

import json
import os
import subprocess

from harness.server import REGION
from support.files import write


def dbt_project(folder, files, caller, location, schema, environment):
    """Returns a function that runs dbt there."""
    output = {
        "type": "athena",
        "endpoint_url": caller.server.url,
        "region_name": REGION,
        "database": "awsdatacatalog",
        "schema": schema,
        "s3_staging_dir": f"{location}/results/",
        "s3_data_dir": f"{location}/dbt/",
        "poll_interval": 0.05,
    }
    return dbt_runner(folder, files, output, environment)


def dbt_runner(folder, files, output, environment):
    write(folder / "profiles.yml", json.dumps({"shop": {"target": "test", "outputs": {"test": output}}}))
    write(folder / "dbt_project.yml", json.dumps({"name": "shop", "profile": "shop", "version": "1.0.0"}))
    for name, text in files.items():
        write(folder / name, text)

    def dbt(*arguments):
        quiet = {"DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "DBT_VERSION_CHECK": "false", "PYTHONPATH": ""}
        command = [os.environ["DBT"], *arguments]
        done = subprocess.run(command, cwd=folder, env=environment | quiet, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return dbt
