-- Column, row and cell filters on a table that is partitioned by region. ${with} holds the table's properties.
@govern

@database db

CREATE TABLE customers WITH (${with}) AS SELECT id, CAST(name AS varchar) AS name, CAST(spent AS varchar) AS spent, CAST(card AS varchar) AS card, CAST(region AS varchar) AS region
FROM (VALUES (1, 'Ann', '10', '4111', 'north'), (2, 'Ben', '20', '4222', 'north'), (0, 'Cleo', 'secret', '4333', 'south'), (4, 'Dan', 'secret', NULL, 'north')) t(id, name, spent, card, region)

CREATE VIEW everyone AS SELECT name, spent FROM customers

@let table {"Table": {"DatabaseName": "db", "Name": "customers"}}

@let of_table "TableCatalogId": "${account}", "DatabaseName": "db", "TableName": "customers"

-- Without a grant there is no access, and DESCRIBE shows no row.
@role by_columns

@as by_columns
SELECT count(*) FROM customers
----
! PERMISSION_DENIED

@grant by_columns DESCRIBE
${table}

@as by_columns
SELECT count(*) FROM customers
----
! PERMISSION_DENIED

@revoke by_columns DESCRIBE
${table}

-- A hidden column does not exist for the reader.
@grant by_columns SELECT
{"TableWithColumns": {"DatabaseName": "db", "Name": "customers", "ColumnWildcard": {"ExcludedColumnNames": ["card", "spent"]}}}

@as by_columns
SELECT * FROM customers
----
integer, varchar, varchar
|0|Cleo|south|
|1|Ann|north|
|2|Ben|north|
|4|Dan|north|

@as by_columns
SELECT name FROM customers WHERE card = '4111'
----
! COLUMN_NOT_FOUND

@as by_columns
SELECT name FROM customers ORDER BY card
----
! COLUMN_NOT_FOUND

@as by_columns
SHOW CREATE TABLE customers
----
~ `name`
!~ `card`

@as by_columns
SELECT column_name FROM information_schema.columns WHERE table_name = 'customers'
----
varchar
|id|
|name|
|region|

-- The row filter tests a column that the reader cannot see. It hides the row in which that column is NULL.
@role by_rows

@call lakeformation:CreateDataCellsFilter
{"TableData": {${of_table}, "Name": "low_cards", "RowFilter": {"FilterExpression": "card < '4300'"}, "ColumnNames": ["id", "name", "spent", "region"]}}

@grant by_rows SELECT
{"DataCellsFilter": {${of_table}, "Name": "low_cards"}}

@as by_rows
SELECT * FROM customers
----
integer, varchar, varchar, varchar
|1|Ann|10|north|
|2|Ben|20|north|

-- No aggregate is answered from the statistics of files or from the list of partitions.
@as by_rows
SELECT count(*) FROM customers
----
bigint
|2|

@as by_rows
SELECT min(id), max(id), max(spent), max(region) FROM customers
----
integer, integer, varchar, varchar
|1|2|20|north|

@as by_rows
SELECT DISTINCT region FROM customers
----
varchar
|north|

@as by_rows
SELECT guess, c.id, guess IN (SELECT name FROM customers) FROM (VALUES 'Ann', 'Cleo') t(guess) LEFT JOIN customers c ON c.name = guess
----
varchar, integer, boolean
|Ann|1|true|
|Cleo|NULL|false|

@as by_rows
SELECT name FROM customers ORDER BY id LIMIT 1
----
varchar
|Ann|

-- These expressions fail on the hidden rows, as root sees, so they must never run on them.
SELECT count(*) FROM customers WHERE CAST(spent AS int) > 0
----
! INVALID_CAST_ARGUMENT
~ secret

@as by_rows
SELECT count(*) FROM customers WHERE CAST(spent AS int) > 0 AND 10 / id > 0
----
bigint
|2|

@as by_rows
SELECT count(*) FROM customers a JOIN customers b ON CAST(a.spent AS int) = CAST(b.spent AS int)
----
bigint
|2|

@as by_rows
SELECT count(*) FROM customers WHERE 1 / (codepoint(CAST(substr(region, 1, 1) AS varchar(1))) - 115) = 0
----
bigint
|2|

-- A plain view runs with the reader's own filters.
@grant by_rows SELECT
{"Table": {"DatabaseName": "db", "Name": "everyone"}}

@as by_rows
SELECT name FROM everyone WHERE CAST(spent AS int) > 0
----
varchar
|Ann|
|Ben|

@as by_rows
SELECT "$path" FROM customers
----
! COLUMN_NOT_FOUND

@as by_rows
EXPLAIN SELECT * FROM customers
----
~ customers
!~ 4300
!~ south

@as by_rows
EXPLAIN ANALYZE SELECT * FROM customers
----
! PERMISSION_DENIED

@as by_rows
INSERT INTO customers (id, region) VALUES (9, 'north')
----
! PERMISSION_DENIED

@as by_rows
DROP TABLE customers
----
! PERMISSION_DENIED

-- With two filters, a cell shows if a filter covers both its row and its column. Other cells are NULL.
@role by_cells

@call lakeformation:CreateDataCellsFilter
{"TableData": {${of_table}, "Name": "northern_names", "RowFilter": {"FilterExpression": "region = 'north'"}, "ColumnNames": ["name", "region"]}}

@grant by_cells SELECT
{"DataCellsFilter": {${of_table}, "Name": "northern_names"}}

@as by_cells
SELECT * FROM customers
----
varchar, varchar
|Ann|north|
|Ben|north|
|Dan|north|

@grant by_cells SELECT
{"DataCellsFilter": {${of_table}, "Name": "low_cards"}}

@as by_cells
SELECT * FROM customers
----
integer, varchar, varchar, varchar
|1|Ann|10|north|
|2|Ben|20|north|
|NULL|Dan|NULL|north|

@as by_cells
SELECT name FROM customers WHERE spent IS NULL
----
varchar
|Dan|

@as by_cells
SELECT name FROM customers WHERE spent = 'secret' OR id = 4
----
varchar

@as by_cells
SELECT count(*), count(spent), sum(CAST(spent AS int)), max(id) FROM customers
----
bigint, bigint, bigint, integer
|3|2|30|2|

-- A revocation holds from the next query.
@revoke by_cells SELECT
{"DataCellsFilter": {${of_table}, "Name": "northern_names"}}

@as by_cells
SELECT count(*) FROM customers
----
bigint
|2|
