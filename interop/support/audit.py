"""Reads the audit log, the store's change records and effective access."""

import contextlib
import json
import sqlite3

from harness.postgres import sql


def audit(who, *flags):
    done = who.command("audit", "--json", *flags)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def resources(record):
    """Tables and databases by name, and anything else by its ARN."""
    arns = [it["ARN"] for it in record["resources"]]
    return [it.split("/", 1)[1].replace("/", ".") if it.startswith("arn:aws:glue") else it for it in arns]


def event_summaries(who, *flags):
    """Oldest first, each record as its name and its resources."""
    return [" ".join([it["eventName"], *resources(it)]) for it in reversed(audit(who, *flags))]


def lookup_events(who, **attribute):
    ((key, value),) = attribute.items()
    pages = who.cloudtrail.get_paginator("lookup_events").paginate(
        LookupAttributes=[{"AttributeKey": key, "AttributeValue": value}]
    )
    return [json.loads(it) for it in pages.search("Events[].CloudTrailEvent")]


def access(who, *arguments):
    done = who.command("access", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def recorded_changes(server):
    """The bytes of each record. Each change has one, and so has each start and end of a crawl."""
    if "--store" in server.command:
        url = server.command[server.command.index("--store") + 1]
        return [
            bytes.fromhex(row) for row in sql(url, "SELECT encode(body, 'hex') FROM changes WHERE kind = 0").split()
        ]
    with contextlib.closing(sqlite3.connect(server.data / "catalog.sqlite")) as store:
        return [body for (body,) in store.execute("SELECT body FROM changes WHERE kind = 0")]


def catalog_changes(server):
    return len(recorded_changes(server))
