-- A multi-dialect view reads its base tables with its definer's permissions.
@govern

@database db

CREATE TABLE people AS SELECT * FROM (VALUES (1, '10', 'open'), (2, '20', 'open'), (0, 'secret', 'closed')) t(id, pin, zone)

@role definer

@role reader

@grant definer CREATE_TABLE
{"Database": {"Name": "db"}}

@let delegation {"Principal": {"DataLakePrincipalIdentifier": "${definer}"}, "Resource": {"Table": {"DatabaseName": "db", "Name": "people"}}, "Permissions": ["SELECT"], "PermissionsWithGrantOption": ["SELECT"]}

@call lakeformation:GrantPermissions
${delegation}

@as definer
CREATE PROTECTED MULTI DIALECT VIEW v SECURITY DEFINER AS SELECT id, pin, invoker_principal() AS who FROM people WHERE zone = 'open'

@grant reader SELECT
{"Table": {"DatabaseName": "db", "Name": "v"}}

@as reader
SELECT * FROM v
----
integer, varchar, varchar
|1|10|${reader}|
|2|20|${reader}|

@as reader
SELECT (SELECT max(pin) FROM people) FROM v
----
! PERMISSION_DENIED

-- Both conditions would fail on the row that the view removes.
@as reader
SELECT count(*) FROM v WHERE 1 / id >= 0 AND CAST(pin AS int) > 0
----
bigint
|2|

@as reader
EXPLAIN SELECT * FROM v WHERE id = 1
----
!~ people
!~ ${lake}

@as reader
EXPLAIN ANALYZE SELECT * FROM v
----
! PERMISSION_DENIED

-- An error inside the view does not quote the value that caused it.
@as definer
CREATE OR REPLACE PROTECTED MULTI DIALECT VIEW v SECURITY DEFINER AS SELECT id, CAST(pin AS int) AS pin FROM people

@as reader
SELECT pin FROM v
----
! INVALID_VIEW
~ failed on the data of its base tables
!~ secret

-- The definer's permissions are checked on each query.
@call lakeformation:RevokePermissions
${delegation}

@as reader
SELECT id FROM v
----
! PERMISSION_DENIED
~ definer
