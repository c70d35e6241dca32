"""Fetching: one request at a time to each broker, while there is room for its answer."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, NamedTuple, Self

from aiokafka.protocol.fetch import FetchRequest

from kafka2bq.kafka.admin.offsets import READ_COMMITTED
from kafka2bq.kafka.batches import committed_batches, first_epoch
from kafka2bq.kafka.cluster import Cluster, by_partition, by_topic
from kafka2bq.kafka.epochs import EpochOffset, find_truncations
from kafka2bq.kafka.position import FetchPosition, OffsetLost
from kafka2bq.kafka.protocol.errors import Code, check
from kafka2bq.model import BlockedError, Chunk, Partition, RecoverableError, TransientError
from kafka2bq.runtime import Budget, Supervisor
from kafka2bq.telemetry import report_retry
from kafka2bq.units import MiB

_SMALL_PREFETCH_BYTES = 16 * MiB
_IDLE_WAIT_MS = 500
_PAUSE_SECONDS = 0.25


class _Result(NamedTuple):
    """A fetch's answer for one partition."""

    code: int
    aborted: list[tuple[int, int]]
    nearer: int  # the replica to ask instead, or -1
    data: bytes

    @classmethod
    def of(cls, entry: list[Any]) -> Self:
        code, _high_watermark, _last_stable, _log_start, aborted, *nearer, data = entry
        return cls(code, aborted or [], nearer[0] if nearer else -1, data or b"")


