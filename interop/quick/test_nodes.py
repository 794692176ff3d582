"""Nodes on PostgreSQL: starting together, TLS, an outage, and overload."""

import contextlib
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from harness.postgres import Postgres, sql
from harness.process import wait_until
from harness.server import Server, signed_headers
from support.errors import refused
from support.files import make_certificate
from support.glue import make_table, names, post


def test_nodes_that_start_together_migrate_once_and_share_page_tokens(tmp_path, postgres):
    store = postgres.new_database()
    nodes = [Server(tmp_path / str(number), store=store) for number in range(6)]
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(len(nodes)) as pool:
        clients = [node.client() for node in pool.map(stack.enter_context, nodes)]
        for number, glue in enumerate(clients):
            glue.create_database(DatabaseInput={"Name": f"d{number}"})
        token = clients[0].get_databases(MaxResults=4)["NextToken"]
        assert names(clients[1].get_databases(NextToken=token)["DatabaseList"]) == ["d4", "d5"]
    assert sql(store, "SELECT COUNT(*) FROM deployment") == "1"


def test_tls_to_postgres_is_used_and_verified(tmp_path, postgres):
    cluster = Postgres(ssl="on", ssl_cert_file="127.0.0.1.crt", ssl_key_file="127.0.0.1.key")
    certificate, key = make_certificate(cluster.data)
    cluster.own(key)
    other, _ = make_certificate(tmp_path)
    with cluster:
        for number, options in enumerate(
            ["sslmode=prefer", "sslmode=require", f"sslmode=verify-full&sslrootcert={certificate}"]
        ):
            with Server(tmp_path, store=f"{cluster.url()}?{options}&application_name=node{number}"):
                sessions = f"pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'node{number}'"
                assert sql(cluster.url(), f"SELECT bool_and(ssl) FROM {sessions}") == "t"
        for store, cause in [
            (f"{cluster.url()}?sslmode=verify-full&sslrootcert={other}", "certificate"),
            (f"{postgres.url()}?sslmode=require", "does not support TLS"),
            (postgres.url("absent").replace("lake@", "lake:hunter2@"), '"absent" does not exist'),
        ]:
            with pytest.raises(RuntimeError, match=cause) as failure:
                Server(tmp_path / cause, store=store).start()
            assert "hunter2" not in str(failure.value)


def test_while_postgres_is_away_calls_are_retryable_and_then_work_again(tmp_path):
    with Postgres() as postgres, Server(tmp_path, store=postgres.url()) as server:
        glue = server.client()
        postgres.stop()
        with refused("ThrottlingException", "PostgreSQL cannot be reached"):
            glue.create_database(DatabaseInput={"Name": "d"})
        with refused("ThrottlingException", "PostgreSQL cannot be reached"):
            glue.get_databases()
        postgres.start()
        glue.create_database(DatabaseInput={"Name": "d"})
        # Now the node's connections are dead, and it does not know.
        postgres.stop()
        postgres.start()
        glue.delete_database(Name="d")


@contextlib.contextmanager
def locked(store, table):
    with subprocess.Popen(["psql", "--quiet", store], stdin=subprocess.PIPE, text=True) as holder:
        print(f"BEGIN; LOCK TABLE {table} IN EXCLUSIVE MODE;", file=holder.stdin, flush=True)
        locks = f"SELECT COUNT(*) FROM pg_locks WHERE relation = '{table}'::regclass AND mode = 'ExclusiveLock'"
        wait_until(lambda: sql(store, locks) == "1", "the lock")
        yield


def test_a_held_lock_and_a_read_only_database_are_named(tmp_path, postgres):
    store = postgres.new_database()
    with Server(tmp_path, store=store) as server:
        glue = server.client()
        with locked(store, "changes"), refused("ThrottlingException", "Another change is holding"):
            glue.create_database(DatabaseInput={"Name": "d"})
        name = store.rpartition("/")[2]
        sql(postgres.url(), f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        sql(postgres.url(), f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'")
        with refused("ThrottlingException", "read-only"):
            glue.create_database(DatabaseInput={"Name": "d"})
        assert glue.get_databases()["DatabaseList"] == []


@contextlib.contextmanager
def writes_stalled(store):
    """Holds each write back as a slow disk would, without the lock that a node would give up on."""
    wait = "BEGIN WHILE EXISTS (SELECT FROM stall) LOOP PERFORM pg_sleep(0.05); END LOOP; RETURN NEW; END"
    sql(store, "CREATE TABLE stall AS SELECT 1")
    sql(store, f"CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS '{wait}'")
    sql(store, "CREATE TRIGGER wait BEFORE INSERT ON changes FOR EACH ROW EXECUTE FUNCTION wait()")
    try:
        yield
    finally:
        sql(store, "DELETE FROM stall")


def test_a_full_queue_throttles_writes_and_leaves_reads_alone(tmp_path, postgres):
    store = postgres.new_database()
    with Server(tmp_path, "--queue-length", "4", store=store) as server, ThreadPoolExecutor(30) as pool:
        glue = server.client()
        with writes_stalled(store):
            calls = [
                pool.submit(post, server, "CreateDatabase", b'{"DatabaseInput": {"Name": "d%d"}}' % n)
                for n in range(30)
            ]
            # Sixteen writes run and four wait.
            answers = as_completed(calls)
            assert [next(answers).result()[1]["__type"] for _ in range(10)] == ["ThrottlingException"] * 10
            assert glue.get_databases()["DatabaseList"] == []
        assert [call.result()[0] for call in answers] == [200] * 20
        assert len(glue.get_databases()["DatabaseList"]) == 20


def test_unread_replies_throttle_reads_until_their_clients_time_out(tmp_path):
    with Server(tmp_path, "--client-timeout", "8") as server, contextlib.ExitStack() as stack:
        glue = server.client()
        glue.create_database(DatabaseInput={"Name": "d"})
        table = make_table(glue, "d", k="int")
        storage = {"Columns": [{"Name": "c", "Type": "x" * 100_000}]}
        glue.batch_create_partition(
            **table, PartitionInputList=[{"Values": [str(n)], "StorageDescriptor": storage} for n in range(100)]
        )
        body = b'{"DatabaseName": "d", "TableName": "t"}'
        headers = {
            "Host": f"127.0.0.1:{server.port}",
            "Content-Length": len(body),
            **signed_headers(server.url, "GetPartitions", body),
        }
        request = "POST / HTTP/1.1\r\n" + "".join(f"{name}: {value}\r\n" for name, value in headers.items()) + "\r\n"

        def ask_without_reading():
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            connection.sendall(request.encode() + body)
            return connection.recv(1000, socket.MSG_PEEK)

        assert any(b"ThrottlingException" in ask_without_reading() for _ in range(20))
        wait_until(lambda: post(server, "GetPartitions", body)[0] == 200, "the memory to be freed", pause=0.5)
