"""One record in Kafka's v2 format, in Python."""

from kafka2bq.formats.wire import Reader, varint
from kafka2bq.model import Record


def read_body(reader: Reader, offset: int, timestamp: int) -> Record:
    """From the record's key on. Raises DecodeError."""
    key, value = _optional(reader), _optional(reader)
    return Record(offset, timestamp, key, value, tuple(_header(reader) for _ in range(reader.long())))


def pack_body(record: Record) -> bytes:
    fields = [_counted(record.key), _counted(record.value), varint(len(record.headers))]
    for name, value in record.headers:
        fields += _counted(name.encode()), _counted(value)
    return b"".join(fields)


def pack_record(record: Record, base_offset: int, base_timestamp: int) -> bytes:
    deltas = varint(wrapped(record.timestamp - base_timestamp)) + varint(record.offset - base_offset)
    return _counted(b"\0" + deltas + pack_body(record))


def wrapped(number: int) -> int:
    """Kafka adds in 64 bits, and a producer chooses both terms."""
    return (number + 2**63) % 2**64 - 2**63


def _header(reader: Reader) -> tuple[str, bytes | None]:
    return reader.take(reader.long()).decode(errors="replace"), _optional(reader)


def _optional(reader: Reader) -> bytes | None:
    size = reader.long()
    return None if size < 0 else reader.take(size)


def _counted(data: bytes | None) -> bytes:
    return varint(-1) if data is None else varint(len(data)) + data
