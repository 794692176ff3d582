"""Fields whose values have several types: how they are found in JSON, and how they are resolved."""

from collections import Counter
from collections.abc import Callable

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from awsglue import _casts
from awsglue._aws import GlueError
from awsglue._nesting import CHOICE, ELEMENT, Columns, Path, choices, is_choice, literal, member, rebuild, struct, walk

# Spark reads a field of several types as text, in which "1" and 1 look alike. So each JSON string, and with it each
# key, gets the letter s in front before Spark sees it.
STRING = r'"((?:[^"\\]++|\\.)*+)"'
# Documents that follow one another, found outside strings.
BETWEEN_DOCUMENTS = r'\G((?:"(?:[^"\\]++|\\.)*+"|[^"}]++|\}(?!\s*\{))*+)\}\s*\{'
# Beside a fraction, Spark would round these to doubles. In quotes, and without the letter, they stay as they are.
LONG_INTEGER = r"(?<![\d.eE+-])-?\d{16,38}+(?![\d.eE])"
UP_TO_LONG_INTEGER = rf'\G((?:"(?:[^"\\]++|\\.)*+"|(?!{LONG_INTEGER})[^"])*+)({LONG_INTEGER})'
KINDS = ["array", "boolean", "decimal", "double", "long", "string", "struct"]
OPTIONS = {"mode": "FAILFAST", "allowSingleQuotes": "false", "inferTimestamp": "false"}

Restore = Callable[[str], str]


def _kind(sql: str) -> str:
    starts = "WHEN 's' THEN 'string' WHEN '{' THEN 'struct' WHEN '[' THEN 'array'"
    starts += " WHEN 't' THEN 'boolean' WHEN 'f' THEN 'boolean'"
    wide = f"IF({sql} RLIKE '^-?[0-9]{{1,38}}$', 'decimal', 'double')"
    number = f"IF(try_cast({sql} AS bigint) IS NULL, {wide}, 'long')"
    return f"IF({sql} IS NULL, NULL, CASE left({sql}, 1) {starts} ELSE {number} END)"


def _values(path: Path) -> str:
    """An array of all that a row has at this path of its column v."""
    sql = "array(v)"
    for name in path:
        sql = (
            f"flatten(filter({sql}, x -> x IS NOT NULL))"
            if name == ELEMENT
            else f"transform({sql}, x -> {member('x', name)})"
        )
    return sql


def _text_paths(kind: T.DataType, path: Path = ()) -> list[Path]:
    if isinstance(kind, T.StructType):
        return [it for field in kind for it in _text_paths(field.dataType, (*path, field.name))]
    if isinstance(kind, T.ArrayType):
        return _text_paths(kind.elementType, (*path, ELEMENT))
    return [path] if isinstance(kind, T.StringType) else []


def parser(texts: DataFrame) -> Restore:
    """Gives the SQL that parses any of the marked JSON texts in the frame's one column, with all their types."""
    spark, wrap = texts.sparkSession, "concat('{{\"v\":', {}, '}}')".format
    rows = getattr(texts.toDF("text").selectExpr(wrap("text"))._jdf, "as")(spark._jvm.Encoders.STRING())
    parsed = DataFrame(spark.read.options(**OPTIONS)._jreader.json(rows), spark)
    if not parsed.columns:
        return lambda _: "NULL"
    root = parsed.schema[0].dataType
    for names in ([name[1:] for name in it.names] for _, it in walk(root) if isinstance(it, T.StructType)):
        if twins := [name for name, count in Counter(map(str.lower, names)).items() if count > 1]:
            raise GlueError(f"The JSON has keys that differ only in case, which Spark cannot tell apart: {twins}")
    paths = _text_paths(root)
    seen = [f"collect_set(array_distinct(transform({_values(it)}, x -> {_kind('x')})))" for it in paths]
    found = parsed.selectExpr(*seen).first() if paths else []
    kinds = {
        path: [it for it in KINDS if any(it in some for some in own)] for path, own in zip(paths, found, strict=True)
    }

    kinds |= {path: ["decimal"] for path, own in kinds.items() if own == ["decimal", "long"]}

    def scalar(sql: str, kind: str, path: Path) -> str:
        if kind in ("struct", "array"):
            return parser(parsed.selectExpr(f"explode({_values(path)}) AS x").where(f"{_kind('x')} = '{kind}'"))(sql)
        return (
            f"substring({sql}, 2)" if kind == "string" else f"CAST({sql} AS {kind.replace('decimal', 'decimal(38)')})"
        )

    def restore(sql: str, kind: T.DataType, path: Path, depth: int) -> str:
        if isinstance(kind, T.StructType):
            return struct(
                [(it.name[1:], restore(member(sql, it.name), it.dataType, (*path, it.name), depth)) for it in kind], sql
            )
        if isinstance(kind, T.ArrayType):
            item = f"item{depth}"
            return f"transform({sql}, {item} -> {restore(item, kind.elementType, (*path, ELEMENT), depth + 1)})"
        if len(own := kinds.get(path, ["other"])) > 1:
            return struct(
                [(CHOICE + it, scalar(f"IF({_kind(sql)} = '{it}', {sql}, NULL)", it, path)) for it in own], sql
            )
        return sql if own == ["other"] else scalar(sql, own[0], path) if own else "NULL"

    options = ", ".join(literal(it) for pair in OPTIONS.items() for it in pair)
    schema = literal(_casts.sql_type(parsed.schema))
    # The lambda has the text parsed once, however many fields it has.
    body = restore("parsed.v", root, (), 0)
    return lambda sql: f"transform(array(from_json({wrap(sql)}, {schema}, map({options}))), parsed -> {body})[0]"


