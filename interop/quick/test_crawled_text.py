"""A crawled table has the rows that its crawl saw, and reads everyday variants as the clean file."""

import gzip
import json
import os
import time

import pytest

from harness.athena import QueryFailed
from support.athena import Sql, fails
from support.crawlers import Crawler, schema
from support.files import row, write

XLSX = b"PK\x03\x04" + bytes(range(256))
CLEAN = "shop,day,crates,price\nAshby,2024-01-31,1200,1234.5\nBrill,2024-02-01,7,3\nCole,2024-02-02,40,0.25\n"
ROWS = ["Ashby|2024-01-31|1200|1234.5", "Brill|2024-02-01|7|3.0", "Cole|2024-02-02|40|0.25"]
HEADER, _, BODY = CLEAN.partition("\n")
# Over a MiB of rows that show nothing.
FILLER = f"1,{'a' * 200}\n" * 6000


class Lake:
    """The folder `t`, and the database that `lakebinder crawl` makes of it."""

    def __init__(self, sql):
        self.sql, self.folder = sql, sql.folder / "t"

    def add(self, files):
        for name, content in files.items():
            write(self.folder / name, content)

    def add_later(self, files):
        self.add(files)
        for name in files:
            os.utime(self.folder / name, (time.time() + 5,) * 2)

    def crawl(self, files, *flags):
        """Returns the report, as text."""
        self.add(files)
        done = self.sql.caller.command("crawl", str(self.folder), "--database", self.sql.database, *flags)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def rows(self, columns="*"):
        return self.sql.lines(f"SELECT {columns} FROM t")


@pytest.fixture
def t(sql):
    return Lake(sql)


@pytest.mark.parametrize("content", ["n,m\n1,1\n", '{"n": 1}\n', row("n")], ids=["csv", "json", "parquet"])
def test_what_a_crawl_left_out_is_not_read(t, content):
    cut = b"PAR1\x15 cut short" if isinstance(content, dict) else gzip.compress(content.encode())[:-9]
    files = {"a": content, "a.bak": content, "attic/b": content, "book.xlsx": XLSX, "cut": cut}
    t.add(files)
    (t.folder / "link").symlink_to(t.folder / "nowhere")
    for _ in range(2):
        report = t.crawl({}, "--exclude", "attic/**", "--exclude", "**.bak")
        assert t.rows("n") == ["1"] and "book.xlsx" in report
    assert "t: unchanged" in report

    junk = {"other.xlsx": XLSX, "photo": b"\x89PNG\r\n" + bytes(99), "notes.txt": "Ask Ann\nabout these\n"}
    t.add_later({"attic/c": content, "c.bak": content, "page.html": "<html></html>", "new": content, **junk})
    assert t.rows("n") == ["1", "1"]
    t.add_later({"cut": content})
    assert t.rows("n") == ["1", "1", "1"]
    t.add_later({"cut": cut})
    with fails("HIVE_BAD_DATA", "/t/cut"):
        t.rows("n")


def test_exclusions_and_skipped_files_are_renewed_under_every_policy(sql):
    for name in ("k=1/a.csv", "k=1/b.old", "k=2/a.csv"):
        write(sql.folder / "t" / name, "n,m\n1,1\n")
    crawler = Crawler(sql.caller.server, sql.folder, on_change="LOG", on_delete="LOG")
    crawler.run()
    crawled = Sql(sql.caller, database=crawler.name)
    assert crawled.lines("SELECT k FROM t") == ["1", "1", "2"]
    write(sql.folder / "t/k=1/broken.csv", XLSX)
    for exclusions, expected in [(["t/k=2/**", "**.old"], ["1"]), ([], ["1", "1", "2"])]:
        target = {"Path": str(sql.folder), "Exclusions": exclusions}
        crawler.glue.update_crawler(Name=crawler.name, Targets={"S3Targets": [target]})
        crawler.run()
        assert crawled.lines("SELECT k FROM t") == expected


def test_a_partition_that_has_drifted_from_its_table_is_read(sql):
    write(sql.folder / "t/k=1/a.csv", "a,b,c\n1,2,3\n")
    crawler = Crawler(sql.caller.server, sql.folder, on_change="LOG", on_delete="LOG")
    crawler.run()
    write(sql.folder / "t/k=2/a.csv", "x,y,a\n4,5,6\n")
    crawler.run()
    assert Sql(sql.caller, database=crawler.name).lines("SELECT * FROM t") == ["1|2|3|1", "6|NULL|NULL|2"]


