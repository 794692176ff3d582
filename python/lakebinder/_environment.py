"""Points this process's AWS clients at a server, and keeps them from reaching AWS.

boto3 is imported only when it is used, because pytest loads this package in every run.
"""

import contextlib
import os
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any
from urllib.parse import urlsplit

AWS_DOMAINS = (".amazonaws.com", ".amazonaws.com.cn", ".api.aws")
# The access keys that this package has put in the environment, and the servers that it has stopped.
own_keys: set[str] = set()
stopped_endpoints: set[str] = set()


class _Misdirected(Exception):
    """A call is about to be sent by a client that was made for somewhere or someone else."""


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


@contextlib.contextmanager
def aws_environment(variables: Mapping[str, str]) -> Iterator[None]:
    import boto3

    own_keys.add(variables["AWS_ACCESS_KEY_ID"])
    direct = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"]))
    isolation = {
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "BOTO_CONFIG": os.devnull,
        "NO_PROXY": direct,
        "no_proxy": direct,
    }

    def take_variables() -> dict[str, str]:
        return {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("AWS_") or name in isolation}

    earlier_variables, earlier_session = take_variables(), boto3.DEFAULT_SESSION
    try:
        os.environ.update(isolation | dict(variables))
        # The default session keeps the first credentials that it finds.
        boto3.DEFAULT_SESSION = new_session()
        with _redirected_clients(variables["AWS_ENDPOINT_URL"]):
            yield
    finally:
        take_variables()
        os.environ.update(earlier_variables)
        boto3.DEFAULT_SESSION = earlier_session


def _is_misdirected(client: Any, endpoint: str) -> bool:
    url, credentials = client.meta.endpoint_url, client._request_signer._credentials
    if (urlsplit(url).hostname or "").endswith(AWS_DOMAINS):
        return True
    if credentials is None or credentials.method != "env" or credentials.access_key not in own_keys:
        return False
    return url in stopped_endpoints or (url == endpoint and credentials.access_key != os.getenv("AWS_ACCESS_KEY_ID"))


@contextlib.contextmanager
def _redirected_clients(endpoint: str) -> Iterator[None]:
    """A module often makes its client on import, and keeps it. Such a client's calls are made by a new one."""
    from botocore.client import BaseClient
    from botocore.exceptions import ClientError

    make_call, make_request = BaseClient._make_api_call, BaseClient._make_request

    @cache
    def stand_in(service: str, key_id: str | None) -> Any:
        return new_session().client(service, endpoint_url=endpoint)

    # The check comes this late so that a Stubber can still answer.
    def checked_request(client: Any, *arguments: Any, **named: Any) -> Any:
        if _is_misdirected(client, endpoint):
            raise _Misdirected
        return make_request(client, *arguments, **named)

    def call(client: Any, operation: str, parameters: dict[str, Any]) -> Any:
        if not _is_misdirected(client, endpoint):
            return make_call(client, operation, parameters)
        with contextlib.suppress(_Misdirected):
            return make_call(client, operation, dict(parameters))
        try:
            other = stand_in(client.meta.service_model.service_name, os.getenv("AWS_ACCESS_KEY_ID"))
            return make_call(other, operation, parameters)
        except ClientError as error:
            # Each client has exception classes of its own.
            raise client.exceptions.from_code(error.response["Error"].get("Code"))(error.response, operation) from None

    BaseClient._make_api_call, BaseClient._make_request = call, checked_request
    try:
        yield
    finally:
        BaseClient._make_api_call, BaseClient._make_request = make_call, make_request
