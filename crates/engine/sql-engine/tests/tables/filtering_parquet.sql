@let with format = 'PARQUET', partitioned_by = ARRAY['region']

@include shared/filtering.sql

-- A partition that holds only hidden rows is not listed.
@role by_region

@call lakeformation:CreateDataCellsFilter
{"TableData": {${of_table}, "Name": "north", "RowFilter": {"FilterExpression": "region = 'north'"}, "ColumnWildcard": {}}}

@grant by_region SELECT
{"DataCellsFilter": {${of_table}, "Name": "north"}}

@as by_region
SHOW PARTITIONS customers
----
varchar
|region=north|

@as by_region
SELECT * FROM "customers$partitions"
----
varchar
|north|

-- A table of one's own on the same files is no way round the filter.
@grant by_region CREATE_TABLE
{"Database": {"Name": "db"}}

@as by_region
CREATE EXTERNAL TABLE mine (card string) STORED AS PARQUET LOCATION '${lake}/db/customers/region=south'
----
! PERMISSION_DENIED
