"""The PostgreSQL port: signing in, TLS, limits, and messages that no driver sends."""

import contextlib
import random
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
import redshift_connector

from harness.process import wait_until
from harness.server import KEY_ID, SECRET
from support.audit import audit
from support.callers import Caller
from support.errors import refused
from support.files import make_certificate
from support.iam import ALLOW_ALL
from support.redshift import ENDLESS_QUERY, Session, connect, fails, login, redshift_server

SYNC = b"S\0\0\0\4"
WIDE_ROWS = "SELECT repeat('x', 1000) || a.x || b.x FROM generate_series(1, 2000) a(x), generate_series(1, 2000) b(x)"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    with redshift_server(tmp_path_factory.mktemp("redshift"), "--auth", "trust") as server:
        yield Caller(server)


def message(kind, *parts):
    body = b"".join(it.encode() + b"\0" if isinstance(it, str) else it for it in parts)
    return kind + struct.pack("!i", len(body) + 4) + body


def parse(text, name="", *oids):
    return message(b"P", name, text, struct.pack(f"!h{len(oids)}I", len(oids), *oids))


def bind(*values, statement="", portal="", binary=False):
    sized = (struct.pack("!i", len(it)) + it for it in values)
    return message(b"B", portal, statement, struct.pack("!hhh", 1, binary, len(values)), *sized, b"\0\0")


def execute(rows=0, portal=""):
    return message(b"E", portal, struct.pack("!i", rows))


class Raw:
    """A connection of a trusted key, which takes any bytes."""

    def __init__(self, server, start=None):
        self.socket = socket.create_connection(("127.0.0.1", server.pg_port), timeout=60)
        self.input = self.socket.makefile("rb")
        self.greeting = self(start or message(b"", struct.pack("!hh", 3, 0), "user", "anyone", ""))

    def __call__(self, *messages):
        """The kinds of the replies up to the next ReadyForQuery. An error shows as its code, and a closing as `!`."""
        replies = []
        with contextlib.suppress(ConnectionError):
            self.socket.sendall(b"".join(messages))
            while head := self.input.read(5):
                body = self.input.read(struct.unpack("!i", head[1:])[0] - 4)
                replies.append(body.split(b"\0C")[1][:5].decode() if head[:1] == b"E" else head[:1].decode())
                if head[:1] == b"Z":
                    return " ".join(replies)
        return " ".join([*replies, "!"])

    def __del__(self):
        self.input.close()
        self.socket.close()


def test_portals_stream_and_errors_skip_to_sync(root):
    raw = Raw(root.server)
    assert raw(message(b"Q", "BEGIN")) == "C Z"
    five = parse("SELECT * FROM generate_series(1, $1)", "five")
    assert (
        raw(five, message(b"D", "Sfive"), bind(b"5", statement="five", portal="p"), execute(2, "p"), SYNC)
        == "1 t T 2 D D s Z"
    )
    assert raw(execute(2, "p"), execute(2, "p"), execute(2, "p"), SYNC) == "D D s D C C Z"
    assert raw(five, parse("SELECT 1"), SYNC) == "42P05 Z"
    assert raw(message(b"Q", "ROLLBACK;; ")) == "C Z"
    assert raw(execute(0, "p"), SYNC) == "34000 Z"
    assert raw(parse(" "), bind(), execute(), SYNC) == "1 2 I Z"
    assert raw(parse("SELECT 1; SELECT 2"), SYNC) == "42601 Z"
    assert raw(bind(statement="five"), SYNC) == "08P01 Z"
    assert raw(bind(b"\xff", statement="five"), SYNC) == raw(message(b"Q", b"SELECT '\xff'\0")) == "22P02 Z"
    assert raw(parse("SELECT $1", "", 23), bind(b"\0", binary=True), SYNC) == "1 22P02 Z"
    made = [parse("CREATE TABLE piped (a int)"), bind(), execute()]
    assert raw(*made, parse("SELECT 1 / 0"), bind(), execute(), SYNC) == "1 2 C 1 2 22012 Z"
    assert raw(message(b"Q", "SELECT * FROM piped")) == "42P01 Z"


def test_a_statement_whose_columns_changed_is_refused(root):
    raw, run = Raw(root.server), Session.of(root)
    run("CREATE TABLE changing AS SELECT 1 AS a")
    raw(parse("SELECT * FROM changing", "s"), message(b"D", "Ss"), SYNC)
    run("DROP TABLE changing; CREATE TABLE changing AS SELECT 'text' AS a")
    assert raw(bind(statement="s"), execute(), SYNC) == "2 0A000 Z"


