@let with format = 'ORC'

@include shared/round_trip.sql

CREATE TABLE snappy WITH (format = 'ORC', write_compression = 'SNAPPY') AS SELECT * FROM many

CREATE TABLE zstd WITH (format = 'ORC', write_compression = 'ZSTD') AS SELECT * FROM snappy

CREATE TABLE uncompressed WITH (format = 'ORC', write_compression = 'NONE') AS SELECT * FROM zstd

SELECT count(*), sum(x), count(s) FROM uncompressed
----
bigint, bigint, bigint
|10001|50005000|7501|

@include shared/damaged_file.sql

CREATE TABLE written WITH (format = 'ORC') AS SELECT 1 AS a, 2 AS b

-- A declared table's columns are matched by position unless it says otherwise, and a number may be widened.
CREATE EXTERNAL TABLE swapped (B bigint, a int) STORED AS ORC LOCATION '${lake}/db/written'

SELECT b, a FROM swapped
----
bigint, integer
|1|2|

ALTER TABLE swapped SET TBLPROPERTIES ('orc.column.index.access' = 'false')

SELECT b, a FROM swapped
----
bigint, integer
|2|1|
