//! Redshift's scalar functions, each as an expression in Athena's dialect.

/// The value under `key` in a map that is made of a system table.
macro_rules! lookup {
    ($key:expr, $keys:literal => $values:literal, $table:literal) => {
        concat!(
            "element_at((SELECT map_agg(",
            $keys,
            ", ",
            $values,
            ") FROM pg_catalog.",
            $table,
            "), ",
            $key,
            ")"
        )
    };
}

/// The number of an object of this kind, given as text with its name or its number.
macro_rules! oid_of {
    ($kind:literal, $name:literal) => {
        lookup!(
            concat!("'", $kind, " ' || regexp_replace(lower(", $name, r#"), '^"?dev"?\.(?=.*\.)|"')"#),
            "kind || ' ' || name" => "oid",
            r#""$names""#
        )
    };
}

macro_rules! has_privilege {
    ($user:literal, $kind:literal, $name:literal, $privilege:literal) => {
        concat!(
            "coalesce(arrays_overlap(",
            lookup!(oid_of!($kind, $name), "oid" => "grants", r#""$grants""#),
            ", ARRAY[lower(", $user, " || ' ' || ", $privilege, "), 'public ' || lower(", $privilege, ")]), false)"
        )
    };
}

/// The names, the parameters and the body. A parameter has a class, and may have a default. An argument is converted to
/// its class, except to `any`, `array`, `bytes` and `oid`, which only choose among the rows of one name. In the body,
/// the arguments are `a`, `b` and so on, `t` is the start of the statement, and `z` is the session's zone.
#[rustfmt::skip]
pub(super) static ALL: &[(&str, &str, &str)] = &[
    // Operators.
    ("-", "interval", r#""$times"(a, -1)"#),
    ("-", "number", "-a"),
    ("+", "number", "a"),
    ("&", "int,int", "bitwise_and(a, b)"),
    ("|", "int,int", "bitwise_or(a, b)"),
    ("#", "int,int", "bitwise_xor(a, b)"),
    ("~", "int", "bitwise_not(a)"),
    ("<<", "int,int", "bitwise_left_shift(a, CAST(b AS integer))"),
    (">>", "int,int", "bitwise_right_shift_arithmetic(a, CAST(b AS integer))"),
    ("~~", r"padded,text,text='\'", "a LIKE b ESCAPE c"),
    ("~~*", r"padded,text,text='\'", "lower(a) LIKE lower(b) ESCAPE c"),
    ("~", "padded,text", r#""$regexp_like"(a, b, '', 1)"#),
    ("~*", "padded,text", r#""$regexp_like"(a, b, 'i', 1)"#),
    ("~similar", r"padded,text,text='\'", r#""$regexp_like"(a, "$similar_pattern"(b, c), '', 1)"#),

    // Numbers.
    ("abs @", "number", "abs(a)"),
    ("ceil ceiling", "number", "ceil(a)"),
    ("floor", "number", "floor(a)"),
    ("round", "number", "round(a)"),
    ("round", "number,int", "round(a, b)"),
    ("trunc", "number", "truncate(a)"),
    ("trunc", "number,int", "truncate(a, b)"),
    ("sign", "number", "sign(a)"),
    ("power pow ^", "float,float", r#""$finite"(power(a, b), 'power')"#),
    ("sqrt |/", "float", r#""$finite"(sqrt(a), 'sqrt')"#),
    ("cbrt ||/", "float", "cbrt(a)"),
    ("exp dexp", "float", r#""$finite"(exp(a), 'exp')"#),
    ("ln dlog1", "float", r#""$finite"(ln(a), 'ln')"#),
    ("log dlog10", "float", r#""$finite"(log10(a), 'log')"#),
    ("log", "float,float", r#""$finite"(log(a, b), 'log')"#),
    ("pi", "", "pi()"),
    ("random", "", "random()"),
    ("degrees", "float", "degrees(a)"),
    ("radians", "float", "radians(a)"),
    ("sin", "float", "sin(a)"),
    ("cos", "float", "cos(a)"),
    ("tan", "float", "tan(a)"),
    ("cot", "float", "1 / tan(a)"),
    ("asin", "float", r#""$finite"(asin(a), 'asin')"#),
    ("acos", "float", r#""$finite"(acos(a), 'acos')"#),
    ("atan", "float", "atan(a)"),
    ("atan2", "float,float", "atan2(a, b)"),
    ("strtol", "text,int", r#""$strtol"(a, b)"#),
    ("to_hex", "bytes", "lower(to_hex(a))"),
    ("to_hex", "oid", r#""$to_hex"(a)"#),
    ("to_hex", "text", "lower(to_hex(to_utf8(a)))"),
    ("from_hex", "text", "from_hex(a)"),
    ("to_char", "number,text", r#""$to_char"(a, b)"#),
    ("to_number", "text,text", r#"CAST("$number_in"(a) AS decimal(38, 10))"#),

    // Text.
    ("len length octet_length", "bytes", "CAST(length(a) AS integer)"),
    ("len length char_length character_length textlen", "text", "CAST(length(a) AS integer)"),
    ("octet_length", "text", r#""$octet_length"(a)"#),
    ("lower", "text", "lower(a)"),
    ("upper", "text", "upper(a)"),
    ("initcap", "text", r#""$initcap"(a)"#),
    ("trim btrim", "text,text=' '", "trim(a, b)"),
    ("ltrim", "text,text=' '", "ltrim(a, b)"),
    ("rtrim", "text,text=' '", "rtrim(a, b)"),
    ("left", "text,int", r#""$left"(a, b)"#),
    ("right", "text,int", r#""$right"(a, b)"#),
    ("substring substr", "text,int", r#""$substring"(a, b)"#),
    ("substring substr", "text,int,int", r#""$substring"(a, b, c)"#),
    ("position charindex", "text,text", "CAST(strpos(b, a) AS integer)"),
    ("strpos", "text,text", "CAST(strpos(a, b) AS integer)"),
    ("split_part", "text,text,int", r#""$split_part"(a, b, c)"#),
    ("lpad", "text,int,text=' '", r#"if(c = '', "$left"(a, greatest(b, 0)), lpad(a, greatest(b, 0), c))"#),
    ("rpad", "text,int,text=' '", r#"if(c = '', "$left"(a, greatest(b, 0)), rpad(a, greatest(b, 0), c))"#),
    ("replace", "text,text,text", "if(b = '', a, replace(a, b, c))"),
    ("translate", "text,text,text", "translate(a, b, c)"),
    ("repeat replicate", "text,int", r#""$repeat"(a, b)"#),
    ("reverse", "text", "reverse(a)"),
    ("ascii", "text", r#""$ascii"(a)"#),
    ("chr", "int", "CAST(chr(a) AS varchar)"),
    ("soundex", "text", "soundex(a)"),
    ("quote_ident", "text", r#""$quote_ident"(a)"#),
    ("quote_literal", "text", r#""$quote_literal"(a)"#),
    ("md5", "text", "lower(to_hex(md5(to_utf8(a))))"),
    ("sha1 sha func_sha1", "text", "lower(to_hex(sha1(to_utf8(a))))"),
    ("sha2", "text,int", "lower(to_hex(CASE WHEN b IN (0, 256) THEN sha256(to_utf8(a)) WHEN b = 512 THEN sha512(to_utf8(a)) \
        ELSE to_utf8(CAST(\"$finite\"(nan() + b, 'sha2') AS varchar)) END))"),
    ("crc32", "text", "lpad(to_base(crc32(to_utf8(a)), 16), 8, '0')"),
    ("regexp_count", "text,text,int=1,text=''", r#""$regexp_count"(a, b, d, c)"#),
    ("regexp_substr", "text,text,int=1,int=1,text=''", r#""$regexp_substr"(a, b, e, c, d)"#),
    ("regexp_instr", "text,text,int=1,int=1,int=0,text=''", r#""$regexp_instr"(a, b, f, c, d, e)"#),
    ("regexp_replace", "text,text,text='',int=1,text=''", r#""$regexp_replace"(a, b, e, d, c)"#),

    // Dates and times.
    ("now current_timestamp", "", "t"),
    ("sysdate localtimestamp", "", "CAST(t AS timestamp(6))"),
    ("getdate", "", "date_trunc('second', CAST(t AS timestamp(6)))"),
    ("current_date", "", "CAST(t AS date)"),
    ("localtime", "", "CAST(t AS time(6))"),
    ("date trunc", "time", "CAST(a AS date)"),
    ("dateadd date_add", "text,int,time", r#""$dateadd"(a, b, c)"#),
    ("datediff date_diff", "text,time,time", r#""$datediff"(a, b, c)"#),
    ("date_part pgdate_part", "text,interval", r#""$date_part"(a, b)"#),
    ("date_part pgdate_part", "text,time", r#""$date_part"(a, b)"#),
    ("extract", "text,interval", r#"CAST(truncate("$date_part"(a, b)) AS bigint)"#),
    ("extract", "text,time", r#"CAST(floor("$date_part"(a, b)) AS bigint)"#),
    ("date_part_year", "time", "CAST(year(a) AS integer)"),
    ("date_trunc", "text,time", r#""$date_trunc"(a, b)"#),
    ("add_months", "time,int", r#""$add_months"(a, b)"#),
    ("months_between", "time,time", r#""$months_between"(a, b)"#),
    ("last_day", "time", "last_day_of_month(a)"),
    ("next_day", "time,text", r#""$next_day"(a, b)"#),
    ("date_cmp timestamp_cmp", "time,time", "CAST(a > b AS integer) - CAST(a < b AS integer)"),
    ("to_char", "time,text", r#""$to_char"(a, b)"#),
    ("to_date", "text,text,bool=false", r#""$to_date"(a, b, c)"#),
    ("to_timestamp", "text,text,bool=false", r#""$to_timestamp"(a, b, c, z)"#),
    ("timezone convert_timezone", "text,zoned", r#"CAST("$in_zone"(b, "$zone"(a)) AS timestamp(6))"#),
    ("timezone", "text,time", r#""$from_zone"(b, "$zone"(a))"#),
    ("convert_timezone", "text,time", r#"CAST("$in_zone"("$from_zone"(b, 0), "$zone"(a)) AS timestamp(6))"#),
    ("convert_timezone", "text,text,time", r#"CAST("$in_zone"("$from_zone"(c, "$zone"(a)), "$zone"(b)) AS timestamp(6))"#),

    // JSON and super.
    ("json_extract_array_element_text", "json,int,bool=false", r#""$json_item_text"(a, c, b)"#),
    ("json_array_length", "json,bool=false", r#""$json_length"(a, b)"#),
    ("is_valid_json can_json_parse", "json", r#"if(a IS NOT NULL, "$json_parse"(a, true) IS NOT NULL)"#),
    ("is_valid_json_array", "json", r#"if(a IS NOT NULL, "$json_length"(a, true) IS NOT NULL)"#),
    ("json_parse", "json", r#""$json_parse"(a, false)"#),
    ("json_serialize", "super", "json_format(a)"),
    ("json_typeof", "super", r#""$json_typeof"(a)"#),
    ("is_array", "super", r#""$json_typeof"(a) = 'array'"#),
    ("is_object", "super", r#""$json_typeof"(a) = 'object'"#),
    ("is_scalar", "super", r#""$json_typeof"(a) NOT IN ('array', 'object')"#),
    ("is_varchar", "super", r#""$json_typeof"(a) = 'string'"#),
    ("is_boolean", "super", r#""$json_typeof"(a) = 'boolean'"#),
    ("get_array_length", "super", r#""$json_length"(json_format(a), true)"#),
    ("split_to_array", "text,text=chr(44)", "CAST(split(a, b) AS json)"),

    // What PostgreSQL's clients use to read the system tables.
    ("generate_series", "int,int,int=1", "if(sign(b - a) = -sign(c), ARRAY[], sequence(a, b, c))"),
    ("generate_subscripts", "array,int", "if(cardinality(a) > 0, sequence(1, cardinality(a)), ARRAY[])"),
    ("_pg_expandarray", "array", "if(cardinality(a) > 0, zip_with(a, sequence(1, cardinality(a)), (x, n) -> CAST(ROW(x, n) AS row(x bigint, n integer))))"),
    ("array_to_string", "array,text", "array_join(a, b)"),
    ("array_upper array_length", "array,int", "CAST(nullif(cardinality(a), 0) AS integer)"),
    ("array_lower", "array,int", "if(cardinality(a) > 0, 1)"),
    ("format_type", "int,int", r#""$format_type"(a, b)"#),
    ("format_encoding", "int", "'none'"),
    ("pg_encoding_to_char", "int", "'UTF8'"),
    // No trigger and no function of a user can exist.
("pg_get_triggerdef pg_get_function_result pg_get_function_arguments", "int,bool=false", "CAST(NULL AS varchar)"),
("pg_get_expr", "text,int,bool=false", "a"),
    ("version", "", lookup!("'version'", "name" => "setting", r#""$session""#)),
    ("current_setting", "text", lookup!("lower(a)", "name" => "setting", r#""$session""#)),
    ("pg_backend_pid", "", concat!("CAST(", lookup!("'pid'", "name" => "setting", r#""$session""#), " AS integer)")),
    ("current_user_id", "", concat!("CAST(", lookup!("'user id'", "name" => "setting", r#""$session""#), " AS integer)")),
    ("current_aws_account", "", lookup!("'account'", "name" => "setting", r#""$session""#)),
    ("current_schemas", "bool", lookup!("a", "has_implicit" => "schemas", r#""$search_path""#)),
    ("pg_get_userbyid", "int", concat!("coalesce(", lookup!("a", "usesysid" => "usename", "pg_user"), ", 'unknown')")),
    ("pg_table_is_visible", "int", lookup!("a", "oid" => "is_visible", r#""$relations""#)),
    ("pg_type_is_visible pg_collation_is_visible pg_function_is_visible", "int", "a IS NOT NULL"),
    ("pg_get_viewdef", "text,bool=false", lookup!(oid_of!("relation", "a"), "oid" => "definition", r#""$relations""#)),
    ("pg_get_constraintdef", "int,bool=false", lookup!("a", "oid" => "consrc", "pg_constraint")),
    ("pg_get_indexdef", "int,int=0,bool=false", lookup!("ROW(a, b)", "ROW(oid, position)" => "definition", r#""$indexes""#)),
    ("obj_description shobj_description", "int,text=''", lookup!("ROW(a, 0)", "ROW(objoid, objsubid)" => "description", "pg_description")),
    ("col_description", "int,int", lookup!("ROW(a, b)", "ROW(objoid, objsubid)" => "description", "pg_description")),
    ("has_table_privilege", "text,text", has_privilege!("current_user", "relation", "a", "b")),
    ("has_table_privilege", "text,text,text", has_privilege!("a", "relation", "b", "c")),
    ("has_schema_privilege", "text,text", has_privilege!("current_user", "schema", "a", "b")),
    ("has_schema_privilege", "text,text,text", has_privilege!("a", "schema", "b", "c")),
    ("regclass", "oid", lookup!("a", "oid" => "name", r#""$relations""#)),
    ("regclass to_regclass", "text", oid_of!("relation", "a")),
    ("regtype", "oid", r#""$format_type"(a, NULL)"#),
    ("regtype to_regtype", "text", oid_of!("type", "a")),
    ("regnamespace", "oid", lookup!("a", "oid" => "nspname", "pg_namespace")),
    ("regnamespace", "text", oid_of!("schema", "a")),
    ("regproc", "text", "a"),
];