def test_a_malformed_message_closes_only_its_connection(root):
    other = Session.of(root)
    for bad in (
        b"Q\0\0\0\3",
        b"Q\x7f\xff\xff\xff",
        b"?\0\0\0\4",
        message(b"Q", b"no end"),
        message(b"B", "", "", b"\xff"),
    ):
        assert Raw(root.server)(bad) == "08P01 !"
    for start in (b"GET / HTTP/1.1\r\n\r\n", message(b"", struct.pack("!hh", 2, 0)), message(b"", b"\0\3\0\0user")):
        assert Raw(root.server, start).greeting in ("08P01 !", "!")
    assert Raw(root.server, message(b"", struct.pack("!hh", 3, 2), "user", "x", "")).greeting.startswith("v R K")

    seeded = random.Random(1)
    oids = [16, 17, 20, 21, 23, 26, 700, 701, 1007, 1009, 1082, 1083, 1114, 1184, 1186, 1231, 1700, 2950, 4000]
    for _ in range(300):
        value = bytes(seeded.choice(b"\0\0\0\1\x7f\x80\xff") for _ in range(seeded.choice([1, 2, 4, 8, 10, 16, 28])))
        sent = bytearray(parse("SELECT $1", "", seeded.choice(oids)) + bind(value, binary=True) + execute())
        if seeded.random() < 0.5:
            sent[seeded.randrange(len(sent))] = seeded.randrange(256)
        raw = Raw(root.server)
        raw.socket.sendall(sent + SYNC)
        with contextlib.suppress(OSError):
            raw.socket.shutdown(socket.SHUT_WR)
        assert "XX000" not in raw(), sent
    assert other("SELECT 1") == ["1"] and "panic" not in root.server.log.read_text()


def resident_bytes(server):
    return int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[1]) * 4096


def test_a_slow_reader_holds_neither_memory_nor_a_turn(tmp_path):
    with redshift_server(tmp_path, "--auth", "trust", "--max-queries", "1") as server:
        run = Session.of(Caller(server))
        run("SELECT 1 + 1")
        before, slow = resident_bytes(server), Raw(server)
        slow.socket.sendall(message(b"Q", WIDE_ROWS))
        assert slow.input.read(1 << 20)
        assert run("SELECT 1 + 1") == ["2"]
        # The whole result has 4 GB.
        time.sleep(1)
        assert resident_bytes(server) - before < 200 << 20


def test_sessions_statements_and_idle_time_are_capped(tmp_path):
    with redshift_server(tmp_path, "--auth", "trust", "--pg-max-connections", "2", "--pg-idle-timeout", "2") as server:
        first, second = Raw(server), Raw(server)
        assert Raw(server).greeting == "53300 !"
        assert first(*(parse("SELECT 1", f"s{n}") for n in range(1001)), SYNC).endswith("1 54000 Z")
        assert first(*(bind(statement="s0", portal=f"p{n}") for n in range(17)), SYNC).endswith("2 54000 Z")
        assert second() == "57P01 !"
        wait_until(lambda: Raw(server).greeting.endswith("Z"), "a free place")


def test_long_texts_take_turns_and_have_a_limit(root):
    with fails("54000", "Send it in parts"):
        Session.of(root)("SELECT " + "1," * 500_000 + "1")
    with fails("54000", "at most 1664 entries"):
        Session.of(root)("SELECT " + "1," * 1664 + "1")
    padding, run = "/*" + " " * 70_000 + "*/", Session.of(root)
    slow = [Raw(root.server) for _ in range(4)]
    for raw in slow:
        raw.socket.sendall(message(b"Q", WIDE_ROWS + padding))
        assert raw.input.read(1)
    run("SET statement_timeout TO 300")
    assert run("SELECT 1") == ["1"] and run.outcome(f"SELECT 1 {padding}") == "ERROR 57014"
    slow.pop(0)
    run("RESET statement_timeout")
    assert run.connection.execute(f"SELECT %s {padding}", [2]).fetchone() == (2,)


