"""Seeded sequences of everyday changes. After each, no limited reader has a planted value."""

import os
import random

import pytest
from pyiceberg.types import StringType

from support.iam import trust
from support.lake_formation import some_columns, table
from support.restricted_lake import ABROAD, FORMATS, SECRET

SEEDS = int(os.environ.get("LAKEBINDER_SEEDS", "1"))
STEPS = 14
NAMES = ["name", "ssn", "country", "tax_id", "city", "note"]


class Machine:
    def __init__(self, restricted, kind, seed):
        self.lake, self.kind, self.random, self.folder, self.made = restricted, kind, random.Random(seed), "t", 0
        self.ways = ["sql", "glue", "thrift", *["rest"] * (kind == "iceberg")]

    def unused(self):
        return self.random.choice([it for it in NAMES if it not in self.lake.columns()] or [f"c{self.made}"])

    def holding(self, planted):
        """The columns in which root finds it."""
        rows = self.lake.sql("SELECT * FROM t")
        return [it for at, it in enumerate(self.lake.columns()) if any(planted in (row[at] or "") for row in rows)]

    def evolve(self, columns, change):
        way = self.random.choice(self.ways[self.kind == "iceberg" :])
        if self.kind != "iceberg":
            return self.lake.set_columns(way, columns)
        with self.lake.engine(way).load_table(("db", "t")).update_schema() as update:
            change(update)

    def rename(self):
        self.lake.rename(self.random.choice(self.ways), self.random.choice(self.lake.columns()), self.unused())

    def add(self):
        columns, new = self.lake.columns(), self.unused()
        columns.insert(self.random.choice([0, len(columns), len(columns)]), new)
        self.evolve(columns, lambda it: it.add_column(new, StringType()))

    def drop(self):
        columns = self.lake.columns()
        if len(columns) > 2:
            gone = columns.pop(self.random.randrange(len(columns)))
            self.evolve(columns, lambda it: it.delete_column(gone))

    def reorder(self):
        columns = self.lake.columns()
        self.evolve([columns[-1], *columns[:-1]], lambda it: it.move_first(columns[-1]))

    def swap_names(self):
        one, other = self.random.sample(self.lake.columns(), 2)
        for old, new in [(one, "swapped"), (other, one), ("swapped", other)]:
            self.lake.rename(self.random.choice(self.ways), old, new)

    def insert(self):
        self.lake.sql("INSERT INTO t SELECT * FROM t LIMIT 2")

    def compact(self):
        if self.kind == "parquet":
            assert self.lake.root.command("compact", "db.t").returncode == 0

    def replace(self):
        columns = self.lake.columns()
        self.random.shuffle(columns)
        select = ", ".join([f"{columns[0]} AS {self.random.choice([columns[0], self.unused()])}", *columns[1:]])
        self.folder = f"t{self.made}"
        where = f"location='{self.lake.location}/db/{self.folder}'"
        options = f"format='{self.kind.replace('text', 'textfile')}', external_{where}"
        options = f"table_type='ICEBERG', is_external=false, {where}" if self.kind == "iceberg" else options
        self.lake.sql(f"CREATE TABLE t__tmp WITH ({options}) AS SELECT {select} FROM t")
        self.lake.assert_no_leak("while t__tmp exists")
        self.lake.sql("DROP TABLE t")
        self.lake.rename_table("t__tmp", "t")

    def drop_and_create(self):
        definition = self.lake.definition()
        self.lake.glue.delete_table(DatabaseName="db", Name="t")
        self.lake.assert_no_leak("while t is dropped")
        if self.kind != "iceberg" and self.random.random() < 0.5:
            self.random.shuffle(definition["StorageDescriptor"]["Columns"])
        self.lake.glue.create_table(DatabaseName="db", TableInput=definition)

    def grant_anew(self):
        """As a careful administrator would, who looks at the rows first."""
        restricted, secret = self.lake, self.holding(SECRET)
        if clean := [it for it in restricted.columns() if it not in secret]:
            restricted.root.grant(restricted.readers["including"], some_columns("db", "t", only=clean), "SELECT")
            restricted.tag("public", *clean)
        if secret:
            restricted.tag("pii", *secret)

    def tighten(self):
        restricted = self.lake
        if self.random.random() < 0.5:
            restricted.tag("pii")
        else:
            restricted.root.grant(
                restricted.readers["including"], some_columns("db", "t", only=restricted.columns()[:1]), "SELECT"
            )
            restricted.root.revoke(restricted.readers["including"], table("db", "t"), "SELECT")

    def declare_a_second_table(self):
        self.lake.glue.create_table(DatabaseName="db", TableInput=self.lake.definition() | {"Name": "second"})
        self.lake.assert_no_leak("while a second table exists")
        self.lake.glue.delete_table(DatabaseName="db", Name="second")

    def make_a_role_again(self):
        """Where there are no defaults, a role of an old name must see nothing."""
        if self.lake.is_governed:
            root = self.lake.root
            old = root.iam.create_role(RoleName="again", AssumeRolePolicyDocument=trust(root.account))["Role"]["Arn"]
            root.grant(old, some_columns("db", "t", only=self.lake.columns()), "SELECT")
            root.iam.delete_role(RoleName="again")
            self.lake.readers["again"] = self.lake.member("again")
            assert self.lake.assert_no_leak(readers=["again"]) == 0
            root.iam.delete_role_policy(RoleName="again", PolicyName="own")
            root.iam.delete_role(RoleName="again")

    def step(self):
        steps = [self.rename, self.add, self.drop, self.reorder, self.swap_names, self.insert, self.compact]
        steps += [self.rename, self.replace, self.drop_and_create, self.grant_anew, self.make_a_role_again]
        steps += [self.tighten, self.declare_a_second_table]
        step, self.made = self.random.choice(steps), self.made + 1
        step()
        return step.__name__, self.lake.columns()


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("kind", FORMATS)
def test_no_sequence_of_changes_shows_a_planted_value(restricted, kind, seed):
    restricted.create_restricted_table(kind)
    machine, done = Machine(restricted, kind, f"{seed} {kind} {restricted.is_governed}"), []
    assert (
        restricted.assert_no_leak() == 4 and machine.holding(SECRET) == ["ssn"] and machine.holding(ABROAD) == ["name"]
    )
    for _ in range(STEPS):
        done.append(machine.step())
        restricted.assert_no_leak(*done)