def marked(sql: str) -> str:
    text = f"regexp_replace({sql}, {literal(STRING)}, '\"s$1\"')"
    return f"IF({sql} RLIKE '[0-9]{{16}}', regexp_replace({text}, {literal(UP_TO_LONG_INTEGER)}, '$1\"$2\"'), {text})"


def documents(sql: str) -> str:
    """One array of all the documents in a text."""
    joined = f"regexp_replace({sql}, {literal(BETWEEN_DOCUMENTS)}, '$1}},{{')"
    return f"concat('[', IF({sql} RLIKE '[}}]\\\\s*[{{]', {joined}, {sql}), ']')"


def as_array(sql: str) -> str:
    """One array of all the documents in a text, or of the items of its one array."""
    return f"IF({sql} RLIKE '^\\\\s*\\\\[', {sql}, {documents(sql)})"


def resolved(name: str, sql: str, kind: T.DataType, action: str) -> Columns:
    verb, _, target = (it.strip() for it in action.partition(":"))
    members = _casts.members(sql, kind) if is_choice(kind) else []
    if verb.lower() == "cast" and target:
        return [(name, _casts.convert(sql, kind, target))]
    if verb.lower() == "project" and target:
        to = None if target.lower() in _casts.UNCHANGED else _casts.parse_type(target)
        kept = [
            it
            for it in members
            if it[0] == target.lower() or isinstance(to, _casts.INTEGRAL) and it[0] in ("int", "long")
        ]
        if members and not kept:
            return [(name, f"CAST(NULL AS {_casts.sql_type(to or T.StringType())})")]
        return [(name, _casts.convert(*(kept[0][1:] if kept else (sql, kind)), target))]
    if action == "make_cols":
        return [(f"{name}_{word}", own) for word, own, _ in members] or [(name, sql)]
    if action == "make_struct":
        return [(name, struct([(word, own) for word, own, _ in members], sql) if members else sql)]
    raise GlueError(
        f"The action {action} is none of cast:TYPE, project:TYPE, make_cols, make_struct and match_catalog."
    )


def resolve_all(frame: DataFrame, action: str) -> DataFrame:
    """A member of a choice can have choices of its own."""
    if not choices(frame.schema):
        return frame
    frame = rebuild(frame, lambda path, sql, kind: resolved(path[-1], sql, kind, action) if is_choice(kind) else None)
    return resolve_all(frame, "make_struct" if action.lower().endswith(("struct", "array", "choice")) else action)


def widened(frame: DataFrame, other: T.StructType) -> DataFrame:
    """Makes a choice of each column that has another kind of type in `other`, so that the two can be united."""
    theirs = {it.name.lower(): it.dataType for it in other}

    def edit(path: Path, sql: str, kind: T.DataType) -> Columns:
        words = {_casts.word(kind), _casts.word(theirs.get(path[0].lower(), kind))} - {"null"}
        is_alike = len(words) < 2 or words <= {"byte", "short", "int", "long"} or words <= {"float", "double"}
        is_kept = is_alike or is_choice(kind)
        return [(path[0], sql if is_kept else struct([(CHOICE + _casts.word(kind), sql)], sql))]

    return rebuild(frame, edit)
