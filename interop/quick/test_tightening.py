"""Taking a right away opens nothing, and neither does a second table on the same files."""

import pytest

from support.athena import QUERY, fails
from support.errors import refused
from support.iam import ALLOW_ALL
from support.lake_formation import database, principal, some_columns, table, tagged
from support.restricted_lake import EXPECTED, ROWS, SECRET, RestrictedLake

PUBLIC = [{"TagKey": "class", "TagValues": ["public"]}]


def untag(restricted, resource):
    restricted.root.lakeformation.remove_lf_tags_from_resource(Resource=resource, LFTags=PUBLIC)


def opt_ins(restricted):
    found = restricted.root.lakeformation.list_lake_formation_opt_ins()["LakeFormationOptInsInfoList"]
    return {it["Principal"]["DataLakePrincipalIdentifier"].rpartition("/")[2] for it in found}


@pytest.fixture
def unregistered(tmp_path):
    with RestrictedLake(tmp_path, None, None, False) as own:
        own.create_restricted_table("text")
        yield own


def test_a_revoke_or_a_deleted_filter_opens_nothing(restricted):
    restricted.create_restricted_table("parquet")
    root, readers = restricted.root, restricted.readers
    root.revoke(readers["excluding"], some_columns("db", "t", without=["ssn"]), "SELECT")
    root.revoke(readers["including"], table("db", "t"), "SELECT")
    root.revoke(readers["tagged"], tagged("TABLE", **{"class": "public"}), "SELECT")
    root.lakeformation.delete_data_cells_filter(
        TableCatalogId=root.account, DatabaseName="db", TableName="t", Name="us"
    )
    assert restricted.assert_no_leak() == 0
    assert opt_ins(restricted) == (set() if restricted.is_governed else set(EXPECTED))
    if not restricted.is_governed:
        assert "DeleteLakeFormationOptIn" in root.command("access", "explain", "role/tagged", "db.t").stdout
        root.lakeformation.delete_lake_formation_opt_in(
            Principal=principal(readers["tagged"]), Resource=table("db", "t")
        )
        assert len(restricted.by("tagged")("SELECT ssn FROM t")) == 2


def narrow_the_expression(restricted):
    call, reader = restricted.root.lakeformation, restricted.member("named")
    call.create_lf_tag(TagKey="other", TagValues=["x"])
    call.create_lf_tag_expression(Name="e", Expression=PUBLIC)
    restricted.root.grant(reader, {"LFTagPolicy": {"ResourceType": "TABLE", "ExpressionName": "e"}}, "SELECT")
    restricted.readers["tagged"] = reader
    assert restricted.by("tagged").lines("SELECT * FROM t") == EXPECTED["tagged"]
    call.update_lf_tag_expression(Name="e", Expression=[{"TagKey": "other", "TagValues": ["x"]}])


def drop_the_open_columns(restricted):
    restricted.tag("public", "name", "country")
    untag(restricted, database("db"))
    restricted.set_columns("glue", ["ssn"])


TIGHTENINGS = {
    "the table is tagged pii": lambda it: it.tag("pii"),
    "the database is tagged pii": lambda it: it.root.tag(database("db"), **{"class": "pii"}),
    "the database is untagged": lambda it: untag(it, database("db")),
    "the key is deleted": lambda it: it.root.lakeformation.delete_lf_tag(TagKey="class"),
    "the expression is narrowed": narrow_the_expression,
    "the open columns go": drop_the_open_columns,
}


@pytest.mark.parametrize("change", TIGHTENINGS)
def test_a_grant_by_tags_that_no_longer_reaches_the_table_opens_nothing(unregistered, change):
    TIGHTENINGS[change](unregistered)
    assert unregistered.assert_no_leak(readers=["tagged"]) == 0


def test_taking_a_restriction_off_opts_nobody_in(unregistered):
    unregistered.tag("public", "ssn")
    assert len(unregistered.by("tagged")("SELECT ssn FROM t")) == 2 and opt_ins(unregistered) == set()


@pytest.mark.parametrize("kind", ["parquet", "text"])
def test_a_second_table_keeps_the_restrictions_of_the_first(restricted, kind):
    restricted.create_restricted_table(kind)
    restricted.declare(kind, "twin", ["name", "ssn" if kind == "parquet" else "other", "country"], folder="t")
    assert restricted.assert_no_leak() == 4
    assert restricted.by("tagged").lines("SELECT * FROM twin") == EXPECTED["tagged"]


def test_a_limit_that_comes_later_closes_the_second_table_until_it_is_granted(restricted):
    for name in ("t", "twin"):
        restricted.declare("parquet", name, ["name", "ssn", "country"], folder="t")
    restricted.sql(f"INSERT INTO t VALUES ('ann', '{SECRET}', 'US')")
    restricted.restrict()
    assert restricted.assert_no_leak() == 4
    with fails("PERMISSION_DENIED", "takes a grant of SELECT that names this table"):
        restricted.by("tagged")("SELECT * FROM twin")
    restricted.root.grant(restricted.readers["tagged"], table("db", "twin"), "SELECT")
    assert restricted.by("tagged").column("SELECT ssn FROM twin") == [SECRET]


