"""Points this process's AWS clients at a server, and keeps them from reaching AWS.

boto3 is imported only when it is used, because pytest loads this package in every run.
"""

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from lakebinder import _clients

ISOLATION = {
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
    "BOTO_CONFIG": os.devnull,
}
NO_PROXY = ("no_proxy", "NO_PROXY")


@cache
def _model_loader() -> Any:
    import botocore.loaders

    return botocore.loaders.create_loader()


def new_session(**settings: str | None) -> Any:
    """All of them share the services' models, which take longer to load than a test does to run."""
    import boto3
    import botocore.session

    core = botocore.session.get_session()
    core.register_component("data_loader", _model_loader())
    session = boto3.Session(botocore_session=core, **settings)
    # Each session adds the same path to the loader.
    _model_loader().search_paths[:] = dict.fromkeys(_model_loader().search_paths)
    return session


def replaced_names(variables: Mapping[str, str]) -> set[str]:
    return {*variables, *ISOLATION, *NO_PROXY, *(name for name in os.environ if name.startswith("AWS_"))}


def _forget_file_systems() -> None:
    """s3fs, which pandas uses, keeps each instance with its credentials and its listings."""
    if s3fs := sys.modules.get("s3fs"):
        s3fs.S3FileSystem.clear_instance_cache()


@contextlib.contextmanager
def aws_environment(variables: Mapping[str, str]) -> Iterator[None]:
    import boto3

    def take_variables() -> dict[str, str]:
        _forget_file_systems()
        return {name: os.environ.pop(name) for name in replaced_names(variables) if name in os.environ}

    earlier_variables, earlier_session = take_variables(), boto3.DEFAULT_SESSION
    try:
        direct = ",".join([*filter(None, map(earlier_variables.get, NO_PROXY)), "127.0.0.1"])
        os.environ.update(ISOLATION | dict.fromkeys(NO_PROXY, direct) | dict(variables))
        # The default session keeps the first credentials that it finds.
        boto3.DEFAULT_SESSION = new_session()
        with _clients.redirected(variables):
            yield
    finally:
        take_variables()
        os.environ.update(earlier_variables)
        boto3.DEFAULT_SESSION = earlier_session
