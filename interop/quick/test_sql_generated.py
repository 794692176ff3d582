"""Seeded random queries, held to DuckDB's answers. `against_trino/test_generated.py` runs many more."""

import pytest

from generating.comparing import create_tables, duckdb_answers, in_order, own_answer
from generating.queries import query


@pytest.mark.parametrize("new_store", ["sqlite"], indirect=True)
def test_duckdb_gives_the_same_rows(sql):
    create_tables(sql, sql.folder)
    queries, refused = [query(seed) for seed in range(500)], 0
    for seed, (asked, expected) in enumerate(zip(queries, duckdb_answers(queries), strict=True)):
        answer = own_answer(sql, asked)
        if asked.is_correlated and "NOT_SUPPORTED: A correlated subquery" in str(answer):
            refused += 1
        else:
            assert answer == in_order(asked, expected), f"seed {seed}: {asked.text}"
    assert refused <= 5
