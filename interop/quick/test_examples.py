import subprocess
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_data_mesh_example_runs_to_its_end():
    done = subprocess.run(EXAMPLES / "data-mesh/run.sh", capture_output=True, text=True, timeout=900)
    assert done.returncode == 0 and done.stdout.endswith("Done.\n"), done.stdout + done.stderr
