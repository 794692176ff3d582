-- Every type is written with CTAS and INSERT, and read back. ${with} holds the table's properties.
@database db

CREATE TABLE every WITH (${with}) AS SELECT
  2 AS i, true AS b, BIGINT '9007199254740993' AS l, REAL '1.5' AS r, 0.1 AS d, 'é "x"' AS s, X'00ff' AS y,
  DATE '1969-12-31' AS day, TIMESTAMP '2024-02-29 01:02:03.456' AS ts, DECIMAL '-12.30' AS m, ARRAY[1, NULL] AS a,
  MAP(ARRAY['k'], ARRAY[ARRAY['v']]) AS p, CAST(ROW(1, 'x') AS row(n int, w varchar)) AS o

INSERT INTO every (i) VALUES (3)

SELECT i, b, l, CAST(r AS double), d, s, y, day, ts = TIMESTAMP '2024-02-29 01:02:03.456', m, a, p, o FROM every
----
integer, boolean, bigint, double, double, varchar, varbinary, date, boolean, decimal(4,2), array, map, row
|2|true|9007199254740993|1.5|0.1|é "x"|00 ff|1969-12-31|true|-12.30|[1, null]|{k=[v]}|{n=1, w=x}|
|3|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|

SELECT i FROM every WHERE l > 9007199254740992 AND day < DATE '1970-01-01' AND m < 0 AND o.w = 'x'
----
integer
|2|

SELECT i FROM every WHERE s IS NULL
----
integer
|3|

-- These rows fill more than one batch.
CREATE TABLE many WITH (${with}) AS SELECT x, if(x % 4 > 0, CAST(x AS varchar)) AS s FROM UNNEST(sequence(1, 10000)) t(x)

SELECT count(*), sum(x), count(s), count_if(s = CAST(x AS varchar)) FROM many
----
bigint, bigint, bigint, bigint
|10000|50005000|7500|7500|

SELECT s FROM many WHERE x BETWEEN 8191 AND 8193
----
varchar
|8191|
|8193|
|NULL|

-- A write that fails late leaves neither a row nor a table.
INSERT INTO many SELECT 1 / (x - 9999), s FROM many
----
! DIVISION_BY_ZERO

CREATE TABLE failed WITH (${with}) AS SELECT 1 / (x - 9999) AS n FROM many
----
! DIVISION_BY_ZERO

SELECT count(*) FROM many
----
bigint
|10000|

SELECT * FROM failed
----
! TABLE_NOT_FOUND

-- An older file lacks a newer column.
ALTER TABLE many ADD COLUMNS (added int)

INSERT INTO many VALUES (0, 'new', 7)

SELECT x, added FROM many WHERE x < 2
----
bigint, integer
|0|7|
|1|NULL|
