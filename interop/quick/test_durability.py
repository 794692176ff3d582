"""Crashes, syncs and a full disk."""

import os
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from botocore.exceptions import ClientError

from harness.postgres import Postgres
from harness.process import http_status, wait_until
from harness.server import Server
from support.crashes import kill_the_server, restart_postgres_under_two_nodes
from support.errors import refused
from support.glue import all_pages, names


def test_kills_lose_nothing(tmp_path, new_store):
    kill_the_server(tmp_path, new_store(), kills=8)


def test_restarts_of_postgres_lose_nothing(tmp_path):
    with Postgres() as postgres:
        restart_postgres_under_two_nodes(tmp_path, postgres, restarts=3)


def system_calls(trace):
    """Each call's text, with the numbers of the lines on which it began and ended."""
    calls, unfinished = [], {}
    for number, line in enumerate(trace.splitlines()):
        thread, text = line.split(maxsplit=1)
        if text.endswith("<unfinished ...>"):
            unfinished[thread] = (number, text)
        else:
            began, start = unfinished.pop(thread, (number, ""))
            calls.append((began, number, start + text))
    return calls


def status(pid):
    try:
        return Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def test_each_reply_follows_a_sync_of_the_log_that_holds_its_change(tmp_path, new_store, request):
    """A request's id is in its audit record and in its reply, so a trace can follow it from one to the other."""
    store, trace = new_store(), tmp_path / "trace"
    with Server(tmp_path, store=store) as server:
        pids = [server.process.pid]
        if store:
            postmaster = request.getfixturevalue("postgres").pid
            # A backend that it forked between this list and strace's attaching would sync unseen.
            os.kill(postmaster, signal.SIGSTOP)
            request.addfinalizer(lambda: os.kill(postmaster, signal.SIGCONT))
            wait_until(lambda: "State:\tT" in status(postmaster), "the postmaster to stop")
            # The kernel's own list of children skips some while others exit.
            everyone = (int(it.name) for it in Path("/proc").glob("[0-9]*"))
            pids += [postmaster, *(pid for pid in everyone if f"PPid:\t{postmaster}\n" in status(pid))]
        command = ["strace", "-f", "-y", "-s", "200000", "-e", "trace=pwrite64,fsync,fdatasync,writev", "-o", trace]
        with subprocess.Popen([*command, *(f"--attach={pid}" for pid in pids)], stderr=subprocess.DEVNULL) as strace:
            try:
                if store:
                    wait_until(lambda: "TracerPid:\t0" not in status(postmaster), "strace")
                    os.kill(postmaster, signal.SIGCONT)
                glue = server.client()
                wait_until(
                    lambda: glue.get_databases() and trace.exists() and "HTTP/1.1" in trace.read_text(), "strace"
                )
                with ThreadPoolExecutor(8) as pool:
                    replies = list(pool.map(lambda n: glue.create_database(DatabaseInput={"Name": f"d{n}"}), range(60)))
                glue.get_databases()
            finally:
                strace.send_signal(signal.SIGINT)

    calls = system_calls(trace.read_text())
    on_log = [call for call in calls if re.match(r"\w+\(\d+<[^>]*(sqlite-wal|pg_wal/\w+)>", call[2])]
    syncs = [(began, ended) for began, ended, text in on_log if re.match(r"f(data)?sync.*= 0$", text)]
    for request_id in (reply["ResponseMetadata"]["RequestId"] for reply in replies):
        # The edge of a page may cut the id in two.
        written = min(ended for _, ended, text in on_log if request_id[:18] in text or request_id[18:] in text)
        (replied,) = [began for began, _, text in calls if "HTTP/1.1 200" in text and request_id in text]
        assert any(written < began and ended < replied for began, ended in syncs)


def on_a_small_disk(folder):
    """A command prefix that puts a private disk of 4 MiB at `folder`."""
    folder.mkdir(parents=True)
    prefix = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs -o size=4m small "$0" && exec "$@"',
        str(folder),
    ]
    if subprocess.call([*prefix, "true"]) != 0:
        pytest.skip("this system allows no private mounts")
    return prefix


def test_a_full_disk_refuses_writes_clearly_and_loses_nothing(tmp_path):
    with Server(tmp_path, wrapper=on_a_small_disk(tmp_path / "data")) as server:
        glue = server.client()
        ballast = Path(f"/proc/{server.process.pid}/root{server.data}/ballast")
        ballast.write_bytes(bytes(2 << 20))

        def create(number):
            try:
                glue.create_database(DatabaseInput={"Name": f"d{number:03}", "Parameters": {"text": "x " * 20_000}})
            except ClientError as error:
                assert "disk is full" in str(error)
                return []
            return [f"d{number:03}"]

        with ThreadPoolExecutor(8) as pool:
            created = sum(pool.map(create, range(100)), [])
        assert 0 < len(created) < 100
        with refused("ResourceNumberLimitExceededException", "The store's disk is full. Nothing was changed."):
            glue.create_database(DatabaseInput={"Name": "big", "Parameters": {"text": "x " * 250_000}})
        assert http_status(f"{server.url}/readyz") == 200

        ballast.unlink()
        assert create(100) == ["d100"]
        assert names(all_pages(glue.get_databases, "DatabaseList")) == [*created, "d100"]
