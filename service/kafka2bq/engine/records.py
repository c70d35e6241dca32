"""Kafka's v2 record format, in Python."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kafka2bq.formats.wire import DecodeError, Reader, varint
from kafka2bq.model import BlockedError, Chunk, Record, RecordBatch


class Head(NamedTuple):
    offset: int
    timestamp: int
    body: Reader


def read_records(chunk: Chunk) -> Iterator[Record]:
    """The records within the chunk's range."""
    for batch in chunk.batches:
        records = Reader(batch.data)
        try:
            for _ in range(batch.size):
                offset, timestamp, reader = read_head(records, batch)
                if offset >= chunk.next_offset:
                    return
                if offset >= chunk.first_offset:
                    key, value = _optional(reader), _optional(reader)
                    headers = tuple(_header(reader) for _ in range(reader.long()))
                    time = timestamp if batch.append_time is None else batch.append_time
                    yield Record(offset, time, key, value, headers)
        except DecodeError:
            raise corrupt(chunk, batch) from None


def read_head(records: Reader, batch: RecordBatch) -> Head:
    """As much of the next record as it takes to tell whether it is wanted."""
    reader = Reader(records.take(records.long()))
    reader.take(1)  # attributes, of which there are none yet
    timestamp = _wrapped(batch.base_timestamp + reader.long())
    return Head(_wrapped(batch.base_offset + reader.long()), timestamp, reader)


def corrupt(chunk: Chunk, batch: RecordBatch) -> BlockedError:
    return BlockedError(
        "corrupt_batch",
        f"the batch at offset {batch.base_offset} of {chunk.partition} is not in Kafka's record format. "
        "Move the group's offset past it to go on.",
    )


def pack_records(records: Sequence[Record]) -> RecordBatch:
    """The batch that a producer would make of these records, which are in order of offset."""
    base_offset, base_timestamp = (records[0].offset, records[0].timestamp) if records else (0, -1)
    data = bytearray()
    for record in records:
        fields = [b"\0", varint(record.timestamp - base_timestamp), varint(record.offset - base_offset)]
        fields += _counted(record.key), _counted(record.value), varint(len(record.headers))
        for name, value in record.headers:
            fields += _counted(name.encode()), _counted(value)
        data += _counted(b"".join(fields))
    return RecordBatch(base_offset, base_timestamp, None, len(records), bytes(data))


def _wrapped(number: int) -> int:
    """Kafka adds in 64 bits, and a producer chooses both terms."""
    return (number + 2**63) % 2**64 - 2**63


def _header(reader: Reader) -> tuple[str, bytes | None]:
    return reader.take(reader.long()).decode(errors="replace"), _optional(reader)


def _optional(reader: Reader) -> bytes | None:
    size = reader.long()
    return None if size < 0 else reader.take(size)


def _counted(data: bytes | None) -> bytes:
    return varint(-1) if data is None else varint(len(data)) + data