class Fetcher:
    """Holds at most `prefetch_bytes`, plus one answer from each broker, however many partitions it reads."""

    def __init__(self, cluster: Cluster, prefetch_bytes: int) -> None:
        self.budget = Budget(prefetch_bytes)
        self._cluster = cluster
        self._feeds: dict[Partition, FetchPosition] = {}  # least recently served first
        self._epoch_offsets: dict[Partition, EpochOffset] = {}
        self._fetching: set[str] = set()
        self._changed = asyncio.Event()
        self._leaders_in_doubt = asyncio.Event()

    @contextmanager
    def feed(self, partition: Partition, position: int) -> Iterator[FetchPosition]:
        feed = self._feeds[partition] = FetchPosition(partition, position, self.budget, self._changed)
        self._changed.set()
        try:
            yield feed
        finally:
            if self._feeds.get(partition) is feed:
                del self._feeds[partition]
            feed.suspend()

    async def read(self, partition: Partition, span: range) -> AsyncIterator[Chunk]:
        """Raises OffsetLost or BlockedError."""
        with self.feed(partition, span.start) as feed:
            while feed.position < span.stop:
                await feed.ready()
                chunk = feed.peek(before=span.stop)
                feed.advance(chunk.next_offset)
                yield chunk

    async def run(self) -> None:
        """Keep a fetcher going for each broker that serves one of the feeds."""
        async with Supervisor() as supervisor:
            supervisor.spawn_daemon(self._find_leaders())
            while True:
                await self._changed.wait()
                self._changed.clear()
                for broker in set(map(self._broker_of, self._open_feeds())):
                    if not broker:
                        self._leaders_in_doubt.set()
                    elif broker not in self._fetching:
                        self._fetching.add(broker)
                        supervisor.spawn(self._fetch_from(broker))

    def _broker_of(self, feed: FetchPosition) -> str | None:
        return feed.replica.follower(time.monotonic()) or self._cluster.leader(feed.partition)

    def _is_follower(self, broker: str, feed: FetchPosition) -> bool:
        return bool(self._cluster.properties.client_rack) and broker != self._cluster.leader(feed.partition)

    def _open_feeds(self) -> list[FetchPosition]:
        return [feed for feed in self._feeds.values() if not (feed.error or feed.suspended)]

    async def _find_leaders(self) -> None:
        while True:
            await self._leaders_in_doubt.wait()
            self._leaders_in_doubt.clear()
            try:
                await self._cluster.partitions({partition.topic for partition in self._feeds})
            except RecoverableError as error:
                report_retry(error)
            self._changed.set()
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _fetch_from(self, broker: str) -> None:
        idle = True
        while True:
            await self.budget.room()
            # Anyone's look-up may have moved one of our feeds to a broker that has no fetcher yet.
            self._changed.set()
            feeds = [feed for feed in self._open_feeds() if self._broker_of(feed) == broker]
            if not feeds:
                break
            try:
                idle = not await self._fetch(broker, feeds, idle)
            except RecoverableError as error:
                for feed in feeds:
                    if self._is_follower(broker, feed):
                        feed.replica.fall_back(time.monotonic())
                self._doubt_leaders(error)
                await asyncio.sleep(_PAUSE_SECONDS)
        self._fetching.remove(broker)

    def _doubt_leaders(self, error: RecoverableError) -> None:
        report_retry(error)
        self._leaders_in_doubt.set()

    async def _fetch(self, broker: str, feeds: list[FetchPosition], idle: bool) -> bool:
        """Whether anything came."""
        properties = self._cluster.properties
        max_bytes = min(properties.fetch_max_bytes, self.budget.limit // (2 * len(self._fetching)))
        # A quiet topic is answered at its first record. A busy one waits for a fetch that is worth its cost.
        wait_ms = _IDLE_WAIT_MS if idle else properties.fetch_max_wait_ms
        min_bytes = 1 if idle else min(properties.fetch_min_bytes, max_bytes // 2)
        asked = {feed.partition: (feed.fetch_from, properties.max_partition_fetch_bytes) for feed in feeds}
        leader_only = any(feed.replica.insists_on_leader(time.monotonic()) for feed in feeds)
        rack = "" if leader_only else properties.client_rack or ""
        request = FetchRequest(wait_ms, min_bytes, max_bytes, READ_COMMITTED, by_topic(asked.items()), rack)
        patience = (properties.request_timeout_ms + wait_ms) / 1000
        answer = await self._cluster.connection(broker, "fetch").send(request, patience)
        check(answer.error_code, "a fetch")

        results = {partition: _Result.of(entry) for partition, entry in by_partition(answer.topics).items()}
        truncations = await find_truncations(self._cluster, self._epoch_offsets_in_doubt(results))
        served, passing = False, None
        for feed in feeds:
            if feed.suspended or feed.fetch_from != asked[feed.partition][0]:
                continue  # It was closed, suspended or moved while the request was out.
            if not (result := results.get(feed.partition)):
                continue  # A broker that throttles a client answers for no partition.
            if result.code and self._is_follower(broker, feed):
                # A follower's log may end early or start late, so only the leader can call an offset lost.
                feed.replica.fall_back(time.monotonic())
                continue
            if not result.code and result.nearer >= 0:
                self._redirect(feed, result.nearer)
            try:
                served |= self._deliver(feed, result, truncations.get(feed.partition))
            except (BlockedError, OffsetLost) as error:
                feed.fail(error)
            except TransientError as error:
                passing = error
        if passing and not served:
            raise passing
        if passing:
            self._doubt_leaders(passing)
        return served

    def _epoch_offsets_in_doubt(self, results: dict[Partition, _Result]) -> dict[Partition, EpochOffset]:
        return {
            partition: epoch_offset
            for partition, result in results.items()
            if (epoch_offset := self._epoch_offsets.get(partition))
            and (result.code == Code.OFFSET_OUT_OF_RANGE or first_epoch(result.data) > epoch_offset.epoch)
        }

    def _redirect(self, feed: FetchPosition, node: int) -> None:
        if follower := self._cluster.address(node):
            feed.replica.follow(follower, time.monotonic())
        else:
            feed.replica.fall_back(time.monotonic())
            self._leaders_in_doubt.set()

    def _deliver(self, feed: FetchPosition, result: _Result, truncation: int | None) -> bool:
        if truncation is not None and truncation < feed.fetch_from:
            raise OffsetLost(truncation)
        if result.code == Code.OFFSET_OUT_OF_RANGE:
            raise OffsetLost
        if result.code:
            check(result.code, f"a fetch from {feed.partition}")
        if not result.data:
            return False
        batches, last = committed_batches(result.data, result.aborted)
        if last and last.next_offset > feed.fetch_from:
            feed.receive(batches, last.next_offset)
            self._epoch_offsets[feed.partition] = EpochOffset(last.epoch, last.next_offset)
            # Only the first partition with data is sure to get a whole batch, so they take turns.
            self._feeds[feed.partition] = self._feeds.pop(feed.partition)
        return True


@asynccontextmanager
async def open_fetcher(cluster: Cluster) -> AsyncIterator[Fetcher]:
    """A running source, for a job that reads one partition at a time."""
    source = Fetcher(cluster, _SMALL_PREFETCH_BYTES)
    async with Supervisor() as supervisor:
        supervisor.spawn_daemon(source.run())
        yield source