@pytest.mark.parametrize("column", ["name", "person"])
def test_a_later_tag_is_not_undone_by_a_second_table_that_is_limited_too(unregistered, column):
    restricted = unregistered
    restricted.declare("text", "twin", [column, "ssn", "country"], folder="t")
    restricted.tag("pii", "name")
    with fails("PERMISSION_DENIED", "shares files"):
        restricted.by("tagged")(f"SELECT {column} FROM twin")
    assert restricted.by("tagged").lines("SELECT * FROM t") == ["NO", "US"]
    restricted.tag("pii", column, name="twin")
    assert restricted.by("tagged").lines("SELECT * FROM twin") == ["NO", "US"]


def test_a_second_table_keeps_the_limits_of_one_that_is_dropped(restricted):
    for name in ("t", "twin"):
        restricted.declare("text", name, ["name", "ssn", "country"], folder="t")
    restricted.sql(f"INSERT INTO t VALUES {ROWS}")
    restricted.restrict()
    restricted.assert_no_leak()
    restricted.sql("DROP TABLE t")
    assert (
        restricted.assert_no_leak() == 1 and restricted.by("tagged").lines("SELECT * FROM twin") == EXPECTED["tagged"]
    )


@pytest.mark.parametrize("statement", ["DROP TABLE t", "DROP DATABASE db CASCADE"])
def test_a_limit_by_tags_outlasts_its_table_and_its_grant(unregistered, statement):
    restricted, definition = unregistered, unregistered.definition()
    restricted.sql(statement)
    restricted.root.revoke(restricted.readers["tagged"], tagged("TABLE", **{"class": "public"}), "SELECT")
    restricted.sql("CREATE DATABASE IF NOT EXISTS db")
    restricted.assert_no_leak()
    restricted.glue.create_table(DatabaseName="db", TableInput=definition)
    restricted.assert_no_leak()


def test_enforce_also_closes_a_second_table_elsewhere_and_left_over_files(unregistered):
    restricted = unregistered
    restricted.glue.create_database(DatabaseInput={"Name": "scratch"})
    restricted.glue.create_table(DatabaseName="scratch", TableInput=restricted.definition())
    restricted.create_restricted_table("text", "gone")
    restricted.sql("DROP TABLE gone")
    other = restricted.member("other")
    assert len(restricted.sql.by(other)("SELECT ssn FROM scratch.t")) == 2
    assert restricted.root.command("access", "enforce", "db").returncode == 0
    with fails("PERMISSION_DENIED", "shares files"):
        restricted.sql.by(other)("SELECT ssn FROM scratch.t")
    [key] = [it for it in restricted.files() if "db/gone/" in it]
    for call in (other.s3.get_object, other.s3.delete_object):
        with refused("AccessDenied", status=403):
            call(Bucket=restricted.bucket, Key=key)


def test_a_reader_keeps_nothing_through_a_table_that_it_made_before_it_was_limited(unregistered):
    restricted = unregistered
    restricted.readers["early"] = early = restricted.member("early")
    restricted.declare("text", "own", ["name", "ssn", "country"], folder="t", by=early)
    assert len(restricted.by("early")("SELECT ssn FROM own")) == 2
    restricted.root.grant(early, some_columns("db", "t", only=["name"]), "SELECT")
    assert restricted.assert_no_leak(readers=["early"]) == 1


def test_a_listing_shows_no_partition_to_a_reader_of_some_rows(unregistered):
    restricted = unregistered

    def keys(reader, prefix):
        found = restricted.readers[reader].s3.list_objects_v2(Bucket=restricted.bucket, Prefix=prefix)
        return [it["Key"] for it in found.get("Contents", []) if "/db/t/" in f"/{it['Key']}"]

    [key] = keys("excluding", "")
    assert keys("filtered", "") == []
    with refused("AccessDenied", status=403):
        keys("filtered", key)


@pytest.mark.parametrize("scope", [[], ["db"]])
def test_enforce_closes_unregistered_files_to_those_without_a_grant(unregistered, scope):
    restricted, root = unregistered, unregistered.root
    s3 = {**ALLOW_ALL, "Action": "s3:*"}
    loader, whole = root.role("loader", s3), root.role("whole", QUERY, s3)
    root.grant(whole, table("db", "t"), "SELECT", "INSERT")
    [key] = [it for it in restricted.files() if "db/t/" in it]
    at = {"Bucket": restricted.bucket, "Key": key}
    assert loader.s3.get_object(**at)["Body"].read()

    told = root.command("access", "enforce", *scope).stdout
    assert [it.split()[1:] for it in told.splitlines() if loader.arn in it] == [
        ["SELECT,", "DELETE,", "INSERT", "db.t"]
    ]
    settings = root.lakeformation.get_data_lake_settings()["DataLakeSettings"]
    root.lakeformation.put_data_lake_settings(DataLakeSettings=settings)
    for call in (loader.s3.get_object, loader.s3.put_object, loader.s3.delete_object, whole.s3.delete_object):
        with refused("AccessDenied", status=403):
            call(**at)
    assert whole.s3.get_object(**at)["Body"].read() and loader.s3.put_object(Bucket=restricted.bucket, Key="elsewhere")
    restricted.sql.by(whole)("INSERT INTO t SELECT * FROM t")
    assert restricted.assert_no_leak() == 4 and len(restricted.by("tagged")("SELECT * FROM t")) == 4
