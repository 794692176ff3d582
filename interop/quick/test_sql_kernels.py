"""A function gives on a column what it gives on each of its values as a constant, for which it takes another path."""

import re

import pytest

pytestmark = pytest.mark.parametrize("new_store", ["sqlite"], indirect=True)

TEXTS = ["''", "'a'", "'Twelve bytes'", "'a/b//c, and More than twelve'", "'ÀßİÉ/😀 straße/ΟΔΟΣ'", "' 12 '", "'/'"]
MOMENTS = ["0001-01-01 00:00:00.000", "1969-12-31 23:59:59.999", "2024-01-31 12:30:45.500", "2024-02-29 00:00:00.001"]
DOUBLES = ["0e0", "-0e0", "2.5e0", "-2.5e0", "0.49999999999999994e0", "1e300", "1234.565e0", "nan()", "-infinity()"]
UNITS = ["millisecond", "second", "minute", "hour", "day", "week", "month", "quarter", "year"]
DOCUMENTS = [
    '{"a":{"b":1.50},"a":2}',
    '{"a": {"b": "x\\"y"}, "c": [1, null]}',
    '{"\\u0061":{"b":"\\u00e9"}}',
    '{"a":{"b":1}} x',
    '{"a":{"b":01}}',
    '{"a":[{"b":1}]}',
    '{"a":{"b":null}}',
]
CASES = {
    "text": (
        TEXTS,
        """length(x); lower(x); upper(x); substr(x, 2); substr(x, -3, 2); substr(x, 0); substr(x, 3, 14);
        substr(x, 2, -1);
        starts_with(x, 'a/'); strpos(x, '/'); strpos(x, ''); split_part(x, '/', 2); split_part(x, '', 2);
        split_part(x, '/', 0);
        replace(x, '/', 'é'); replace(x, '', '-'); replace(x, 'a'); x LIKE '%/_%'; concat(x, '-', x);
        CAST(x AS integer)""",
    ),
    "timestamps": (
        [f"TIMESTAMP '{it}'" for it in MOMENTS],
        """hour(x); minute(x); second(x); year(x); week(x); day_of_week(x); to_unixtime(x); CAST(x AS date);
        CAST(x AS varchar);
        date_format(x, '%Y-%m-%d'); date_format(x, '%H:%i:%s.%f %a'); format_datetime(x, 'yyyy-MM-dd HH');
        date_parse(CAST(x AS varchar), '%Y-%m-%d %H:%i:%s.%f'); CAST(CAST(x AS varchar) AS timestamp);"""
        + "; ".join(
            f"""date_trunc('{it}', x); date_add('{it}', -13, x);
            date_diff('{it}', x, TIMESTAMP '2000-02-29 01:00:00.000')"""
            for it in UNITS
        ),
    ),
    "dates": (
        [f"DATE '{it[:10]}'" for it in MOMENTS],
        "CAST(x AS timestamp); "
        + "; ".join(
            f"date_trunc('{it}', x); date_add('{it}', 1, x); date_diff('{it}', DATE '2000-03-31', x)"
            for it in UNITS[4:]
        ),
    ),
    "doubles": (
        DOUBLES,
        """abs(x); floor(x); ceil(x); sqrt(x); exp(x); ln(x); log10(x); sin(x); cos(x); radians(x); round(x);
        round(x, 2);
        round(x, -1); truncate(x); pow(x, 2); pow(-1, x); greatest(x, 1e0); least(x, 0e0)""",
    ),
    "integers": (
        [f"BIGINT '{it}'" for it in (0, -15, 7, -(2**63), 2**63 - 1)],
        "abs(x); floor(x); round(x, -1); greatest(x, 3); least(x, 3); date_add('day', x, DATE '2020-01-01')",
    ),
    "arrays": (
        ["ARRAY[1, 2, 3]", "ARRAY[2, NULL]", "ARRAY[0]", "CAST(ARRAY[] AS array(integer))"],
        """cardinality(x); contains(x, 2); contains(x, 1); transform(x, v -> 6 / v); filter(x, v -> v > 1);
        any_match(x, v -> v > 2); all_match(x, v -> v > 1); none_match(x, v -> v = 1)""",
    ),
    "JSON": (
        [f"'{it}'" for it in DOCUMENTS],
        "json_extract_scalar(x, '$.a.b'); json_extract_scalar(x, '$.a[0].b'); json_extract_scalar(x, '$.c[0]')",
    ),
}


@pytest.mark.parametrize("kind", CASES)
def test_a_column_gives_what_its_constants_give(sql, kind):
    values, calls = CASES[kind]
    calls = [f"try({it.strip()})" for it in calls.split(";")]
    values = [*values, f"nullif({values[0]}, {values[0]})"]
    is_text = values[0].startswith("'")
    values = [f"CAST({it} AS varchar)" if is_text else it for it in values]
    expected = []
    for number, value in enumerate(values):
        on_constant = (value.join(re.split(r"\bx\b", it)) for it in calls)
        expected += sql(f"SELECT {number}, {', '.join(on_constant)}")
    assert sum(all(it is None for it in column) for column in zip(*expected, strict=True)) <= 2

    listed = ", ".join(f"({number}, {value})" for number, value in enumerate(values))
    # The second has enough repeats to be worked out once for each distinct value.
    for copies in (1, 500):
        source = f"(VALUES {listed}) t(number, x), UNNEST(sequence(1, {copies})) u(copy)"
        found = sql(f"SELECT number, {', '.join(calls)} FROM {source} ORDER BY 1")
        assert len(found) == copies * len(values)
        for row in found:
            assert dict(zip(calls, row[1:], strict=True)) == dict(zip(calls, expected[int(row[0])][1:], strict=True))
