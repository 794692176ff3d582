"""The types of a DynamicFrame's schema."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any


@dataclass
class DataType:
    @classmethod
    def typeName(cls) -> str:
        return cls.__name__.removesuffix("Type").lower().replace("integer", "int")

    def jsonValue(self) -> dict[str, Any]:
        return {"dataType": self.typeName(), "properties": {}}


class BinaryType(DataType): ...


class BooleanType(DataType): ...


class ByteType(DataType): ...


class DateType(DataType): ...


class DoubleType(DataType): ...


class FloatType(DataType): ...


class IntegerType(DataType): ...


class LongType(DataType): ...


class NullType(DataType): ...


class ShortType(DataType): ...


class StringType(DataType): ...


class TimestampType(DataType): ...


class UnknownType(DataType): ...


@dataclass
class DecimalType(DataType):
    precision: int = 10
    scale: int = 2

    def jsonValue(self) -> dict[str, Any]:
        return super().jsonValue() | {"precision": self.precision, "scale": self.scale}


@dataclass
class ArrayType(DataType):
    elementType: DataType = field(default_factory=UnknownType)

    def jsonValue(self) -> dict[str, Any]:
        return super().jsonValue() | {"elementType": self.elementType.jsonValue()}


@dataclass
class MapType(DataType):
    valueType: DataType = field(default_factory=UnknownType)

    def jsonValue(self) -> dict[str, Any]:
        return super().jsonValue() | {"valueType": self.valueType.jsonValue()}


@dataclass(init=False)
class ChoiceType(DataType):
    choices: dict[str, DataType]

    def __init__(self, choices: Iterable[DataType] = ()) -> None:
        self.choices = {it.typeName(): it for it in choices}

    def jsonValue(self) -> dict[str, Any]:
        return super().jsonValue() | {"choices": [it.jsonValue() for it in self.choices.values()]}


@dataclass
class Field:
    name: str
    dataType: DataType

    def jsonValue(self) -> dict[str, Any]:
        return {"name": self.name, "container": self.dataType.jsonValue(), "properties": {}}


@dataclass
class StructType(DataType):
    fields: list[Field] = field(default_factory=list)

    @property
    def field_map(self) -> dict[str, Field]:
        return {it.name: it for it in self.fields}

    def __iter__(self) -> Iterator[Field]:
        return iter(self.fields)

    def hasField(self, name: str) -> bool:
        return name in self.field_map

    def getField(self, name: str) -> Field:
        return self.field_map[name]

    def jsonValue(self) -> dict[str, Any]:
        return super().jsonValue() | {"fields": [it.jsonValue() for it in self.fields]}
