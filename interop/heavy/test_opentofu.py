import os
import shutil
import subprocess
from pathlib import Path

from helpers import refused


def test_opentofu_applies_replans_clean_updates_and_destroys(server, glue, tmp_path):
    plugins = Path(os.environ["TOFU_PLUGINS"])
    (registry,) = plugins.iterdir()
    shutil.copy(Path(__file__).with_name("main.tf"), tmp_path)
    (tmp_path / "versions.tf").write_text(
        f'terraform {{\n required_providers {{\n aws = {{ source = "{registry.name}/hashicorp/aws" }}\n }}\n}}'
    )
    (tmp_path / "cli.tfrc").write_text(f'provider_installation {{\n filesystem_mirror {{ path = "{plugins}" }}\n}}')
    environment = {
        **server.client_environment(),
        "PATH": os.environ["PATH"],
        "HOME": str(tmp_path),
        "CHECKPOINT_DISABLE": "1",
        "TF_CLI_CONFIG_FILE": str(tmp_path / "cli.tfrc"),
        "TF_VAR_url": server.url,
    }

    def tofu(*arguments):
        subprocess.run(["tofu", *arguments, "-no-color", "-input=false"], cwd=tmp_path, env=environment, check=True)

    tofu("init")
    for description in ("first", "second"):
        environment["TF_VAR_description"] = description
        tofu("apply", "-auto-approve")
        tofu("plan", "-detailed-exitcode")
        assert glue.get_table(DatabaseName="tofu_sales", Name="orders")["Table"]["Description"] == description
        assert glue.get_connection(Name="tofu_warehouse")["Connection"]["Description"] == description
    (index,) = glue.get_partition_indexes(DatabaseName="tofu_sales", TableName="orders")["PartitionIndexDescriptorList"]
    assert (index["IndexName"], index["IndexStatus"]) == ("by_region", "ACTIVE")

    tofu("destroy", "-auto-approve")
    with refused("EntityNotFoundException"):
        glue.get_database(Name="tofu_sales")
    with refused("EntityNotFoundException"):
        glue.get_connection(Name="tofu_warehouse")
