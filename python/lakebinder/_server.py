"""An ephemeral server in a process of its own."""

import contextlib
import fcntl
import json
import os
import re
import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from typing import Any

from lakebinder import _clients, _command
from lakebinder._caller import Caller

STOP_SECONDS = 30
ROLE_ACTIONS = ["athena:*", "glue:*", "lakeformation:GetDataAccess", "lakebinder:*Crawl", "logs:*", "s3:*"]
# The user that assumes roles under --strict-aws, where root cannot.
ASSUMING_USER = "lakebinder-tests"


_running: "set[subprocess.Popen[str]]" = set()


def _close_pipes() -> None:
    """A forked child must not keep a server alive after this process has gone."""
    for process in _running:
        assert process.stdin
        process.stdin.close()


os.register_at_fork(after_in_child=_close_pipes)


def _policy(**statement: object) -> dict[str, object]:
    return {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]}


class Server(Caller):
    """A signed, empty server on loopback, whose helpers act as its root.

    As a context manager, it runs with this process's AWS clients pointed at it, and leaves nothing behind.
    `flags` are further flags of `lakebinder serve`.
    """

    def __init__(
        self,
        *,
        strict_aws: bool = False,
        account_id: str | int = "000000000000",
        region: str = "us-east-1",
        flags: str | Sequence[str] = (),
    ) -> None:
        account_id, flags = str(account_id), shlex.split(flags) if isinstance(flags, str) else flags
        variables = {
            "AWS_ACCESS_KEY_ID": f"LKBR{secrets.token_hex(8).upper()}",
            "AWS_SECRET_ACCESS_KEY": secrets.token_urlsafe(30),
            "AWS_REGION": region,
            "AWS_DEFAULT_REGION": region,
        }
        super().__init__(f"arn:aws:iam::{account_id}:root", variables)
        self.account_id, self.region, self.strict_aws = account_id, region, strict_aws
        self._flags = ["--account-id", account_id, "--region", region, *["--strict-aws"] * strict_aws, *flags]
        self._process: subprocess.Popen[str] | None = None
        self._cleanup = contextlib.ExitStack()
        self._session_keys: list[str] = []

    @property
    def endpoint(self) -> str:
        return self.variables["AWS_ENDPOINT_URL"]

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def __enter__(self) -> "Server":
        self.start()
        try:
            self._cleanup.enter_context(self.environment())
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Starts it, and leaves the environment as it is."""
        if self._process:
            raise RuntimeError("A Server runs only once. Make another.")
        command = [_command.find_binary(), "serve", "--ephemeral", "--stop-with-stdin", "--listen", "127.0.0.1:0"]
        settings = {
            "LAKEBINDER_ROOT_ACCESS_KEY_ID": self.variables["AWS_ACCESS_KEY_ID"],
            "LAKEBINDER_ROOT_SECRET_ACCESS_KEY": self.variables["AWS_SECRET_ACCESS_KEY"],
            "LAKEBINDER_LOG_FORMAT": "text",
            "LAKEBINDER_JOB_RUNNER": "off" if "--tls-cert" in self._flags else "unsandboxed",
            # A shell job's script has the packages of the tests.
            "LAKEBINDER_JOB_PYTHON": sys.executable,
        } | {name: os.environ[name] for name in ["LAKEBINDER_SPARK_DIR"] if name in os.environ}
        with contextlib.ExitStack() as cleanup:
            # The log has no name, so it goes with the two processes.
            self._log = cleanup.enter_context(tempfile.TemporaryFile())
            fcntl.fcntl(self._log, fcntl.F_SETFL, os.O_APPEND)
            # In a session of its own, it outlives a kill of our process group, sees its input close, and tidies up.
            self._process = process = subprocess.Popen(
                [*command, *self._flags],
                env=_command.environment_with(settings),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                encoding="utf-8",
                start_new_session=True,
            )
            cleanup.enter_context(process)
            assert process.stdout
            banner = process.stdout.readline() + process.stdout.readline()
            found = re.search(r"listening on (\S+)\n.* SQLite in (.*), removed on exit", banner)
            if not found:
                raise _command.CommandError(self.log().strip())
            self.variables["AWS_ENDPOINT_URL"], folder = found.groups()
            _running.add(process)
            cleanup.callback(self._end, process, folder)
            self._cleanup.push(cleanup.pop_all())

    def stop(self) -> None:
        self._cleanup.close()

    def _end(self, process: "subprocess.Popen[str]", folder: str) -> None:
        _running.discard(process)
        self._end_sessions()
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(STOP_SECONDS)
        process.kill()
        # A server that was killed has left it.
        shutil.rmtree(folder, ignore_errors=True)

    def reset(self) -> None:
        """Empties the server and its log. Root's clients go on working."""
        _command.run("reset", variables=self.variables)
        self._log.truncate(0)
        self._end_sessions()

    def _end_sessions(self) -> None:
        _clients.ended_keys.update(self._session_keys)
        self._session_keys.clear()

    def log(self) -> str:
        """What the server has logged since it was started or reset, until it is stopped."""
        if self._log.closed:
            return ""
        descriptor = self._log.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def role(self, name: str, policy: dict[str, Any] | None = None) -> Caller:
        """Creates a role that this account and Glue may assume, and returns a session of it.

        Without a policy, IAM allows it all of Glue, Athena, S3 and logs, so that Lake Formation decides what it sees.
        """
        iam, trusted = self.client("iam"), {"AWS": self.arn, "Service": "glue.amazonaws.com"}
        trust = _policy(Action="sts:AssumeRole", Principal=trusted)
        iam.create_role(RoleName=name, AssumeRolePolicyDocument=json.dumps(trust))
        document = json.dumps(_policy(Action=ROLE_ACTIONS, Resource="*") if policy is None else policy)
        iam.put_role_policy(RoleName=name, PolicyName=name, PolicyDocument=document)
        return self.assume(f"arn:aws:iam::{self.account_id}:role/{name}")

    def assume(self, role_arn: str) -> Caller:
        """A session of an existing role, which trusts this account."""
        assuming = self._assuming_user() if self.strict_aws else self
        session = assuming.client("sts").assume_role(RoleArn=role_arn, RoleSessionName="test")
        self._session_keys.append(session["Credentials"]["AccessKeyId"])
        return self._with_key(role_arn, session["Credentials"])

    def govern(self, *locations: str) -> None:
        """Leaves IAM-only mode, so that new databases and tables open only by grants, and registers s3:// locations."""
        formation = self.client("lakeformation")
        settings = formation.get_data_lake_settings()["DataLakeSettings"]
        closed: dict[str, list[object]] = {"CreateDatabaseDefaultPermissions": [], "CreateTableDefaultPermissions": []}
        formation.put_data_lake_settings(DataLakeSettings=settings | closed)
        for location in locations:
            formation.register_resource(
                ResourceArn=location.replace("s3://", "arn:aws:s3:::"), UseServiceLinkedRole=True
            )

    def _assuming_user(self) -> Caller:
        iam, user = self.client("iam"), {"UserName": ASSUMING_USER}
        with contextlib.suppress(iam.exceptions.EntityAlreadyExistsException):
            iam.create_user(**user)
        policy = json.dumps(_policy(Action="sts:AssumeRole", Resource="*"))
        iam.put_user_policy(**user, PolicyName="assume", PolicyDocument=policy)
        for key in iam.list_access_keys(**user)["AccessKeyMetadata"]:
            iam.delete_access_key(**user, AccessKeyId=key["AccessKeyId"])
        arn = f"arn:aws:iam::{self.account_id}:user/{ASSUMING_USER}"
        return self._with_key(arn, iam.create_access_key(**user)["AccessKey"])

    def _with_key(self, arn: str, key: dict[str, str]) -> Caller:
        names = {
            "AWS_ACCESS_KEY_ID": "AccessKeyId",
            "AWS_SECRET_ACCESS_KEY": "SecretAccessKey",
            "AWS_SESSION_TOKEN": "SessionToken",
        }
        return Caller(arn, self.variables | {name: key[member] for name, member in names.items() if member in key})
