"""The transforms that move fields, on DataFrames."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from awsglue import _bookmarks, _casts, _choices, _run
from awsglue import _nesting as N
from awsglue._aws import GlueError
from awsglue._nesting import Columns, Path, quoted, rebuild, select
from awsglue._options import Options

COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")


def apply_mapping(frame: DataFrame, mappings: Iterable[Sequence[str]], is_exact: bool) -> DataFrame:
    schema = frame.schema
    values: dict[Path, list[str]] = {}
    for mapping in mappings:
        if isinstance(mapping, str) or not 2 <= len(mapping) <= 4:
            raise GlueError(f"The mapping {mapping!r} is not (source, its type, target, its type).")
        # The data decides the source's type, whatever the mapping says.
        source, target, kind = (mapping[0], *mapping[2:]) if len(mapping) == 4 else (*mapping, "")[:3]
        if found := N.find(schema, source, is_exact):
            sql = _casts.convert(N.value_at(found[0]), found[1], kind)
        else:
            if schema:
                _run.warn(f"ApplyMapping finds no field {source}, so {target} is NULL.")
            sql = _casts.convert("NULL", T.NullType(), kind)
        values.setdefault(N.parse(target), []).append(sql)
    # The members of a choice can be mapped to one target.
    return select(
        frame,
        N.nested({path: own[0] if len(own) == 1 else f"coalesce({', '.join(own)})" for path, own in values.items()}),
    )


def drop_fields(frame: DataFrame, texts: str | Iterable[str]) -> DataFrame:
    paths = N.paths_of(frame.schema, texts)
    return rebuild(frame, lambda path, *_: [] if path in paths else None)


def select_fields(frame: DataFrame, texts: str | Iterable[str]) -> DataFrame:
    texts = [texts] if isinstance(texts, str) else list(texts)
    paths = [it[0] for text in texts if (it := N.find(frame.schema, text))]

    def edit(path: Path, sql: str, _: T.DataType) -> Columns | None:
        return [(path[-1], sql)] if path in paths else None if any(it[: len(path)] == path for it in paths) else []

    return rebuild(frame, edit).selectExpr(*(quoted(it) for it in dict.fromkeys(path[0] for path in paths)))


def rename_field(frame: DataFrame, old: str, new: str) -> DataFrame:
    if not (found := N.find(frame.schema, old)):
        return frame
    source, target = found[0], N.parse(new)
    if (taken := N.find(frame.schema, new)) and taken[0] != source:
        raise GlueError(f"{old} cannot be renamed to {new}, which exists. Drop that first.")
    if source[:-1] == target[:-1]:
        return rebuild(frame, lambda path, sql, _: [(target[-1], sql)] if path == source else None)
    values = {path: N.value_at(path) for path, _ in N.flattened(frame.schema) if path[: len(source)] != source}
    return select(frame, N.nested(values | {target: N.value_at(source)}))


def drop_null_fields(frame: DataFrame) -> DataFrame:
    return rebuild(frame, lambda path, _, kind: [] if isinstance(kind, T.NullType) and path[-1] != N.ELEMENT else None)


def resolve_choice(frame: DataFrame, specs: Iterable[Sequence[str]]) -> DataFrame:
    actions = {it[0]: action for text, action in specs if (it := N.find(frame.schema, text))}
    return rebuild(
        frame,
        lambda path, sql, kind: _choices.resolved(path[-1], sql, kind, actions[path]) if path in actions else None,
    )


def match_catalog(frame: DataFrame, columns: list[dict[str, Any]]) -> DataFrame:
    declared = T.StructType([T.StructField(it["Name"], _casts.parse_type(it["Type"])) for it in columns])
    kinds = {tuple(map(str.lower, path)): kind for path, kind in N.walk(declared)}

    def edit(path: Path, sql: str, kind: T.DataType) -> Columns | None:
        to = kinds.get(tuple(map(str.lower, path)))
        is_leaf = N.is_choice(kind) or not isinstance(kind, _casts.NESTED)
        return [(path[-1], _casts.cast(sql, kind, to))] if to is not None and is_leaf else None

    return rebuild(frame, edit)


def join(left: DataFrame, left_keys: Sequence[str], right: DataFrame, right_keys: Sequence[str]) -> DataFrame:
    """A key that has one name on both sides comes once. Another name that clashes gets a dot in front."""
    if len(left_keys) != len(right_keys) or not left_keys:
        raise GlueError("A join needs as many keys on the left as on the right.")
    if not left.columns or not right.columns:
        # A source without files has no columns.
        return (left if left.columns else right).limit(0)
    conditions, shared = [], set()
    for pair in zip(left_keys, right_keys, strict=True):
        (one, one_kind), (other, other_kind) = N.needed(left.schema, pair[0]), N.needed(right.schema, pair[1])
        if N.is_choice(one_kind) or N.is_choice(other_kind):
            raise GlueError(f"The join key {pair[N.is_choice(other_kind)]} is a choice. Resolve it before the join.")
        conditions.append(f"`awsglue:left`.{one} = `awsglue:right`.{other}")
        shared |= {other} if one.lower() == other.lower() else set()
    columns = [(it, f"`awsglue:left`.{quoted(it)}") for it in left.columns]
    for own in (it for it in right.columns if quoted(it) not in shared):
        name = own
        while any(name.lower() == it.lower() for it, _ in columns):
            name = "." + name
        columns.append((name, f"`awsglue:right`.{quoted(own)}"))
    return select(
        left.alias("awsglue:left").join(right.alias("awsglue:right"), F.expr(" AND ".join(conditions))), columns
    )


def condition(frame: DataFrame, comparisons: Mapping[str, Mapping[str, Any]]) -> Any:
    """A row whose field is NULL does not meet it."""
    met = F.lit(True)
    for text, tests in comparisons.items():
        for sign, value in tests.items():
            if sign not in COMPARISONS:
                raise GlueError(f"The comparison {sign} is none of {' '.join(COMPARISONS)}.")
            column = F.expr(N.needed(frame.schema, text)[0])
            tests_by_sign = (
                column == value,
                column != value,
                column < value,
                column <= value,
                column > value,
                column >= value,
            )
            met &= tests_by_sign[COMPARISONS.index(sign)]
    return F.coalesce(met, F.lit(False))


def unbox(frame: DataFrame, text: str, kind: str, given: Mapping[str, Any]) -> DataFrame:
    sql, found = N.needed(frame.schema, text)[0], N.paths_of(frame.schema, text)
    texts = frame.selectExpr(f"nullif(trim({sql}), '') AS text").where("text IS NOT NULL")
    if kind == "json":
        Options("Unbox", given, "")
        parse = _choices.parser(texts.selectExpr(_choices.marked("text")))
        value = parse(f"coalesce({_choices.marked(f'nullif(trim({sql}), {chr(39) * 2})')}, 'null')")
    elif kind == "csv":
        options = Options("Unbox", given, "separator escaper quoteChar")
        quote = options.get("quoteChar", '"')
        dialect = [
            "sep",
            separator := options.get("separator", ","),
            "quote",
            quote,
            "escape",
            options.get("escaper", quote),
        ]
        unquoted = f"regexp_replace(text, {N.literal(f'[{quote}][^{quote}]*[{quote}]')}, '')"
        count = texts.selectExpr(
            f"max(length({unquoted}) - length(replace({unquoted}, {N.literal(separator)})))"
        ).first()[0]
        schema = ", ".join(f"col{at} string" for at in range((count or 0) + 1))
        value = f"from_csv({sql}, '{schema}', map({', '.join(map(N.literal, dialect))}))"
    else:
        raise GlueError(f"Unbox of the format {kind} is not implemented by lakebinder.")
    return rebuild(frame, lambda path, *_: [(path[-1], value)] if path in found else None)


def unnest(frame: DataFrame) -> DataFrame:
    return select(frame, [(".".join(path), N.value_at(path)) for path, _ in N.flattened(frame.schema)])


def relationalize(frame: DataFrame, name: str, context: str) -> dict[str, DataFrame]:
    """With a bookmark, the keys of a run are above those of all earlier ones."""
    state = _bookmarks.pending(context) if _bookmarks.is_on(context) else {}
    first_key, tables = state.get("next_key", 1), {}

    def add(own: str, table: DataFrame) -> None:
        table = unnest(table)
        arrays = [it.name for it in table.schema if isinstance(it.dataType, T.ArrayType)]
        if arrays:
            # The rows are kept, since their numbers would differ each time that they are computed.
            table = table.selectExpr(
                "*", f"monotonically_increasing_id() + {first_key} AS `awsglue:key`"
            ).localCheckpoint()
            if _bookmarks.is_on(context):
                last = table.selectExpr("max(`awsglue:key`)").first()[0] or 0
                state["next_key"] = max(state.get("next_key", 1), last + 1)
        kept = [it for it in table.columns if it != "awsglue:key"]
        tables[own] = select(
            table,
            [(it, f"IF({quoted(it)} IS NULL, NULL, `awsglue:key`)" if it in arrays else quoted(it)) for it in kept],
        )
        for path in arrays:
            items = table.selectExpr(
                "`awsglue:key` AS id", f"posexplode({quoted(path)}) AS (index, {quoted(path + '.val')})"
            )
            add(f"{name}_{path}", items)

    add(name, frame)
    return tables