def test_another_tables_files_and_folders_stay_out(t):
    t.crawl({f"{n}.csv": "crate,pears\n1,2\n" for n in range(4)})
    report = t.crawl({"staff.csv": "crate,who,age,town\n9,Ann,3,Oslo\n", "inner/a.json": '{"crate": 8}'})
    assert "staff.csv" in report and t.rows() == ["1|2"] * 4
    t.add_later({"colours.csv": "name,code\nred,1\n", "inner/b.json": '{"crate": 8}'})
    assert t.rows() == ["1|2"] * 4
    for doubtful in ("3,4\n5,6\n", "crate;pears\n3;4\n"):
        t.add_later({"doubtful.csv": doubtful})
        with fails("HIVE_BAD_DATA", "doubtful.csv: it has no header"):
            t.rows()


def test_columns_go_by_each_files_header(t):
    files = {
        "a.csv": "crate,pears,cents\n1,10,100\n",
        "b.csv": "Pears, by crate\n\ncrate,cents,pears\n2,200,20\n",
        "c.csv": "Crate,pears,grade,cents\n3,30,A,300\n",
    }
    assert "Skipped" not in t.crawl(files)
    t.add_later({"d.csv": 'Week 4\ncents,unknown,crate\n400,"x,y",4\ncents,unknown,crate\n'})
    expected = ["1|10|100|NULL", "2|20|200|NULL", "3|30|300|A", "4|NULL|400|NULL"]
    assert t.rows("crate, pears, cents, grade") == expected


def test_a_header_that_only_other_files_show(t):
    assert "Skipped" not in t.crawl({"a.csv": "Who,Where\nAnn,Oslo\n", "b.csv": "Who,Where\nBO,ROME\nCY,BERN\n"})
    assert t.rows() == ["Ann|Oslo", "BO|ROME", "CY|BERN"]


@pytest.mark.parametrize(
    ("name", "content", "columns", "last"),
    [
        ("a.csv", f"n,s\n{FILLER}7.25,z\n", {"n": "double", "s": "string"}, "7.25|z"),
        ("a.csv", f"n,s\n{FILLER}7,Renée\n".encode("cp1252"), {"n": "bigint", "s": "string"}, "7|Renée"),
        ("a.json", f'{{"s": "{"a" * 200}"}}\n' * 6000 + '{"s": "z", "n": 7}', {"s": "string", "n": "int"}, "7|z"),
    ],
    ids=["type", "encoding", "key"],
)
def test_the_end_of_a_file_counts(t, name, content, columns, last):
    t.crawl({name: content})
    assert schema(t.sql.table("t")) == columns and t.sql.table("t")["Parameters"]["recordCount"] == "6001"
    assert t.sql.lines("SELECT n, s FROM t WHERE n > 1") == [last]


def test_each_file_is_read_in_its_encoding(t):
    towns = {"cp1251": "Москва", "cp1252": "Besançon", "utf-8": "Łódź", "utf-16": "Zürich"}
    report = t.crawl({f"{name}.csv": f"id,town\n1,{town}\n".encode(name) for name, town in towns.items()})
    assert "read as windows-1251" in report and t.rows("town") == sorted(towns.values())


def test_an_encoding_can_be_named_and_utf8_still_reads(t):
    t.crawl({"a.csv": "id,town\n1,Plzeň\n".encode("cp1250")}, "--encoding", "windows-1250")
    t.add_later({"b.csv": "id,town\n2,Łódź\n"})
    assert t.rows("town") == ["Plzeň", "Łódź"]
    refused = t.sql.caller.command("crawl", str(t.folder), "--database", "d", "--encoding", "klingon")
    assert "klingon is not known" in refused.stderr


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [("a.csv", "id,s\n1,é\n2,b\n", b"\xe9,c\n"), ("a.json", '{"s":"é"}\n{"s":"b"}\n', b'{"s":"\xe9"}\n')],
)
def test_bytes_that_do_not_decode_are_an_error(t, name, good, bad):
    t.crawl({name: good})
    t.add_later({name: good.encode() + bad})
    for _ in range(2):
        with fails("HIVE_BAD_DATA", f"/t/{name}: at row 3, line"):
            t.rows("count(*)")
        assert "bytes that are not UTF-8" in t.crawl({})


