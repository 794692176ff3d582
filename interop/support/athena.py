"""Runs SQL through Athena's API as a given caller."""

import contextlib
import decimal
import struct
import uuid

import pytest

from harness.athena import QueryFailed, rows_of, run
from support.iam import ALLOW_ALL

QUERY = {**ALLOW_ALL, "Action": ["athena:*", "glue:*", "lakeformation:GetDataAccess"]}
CSV = "ROW FORMAT DELIMITED FIELDS TERMINATED BY ','"
ENDLESS_QUERY = """WITH t AS (SELECT * FROM UNNEST(sequence(1, 9999)) u(x))
    SELECT count(*) FROM t a, t b, t c WHERE a.x + b.x + c.x = 0"""


@contextlib.contextmanager
def fails(name, message=""):
    with pytest.raises(QueryFailed) as caught:
        yield caught
    assert str(caught.value).startswith(f"{name}: ") and message in str(caught.value), caught.value


def java_number(value, kind):
    if isinstance(value, str):
        return value
    if kind == "real":
        same = (float(f"{value:.{digits}g}") for digits in range(1, 10))
        value = next(it for it in same if struct.pack("f", it) == struct.pack("f", value))
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(float(value))
    digits, exponent = f"{decimal.Decimal(repr(value)).normalize():E}".split("E")
    return f"{digits}{'' if '.' in digits else '.0'}E{int(exponent)}"


class Sql:
    """Someone's queries in one database, which is new unless it is named. Calling it gives a statement's rows."""

    def __init__(self, caller, folder=None, database=None, **request):
        self.caller, self.athena, self.glue, self.folder = caller, caller.athena, caller.glue, folder
        self.database = database or f"d{uuid.uuid4().hex}"
        self.request = {"QueryExecutionContext": {"Database": self.database}, **request}
        if not database:
            self(f"CREATE DATABASE {self.database}" + (f" LOCATION '{folder}'" if folder else ""))

    def by(self, caller, **request):
        return Sql(caller, self.folder, self.database, **request)

    def run(self, text, **request):
        return run(self.athena, text, **self.request | request)

    def __call__(self, text, **request):
        return rows_of(self.athena, self.run(text, **request))

    def column(self, text):
        return [row[0] for row in self(text)]

    def lines(self, text):
        """Sorted, with `|` between values."""
        return sorted("|".join("NULL" if value is None else value for value in row) for row in self(text))

    def table(self, name):
        return self.glue.get_table(DatabaseName=self.database, Name=name)["Table"]
