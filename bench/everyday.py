"""Everyday analytics: a web shop's events as Parquet, CSV and JSON Lines, and queries of many kinds."""

from pathlib import Path

import duckdb

EVENTS = """
SELECT i AS event_id,
    (hash(i, 1) % {users})::BIGINT AS user_id,
    left(md5((hash(i, 1) % {users} * 8 + hash(i, 2) % 4)::VARCHAR), 16) AS session_id,
    TIMESTAMP '2024-01-01' + to_milliseconds((i * (31536000000 // {rows}) + (hash(i, 3) % 600000)::BIGINT)) AS ts,
    ['view', 'view', 'view', 'click', 'click', 'search', 'cart', 'purchase'][1 + (hash(i, 4) % 8)::INT] AS kind,
    chr(65 + (hash(i, 5) % 7)::INT) || chr(75 + (hash(i, 6) % 7)::INT) AS country,
    'https://' || ['www', 'shop', 'm', 'blog'][1 + (hash(i, 7) % 4)::INT] || '.example.com/'
        || ['products', 'search', 'help', 'offers', 'account'][1 + (hash(i, 8) % 5)::INT] || '/' || hash(i, 9) % 50000
        || '?ref=' || ['mail', 'ad', 'feed'][1 + (hash(i, 10) % 3)::INT] AS url,
    'Mozilla/5.0 (' || ['Windows NT 10.0', 'Macintosh', 'X11;
        Linux', 'iPhone', 'Android 14'][1 + (hash(i, 11) % 5)::INT]
        || ') ' || ['Chrome', 'Firefox', 'Safari'][1 + (hash(i, 12) % 3)::INT] || '/' || 100 + hash(i,
        13) % 30 AS agent,
    CASE WHEN hash(i, 4) % 8 >= 6 THEN (hash(i, 14) % 50000 / 100)::DECIMAL(10, 2) END AS amount,
    (hash(i, 15) % 1000000 / 1000)::DOUBLE AS duration,
    (hash(i, 16) % 160000 / 1000 - 80)::DOUBLE AS latitude,
    (hash(i, 17) % 360000 / 1000 - 180)::DOUBLE AS longitude,
    ['new', 'sale', 'gift', 'bulk', 'eco', 'promo'][1 + (hash(i, 18) % 3)::INT : 3 + (hash(i, 19) % 4)::INT] AS tags,
    '{{"plan":"' || ['free', 'team', 'pro'][1 + (hash(i, 20) % 3)::INT] || '","cart":{{"items":' || hash(i, 21) % 9
        || ',"coupon":"C' || hash(i, 22) % 100000 || '"}}}}' AS properties
FROM range({rows}) AS numbers(i)
"""
USERS = """
SELECT i AS user_id, 'User ' || i AS name, 'user' || i || '@' || ['example.com', 'example.org',
        'example.net'][1 + i % 3] AS email,
    DATE '2020-01-01' + (hash(i, 1) % 1400)::INT AS signed_up, ['free', 'team',
        'pro'][1 + (hash(i, 2) % 3)::INT] AS plan
FROM range({users}) AS numbers(i)
"""  # noqa: E501
IN_TEXT = "event_id, user_id, session_id, ts, kind, country, url, duration"


