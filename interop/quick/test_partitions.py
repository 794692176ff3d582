"""Partitions, their indexes, and column statistics."""

import math
from datetime import UTC, datetime

import pytest

from support.errors import refused
from support.glue import columns, error_codes, make_table, table_input, values

NULL = "__HIVE_DEFAULT_PARTITION__"


def test_batches_fail_item_by_item(glue, db):
    table = make_table(glue, db, [["1"], ["2"]], k="int")
    reply = glue.batch_create_partition(
        **table, PartitionInputList=[{"Values": [value]} for value in ["1", "01", "3", "3"]]
    )
    assert [error["PartitionValues"] for error in reply["Errors"]] == [["1"], ["3"]]
    assert error_codes(reply) == ["AlreadyExistsException"] * 2
    with refused("InvalidInputException", "The number of partition keys do not match"):
        glue.batch_create_partition(**table, PartitionInputList=[{"Values": ["8"]}, {"Values": ["9", "9"]}])

    reply = glue.batch_get_partition(**table, PartitionsToGet=[{"Values": [value]} for value in ["01", "8", "2", "2"]])
    assert ([one["Values"] for one in reply["Partitions"]], reply["UnprocessedKeys"]) == ([["01"], ["2"]], [])

    moves = [("2", "20"), ("3", "1"), ("7", "7")]
    entries = [{"PartitionValueList": [old], "PartitionInput": {"Values": [new]}} for old, new in moves]
    assert error_codes(glue.batch_update_partition(**table, Entries=entries)) == [
        "AlreadyExistsException",
        "EntityNotFoundException",
    ]
    reply = glue.batch_delete_partition(**table, PartitionsToDelete=[{"Values": ["2"]}, {"Values": ["1"]}])
    assert error_codes(reply) == ["EntityNotFoundException"]
    glue.delete_partition(**table, PartitionValues=["3"])
    assert values(glue, table) == [["01"], ["20"]]
    with refused("EntityNotFoundException", "Cannot find partition."):
        glue.get_partition(**table, PartitionValues=["20", "extra"])
    with refused("InvalidInputException", "without partition keys"):
        glue.create_partition(**make_table(glue, db, name="flat"), PartitionInput={"Values": ["1"]})


def test_each_partition_keeps_its_own_schema_and_location(glue, db):
    table = make_table(glue, db, a="string", b="int")
    locations = ["s3://lake/t/a=x/b=0", "s3://lake/t/x/1/", "s3://lake/t/a=x/b=22/v2", "s3://lake/t2/a=x/b=3", "", None]
    for number, location in enumerate(locations):
        storage = {
            "Columns": columns(**{f"C{number % 2}": "int"}),
            **({} if location is None else {"Location": location}),
        }
        glue.create_partition(**table, PartitionInput={"Values": ["x", str(number)], "StorageDescriptor": storage})
    moved = {
        **table_input(a="string", b="int"),
        "StorageDescriptor": {"Columns": columns(new="date"), "Location": "s3://moved"},
    }
    glue.update_table(DatabaseName=db, TableInput=moved)

    stored = [one["StorageDescriptor"] for one in glue.get_partitions(**table)["Partitions"]]
    assert [one.get("Location") for one in stored] == locations
    assert [one["Columns"][0]["Name"] for one in stored] == ["c0", "c1"] * 3
    brief = [one["StorageDescriptor"] for one in glue.get_partitions(**table, ExcludeColumnSchema=True)["Partitions"]]
    assert brief == [{name: value for name, value in one.items() if name != "Columns"} for one in stored]


def test_filters_in_each_clients_spelling(glue, db):
    rows = [
        ["eu", "2", "2024-01-05"],
        ["eu", "10", "2024-02-01"],
        ["o'hare", "9", "2023-12-31"],
        ["us", NULL, "2024-01-05"],
    ]
    table = make_table(glue, db, rows, key="string", n="int", day="date")
    for expression, expected in {
        "((n >= 1 AND n < 5) OR (n = 9)) AND ((key in ('eu', 'us')))": [0],
        f"(n <> '{NULL}')": [0, 1, 2],
        f"(n = '{NULL}')": [3],
        "((key) NOT IN ('eu')) and (key='o\\'hare')": [2],
        "(5 < n and day >= 2024-01-01)": [1],
        "key like 'e.*'": [0, 1],
        "(key='eu' and n=10) or (key='us' and day='2024-01-05')": [1, 3],
        'key = "us"': [3],
        " OR ".join(f"n = {n}" for n in range(10, 19_000)): [1],
        "": [0, 1, 2, 3],
    }.items():
        assert sorted(values(glue, table, Expression=expression, MaxResults=1)) == sorted(rows[row] for row in expected)


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("id = 1", "position 1: 'id' is not a partition key"),
        ("k = 'one'", "position 5: 'one' is not an integer"),
        ("k = 1 garbage", "position 7"),
        pytest.param("(" * 5000 + "k = 1" + ")" * 5000, "nested more than 256", id="deep"),
        pytest.param("k = 1 or " * 30_000 + "k = 1", "the limit is 262144", id="long"),
    ],
)
def test_a_filter_that_is_not_understood_is_an_error(glue, db, expression, cause):
    with refused("InvalidInputException", cause):
        glue.get_partitions(**make_table(glue, db, [["1"]], k="int"), Expression=expression)


