SELECT y FROM (VALUES 1) t(x)
----
! COLUMN_NOT_FOUND

SELECT x FROM (VALUES 1) a(x), (VALUES 2) b(x)
----
! AMBIGUOUS_NAME

SELECT nonsense(1)
----
! FUNCTION_NOT_FOUND

SELECT 1 +
----
! SYNTAX_ERROR

SELECT x FROM (VALUES 1) t(x) WHERE x
----
! TYPE_MISMATCH

SELECT -x AS x FROM (VALUES 1, 2, 3) t(x) ORDER BY x LIMIT 2
----
integer
|-3|
|-2|

SELECT x AS y FROM (VALUES (1, 9), (2, 8), (3, 7)) t(x, z) ORDER BY z + y * 2 DESC OFFSET 1
----
integer
|2|
|1|

SELECT DISTINCT x % 2 FROM (VALUES 1, 2, 3, NULL) t(x) ORDER BY x % 2 DESC NULLS FIRST FETCH FIRST 2 ROWS ONLY
----
integer
|NULL|
|1|

SELECT x FROM (VALUES 1) t(x) LIMIT 0
----
integer

SELECT * FROM (SELECT x FROM (VALUES 3, 1, 2) t(x) ORDER BY x DESC LIMIT 2) ORDER BY 1
----
integer
|2|
|3|

SELECT * FROM (VALUES (1, 'a'), (2, 'b'), (NULL, 'c')) l(k, a) JOIN (VALUES (1e0, 'x'), (3, 'y'), (NULL, 'z')) r(k, b) USING (k)
----
double, varchar, varchar
|1.0|a|x|

SELECT * FROM (VALUES (1, 'a'), (2, 'b'), (NULL, 'c')) l(k, a) FULL JOIN (VALUES (1, 'x'), (3, 'y'), (NULL, 'z')) r(k, b) USING (k)
----
integer, varchar, varchar
|1|a|x|
|2|b|NULL|
|3|NULL|y|
|NULL|NULL|z|
|NULL|c|NULL|

SELECT * FROM (VALUES 1, 2, 3) l(a) LEFT JOIN (VALUES 1, 2) r(b) ON a = b AND b > 1
----
integer, integer
|1|NULL|
|2|2|
|3|NULL|

SELECT * FROM (VALUES 1, 2, 3) l(a) RIGHT JOIN (VALUES 1, 2) r(b) ON a < b
----
integer, integer
|1|2|
|NULL|1|

SELECT * FROM (VALUES 1, 2) l(a) LEFT JOIN (SELECT 1 AS b, 'found' AS c) r ON a = b WHERE coalesce(c, 'none') = 'none'
----
integer, integer, varchar
|2|NULL|NULL|

SELECT * FROM (VALUES 1, NULL) l(a) JOIN (VALUES 1, NULL) r(b) ON a IS NOT DISTINCT FROM b
----
integer, integer
|1|1|
|NULL|NULL|

SELECT * FROM (VALUES (1, NULL), (NULL, 1)) l(a, b) JOIN (VALUES (1, NULL), (NULL, 1)) r(c, d) ON a IS NOT DISTINCT FROM c AND b = d, (VALUES 1, NULL) s(e) WHERE e = b
----
integer, integer, integer, integer, integer
|NULL|1|NULL|1|1|

SELECT a.*, b.x FROM ((VALUES 1) a(x) CROSS JOIN (VALUES 2, 3) b(x)), (VALUES 3) c(x) WHERE b.x = c.x
----
integer, integer
|1|3|

WITH a(x) AS (VALUES 1, 2), b AS (SELECT x * 10 AS y FROM a) SELECT p.x, q.x, y FROM a p JOIN a q ON p.x < q.x, b
----
integer, integer, integer
|1|2|10|
|1|2|20|

WITH a AS (SELECT 1 AS x) SELECT * FROM (WITH a AS (SELECT x + 1 AS x FROM a) SELECT * FROM a), a
----
integer, integer
|2|1|

WITH RECURSIVE n(i, path) AS (SELECT 1, CAST('1' AS varchar) UNION ALL SELECT i + 1, path || '.' FROM n WHERE i < 4) SELECT * FROM n
----
integer, varchar
|1|1|
|2|1.|
|3|1..|
|4|1...|

WITH RECURSIVE up(id) AS (VALUES 3 UNION ALL SELECT parent FROM up JOIN (VALUES (3, 2), (2, 1), (1, NULL)) e(child, parent) ON child = id) SELECT * FROM up
----
integer
|1|
|2|
|3|
|NULL|

