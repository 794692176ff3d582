"""The fixture `lakebinder`. Each pytest process has one server, which is reset between tests."""

import os
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from lakebinder import Server
from lakebinder._environment import replaced_names

SERVER = pytest.StashKey[Server]()


def pytest_addoption(parser: pytest.Parser) -> None:
    strictness = "have the lakebinder fixture refuse what AWS would refuse"
    parser.addoption("--lakebinder-strict-aws", action="store_true", help=strictness)
    parser.addini("lakebinder_strict_aws", strictness, type="bool", default=False)
    parser.addini("lakebinder_account_id", "the account of the lakebinder fixture", default="000000000000")
    parser.addini("lakebinder_region", "the region of the lakebinder fixture", default="us-east-1")
    parser.addini("lakebinder_flags", "further flags of `lakebinder serve`", type="args")


def pytest_configure(config: pytest.Config) -> None:
    marker = "lakebinder(strict_aws, account_id, region, flags): settings of the lakebinder fixture for these tests"
    config.addinivalue_line("markers", marker)


class Servers:
    """A server is kept for as long as the tests ask for the same settings."""

    def __init__(self) -> None:
        self.server: Server | None = None
        self.settings: dict[str, Any] = {}

    def empty_server(self, settings: dict[str, Any]) -> Server:
        if self.server and self.server.is_running and settings == self.settings:
            self.server.reset()
        else:
            self.stop()
            self.server, self.settings = Server(**settings), settings
            self.server.start()
        return self.server

    def stop(self) -> None:
        if self.server:
            self.server.stop()


@pytest.fixture(scope="session")
def _lakebinder_servers() -> Iterator[Servers]:
    servers = Servers()
    yield servers
    servers.stop()


@pytest.fixture
def lakebinder(
    request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch, _lakebinder_servers: Servers
) -> Iterator[Server]:
    """An empty, signed server, with this process's AWS clients pointed at it."""
    settings = {
        name: request.config.getini(f"lakebinder_{name}") for name in ("strict_aws", "account_id", "region", "flags")
    }
    settings["strict_aws"] |= request.config.getoption("--lakebinder-strict-aws")
    # The marker that is closest to the test wins.
    for marker in reversed(list(request.node.iter_markers("lakebinder"))):
        if marker.args:
            pytest.fail("The marker lakebinder takes keywords, as in lakebinder(strict_aws=True).", pytrace=False)
        settings |= marker.kwargs
    server = request.node.stash[SERVER] = _lakebinder_servers.empty_server(settings)
    # monkeypatch undoes the test's changes after this fixture has ended, so it must know the first values.
    for name in replaced_names(server.variables):
        was_set = name in os.environ
        monkeypatch.setenv(name, os.environ.get(name, ""))
        if not was_set:
            del os.environ[name]
    with server.environment():
        yield server


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if report.failed and SERVER in item.stash:
        report.sections.append(("Captured lakebinder log", item.stash[SERVER].log()))
