"""The same Thrift calls, wrong ones included, to a real Hive Metastore 2.3 and to lakebinder."""

import pprint

from hive_metastore import ttypes as hive
from thrift.Thrift import TException

from support.hive import Metastore, connect
from support.hive_calls import calls

# Hive 2.3 lacks these, or fills them in by the clock.
VARYING = {"catName", "catalogName", "createTime", "transient_lastDdlTime", "lastAnalyzed", "lockid"}
VARYING |= {"lastheartbeat", "acquiredat", "blockedByExtId", "blockedByIntId", "txnid"}
# Only Hive adds these parameters by itself.
VARYING |= {"numFiles", "totalSize", "COLUMN_STATS_ACCURATE"}

# Each call whose outcomes differ, with Hive's and ours. docs/hive-metastore.md gives the reasons.
DIFFERENCES = {
    "get database placed": {"ownerType": (1, None)},
    "alter a missing database": (None, "NoSuchObjectException"),
    "drop database none": ("MetaException", "NoSuchObjectException"),
    "create one without storage": ("MetaException", "InvalidObjectException"),
    "some tables of none": ("TApplicationException", []),
    "tables where x = 1": ("MetaException", "InvalidOperationException"),
    "partition names of none": ("TApplicationException", "NoSuchObjectException"),
    "get partition nonsense": ("NoSuchObjectException", "MetaException"),
    "values in nonsense": ([], "MetaException"),
    "spec in nonsense": ({}, "MetaException"),
    "measure a missing column": ("MetaException", "InvalidInputException"),
    "deleted statistics": ("TApplicationException", "NoSuchObjectException"),
    "alter a missing function": ("MetaException", "InvalidOperationException"),
    "lock 3": {"state": (hive.LockState.ACQUIRED, hive.LockState.WAITING)},
    "change a type incompatibly": ("InvalidOperationException", None),
    "folders after adding partitions": (["db.db/t/day=new", "db.db/t/day=new/n=1"], []),
    "folders after dropping partitions": (["db.db/t/day=new", "db.db/t/day=new/n=1", "db.db/t/day=z"], []),
    "folders after renaming and dropping": (["db.db/u/day=new", "db.db/u/day=new/n=1", "db.db/u/day=z"], []),
}


def plain(value, warehouse):
    if hasattr(value, "thrift_spec"):
        members = vars(value) | ({"ownerType": None} if isinstance(value, hive.Table) else {})
        return plain({name: it for name, it in members.items() if it is not None}, warehouse)
    if isinstance(value, dict):
        return {key: plain(it, warehouse) for key, it in value.items() if key not in VARYING}
    if isinstance(value, list):
        return [plain(it, warehouse) for it in value]
    return value.replace(str(warehouse), "/warehouse") if isinstance(value, str) else value


def differing(one, other):
    """The two without what they have in common."""
    if isinstance(one, list) and isinstance(other, list):
        if all(isinstance(it, str) for it in one + other) and set(one) != set(other):
            return sorted(set(one) - set(other)), sorted(set(other) - set(one))
        if len(one) == len(other):
            one, other = dict(enumerate(one)), dict(enumerate(other))
    if isinstance(one, dict) and isinstance(other, dict):
        return {key: differing(one.get(key), other.get(key)) for key in one | other if one.get(key) != other.get(key)}
    return one, other


def outcomes(port, warehouse):
    client, found = connect(port), {}

    def call(label, method, *arguments, keep=lambda reply: reply):
        assert label not in found
        try:
            reply = getattr(client, method)(*arguments) if isinstance(method, str) else method()
        except TException as error:
            found[label] = type(error).__name__
            return None
        found[label] = plain(keep(reply), warehouse)
        return reply

    calls(call, warehouse)
    return found


def test_replies_and_exceptions_are_hives(real_hive, new_store, tmp_path):
    theirs = outcomes(real_hive.port, real_hive.warehouse)
    with Metastore(tmp_path, store=new_store()) as own:
        ours = outcomes(own.port, own.warehouse)
    different = {label: differing(theirs[label], ours[label]) for label in theirs if theirs[label] != ours[label]}
    assert different == DIFFERENCES, pprint.pformat(different, width=200, sort_dicts=False)
    assert len(ours) > 200
