SELECT length('héllo'), reverse('héllo'), strpos('héllo', 'l'), strpos('hello', 'l', 2), strpos('hello', 'l', -1), strpos('a', 'b'), position('l' IN 'hello'), starts_with('hello', 'he'), substring('hello' FROM 2 FOR 2)

SELECT ltrim('  a '), rtrim(' a  '), trim('xxaxx', 'x'), trim(LEADING 'x' FROM 'xxaxx'), trim(BOTH FROM ' a '), trim('x' FROM 'xax'), lpad('a', 4, 'xy'), rpad('a', 4, 'xy'), lpad('hello', 2, 'x')

SELECT replace('banana', 'an'), replace('banana', 'a', 'o'), replace('ab', '', '-'), translate('abcd', 'abc', 'xy'), concat_ws('-', 'a', NULL, 'b'), concat_ws('-', ARRAY['a', NULL, 'b']), concat_ws(NULL, 'a', 'b')

SELECT split('a,b,,c', ','), split('a,b,c', ',', 2), split('', ','), split_to_map('a=1,b=2', ',', '='), chr(233), codepoint('é'), levenshtein_distance('kitten', 'sitting'), hamming_distance('abc', 'abd')

SELECT split_part('a', ',', 0)

SELECT concat('a', 1)

SELECT to_hex(md5(to_utf8('a'))), to_hex(sha1(to_utf8('a'))), length(sha256(to_utf8('a'))), length(sha512(X'00')), crc32(to_utf8('a')), from_hex('0aFF'), to_base64(X'fbff'), to_base64url(X'fbff'), from_utf8(from_base64('w6k=')), X'01 02' || X'03', substr(X'010203', 2), CAST('a' AS varbinary)

SELECT url_extract_protocol(u), url_extract_host(u), url_extract_port(u), url_extract_path(u), url_extract_query(u), url_extract_fragment(u), url_extract_parameter(u, 'b') FROM (VALUES 'https://me@example.com:8080/a%20b/c?a=1&b=x+y#top', 'example', 'not a url', 'http://example.com') t(u)

SELECT url_encode('a b&é*~'), url_decode('a+b%26%C3%A9')

SELECT format('%s and %s', 'a', 1), format('%05d|%-4d|%,d|%+d', -42, 7, 1234567, 1), format('%.2f|%8.3f|%,.1f', 2.675e0, DECIMAL '1.5', 1234567.25e0), format('%2$s %1$s%%', 'a', NULL), format('%x', 255)

SELECT regexp_like('abc', 'b'), regexp_like('abc', '^b'), regexp_extract('a12b34', '\d+'), regexp_extract('a12b34', '([a-z])(\d+)', 2), regexp_extract('a', 'x'), regexp_extract_all('a12b34', '\d+'), regexp_extract_all('a1b', '([a-z])(\d)?', 2), regexp_count('a1b2', '\d'), regexp_position('ab', 'b'), regexp_position('ab', 'x')

SELECT regexp_replace('a12b', '\d'), regexp_replace('red apple', '(\w+) (\w+)', '$2, $1'), regexp_replace('ab', '(?<x>a)', '${x}\$'), regexp_replace('abc', 'b*', '-'), regexp_replace('new york', '(\w)(\w*)', x -> upper(x[1]) || x[2]), regexp_split('a1b22c', '\d+'), regexp_split('1a', '\d'), regexp_extract('price: 5', '(?<=: )\d'), regexp_like('ABC', '(?i)abc'), regexp_like('é', '\w'), regexp_like('a' || chr(10), 'a$')

SELECT regexp_like('a', '(')

SELECT regexp_extract('a', 'a', 1)

SELECT 'a' LIKE 'a#' ESCAPE '#'

SELECT 'it''s', 'a' < 'B', 'é' > 'z', max(x), min(x) FROM (VALUES 'a', 'B', 'é') t(x)