SELECT 1, 'a' UNION SELECT 1, 'a' UNION ALL SELECT 2.5e0, NULL UNION ALL SELECT NULL, 'bc' ORDER BY 1
----
double, varchar
|1.0|a|
|2.5|NULL|
|NULL|bc|

VALUES 1, 2, NULL, NULL INTERSECT VALUES 2, NULL
----
integer
|2|
|NULL|

VALUES 1, 1, 2, NULL EXCEPT VALUES 2
----
integer
|1|
|NULL|

(SELECT 1 UNION SELECT 2) EXCEPT SELECT 2 INTERSECT SELECT 2
----
integer
|1|

SELECT 1 UNION SELECT 'a'
----
! TYPE_MISMATCH

SELECT 1 UNION SELECT 1, 2
----
! TYPE_MISMATCH

SELECT (SELECT max(y) FROM (VALUES 1, 2) u(y)), (SELECT y FROM (VALUES 1) u(y) WHERE y > 5), ((SELECT 1) + 2), (SELECT x + 1) FROM (VALUES 7) t(x)
----
integer, integer, integer, integer
|2|NULL|3|8|

SELECT (SELECT y FROM (VALUES 1, 2) u(y))
----
! SUBQUERY_MULTIPLE_ROWS

SELECT x, (SELECT count(*) FROM (VALUES 1, 1, 2) u(y) WHERE y = x), (SELECT sum(CAST(y AS bigint)) + 1 FROM (VALUES 1, 1, 2) u(y) WHERE y = x), (SELECT name FROM (VALUES (1, 'a'), (2, 'b')) u(y, name) WHERE y = x), (SELECT coalesce(max(y), -1) FROM (VALUES 1) u(y) WHERE y = x), (SELECT count(*) + 1 FROM (VALUES 1) u(y) WHERE y = x) FROM (VALUES 1, 3, NULL) t(x)
----
integer, bigint, bigint, varchar, integer, bigint
|1|2|3|a|1|2|
|3|0|NULL|NULL|-1|1|
|NULL|0|NULL|NULL|-1|1|

SELECT x, (SELECT count(*) FROM (VALUES 1, 1, 2) u(y) WHERE y < x), (SELECT max(y) FROM (VALUES 1, 2) u(y) WHERE y <> x) FROM (VALUES 1, 3, 3, NULL) t(x)
----
integer, bigint, integer
|1|0|2|
|3|3|2|
|3|3|2|
|NULL|0|NULL|

SELECT x, EXISTS (SELECT 1 FROM (VALUES 1, 2) u(y) WHERE y > x) FROM (VALUES 0, 1, 2) t(x)
----
integer, boolean
|0|true|
|1|true|
|2|false|

SELECT x, (SELECT y FROM (VALUES (1, 5), (1, 7), (2, 6)) u(k, y) WHERE k = x ORDER BY y DESC LIMIT 1) FROM (VALUES 1, 2) t(x)
----
integer, integer
|1|7|
|2|6|

SELECT x, x IN (VALUES 1, 2), x IN (VALUES 1, NULL), x NOT IN (SELECT y FROM (VALUES 1) u(y) WHERE false), EXISTS (SELECT 1 FROM (VALUES 1) u(y) WHERE y = x) FROM (VALUES 1, 3, NULL) t(x)
----
integer, boolean, boolean, boolean, boolean
|1|true|true|true|true|
|3|false|NULL|true|false|
|NULL|NULL|NULL|true|false|

SELECT x FROM (VALUES 1, 3, NULL) t(x) WHERE x NOT IN (VALUES 1, 2)
----
integer
|3|

SELECT x FROM (VALUES 1, 3, NULL) t(x) WHERE x NOT IN (VALUES 1, NULL)
----
integer

SELECT x FROM (VALUES 1, 3, NULL) t(x) WHERE x NOT IN (SELECT y FROM (VALUES 1) u(y) WHERE y > 1)
----
integer
|1|
|3|
|NULL|

SELECT x FROM (VALUES 1, 2, 3, NULL) t(x) WHERE x = 2 OR x NOT IN (VALUES 1, 2) OR EXISTS (SELECT 1 FROM (VALUES 9) u(y) WHERE y = x)
----
integer
|2|
|3|

SELECT k, x FROM (VALUES (1, 1), (1, 2), (2, 1), (3, NULL)) t(k, x) WHERE x NOT IN (SELECT y FROM (VALUES (1, 1), (2, NULL)) u(j, y) WHERE j = k)
----
integer, integer
|1|2|
|3|NULL|

