"""Paths into nested fields, and the Spark SQL that rebuilds a frame around them.

A choice is a struct with one member for each of its types, of which at most one has a value.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from pyspark.sql import DataFrame
from pyspark.sql.types import ArrayType, DataType, StructField, StructType

from awsglue._aws import GlueError

# Starts the name of each member of a choice.
CHOICE = "choice:"
ELEMENT = "[]"

Path = tuple[str, ...]
# The name and the SQL of each field.
Columns = list[tuple[str, str]]
# Gives what takes a field's place, or None to keep the field and look inside it.
Edit = Callable[[Path, str, DataType], Columns | None]


def quoted(name: str) -> str:
    # Spark would replace ${name} by a property. It does so once, and one that is not set is empty.
    return "`" + name.replace("`", "``").replace("${", "$${awsglue.none}{") + "`"


def literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("${", "$\\u007b") + "'"


def member(parent: str | None, name: str) -> str:
    return quoted(name) if parent is None else f"{parent}.{quoted(name)}"


def struct(fields: Columns, unless_null: str | None = None) -> str:
    built = f"named_struct({', '.join(f'{literal(name)}, {sql}' for name, sql in fields)})"
    return built if unless_null is None else f"IF({unless_null} IS NULL, NULL, {built})"


def select(frame: DataFrame, columns: Columns) -> DataFrame:
    return frame.selectExpr(*(f"{sql} AS {quoted(name)}" for name, sql in columns))


def is_choice(kind: DataType) -> bool:
    return isinstance(kind, StructType) and len(kind) > 0 and all(it.name.startswith(CHOICE) for it in kind)


def walk(kind: DataType, path: Path = ()) -> Iterator[tuple[Path, DataType]]:
    """Every field and element, outermost first."""
    yield path, kind
    if isinstance(kind, StructType):
        for field in kind:
            yield from walk(field.dataType, (*path, field.name))
    elif isinstance(kind, ArrayType):
        yield from walk(kind.elementType, (*path, ELEMENT))


def choices(schema: StructType) -> list[Path]:
    return [path for path, kind in walk(schema) if is_choice(kind)]


def parse(text: str) -> Path:
    """Dots separate names, backticks quote one, and [] stands for the elements of an array."""
    parts = re.findall(r"`((?:[^`]|``)*)`|(\[])|((?:[^.[`]|\[(?!]))+)", text)
    return tuple(in_ticks.replace("``", "`") or element or plain for in_ticks, element, plain in parts)


def _field(kind: DataType, name: str, is_exact: bool) -> StructField | None:
    fields = list(kind) if isinstance(kind, StructType) else []
    names = [name, CHOICE + name, CHOICE + {"int": "long", "bigint": "long"}.get(name, name)]
    exact = (it for wanted in names for it in fields if it.name == wanted)
    return next(exact, None) or next((it for it in fields if not is_exact and it.name.lower() == name.lower()), None)


def find(schema: StructType, text: str, is_exact: bool = False) -> tuple[Path, DataType] | None:
    """The path as the schema spells it. A column whose own name has dots needs no backticks."""
    for names in (parse(text), (text,)):
        path: Path = ()
        kind = schema
        for name in names:
            if name == ELEMENT and isinstance(kind, ArrayType):
                path, kind = (*path, name), kind.elementType
            elif field := _field(kind, name, is_exact):
                path, kind = (*path, field.name), field.dataType
            elif isinstance(kind, ArrayType):
                raise GlueError(f"The path {text} leads into an array. Relationalize it, or write name[].field.")
            else:
                break
        else:
            return path, kind
    return None


def paths_of(schema: StructType, texts: str | Iterable[str]) -> set[Path]:
    """Those that exist."""
    return {it[0] for text in ([texts] if isinstance(texts, str) else texts) if (it := find(schema, text))}


def value_at(path: Path) -> str:
    if ELEMENT in path:
        raise GlueError(f"{'.'.join(path)} is inside an array, which this transform cannot reach. Relationalize it.")
    return ".".join(map(quoted, path))


def needed(schema: StructType, text: str) -> tuple[str, DataType]:
    if not (found := find(schema, text)):
        raise GlueError(f"The frame has no field {text}. It has: {', '.join(schema.names)}")
    return value_at(found[0]), found[1]


def rebuild(frame: DataFrame, edit: Edit) -> DataFrame:
    """A struct or an array goes when all that it held has gone."""

    def fields(parent: str | None, kind: StructType, path: Path) -> Columns:
        return [it for own in kind for it in field(member(parent, own.name), own.dataType, (*path, own.name))]

    def field(sql: str, kind: DataType, path: Path) -> Columns:
        if (replaced := edit(path, sql, kind)) is not None:
            return replaced
        if isinstance(kind, StructType):
            new = fields(sql, kind, path)
            if new != [(it.name, member(sql, it.name)) for it in kind]:
                return [(path[-1], struct(new, sql))] if new else []
        elif isinstance(kind, ArrayType):
            item = f"item{len(path)}"
            new = field(item, kind.elementType, (*path, ELEMENT))
            if new != [(ELEMENT, item)]:
                body = new[0][1] if len(new) == 1 else struct([(it[0].removeprefix("[]_"), it[1]) for it in new])
                return [(path[-1], f"transform({sql}, {item} -> {body})")] if new else []
        return [(path[-1], sql)]

    return select(frame, fields(None, frame.schema, ()))


def nested(values: dict[Path, str]) -> Columns:
    """Puts each value at its path."""
    columns = []
    for name in dict.fromkeys(path[0] for path in values):
        inner = {path[1:]: sql for path, sql in values.items() if path[0] == name}
        if () in inner and len(inner) > 1:
            raise GlueError(f"{name} cannot be both a value and a struct of other values.")
        columns.append((name, inner[()] if () in inner else struct(nested(inner))))
    return columns


def flattened(kind: StructType, path: Path = ()) -> Iterator[tuple[Path, DataType]]:
    """The fields that are no structs."""
    for field in kind:
        if isinstance(field.dataType, StructType) and not is_choice(field.dataType):
            yield from flattened(field.dataType, (*path, field.name))
        else:
            yield (*path, field.name), field.dataType
