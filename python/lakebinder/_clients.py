"""Points boto3 clients that were made earlier at the present server.

A module often makes its client on import, and keeps it. Such a client gets another endpoint and other credentials
when it is next used, and keeps its configuration and its event handlers.
"""

import contextlib
import copy
import threading
from collections.abc import Iterator, Mapping
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

AWS_DOMAINS = (".amazonaws.com", ".amazonaws.com.cn", ".api.aws")
SERVER_KEY_PREFIX = "LKB"

# The access keys that have been in the environment, and those of them that a reset or a stop has ended.
_known_keys: set[str] = set()
ended_keys: set[str] = set()
_known_endpoints: set[str] = set()
# The variables of each environment that is open. The last one counts.
_environments: list[Mapping[str, str]] = []
_changes = contextlib.ExitStack()
_lock = threading.RLock()


@contextlib.contextmanager
def redirected(variables: Mapping[str, str]) -> Iterator[None]:
    from botocore.client import BaseClient

    # Both a call and a presigned URL start with this.
    resolve = BaseClient._resolve_endpoint_ruleset

    def redirect_and_resolve(client: Any, *arguments: Any, **named: Any) -> Any:
        with _lock:
            if _environments:
                _redirect(client, _environments[-1])
        return resolve(client, *arguments, **named)

    with _lock:
        _changes.close()
        _known_keys.add(variables["AWS_ACCESS_KEY_ID"])
        _known_endpoints.add(variables["AWS_ENDPOINT_URL"])
        _environments.append(variables)
    try:
        with mock.patch.object(BaseClient, "_resolve_endpoint_ruleset", redirect_and_resolve):
            yield
    finally:
        with _lock:
            _changes.close()
            _environments.pop()


def _redirect(client: Any, variables: Mapping[str, str]) -> None:
    from botocore.credentials import Credentials

    signer, endpoint = client._request_signer, variables["AWS_ENDPOINT_URL"]
    is_for_aws = (urlsplit(client._endpoint.host).hostname or "").endswith(AWS_DOMAINS)
    # Credentials of another source could be refreshed by a look at them.
    method = getattr(signer._credentials, "method", None)
    key = signer._credentials.access_key if method in ("env", "explicit") else ""
    if method == "env" and key in _known_keys:
        # Root takes over no client of a role that still exists, or a test of that role's rights could pass wrongly.
        is_role = "AWS_SESSION_TOKEN" in variables
        stays = signer._credentials.token and key not in ended_keys and not is_role
        is_ours = is_for_aws or client._endpoint.host in _known_endpoints
        follows = is_ours and key != variables["AWS_ACCESS_KEY_ID"] and not stays
    else:
        follows = is_for_aws and not key.startswith(SERVER_KEY_PREFIX)
    if follows:
        names = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
        _changes.enter_context(mock.patch.object(signer, "_credentials", Credentials(*map(variables.get, names))))
    if (follows or is_for_aws) and client._endpoint.host != endpoint:
        _move(client, endpoint)


def _move(client: Any, endpoint: str) -> None:
    from botocore.httpsession import URLLib3Session
    from botocore.regions import EndpointResolverBuiltins as Builtins

    # Its own session may go through a proxy.
    moved = copy.copy(client._endpoint)
    moved.host, moved.http_session = endpoint, URLLib3Session()
    _changes.callback(moved.http_session.close)
    _changes.enter_context(mock.patch.object(client, "_endpoint", moved))
    if resolver := client._ruleset_resolver:
        plain = dict.fromkeys([Builtins.AWS_USE_FIPS, Builtins.AWS_USE_DUALSTACK], False)
        _changes.enter_context(mock.patch.dict(resolver._builtins, {**plain, Builtins.SDK_ENDPOINT: endpoint}))
