@let with table_type = 'ICEBERG', is_external = false, partitioning = ARRAY['region']

@include shared/filtering.sql

-- The filters follow a renamed column, and also apply to the past.
@let first
SELECT snapshot_id FROM "customers$snapshots"

ALTER TABLE customers CHANGE card number string

INSERT INTO customers VALUES (5, 'Eve', '50', '4000', 'south'), (6, 'Fay', 'secret', '4999', 'south')

@as by_rows
SELECT name FROM customers
----
varchar
|Ann|
|Ben|
|Eve|

@as by_rows
SELECT * FROM customers FOR VERSION AS OF ${first}
----
integer, varchar, varchar, varchar
|1|Ann|10|north|
|2|Ben|20|north|

@as by_columns
SELECT number FROM customers
----
! COLUMN_NOT_FOUND

@as by_columns
SELECT card FROM customers FOR VERSION AS OF ${first}
----
! COLUMN_NOT_FOUND

@as by_rows
SELECT * FROM "customers$snapshots"
----
! PERMISSION_DENIED
