"""Crawls each public test file alone in a folder, queries it, and compares with its published answer."""

import datetime
import decimal
import json
import os
import shutil
from pathlib import Path

import fastavro
import pyarrow.orc
import pyarrow.parquet
import pytest

from support.athena import Sql, java_number
from support.crawlers import Crawler, schema

FOLDER = Path(os.environ["LAKEBINDER_FORMATS"])
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
for answer in FOLDER.glob("csv/*.expected.json"):
    rows = json.loads(answer.read_text())
    EXPECTED[f"csv/{answer.name.replace('.expected.json', '.csv')}"] = {"rows": len(rows), "columns": list(rows[0])}


def test_every_file_has_an_answer():
    files = {str(path.relative_to(FOLDER)) for path in FOLDER.glob("*/*") if path.suffix[1:] == path.parent.name}
    assert files and files == set(EXPECTED)


def published_rows(path):
    match path.suffix:
        case ".csv":
            return json.loads(path.with_suffix(".expected.json").read_text())
        case ".avro":
            with path.open("rb") as file:
                return list(fastavro.reader(file))
    return (pyarrow.orc if path.suffix == ".orc" else pyarrow.parquet).read_table(path).to_pylist()


def arguments(kind):
    """Of a nested type in Hive's spelling."""
    parts, depth = [""], 0
    for character in kind[kind.index("<") + 1 : -1]:
        depth += (character in "<(") - (character in ">)")
        parts[-1:] = [parts[-1], ""] if character == "," and depth == 0 else [parts[-1] + character]
    return parts


def shown(value, kind):
    """As Athena shows a value of that type."""
    if value is None:
        return "null"
    match kind.partition("<")[0]:
        case "array":
            return f"[{', '.join(shown(item, *arguments(kind)) for item in value)}]"
        case "map":
            of_key, of_value = arguments(kind)
            entries = sorted(dict(value).items(), key=lambda entry: entry[0])
            return f"{{{', '.join(f'{shown(k, of_key)}={shown(v, of_value)}' for k, v in entries)}}}"
        case "struct":
            members = zip((it.split(":", 1) for it in arguments(kind)), value.values(), strict=True)
            return f"{{{', '.join(f'{name.lower()}={shown(member, own)}' for (name, own), member in members)}}}"
        case "float" | "double":
            return java_number(float(value), "real" if kind == "float" else kind)
        case "binary":
            return value.hex(" ")
        case "timestamp":
            # fastavro leaves nanoseconds as a number.
            if isinstance(value, int):
                value = datetime.datetime(1970, 1, 1) + datetime.timedelta(microseconds=value // 1000)
            rounded = value.replace(tzinfo=None) + datetime.timedelta(microseconds=500)
            return rounded.strftime("%Y-%m-%d %H:%M:%S.%f")[:-3]
    return (
        f"{value:f}" if isinstance(value, decimal.Decimal) else str(value).lower() if kind == "boolean" else str(value)
    )


@pytest.mark.parametrize("name", sorted(EXPECTED))
def test_a_file_gives_its_columns_and_values(crawler_server, tmp_path, name):
    (tmp_path / "t").mkdir()
    shutil.copy(FOLDER / name, tmp_path / "t")
    crawler = Crawler(crawler_server, tmp_path / "t")
    table = crawler.run()["t"]
    assert list(schema(table)) == [column.lower() for column in EXPECTED[name]["columns"]]
    assert table["Parameters"]["classification"] == name.split("/")[0]
    # An Avro header has no count.
    assert table["Parameters"].get("recordCount") == (None if "avro/" in name else str(EXPECTED[name]["rows"]))

    kinds = schema(table).values()

    def cell(value, kind):
        # The answers for CSV are all text, and an empty number is NULL.
        return None if value is None or (value, kind) == ("", "bigint") else shown(value, kind)

    expected = [
        [cell(*pair) for pair in zip(row.values(), kinds, strict=True)] for row in published_rows(FOLDER / name)
    ]
    assert Sql(crawler.root, database=crawler.name)("SELECT * FROM t") == expected
