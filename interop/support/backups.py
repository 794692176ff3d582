"""Backs up a server and restores the backup, through the command line."""

from harness.server import MASTER_KEY, Server
from support.callers import Caller


def server_on(folder, store, *flags):
    server = Server(folder, *flags, store=store)
    server.environment["LAKEBINDER_MASTER_KEY"] = MASTER_KEY
    return server


def back_up(root, file):
    done = root.command("backup", str(file))
    assert done.returncode == 0, done.stderr


def restore(file, server, key=MASTER_KEY):
    done = Caller(server).command("restore", str(file), *server.command[4:6], LAKEBINDER_MASTER_KEY=key)
    return done.stdout + done.stderr
