-- Plain views.
@database db

CREATE TABLE t AS SELECT * FROM (VALUES (1, 'a'), (2, 'b')) v(n, s)

CREATE VIEW v AS SELECT n + 1 AS m, s FROM t

CREATE OR REPLACE VIEW w AS SELECT max(m) AS most FROM v

INSERT INTO t VALUES (5, 'c')

SELECT * FROM w
----
integer
|6|

-- The reader's names do not reach into the view's text.
WITH t AS (SELECT 100 AS n, 'x' AS s) SELECT m FROM v WHERE s <> 'b'
----
integer
|2|
|6|

SHOW VIEWS
----
varchar
|v|
|w|

SHOW CREATE VIEW v
----
~ SELECT n + 1 AS m, s FROM t

@call glue:GetTable
{"DatabaseName": "db", "Name": "v"}
----
~ "TableType":"VIRTUAL_VIEW"
~ /* Presto View:

CREATE OR REPLACE VIEW v AS SELECT most AS m FROM w
----
! INVALID_VIEW
~ recursive

DROP TABLE v
----
! GENERIC_USER_ERROR
~ DROP VIEW

ALTER TABLE t CHANGE n n double

SELECT * FROM v
----
! VIEW_IS_STALE

DROP VIEW v

SELECT * FROM w
----
! INVALID_VIEW
~ does not exist
