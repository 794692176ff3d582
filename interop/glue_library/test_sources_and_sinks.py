import gzip
import os

import pytest

from awsglue.dynamicframe import DynamicFrame

ROWS = [{"id": "1", "text": 'a, "b"\nc'}, {"id": "2", "text": " é "}]


def sink(folder, name, kind="glueparquet", **options):
    options = {"path": f"{folder.url}/{name}", "enableUpdateCatalog": True, **options}
    made = folder.glue.getSink(connection_type="s3", **options)
    made.setFormat(kind)
    made.setCatalogInfo(catalogDatabase=folder.name, catalogTableName=name)
    return made


@pytest.mark.parametrize("kind", ["csv", "json", "glueparquet", "orc"])
def test_each_format_reads_back_as_files_as_a_table_and_in_sql(frame, folder, records, kind):
    folder.glue.write_dynamic_frame.from_options(frame(*ROWS), "s3", {"path": f"{folder.url}/files"}, kind)
    assert records(folder.read("files", kind, **{"withHeader": True} if kind == "csv" else {})) == ROWS
    for day in ("a/b=c d", "%41"):
        sink(folder, "t", kind, partitionKeys=["day"]).writeFrame(frame(*(it | {"day": day} for it in ROWS)))
    expected = [it | {"day": day} for it in ROWS for day in ("%41", "a/b=c d")]
    assert records(folder.table("t")) == expected
    assert records(folder.table("t", push_down_predicate="day = '%41'")) == expected[::2]
    assert folder.sql("SELECT * FROM t") == ["|".join(it.values()) for it in expected]
    assert sorted(map(tuple, folder.glue.sql(f"SELECT * FROM {folder.name}.t").collect())) == [
        tuple(it.values()) for it in expected
    ]


def test_files_read_as_people_save_them(folder, records):
    folder.put("csv/a.csv", "\ufeffid,name\r\n1,ann\r\n\r\n".encode())
    folder.put("csv/b[1].csv.gz", gzip.compress(b"name,id,age\nbo,2,9\n"))
    folder.put("csv/_SUCCESS", b"x")
    folder.put("csv/old/c.csv", b"id,name\n3,cy\n")
    found = records(folder.read("csv", "csv", {"recurse": True, "exclusions": '["**/old/*"]'}, withHeader=True))
    assert found == [{"id": "1", "name": "ann", "age": None}, {"id": "2", "name": "bo", "age": "9"}]
    for name, (content, why) in {
        "semicolons": (b"id;name\n1;ann\n", "option separator"),
        "title": (b"Report\nid,name\n1,ann\n", "more than 1 cells"),
        "gap": (b"a,b\n3,4,,lost\n", "more than 2 cells"),
        "open quote": (b'id,size\n1,"12 inch\n2,b\n', "quote that is not closed"),
        "open quotes": (b'id,size\n1,"12 inch\n2,"b"\n', "(?i)unescaped quote"),
        "latin": ("id,name\n1,é\n".encode("latin-1"), "not UTF-8"),
    }.items():
        folder.put(name, content)
        with pytest.raises(Exception, match=why):
            folder.read(name, "csv", withHeader=True).count()
    folder.put("uneven", b'a,b\n"1,2,3"\n"",,,\n4,5" x\n')
    expected = [{"a": "", "b": None}, {"a": "1,2,3", "b": None}, {"a": "4", "b": '5" x'}]
    assert records(folder.read("uneven", "csv", withHeader=True)) == expected

    for number, text in enumerate(['{"n":1}{"n":2}', '[{"n":1},\n{"n":2}]', '\ufeff{\n"n":1}\n\n{"n":2}\n']):
        folder.put(f"json{number}", text.encode())
        assert records(folder.read(f"json{number}", "json")) == [{"n": 1}, {"n": 2}]
    folder.put("wrapped", b'{"rows": [{"n": 1}]}\n{"rows": [{"n": 2}]}')
    assert records(folder.read("wrapped", "json", jsonPath="$.rows[*]")) == [{"n": 1}, {"n": 2}]
    for content, why in {b'{"n": 1}\n{"n": \n': "bad is not valid JSON", b'{"n": 1, "N": 2}': "only in case"}.items():
        folder.put("bad", content)
        with pytest.raises(Exception, match=why):
            folder.read("bad", "json")


