"""kio's classes for Kafka's messages, to and from bytes.

kio's reader refuses a tagged field or an error code that it does not know. Kafka lets a newer broker send
either, so we walk the fields here, and leave only the scalars to kio.
"""

from collections.abc import Callable
from dataclasses import Field, fields, is_dataclass
from functools import cache, partial
from io import BytesIO
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

from kio.serial import entity_writer, readers
from kio.serial._parse import get_field_reader
from kio.static.protocol import Entity

E = TypeVar("E", bound=Entity)

_Reader = Callable[[bytes, int], tuple[Any, int]]  # gives a value and its size
_OwnReaders = tuple[tuple[str, _Reader], ...]  # for the fields of these names, at any depth


def pack(entity: Entity) -> bytes:
    entity_writer(type(entity))(buffer := BytesIO(), entity)
    return buffer.getvalue()


def unpack(kind: type[E], data: bytes, offset: int = 0, own: _OwnReaders = ()) -> E:
    """Tagged fields keep their defaults, error codes are plain numbers, and any later bytes are ignored."""
    entity: E = _read_entity(kind, own, data, offset)[0]
    return entity


def _read_entity(kind: type[Entity], own: _OwnReaders, data: bytes, start: int) -> tuple[Any, int]:
    values, at = {}, start
    for name, read in _readers(kind, own):
        values[name], size = read(data, at)
        at += size
    return kind(**values), (skip_tagged_fields(data, at) if kind.__flexible__ else at) - start


def skip_tagged_fields(data: bytes | memoryview, at: int) -> int:
    """Returns where they end."""
    count, size = readers.read_unsigned_varint(data, at)
    at += size
    for _ in range(count):
        at += readers.read_unsigned_varint(data, at)[1]
        at += sum(readers.read_unsigned_varint(data, at))
    return at


@cache
def _readers(kind: type[Entity], own: _OwnReaders) -> list[tuple[str, _Reader]]:
    return [(each.name, _reader(kind, each, own)) for each in fields(kind) if "tag" not in each.metadata]


def _reader(kind: type[Entity], field: Field[Any], own: _OwnReaders) -> _Reader:
    if read := dict(own).get(field.name):
        return read
    if field.metadata.get("kafka_type") == "error_code":
        return readers.read_int16
    is_nullable = isinstance(field.type, UnionType)
    declared = get_args(field.type)[0] if is_nullable else field.type
    is_array = get_origin(declared) is tuple
    inner: Any = get_args(declared)[0] if is_array else declared
    if not is_dataclass(inner):
        return get_field_reader(kind, field, is_request_header=False, is_tagged_field=False)
    read = partial(_read_entity, inner, own)  # type: ignore[arg-type]
    if is_array:
        return (readers.compact_array_reader if kind.__flexible__ else readers.legacy_array_reader)(read)
    return partial(_read_nullable, read) if is_nullable else read


def _read_nullable(read: _Reader, data: bytes, at: int) -> tuple[Any, int]:
    value, size = read(data, at + 1) if readers.read_int8(data, at)[0] >= 0 else (None, 0)
    return value, 1 + size
