"""A script's arguments."""

from collections.abc import Iterable, Sequence

ALWAYS_GIVEN = ("JOB_ID", "JOB_RUN_ID", "TempDir", "job_bookmark_option")


class GlueArgumentError(Exception):
    pass


def getResolvedOptions(args: Sequence[str], options: Iterable[str]) -> dict[str, str]:
    """Each of `options` must be in `args`, as `--name value` or `--name=value`. In the result, `-` in a name is `_`."""
    given: dict[str, str] = {}
    for position, word in enumerate(args):
        if word.startswith("--"):
            name, has_value, value = word[2:].partition("=")
            following = "".join(args[position + 1 : position + 2])
            given[name.replace("-", "_")] = value if has_value or following.startswith("--") else following
    wanted = {it.replace("-", "_"): it for it in options}
    if missing := [f"--{it}" for name, it in wanted.items() if name not in given and name != "TempDir"]:
        raise GlueArgumentError(f"the following arguments are required: {', '.join(missing)}")
    # As in Glue, the names that are always given may have None.
    return dict.fromkeys(ALWAYS_GIVEN) | {name: given[name] for name in (*ALWAYS_GIVEN, *wanted) if name in given}  # type: ignore[return-value]
