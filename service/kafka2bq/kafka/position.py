"""What has been fetched of one partition."""

import asyncio
from collections import deque

from kafka2bq.kafka.batches import StoredBatch
from kafka2bq.kafka.replicas import ReplicaChoice
from kafka2bq.model import BlockedError, Chunk, Partition, RecordBatch
from kafka2bq.runtime import Budget
from kafka2bq.units import KiB

_CHUNK_BYTES = 512 * KiB


class OffsetLost(Exception):
    """The partition does not hold the offset that we asked for, or has given it to another record."""

    def __init__(self, truncation: int | None = None) -> None:
        self.truncation = truncation  # where the log parts from the one that we read, if that is known


class FetchPosition:
    """One partition's records from `position` on. They stay compressed until they are looked at."""

    def __init__(self, partition: Partition, position: int, budget: Budget, changed: asyncio.Event) -> None:
        self.partition = partition
        self.suspended = False
        self.position = position
        self.fetch_from = position
        self.error: BlockedError | OffsetLost | None = None
        self.replica = ReplicaChoice()
        self._batches: deque[StoredBatch] = deque()
        self._budget = budget
        self._changed = changed
        self._arrived = asyncio.Event()

    async def ready(self) -> None:
        """Wait until `peek` has something to show, if only that some offsets hold no record."""
        if self.suspended:
            self.suspended = False
            self._changed.set()
        while self.position >= self.fetch_from:
            if self.error:
                raise self.error
            self._arrived.clear()
            await self._arrived.wait()

    def peek(self, before: int) -> Chunk:
        """The next records, up to a size that takes about a millisecond to encode."""
        opened: list[RecordBatch] = []
        end, size = min(before, self.fetch_from), 0
        for stored in self._batches:
            if stored.base_offset >= end or size >= _CHUNK_BYTES:
                end = min(end, stored.base_offset)
                break
            try:
                batch = stored.open()
            except BlockedError:
                if not opened:
                    raise
                end = stored.base_offset
                break
            opened.append(batch)
            size += len(batch.data)
        return Chunk(self.partition, self.position, end, tuple(opened))

    def advance(self, offset: int) -> None:
        self.position = offset
        self.fetch_from = max(offset, self.fetch_from)
        freed = 0
        while self._batches and self._batches[0].next_offset <= offset:
            freed += self._batches.popleft().nbytes
        self._budget.release(freed)

    def suspend(self) -> None:
        """Give the fetched bytes back, and fetch nothing until the next call of `ready`."""
        self._budget.release(sum(batch.nbytes for batch in self._batches))
        self._batches.clear()
        self.fetch_from, self.error, self.suspended = self.position, None, True

    def receive(self, batches: list[StoredBatch], next_offset: int) -> None:
        self._budget.take(sum(batch.nbytes for batch in batches))
        self._batches += batches
        self.fetch_from = next_offset
        self._arrived.set()

    def fail(self, error: BlockedError | OffsetLost) -> None:
        self.error = error
        self._arrived.set()