SELECT x FROM (VALUES 1, 2, 3) t(x) WHERE EXISTS (SELECT * FROM (VALUES 2, 3) u(y) WHERE y > x) AND NOT EXISTS (SELECT * FROM (VALUES 1) u(y) WHERE y = x)
----
integer
|2|

SELECT a, b FROM (VALUES (1, 2), (1, 3)) t(a, b) WHERE (a, b) IN (SELECT 1, 3)
----
integer, integer
|1|3|

SELECT x > ALL (VALUES 1e0, 2e0), x <= ALL (VALUES 1e0, 2e0), x = ALL (VALUES 1e0), x <> ALL (VALUES 1e0), x > ALL (SELECT 1e0 WHERE false) FROM (VALUES nan()) t(x)
----
boolean, boolean, boolean, boolean, boolean
|false|false|false|true|true|

SELECT x, x > ALL (VALUES 1, 2), x > ANY (VALUES 1, NULL), x <= ALL (SELECT 1 WHERE false), x = ALL (VALUES 1, 1), x <> ALL (VALUES 1, 2) FROM (VALUES 1, 3, NULL) t(x)
----
integer, boolean, boolean, boolean, boolean, boolean
|1|false|NULL|true|true|false|
|3|true|true|true|false|true|
|NULL|NULL|NULL|true|NULL|NULL|

SELECT k, sum(CASE WHEN v IN (VALUES 10) THEN 1 ELSE 0 END), (SELECT max(y) FROM (VALUES 1, 2) u(y) WHERE y = k) FROM (VALUES (1, 10), (1, 5), (2, 20)) t(k, v) GROUP BY k HAVING sum(v) > (SELECT 1 FROM (VALUES 1))
----
integer, bigint, integer
|1|1|1|
|2|0|2|

SELECT k FROM (VALUES (1, 10), (1, 5), (2, 20)) t(k, v) GROUP BY k HAVING sum(v) IN (VALUES 15)
----
integer
|1|

SELECT count(*) FROM (VALUES 1, 2) t(x) TABLESAMPLE BERNOULLI (100)
----
bigint
|2|

SELECT date, "limit", first.value AS offset, 1 end_date FROM (VALUES (1, 2, 3)) first(date, "limit", value) -- names that are not reserved
----
integer, integer, integer, integer
|1|2|3|1|

SELECT k, NOT (k IN (1, 2) AND k IN (3, 4)), k NOT IN (1, 2) OR k NOT IN (3, 4), k = 1 AND k = 2, k <> 1 OR k <> 2, k IN (1, 2) AND k NOT IN (1, 2, 3), k IN (1, 2) OR k NOT IN (1, 2), (k = 1 OR k = 2) AND (k = 3 OR k = 4) FROM (VALUES 1, NULL) t(k)
----
integer, boolean, boolean, boolean, boolean, boolean, boolean, boolean
|1|true|true|false|true|false|true|false|
|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|

SELECT k FROM (VALUES 1, 2) t(k) WHERE EXISTS (SELECT count(*) FROM (VALUES 1) u(k) WHERE u.k = t.k)
----
integer
|1|
|2|

SELECT k, (SELECT approx_distinct(k) FROM (VALUES 1) u(k) WHERE u.k = t.k) FROM (VALUES 1, 2) t(k)
----
integer, bigint
|1|1|
|2|0|

-- Unlike Trino, which refuses it.
SELECT k, (SELECT count(*) FROM (VALUES 1, 1, 3) u(k) WHERE u.k = t.k HAVING count(*) < 2) FROM (VALUES 1, 2, 3) t(k) WHERE k IN (SELECT count(*) + t.k FROM (VALUES 9) u(k) WHERE u.k = t.k)
----
integer, bigint
|1|NULL|
|2|0|
|3|1|

SELECT * FROM (VALUES (1, NULL), (NULL, NULL)) a(x, y) JOIN (VALUES 1, NULL) b(x) ON a.x = b.x JOIN (VALUES CAST(NULL AS integer)) c(y) ON a.y IS NOT DISTINCT FROM c.y
----
integer, unknown, integer, integer
|1|NULL|1|NULL|

WITH RECURSIVE f(a, b) AS (SELECT 1, 1 UNION ALL SELECT b, a + b FROM f WHERE b < 9) SELECT a FROM f
----
integer
|1|
|1|
|2|
|3|
|5|
|8|
