SELECT 7 / 2, -7 % 3, ARRAY[5, 6][1], round(2.5e0), round(-2.5e0)
----
integer, integer, integer, double, double
|3|-1|5|3.0|-3.0|

SELECT 1 / 0
----
! DIVISION_BY_ZERO

SELECT x FROM (VALUES 1, NULL, 2) t(x) ORDER BY x DESC
----
integer
|2|
|1|
|NULL|

SELECT x FROM (VALUES 1, NULL, 2) t(x) ORDER BY x
----
integer
|1|
|2|
|NULL|

SELECT x, row_number() OVER (ORDER BY x DESC) FROM (VALUES 1, NULL, 2) t(x)
----
integer, bigint
|1|2|
|2|1|
|NULL|3|

SELECT x + 1 FROM (VALUES 9223372036854775807) t(x)
----
! NUMERIC_VALUE_OUT_OF_RANGE

SELECT x + 1 FROM (VALUES 2147483647) t(x)
----
! NUMERIC_VALUE_OUT_OF_RANGE

SELECT -x FROM (VALUES -2147483648) t(x)
----
! NUMERIC_VALUE_OUT_OF_RANGE

SELECT abs(x) FROM (VALUES -9223372036854775808) t(x)
----
! NUMERIC_VALUE_OUT_OF_RANGE

SELECT sum(x) FROM (VALUES 9223372036854775807, 1) t(x)
----
! NUMERIC_VALUE_OUT_OF_RANGE

SELECT k, sum(x) FROM (VALUES (1, 9223372036854775807), (1, 1)) t(k, x) GROUP BY k
----
! NUMERIC_VALUE_OUT_OF_RANGE

SELECT sum(x) OVER () FROM (VALUES 9223372036854775807, 1) t(x)
----
! NUMERIC_VALUE_OUT_OF_RANGE

SELECT sum(DISTINCT x) FROM (VALUES 9223372036854775807, 1) t(x)
----
! NUMERIC_VALUE_OUT_OF_RANGE

SELECT sum(x) FROM (VALUES 2147483647, 1) t(x)
----
bigint
|2147483648|

-- Unlike Trino, which fails with an internal error.
SELECT sum(DECIMAL '99999999999999999999999999999999999999') FROM (VALUES 1, 2, 3) t(x)
----
! NUMERIC_VALUE_OUT_OF_RANGE

SELECT CAST(2.7e0 AS integer), CAST(-2.5e0 AS integer), CAST(DECIMAL '2.5' AS integer), CAST(DECIMAL '-2.49' AS bigint), CAST(REAL '0.5' AS tinyint)
----
integer, integer, integer, bigint, tinyint
|3|-3|3|-2|1|

SELECT DECIMAL '1.0' / DECIMAL '3.0', DECIMAL '2.00' / 3, 10 / DECIMAL '4.0', DECIMAL '-2.0' / DECIMAL '3.0'
----
decimal(3,1), decimal(3,2), decimal(12,1), decimal(3,1)
|0.3|0.67|2.5|-0.7|

SELECT avg(CAST(x AS decimal(5, 2))) FROM (VALUES 1, 2, 2) t(x)
----
decimal(5,2)
|1.67|

SELECT 1, 3000000000, floor(5), ceil(5), typeof('abc'), typeof(1e0), typeof(NULL)
----
integer, bigint, integer, integer, varchar, varchar, varchar
|1|3000000000|5|5|varchar(3)|double|unknown|

SELECT concat('a', CAST(NULL AS varchar)), greatest(1, NULL), least(NULL, 1), 'a' || CAST(NULL AS varchar)
----
varchar, integer, integer, varchar
|NULL|NULL|NULL|NULL|

SELECT substr('hello', -2), substr('hello', 0, 2), substr('hello', 2, -1), substr('hello', -9), substr('hello', 9), substr('héllo', 2, 2)
----
varchar, varchar, varchar, varchar, varchar, varchar
|lo|||||él|

SELECT split_part('a,b', ',', 3), split_part('a,b', ',', 2), split_part('a,', ',', 2)
----
varchar, varchar, varchar
|NULL|b||

SELECT regexp_replace('aaa', 'a', 'b')
----
varchar
|bbb|

SELECT 'a_b' LIKE 'a\_b', 'a\xb' LIKE 'a\_b', 'a_b' LIKE 'a#_b' ESCAPE '#', 'axb' LIKE 'a#_b' ESCAPE '#'
----
boolean, boolean, boolean, boolean
|false|true|true|false|

SELECT x LIKE 'a\_b', x LIKE 'a_b', x LIKE '%\', x NOT LIKE 'a%', x LIKE '%', x LIKE x FROM (VALUES 'a_b', 'a\xb', 'a\', 'a' || chr(10) || 'b', NULL) t(x)
----
boolean, boolean, boolean, boolean, boolean, boolean
|NULL|NULL|NULL|NULL|NULL|NULL|
|false|false|true|false|true|true|
|false|true|false|false|true|true|
|false|true|false|false|true|true|
|true|false|false|false|true|true|

SELECT trim(chr(9) || ' a ' || chr(10)), upper('ßé'), lower('ÉİΣ'), length(trim(chr(160) || 'a'))
----
varchar, varchar, varchar, bigint
|a|ßÉ|éiσ|2|

SELECT CAST('abcdef' AS varchar(3)), CAST('ab' AS char(4)), CAST('ab' AS char(4)) = 'ab', length(CAST('ab' AS char(4)))
----
varchar, char, boolean, bigint
|abc|ab  |true|4|