def test_compressed_files_and_files_of_other_types_read_as_one(glue, frame, folder, records):
    folder.put("stream/no ending", gzip.compress(b'{"n": 1}'))
    [found] = records(folder.read("stream", "json", {"compression": "gzip"}, attachFilename="file"))
    assert found == {"n": 1, "file": f"{folder.url}/stream/no ending"}
    frame(*ROWS).write("s3", {"path": f"{folder.url}/snappy", "compression": "snappy"}, "csv")
    assert records(folder.read("snappy", "csv", withHeader=True)) == ROWS
    for value in ("1", "2L", "'x'", "3"):
        glue.sql(f"SELECT {value} AS n").write.mode("append").parquet(f"{folder.url}/types")
    assert {it["n"] for it in records(folder.read("types", "parquet"))} == {1, 2, 3, "x"}


def test_a_table_gives_its_declared_columns_and_whole_values(glue, folder, records):
    exact = "SELECT 12345678901234.123456 AS d, TIMESTAMP '2024-01-31 03:04:05.123456' AS at, DATE '0001-01-01' AS day"
    for kind in ("json", "csv", "glueparquet"):
        sink(folder, kind, kind).writeFrame(DynamicFrame.fromDF(glue.sql(exact), glue))
        assert folder.table(kind).toDF().collect() == glue.sql(exact).collect()
    folder.sql("ALTER TABLE glueparquet ADD COLUMNS (later int)")
    assert folder.table("glueparquet").toDF().dtypes[-1] == ("later", "int")


def test_a_csv_table_keeps_nulls_apart_from_empty_texts_and_keeps_every_row(frame, folder, records):
    rows = [{"n": 1, "text": ""}, {"n": 2, "text": None}]
    sink(folder, "t", "csv").writeFrame(frame(*rows))
    folder.sql("INSERT INTO t VALUES (3, NULL)")
    assert records(folder.table("t")) == [*rows, {"n": 3, "text": None}]
    sink(folder, "one", "csv").writeFrame(frame({"n": 1}, {"n": None}))
    assert records(folder.table("one")) == [{"n": 1}, {"n": None}]
    sink(folder, "nested", "csv").writeFrame(frame({"n": 1, "who": {"a": 1}}))
    assert records(folder.table("nested")) == [{"n": 1, "who": '{"a":1}'}]


def test_sparks_sql_sees_the_rows_and_columns_that_a_sink_has_added(glue, frame, folder):
    name = f"{folder.name}.t"
    glue.sql("SELECT 1L AS Id, 'eu' AS zone").write.partitionBy("zone").saveAsTable(name)
    assert glue.table(name).count() == 1
    at = {"database": folder.name, "table_name": "t", "additional_options": {"enableUpdateCatalog": True}}
    for count, row in enumerate([{"id": 2, "zone": "eu"}, {"id": 3, "more": "m", "zone": "eu"}], 2):
        glue.write_dynamic_frame.from_catalog(frame(row), **at)
        assert glue.table(name).count() == count
    assert glue.table(name).where("id = 3").first().asDict() == {"Id": 3, "more": "m", "zone": "eu"}


def test_a_choice_is_written_whole(frame, folder, records):
    mixed = [{"v": "x}"}, {"v": 1}]
    for kind in ("json", "parquet"):
        frame(*mixed).write("s3", {"path": f"{folder.url}/{kind}"}, kind)
    assert records(folder.read("json", "json")) == mixed
    assert [it["v"] for it in records(folder.read("parquet", "parquet"))] == [
        {"long": 1, "string": None},
        {"long": None, "string": "x}"},
    ]
    with pytest.raises(Exception, match="v is a choice"):
        sink(folder, "t").writeFrame(frame(*mixed))


def test_a_write_adds_new_columns_or_fails_and_drops_nothing(frame, folder):
    def append(*rows, **options):
        at = {"database": folder.name, "table_name": "t"}
        folder.glue.write_dynamic_frame.from_catalog(frame(*rows), **at, additional_options=options)

    sink(folder, "t", partitionKeys=["day"]).writeFrame(frame({"n": 1, "who": {"a": "x"}, "day": 1}))
    before = folder.keys()
    for why, row in {
        "lacks the frame's more": {"n": 2, "more": "m", "day": 1},
        "lacks the frame's who": {"who": {"b": "y"}, "day": 1},
        "n .double. does not fit": {"n": 2.5, "day": 1},
        "partition key day": {"n": 2},
    }.items():
        with pytest.raises(Exception, match=why):
            append(row)
    assert folder.keys() == before
    append({"N": "2", "day": 2})
    append({"n": 3, "more": "m", "who": {"b": "y"}, "day": 1}, {"n": 4, "day": None}, enableUpdateCatalog=True)
    expected = ["1|x|NULL|NULL|1", "2|NULL|NULL|NULL|2", "3|NULL|y|m|1", "4|NULL|NULL|NULL|NULL"]
    assert folder.sql("SELECT n, who.a, who.b, more, day FROM t") == expected
    found = folder.table("t").toDF().selectExpr("n", "who.a", "who.b", "more", "day").collect()
    assert sorted("|".join(map(str, it)).replace("None", "NULL") for it in found) == expected