VARIANTS = {
    "title": f"Fruit sales, north, by shop, 2024\n{CLEAN}",
    "groups": f"Where,,Values,\n{CLEAN}",
    "units": f"{HEADER}\n,,pcs,$\n{BODY}",
    "total": f"{CLEAN}Total,,1247,1237.75\n",
    "fence": f"```csv\n{CLEAN}```\n",
    "commas": CLEAN.replace("1200,1234.5", '"1,200","1,234.50"') + 'Total,,"1,247","1,237.75"\n',
    "points": CLEAN.replace(",", ";").replace(".", ",").replace("1200;1234", "1.200;1.234"),
    "spaces": CLEAN.replace(",", "\t").replace(".", ",").replace("1200\t1234", "1\xa0200\t1\xa0234"),
    "day first": CLEAN.replace("2024-01-31", "31/01/2024").replace("2024-02-01", "01/02/2024"),
    "month first": CLEAN.replace("2024-01-31", "1/31/2024").replace("2024-02-01", "2/1/2024"),
    "month names": CLEAN.replace("2024-01-31", "31 Jan 2024").replace("2024-02-01", '"Feb 1, 2024"'),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_reads_as_the_clean_file_also_when_it_comes_later(t, variant):
    t.crawl({"a.csv": VARIANTS[variant]})
    table = t.sql.table("t")
    assert schema(table) == {"shop": "string", "day": "string", "crates": "bigint", "price": "double"}
    assert t.rows() == ROWS and table["Parameters"]["recordCount"] == "3"
    t.add_later({"b.csv": VARIANTS[variant]})
    assert t.rows() == sorted(ROWS * 2)


@pytest.mark.parametrize(
    ("content", "columns", "rows"),
    [
        ("county,2019\nAshby,-6.5\n", ["county", "2019"], ["Ashby|-6.5"]),
        (",Q1,Q2\nid,response,response\n1,4,5\n", ["id", "q1_response", "q2_response"], ["1|4|5"]),
        ("part,n\n31E27,1\n88410,2\n", ["part", "n"], ["31E27|1", "88410|2"]),
        ('{"a": NaN, "b": NaN}\n{"a": -Infinity, "b": "x"}\n', ["a", "b"], ["-Infinity|x", "NULL|NULL"]),
        ('```json\n[{"a": [1,],}, // one\n{"a": []},]\n```\n', ["a"], ["[1]", "[]"]),
        ('{"a": [{"on": "31.01.2024"}]}', ["a"], ["[{on=2024-01-31}]"]),
    ],
    ids=["year", "two rows", "parts", "nan", "fence", "nested dates"],
)
def test_headers_codes_and_json(t, content, columns, rows):
    t.crawl({"a": content})
    assert list(schema(t.sql.table("t"))) == columns and t.rows() == rows


def test_what_is_ambiguous_is_reported_until_it_is_settled(t):
    report = t.crawl({"a.csv": "day;n\n01/02/2024;1.234\n"})
    assert "name the date order" in report and "name the decimal separator" in report
    assert t.rows() == ["01/02/2024|1.234"]
    t.crawl({}, "--date-order", "MDY", "--decimal-separator", ",")
    assert t.rows() == ["2024-01-02|1234"]
    t.add_later({"b.csv": "day;n\n31/01/2024;1\n"})
    with fails("HIVE_BAD_DATA", "'31/01/2024' is no date in the column's order"):
        t.rows()
    t.crawl({}, "--keep-dates")
    assert t.rows("day") == ["01/02/2024", "31/01/2024"]


def test_a_glue_crawler_converts_dates_only_when_it_is_set_to(sql):
    write(sql.folder / "t/k=1/a.csv", "day,n\n01/02/2024,1\n")
    write(sql.folder / "t/k=2/a.csv", "day,n\n13/02/2024,1\n")
    crawler = Crawler(sql.caller.server, sql.folder)
    crawler.run()
    crawled = Sql(sql.caller, database=crawler.name)
    assert crawled.lines("SELECT day FROM t") == ["01/02/2024", "13/02/2024"]
    assert "day has dates spelt as dd/MM/yyyy" in str(crawler.report()["Tables"][0]["Warnings"])
    crawler.glue.update_crawler(Name=crawler.name, Configuration=json.dumps({"TextFiles": {"ConvertDates": True}}))
    crawler.run()
    assert crawled.lines("SELECT day FROM t") == ["2024-02-01", "2024-02-13"]


def test_inserted_rows_are_all_data(t):
    t.crawl({"a.csv": "Title\nshop,n\nAshby,1\n"}, "--exclude", "**.gz")
    t.sql("INSERT INTO t VALUES ('<b>Brill', 2), ('Cole', 3), ('Total', 5)")
    assert t.rows() == ["<b>Brill|2", "Ashby|1", "Cole|3", "Total|5"]


def test_a_table_that_does_not_say_how_it_finds_columns_reads_as_it_was_described(sql):
    write(sql.folder / "t/a.csv", ",Q1,Q2\nid,response,response\n,kg,kg\nx,4,5\nTotal,4,5\n")
    sql("""CREATE EXTERNAL TABLE t (id string, response string, response_2 string) ROW FORMAT DELIMITED
        FIELDS TERMINATED BY ',' TBLPROPERTIES ('UPDATED_BY_CRAWLER' = 'old', 'skip.header.line.count' = '2')""")
    write(sql.folder / "t/book.xlsx", XLSX)
    assert sql.lines("SELECT * FROM t") == ["Total|4|5", "x|4|5", "|kg|kg"]


def test_a_later_row_with_more_cells_than_its_header_is_an_error_until_a_crawl_reports_it(t):
    t.crawl({"a.csv": "id,v\n1,2\n3,4\n"})
    t.add({"b.csv": "id,v\n5,6\n7,8,\n9,1,5\n"})
    with pytest.raises(QueryFailed, match=r"b\.csv.*row 3, there are more cells"):
        t.rows()
    assert "more than 2 cells" in t.crawl({}) and len(t.rows()) == 5


def test_a_later_file_has_its_own_encoding(t):
    t.crawl({"a.csv": "id,city\n1,Besançon et Orléans\n".encode("cp1252")})
    t.add({"b.csv": "id,city\n2,Москва и область\n".encode("cp1251")})
    assert t.rows("city") == ["Besançon et Orléans", "Москва и область"]


def test_inserted_rows_are_data_whatever_they_look_like(t):
    t.crawl({"a.csv": 'name,city\n"ann", Oslo\nbob,Rome\n'})
    t.sql("INSERT INTO t VALUES ('name', 'city'), ('', ''), ('  x ', 'y')")
    for _ in range(2):
        assert t.rows() == ["  x |y", "ann|Oslo", "bob|Rome", "name|city", "|"]
        t.crawl({})


def test_rows_inserted_after_a_rename_stay_with_the_others(t):
    t.crawl({"a.csv": "id,name,amt\n1,ann,10\n2,bob,20\n"})
    t.sql("ALTER TABLE t CHANGE COLUMN amt amount bigint")
    t.sql("INSERT INTO t VALUES (3, 'cy', 30)")
    for _ in range(2):
        assert t.rows() == ["1|ann|10", "2|bob|20", "3|cy|30"]
        t.crawl({})


def test_a_later_file_does_not_take_the_place_of_the_first(t):
    t.crawl({"a.csv": "id;v\n1;1,5\n2;2,5\n"})
    t.add_later({"b.csv": "id;v\n3;1.500\n4;2.25\n"})
    assert "b.csv" in t.crawl({}) and t.rows() == ["1|1.5", "2|2.5"]


def test_a_first_row_of_the_same_word_is_no_header(t):
    t.crawl({"a.csv": "sample,lead,zinc\nblank,ND,ND\ns1,1.5,2.5\ns2,1.25,2\ns3,4,0.5\n"})
    assert t.rows("sample") == ["blank", "s1", "s2", "s3"]


def test_a_rename_that_left_no_record_is_an_error_and_not_null(t):
    t.crawl({"a.csv": "id,amt\n1,10\n2,20\n"})
    os.utime(t.folder / "a.csv", (time.time() - 60,) * 2)
    found, glue = t.sql.table("t"), t.sql.caller.glue
    definition = {key: found[key] for key in ("Name", "StorageDescriptor", "Parameters")}
    definition["StorageDescriptor"]["Columns"][1]["Name"] = "amount"
    for holder in (definition, definition["StorageDescriptor"]):
        holder.get("Parameters", {}).pop("lakebinder.csv.columnsBy", None)
    glue.delete_table(DatabaseName=t.sql.database, Name="t")
    glue.create_table(DatabaseName=t.sql.database, TableInput=definition)
    with pytest.raises(QueryFailed, match="its header has amt where the table has amount"):
        t.rows()
    for old, new in [("amount", "amt"), ("amt", "amount")]:
        t.sql(f"ALTER TABLE t CHANGE COLUMN {old} {new} bigint")
    assert t.rows("amount") == ["10", "20"]
