SELECT json_extract(j, '$.b'), json_extract_scalar(j, '$.b.z[1]'), json_extract_scalar(j, '$.b'), json_extract(j, '$.n'), json_extract_scalar(j, '$.n'), json_extract(j, '$.s'), json_extract_scalar(j, '$["s"]'), json_extract_scalar(j, '$.missing'), json_size(j, '$.b'), json_size(j, '$.s'), json_extract_scalar(j, '$.f') FROM (VALUES '{"s": "a\"\u00e9", "n": null, "f": 1.50, "b": {"z": [1, true], "a": {}}}', 'not json', NULL) t(j)
----
json, varchar, varchar, json, varchar, json, varchar, varchar, bigint, bigint, varchar
|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|
|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|
|{"z":[1,true],"a":{}}|true|NULL|null|NULL|"a\"é"|a"é|NULL|2|0|1.50|

SELECT json_extract('{}', 'a')
----
! INVALID_FUNCTION_ARGUMENT

SELECT json_parse('{"b": 1, "a": [1, 2]}'), json_format(JSON '[1, "a"]'), JSON '{"a":1}' = JSON '{ "a": 1 }', is_json_scalar('1'), is_json_scalar('[]'), json_array_length('[1, 2]'), json_array_length('{}'), json_array_get('[1, [2]]', -1), json_array_contains('[1, 2]', 2), json_array_contains('["a"]', 'a'), json_array_contains('["1"]', 1)
----
json, varchar, boolean, boolean, boolean, bigint, bigint, json, boolean, boolean, boolean
|{"a":[1,2],"b":1}|[1,"a"]|true|true|false|2|NULL|[2]|true|true|false|

SELECT json_parse('{')
----
! INVALID_FUNCTION_ARGUMENT

SELECT CAST(JSON '[1, null, "2"]' AS array(integer)), CAST(JSON '{"b": 1, "a": 2}' AS map(varchar, double)), CAST(JSON '{"A": 1, "c": "x"}' AS row(a int, b varchar)), CAST(JSON '[1, "x"]' AS row(a int, b varchar)), CAST(JSON '"a"' AS varchar), CAST(JSON '12' AS varchar), CAST(JSON 'null' AS int), CAST(JSON 'true' AS boolean), CAST(JSON '[{"a": 1}, 2]' AS array(json)), CAST(JSON '1.5' AS decimal(3, 2)), CAST(JSON '1.5' AS varchar)
----
array, map, row, row, varchar, varchar, integer, boolean, array, decimal(3,2), varchar
|[1, null, 2]|{a=2.0, b=1.0}|{a=1, b=null}|{a=1, b=x}|a|12|NULL|true|[{"a":1}, 2]|1.50|1.5E0|

SELECT CAST(JSON '{"a": 1}' AS varchar)
----
! INVALID_CAST_ARGUMENT

SELECT CAST('a"' AS json), CAST(1.5e0 AS json), CAST(ARRAY[1, NULL] AS json), CAST(MAP(ARRAY['b', 'a'], ARRAY[1, 2]) AS json), CAST(CAST(ROW(1, 'x') AS row(id int, name varchar)) AS json), CAST(DATE '2024-01-01' AS json), CAST(NULL AS json), CAST(DECIMAL '1.50' AS json)
----
json, json, json, json, json, json, json, json
|"a\""|1.5|[1,null]|{"a":2,"b":1}|{"id":1,"name":"x"}|"2024-01-01"|NULL|1.50|

SELECT json_extract_scalar(item, '$.a') FROM UNNEST(CAST(json_extract('{"all": [{"a": 1}, {"a": 2}]}', '$.all') AS array(json))) t(item)
----
varchar
|1|
|2|