def test_queries_are_cancelled_time_out_and_end_with_their_session(root):
    run, other = Session.of(root), Session.of(root)
    with fails("57014", "statement timeout"):
        run(f"SET statement_timeout TO 200; {ENDLESS_QUERY}")
    pid, stranger = run("SELECT pg_backend_pid()")[0], Session.of(root.user("stranger"))
    for function, state in [("pg_cancel_backend", "57014"), ("pg_terminate_backend", "57P01")]:
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(run.outcome, ENDLESS_QUERY)
            wait_until(lambda: other(f"SELECT state FROM pg_stat_activity WHERE procpid = {pid}") == ["active"], "it")
            assert stranger(f"SELECT {function}({pid})") == ["f"]
            assert other(f"SELECT {function}(procpid) FROM pg_stat_activity WHERE procpid = {pid}") == ["t"]
            assert running.result() == f"ERROR {state}"


def test_signing_in_and_its_audit(tmp_path):
    with redshift_server(tmp_path) as server:
        root = Caller(server)
        for wrong in ({"password": "not-the-secret"}, {"user": "AKIAUNKNOWN"}, {"user": SECRET, "password": KEY_ID}):
            with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
                connect(root, **wrong)
        ana = root.user("ana")
        run = Session.of(ana, options="-c search_path=a,public --timezone=Europe/Berlin")
        assert run("SELECT current_user, current_setting('TimeZone'), 'a-value'") == ["IAM:ana|Europe/Berlin|a-value"]
        run("CREATE TABLE mine (a int)")
        root.iam.update_access_key(UserName="ana", AccessKeyId=ana.key[0], Status="Inactive")
        for text in ("SELECT 1", "SHOW timezone", "BEGIN", ""):
            with fails("28P01"):
                run(text)
        with pytest.raises(psycopg.OperationalError, match="inactive"):
            connect(ana)

        with refused("AccessDenied", status=403):
            login(root.role("plain"))
        role = root.role("analyst", ALLOW_ALL)
        issued = login(role)
        with refused("InvalidParameterValue", "DurationSeconds"):
            role.redshift.get_cluster_credentials_with_iam(ClusterIdentifier="any", DurationSeconds=3601)
        as_role = Session.of(root, **issued)
        assert as_role("SELECT current_user") == ["IAMR:analyst"]
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            connect(root, **issued | {"user": issued["user"].replace("IAMR:analyst", "root")})
        root.iam.delete_role_policy(RoleName="analyst", PolicyName="own")
        root.iam.delete_role(RoleName="analyst")
        with fails("28P01"):
            as_role("SELECT 1")

        def records():
            return [it for it in audit(root) if it["eventSource"].startswith("redshift")]

        wait_until(lambda: len(records()) >= 17, "the audit")
        seen = {(it["eventName"], it.get("errorCode")) for it in records()}
        assert {("Connect", None), ("Connect", "28P01"), ("Query", None), ("CreateTable", None)} <= seen
        for secret in (SECRET, issued["password"], "a-value"):
            assert secret not in str(records()) + server.log.read_text()


def test_tls(tmp_path, monkeypatch):
    certificate, key = make_certificate(tmp_path)
    with redshift_server(tmp_path, "--tls-cert", str(certificate), "--tls-key", str(key)) as server:
        root = Caller(server)
        run = Session.of(root, sslmode="verify-full", sslrootcert=certificate, channel_binding="require")
        assert len(run("SELECT repeat('x', 1000) FROM generate_series(1, 5000)")) == 5000
        with pytest.raises(psycopg.OperationalError, match="only connections with TLS"):
            connect(root, sslmode="disable")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with redshift_connector.connect(database="dev", **login(root)) as connection:
            assert connection.cursor().execute("SELECT 1").fetchone() == [1]
    done = root.command("serve", "--ephemeral", "--listen", "127.0.0.1:0", "--pg-listen", "0.0.0.0:0")
    assert "needs --tls-cert and --tls-key, or --pg-allow-plaintext" in done.stderr


def test_a_reset_ends_sessions_and_drops_tables(tmp_path):
    with redshift_server(tmp_path, "--ephemeral", "--auth", "trust") as server:
        root = Caller(server)
        for _ in range(2):
            run, slow = Session.of(root), Raw(server)
            run("CREATE TABLE t AS SELECT 1 AS a")
            slow.socket.sendall(message(b"Q", WIDE_ROWS))
            assert slow.input.read(1) and root.command("reset").returncode == 0
            with fails("57P01"):
                run("SELECT 1")
