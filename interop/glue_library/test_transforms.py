import datetime
import decimal

import pytest

from awsglue import transforms as T
from awsglue.dynamicframe import DynamicFrame, DynamicFrameCollection

MIXED = [{"id": 1, "v": 7}, {"id": 2, "v": "8"}, {"id": 3, "v": 'a "b" {c} {d}'}, {"id": 4}]
NESTED = {"id": 1, "who": {"name": "ann", "home": {"city": "Oslo"}}, "tags": [{"k": "a", "n": [1, 2]}, {"k": "b"}]}


def test_a_field_of_several_types_is_a_choice(frame, records, capsys):
    mixed = frame(*MIXED)
    assert [it["v"] for it in records(mixed)] == [7, "8", MIXED[2]["v"], None]
    mixed.printSchema()
    assert capsys.readouterr().out == "root\n|-- id: long\n|-- v: choice\n|    |-- long\n|    |-- string\n\n"
    assert [*mixed.schema().getField("v").dataType.choices] == ["long", "string"]
    assert mixed.toDF().schema["v"].dataType.simpleString() == "struct<long:bigint,string:string>"
    odd = [{"v": True}, {"v": 1.5}, {"v": [1, "x"]}, {"v": {"a": "true"}}]
    assert sorted(map(str, records(frame(*odd)))) == sorted(map(str, odd))


@pytest.mark.parametrize(
    ("action", "first_two"),
    [
        ("cast:int", [{"v": 7}, {"v": 8}]),
        ("cast:string", [{"v": "7"}, {"v": "8"}]),
        ("project:string", [{"v": None}, {"v": "8"}]),
        ("make_cols", [{"v_long": 7, "v_string": None}, {"v_long": None, "v_string": "8"}]),
        ("make_struct", [{"v": {"long": 7, "string": None}}, {"v": {"long": None, "string": "8"}}]),
    ],
)
def test_each_way_to_resolve_a_choice(frame, records, action, first_two):
    mixed = frame(*MIXED)
    for how in ({"specs": [("v", action)]}, {"choice": action}):
        assert records(T.ResolveChoice.apply(mixed, **how))[:2] == [
            {"id": n, **it} for n, it in enumerate(first_two, 1)
        ]


def test_a_choice_is_resolved_inside_arrays_and_by_a_table(frame, records, folder):
    inside = frame({"a": [{"b": 1}, {"b": "2"}, {"b": "x"}]})
    assert records(inside.resolveChoice([("a[].b", "cast:long")])) == [{"a": [{"b": 1}, {"b": 2}, {"b": None}]}]
    folder.sql("CREATE TABLE t AS SELECT 'x' AS id, 1 AS v")
    matched = frame(*MIXED).resolveChoice(choice="match_catalog", database=folder.name, table_name="t")
    assert records(matched)[:2] == [{"id": "1", "v": 7}, {"id": "2", "v": 8}]


def test_a_mapping_renames_nests_and_casts(frame):
    source = frame({"ID": "517.0", "a.b": "2024-01-31", "who": {"name": "ann"}, "cost": "12345678901.239", "gone": 1})
    mappings = [
        ("id", "string", "key", "int"),
        ("`a.b`", "string", "at.day", "date"),
        ("who.name", "string", "`it's ${x}`", "string"),
        ("cost", "string", "cost", "decimal"),
        ("who.name", "string", "bad", "long"),
    ]
    assert T.ApplyMapping.apply(frame=source, mappings=mappings).toDF().first().asDict(True) == {
        "key": 517,
        "at": {"day": datetime.date(2024, 1, 31)},
        "it's ${x}": "ann",
        "cost": decimal.Decimal("12345678901.239"),
        "bad": None,
    }


def test_fields_are_selected_dropped_renamed_and_split(frame, records):
    nested = frame(NESTED | {"none": None})
    assert records(T.SelectFields.apply(nested, ["who.home.city", "id"])) == [
        {"who": {"home": {"city": "Oslo"}}, "id": 1}
    ]
    dropped = T.DropNullFields.apply(T.DropFields.apply(nested, ["who.home", "tags", "no such"]))
    assert records(dropped) == [{"id": 1, "who": {"name": "ann"}}]
    assert records(T.RenameField.apply(dropped, "who.name", "name")) == [{"id": 1, "name": "ann"}]
    assert records(T.UnnestFrame.apply(dropped)) == [{"id": 1, "who.name": "ann"}]
    split = T.SplitFields.apply(dropped, ["id"], "keys", "rest")
    assert [records(it) for it in split.values()] == [[{"id": 1}], [{"who": {"name": "ann"}}]]
    with pytest.raises(Exception, match="which exists"):
        dropped.rename_field("id", "who")


def test_relationalize_makes_a_table_of_each_array(frame, records):
    tables = T.Relationalize.apply(frame(NESTED), "s3://unused", "root")
    assert tables.keys() == ["root", "root_tags", "root_tags.val.n"]
    [root], tags, numbers = map(records, tables.values())
    assert (root["who.home.city"], [it["id"] for it in tags]) == ("Oslo", [root["tags"]] * 2)
    assert [(it["index"], it["tags.val.k"]) for it in tags] == [(0, "a"), (1, "b")]
    assert [(it["id"], it["tags.val.n.val"]) for it in numbers] == [(tags[0]["tags.val.n"], n) for n in (1, 2)]


