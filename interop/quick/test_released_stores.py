"""What a release stored opens, whole, in this one."""

import gzip
import json
import shutil
import subprocess

import pytest

from governance import Person
from querying import Sql
from releasing import RELEASED, replies, restore, server_on


def kept_in(now, then):
    """`now` without the members that replies have gained since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: kept_in(value, then[name]) for name, value in now.items() if name in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(kept_in, now, then))
    return now


@pytest.mark.parametrize("release", sorted(RELEASED.iterdir()), ids=lambda it: it.name)
@pytest.mark.parametrize("is_restored", [False, True], ids=["as it lay", "from its backup"])
def test_a_released_store_opens_whole(release, is_restored, new_store, tmp_path):
    store, expected = new_store(), json.loads(gzip.decompress((release / "expected.json.gz").read_bytes()))
    server = server_on(tmp_path, store)
    if is_restored:
        restore(release / "backup.lkb", server)
    elif store:
        dump = gzip.decompress((release / "postgres.sql.gz").read_bytes())
        subprocess.run(["psql", "--set", "ON_ERROR_STOP=1", store], input=dump, check=True, capture_output=True)
    else:
        shutil.unpack_archive(release / "data.tar.gz", server.data)
    with server:
        root = Person(server)
        assert kept_in(replies(root, Person(server, key=expected["user"])), expected["replies"]) == expected["replies"]
        analyst = Sql(root.assume(f"arn:aws:iam::{root.account}:role/analyst"), database="shop")
        assert [it.split()[0] for it in analyst.column("SHOW COLUMNS FROM people")] == ["id", "who", "zone"]
        if not (store or is_restored):
            assert analyst.lines("SELECT * FROM people") == ["1|ann|open", "2|bo|open"]
            assert analyst.by(root).lines("SELECT sum(n) FROM orders JOIN public USING (id)") == ["15"]
        root.glue.create_table(DatabaseName="shop", TableInput={"Name": "new"})
        assert len(root.glue.search_tables(SearchText="new")["TableList"]) == 1
