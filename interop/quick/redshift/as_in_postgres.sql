-- One statement to a line. Each must give what PostgreSQL gives: its rows in order, its tag, or its SQLSTATE.
CREATE TABLE people (id integer NOT NULL PRIMARY KEY, name varchar(20), born date, score numeric(6,2) DEFAULT 1.5, ok boolean, seen timestamp, ratio double precision, code char(3), small smallint)
INSERT INTO people VALUES (1, 'Ann', '1990-01-31', 10.25, true, '2024-02-29 12:30:45.5', 0.5, 'ab', 3), (2, 'Bo', '1985-12-01', NULL, 'f', '2023-12-31 23:59:59', 1e20, 'xyz', -4), (3, 'Çé', NULL, -3.1, NULL, NULL, NULL, NULL, NULL)
INSERT INTO people (id, name) VALUES (4, 'O''Neil')
INSERT INTO people (id, score, name) VALUES (5, DEFAULT, NULL)
INSERT INTO people (id) VALUES (NULL)
INSERT INTO people (id, name) VALUES (6, 'a name that is far too long')
INSERT INTO people (id, score) VALUES (6, '123456.7')
INSERT INTO people (id, small) VALUES (6, 40000)
INSERT INTO people (id, born) VALUES (6, 'soon')
INSERT INTO people (id, absent) VALUES (6, 1)
INSERT INTO people (id, id) VALUES (6, 1)
CREATE TABLE orders AS SELECT x AS id, x % 4 + 1 AS person, (x * 1.5)::numeric(8,2) AS amount, '2024-01-01'::date + x * 10 AS day FROM generate_series(1, 12) t(x)
CREATE TABLE orders (a int)
CREATE TABLE IF NOT EXISTS orders (a int)
SELECT * FROM people ORDER BY id
SELECT * FROM orders ORDER BY id
SELECT id, born FROM people ORDER BY born DESC, id
SELECT id, born FROM people ORDER BY born, id
SELECT id FROM people ORDER BY score DESC NULLS LAST, 1 LIMIT 2 OFFSET 1
SELECT id FROM people ORDER BY id LIMIT ALL
SELECT p.name, count(*), sum(o.amount), min(day), max(day) FROM people p JOIN orders o ON o.person = p.id GROUP BY 1 HAVING sum(amount) > 23 ORDER BY 3
SELECT p.id, o.id FROM people p LEFT JOIN orders o ON o.person = p.id AND o.id < 3 ORDER BY 1, 2
SELECT id FROM people FULL JOIN orders USING (id) WHERE id > 10 ORDER BY 1
SELECT id, p.id, o.id FROM people p FULL JOIN orders o USING (id) WHERE o.id IN (5, 6) ORDER BY 1
SELECT o.*, * FROM people p JOIN orders o USING (id) JOIN orders again USING (id) WHERE again.id = 1
SELECT * FROM (people JOIN orders USING (id)) both_sides WHERE both_sides.id = 1
SELECT array_agg(id ORDER BY id), array_agg(id ORDER BY id DESC), array_agg(amount ORDER BY id DESC) FROM orders GROUP BY person ORDER BY person
SELECT id, ARRAY(SELECT id FROM orders WHERE person = people.id ORDER BY amount DESC) || ARRAY[0] FROM people ORDER BY 1
SELECT E'a\\000\\\\'::bytea, E'\\x00ff'::bytea
SELECT count(*), count(CASE WHEN day <= DATE '2024-02-01' - interval '1 day' THEN 1 END), count(CASE WHEN day >= timestamp '2024-01-31 00:00:01' THEN 1 END) FROM orders WHERE day BETWEEN timestamp '2024-01-21' AND timestamp '2024-03-01 10:00'
SELECT person AS who, count(*) FROM orders GROUP BY who ORDER BY who
SELECT DISTINCT person FROM orders ORDER BY 1 DESC
SELECT id FROM people WHERE id NOT IN (SELECT person FROM orders) ORDER BY 1
SELECT id, (SELECT max(amount) FROM orders WHERE person = people.id) FROM people ORDER BY 1
SELECT id FROM people p WHERE EXISTS (SELECT 1 FROM orders WHERE person = p.id AND amount > 16) ORDER BY 1
SELECT id FROM people WHERE id = ANY (ARRAY[1, 3]) OR id = ANY ('{4}') ORDER BY 1
SELECT id FROM people WHERE id <> ALL (ARRAY[1, 3]) ORDER BY 1
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5) SELECT sum(i) FROM n
SELECT id FROM people UNION SELECT person FROM orders EXCEPT SELECT 2 ORDER BY 1
SELECT 'a' UNION ALL SELECT name FROM people WHERE id = 1 ORDER BY 1
SELECT '7' UNION ALL SELECT id FROM people WHERE id = 1 ORDER BY 1
SELECT person, day > '2024-03-01', count(*) FROM orders GROUP BY ROLLUP (person, day > '2024-03-01') ORDER BY 1, 2
SELECT id, row_number() OVER (PARTITION BY person ORDER BY id DESC), rank() OVER (ORDER BY person), dense_rank() OVER (ORDER BY person), lag(amount) OVER (ORDER BY id), lead(id, 2) OVER (ORDER BY id), ntile(3) OVER (ORDER BY id) FROM orders ORDER BY id
SELECT id, sum(amount) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW), sum(id) OVER (PARTITION BY person), first_value(id) OVER (PARTITION BY person ORDER BY id ROWS UNBOUNDED PRECEDING) FROM orders ORDER BY id
SELECT id, rank() OVER (ORDER BY born DESC) FROM people ORDER BY id
SELECT count(*), count(name), count(DISTINCT ok), bool_and(ok), bool_or(ok), sum(small), min(name), max(ratio) FROM people
SELECT percentile_cont(0.25) WITHIN GROUP (ORDER BY ratio), percentile_disc(0.5) WITHIN GROUP (ORDER BY id) FROM people WHERE id <> 2
SELECT string_agg(name, ', ' ORDER BY id), array_agg(id ORDER BY id DESC), bit_and(id), bit_or(id) FROM people
SELECT sum(id), max(name) FROM people WHERE false
SELECT 7 / 2, -7 / 2, 7 % 3, -7 % 3, 2 + 3 * 4, 1.5 * 2.25, 1.5 + 2, 5 & 3, 5 | 3, 5 # 3, 1 << 4, 32 >> 2, abs(-3), mod(9, 4)
SELECT 2::float8 ^ 10, power(2::float8, 0.5::float8), sqrt(16::float8), exp(0::float8), ln(1::float8), log(100::float8), sign(-2.5), 1::float8 / 3
SELECT round(2.5), round(-2.5), round(1.2345, 2), trunc(1.789, 1), trunc(-1.7), ceil(1.2), floor(-1.2), round(1234.5, -2)
SELECT 1 / 0
SELECT 2147483647 + 1
SELECT 9223372036854775807 + 1
SELECT 'x'::int
SELECT '99999'::smallint
SELECT 'soon'::date
SELECT '12'::int + 1, 1.5::int, 2.5::int, (-1.5)::int, 12::varchar || 'a', 't'::boolean, 1::boolean, true::int, '1e3'::float8, ' 5 '::bigint, '1.005'::numeric(5,2)
SELECT 'abcdef'::varchar(3), 'ab'::char(4), CAST(1.5 AS real), 1e15::float8, 1e-5::float8, 123456789::float4, 'NaN'::float8, '-Infinity'::float8
SELECT 1 = '1', 2 > '1', id FROM people WHERE born > '1989-01-01' AND ok = 't' AND score < '11'
SELECT NULL IS NULL, 1 IS DISTINCT FROM NULL, NULL::boolean IS NOT TRUE, true IS TRUE, false IS NOT FALSE, 2 BETWEEN 1 AND 3, 2 NOT IN (1, NULL)
SELECT coalesce(NULL, 2), nullif(1, 1), greatest(1, NULL, 3), least(NULL, 2), CASE WHEN 1 > 2 THEN 'a' ELSE 'b' END, CASE 2 WHEN 1 THEN 1.5 WHEN 2 THEN 2.5 END
SELECT 'a' || 'b' || 1, 'a' || NULL, upper('é'), lower('AB'), initcap('hello wORLD'), length('Çé'), octet_length('Çé'), reverse('abc'), repeat('ab', 2), ascii('A'), chr(66)
SELECT substring('abcdef', 2, 3), substring('abcdef' FROM 3), substring('abcdef' FROM 2 FOR 2), substring('abcdef', -1, 4), substring('abcdef', 0, 2), left('abc', 2), right('abc', 2)
SELECT trim('  a '), btrim('xxaxx', 'x'), ltrim('  a'), rtrim('axy', 'yx'), trim(LEADING '0' FROM '007'), trim(BOTH FROM ' a '), lpad('7', 3, '0'), rpad('ab', 4), lpad('abcdef', 3)
SELECT position('c' IN 'abc'), strpos('abc', 'z'), split_part('a,b', ',', 2), split_part('a,b', ',', 3), replace('aba', 'a', 'x'), translate('abc', 'ab', 'x'), md5('a'), quote_ident('a b'), quote_literal('it''s'), to_hex(255)
SELECT 'abc' LIKE 'a%', 'abc' ILIKE 'A_C', 'abc' NOT LIKE '_b', 'a%' LIKE 'a!%' ESCAPE '!', 'abc' ~ '^a.c$', 'abc' ~* 'B', 'abc' !~ 'z', 'abc' SIMILAR TO '(a|z)%', 'abc' ~~ 'a%'
SELECT E'a\tb', $$it's$$, $q$a$$b$q$, '' = '', "name" FROM people WHERE id = 1
SELECT '2024-01-31'::date + 1, '2024-03-01'::date - '2024-02-01'::date, '2024-01-31'::date + interval '1 month', '2024-03-01'::date - 1, timestamp '2024-01-01 10:00' + interval '90 minutes', DATE '2024-01-01' - interval '1 day'
SELECT timestamp '2024-03-01 10:00' - timestamp '2024-02-28 08:30', interval '1 year 2 months 3 days 04:05:06', interval '1 day' * 2, interval '1 hour' + interval '30 minutes', interval '2' day, - interval '1 day'
SELECT extract(year FROM seen)::int, extract(month FROM seen)::int, extract(dow FROM born)::int, extract(doy FROM seen)::int, extract(week FROM seen)::int, extract(quarter FROM seen)::int, extract(hour FROM seen)::int, date_part('day', seen), extract(epoch FROM born)::bigint FROM people WHERE id < 3 ORDER BY id
SELECT date_trunc('month', seen), date_trunc('week', seen), date_trunc('hour', seen), date_trunc('year', seen), seen::date, seen::time, born::timestamp FROM people WHERE id = 1
SELECT to_char(seen, 'YYYY-MM-DD HH24:MI:SS'), to_char(seen, 'Mon DD, YY HH12 AM'), to_char(born, 'FMMonth FMDD Day'), to_char(seen, 'Q IW DDD MS "at" DY') FROM people WHERE id = 1
SELECT to_char(1234.5, '9,999.99'), to_char(-5, '999'), to_char(7, '000'), to_char(0.5, 'FM990.00'), to_number('1,234.5', '9,999.9')::float8
SELECT to_date('2024/02/29', 'YYYY/MM/DD'), to_date('05 Dec 2000', 'DD Mon YYYY'), to_timestamp('2024-02-29 13:05', 'YYYY-MM-DD HH24:MI')
SELECT '2024-06-01 12:00+02'::timestamptz, timestamp '2024-06-01 12:00' AT TIME ZONE 'Europe/Berlin', '2024-06-01 12:00+00'::timestamptz AT TIME ZONE 'America/New_York', '12:30'::time + interval '1 hour'
SET timezone TO 'Asia/Kolkata'
SELECT '2024-06-01 22:00+00'::timestamptz, '2024-06-01 22:00+00'::timestamptz::date, '2024-06-01 12:00'::timestamptz, '2024-06-01 22:00+00'::timestamptz::timestamp, date_trunc('day', '2024-06-01 22:00+00'::timestamptz), extract(hour FROM '2024-06-01 22:00+00'::timestamptz)::int
SHOW timezone
SET timezone TO 'America/New_York'
SELECT '2024-11-03 01:30'::timestamptz, '2024-03-10 02:30'::timestamptz, timestamp '2024-11-03 01:30' AT TIME ZONE 'America/New_York'
SET timezone TO 'UTC'
SELECT ARRAY[1, NULL, 3], ARRAY['a b', 'c', ''], (ARRAY[4, 5])[2], array_to_string(ARRAY[1, 2], '-'), array_length(ARRAY[1, 2], 1)
SELECT * FROM (VALUES (1, 'a'), (2, NULL)) t(n, s) ORDER BY n
CREATE TABLE floats AS SELECT f::float8 AS f, f::real AS r FROM (VALUES ('NaN'), ('1.5'), ('-0'), ('-2'), ('Infinity'), (NULL)) t(f)
SELECT f, f = 'NaN', f > 5, f < 5, 0 >= f, f = 0, f <> f, f = r, r > 1, f IN (1.5, 'NaN'), f BETWEEN -3 AND 2 FROM floats ORDER BY f DESC
SELECT max(f), min(f), max(r), (SELECT count(*) FROM floats a JOIN floats b USING (f)), (SELECT count(*) FROM floats WHERE f IN (SELECT r FROM floats)) FROM floats
DROP TABLE floats
SELECT to_number('1,234', '9,999'), to_number('12.50', '99.99')
SELECT absent FROM people
SELECT * FROM absent
SELECT absent(1)
SELECT id FROM people, orders
SELECT name, count(*) FROM people
SELECT (SELECT id FROM people)
SELEC 1
UPDATE people SET score = score + 1, name = upper(name) WHERE id IN (1, 3)
UPDATE people SET score = DEFAULT WHERE id = 2
UPDATE people SET id = NULL WHERE id = 2
UPDATE people SET name = name || name || name || name WHERE id = 4
UPDATE people SET small = o.id FROM orders o WHERE o.person = people.id AND o.id > 10
UPDATE people SET ratio = 2 FROM orders o WHERE o.person = people.id AND people.id < 3
DELETE FROM orders USING people WHERE people.id = orders.person AND people.name = 'ANN'
DELETE FROM orders WHERE id = 100
INSERT INTO orders SELECT id + 100, id, score, born FROM people WHERE id < 3
MERGE INTO orders USING (SELECT 1 AS id UNION ALL SELECT 50) s ON orders.id = s.id WHEN MATCHED THEN UPDATE SET amount = 0 WHEN NOT MATCHED THEN INSERT VALUES (s.id, 1, 2.5, '2020-01-01')
SELECT * FROM people ORDER BY id
SELECT * FROM orders ORDER BY id
CREATE VIEW totals AS SELECT person, sum(amount) AS total FROM orders GROUP BY person
CREATE VIEW all_people AS SELECT * FROM people
ALTER TABLE orders RENAME TO sales
SELECT * FROM totals ORDER BY 1
DROP TABLE sales
ALTER TABLE sales DROP COLUMN id
ALTER TABLE sales RENAME COLUMN day TO sold_on
ALTER TABLE sales DROP COLUMN amount
SELECT * FROM totals ORDER BY 1
ALTER TABLE people ADD COLUMN note varchar(5) DEFAULT 'none'
SELECT id, note FROM people ORDER BY id
SELECT * FROM all_people WHERE id = 1
DROP TABLE totals
DROP TABLE sales CASCADE
SELECT * FROM totals
DROP VIEW IF EXISTS totals, all_people
ALTER TABLE people RENAME COLUMN name TO called
ALTER TABLE people DROP COLUMN score
ALTER TABLE people ADD COLUMN score int
ALTER TABLE people ALTER COLUMN called TYPE varchar(40)
INSERT INTO people (id, called) VALUES (9, 'a name that is no longer too long')
SELECT id, called, score, note FROM people ORDER BY id
COMMENT ON TABLE people IS 'Who we know'
COMMENT ON COLUMN people.born IS 'A day'
SELECT obj_description('people'::regclass, 'pg_class'), col_description('public.people'::regclass, 3), has_table_privilege('people', 'select'), current_schema()
SELECT column_name, data_type, is_nullable, character_maximum_length, numeric_precision FROM information_schema.columns WHERE table_name = 'people' ORDER BY ordinal_position
SELECT a.attname, format_type(a.atttypid, a.atttypmod), a.attnotnull FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid WHERE c.relname = 'people' AND attnum > 0 AND NOT attisdropped ORDER BY attnum
SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'people'::regclass
CREATE SCHEMA shop
CREATE SCHEMA shop
CREATE TABLE absent.t (a int)
SELECT id, called INTO shop.copy FROM people WHERE id < 3
CREATE TABLE shop.empty (LIKE people)
SET search_path TO shop, public
SELECT count(*) FROM copy JOIN people USING (id)
CREATE TEMP TABLE copy AS SELECT 42 AS id
SELECT * FROM copy
DROP TABLE copy
TRUNCATE copy
SELECT count(*) FROM shop.copy
SELECT table_schema, table_name, table_type FROM information_schema.tables WHERE table_schema IN ('shop', 'public') ORDER BY 1, 2
RESET search_path
DROP SCHEMA shop
DROP SCHEMA shop CASCADE
PREPARE by_id (int) AS SELECT called FROM people WHERE id = $1
EXECUTE by_id (2)
DEALLOCATE by_id
EXECUTE by_id (2)
BEGIN
INSERT INTO people (id) VALUES (10)
SAVEPOINT one
CREATE TABLE gone (a int)
DELETE FROM people
SELECT 1 / 0
SELECT 1
ROLLBACK TO SAVEPOINT one
SELECT count(*) FROM people
DECLARE c CURSOR FOR SELECT id FROM people ORDER BY id
FETCH 2 FROM c
FETCH NEXT FROM c
FETCH ALL FROM c
FETCH ALL FROM c
CLOSE c
COMMIT
SELECT * FROM gone
BEGIN
DROP TABLE people
SELECT * FROM people
COMMIT
SELECT count(*) FROM people
INSERT INTO people (id) VALUES (11); SELECT 1 / 0
BEGIN READ ONLY
DELETE FROM people
ROLLBACK
SELECT max(id) FROM people
SAVEPOINT outside
SET absent TO 1
SELECT 1e308::float8 * 10
SELECT x + x FROM (SELECT 3e38::real AS x) t
SELECT 1e308::float8 / 1e-10::float8
SELECT 'Infinity'::float8 * 10, 1::float8 / 'Infinity'::float8, 1.5::real / 2::real, NULL::float8 * 1e308::float8
SELECT c LIKE 'ab', c LIKE 'ab   ', c ILIKE 'AB_%', c ~ 'b$', c SIMILAR TO 'ab *', c::varchar LIKE 'ab' FROM (SELECT 'ab'::char(5) AS c) t
