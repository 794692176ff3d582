-- A grant by LF-Tag covers the columns that have the tag. A column inherits it unless it has its own value.
@govern

@database db

CREATE TABLE people AS SELECT 1 AS id, 'ann' AS name, '4111' AS card

@call lakeformation:CreateLFTag
{"TagKey": "level", "TagValues": ["open", "secret"]}

@role analyst

@grant analyst SELECT
{"LFTagPolicy": {"ResourceType": "TABLE", "Expression": [{"TagKey": "level", "TagValues": ["open"]}]}}

@as analyst
SELECT * FROM people
----
! PERMISSION_DENIED

@call lakeformation:AddLFTagsToResource
{"Resource": {"Database": {"Name": "db"}}, "LFTags": [{"TagKey": "level", "TagValues": ["open"]}]}

@as analyst
SELECT * FROM people
----
integer, varchar, varchar
|1|ann|4111|

@call lakeformation:AddLFTagsToResource
{"Resource": {"TableWithColumns": {"DatabaseName": "db", "Name": "people", "ColumnNames": ["card"]}}, "LFTags": [{"TagKey": "level", "TagValues": ["secret"]}]}

@as analyst
SELECT * FROM people
----
integer, varchar
|1|ann|

-- A writer may add rows without being able to read them.
@role writer

@grant writer INSERT
{"Table": {"DatabaseName": "db", "Name": "people"}}

@as writer
INSERT INTO people VALUES (2, 'bo', '4222')

@as writer
SELECT id FROM people
----
! PERMISSION_DENIED

@as analyst
SELECT name FROM people
----
varchar
|ann|
|bo|
