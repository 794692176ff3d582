"""Rows as the dicts that a script's own functions take and give. This module travels to Spark's executors by value, so
it imports nothing of awsglue.
"""

import datetime
import decimal
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pyspark.sql import Row
from pyspark.sql import types as T

CHOICE = "choice:"
BITS = {T.ByteType: 8, T.ShortType: 16, T.IntegerType: 32, T.LongType: 64}
SCALARS: list[tuple[type | tuple[type, ...], Any]] = [
    (str, T.StringType()),
    (bool, T.BooleanType()),
    (int, T.LongType()),
    (float, T.DoubleType()),
    (datetime.datetime, T.TimestampType()),
    (datetime.date, T.DateType()),
    ((bytes, bytearray), T.BinaryType()),
]
NULL = T.NullType()


class DynamicRecord(dict[str, Any]):
    """Its fields are attributes too."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


def _is_choice(kind: T.DataType) -> bool:
    return isinstance(kind, T.StructType) and len(kind) > 0 and kind[0].name.startswith(CHOICE)


def to_record(value: Any, kind: T.DataType) -> Any:
    if value is None:
        return None
    if isinstance(kind, T.StructType):
        fields = {field.name: to_record(own, field.dataType) for own, field in zip(value, kind.fields, strict=True)}
        return (
            next((it for it in fields.values() if it is not None), None) if _is_choice(kind) else DynamicRecord(fields)
        )
    if isinstance(kind, T.ArrayType):
        return [to_record(it, kind.elementType) for it in value]
    if isinstance(kind, T.MapType):
        return {key: to_record(it, kind.valueType) for key, it in value.items()}
    return value


def infer(value: Any, former: T.DataType) -> T.DataType:
    """A field keeps its former type, if the value fits that."""
    if value is None:
        return NULL
    if isinstance(value, dict) and isinstance(former, T.MapType):
        return T.MapType(_common(value, former.keyType), _common(value.values(), former.valueType))
    if isinstance(value, dict | Row):
        known = {it.name: it.dataType for it in former.fields} if isinstance(former, T.StructType) else {}
        pairs = (value.asDict() if isinstance(value, Row) else value).items()
        return T.StructType([T.StructField(str(key), infer(it, known.get(key, NULL))) for key, it in pairs])
    if isinstance(value, list | tuple | set):
        return T.ArrayType(_common(value, former.elementType if isinstance(former, T.ArrayType) else NULL))
    if type(value) is int and value.bit_length() < BITS.get(type(former), 0):
        return former
    if isinstance(value, decimal.Decimal) or isinstance(value, int) and value.bit_length() > 63:
        number = decimal.Decimal(value)
        whole, scale = max(number.adjusted() + 1, 1), max(-int(number.as_tuple().exponent), 0)
        if whole > 38:
            raise TypeError(f"A number has {whole} digits, and 38 is the most.")
        fits = isinstance(former, T.DecimalType) and scale <= former.scale and whole <= former.precision - former.scale
        return former if fits else _decimal(whole, scale)
    for classes, kind in SCALARS:
        if isinstance(value, classes):
            return kind
    raise TypeError(f"A record cannot hold a {type(value).__name__}.")


def _decimal(whole: int, scale: int) -> T.DecimalType:
    return T.DecimalType(min(whole + scale, 38), min(scale, 38 - whole))


def _common(values: Iterable[Any], former: T.DataType) -> T.DataType:
    kind = NULL
    for value in values:
        kind = merge(kind, infer(value, former))
    return kind


def _word(kind: T.DataType) -> str:
    return "long" if type(kind) in BITS else str(kind.typeName())


def merge(one: T.DataType, other: T.DataType) -> T.DataType:
    if one == other or NULL in (one, other):
        return other if one == NULL else one
    words = {_word(one), _word(other)}
    if words == {"long"}:
        return max(one, other, key=lambda it: BITS[type(it)])
    if words == {"decimal"}:
        return _decimal(max(it.precision - it.scale for it in (one, other)), max(one.scale, other.scale))
    if words == {"array"}:
        return T.ArrayType(merge(one.elementType, other.elementType))
    if words == {"map"}:
        return T.MapType(merge(one.keyType, other.keyType), merge(one.valueType, other.valueType))
    if words != {"struct"} or _is_choice(one) != _is_choice(other):
        one, other = (it if _is_choice(it) else T.StructType().add(CHOICE + _word(it), it) for it in (one, other))
    fields = {it.name: it.dataType for it in one.fields}
    for field in other.fields:
        fields[field.name] = merge(fields.get(field.name, NULL), field.dataType)
    return T.StructType([T.StructField(*it) for it in fields.items()])


def completed(kind: T.DataType, former: T.DataType) -> T.DataType:
    """A field that is NULL in every row keeps its former type."""
    if isinstance(kind, T.StructType) and isinstance(former, T.StructType):
        known = {it.name: it.dataType for it in former.fields}
        return T.StructType([T.StructField(it.name, completed(it.dataType, known.get(it.name, NULL))) for it in kind])
    if isinstance(kind, T.ArrayType) and isinstance(former, T.ArrayType):
        return T.ArrayType(completed(kind.elementType, former.elementType))
    return former if kind == NULL or isinstance(kind, T.MapType) and kind.keyType == NULL else kind


def to_row(value: Any, kind: T.DataType) -> Any:
    if value is None:
        return None
    if _is_choice(kind):
        names, own = kind.names, CHOICE + _word(infer(value, NULL))
        # A dict may have been a map.
        at = names.index(own if own in names else CHOICE + "map")
        return tuple(to_row(value, it.dataType) if position == at else None for position, it in enumerate(kind.fields))
    if isinstance(kind, T.StructType):
        fields = {str(key): it for key, it in (value.asDict() if isinstance(value, Row) else value).items()}
        return tuple(to_row(fields.get(it.name), it.dataType) for it in kind.fields)
    if isinstance(kind, T.ArrayType):
        return [to_row(it, kind.elementType) for it in value]
    if isinstance(kind, T.MapType):
        return {key: to_row(it, kind.valueType) for key, it in value.items()}
    return decimal.Decimal(value) if isinstance(kind, T.DecimalType) else value


# An outcome is (None, what to keep), or (the error, the record that it is about).
Outcomes = Iterator[tuple[str | None, Any]]


def each(
    function: Callable[[DynamicRecord], Any], schema: T.StructType, is_filter: bool
) -> Callable[[int, Any], Outcomes]:
    def apply(_: int, rows: Iterable[Row]) -> Outcomes:
        for row in rows:
            try:
                result = function(to_record(row, schema))
                if not is_filter and not isinstance(result, dict):
                    raise TypeError(f"The function must return a record, and gave {type(result).__name__}.")
            except Exception as error:
                yield f"{type(error).__name__}: {error}", to_record(row, schema)
            else:
                if result or not is_filter:
                    yield None, row if is_filter else result

    return apply


def each_partition(
    function: Callable[[int, Any], Iterable[Any]], schema: T.StructType
) -> Callable[[int, Any], Outcomes]:
    return lambda index, rows: ((None, it) for it in function(index, (to_record(row, schema) for row in rows)))


def summary(schema: T.StructType | None) -> Callable[[Outcomes], list[tuple[T.DataType, int, str | None]]]:
    """For a partition: its records' type, if `schema` is their former one, its number of errors, and the first."""

    def summarise(outcomes: Outcomes) -> list[tuple[T.DataType, int, str | None]]:
        kind, count, first = NULL, 0, None
        for error, record in outcomes:
            if error:
                count, first = count + 1, first or error
            elif schema is not None:
                kind = merge(kind, infer(record, schema))
        return [(kind, count, first)]

    return summarise
