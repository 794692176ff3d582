@let with format = 'TEXTFILE', partitioned_by = ARRAY['region']

@include shared/filtering.sql

-- A value that cannot be read is not quoted to a reader who may not see its row.
@file db/bad/f
{"k": 1, "n": 1}
{"k": 2, "n": "secret"}

CREATE EXTERNAL TABLE bad (k int, n int) ROW FORMAT SERDE 'org.openx.data.jsonserde.JsonSerDe'

@call lakeformation:CreateDataCellsFilter
{"TableData": {"TableCatalogId": "${account}", "DatabaseName": "db", "TableName": "bad", "Name": "one", "RowFilter": {"FilterExpression": "k = 1"}, "ColumnWildcard": {}}}

@grant by_rows SELECT
{"DataCellsFilter": {"TableCatalogId": "${account}", "DatabaseName": "db", "TableName": "bad", "Name": "one"}}

SELECT * FROM bad
----
! HIVE_BAD_DATA
~ secret

@as by_rows
SELECT * FROM bad
----
! HIVE_BAD_DATA
!~ secret
