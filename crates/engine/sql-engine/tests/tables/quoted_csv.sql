-- Declared tables that use OpenCSVSerde.
@database db

@let serde ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'

@file db/quoted/a.csv
id,note
"1","Lee, Ann"
2,"says ""hi"""
3,"two
lines"
4

CREATE EXTERNAL TABLE quoted (id int, note string) ${serde} TBLPROPERTIES ('skip.header.line.count' = '1')

SELECT * FROM quoted
----
integer, varchar
|1|Lee, Ann|
|2|says "hi"|
|3|two\nlines|
|4|NULL|

@file db/dialect/a.csv
~a;b~;~c^~d~

CREATE EXTERNAL TABLE dialect (a string, b string) ${serde}
WITH SERDEPROPERTIES ('separatorChar' = ';', 'quoteChar' = '~', 'escapeChar' = '^')

INSERT INTO dialect VALUES ('x;~^', 'y' || chr(10) || 'z')

SELECT * FROM dialect
----
varchar, varchar
|a;b|c~d|
|x;~^|y\nz|

-- A bad value is an error that names the file, the row and the column, unless the table asks for NULL.
@file db/bad/a.csv
1
many

CREATE EXTERNAL TABLE bad (amount int) ${serde}

SELECT * FROM bad
----
! HIVE_BAD_DATA
~ ${lake}/db/bad/a.csv
~ row 2
~ amount

ALTER TABLE bad SET TBLPROPERTIES ('use.null.for.invalid.data' = 'true')

SELECT * FROM bad
----
integer
|1|
|NULL|
