"""Seeded random queries, held to the answers of a real Trino. LAKEBINDER_QUERIES says how many it must answer."""

import collections
import itertools
import os

import pytest

from random_queries.comparison import create_tables, duckdb_answers, in_order, lakebinder_answer
from random_queries.queries import query
from random_queries.trino_answers import Trino

WANTED = int(os.environ.get("LAKEBINDER_QUERIES", "20000"))
SEEDS_IN_ROUND = 100
# The right rows where Trino is wrong and DuckDB fails. This one filters by `NULL <> ANY (...)`, which is never true.
WORKED_OUT = {12924: []}


def is_trinos_fault(seed, answer):
    """Trino 434 has wrong results of its own, as for `NULL = ALL (VALUES 1, 2)` and `count(DISTINCT 1)`."""
    [third] = duckdb_answers([asked := query(seed)])
    right = WORKED_OUT.get(seed, third)
    return right is not None and answer == in_order(asked, right)


@pytest.mark.parametrize("new_store", ["sqlite"], indirect=True)
def test_trino_gives_the_same_rows(sql, tmp_path_factory):
    create_tables(sql, sql.folder)
    answered, rounds = [], itertools.count(0, SEEDS_IN_ROUND)
    with Trino(tmp_path_factory.mktemp("trino")) as trino:
        while len(answered) < WANTED:
            seeds = range(first := next(rounds), first + SEEDS_IN_ROUND)
            answers = trino.answers([query(seed) for seed in seeds])
            answered += [(seed, rows) for seed, rows in zip(seeds, answers, strict=True) if rows is not None]

    outcomes = collections.defaultdict(list)
    for seed, rows in answered[:WANTED]:
        asked = query(seed)
        answer = lakebinder_answer(sql, asked)
        if answer == in_order(asked, rows):
            outcomes["the same"].append(seed)
        elif str(answer).startswith("NOT_SUPPORTED"):
            outcomes["refused"].append(seed)
        else:
            outcomes["Trino is wrong" if is_trinos_fault(seed, answer) else "wrong"].append(seed)
    print(f"{len(outcomes.pop('the same'))} of {WANTED} are the same. The seeds of the others: {dict(outcomes)}")
    assert [query(seed).text for seed in outcomes["wrong"]] == []
    assert len(outcomes["refused"]) + len(outcomes["Trino is wrong"]) <= WANTED / 200
