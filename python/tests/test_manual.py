"""Runs the examples of docs/testing.md, which scripts/test-wheel puts beside this file."""

import re
import subprocess
from pathlib import Path

MANUAL = Path(__file__).with_name("testing.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)


def test_the_python_examples_pass(pytester):
    pytester.makepyfile("\n".join(blocks("python")))
    pytester.runpytest_subprocess().assert_outcomes(passed=2)


def test_another_language_resets_an_ephemeral_server(tmp_path, monkeypatch):
    (script,) = [it for it in blocks("sh") if "reset" in it]
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("LAKEBINDER_LISTEN", "127.0.0.1:0")
    subprocess.run(["bash", "-ec", f"trap 'kill $!; wait' EXIT\n{script}"], check=True, timeout=60)
