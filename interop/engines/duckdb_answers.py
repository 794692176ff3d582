"""Runs each query of a JSON list on standard input, and prints its rows, or null if it fails."""

import json
import sys

import duckdb

connection = duckdb.connect(config={"threads": "1", "autoinstall_known_extensions": "false"})


def rows(query: str) -> object:
    try:
        return connection.execute(query).fetchall()
    except duckdb.Error:
        return None


print(json.dumps([rows(query) for query in json.load(sys.stdin)]))
