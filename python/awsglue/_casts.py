"""Glue's names for types, and its conversions, which give NULL where they cannot convert."""

import re

from pyspark.sql import SparkSession
from pyspark.sql import types as T

from awsglue._aws import GlueError
from awsglue._nesting import CHOICE, is_choice, member, quoted

# A mapping to one of these keeps the value as it is.
UNCHANGED = ("", "array", "struct", "object", "map", "set", "choice", "null", "unknown")
NESTED = (T.StructType, T.ArrayType, T.MapType)
INTEGRAL = (T.ByteType, T.ShortType, T.IntegerType, T.LongType)
# For "decimal" without digits. Glue's own (10, 2) would cut values.
WIDE_DECIMAL = T.DecimalType(38, 10)


def parse_type(name: str) -> T.DataType:
    """From Glue's, Hive's or Spark's name."""
    text = re.sub(r"([<,]\s*)([^<>,:()`]+):", lambda it: f"{it[1]}{quoted(it[2])}:", name)
    parser = SparkSession.active()._jsparkSession.sessionState().sqlParser()
    try:
        return T._parse_datatype_json_string(parser.parseDataType(text).json())
    except Exception:
        raise GlueError(f"{name} is not a type.") from None


def sql_type(kind: T.DataType) -> str:
    if isinstance(kind, T.StructType):
        return f"struct<{', '.join(f'{quoted(it.name)}: {sql_type(it.dataType)}' for it in kind)}>"
    if isinstance(kind, T.ArrayType):
        return f"array<{sql_type(kind.elementType)}>"
    if isinstance(kind, T.MapType):
        return f"map<{sql_type(kind.keyType)}, {sql_type(kind.valueType)}>"
    return "string" if isinstance(kind, T.VarcharType | T.CharType) else str(kind.simpleString())


def word(kind: T.DataType) -> str:
    """As in printSchema, and in the members of a choice."""
    name = "choice" if is_choice(kind) else str(kind.typeName())
    return {"integer": "int", "void": "null", "timestamp_ntz": "timestamp"}.get(name, name)


def members(sql: str, choice: T.StructType) -> list[tuple[str, str, T.DataType]]:
    """The word, the SQL and the type of each."""
    return [(it.name.removeprefix(CHOICE), member(sql, it.name), it.dataType) for it in choice]


def convert(sql: str, kind: T.DataType, target: str) -> str:
    name = target.strip().lower()
    if name in UNCHANGED or name == "decimal" and isinstance(kind, T.DecimalType):
        return sql
    plain = {"decimal": WIDE_DECIMAL, "char": T.StringType(), "varchar": T.StringType()}
    return cast(sql, kind, plain.get(name) or parse_type(target))


def cast(sql: str, kind: T.DataType, to: T.DataType) -> str:
    name = sql_type(to)
    if sql_type(kind) == name:
        return sql
    if is_choice(kind):
        return f"coalesce({', '.join(cast(own, own_kind, to) for _, own, own_kind in members(sql, kind))})"
    if isinstance(kind, NESTED) and name == "string":
        return f"to_json({sql})"
    if isinstance(kind, NESTED) != isinstance(to, NESTED):
        return f"CAST(NULL AS {name})"
    if isinstance(kind, T.StringType) and isinstance(to, INTEGRAL):
        # pandas writes 517.0 for an integer in a column that has gaps.
        return f"coalesce(try_cast({sql} AS {name}), try_cast(try_cast({sql} AS decimal(38, 10)) AS {name}))"
    if isinstance(kind, INTEGRAL) and isinstance(to, T.TimestampType):
        return f"timestamp_millis({sql})"
    return f"try_cast({sql} AS {name})"
