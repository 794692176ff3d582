-- NOT IN, with a test of the same column that must not reach the subquery.
SELECT k FROM (VALUES 8, 9) a(k) WHERE k = 8 AND k NOT IN (SELECT n FROM (VALUES 4, NULL) b(n))
----
integer

SELECT k FROM (VALUES 8, 9) a(k) JOIN (VALUES 8, 9) c(j) ON k = j WHERE j > 8 AND k NOT IN (SELECT n FROM (VALUES 4, NULL) b(n))
----
integer

SELECT k FROM (VALUES 8, 9) a(k) WHERE 3 NOT IN (SELECT n FROM (VALUES 4, NULL) b(n))
----
integer

SELECT k FROM (VALUES 8, NULL) a(k) WHERE k NOT IN (SELECT 4)
----
integer
|8|

SELECT k FROM (VALUES 8, NULL) a(k) WHERE k NOT IN (SELECT n FROM (VALUES 4, NULL) b(n) WHERE n > 9)
----
integer
|8|
|NULL|

SELECT k FROM (VALUES 8, 9) a(k) WHERE k NOT IN (SELECT nullif(n, 4) FROM (VALUES 4, 5) b(n))
----
integer

SELECT k FROM (VALUES 1, 2, 3, NULL) a(k) WHERE k NOT IN (SELECT n FROM (VALUES (1, 5), (2, NULL), (3, 3)) b(g, n) WHERE g = k)
----
integer
|1|
|NULL|

SELECT k, sum(v) IN (SELECT n FROM (VALUES 3, NULL) b(n)) FROM (VALUES (1, 1), (1, 2), (2, 4)) a(k, v) GROUP BY k
----
integer, boolean
|1|true|
|2|NULL|

SELECT x, x IN (SELECT 0.5e0), (SELECT count(*) FROM (VALUES 0e0, 1e0) b(y) WHERE y < x) FROM (VALUES 0.5e0, 0.5e0, 2e0) a(x) GROUP BY x
----
double, boolean, bigint
|0.5|true|1|
|2.0|false|2|

SELECT k FROM (VALUES (1, 1), (2, 2), (3, 3)) a(k, v) WHERE (k, v) IN (SELECT * FROM (VALUES (1, 1), (2, 5)))
----
integer
|1|

-- Unlike Trino, which overlooks a NULL inside a row here, though not in a list after IN.
SELECT k, (k, v) IN (SELECT * FROM (VALUES (1, 1), (2, NULL), (3, 5))) FROM (VALUES (1, 1), (2, 2), (3, NULL), (4, NULL), (5, 5)) a(k, v)
----
integer, boolean
|1|true|
|2|NULL|
|3|NULL|
|4|false|
|5|false|

-- A subquery in the condition of an outer join.
SELECT k, j FROM (VALUES 1, 2) a(k) LEFT JOIN (VALUES 1, 2) b(j) ON k = j AND j IN (SELECT 2)
----
integer, integer
|1|NULL|
|2|2|

-- Unlike Trino, which refuses a correlated condition below an outer join.
SELECT k FROM (VALUES 1, 5) o(k) WHERE EXISTS (SELECT 1 FROM (VALUES 1) a(id) LEFT JOIN (SELECT * FROM (VALUES (1, 1), (2, 2)) b(id, y) WHERE y = k) b ON a.id = b.id WHERE y IS NULL)
----
integer
|5|

-- Unlike Trino, which refuses a limit beside a correlated condition.
SELECT k FROM (VALUES 1, 2) o(k) WHERE EXISTS (SELECT 1 FROM (SELECT n FROM (VALUES 1, 2) a(n) WHERE n = k) JOIN (SELECT m FROM (VALUES 1, 2) b(m) ORDER BY m LIMIT 1) ON n = m)
----
integer
|1|

-- Unlike Trino, which refuses a column from two levels out.
SELECT k FROM (VALUES 1, 2, 3) o(k) WHERE EXISTS (SELECT 1 FROM (VALUES 1, 2) a(n) WHERE n < k AND EXISTS (SELECT 1 FROM (VALUES 5) b(m) WHERE m = n + k))
----
integer
|3|

-- The outer rows are read twice, and are drawn once.
SELECT count(*), count(DISTINCT below) FROM (SELECT (SELECT count(*) FROM (VALUES -1e0) b(y) WHERE y < x) AS below FROM (SELECT random() AS x FROM UNNEST(sequence(1, 50)))) WHERE below = 1
----
bigint, bigint
|50|1|

-- Tests of one value that no value passes are still unknown for NULL.
SELECT p AND q, NOT r OR NOT s FROM (SELECT k IN (1, 2, 3, 4) AS p, k IN (5, 6, 7, 8) AS q, k IN (1) AS r, k IN (2) AS s FROM (VALUES 1, NULL) a(k))
----
boolean, boolean
|NULL|NULL|
|false|true|

SELECT k FROM (SELECT k, k NOT IN (1, 2, 3, 4) AS p FROM (VALUES 1, NULL) a(k)) WHERE p OR k NOT IN (5, 6, 7, 8)
----
integer
|1|

