"""The `lakebinder` program that came with this package."""

import importlib.metadata
import os
import subprocess
from collections.abc import Mapping
from functools import cache


class CommandError(RuntimeError):
    """The program failed. The message is what it said."""


@cache
def find_binary() -> str:
    """The path of the program, which need not be on `PATH`."""
    for file in importlib.metadata.files("lakebinder") or []:
        if file.name == "lakebinder" and file.parent.name == "bin":
            return os.path.realpath(str(file.locate()))
    raise FileNotFoundError("The package lakebinder is installed without its program. Install it again.")


def environment_with(variables: Mapping[str, str]) -> dict[str, str]:
    """The developer's own settings, such as LAKEBINDER_STORE, must not reach the program."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "LAKEBINDER_"))}
    return inherited | dict(variables)


def run(*arguments: str, variables: Mapping[str, str]) -> str:
    """Returns the program's output."""
    done = subprocess.run(
        [find_binary(), *arguments],
        env=environment_with(variables),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    if done.returncode:
        raise CommandError(done.stderr.strip())
    return done.stdout