def test_a_filter_at_the_depth_limit_works(glue, db):
    nested = "".join(f"(k = {n} {'or' if n % 2 else 'or k > 0 and'} " for n in range(2, 258)) + "k = 1" + ")" * 256
    assert values(glue, make_table(glue, db, [["0"], ["1"]], k="int"), Expression=nested) == [["1"]]


def test_a_stored_value_of_the_wrong_type_fails_only_filters_on_its_key(glue, db):
    table = make_table(glue, db, [["a", "1"], ["b", "foo"]], s="string", n="int")
    with refused("InvalidStateException", "Partition [b, foo] cannot be filtered on 'n'"):
        glue.get_partitions(**table, Expression="n = 1")
    assert values(glue, table, Expression="s = 'b'") == [["b", "foo"]]


def test_segments_are_disjoint_and_complete_and_tokens_fit_one_request(glue, db):
    rows = [[str(n)] for n in range(300)]
    table = make_table(glue, db, rows, k="int")
    segments = [values(glue, table, Segment={"SegmentNumber": n, "TotalSegments": 5}, MaxResults=17) for n in range(5)]
    assert sorted(sum(segments, [])) == sorted(rows)
    assert min(map(len, segments)) > 30
    with refused("InvalidInputException", "SegmentNumber"):
        values(glue, table, Segment={"SegmentNumber": 5, "TotalSegments": 5})

    token = glue.get_partitions(**table, MaxResults=10)["NextToken"]
    for _ in range(2):
        assert glue.get_partitions(**table, MaxResults=1, NextToken=token)["Partitions"][0]["Values"] == ["10"]
    other = make_table(glue, db, name="other", k="int")
    for request in [
        {**table, "Expression": "k > 1"},
        other,
        {**table, "NextToken": "B" + token[1:]},
        {**table, "NextToken": "?"},
    ]:
        with refused("InvalidInputException", "Invalid token value: NextToken"):
            glue.get_partitions(**{"NextToken": token, **request})


def test_a_page_of_large_partitions_ends_early_and_loses_none(glue, db):
    table = make_table(glue, db, k="int")
    large = [{"Values": [str(n)], "Parameters": {"text": "x" * 500_000}} for n in range(20)]
    glue.batch_create_partition(**table, PartitionInputList=large)
    assert len(glue.get_partitions(**table)["Partitions"]) < 20
    assert values(glue, table) == [one["Values"] for one in large]


def test_a_batch_too_large_for_one_reply_is_refused(glue, db):
    table = make_table(glue, db, k="int")
    storage = {"Columns": columns(**{f"c{n}": "x" * 100_000 for n in range(2)})}
    wanted = [{"Values": [str(n)]} for n in range(700)]
    for start in range(0, 700, 100):
        batch = [{**one, "StorageDescriptor": storage} for one in wanted[start : start + 100]]
        glue.batch_create_partition(**table, PartitionInputList=batch)
    with refused("InvalidInputException", "over 128 MiB"):
        glue.batch_get_partition(**table, PartitionsToGet=wanted)


