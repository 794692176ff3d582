"""Partition specs with several time transforms of one column."""

import pytest
from pyiceberg.transforms import DayTransform, HourTransform

from support.iceberg import TABLES, set_properties

FIELDS = [{"id": 1, "name": "ts", "type": "timestamp", "required": False}]


def spec(*transforms):
    fields = [{"source-id": 1, "name": f"p{at}", "transform": it} for at, it in enumerate(transforms)]
    return {"schema": {"type": "struct", "fields": FIELDS}, "partition-spec": {"spec-id": 0, "fields": fields}}


def transforms(lakehouse):
    metadata = lakehouse.rest("GET", f"{TABLES}/t")["metadata"]
    return [[field["transform"] for field in it["fields"]] for it in metadata["partition-specs"]]


@pytest.mark.parametrize(("way", "version"), [("sql", "2"), ("rest", "1"), ("evolved", "2"), ("glue", "2")])
def test_day_and_hour_take_every_commit(lakehouse, way, version):
    catalog, properties = lakehouse.over_rest(), {"format-version": version}
    if way == "sql":
        given = f"'table_type' = 'ICEBERG', 'format_version' = '{version}'"
        lakehouse.sql(f"CREATE TABLE t (ts timestamp) PARTITIONED BY (day(ts), hour(ts)) TBLPROPERTIES ({given})")
    elif way == "rest":
        lakehouse.rest.create("t", **spec("day", "hour"), properties=properties)
    else:
        lakehouse.rest.create("t", **spec(), properties=properties)
        for transform in (DayTransform(), HourTransform()):
            changer = lakehouse.over_glue() if way == "glue" else catalog
            changer.load_table("db.t").update_spec().add_field("ts", transform).commit()
    for hour in (1, 2):
        # PyIceberg writes no rows under such a spec.
        lakehouse.rest.commit("t", set_properties(rest=str(hour)))
        lakehouse.sql(f"INSERT INTO t VALUES TIMESTAMP '2025-03-01 0{hour}:00:00'")
        lakehouse.sql(f"INSERT INTO t VALUES TIMESTAMP '2025-03-02 0{hour}:30:00'")
        lakehouse.sql(f"ALTER TABLE t SET TBLPROPERTIES ('round' = '{hour}')")
    assert transforms(lakehouse)[-1] == ["day", "hour"]
    assert lakehouse.sql(
        "SELECT count(*), count_if(hour(ts) = 2) FROM t WHERE ts > TIMESTAMP '2025-03-01 01:10:00'"
    ) == [["3", "2"]]
    assert catalog.load_table("db.t").scan("ts >= '2025-03-02T02:00:00'").to_arrow().num_rows == 1


def test_one_transform_twice_and_made_up_buckets_are_refused(lakehouse):
    for fields in (("day", "hour", "day"), ("day", "hour", "bucket[4294967295]"), ("bucket[4294967295]",)):
        assert lakehouse.rest.send("POST", TABLES, {"name": "t", **spec(*fields)})[0] == 400
