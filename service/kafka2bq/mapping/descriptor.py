"""A table's columns as a proto2 message type, for the Storage Write API.

It depends on the table alone, so that rows of all schema versions can share a request.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from kafka2bq.mapping.columns import Column
from kafka2bq.mapping.protobuf import DELIMITED, FIXED64, VARINT, delimited, tag, uvarint


class _Type(NamedTuple):
    code: int  # in FieldDescriptorProto.Type
    wire_type: int


_DOUBLE, _INT64, _INT32, _BOOL = _Type(1, FIXED64), _Type(3, VARINT), _Type(5, VARINT), _Type(8, VARINT)
_STRING, _MESSAGE, _BYTES = _Type(9, DELIMITED), _Type(11, DELIMITED), _Type(12, DELIMITED)

_TYPES = {
    "BOOL": _BOOL,
    "INT64": _INT64,
    "FLOAT64": _DOUBLE,
    "NUMERIC": _BYTES,
    "BIGNUMERIC": _BYTES,
    "STRING": _STRING,
    "JSON": _STRING,
    "GEOGRAPHY": _STRING,
    "BYTES": _BYTES,
    "DATE": _INT32,
    "TIME": _INT64,
    "DATETIME": _INT64,
    "TIMESTAMP": _INT64,
    "RECORD": _MESSAGE,
}

# From descriptor.proto, and BigQuery's annotations.proto.
_NAME, _FIELD, _NESTED_TYPE = 1, 2, 3
_NUMBER, _LABEL, _TYPE, _TYPE_NAME, _OPTIONS = 3, 4, 5, 6, 8
_OPTIONAL, _REPEATED = 1, 3
_COLUMN_NAME = 454_943_157

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def descriptor_for(columns: Sequence[Column]) -> bytes:
    """A serialized, self-contained DescriptorProto."""
    return _row_type(tuple(columns))


def field_tags(columns: Sequence[Column], prefix: str = "") -> Iterator[tuple[str, bytes]]:
    """The dotted path of each column in the descriptor, and what goes before each of its values."""
    for number, column in _numbered(columns):
        yield prefix + column.name, tag(number, _TYPES[column.type].wire_type)
        yield from field_tags(column.fields, f"{prefix}{column.name}.")


def _numbered(columns: Sequence[Column]) -> Iterator[tuple[int, Column]]:
    """Columns are only ever appended, so a row stays valid under the descriptor of a table that has grown."""
    return ((number, column) for number, column in enumerate(columns, 1) if column.type in _TYPES)


@lru_cache(maxsize=256)
def _row_type(columns: tuple[Column, ...]) -> bytes:
    return _message_type("Row", columns)


def _message_type(name: str, columns: Sequence[Column]) -> bytes:
    taken = {column.name.lower() for column in columns}
    fields, nested_types = [], []
    for number, column in _numbered(columns):
        fields.append(delimited(_FIELD, _field(number, column, taken)))
        if column.type == "RECORD":
            nested_type = _message_type(_type_name(number, taken), column.fields)
            nested_types.append(delimited(_NESTED_TYPE, nested_type))
    return b"".join([_text(_NAME, name), *fields, *nested_types])


def _field(number: int, column: Column, taken: Collection[str]) -> bytes:
    flexible = not _IDENTIFIER.fullmatch(column.name)
    parts = [
        _text(_NAME, _unused(f"column{number}", taken) if flexible else column.name),
        _integer(_NUMBER, number),
        _integer(_LABEL, _REPEATED if column.mode == "REPEATED" else _OPTIONAL),
        _integer(_TYPE, _TYPES[column.type].code),
    ]
    if column.type == "RECORD":
        parts.append(_text(_TYPE_NAME, _type_name(number, taken)))
    if flexible:
        parts.append(delimited(_OPTIONS, _text(_COLUMN_NAME, column.name)))
    return b"".join(parts)


def _type_name(number: int, taken: Collection[str]) -> str:
    return _unused(f"Record{number}", taken)


def _unused(name: str, taken: Collection[str]) -> str:
    """A message's fields and nested types share one namespace."""
    while name.lower() in taken:
        name += "x"
    return name


def _text(field_number: int, value: str) -> bytes:
    return delimited(field_number, value.encode())


def _integer(field_number: int, value: int) -> bytes:
    return tag(field_number, VARINT) + uvarint(value)
