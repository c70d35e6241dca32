"""How a record says which schemas wrote it."""

from typing import Literal, NamedTuple
from uuid import UUID

from kafka2bq.formats.wire import DecodeError, blaming_the_key
from kafka2bq.model import Record

SchemaId = int | UUID | None  # None where the bytes carry no id
Framing = Literal["confluent", "bare"]

VALUE_HEADER = "__value_schema_id"
KEY_HEADER = "__key_schema_id"


class SchemaIds(NamedTuple):
    """The schemas that a record needs. Each such pair has a plan of its own."""

    schema_id: SchemaId
    key_id: SchemaId = None


class Unframed(NamedTuple):
    ids: SchemaIds
    value: bytes
    key: bytes | None


def unframe(record: Record, framing: Framing, avro_keys: bool) -> Unframed:
    schema_id, key_id, value, key = None, None, record.value or b"", record.key
    if framing == "confluent":
        schema_id, value = _split(value, record, VALUE_HEADER)
    if avro_keys and key is not None:
        with blaming_the_key():
            key_id, key = _split(key, record, KEY_HEADER)
    return Unframed(SchemaIds(schema_id, key_id), value, key)


def tag(schema_id: SchemaId) -> bytes:
    """A schema id as it is on the wire."""
    if schema_id is None:
        return b""
    return b"\1" + schema_id.bytes if isinstance(schema_id, UUID) else b"\0" + schema_id.to_bytes(4)


def untag(wire: bytes) -> SchemaId:
    """The reverse of `tag`."""
    if not wire:
        return None
    return UUID(bytes=wire[1:]) if wire[0] else int.from_bytes(wire[1:])


def _split(message: bytes, record: Record, header_name: str) -> tuple[SchemaId, bytes]:
    if (header := dict(record.headers).get(header_name)) is not None:
        if (len(header), header[:1]) in ((17, b"\1"), (5, b"\0")):
            return untag(header), message
        raise DecodeError(f"the {header_name} header holds no schema id")
    if len(message) >= 5 and message[0] == 0:
        return untag(message[:5]), message[5:]
    raise DecodeError("the message does not start with a schema id")
