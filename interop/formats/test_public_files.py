"""Crawls each public test file alone in a folder, and compares with its published answer."""

import json
import os
import shutil
from pathlib import Path

import pytest

from crawling import Crawler, schema

FOLDER = Path(os.environ["LAKEBINDER_FORMATS"])
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
for answer in FOLDER.glob("csv/*.expected.json"):
    rows = json.loads(answer.read_text())
    EXPECTED[f"csv/{answer.name.replace('.expected.json', '.csv')}"] = {"rows": len(rows), "columns": list(rows[0])}


def test_every_file_has_an_answer():
    files = {str(path.relative_to(FOLDER)) for path in FOLDER.glob("*/*") if path.suffix[1:] == path.parent.name}
    assert files and files == set(EXPECTED)


@pytest.mark.parametrize("name", sorted(EXPECTED))
def test_a_file_gives_its_columns(crawling, tmp_path, name):
    (tmp_path / "t").mkdir()
    shutil.copy(FOLDER / name, tmp_path / "t")
    table = Crawler(crawling, tmp_path / "t").run()["t"]
    assert list(schema(table)) == [column.lower() for column in EXPECTED[name]["columns"]]
    assert table["Parameters"]["classification"] == name.split("/")[0]
    # An Avro header has no count.
    assert table["Parameters"].get("recordCount") == (None if "avro/" in name else str(EXPECTED[name]["rows"]))
