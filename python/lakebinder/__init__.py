"""A lakebinder server for tests. With pytest, use the fixture `lakebinder`; elsewhere, `with Server() as server`."""

from lakebinder._caller import Caller, QueryError
from lakebinder._command import CommandError, find_binary
from lakebinder._server import Server

__all__ = ["Caller", "CommandError", "QueryError", "Server", "find_binary"]
