"""Runs a statement through Athena's API."""

import time
from typing import Any

Execution = dict[str, Any]
Row = list[str | None]


class QueryFailed(Exception):
    def __init__(self, execution: Execution) -> None:
        super().__init__(execution["Status"]["StateChangeReason"])
        self.execution = execution


def wait(athena: Any, query_id: str) -> Execution:
    """Polls less often the longer it takes, which adds about a fiftieth to the time."""
    started = time.monotonic()
    while True:
        execution: Execution = athena.get_query_execution(QueryExecutionId=query_id)["QueryExecution"]
        if execution["Status"]["State"] not in ("QUEUED", "RUNNING"):
            return execution
        time.sleep(max(0.001, (time.monotonic() - started) / 25))


def run(athena: Any, text: str, **request: Any) -> Execution:
    execution = wait(athena, athena.start_query_execution(QueryString=text, **request)["QueryExecutionId"])
    if execution["Status"]["State"] != "SUCCEEDED":
        raise QueryFailed(execution)
    return execution


def rows_of(athena: Any, execution: Execution) -> list[Row]:
    """Without the header."""
    pages = athena.get_paginator("get_query_results").paginate(QueryExecutionId=execution["QueryExecutionId"])
    rows = [[datum.get("VarCharValue") for datum in row["Data"]] for page in pages for row in page["ResultSet"]["Rows"]]
    return rows[execution["SubstatementType"] in ("SELECT", "EXPLAIN") :]
