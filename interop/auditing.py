"""What the tests of the audit and of effective access say."""

import json


def audit(who, *flags):
    done = who.command("audit", "--json", *flags)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def resources(record):
    """Tables and databases by name, and anything else by its ARN."""
    arns = [it["ARN"] for it in record["resources"]]
    return [it.split("/", 1)[1].replace("/", ".") if it.startswith("arn:aws:glue") else it for it in arns]


def told(who, *flags):
    """Oldest first, each record as its name and its resources."""
    return [" ".join([it["eventName"], *resources(it)]) for it in reversed(audit(who, *flags))]


def looked_up(who, **attribute):
    ((key, value),) = attribute.items()
    pages = who.cloudtrail.get_paginator("lookup_events").paginate(
        LookupAttributes=[{"AttributeKey": key, "AttributeValue": value}]
    )
    return [json.loads(it) for it in pages.search("Events[].CloudTrailEvent")]


def access(who, *arguments):
    done = who.command("access", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
