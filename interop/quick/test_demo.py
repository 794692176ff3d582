"""The demo, and each command that it suggests."""

import os
import subprocess

import pytest


@pytest.mark.parametrize("is_kept", [False, True])
def test_the_demo_serves_a_crawled_lake_and_its_commands_work(tmp_path, is_kept):
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    command = [
        os.environ["LAKEBINDER_BINARY"],
        "demo",
        "--listen",
        "127.0.0.1:0",
        *["--data-dir", str(tmp_path / "kept")] * is_kept,
    ]
    for _ in range(1 + is_kept):
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as demo:
            try:
                lines = iter(demo.stdout.readline, "\n")
                assert "listening" in "".join(lines)
                _, *steps = iter(demo.stdout.readline, "\n")
                shell = subprocess.run(
                    ["bash", "-ec", "".join(steps)], env=environment, stdout=subprocess.PIPE, text=True, check=True
                )
            finally:
                demo.terminate()
        for text in (
            "PRE products/",
            '"clicks"',
            '"products"',
            "2025-03-07",
            "postcode string",
            "preview.customer_value: would be created",
            "SELECT",
            " sold\n",
        ):
            assert text in shell.stdout
        assert "Skipped" not in shell.stdout and demo.returncode == 0
    assert os.listdir(tmp_path) == ["kept"] * is_kept
