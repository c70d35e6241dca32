"""Where each partition is fetched from, and what has been fetched of it."""

import math
from collections import deque
from collections.abc import Callable

from kafka2bq.kafka.epochs import EpochOffset
from kafka2bq.kafka.replicas import ReplicaChoice
from kafka2bq.model import ENDLESS, BlockedError, Chunk, Partition
from kafka2bq.runtime import Account
from kafka2bq.units import KiB, MiB

_LEAST_AHEAD, _MOST_AHEAD = 256 * KiB, 16 * MiB


class OffsetLost(Exception):
    """The partition does not hold the offset that we asked for, or has given it to another record."""

    def __init__(self, truncation: int | None = None) -> None:
        self.truncation = truncation  # where the log parts from the one that we read, if that is known


class FetchPosition:
    """One partition's place in the fetcher. It is fetched only while `is_active` is set."""

    def __init__(self, partition: Partition, buffer: "FetchBuffer") -> None:
        self.partition = partition
        self.buffer = buffer
        # Whoever reads the partition sets these, through the fetcher.
        self.is_active = False
        self.offset = 0  # the next to fetch
        self.stop = ENDLESS
        # The fetcher adds to these, and the reader takes from them.
        self.chunks: deque[Chunk] = deque()
        self.error: BlockedError | OffsetLost | None = None  # It follows the chunks.
        # What the fetcher has learnt of the log.
        self.end = -1  # the last stable offset
        self.answered_at = -math.inf
        self.bytes_per_offset = 1024.0
        self.is_starved = False  # It had records, and the last answer held none of them.
        self.epoch: EpochOffset | None = None
        self.replica = ReplicaChoice()
        self.broker: str | None = None
        self.retry_at = -math.inf


class FetchBuffer:
    """The fetched chunks of some partitions that are read together, such as those of a topic.

    It asks for about a second of what its reader takes, so that a slow reader holds little.
    """

    def __init__(self, account: Account, on_arrival: Callable[[], object]) -> None:
        self.waiting: dict[Partition, FetchPosition] = {}  # those with chunks or an error, the oldest first
        self.on_arrival = on_arrival
        self.account = account
        self.lease = account.lease(0)
        self._pace = 0.0  # bytes taken in about the last second
        self._paced_at = 0.0

    def room(self, now: float) -> int:
        """It is 0 until half is taken, so that fetches are few and large."""
        ahead = min(max(round(self._pace_at(now)), _LEAST_AHEAD), _MOST_AHEAD)
        return min(self.account.room, ahead - self.lease.size) if self.lease.size <= ahead // 2 else 0

    def taken(self, positions: list[FetchPosition], nbytes: int, now: float) -> None:
        """The first chunks of these positions, which held `nbytes` in all, were read in whole or in part."""
        for position in positions:
            if (chunk := position.chunks[0]).first_offset < chunk.next_offset:
                nbytes -= chunk.nbytes
                continue
            position.chunks.popleft()
            if not (position.chunks or position.error):
                del self.waiting[position.partition]
        self.lease.resize(self.lease.size - nbytes)
        self._pace, self._paced_at = max(0, self._pace_at(now) + nbytes), now

    def clear(self, position: FetchPosition) -> None:
        self.lease.resize(self.lease.size - sum(chunk.nbytes for chunk in position.chunks))
        position.chunks.clear()
        position.error = None
        self.waiting.pop(position.partition, None)

    def _pace_at(self, now: float) -> float:
        return self._pace * math.exp(self._paced_at - now)
