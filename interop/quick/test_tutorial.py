"""The commands of docs/tutorial.md run in one shell, and print exactly what the page shows."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from harness.process import free_port

PAGE = Path(__file__).parents[2] / "docs/tutorial.md"
END_OF_STEP = "--- end of step ---\n"


def steps() -> list[tuple[str, str]]:
    """Each `sh` block with the `text` block that follows it. Without one, the commands must print nothing."""
    found: list[tuple[str, str]] = []
    for language, body in re.findall(r"^```(\w*)\n(.*?)^```$", PAGE.read_text(), re.MULTILINE | re.DOTALL):
        if language == "sh":
            found.append((body, ""))
        else:
            assert language == "text" and found and not found[-1][1], f"no command prints this block:\n{body}"
            found[-1] = (found[-1][0], body)
    return found


def run(script: str, home: Path, address: str) -> str:
    (home / "bin").mkdir()
    (home / "bin/lakebinder").symlink_to(Path(os.environ["LAKEBINDER_BINARY"]).resolve())
    environment = {
        "HOME": str(home),
        "PATH": f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "LAKEBINDER_DATA_DIR": str(home / "data"),
        "LAKEBINDER_LISTEN": address,
        "AWS_EC2_METADATA_DISABLED": "true",
        # If `lakebinder env` fails, the AWS CLI still calls nothing else.
        "AWS_ENDPOINT_URL": f"http://{address}",
    }
    with (home / "output").open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-c", script],
            cwd=home,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        with suppress(subprocess.TimeoutExpired):
            shell.wait(timeout=120)
    finally:
        # The page stops its server. If the shell did not get that far, the server is in the shell's own group.
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        shell.wait()
    return (home / "output").read_text()


def test_the_tutorial_prints_what_it_shows(tmp_path):
    assert shutil.which("aws"), "the tutorial needs the AWS CLI"
    home, address, expected = tmp_path.resolve(), f"127.0.0.1:{free_port()}", steps()
    assert any(shown for _, shown in expected)

    output = run("".join(f"{commands}echo {END_OF_STEP}" for commands, _ in expected), home, address)

    printed = output.replace(str(home), "/home/you").replace(address, "127.0.0.1:7480").split(END_OF_STEP)
    assert len(printed) == len(expected) + 1, f"the shell stopped early:\n{output}"
    for (commands, shown), actual in zip(expected, printed[:-1], strict=True):
        assert actual == shown, commands