def test_the_data_decides_a_declared_columns_type(folder, records):
    folder.put("t/a", b"1,ann\nNA,bo\n,cy\n")
    folder.sql(f"""CREATE EXTERNAL TABLE t (n bigint, who string)
        ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' LOCATION '{folder.url}/t'""")
    assert {it["who"]: it["n"] for it in records(folder.table("t"))} == {"ann": 1, "bo": "NA", "cy": None}


def test_tables_of_the_engine_and_of_spark_read_both_ways(folder, records):
    values = "SELECT 1 AS n, DECIMAL '1.50' AS d, TIMESTAMP '2024-01-31 12:00:00.123' AS at, 'eu' AS zone"
    folder.sql(f"CREATE TABLE hive WITH (partitioned_by = ARRAY['zone']) AS {values}")
    folder.sql(f"CREATE TABLE ice WITH (table_type = 'ICEBERG') AS {values}")
    folder.sql("CREATE VIEW seen AS SELECT * FROM ice")
    spark, db = folder.glue.spark_session, folder.name
    for name in ("hive", "ice", "seen"):
        for found in (folder.table(name).toDF(), spark.table(f"{db}.{name}")):
            assert [*map(str, found.first())] == ["1", "1.50", "2024-01-31 12:00:00.123000", "eu"]
    with pytest.raises(Exception, match="(?i)view"):
        spark.sql(f"INSERT INTO {db}.ice SELECT * FROM {db}.hive")

    for _ in range(2):
        spark.table(f"{db}.ice").write.partitionBy("zone").mode("append").saveAsTable(f"{db}.saved")
        spark.sql(f"INSERT INTO {db}.hive SELECT * FROM {db}.seen")
    spark.sql(f"CREATE TABLE {db}.made USING parquet AS SELECT * FROM {db}.saved")
    for name, count in {"saved": 2, "hive": 3, "made": 2}.items():
        assert folder.sql(f"SELECT * FROM {name}") == ["1|1.50|2024-01-31 12:00:00.123|eu"] * count
        assert folder.table(name).count() == count


def test_purges_take_only_what_is_old_and_chosen(frame, folder):
    sink(folder, "t", partitionKeys=["day"]).writeFrame(frame({"n": 1, "day": 1}, {"n": 2, "day": 2}))
    folder.put("t2/kept", b"x")
    folder.glue.purge_table(folder.name, "t")
    assert folder.sql("SELECT n FROM t") == ["1", "2"]
    folder.glue.purge_table(folder.name, "t", {"retentionPeriod": 0, "partitionPredicate": "day < 2"})
    assert folder.sql('SELECT day FROM "t$partitions"') == folder.sql("SELECT n FROM t") == ["2"]
    folder.glue.purge_s3_path(f"{folder.url}/t", {"retentionPeriod": 0})
    assert folder.keys() == ["t2/kept"]


def test_a_database_is_written_and_read(glue, frame, folder, records):
    properties = {"JDBC_CONNECTION_URL": os.environ["JDBC_URL"], "USERNAME": "lake", "PASSWORD": "unused"}
    connection = {"Name": folder.name, "ConnectionType": "JDBC", "ConnectionProperties": properties}
    folder.catalog.create_connection(ConnectionInput=connection)
    glue.write_dynamic_frame.from_jdbc_conf(frame(*ROWS), folder.name, {"dbtable": folder.name})
    options = {"url": os.environ["JDBC_URL"], "user": "lake", "password": "unused", "dbtable": folder.name}
    assert records(glue.create_dynamic_frame.from_options("postgresql", options)) == ROWS


def test_what_is_lacking_is_named(glue, folder):
    empty = DynamicFrame.fromDF(glue.range(0), glue)
    for name, call in {
        "dynamodb": lambda: glue.create_dynamic_frame.from_options("dynamodb", {}),
        "noSuchOption": lambda: folder.read("x", "csv", noSuchOption=1),
        "avro": lambda: empty.write("s3", {"path": folder.url}, "avro"),
        "forEachBatch": lambda: glue.forEachBatch(),
    }.items():
        with pytest.raises(Exception, match=f"{name}.* not implemented"):
            call()
