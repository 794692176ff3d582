@let with format = 'PARQUET'

@include shared/round_trip.sql

CREATE TABLE snappy WITH (format = 'PARQUET', write_compression = 'SNAPPY') AS SELECT * FROM many

CREATE TABLE zstd WITH (format = 'PARQUET', write_compression = 'ZSTD') AS SELECT * FROM snappy

CREATE TABLE uncompressed WITH (format = 'PARQUET', write_compression = 'NONE') AS SELECT * FROM zstd

SELECT count(*), sum(x), count(s) FROM uncompressed
----
bigint, bigint, bigint
|10001|50005000|7501|

@include shared/damaged_file.sql

CREATE TABLE written WITH (format = 'PARQUET') AS SELECT 1 AS a, 2 AS b

-- Columns are matched by name unless the table says otherwise, and a number may be widened.
CREATE EXTERNAL TABLE swapped (B bigint, a int) STORED AS PARQUET LOCATION '${lake}/db/written'

SELECT b, a FROM swapped
----
bigint, integer
|2|1|

ALTER TABLE swapped SET TBLPROPERTIES ('parquet.column.index.access' = 'true')

SELECT b, a FROM swapped
----
bigint, integer
|1|2|