def test_indexes_follow_glues_rules(glue, db):
    keys = {"a": "string", "b": "int", "c": "date", "d": "double"}
    table = make_table(glue, db, [["x\x01", "foo", "2024-01-01", "1"]], **keys)

    def create(name, *keys):
        glue.create_partition_index(**table, PartitionIndex={"IndexName": name, "Keys": list(keys)})

    def indexes():
        return {one["IndexName"]: one for one in glue.get_partition_indexes(**table)["PartitionIndexDescriptorList"]}

    create("broken", "a", "b")
    assert indexes()["broken"]["IndexStatus"] == "FAILED"
    assert indexes()["broken"]["BackfillErrors"] == [
        {"Code": code, "Partitions": [{"Values": ["x\x01", "foo", "2024-01-01", "1"]}]}
        for code in ("INVALID_PARTITION_TYPE_DATA_ERROR", "UNSUPPORTED_PARTITION_CHARACTER_ERROR")
    ]
    glue.delete_partition(**table, PartitionValues=["x\x01", "foo", "2024-01-01", "1"])
    create("one", "B")
    assert indexes()["one"] == {"IndexName": "one", "Keys": columns(b="int"), "IndexStatus": "ACTIVE"}
    for code, arguments in [
        ("AlreadyExistsException", ("one", "a")),
        ("AlreadyExistsException", ("twin", "b")),
        ("InvalidInputException", ("column", "id")),
        ("InvalidInputException", ("double", "d")),
    ]:
        with refused(code):
            create(*arguments)
    create("two", "c", "b")
    create("three", "b", "c")
    with refused("ResourceNumberLimitExceededException", "Partition index limit exceeded. Maximum: 3"):
        create("four", "a")
    with refused("InvalidInputException", "is not an integer"):
        glue.create_partition(**table, PartitionInput={"Values": ["x", "foo", "2024-01-01", "1"]})
    for changed, rule in [
        ({"a": "string", "b": "int", "c": "date"}, "cannot be deleted"),
        ({"z": "string", "b": "int", "c": "date", "d": "double"}, "cannot be renamed"),
        ({**keys, "b": "bigint"}, "type or order"),
    ]:
        with refused("InvalidInputException", f"{rule} when indexes are enabled"):
            glue.update_table(DatabaseName=db, TableInput=table_input(**changed))
    glue.delete_partition_index(**table, IndexName="two")
    assert indexes().keys() == {"broken", "one", "three"}
    with refused("EntityNotFoundException"):
        glue.delete_partition_index(**table, IndexName="two")


def statistics(column, kind="LONG", **data):
    counts = {"NumberOfNulls": 1, "NumberOfDistinctValues": 2, **data}
    data = {"Type": kind, f"{kind.title()}ColumnStatisticsData": counts}
    return {
        "ColumnName": column,
        "ColumnType": "bigint",
        "AnalyzedTime": datetime(2024, 1, 1, tzinfo=UTC),
        "StatisticsData": data,
    }


def test_table_statistics(glue, db):
    table = make_table(glue, db)
    empty = {**statistics("bad"), "StatisticsData": {"Type": "LONG"}}
    reply = glue.update_column_statistics_for_table(
        **table, ColumnStatisticsList=[statistics("ID", MaximumValue=2**63 - 1), empty]
    )
    assert [(error["ColumnStatistics"], error["Error"]["ErrorCode"]) for error in reply["Errors"]] == [
        (empty, "InvalidInputException")
    ]

    reply = glue.get_column_statistics_for_table(**table, ColumnNames=["id", "bad"])
    assert reply["ColumnStatisticsList"] == [statistics("id", MinimumValue=0, MaximumValue=2**63 - 1)]
    assert [(error["ColumnName"], error["Error"]["ErrorCode"]) for error in reply["Errors"]] == [
        ("bad", "EntityNotFoundException")
    ]

    glue.update_column_statistics_for_table(
        **table, ColumnStatisticsList=[statistics("d", "DOUBLE", MaximumValue=math.inf)]
    )
    (stored,) = glue.get_column_statistics_for_table(**table, ColumnNames=["d"])["ColumnStatisticsList"]
    assert float(stored["StatisticsData"]["DoubleColumnStatisticsData"]["MaximumValue"]) == math.inf
    for _ in range(2):
        glue.delete_column_statistics_for_table(**table, ColumnName="d")
    glue.update_table(DatabaseName=db, TableInput={"Name": "t", "StorageDescriptor": {"Columns": columns(id="string")}})
    assert glue.get_column_statistics_for_table(**table, ColumnNames=["id", "d"])["ColumnStatisticsList"] == []


def test_partition_statistics_move_and_go_with_their_partition(glue, db):
    table = make_table(glue, db, [["1"]], k="int")

    def stored(value):
        return len(
            glue.get_column_statistics_for_partition(**table, PartitionValues=[value], ColumnNames=["a", "b"])[
                "ColumnStatisticsList"
            ]
        )

    glue.update_column_statistics_for_partition(
        **table, PartitionValues=["1"], ColumnStatisticsList=[statistics("a"), statistics("b")]
    )
    glue.delete_column_statistics_for_partition(**table, PartitionValues=["1"], ColumnName="b")
    glue.update_partition(**table, PartitionValueList=["1"], PartitionInput={"Values": ["2"]})
    assert stored("2") == 1
    with refused("EntityNotFoundException", "Partition [1] not found"):
        stored("1")
    glue.delete_partition(**table, PartitionValues=["2"])
    glue.create_partition(**table, PartitionInput={"Values": ["2"]})
    assert stored("2") == 0
