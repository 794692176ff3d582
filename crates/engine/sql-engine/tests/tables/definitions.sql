-- DDL, SHOW and DESCRIBE.
@database db

CREATE SCHEMA other COMMENT 'Spare' WITH DBPROPERTIES ('a' = '1')

CREATE DATABASE IF NOT EXISTS other

CREATE DATABASE other
----
! ALREADY_EXISTS

ALTER DATABASE other SET DBPROPERTIES ('b' = '2')

@call glue:GetDatabase
{"Name": "other"}
----
~ "Description":"Spare"
~ "Parameters":{"a":"1","b":"2"}

SHOW DATABASES LIKE 'o.*'
----
varchar
|other|

CREATE VIEW other.v AS SELECT 1 AS a

DROP DATABASE other
----
! GENERIC_USER_ERROR
~ is not empty

DROP DATABASE other CASCADE

DROP DATABASE IF EXISTS other

SHOW DATABASES
----
varchar
|db|

CREATE EXTERNAL TABLE t (id int COMMENT 'The key', `a b` struct<x:array<string>>, m map<string,decimal(5,2)>)
COMMENT 'Mine' PARTITIONED BY (day date) STORED AS PARQUET TBLPROPERTIES ('team' = 'sales')

CREATE EXTERNAL TABLE t (id int)
----
! TABLE_ALREADY_EXISTS

CREATE EXTERNAL TABLE IF NOT EXISTS t (other int)

SELECT column_name, data_type, extra_info FROM information_schema.columns WHERE table_name = 't' ORDER BY ordinal_position
----
varchar, varchar, varchar
|id|integer|NULL|
|a b|row(x array(varchar))|NULL|
|m|map(varchar, decimal(5,2))|NULL|
|day|date|partition key|

DESCRIBE t
----
~ The key
~ struct<x:array<string>>
~ # Partition Information

DESCRIBE FORMATTED t
----
~ ${lake}/db/t
~ ParquetHiveSerDe

SHOW CREATE TABLE t
----
~ CREATE EXTERNAL TABLE
~ `id` int COMMENT 'The key'
~ COMMENT 'Mine'
~ PARTITIONED BY
~ `day` date

SHOW TBLPROPERTIES t('team')
----
varchar
|sales|

ALTER TABLE t UNSET TBLPROPERTIES ('team', 'absent')
----
! NOT_FOUND

ALTER TABLE t UNSET TBLPROPERTIES IF EXISTS ('team', 'absent')

SHOW TBLPROPERTIES t('team')
----
! NOT_FOUND

ALTER TABLE t REPLACE COLUMNS (id int, word string)

ALTER TABLE t CHANGE COLUMN id number bigint

SHOW COLUMNS IN t
----
varchar
|day|
|number|
|word|

CREATE TABLE numbers AS SELECT * FROM (VALUES (1, 'a'), (2, 'b')) v(n, s)

CREATE TABLE nothing AS SELECT * FROM numbers WITH NO DATA

SELECT count(*), max(s) FROM nothing
----
bigint, varchar
|0|NULL|

SHOW TABLES LIKE 'n*'
----
varchar
|nothing|
|numbers|

INSERT INTO numbers VALUES ('a', 1)
----
! TYPE_MISMATCH

CREATE TABLE bad AS SELECT 1
----
! MISSING_COLUMN_NAME

CREATE TABLE bad AS SELECT 1 a, 2 A
----
! DUPLICATE_COLUMN_NAME

CREATE TABLE bad AS SELECT NULL a
----
! COLUMN_TYPE_UNKNOWN

PREPARE above FROM SELECT s FROM numbers WHERE n > ?

EXECUTE above USING 1
----
varchar
|b|

DEALLOCATE PREPARE above

EXECUTE above USING 1
----
! InvalidRequestException
~ above was not found

UNLOAD (SELECT * FROM numbers) TO '${lake}/out' WITH (format = 'TEXTFILE', field_delimiter = ';')

UNLOAD (SELECT * FROM numbers) TO '${lake}/out' WITH (format = 'JSON')
----
! HIVE_PATH_ALREADY_EXISTS

CREATE EXTERNAL TABLE unloaded (line string) LOCATION '${lake}/out'

SELECT * FROM unloaded
----
varchar
|1;a|
|2;b|

-- Dropping a table leaves its files.
DROP TABLE numbers

SELECT * FROM numbers
----
! TABLE_NOT_FOUND

ALTER TABLE nothing SET LOCATION '${lake}/db/numbers'

SELECT sum(n) FROM nothing
----
bigint
|3|

-- Nothing outside the lake is read or written.
CREATE EXTERNAL TABLE outside (line string) LOCATION '${lake}-outside'

SELECT * FROM outside
----
! PERMISSION_DENIED

INSERT INTO outside VALUES ('x')
----
! PERMISSION_DENIED
