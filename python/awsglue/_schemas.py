"""A frame's schema in Glue's types, and as printSchema shows it."""

from collections.abc import Iterator

from pyspark.sql import types as T

from awsglue import gluetypes as G
from awsglue._casts import word
from awsglue._nesting import is_choice


def glue_type(kind: T.DataType) -> G.DataType:
    if is_choice(kind):
        return G.ChoiceType(glue_type(it.dataType) for it in kind)
    if isinstance(kind, T.StructType):
        return glue_struct(kind)
    if isinstance(kind, T.ArrayType):
        return G.ArrayType(glue_type(kind.elementType))
    if isinstance(kind, T.MapType):
        return G.MapType(glue_type(kind.valueType))
    if isinstance(kind, T.DecimalType):
        return G.DecimalType(kind.precision, kind.scale)
    return next((it for it in G.DataType.__subclasses__() if it.typeName() == word(kind)), G.UnknownType)()


def glue_struct(kind: T.StructType) -> G.StructType:
    return G.StructType([G.Field(it.name, glue_type(it.dataType)) for it in kind])


def lines(kind: T.DataType, depth: int = 0) -> Iterator[str]:
    inner: list[tuple[str, T.DataType]] = []
    if isinstance(kind, T.StructType):
        inner = [("" if is_choice(kind) else f"{it.name}: ", it.dataType) for it in kind]
    elif isinstance(kind, T.ArrayType):
        inner = [("element: ", kind.elementType)]
    elif isinstance(kind, T.MapType):
        inner = [("keyType: ", kind.keyType), ("valueType: ", kind.valueType)]
    for label, own in inner:
        yield f"{'|    ' * depth}|-- {label}{word(own)}"
        yield from lines(own, depth + 1)
