"""Kafka's record batches: found in a fetch by their headers, and opened only when they are needed."""

import struct
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import google_crc32c
import lz4.frame
from aiokafka import codec

from kafka2bq.engine import read_records
from kafka2bq.model import BlockedError, Chunk, Partition, RecordBatch

_FRAME = struct.Struct(">qiibI")  # base offset, length, leader epoch, magic, CRC of all that follows
# attributes, last offset delta, base and latest timestamp, producer id, (its epoch and sequence), count
_HEADER = struct.Struct(">hiqqq6xi")
_LENGTH_END = 12
_MAGIC = 2
_OBJECT_BYTES = 300
_CODEC, _APPEND_TIME, _TRANSACTIONAL, _CONTROL = 0x07, 0x08, 0x10, 0x20
_ABORT_MARKER = b"\0\0"
_ANYWHERE = Partition("a control batch", 0)

_DECOMPRESSORS: dict[int, Callable[[memoryview], Any]] = {
    0: lambda data: data,
    1: codec.gzip_decode,
    2: codec.snappy_decode,
    3: lz4.frame.decompress,  # aiokafka's takes six times as long over a small batch.
    4: codec.zstd_decode,
}


class StoredBatch(NamedTuple):
    """A batch as the broker keeps it, its checksum verified."""

    base_offset: int
    next_offset: int
    epoch: int
    attributes: int
    base_time: int
    latest_time: int
    producer: int
    size: int  # in records
    raw: bytes  # a copy: a view would keep the whole fetch in memory, and the budget would not know

    @property
    def nbytes(self) -> int:
        """In memory. Where a producer sends its records one by one, the objects outweigh them."""
        return len(self.raw) + _OBJECT_BYTES

    def open(self) -> RecordBatch:
        try:
            records = _DECOMPRESSORS[self.attributes & _CODEC](memoryview(self.raw)[_HEADER.size :])
        except Exception as error:  # Each codec has errors of its own.
            raise _unreadable(self.base_offset, f"cannot be decompressed ({error!r})") from error
        append_time = self.latest_time if self.attributes & _APPEND_TIME else None
        return RecordBatch(self.base_offset, self.base_time, append_time, self.size, memoryview(records))


def first_epoch(fetched: bytes) -> int:
    """Or -1, if there is no batch."""
    return int(_FRAME.unpack_from(fetched)[2]) if len(fetched) >= _FRAME.size else -1


def committed_batches(
    fetched: bytes, aborted: Iterable[tuple[int, int]]
) -> tuple[list[StoredBatch], StoredBatch | None]:
    """The batches that a read_committed consumer sees, and the last whole one, seen or not.

    `aborted` is the broker's list of (producer id, first offset) for the aborted transactions in range.
    """
    upcoming = sorted(aborted, key=lambda transaction: transaction[1], reverse=True)
    aborting: set[int] = set()
    batches, last = [], None
    try:
        for batch in _whole_batches(fetched):
            last = batch
            while upcoming and upcoming[-1][1] < batch.next_offset:
                aborting.add(upcoming.pop()[0])
            if not batch.size:
                continue  # Compaction can leave any batch empty, even that of a transaction's marker.
            if batch.attributes & _CONTROL:
                if _is_abort_marker(batch):
                    aborting.discard(batch.producer)
            elif not (batch.attributes & _TRANSACTIONAL and batch.producer in aborting):
                batches.append(batch)
    except BlockedError:
        if not last:  # Otherwise the sound batches go through, and the next fetch starts at this one.
            raise
    return batches, last


def _whole_batches(fetched: bytes) -> Iterator[StoredBatch]:
    start = 0
    while start + _FRAME.size <= len(fetched):
        offset, length, epoch, magic, crc = _FRAME.unpack_from(fetched, start)
        if magic != _MAGIC or _LENGTH_END + length < _FRAME.size + _HEADER.size:
            raise _unreadable(offset, "is damaged, or in a format from before Kafka 0.11")
        end = start + _LENGTH_END + length
        if end > len(fetched):
            return  # The broker cuts its answer off at the size that we asked for.
        raw, start = fetched[start + _FRAME.size : end], end
        attributes, last_delta, *rest = _HEADER.unpack_from(raw)
        # Also for a batch that will be skipped, since a damaged header could be the reason for that.
        if google_crc32c.value(raw) != crc:
            raise _unreadable(offset, "fails its checksum")
        yield StoredBatch._make((offset, offset + last_delta + 1, epoch, attributes, *rest, raw))


def _is_abort_marker(batch: StoredBatch) -> bool:
    marker = next(read_records(Chunk(_ANYWHERE, batch.base_offset, batch.next_offset, (batch.open(),))))
    return (marker.key or b"")[2:4] == _ABORT_MARKER  # after the key's version


def _unreadable(offset: int, problem: str) -> BlockedError:
    return BlockedError(
        "unreadable_batch",
        f"The batch at offset {offset} {problem}. If that lasts, move the partition's leadership to another "
        "replica, or reset the group's offset past the batch.",
    )