SELECT CAST(12345 AS varchar(3))
----
! INVALID_CAST_ARGUMENT

SELECT ARRAY[10, 20][3]
----
! INVALID_FUNCTION_ARGUMENT

SELECT ARRAY[10, 20][0]
----
! INVALID_FUNCTION_ARGUMENT

SELECT ARRAY[10, 20][x] FROM (VALUES -1) t(x)
----
! INVALID_FUNCTION_ARGUMENT

SELECT element_at(ARRAY[10, 20], 3), element_at(ARRAY[10, 20], -1), element_at(ARRAY[10, 20], -3)
----
integer, integer, integer
|NULL|20|NULL|

SELECT array_position(ARRAY[1], 2), array_remove(ARRAY[1, 1, 2], 1), array_sort(ARRAY[2, NULL, 1]), cardinality(ARRAY[ARRAY[1, 2], ARRAY[3, 4]])
----
bigint, array, array, bigint
|0|[2]|[1, 2, null]|2|

VALUES 1, 1, 2 EXCEPT ALL VALUES 1
----
integer
|1|
|2|

VALUES 1, 1, 2 INTERSECT ALL VALUES 1
----
integer
|1|

SELECT extract(dow FROM DATE '2024-03-03'), day_of_week(DATE '2024-03-04')
----
bigint, bigint
|7|1|

SELECT date_format(TIMESTAMP '2024-03-05 14:07:09.123', '%M %s %W %h %c %i|%a %b %d %e %f %H %I %j %k %l %m %p %r %S %T %v %x %Y %y %% %q')
----
varchar
|March 09 Tuesday 02 3 07|Tue Mar 05 5 123000 14 02 065 14 2 03 PM 02:07:09 PM 09 14:07:09 10 2024 2024 24 % q|

SELECT date_format(TIMESTAMP '2024-03-05 14:07:09', '%U')
----
! INVALID_FUNCTION_ARGUMENT

SELECT date_trunc('month', DATE '2024-03-05'), to_unixtime(TIMESTAMP '2024-03-05 14:07:09.250')
----
date, double
|2024-03-01|1.70964762925E9|

SELECT DATE '2024-03-05' - DATE '2024-03-01', TIMESTAMP '2024-03-01 00:00:00' - TIMESTAMP '2024-03-02 01:00:00.5'
----
interval day to second, interval day to second
|4 00:00:00.000|-1 01:00:00.500|

SELECT CAST(TIMESTAMP '2024-03-05 14:07:09.126' AS varchar), CAST(TIMESTAMP '2024-03-05 23:59:59.999' AS timestamp(2)), CAST(TIMESTAMP '1969-03-05 14:07:09.5' AS timestamp(0))
----
varchar, timestamp, timestamp
|2024-03-05 14:07:09.126|2024-03-06 00:00:00.00|1969-03-05 14:07:10|

SELECT 1 = '1'
----
! TYPE_MISMATCH

SELECT DATE '2024-01-01' = '2024-01-01'
----
! TYPE_MISMATCH

SELECT x = x, x <> x, x < 1, x > 1, x >= x, x IN (nan(), 1), x IS DISTINCT FROM x, x BETWEEN 0 AND infinity() FROM (VALUES nan()) t(x)
----
boolean, boolean, boolean, boolean, boolean, boolean, boolean, boolean
|false|true|false|false|false|false|false|false|

SELECT x = y, x < y, x IN (0e0, 1e0) FROM (VALUES (-0e0, 0e0)) t(x, y)
----
boolean, boolean, boolean
|true|false|true|

SELECT count(*) FROM (VALUES nan(), 1e0, -0e0) a(x) JOIN (VALUES nan(), 1e0, 0e0) b(y) ON x = y
----
bigint
|2|

SELECT x / y FROM (VALUES (0e0, 0e0), (1e0, 0e0), (-1e0, 0e0), (1e0, 2e0), (NULL, 1e0)) t(x, y) ORDER BY 1
----
double
|-Infinity|
|0.5|
|Infinity|
|NaN|
|NULL|

SELECT count(*) FROM (SELECT DISTINCT x FROM (VALUES 0e0, -0e0, nan(), nan()) t(x))
----
bigint
|2|

SELECT 5 ^ 2
----
! SYNTAX_ERROR

SELECT log(100)
----
! FUNCTION_NOT_FOUND

SELECT "X", t."x", "T".X FROM (VALUES 1) "t"("x")
----
integer, integer, integer
|1|1|1|

SELECT x, x, 1 AS x FROM (VALUES 2) t(x)
----
integer, integer, integer
|2|2|1|

SELECT date_parse('69', '%y'), date_parse('70', '%y'), date_diff('day', DATE '2024-03-05', DATE '2024-03-01')
----
timestamp, timestamp, bigint
|2069-01-01 00:00:00.000|1970-01-01 00:00:00.000|-4|

-- Unlike Trino, Athena reads a fraction as a double.
SELECT 1.5, 0.1 + 0.2
----
double, double
|1.5|0.30000000000000004|

-- Unlike Trino, an alias can leave the rows of an array whole.
SELECT r.a FROM UNNEST(ARRAY[CAST(ROW(1, 2) AS row(a int, b int))]) t(r)
----
integer
|1|

-- Unlike Trino, LIMIT may come before OFFSET.
SELECT x FROM (VALUES 1, 2, 3) t(x) ORDER BY x LIMIT 1 OFFSET 1
----
integer
|2|
