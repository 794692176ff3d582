"""Kills the server or restarts PostgreSQL under concurrent writers, and checks that no acknowledged write is lost."""

import itertools
import random
import signal
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from botocore.exceptions import BotoCoreError, ClientError

from harness.postgres import sql
from harness.process import http_status, wait_until
from harness.server import Server
from support.glue import all_pages, make_table, names, table_input, values

BATCH = 20


class Writer:
    """Numbers its writes, and notes which were acknowledged and which were certainly refused."""

    def __init__(self, write, refusals=()):
        self.write, self.refusals = write, refusals
        self.acknowledged, self.refused = set(), set()

    def run(self, stop):
        for number in itertools.count():
            if stop.is_set():
                return
            try:
                self.write(number)
                self.acknowledged.add(number)
            except ClientError as error:
                code = error.response["Error"]["Code"]
                assert code in self.refusals or "did not confirm the commit" in str(error), error
                self.refused.update([number] if code in self.refusals else [])
            except BotoCoreError:
                time.sleep(0.01)

    def check(self, stored):
        assert self.acknowledged <= set(stored), "an acknowledged write was lost"
        assert not self.refused & set(stored), "a refused write is there"


@contextmanager
def running(writers):
    """Yields a function that waits until each writer has had one more write acknowledged."""
    stop = threading.Event()

    def await_progress():
        before = [len(writer.acknowledged) for writer in writers]
        wait_until(
            lambda: (
                any(run.done() for run in runs)
                or all(len(w.acknowledged) > n for w, n in zip(writers, before, strict=True))
            ),
            "writes",
        )

    with ThreadPoolExecutor(len(writers)) as pool:
        runs = [pool.submit(writer.run, stop) for writer in writers]
        try:
            yield await_progress
        finally:
            stop.set()
            for run in runs:
                run.result()


def committer(glue, label, refusals=(), reader=None):
    """Commits as Iceberg does, each time naming the commit that it builds on."""

    def commit(number):
        table = glue.get_table(DatabaseName="d", Name="raced")["Table"]
        parameters = {"commit": f"{label}:{number}", "parent": table.get("Parameters", {}).get("commit", "")}
        glue.update_table(
            DatabaseName="d", TableInput={"Name": "raced", "Parameters": parameters}, VersionId=table["VersionId"]
        )
        try:
            seen = (reader or glue).get_table(DatabaseName="d", Name="raced")["Table"]["VersionId"]
        except (BotoCoreError, ClientError):
            return
        assert int(seen) > int(table["VersionId"]), "a commit did not show on the next read"

    return Writer(commit, ("ConcurrentModificationException", *refusals))


def check_commits(glue, committers):
    """The versions form one unbroken chain that holds every acknowledged commit. Returns its length."""
    versions = all_pages(glue.get_table_versions, "TableVersions", DatabaseName="d", TableName="raced")[::-1]
    assert [int(version["VersionId"]) for version in versions] == list(range(len(versions)))
    commits = [version["Table"]["Parameters"] for version in versions[1:]]
    assert [commit["parent"] for commit in commits] == ["", *(commit["commit"] for commit in commits[:-1])]
    for label, writer in enumerate(committers):
        writer.check(
            [int(commit["commit"].split(":")[1]) for commit in commits if commit["commit"].startswith(f"{label}:")]
        )
    return len(commits)


def audit_records(server, store):
    if store:
        return int(sql(store, "SELECT COUNT(*) FROM changes WHERE kind = 0"))
    with closing(sqlite3.connect(server.data / "catalog.sqlite")) as connection:
        return connection.execute("SELECT COUNT(*) FROM changes WHERE kind = 0").fetchone()[0]


def kill_the_server(folder, store, kills):
    rng = random.Random(1)
    with Server(folder, store=store) as server:
        glue = server.client()
        glue.create_database(DatabaseInput={"Name": "d"})
        make_table(glue, "d", name="raced")
        table = make_table(glue, "d", writer="int", batch="int", item="int")

        def adder(label):
            def add(number):
                batch = [{"Values": [str(label), str(number), str(item)]} for item in range(BATCH)]
                assert glue.batch_create_partition(**table, PartitionInputList=batch)["Errors"] == []

            return Writer(add)

        def create(number):
            glue.create_table(
                DatabaseName="d",
                TableInput=table_input(f"made_{number}", k="int"),
                PartitionIndexes=[{"IndexName": "i", "Keys": ["k"]}],
            )

        adders, committers, creator = [adder(0), adder(1)], [committer(glue, 0), committer(glue, 1)], Writer(create)
        with running([*adders, *committers, creator]) as await_progress:
            for _ in range(kills):
                await_progress()
                time.sleep(rng.uniform(0, 0.1))
                server.stop(signal.SIGKILL)
                server.start()

        changes = 3 + check_commits(glue, committers)
        for label, writer in enumerate(adders):
            rows = values(glue, table, Expression=f"writer = {label}")
            batches = {int(row[1]) for row in rows}
            writer.check(batches)
            assert len(rows) == len(batches) * BATCH, "a batch is half there"
            changes += len(batches)
        assert sorted(values(glue, table, Expression="item >= 0")) == sorted(values(glue, table))

        made = names(all_pages(glue.get_tables, "TableList", DatabaseName="d", Expression="made*"))
        creator.check([int(name.removeprefix("made_")) for name in made])
        assert sorted(names(all_pages(glue.search_tables, "TableList", SearchText="made"))) == made
        assert all(
            glue.get_partition_indexes(DatabaseName="d", TableName=name)["PartitionIndexDescriptorList"]
            for name in made
        )
        assert audit_records(server, store) == changes + len(made), "a change and its record parted"
        print(f"{kills} kills, {changes + len(made)} writes, none lost")


def restart_postgres_under_two_nodes(folder, postgres, restarts):
    rng, store = random.Random(1), postgres.new_database()
    # The server must ask for durable commits even where the database's default is not to.
    sql(store, f"ALTER DATABASE {store.rpartition('/')[2]} SET synchronous_commit = off")
    with Server(folder / "a", store=store) as a, Server(folder / "b", store=store) as b:
        clients = [a.client(), b.client()]
        clients[0].create_database(DatabaseInput={"Name": "d"})
        make_table(clients[1], "d", name="raced")
        committers = [
            committer(clients[n % 2], n, ["ThrottlingException"], reader=clients[1 - n % 2]) for n in range(4)
        ]
        with running(committers) as await_progress:
            for restart in range(restarts):
                await_progress()
                time.sleep(rng.uniform(0, 0.1))
                postgres.stop("immediate" if restart % 3 else "fast")
                assert [http_status(f"{a.url}/readyz"), http_status(f"{a.url}/healthz")] == [503, 200]
                postgres.start()
                assert [http_status(f"{node.url}/readyz") for node in (a, b)] == [200, 200]
            await_progress()
        commits = check_commits(clients[0], committers)
        assert audit_records(a, store) == 2 + commits
        print(f"{restarts} restarts, {commits} commits, none lost")
