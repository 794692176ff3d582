-- What Redshift's guide describes, where PostgreSQL or Trino differ. The rows follow the arrow, with commas between them.
CREATE TABLE t (id int ENCODE az64, v varchar, d decimal, s varchar(4), j super) DISTSTYLE KEY DISTKEY (id) SORTKEY (id) -> CREATE TABLE
INSERT INTO t VALUES (1, 'a  ', 1.5, 'éé', json_parse('{"a": [1, {"b": "x"}], "n": "7"}')), (2, 'a', 2, NULL, json_parse('[1]')), (NULL, 'b', 4, 'ab', NULL) -> INSERT 0 3
SELECT id FROM t ORDER BY id DESC -> NULL,2,1
SELECT avg(id), avg(d) FROM t WHERE d < 3 -> 1|2
SELECT datediff(year, '2023-12-31', '2024-01-01'), datediff(month, '2024-01-31', '2024-02-01'), datediff(hour, '2024-01-01 08:59', '2024-01-01 09:00'), datediff(week, '2024-01-06', '2024-01-07'), datediff(day, '2024-01-02', '2024-01-01') -> 1|1|1|1|-1
SELECT date_part(dow, '2024-01-07'::date), extract(dow FROM '2024-01-06'::date) -> 0|6
SELECT greatest(1, NULL), least(NULL, 'a') -> 1|a
SELECT count(*) FROM t WHERE v = 'a' -> 2
SELECT count(*) FROM t WHERE v IN ('a ', 'z') -> 2
SELECT count(*) FROM t x JOIN t y USING (v) -> 5
SELECT count(*) FROM t WHERE v LIKE 'a' -> 1
SELECT count(DISTINCT v), count(*) FROM t WHERE v > 'a' -> 1|1
INSERT INTO t (s) VALUES ('ééé') -> ERROR 22001
INSERT INTO t (v) VALUES (repeat('x', 257)) -> ERROR 22001
SELECT 'ééé'::varchar(5), len('ab  '), octet_length('é') -> éé|4|2
SELECT "column", type FROM pg_table_def WHERE tablename = 't' AND "column" IN ('v', 'd') ORDER BY 1 -> d|numeric(18,0),v|character varying(256)
SELECT d FROM t WHERE id = 1 -> 2
SELECT 1::numeric(5,2) / 3::numeric(5,2), 1::numeric(3,0) / 3::numeric(1,0) -> 0.333333|0.3333
SELECT split_part('a,b', ',', 3) = '', substring('abcdef', -2, 5), log(1000) -> t|ab|3
SELECT sum(id) OVER (ORDER BY id) FROM t -> ERROR 42601
SELECT id * 2 AS twice, twice + 1 AS more FROM t WHERE more > 3 -> 4|5
SELECT id + 10 AS id, id AS own FROM t WHERE id = 1 -> 11|1
SELECT to_date('2024-02-31', 'YYYY-MM-DD') -> 2024-03-02
SELECT to_date('2024-02-31', 'YYYY-MM-DD', true) -> ERROR 22007
SELECT j.a[0], j.a[1].b, j.a[1].b::varchar, j.a[1].b::int, j.absent, j.a[0]::int + 1 FROM t WHERE id = 1 -> 1|"x"|x|NULL|NULL|2
SELECT json_typeof(j), is_array(j), get_array_length(j) FROM t WHERE id = 2 -> array|t|1
SELECT x.id, item FROM t x, x.j item WHERE x.id = 2 -> 2|1
SELECT json_extract_path_text('{"a": {"b": "c"}}', 'a', 'b'), json_extract_path_text('{"a": 1}', 'z'), json_extract_array_element_text('[1, "b"]', 1), json_array_length('[1, 2]'), is_valid_json('{'), json_serialize(json_parse('{"a": 1}')) -> c|NULL|b|2|f|{"a":1}
CREATE TABLE n AS SELECT json_parse(v) AS j FROM (VALUES ('10'), ('9'), ('-0.5'), ('-20'), ('1e1'), ('0.05'), ('0'), ('"a"'), ('true')) t(v) -> SELECT 9
SELECT j FROM n WHERE json_serialize(j) <> '1e1' ORDER BY j -> true,-20,-0.5,0,0.05,9,10,"a"
SELECT min(j), max(j::int), count(DISTINCT j), (SELECT count(*) FROM n a, n b WHERE a.j = b.j) FROM n WHERE j > -1 AND json_typeof(j) = 'number' -> -0.5|10|5|11
SELECT j.a > j.b, j.a + 1, j.a / 4, j.a * 0.15, j.o + 1, nvl(j.z, 0), coalesce(j.o, '{}'), json_extract_path_text(j, 'o', 'p'), j.big = 9007199254740992 FROM (SELECT json_parse('{"a": 10, "b": 9, "o": {"p": "q"}, "big": 9007199254740993}') AS j) -> t|11|2|1.50|NULL|0|{"p":"q"}|q|f
SELECT sum(json_parse(v)), sum(json_parse(w)) FROM (VALUES ('9007199254740993', '1.5'), ('"x"', '1')) t(v, w) -> 9007199254740993|2.5
SELECT split_to_array('a,b'), split_to_array('a|b', '|'), isnull(NULL, 2) -> ["a","b"]|["a","b"]|2
SELECT listagg(DISTINCT s) WITHIN GROUP (ORDER BY id) FROM t -> ERROR 22023
SELECT listagg(DISTINCT d, '+') WITHIN GROUP (ORDER BY d DESC) FROM t -> 4+2
ALTER TABLE t ALTER SORTKEY (id, d); ALTER TABLE t ALTER DISTSTYLE KEY DISTKEY d; ALTER TABLE t ALTER DISTSTYLE EVEN; DROP TABLE n -> DROP TABLE
VACUUM FULL t TO 100 PERCENT -> VACUUM
SELECT TOP 2 id FROM t ORDER BY id -> 1,2
SELECT id FROM t QUALIFY row_number() OVER (ORDER BY id DESC NULLS LAST) = 1 -> 2
SELECT id, row_number() OVER (ORDER BY id) AS n FROM t x QUALIFY n = 3 -> NULL|3
SELECT "ID", 1 AS "Mixed" FROM "T" WHERE Id = 1 -> 1|1
SELECT dateadd(month, 1, '2024-01-31'), dateadd(d, -1, '2024-03-01'::date), add_months('2024-02-29', 1), last_day('2023-02-03'), next_day('2024-01-01', 'Fri'), months_between('2024-03-15', '2024-01-15'), trunc('2024-01-02 03:04'::timestamp) -> 2024-02-29 00:00:00|2024-02-29 00:00:00|2024-03-31 00:00:00|2023-02-28|2024-01-05|2|2024-01-02
SELECT convert_timezone('America/New_York', '2024-06-01 12:00'), convert_timezone('Europe/Berlin', 'UTC', '2024-01-01 00:30') -> 2024-06-01 08:00:00|2023-12-31 23:30:00
SELECT nvl(NULL, 1), nvl2(NULL, 'a', 'b'), decode(2, 1, 'one', 2, 'two', 'many'), decode(NULL, NULL, 'null', 'not'), convert(integer, '4'), charindex('b', 'abc'), concat('a', NULL), 'a' + 'b' -> 1|b|two|null|4|2|NULL|ab
SELECT regexp_substr('a12b345', '[0-9]+', 1, 2), regexp_count('a1b2', '[0-9]'), regexp_replace('a1b2', '[0-9]', '#'), regexp_instr('abc', 'c'), regexp_substr('abc', '\\d'), strtol('ff', 16), 'a\'b' -> 345|2|a#b#|3||255|a'b
SELECT listagg(id, '+') WITHIN GROUP (ORDER BY id DESC), median(d), approximate count(DISTINCT id) FROM t -> 2+1|2.0|2
SELECT ratio_to_report(d) OVER (), last_value(id IGNORE NULLS) OVER (ORDER BY d, id ROWS UNBOUNDED PRECEDING) FROM t ORDER BY d, id -> 0.25|1,0.25|2,0.5|2
SELECT id FROM t MINUS SELECT 1 ORDER BY 1 -> 2,NULL
SELECT version() LIKE 'PostgreSQL 8.0.2%Redshift%', current_database(), current_user, getdate() <= sysdate, current_setting('timezone') -> t|dev|root|t|UTC
CREATE VIEW late AS SELECT id FROM public.t WITH NO SCHEMA BINDING -> CREATE VIEW
SHOW TABLES FROM SCHEMA dev.public -> dev|public|late|VIEW|NULL|NULL,dev|public|t|TABLE|NULL|NULL
DROP TABLE t -> DROP TABLE
SELECT * FROM late -> ERROR 42P17
CREATE TABLE t AS SELECT 5.5 AS id -> SELECT 1
SELECT column_name, data_type FROM svv_columns WHERE table_name = 'late' -> id|numeric
SELECT * FROM late -> 5.5
COPY t FROM 's3://bucket/key' -> ERROR 0A000