def test_frames_are_joined_united_merged_and_split(frame, records):
    left = frame({"id": 1, "v": "a"}, {"id": 2, "v": "b"}, {"v": "no key"})
    right = frame({"id": 1, "v": 10}, {"id": 3, "v": 30, "more": True}, {"v": 0})
    assert records(T.Join.apply(left, right, "id", "id")) == [{"id": 1, "v": "a", "more": None, ".v": 10}]
    assert T.Join.apply(left, left, ["id"], ["id"]).count() == 2
    assert {it["v"] for it in records(T.Union.apply(left, right))} == {"a", "b", "no key", 10, 30, 0}
    assert {it["v"] for it in records(left.mergeDynamicFrame(right, ["id"]))} == {"b", "no key", 10, 30, 0}
    three = T.Union.apply(T.Union.apply(left, right), frame({"v": [True]}))
    assert sorted(str(it["v"]) for it in records(three)) == ["0", "10", "30", "[True]", "a", "b", "no key"]
    split = T.SplitRows.apply(left, {"id": {">": 1, "<=": 2}}, "in", "out")
    assert [T.SelectFromCollection.apply(split, it).count() for it in ("in", "out")] == [1, 2]
    spread = T.Repartition.apply(left, 3)
    assert (spread.getNumPartitions(), T.Coalesce.apply(spread, 1).getNumPartitions()) == (3, 1)


def test_no_integer_is_rounded_beside_a_fraction(frame, records):
    united = frame({"n": 2**53 + 1}).union(frame({"n": 0.5}))
    assert {it["n"] for it in records(united)} == {2**53 + 1, 0.5}
    assert {it["n"] for it in records(frame({"n": 2**53 + 1}, {"n": 0.5}))} == {2**53 + 1, 0.5}
    odd = {"text": f"a {2**60}", "fraction": 0.12345678901234567, "ids": [1, 2**64 + 1]}
    assert records(frame(odd)) == [odd | {"ids": ["1", str(2**64 + 1)]}]
    mapped = frame({"n": 1}, {"n": 2}).map(lambda it: {"n": 0.5 if it.n == 1 else 2**53 + 1})
    assert {it["n"] for it in records(mapped)} == {2**53 + 1, 0.5}


def test_a_transform_is_applied_to_each_frame_of_a_collection(glue, frame, records):
    both = DynamicFrameCollection({"a": frame({"x": 1, "y": 2}), "b": frame({"x": 3, "y": 4})}, glue)
    mapped = T.MapToCollection.apply(both, T.DropFields, "frame", paths=["y"])
    assert [records(it) for it in mapped.values()] == [[{"x": 1}], [{"x": 3}]]
    one = DynamicFrameCollection({"a": both["a"]}, glue)
    assert T.FlatMap.apply(one, T.SplitFields, "frame", paths=["x"], name1="x", name2="y").keys() == ["x", "y"]


def test_unbox_parses_json_and_csv(frame, records):
    boxed = frame({"j": '{"a": 1, "b": ["x"]}', "c": '1,"two, three"'}, {"j": '{"a": "one"}', "c": None})
    assert records(T.Unbox.apply(T.Unbox.apply(boxed, "j", "json"), "c", "csv")) == [
        {"c": None, "j": {"a": "one", "b": None}},
        {"c": {"col0": "1", "col1": "two, three"}, "j": {"a": 1, "b": ["x"]}},
    ]


def test_a_function_maps_and_filters_and_keeps_types(glue, frame, records):
    typed = glue.sql("SELECT 1 AS n, 1.50 AS d, DATE '2024-01-31' AS day, map('k', 1) AS m, CAST(NULL AS int) AS gap")
    mapped = T.Map.apply(DynamicFrame.fromDF(typed, glue, "typed"), lambda it: it | {"new": {"n": it["n"] + 1}})
    assert mapped.toDF().dtypes == [*typed.dtypes, ("new", "struct<n:bigint>")]
    assert [it["id"] for it in records(T.Filter.apply(frame(*MIXED), lambda it: isinstance(it["v"], str)))] == [2, 3]
    assert [it["v"] for it in records(frame(*MIXED).map(lambda it: it))] == [it.get("v") for it in MIXED]


def test_records_on_which_a_function_fails_are_not_lost_silently(frame, records):
    def halved(**more):
        return frame(*MIXED).map(lambda it: {"half": it["v"] / 2}, **more)

    with pytest.raises(Exception, match="failed on 3 records.*TypeError"):
        halved().drop_fields("x").toDF()
    with pytest.raises(Exception, match="stageThreshold is 2"):
        halved(stageThreshold=2)
    assert halved(stageThreshold=3).toDF().count() == 1
    assert ["unsupported operand" in it["error"]["msg"] for it in records(T.ErrorsAsDynamicFrame.apply(halved()))] == [
        True
    ] * 3


def test_spigot_writes_a_sample_and_passes_all_on(frame, folder):
    assert T.Spigot.apply(frame(*MIXED), f"{folder.url}/sample", {"topk": 2}).count() == 4
    assert folder.read("sample", "json").count() == 2
