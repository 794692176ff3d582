"""A text file that is large enough to be parsed on several threads reads as a small one does."""

import json

import pytest

from support.athena import fails
from support.files import write

pytestmark = pytest.mark.parametrize("new_store", ["sqlite"], indirect=True)

ROWS = 120_000
SUMMARY = "SELECT count(*), count(DISTINCT n), sum(n), sum(length(note) * (n % 7)) FROM t"


def note(n):
    """Its second line looks like the start of a row."""
    return f'a note, "quoted",\n{n},x' if n % 3 else "é" * (1 + n % 40)


EXPECTED = [[str(it) for it in (ROWS, ROWS, sum(range(ROWS)), sum(len(note(n)) * (n % 7) for n in range(ROWS)))]]
QUOTED = "".join(f'{n},"{note(n).replace(chr(34), 2 * chr(34))}"\r\n' for n in range(ROWS))
FILES = {
    "quoted.csv": f"n,note\r\n{QUOTED}",
    "titled.csv": f"Notes of the year\r\n\r\nn,note\r\n{QUOTED}\r\n\r\n",
    "lines.json": "".join(json.dumps({"n": n, "note": note(n)}, ensure_ascii=n % 2) + "\n" for n in range(ROWS)),
    # Objects also start lines inside the rows.
    "nested.json": "".join(
        json.dumps({"n": n, "note": note(n), "more": [{"a": 1}, {"a": 2}]}, indent=0) + "\n" for n in range(ROWS)
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_every_row_is_read_once(sql, name):
    write(sql.folder / "t" / name, FILES[name])
    sql.caller.command("crawl", str(sql.folder / "t"), "--database", sql.database)
    assert sql(SUMMARY) == EXPECTED
    assert len(sql("SELECT n FROM t LIMIT 3")) == 3


def test_header_and_footer_lines_are_skipped_once(sql):
    write(sql.folder / "t/f", "n,note\n" + "".join(f"{n},{'x' * 30}\n" for n in range(ROWS)) + "-1,total\n")
    skips = "'skip.header.line.count' = '1', 'skip.footer.line.count' = '1'"
    sql(
        f"""CREATE EXTERNAL TABLE t (n bigint, note string) ROW FORMAT DELIMITED FIELDS TERMINATED BY ','
        TBLPROPERTIES ({skips})"""
    )
    assert sql("SELECT count(*), count(n), sum(n) FROM t") == [EXPECTED[0][:3]]


def test_a_mistake_far_into_the_file_names_its_row(sql):
    lines = FILES["lines.json"].splitlines()
    lines[100_000] = '{"n": "many"}'
    write(sql.folder / "t/f", "\n".join(lines))
    sql("CREATE EXTERNAL TABLE t (n bigint, note string) ROW FORMAT SERDE 'org.openx.data.jsonserde.JsonSerDe'")
    with fails("HIVE_BAD_DATA", "100001"):
        sql(SUMMARY)
