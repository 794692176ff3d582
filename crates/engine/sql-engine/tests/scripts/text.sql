SELECT length('héllo'), reverse('héllo'), strpos('héllo', 'l'), strpos('hello', 'l', 2), strpos('hello', 'l', -1), strpos('a', 'b'), position('l' IN 'hello'), starts_with('hello', 'he'), substring('hello' FROM 2 FOR 2)
----
bigint, varchar, bigint, bigint, bigint, bigint, bigint, boolean, varchar
|5|olléh|3|4|4|0|3|true|el|

SELECT ltrim('  a '), rtrim(' a  '), trim('xxaxx', 'x'), trim(LEADING 'x' FROM 'xxaxx'), trim(BOTH FROM ' a '), trim('x' FROM 'xax'), lpad('a', 4, 'xy'), rpad('a', 4, 'xy'), lpad('hello', 2, 'x')
----
varchar, varchar, varchar, varchar, varchar, varchar, varchar, varchar, varchar
|a | a|a|axx|a|a|xyxa|axyx|he|

SELECT replace('banana', 'an'), replace('banana', 'a', 'o'), replace('ab', '', '-'), translate('abcd', 'abc', 'xy'), concat_ws('-', 'a', NULL, 'b'), concat_ws('-', ARRAY['a', NULL, 'b']), concat_ws(NULL, 'a', 'b')
----
varchar, varchar, varchar, varchar, varchar, varchar, varchar
|ba|bonono|-a-b-|xyd|a-b|a-b|NULL|

SELECT split('a,b,,c', ','), split('a,b,c', ',', 2), split('', ','), split_to_map('a=1,b=2', ',', '='), chr(233), codepoint('é'), levenshtein_distance('kitten', 'sitting'), hamming_distance('abc', 'abd')
----
array, array, array, map, varchar, integer, bigint, bigint
|[a, b, , c]|[a, b,c]|[]|{a=1, b=2}|é|233|3|1|

SELECT split_part('a', ',', 0)
----
! INVALID_FUNCTION_ARGUMENT

SELECT concat('a', 1)
----
! FUNCTION_NOT_FOUND

SELECT to_hex(md5(to_utf8('a'))), to_hex(sha1(to_utf8('a'))), length(sha256(to_utf8('a'))), length(sha512(X'00')), crc32(to_utf8('a')), from_hex('0aFF'), to_base64(X'fbff'), to_base64url(X'fbff'), from_utf8(from_base64('w6k=')), X'01 02' || X'03', substr(X'010203', 2), CAST('a' AS varbinary)
----
varchar, varchar, bigint, bigint, bigint, varbinary, varchar, varchar, varchar, varbinary, varbinary, varbinary
|0CC175B9C0F1B6A831C399E269772661|86F7E437FAA5A7FCE15D1DDCB9EAEAEA377667B8|32|64|3904355907|0a ff|+/8=|-_8=|é|01 02 03|02 03|61|

SELECT url_extract_protocol(u), url_extract_host(u), url_extract_port(u), url_extract_path(u), url_extract_query(u), url_extract_fragment(u), url_extract_parameter(u, 'b') FROM (VALUES 'https://me@example.com:8080/a%20b/c?a=1&b=x+y#top', 'example', 'not a url', 'http://example.com') t(u)
----
varchar, varchar, bigint, varchar, varchar, varchar, varchar
|NULL|NULL|NULL|NULL|NULL|NULL|NULL|
|https|example.com|8080|/a b/c|a=1&b=x+y|top|x y|
|http|example.com|NULL||||NULL|
|||NULL|example|||NULL|

SELECT url_encode('a b&é*~'), url_decode('a+b%26%C3%A9')
----
varchar, varchar
|a+b%26%C3%A9*%7E|a b&é|

SELECT format('%s and %s', 'a', 1), format('%05d|%-4d|%,d|%+d', -42, 7, 1234567, 1), format('%.2f|%8.3f|%,.1f', 2.675e0, DECIMAL '1.5', 1234567.25e0), format('%2$s %1$s%%', 'a', NULL), format('%x', 255)
----
varchar, varchar, varchar, varchar, varchar
|a and 1|-0042|7   |1,234,567|+1|2.68|   1.500|1,234,567.3|null a%|ff|

SELECT regexp_like('abc', 'b'), regexp_like('abc', '^b'), regexp_extract('a12b34', '\d+'), regexp_extract('a12b34', '([a-z])(\d+)', 2), regexp_extract('a', 'x'), regexp_extract_all('a12b34', '\d+'), regexp_extract_all('a1b', '([a-z])(\d)?', 2), regexp_count('a1b2', '\d'), regexp_position('ab', 'b'), regexp_position('ab', 'x')
----
boolean, boolean, varchar, varchar, varchar, array, array, bigint, integer, integer
|true|false|12|12|NULL|[12, 34]|[1, null]|2|2|-1|

SELECT regexp_replace('a12b', '\d'), regexp_replace('red apple', '(\w+) (\w+)', '$2, $1'), regexp_replace('ab', '(?<x>a)', '${x}\$'), regexp_replace('abc', 'b*', '-'), regexp_replace('new york', '(\w)(\w*)', x -> upper(x[1]) || x[2]), regexp_split('a1b22c', '\d+'), regexp_split('1a', '\d'), regexp_extract('price: 5', '(?<=: )\d'), regexp_like('ABC', '(?i)abc'), regexp_like('é', '\w'), regexp_like('a' || chr(10), 'a$')
----
varchar, varchar, varchar, varchar, varchar, array, array, varchar, boolean, boolean, boolean
|ab|apple, red|a$b|-a--c-|New York|[a, b, c]|[, a]|5|true|false|true|

SELECT regexp_like('a', '(')
----
! INVALID_FUNCTION_ARGUMENT

SELECT regexp_extract('a', 'a', 1)
----
! INVALID_FUNCTION_ARGUMENT

SELECT 'a' LIKE 'a#' ESCAPE '#'
----
! INVALID_FUNCTION_ARGUMENT

SELECT 'it''s', 'a' < 'B', 'é' > 'z', max(x), min(x) FROM (VALUES 'a', 'B', 'é') t(x)
----
varchar, boolean, boolean, varchar, varchar
|it's|false|true|é|B|
