"""Whenever the registry calls two schemas compatible, another library reads the writer's data with the reader's."""

import copy
import json
import random
import uuid

import pytest

from harness.server import Server
from random_schemas import avro, json_schema, proto
from support.callers import Caller
from support.glue import post

PAIRS = 400


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("registry")) as server:
        yield Caller(server)


def changed(rng, tree, fresh):
    """A copy in which a few members were dropped, repeated, or taken from a `fresh` tree."""

    def holders(value):
        if isinstance(value, dict | list):
            yield value
            for child in value.values() if isinstance(value, dict) else value:
                yield from holders(child)

    tree = copy.deepcopy(tree)
    for _ in range(rng.choice([1, 1, 2, 3])):
        target = rng.choice(list(holders(tree)))
        donors = [it for it in holders(fresh(rng)) if type(it) is type(target) and it]
        if isinstance(target, dict):
            donor = rng.choice([it for it in donors if it.keys() & target.keys()] or donors or [{}])
            key = rng.choice([*donor, *target] or [None])
            target.update({key: donor[key]}) if key in donor else target.pop(key, None)
        elif target and rng.random() < 0.5:
            target.pop(rng.randrange(len(target)))
        else:
            alike = [it for donor in donors for it in donor if target and type(it) is type(target[0])]
            target.extend(rng.sample(alike, min(1, len(alike))))
    return tree


@pytest.mark.parametrize("kind", [avro, json_schema, proto], ids=lambda it: it.FORMAT)
def test_a_compatible_reader_reads_what_the_writer_writes(own, kind, tmp_path):
    rng, accepted, refused, read = random.Random(20), 0, 0, 0
    while accepted + refused < 2 * PAIRS:
        old, name = kind.schema(rng), uuid.uuid4().hex
        if not (old_form := kind.compiled(old, tmp_path)):
            continue
        request = {"SchemaName": name, "DataFormat": kind.FORMAT, "Compatibility": "FULL"}
        status, reply = post(own.server, "CreateSchema", json.dumps({**request, "SchemaDefinition": kind.text(old)}))
        assert status == 200 or kind.may_refuse(reply["Message"]), (reply, kind.text(old))
        for _ in range(4 * (status == 200)):
            new = changed(rng, old, kind.schema)
            if new == old or not (new_form := kind.compiled(new, tmp_path)):
                continue
            reply = own.call_lakebinder("CheckSchemaVersion", SchemaName=name, SchemaDefinition=kind.text(new))
            if "Message" in reply:
                assert kind.may_refuse(reply["Message"]), (reply, kind.text(new))
                continue
            broken = {it["Direction"] for it in reply["Incompatibilities"]}
            for direction, reader, writer in [("BACKWARD", new_form, old_form), ("FORWARD", old_form, new_form)]:
                refused += direction in broken
                accepted += direction not in broken
                try:
                    read += 0 if direction in broken else kind.exchange(rng, reader, writer)
                except Exception as error:
                    pytest.fail(f"{direction} from {kind.text(old)} to {kind.text(new)}: {error!r}")
    assert min(accepted, refused) > PAIRS / 5 and read > 5 * accepted, (accepted, refused, read)
