"""Runs a job's script as `__main__`, and keeps its exception as the run's ErrorMessage."""

import runpy
import sys
import traceback

from awsglue._run import Run, current


def argv(run: Run) -> list[str]:
    given = {"--job-bookmark-option": "job-bookmark-disable", **run.arguments}
    given |= {"--JOB_NAME": run.job_name, "--JOB_RUN_ID": run.job_run_id, "--JOB_ID": f"j_{run.run_id.split('/')[1]}"}
    given |= dict(zip(("--WORKFLOW_NAME", "--WORKFLOW_RUN_ID"), run.workflow or (), strict=False))
    pairs = ([f"{key}={value}"] if value.startswith("--") else [key, value] for key, value in given.items())
    return [word for pair in pairs for word in pair]


def describe(error: BaseException) -> str:
    """An error from Spark's JVM is known by its innermost cause."""
    cause = getattr(error, "java_exception", None)
    while cause is not None and cause.getCause() is not None:
        cause = cause.getCause()
    return f"{type(error).__name__}: {error if cause is None else cause.toString()}"


def main() -> None:
    run = current()
    assert run
    [script] = run.files("script")
    sys.argv = [script, *argv(run)]
    try:
        if run.spark_submit:
            from awsglue._session import prepare_jvm

            prepare_jvm(run)
        runpy.run_path(script, run_name="__main__")
    except SystemExit as error:
        if error.code:
            run.fail(describe(error))
        raise
    except BaseException as error:
        run.fail(describe(error))
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != script:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames or error.__traceback__)
        sys.exit(1)