-- A constant that arrives on the left of a comparison, or is NULL.
SELECT k FROM (SELECT k, 1 AS c FROM (VALUES 1, 2) a(k)) WHERE c = k AND k = 1
----
integer
|1|

SELECT k FROM (SELECT k, 1 AS c FROM (VALUES 1, 2) a(k)) WHERE k >= 1 AND c < k
----
integer
|2|

SELECT k FROM (SELECT k, CAST(NULL AS integer) AS c FROM (VALUES 1, 2) a(k)) WHERE k > c AND k > 1
----
integer

-- A test of no column stays above a total.
SELECT count(*) FROM (VALUES 1, 2) a(k) HAVING (SELECT max(n) FROM (VALUES 1) b(n)) > 1
----
bigint

SELECT k, count(*) FROM (VALUES 1, 2) a(k) GROUP BY ROLLUP (k) HAVING (SELECT max(n) FROM (VALUES 1) b(n)) > 1
----
integer, bigint

SELECT n FROM (SELECT count(*) AS n FROM (VALUES 1, 2) a(k)) WHERE random() < 0
----
bigint

SELECT min(n), max(n) FROM (SELECT count(*) AS n FROM UNNEST(sequence(1, 2000)) a(k) GROUP BY k % 100) WHERE random() < 0.5
----
bigint, bigint
|20|20|

-- A key of GROUP BY is no key after UNNEST, an outer join or a rollup.
SELECT k, v FROM (SELECT k, array_agg(n ORDER BY n) AS l FROM (VALUES (1, 1), (1, 2)) a(k, n) GROUP BY k) CROSS JOIN UNNEST(l) u(v) ORDER BY k, v DESC
----
integer, integer
|1|2|
|1|1|

SELECT count(*) FROM (SELECT k, array_agg(n) AS l FROM (VALUES (1, 1), (1, 2)) a(k, n) GROUP BY k) CROSS JOIN UNNEST(l) u(v) GROUP BY k, v
----
bigint
|1|
|1|

SELECT count(*) FROM (VALUES 1, 2) o(j) LEFT JOIN (SELECT k, count(*) AS n FROM (VALUES CAST(NULL AS integer)) a(k) GROUP BY k) ON j = n GROUP BY k, n
----
bigint
|1|
|1|

SELECT k, n FROM (SELECT k, count(*) AS n FROM (VALUES 1, NULL) a(k) GROUP BY ROLLUP (k)) ORDER BY k, n DESC
----
integer, bigint
|1|1|
|NULL|2|
|NULL|1|

-- A constant is NULL where an outer join finds no row.
SELECT k, c FROM (VALUES 1, 2, 3) a(k) LEFT JOIN (SELECT n, 7 AS c FROM (VALUES 2) b(n)) ON k = n ORDER BY c, k
----
integer, integer
|2|7|
|1|NULL|
|3|NULL|

SELECT c, count(*) FROM (VALUES 1, 2, 3, 4) a(k) FULL JOIN (SELECT n, 7 AS c FROM (VALUES 2, 4, 6, 7, 8) b(n)) ON k = n GROUP BY c
----
integer, bigint
|7|5|
|NULL|2|

SELECT k, max(v) OVER (ORDER BY k) AS m FROM (VALUES (1, NULL), (2, 5), (3, 7)) a(k, v) ORDER BY m
----
integer, integer
|2|5|
|3|7|
|1|NULL|

-- Sorts and limits around each other.
SELECT count(*) FROM (SELECT * FROM (SELECT k FROM UNNEST(sequence(1, 10)) a(k) OFFSET 3 LIMIT 4) ORDER BY k LIMIT 9)
----
bigint
|4|

SELECT * FROM (SELECT k FROM UNNEST(sequence(1, 10)) a(k) ORDER BY k OFFSET 3 LIMIT 4) ORDER BY k DESC LIMIT 3
----
bigint
|7|
|6|
|5|

SELECT DISTINCT k FROM (SELECT * FROM (VALUES 1, 1, 1, 2, 3) UNION ALL SELECT * FROM (VALUES 1, 1, 2, 4)) a(k) ORDER BY k LIMIT 3
----
integer
|1|
|2|
|3|

SELECT max(v) AS m FROM (VALUES (1, NULL), (2, 5)) a(k, v) GROUP BY k ORDER BY m DESC NULLS FIRST LIMIT 3
----
integer
|NULL|
|5|

SELECT k, count(*) OVER (ORDER BY k ROWS BETWEEN CURRENT ROW AND 2 FOLLOWING), lead(k, 3) OVER (ORDER BY k) FROM UNNEST(sequence(1, 9)) a(k) ORDER BY k LIMIT 2
----
bigint, bigint, bigint
|1|3|4|
|2|3|5|

SELECT count(*) FROM (SELECT sum(k) FROM (VALUES 1) a(k) WHERE false GROUP BY ROLLUP (k))
----
bigint
|1|

