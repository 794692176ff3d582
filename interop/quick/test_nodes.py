"""Nodes on PostgreSQL: starting together, TLS, an outage, and overload."""

import contextlib
import os
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import pytest
import yaml

from harness.postgres import Postgres, sql
from harness.process import free_port, http_status, wait_until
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


def test_many_reads_at_once_get_their_own_latest_rows_also_after_a_restart(tmp_path):
    with Postgres() as postgres, Server(tmp_path, "--store-connections", "8", store=postgres.url()) as server:
        glue = server.client()
        glue.create_database(DatabaseInput={"Name": "d"})
        tables = [f"t{number}" for number in range(8)]
        for name in tables:
            glue.create_table(DatabaseName="d", TableInput={"Name": name})

        def description(name):
            return glue.get_table(DatabaseName="d", Name=name)["Table"]["Description"]

        for turn in range(3):
            for name in tables:
                glue.update_table(DatabaseName="d", TableInput={"Name": name, "Description": f"{name} {turn}"})
            # The lock makes the reads overlap.
            with ThreadPoolExecutor(len(tables)) as pool:
                for _ in range(2):
                    with locked(postgres.url(), "tables", "ACCESS EXCLUSIVE"):
                        found = pool.map(description, tables)
                        time.sleep(0.3)
                    assert list(found) == [f"{name} {turn}" for name in tables]
            others = "backend_type = 'client backend' AND pid <> pg_backend_pid()"
            assert int(sql(postgres.url(), f"SELECT count(*) FROM pg_stat_activity WHERE {others}")) <= 8
            postgres.stop()
            postgres.start()


@contextlib.contextmanager
def locked(store, table, mode="EXCLUSIVE"):
    with subprocess.Popen(["psql", "--quiet", store], stdin=subprocess.PIPE, text=True) as holder:
        print(f"BEGIN; LOCK TABLE {table} IN {mode} MODE;", file=holder.stdin, flush=True)
        locks = f"SELECT COUNT(*) FROM pg_locks WHERE relation = '{table}'::regclass AND mode LIKE '%ExclusiveLock'"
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


def test_a_certificate_of_version_1_and_one_that_names_another_host(tmp_path):
    cluster = Postgres(ssl="on", ssl_cert_file="own.crt", ssl_key_file="own.key")

    def openssl(command):
        return subprocess.run(["openssl", *command.split()], cwd=cluster.data, check=True, capture_output=True).stdout

    openssl("req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=authority -out ca.crt -keyout ca.key")
    openssl("req -new -newkey rsa:2048 -nodes -subj /CN=elsewhere -out own.csr -keyout own.key")
    issue = "x509 -req -in own.csr -days 2 -CA ca.crt -CAkey ca.key -out own.crt"
    openssl(issue)
    assert b"Version: 1" in openssl("x509 -in own.crt -text")
    cluster.own(cluster.data / "own.key")

    def start(options):
        with Server(tmp_path, store=f"{cluster.url()}?{options}"):
            sessions = "pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'lakebinder'"
            assert sql(cluster.url(), f"SELECT bool_and(ssl) FROM {sessions}") == "t"

    authority = f"sslrootcert={cluster.data}/ca.crt"
    with cluster:
        start("sslmode=prefer")
        start("sslmode=require")
        with pytest.raises(RuntimeError, match="X.509 version 1"):
            start(f"sslmode=verify-ca&{authority}")
        (cluster.data / "names").write_text("subjectAltName=DNS:elsewhere")
        openssl(f"{issue} -extfile names")
        cluster.stop()
        cluster.start()
        start(f"sslmode=verify-ca&{authority}")
        for options in (f"verify-full&{authority}", f"verify-ca&sslrootcert={make_certificate(tmp_path)[0]}"):
            (tmp_path / "log").unlink()
            with pytest.raises(RuntimeError, match="certificate"):
                start(f"sslmode={options}")


def test_a_silent_first_host_is_passed_over(tmp_path, postgres):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        store = postgres.new_database().replace("@", f"@127.0.0.1:{silent.getsockname()[1]},") + "?connect_timeout=1"
        with Server(tmp_path, store=store) as server, ThreadPoolExecutor(8) as pool:
            glue = server.client()
            list(pool.map(lambda it: glue.create_database(DatabaseInput={"Name": f"d{it}"}), range(16)))
            assert len(glue.get_databases()["DatabaseList"]) == 16


@pytest.mark.parametrize("mode", ["session", "transaction", "transaction\nserver_round_robin = 1\nmin_pool_size = 5"])
def test_behind_pgbouncer_a_node_works_or_does_not_start(tmp_path, postgres, mode):
    port, name = free_port(), postgres.new_database().rsplit("/", 1)[1]
    settings = f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = {mode}"
    file = postgres.folder / f"{name}.ini"
    file.write_text(f"[databases]\n{name} = host=127.0.0.1 port={postgres.port} user=lake\n[pgbouncer]\n{settings}\n")
    user, store = "postgres" if os.geteuid() == 0 else None, f"postgres://lake@127.0.0.1:{port}/{name}"
    with subprocess.Popen(["pgbouncer", "--quiet", file], user=user) as pooler, contextlib.ExitStack() as stack:
        stack.callback(pooler.kill)
        wait_until(lambda: subprocess.run(["psql", store, "-c", "SELECT 1"], capture_output=True).returncode == 0, "it")
        if mode == "session":
            glue = stack.enter_context(Server(tmp_path, store=store)).client()
            glue.create_database(DatabaseInput={"Name": "db"})
            assert names(glue.get_databases()["DatabaseList"]) == ["db"]
        else:
            with pytest.raises(RuntimeError, match="pooler in transaction or statement mode"):
                Server(tmp_path, store=store).start()


def test_the_command_and_the_probes_of_the_kubernetes_manifest(tmp_path, postgres):
    text = (Path(__file__).parents[2] / "examples/kubernetes/lakebinder.yaml").read_text()
    server = Server(tmp_path, store=(store := postgres.new_database()))
    here = {"/tmp/": f"{tmp_path}/", "/etc/lakebinder": str(tmp_path), "0.0.0.0:7480": f"127.0.0.1:{server.port}"}
    for there, own in here.items():
        text = text.replace(there, own)
    (container,) = next(yaml.safe_load_all(text))["spec"]["template"]["spec"]["containers"]
    (tmp_path / "master.key").write_text(server.environment.pop("LAKEBINDER_MASTER_KEY"))
    server.command[1:], server.environment["LAKEBINDER_STORE"] = container["args"], store
    with server:
        paths = [container[f"{it}Probe"]["httpGet"]["path"] for it in ("startup", "liveness", "readiness")]
        assert [http_status(server.url + it) for it in paths] == [200] * 3
        assert server.stop() == 0
