-- Declared tables that use RegexSerDe and GrokSerDe.
@database db

@file db/log/a.log
GET /tea 200
get /jam many
at noon PUT /pot 201 was seen

-- A regular expression must match the whole line. A line that does not match is a row of NULLs.
CREATE EXTERNAL TABLE exact (verb string, path string, status int)
ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.RegexSerDe' WITH SERDEPROPERTIES ('input.regex' = '([A-Z]+) (\\S+) (\\S+)')
LOCATION '${lake}/db/log'

SELECT * FROM exact
----
varchar, varchar, integer
|GET|/tea|200|
|NULL|NULL|NULL|
|NULL|NULL|NULL|

CREATE EXTERNAL TABLE any_case (verb string, path string, status int)
ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.RegexSerDe'
WITH SERDEPROPERTIES ('input.regex' = '([A-Z]+) (\\S+) (\\S+)', 'input.regex.case.insensitive' = 'true')
LOCATION '${lake}/db/log'

SELECT path, status FROM any_case WHERE verb IS NOT NULL
----
varchar, integer
|/jam|NULL|
|/tea|200|

-- A grok pattern may match a part of the line.
CREATE EXTERNAL TABLE grokked (verb string, path string, status int)
ROW FORMAT SERDE 'com.amazonaws.glue.serde.GrokSerDe'
WITH SERDEPROPERTIES ('input.format' = '%{VERB:verb} %{NOTSPACE:path} %{INT:status}', 'input.grokCustomPatterns' = 'VERB GET|PUT')
LOCATION '${lake}/db/log'

SELECT * FROM grokked
----
varchar, varchar, integer
|GET|/tea|200|
|NULL|NULL|NULL|
|PUT|/pot|201|
