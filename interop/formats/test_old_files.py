"""ORC files from old writers, in `old-formats` beside the other public files, held to pyarrow's values."""

import datetime
import os
import shutil
from pathlib import Path

import pyarrow.orc
import pyarrow.parquet
import pytest

from support.athena import Sql
from support.crawlers import Crawler

FOLDER = Path(os.environ["LAKEBINDER_FORMATS"]).resolve().parent / "old-formats"


def plain(value):
    """Of a Parquet file that we wrote, or of the ORC file."""
    match value:
        case datetime.datetime():
            return (value.replace(tzinfo=None) + datetime.timedelta(microseconds=500)).isoformat(" ", "milliseconds")
        case dict():
            return [plain(it) for it in value.values()]
        case [(str(), _), *_]:
            return sorted((key, plain(it)) for key, it in value)
        case list():
            return [plain(it) for it in value]
    return value


@pytest.mark.parametrize("name", ["TestOrcFile.testDate2038.orc", "orc-file-11-format.orc", "orc_split_elim.orc"])
def test_an_old_file_gives_pyarrows_values(crawler_server, tmp_path, name):
    (tmp_path / "t").mkdir()
    shutil.copy(FOLDER / name, tmp_path / "t")
    crawler = Crawler(crawler_server, tmp_path / "t")
    crawler.run()
    Sql(crawler.root, database=crawler.name)(f"UNLOAD (SELECT * FROM t) TO '{tmp_path}/out' WITH (format = 'PARQUET')")
    found, expected = pyarrow.parquet.read_table(tmp_path / "out"), pyarrow.orc.read_table(FOLDER / name)
    assert found.num_rows == expected.num_rows > 0
    for column in expected.column_names:
        assert plain(found[column.lower()].to_pylist()) == plain(expected[column].to_pylist()), column


def test_a_decimal_without_a_scale_takes_that_of_its_column(sql):
    (sql.folder / "t").mkdir()
    shutil.copy(FOLDER / "orc-file-11-format.orc", sql.folder / "t")
    by_name = "TBLPROPERTIES ('orc.column.index.access' = 'false')"
    sql(f"CREATE EXTERNAL TABLE t (decimal1 decimal(20,8)) STORED AS ORC {by_name}")
    assert sql("SELECT min(decimal1) FROM t") == [["12345678.65474560"]]