-- Frames that have only NULLs, or no row.
SELECT k, min(v) OVER w, max(v) OVER w, bool_and(v > 1) OVER w FROM (VALUES (1, 3), (2, NULL), (3, NULL)) a(k, v) WINDOW w AS (ORDER BY k ROWS BETWEEN 1 PRECEDING AND CURRENT ROW)
----
integer, integer, integer, boolean
|1|3|3|true|
|2|3|3|true|
|3|NULL|NULL|NULL|

SELECT k, sum(v) OVER w, count(v) OVER w, max(v) OVER w FROM (VALUES (0, 100), (10, 90), (30, 10), (40, 20)) a(k, v) WINDOW w AS (ORDER BY k RANGE BETWEEN 10 PRECEDING AND 5 PRECEDING)
----
integer, bigint, bigint, integer
|0|NULL|0|NULL|
|10|100|1|100|
|30|NULL|0|NULL|
|40|10|1|10|

-- A filter that is NULL takes no row.
SELECT g, min_by(v, v) FILTER (WHERE n < 1), arbitrary(v ORDER BY v) FILTER (WHERE n < 1), array_agg(v) FILTER (WHERE n < 1) FROM (VALUES (0, 10, NULL), (0, 20, 2)) a(g, v, n) GROUP BY g
----
integer, integer, integer, array
|0|NULL|NULL|NULL|

-- The two zeros are one value.
SELECT count(*) FROM (VALUES 0e0, -0e0) a(x) GROUP BY ROLLUP (x)
----
bigint
|2|
|2|

SELECT rank() OVER (ORDER BY x) FROM (VALUES 0e0, -0e0) a(x)
----
bigint
|1|
|1|

-- Summer time goes on after 2099.
SELECT TIMESTAMP '2150-07-01 12:00:00 UTC' AT TIME ZONE 'America/Los_Angeles', TIMESTAMP '2150-01-01 12:00:00 UTC' AT TIME ZONE 'America/Los_Angeles'
----
timestamp with time zone, timestamp with time zone
|2150-07-01 05:00:00 America/Los_Angeles|2150-01-01 04:00:00 America/Los_Angeles|

SELECT cardinality(array_agg(DISTINCT x)), count(DISTINCT ARRAY[x]), count(*) FROM (VALUES 0e0, -0e0) a(x)
----
bigint, bigint, bigint
|1|1|2|

SELECT count(*) FROM (VALUES ARRAY[0e0], ARRAY[-0e0]) a(x) GROUP BY x
----
bigint
|2|

-- Unlike Trino, which fails there, a frame's bound may lie beyond its key's type.
SELECT x, count(*) OVER (ORDER BY x RANGE BETWEEN 1 FOLLOWING AND 5 FOLLOWING), count(*) OVER (ORDER BY x RANGE BETWEEN 5 PRECEDING AND 1 PRECEDING) FROM (VALUES 2147483647, 2147483646, -2147483648, NULL) a(x)
----
integer, bigint, bigint
|-2147483648|0|0|
|2147483646|1|0|
|2147483647|0|1|
|NULL|1|1|

-- Unlike Trino, which fails on the overflow.
SELECT x, count(*) OVER (ORDER BY x RANGE BETWEEN 5 PRECEDING AND 5 FOLLOWING) FROM (VALUES 9223372036854775807, NULL) a(x)
----
bigint, bigint
|9223372036854775807|1|
|NULL|1|

-- The outer rows have a limit.
SELECT k, (SELECT count(*) FROM (VALUES 1, 2) b(n) WHERE n < k) FROM (SELECT k FROM (VALUES 1, 2, 3) a(k) ORDER BY k DESC LIMIT 2)
----
integer, bigint
|2|1|
|3|2|

-- Unlike Trino, which refuses grouping sets in a correlated subquery. The total is there for no rows too.
SELECT k, (SELECT count(*) FROM (SELECT 1 FROM (VALUES 1, 1, 2) b(n) WHERE n <= k GROUP BY ROLLUP (n))) FROM (VALUES 0, 1, 2) a(k)
----
integer, bigint
|0|1|
|1|2|
|2|3|

-- Two aggregates that turn out the same, beside GROUPING.
SELECT grouping(k), min(nullif('a', 'b')), min('a') FROM (VALUES 1) a(k) GROUP BY ROLLUP (k)
----
integer, varchar, varchar
|0|a|a|
|1|a|a|

-- OFFSET counts in an order whose key nothing else needs.
SELECT k, v FROM (VALUES 1, 2, 3, 4) a(k) LEFT JOIN (SELECT v FROM (SELECT * FROM (VALUES (4, 1), (1, 2)) UNION ALL SELECT * FROM (VALUES (3, 3), (2, 4))) b(o, v) ORDER BY o OFFSET 2) ON k = v
----
integer, integer
|1|1|
|2|NULL|
|3|3|
|4|NULL|

SELECT sum(v) FROM (SELECT v FROM (SELECT * FROM (VALUES (4, 1), (1, 2)) UNION ALL SELECT * FROM (VALUES (3, 30), (2, 400))) b(o, v) ORDER BY o DESC OFFSET 1 LIMIT 2) WHERE v > 0
----
bigint
|430|
