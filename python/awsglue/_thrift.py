"""Just enough of Thrift's binary protocol to find where a message ends, and to write a reply."""

import struct
from collections.abc import Callable
from typing import Any

BOOL, I32, STRING, STRUCT, MAP, SET, LIST = 2, 8, 11, 12, 13, 14, 15
WIDTHS = {BOOL: 1, 3: 1, 4: 8, 6: 2, I32: 4, 10: 8}
REPLY = 2

Fields = dict[int, Any]


class Message:
    """`raw` is all its bytes. In `fields`, a struct is a dict by field id, and a number stays bytes."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read, self.raw = read, bytearray()
        self.kind = self._take(4)[3]
        self.name: str = self._value(STRING)
        self._sequence = self._take(4)
        self.fields: Fields = self._value(STRUCT)

    def _take(self, count: int) -> bytes:
        data = self._read(count) if 0 <= count <= 1 << 29 else b""
        if len(data) != count:
            raise EOFError
        self.raw += data
        return data

    def _length(self) -> int:
        return int.from_bytes(self._take(4), "big", signed=True)

    def _value(self, kind: int) -> Any:
        if kind == STRING:
            return self._take(self._length()).decode(errors="replace")
        if kind == STRUCT:
            fields = {}
            while own := self._take(1)[0]:
                number = int.from_bytes(self._take(2), "big")
                fields[number] = self._value(own)
            return fields
        if kind in (MAP, SET, LIST):
            kinds = self._take(2 if kind == MAP else 1)
            return [self._value(it) for _ in range(self._length()) for it in kinds]
        return self._take(WIDTHS[kind])

    def reply(self, fields: Fields, kind: int = REPLY) -> bytes:
        return bytes([0x80, 1, 0, kind]) + _encoded(self.name)[1] + self._sequence + _encoded(fields)[1]


class Pairs(dict[str, str]):
    """A map, where a plain dict is a struct."""


def _encoded(value: object) -> tuple[int, bytes]:
    if isinstance(value, bool):
        return BOOL, bytes([value])
    if isinstance(value, int):
        return I32, struct.pack(">i", value)
    if isinstance(value, str):
        return STRING, struct.pack(">i", len(value.encode())) + value.encode()
    if isinstance(value, Pairs):
        body = b"".join(_encoded(it)[1] for pair in value.items() for it in pair)
        return MAP, struct.pack(">bbi", STRING, STRING, len(value)) + body
    if isinstance(value, list):
        items = [_encoded(it) for it in value]
        return LIST, struct.pack(">bi", items[0][0] if items else STRUCT, len(items)) + b"".join(it[1] for it in items)
    assert isinstance(value, dict)
    fields = ((number, *_encoded(it)) for number, it in value.items())
    return STRUCT, b"".join(struct.pack(">bh", kind, number) + body for number, kind, body in fields) + b"\0"