def generate(folder: Path, rows: int) -> None:
    """The text files have two fifths of the rows."""
    sizes, connection = {"rows": rows, "users": rows // 10}, duckdb.connect()
    some = f"SELECT {IN_TEXT} FROM '{folder}/events/*.parquet' WHERE event_id < {rows * 2 // 5}"
    for table, text, extension in [
        ("events", EVENTS.format(**sizes), "parquet"),
        ("users", USERS.format(**sizes), "parquet"),
        ("events_csv", some, "csv"),
        ("events_json", some, "json"),
    ]:
        (folder / table).mkdir()
        connection.execute(f"COPY ({text}) TO '{folder}/{table}/data.{extension}'")


def of_text(table: str, format: str) -> dict[str, str | tuple[str, str]]:
    return {
        f"{format}: count by one column": f"SELECT kind, count(*) FROM {table} GROUP BY 1 ORDER BY 1",
        f"{format}: daily totals": f"""SELECT CAST(CAST(ts AS timestamp) AS date), count(*), sum(duration), max(user_id)
            FROM {table} WHERE url LIKE '%/offers/%' AND country <> 'AK' GROUP BY 1 ORDER BY 1""",
    }


# Where the dialects differ, DuckDB's text comes second.
QUERIES: dict[str, str | tuple[str, str]] = {
    "Count by two columns": "SELECT kind, country, count(*), avg(duration) FROM events GROUP BY 1, 2 ORDER BY 1, 2",
    "Top users": """SELECT user_id, sum(amount), count(*) FROM events GROUP BY 1
        ORDER BY 2 DESC NULLS LAST, 1 LIMIT 20""",
    "Top pages": "SELECT url, count(*) FROM events GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 20",
    "Conditional sums": """SELECT country, count_if(kind = 'purchase'),
        sum(CASE WHEN kind = 'cart' THEN amount ELSE 0 END),
        max(coalesce(amount, 0)) FROM events GROUP BY 1 ORDER BY 1""",
    "Distinct users by day": "SELECT CAST(ts AS date), count(DISTINCT user_id) FROM events GROUP BY 1 ORDER BY 1",
    "Two distinct counts": """SELECT kind, count(DISTINCT user_id), count(DISTINCT session_id), count(*) FROM events
        GROUP BY 1 ORDER BY 1""",
    "Rollup": """SELECT country, kind, month(ts), count(*), sum(amount) FROM events
        GROUP BY ROLLUP (country, kind, month(ts))
        ORDER BY 1, 2, 3""",
    "Latest rows": "SELECT event_id, url, duration FROM events ORDER BY duration DESC, event_id LIMIT 100",
    "Join to users": """SELECT plan, year(signed_up), count(*), sum(amount) FROM events JOIN users USING (user_id)
        GROUP BY 1, 2 ORDER BY 1, 2""",
    "Join on text": """SELECT a.country, count(*) FROM events a JOIN events b ON a.session_id = b.session_id
        WHERE a.kind = 'cart' AND b.kind = 'purchase' AND b.ts > a.ts GROUP BY 1 ORDER BY 1""",
    "Users who never bought": """SELECT plan, count(*) FROM users u
        WHERE NOT EXISTS (SELECT 1 FROM events e WHERE e.user_id = u.user_id AND kind = 'purchase')
        GROUP BY 1 ORDER BY 1""",
    "Cohorts": """WITH months AS (SELECT DISTINCT user_id, month(ts) AS month FROM events WHERE kind = 'purchase'),
        first AS (SELECT user_id, min(month) AS cohort FROM months GROUP BY 1)
        SELECT cohort, month - cohort, count(*) FROM months JOIN first USING (user_id) GROUP BY 1, 2 ORDER BY 1, 2""",
    "Latest event of each user": """SELECT kind, count(*) FROM (SELECT kind,
        row_number() OVER (PARTITION BY user_id ORDER BY ts DESC, event_id) AS place FROM events) WHERE place = 1
        GROUP BY 1 ORDER BY 1""",
    "Gaps between events": """SELECT count(gap), max(gap) FROM (
        SELECT event_id - lag(event_id) OVER (PARTITION BY user_id ORDER BY ts, event_id) AS gap FROM events)""",
    "Running totals": """SELECT max(total), sum(place) FROM (
        SELECT sum(amount) OVER (PARTITION BY user_id ORDER BY event_id) AS total,
        rank() OVER (PARTITION BY user_id ORDER BY event_id) AS place FROM events WHERE amount IS NOT NULL)""",
    "Moving average": """SELECT max(mean) FROM (SELECT avg(duration)
        OVER (PARTITION BY country ORDER BY event_id ROWS 6 PRECEDING) AS mean FROM events WHERE kind = 'search')""",
    "Share of the user's total": """SELECT count(*)
        FROM (SELECT duration / sum(duration) OVER (PARTITION BY user_id) AS share
        FROM events WHERE kind = 'click') WHERE share > 0.9001""",
    "Dates: parts": (
        "SELECT day_of_week(ts), hour(ts), count(*) FROM events GROUP BY 1, 2 ORDER BY 1, 2",
        "SELECT isodow(ts), hour(ts), count(*) FROM events GROUP BY 1, 2 ORDER BY 1, 2",
    ),
    "Dates: truncation": "SELECT CAST(date_trunc('week', ts) AS date), count(*) FROM events GROUP BY 1 ORDER BY 1",
    "Dates: arithmetic": (
        """SELECT date_diff('day', TIMESTAMP '2024-01-01 00:00:00', ts + INTERVAL '36' HOUR) / 30, count(*) FROM events
        GROUP BY 1 ORDER BY 1""",
        """SELECT date_sub('day', TIMESTAMP '2024-01-01 00:00:00', ts + INTERVAL '36' HOUR) / 30, count(*) FROM events
        GROUP BY 1 ORDER BY 1""",
    ),
    "Dates: formatting": (
        "SELECT date_format(ts, '%Y-%m-%d %H'), count(*) FROM events GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 20",
        "SELECT strftime(ts, '%Y-%m-%d %H'), count(*) FROM events GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 20",
    ),
    "Dates: parsing": (
        """SELECT month(date_parse(substr(CAST(ts AS varchar), 1, 16), '%Y-%m-%d %H:%i')), count(*) FROM events
        GROUP BY 1 ORDER BY 1""",
        """SELECT month(strptime(substr(CAST(ts AS varchar), 1, 16), '%Y-%m-%d %H:%M')), count(*) FROM events
        GROUP BY 1 ORDER BY 1""",
    ),
    "Durations": (
        "SELECT kind, max(to_milliseconds(ts - date_trunc('day', ts))) FROM events GROUP BY 1 ORDER BY 1",
        "SELECT kind, max(epoch_ms(ts - date_trunc('day', ts))) FROM events GROUP BY 1 ORDER BY 1",
    ),
    "Text: case and length": """SELECT upper(kind), sum(length(url)), max(lower(agent)), min(trim(session_id))
        FROM events
        GROUP BY 1 ORDER BY 1""",
    "Text: parts": """SELECT split_part(url, '/', 4), substr(session_id, 1, 1), sum(strpos(url, '?')) FROM events
        GROUP BY 1, 2 ORDER BY 1, 2""",
    "Text: building": """SELECT country || '-' || kind, max(replace(url, 'https://', '')),
        max(lpad(CAST(user_id AS varchar), 8, '0')) FROM events GROUP BY 1 ORDER BY 1""",
    "Text: LIKE": "SELECT count(*) FROM events WHERE url LIKE '%/search/1%' AND lower(agent) LIKE '%firefox%'",
    "URLs": (
        """SELECT url_extract_host(url), url_extract_parameter(url, 'ref'), count(*) FROM events
        GROUP BY 1, 2 ORDER BY 1, 2""",
        "SELECT split_part(url, '/', 3), split_part(url, 'ref=', 2), count(*) FROM events GROUP BY 1, 2 ORDER BY 1, 2",
    ),
    "Regular expressions": (
        """SELECT regexp_extract(agent, '(\\w+)/\\d+$', 1), count(*), max(regexp_replace(url, '\\d+', 'N')) FROM events
        WHERE regexp_like(url, '/(products|offers)/\\d+') GROUP BY 1 ORDER BY 1""",
        """SELECT regexp_extract(agent, '(\\w+)/\\d+$', 1), count(*), max(regexp_replace(url, '\\d+', 'N', 'g'))
        FROM events
        WHERE regexp_matches(url, '/(products|offers)/\\d+') GROUP BY 1 ORDER BY 1""",
    ),
    "Hashes": (
        "SELECT max(lower(to_hex(md5(to_utf8(session_id))))) FROM events WHERE kind = 'view'",
        "SELECT max(md5(session_id)) FROM events WHERE kind = 'view'",
    ),
    "Numbers": """SELECT floor(duration / 100), sum(round(sqrt(duration), 2)), max(abs(latitude)),
        avg(ln(duration + 1)),
        max(greatest(latitude, longitude)) FROM events GROUP BY 1 ORDER BY 1""",
    "JSON": (
        """SELECT json_extract_scalar(properties, '$.plan'),
        sum(CAST(json_extract_scalar(properties, '$.cart.items') AS integer))
        FROM events GROUP BY 1 ORDER BY 1""",
        """SELECT properties ->> '$.plan', sum(CAST(properties ->> '$.cart.items' AS integer)) FROM events
        GROUP BY 1 ORDER BY 1""",
    ),
    "Arrays": (
        "SELECT tags[1], sum(cardinality(tags)), count_if(contains(tags, 'eco')) FROM events GROUP BY 1 ORDER BY 1",
        "SELECT tags[1], sum(len(tags)), count_if(contains(tags, 'eco')) FROM events GROUP BY 1 ORDER BY 1",
    ),
    "UNNEST": (
        "SELECT tag, count(*) FROM events CROSS JOIN UNNEST(tags) AS t(tag) GROUP BY 1 ORDER BY 1",
        "SELECT tag, count(*) FROM (SELECT unnest(tags) AS tag FROM events) GROUP BY 1 ORDER BY 1",
    ),
    "Lambdas": (
        """SELECT sum(cardinality(filter(transform(tags, t -> length(t)), n -> n > 3))) FROM events""",
        """SELECT sum(len(list_filter(list_transform(tags, lambda t: length(t)), lambda n: n > 3))) FROM events""",
    ),
    "Statistics": (
        """SELECT kind, stddev(duration), corr(duration, latitude), round(approx_percentile(duration, 0.9) / 100),
        max_by(user_id, event_id), approx_distinct(session_id) > 1000 FROM events GROUP BY 1 ORDER BY 1""",
        """SELECT kind, stddev(duration), corr(duration, latitude), round(approx_quantile(duration, 0.9) / 100),
        max_by(user_id, event_id), approx_count_distinct(session_id) > 1000 FROM events GROUP BY 1 ORDER BY 1""",
    ),
    "Geospatial": (
        "SELECT count(*) FROM events WHERE great_circle_distance(latitude, longitude, 48.1, 11.6) < 1000",
        """SELECT count(*) FROM events WHERE 2 * 6371.01 * asin(sqrt(pow(sin(radians(latitude - 48.1) / 2), 2)
        + cos(radians(latitude)) * cos(radians(48.1)) * pow(sin(radians(longitude - 11.6) / 2), 2))) < 1000""",
    ),
    **of_text("events_csv", "CSV"),
    **of_text("events_json", "JSON Lines"),
}
