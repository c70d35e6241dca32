"""Where reading stopped inside a batch.

Kafka's records can only be found by walking from the start of their batch. In Python, doing that again at
each short step would cost more than the step.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from kafka2bq.engine.records import read_head
from kafka2bq.formats.wire import DecodeError, Reader
from kafka2bq.model import Chunk, Partition, RecordBatch


class _Bookmark(NamedTuple):
    whole: RecordBatch
    offset: int
    rest: RecordBatch


class Bookmarks:
    def __init__(self) -> None:
        self._marks: dict[Partition, _Bookmark] = {}

    def resume(self, chunk: Chunk) -> Chunk:
        """The chunk without the records that its first batch holds before its range."""
        if not chunk.batches:
            return chunk
        whole, mark = chunk.batches[0], self._marks.get(chunk.partition)
        known = mark.rest if mark and mark.whole == whole and mark.offset <= chunk.first_offset else whole
        rest = _from_offset(known, chunk.first_offset)
        self._marks[chunk.partition] = _Bookmark(whole, chunk.first_offset, rest)
        return replace(chunk, batches=(rest, *chunk.batches[1:]))

    def forget(self, partition: Partition) -> None:
        self._marks.pop(partition, None)


def _from_offset(batch: RecordBatch, offset: int) -> RecordBatch:
    records, start, size = Reader(batch.data), 0, batch.size
    with suppress(DecodeError):  # The reading that follows meets the same, and reports it.
        while size > 0 and read_head(records, batch).offset < offset:
            start, size = records.position, size - 1
    return batch._replace(size=size, data=memoryview(batch.data)[start:])
