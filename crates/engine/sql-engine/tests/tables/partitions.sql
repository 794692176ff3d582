@database db

@file db/t/k=a/n=1/f
1,x

@file db/t/k=b%2Fc/n=2/f
2,y

@file db/t/k=a/n=oops/f
0,never

@file elsewhere/f
3,z

CREATE EXTERNAL TABLE t (id int) PARTITIONED BY (k string, n int) ROW FORMAT DELIMITED FIELDS TERMINATED BY ','

-- A folder is read only once it is a partition.
SELECT count(*) FROM t
----
bigint
|0|

MSCK REPAIR TABLE t
----
~ Added partition to metastore t:k=a/n=1
~ n=oops

ALTER TABLE t ADD PARTITION (n = 3, k = 'z') LOCATION '${lake}/elsewhere'

ALTER TABLE t ADD IF NOT EXISTS PARTITION (n = 3, k = 'z')

-- The statement adds both partitions or neither.
ALTER TABLE t ADD PARTITION (k = 'new', n = 9) PARTITION (k = 'z', n = 3)
----
! ALREADY_EXISTS

SHOW PARTITIONS t
----
varchar
|k=a/n=1|
|k=b%2Fc/n=2|
|k=z/n=3|

SELECT * FROM t
----
integer, varchar, integer
|1|a|1|
|2|b/c|2|
|3|z|3|

SELECT id FROM t WHERE n * 2 = 4 OR k = 'z'
----
integer
|2|
|3|

SELECT * FROM "t$partitions" WHERE n > 1 ORDER BY n DESC
----
varchar, integer
|z|3|
|b/c|2|

ALTER TABLE t PARTITION (k = 'z', n = 3) RENAME TO PARTITION (k = 'y', n = 4)

ALTER TABLE t DROP PARTITION (k = 'b/c'), PARTITION (k = 'a', n = 1)

-- A partition is read with its own columns.
ALTER TABLE t ADD COLUMNS (word string)

SELECT * FROM t
----
integer, varchar, varchar, integer
|3|NULL|y|4|

ALTER TABLE t PARTITION (k = 'y', n = 4) ADD COLUMNS (word string)

-- Dropping a partition has left its files.
ALTER TABLE t PARTITION (k = 'y', n = 4) SET LOCATION '${lake}/db/t/k=a/n=1'

SELECT * FROM t
----
integer, varchar, varchar, integer
|1|x|y|4|

-- A write creates the partitions that it needs. An empty value becomes NULL.
CREATE TABLE w WITH (partitioned_by = ARRAY['k']) AS SELECT * FROM (VALUES (1, 'a/b'), (2, NULL), (3, '..')) v(n, k)

INSERT INTO w VALUES (4, 'a/b'), (5, ''), (6, 'new')

SELECT k, sum(n) FROM w GROUP BY k
----
varchar, bigint
|..|3|
|NULL|7|
|a/b|5|
|new|6|

SELECT count(*) FROM "w$partitions"
----
bigint
|4|

CREATE TABLE wide WITH (partitioned_by = ARRAY['x']) AS SELECT 1 AS n, x FROM UNNEST(sequence(0, 1000)) a(x)
----
! HIVE_TOO_MANY_OPEN_PARTITIONS

-- A partition that the filter prunes is not opened.
@file db/w/k=new/damaged
This is not Parquet.

SELECT sum(n) FROM w WHERE k = 'a/b'
----
bigint
|5|

SELECT sum(n) FROM w
----
! HIVE_BAD_DATA
