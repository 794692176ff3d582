@let with format = 'AVRO'

@include shared/round_trip.sql

CREATE TABLE snappy WITH (format = 'AVRO', write_compression = 'SNAPPY') AS SELECT * FROM many

CREATE TABLE zstd WITH (format = 'AVRO', write_compression = 'ZSTD') AS SELECT * FROM snappy

CREATE TABLE uncompressed WITH (format = 'AVRO', write_compression = 'NONE') AS SELECT * FROM zstd

SELECT count(*), sum(x), count(s) FROM uncompressed
----
bigint, bigint, bigint
|10001|50005000|7501|

@include shared/damaged_file.sql

CREATE TABLE written WITH (format = 'AVRO') AS SELECT 1 AS a, 2 AS b

-- Columns are matched by name, and a number may be widened.
CREATE EXTERNAL TABLE swapped (B bigint, a int) STORED AS AVRO LOCATION '${lake}/db/written'

SELECT b, a FROM swapped
----
bigint, integer
|2|1|

-- The table's schema finds a field by its alias, and gives a missing field its default.
CREATE EXTERNAL TABLE resolved (renamed bigint, added string) STORED AS AVRO LOCATION '${lake}/db/written'
TBLPROPERTIES ('avro.schema.literal' = '{"type": "record", "name": "r", "fields": [{"name": "renamed", "aliases": ["b"], "type": ["null", "long"]}, {"name": "added", "type": "string", "default": "none"}]}')

SELECT * FROM resolved
----
bigint, varchar
|2|none|
