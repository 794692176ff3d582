"""A server with the PostgreSQL port on, and sessions of it."""

import contextlib

import psycopg
import pytest

from harness.process import free_port
from harness.server import Server
from support.athena import QUERY
from support.iam import policy

ENDLESS_QUERY = """WITH t AS (SELECT x FROM generate_series(1, 9999) u(x))
    SELECT count(*) FROM t a, t b, t c WHERE a.x + b.x + c.x = 0"""


def with_port(server):
    server.pg_port = free_port()
    server.command += ["--pg-listen", f"127.0.0.1:{server.pg_port}"]
    return server


def redshift_server(folder, *flags, store=None):
    return with_port(Server(folder, *flags, store=store))


def login(caller):
    """What a driver needs to sign in. A role gets a password that is issued for it."""
    user, password, token = caller.key
    if token:
        issued = caller.redshift.get_cluster_credentials_with_iam(ClusterIdentifier="any")
        user, password = issued["DbUser"], issued["DbPassword"]
    return {"host": "127.0.0.1", "port": caller.server.pg_port, "user": user, "password": password}


def connect(caller, **options):
    return psycopg.connect(**{"dbname": "dev", **login(caller), **options})


def spectrum_role(root, name="spectrum", service="redshift.amazonaws.com"):
    trust = policy({"Effect": "Allow", "Principal": {"Service": service}, "Action": "sts:AssumeRole"})
    arn = root.iam.create_role(RoleName=name, AssumeRolePolicyDocument=trust)["Role"]["Arn"]
    root.iam.put_role_policy(RoleName=name, PolicyName="own", PolicyDocument=policy(QUERY))
    return arn


@contextlib.contextmanager
def fails(state, message=""):
    with pytest.raises(psycopg.Error) as caught:
        yield caught
    assert caught.value.sqlstate == state and message in str(caught.value), (caught.value.sqlstate, caught.value)


class Session:
    """Calling it runs a text, and gives its last rows as the server wrote them, with `|` between values."""

    def __init__(self, connection):
        self.connection, connection.autocommit, connection.prepare_threshold = connection, True, None

    @classmethod
    def of(cls, caller, **options):
        return cls(connect(caller, **options))

    def __call__(self, text):
        cursor = self.connection.execute(text)
        while cursor.nextset():
            pass
        self.status, result = cursor.statusmessage, cursor.pgresult
        rows = ([result.get_value(row, at) for at in range(result.nfields)] for row in range(result.ntuples))
        return ["|".join("NULL" if value is None else value.decode() for value in row) for row in rows]

    def lines(self, text):
        return sorted(self(text))

    def outcome(self, text):
        """The rows or the command's tag, or else the error's code."""
        try:
            return self(text) or self.status
        except psycopg.Error as error:
            self.error = error
            return f"ERROR {error.sqlstate}"

    def __del__(self):
        self.connection.close()
