"""One partition's way from Kafka to its table."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import NamedTuple

from kafka2bq.bigquery import PendingWrite, UnflushedRows, Writer, WriteResult
from kafka2bq.engine import Encoded
from kafka2bq.formats import SchemaIds
from kafka2bq.kafka import Fetcher, FetchPosition, OffsetLost, end_offsets, start_offsets
from kafka2bq.ledger import ENDLESS, Ledger
from kafka2bq.model import BlockedError, Chunk, InvalidRecord, Partition, RecoverableError, State
from kafka2bq.pipeline.context import Context
from kafka2bq.pipeline.invalid_records import InvalidRecords
from kafka2bq.pipeline.timeline import Timeline
from kafka2bq.pipeline.topic_encoder import TopicEncoder
from kafka2bq.runtime import Share, Supervisor, retry_forever, run_until
from kafka2bq.telemetry import log, metrics

_FIRST_RECHECK_SECONDS = 1
_LAST_RECHECK_SECONDS = 30
_OVERDUE_SECONDS = 3  # beyond flow.max_batch_wait


class Outlet(NamedTuple):
    """Where a lane's rows go, and the part of the budget that they count against."""

    writer: Writer
    budget: Share
    unflushed: UnflushedRows | None  # where they then wait for the committer, under exactly-once


class Lane:
    """Reads, encodes and hands rows to the writer, as far as the budget allows.

    Trouble stops the reading. What is in flight settles, which gives its bytes back, and the lane then
    starts again at the first unfinished offset.
    """

    def __init__(
        self,
        context: Context,
        partition: Partition,
        span: range,
        fetcher: Fetcher,
        encoder: TopicEncoder,
        outlet: Outlet,
    ) -> None:
        self.partition = partition
        self.ledger = Ledger(span.start)
        self.timeline = Timeline()
        self.recovery: Callable[[], Awaitable[int]] | None = None  # to be done first. It says where to start.
        # Where the log ended when it was short of our offset. Kept, since it soon grows past that.
        self.truncated_to: int | None = None
        self._blocked: BlockedError | None = None
        self._suspect = range(0)  # the offsets at which it last ran into error, if later ones did not
        self._context = context
        self._end = span.stop
        self._fetcher = fetcher
        self.outlet = outlet
        self._encoder = encoder
        self._invalid_records = InvalidRecords(context, encoder)
        self._held_up: FetchPosition | None = None  # while it has records and the lane waits for the table
        self._deliveries = Supervisor()
        self._error: RecoverableError | None = None
        self._interrupted = asyncio.Event()
        self._stopping = asyncio.Event()
        self._recheck_seconds = _FIRST_RECHECK_SECONDS

    @property
    def finished(self) -> bool:
        return not self.recovery and self.ledger.acknowledged >= self._end

    @property
    def obstacle(self) -> BlockedError | None:
        """What the partition is blocked by."""
        if self.outlet.unflushed and isinstance(self.outlet.unflushed.error, BlockedError):
            return self.outlet.unflushed.error
        return None if self.finished else self._blocked

    @property
    def visible(self) -> int:
        """Each record before this offset shows in the table, or needs no row."""
        buffered = self.outlet.unflushed.first_offset if self.outlet.unflushed else None
        return self.ledger.acknowledged if buffered is None else min(buffered, self.ledger.acknowledged)

    @property
    def waiting_for(self) -> State:
        if self.obstacle:
            return State.PERSON
        if self._encoder.waiting_for:
            return self._encoder.waiting_for
        patience = self._context.config.flow.max_batch_wait + _OVERDUE_SECONDS
        if self.recovery or not self.outlet.budget.has_room() or self.timeline.seconds_in_hand > patience:
            return State.BIGQUERY
        return State.KAFKA if self._context.rate_limiter.is_free else State.THROTTLE

    def stop(self) -> None:
        """Read no more. `run` returns once all that was read has settled."""
        self._stopping.set()
        self._interrupted.set()

    def shed(self) -> None:
        """Give back the fetched records that wait for the table. They are fetched again when it moves."""
        if self._held_up:
            self._held_up.suspend()

    async def run(self) -> None:
        async with self._deliveries:
            while not (self.finished or self._stopping.is_set()):
                self._error = None
                self._interrupted.clear()
                await run_until(self._interrupted, self._read())
                await self._deliveries.idle()
                self._rewind()
                if isinstance(self._error, BlockedError):
                    await run_until(self._stopping, self._block(self._error))

    async def _read(self) -> None:
        try:
            if self.recovery:
                self.ledger, self.recovery = Ledger(await self.recovery()), None
                self._unblock()
            if self.truncated_to is not None:
                return await self._pass_over(self.truncated_to, "the log was truncated or made anew")
            with self._fetcher.feed(self.partition, self.ledger.acknowledged) as feed:
                while (gap := self.ledger.next_gap(feed.position)).start < self._end:
                    feed.advance(gap.start)
                    await feed.ready()
                    self._held_up = feed
                    limit = self._suspect.stop if gap.start in self._suspect else self._end
                    await self._step(feed, before=min(gap.stop, limit))
                    self._held_up = None
        except OffsetLost as lost:
            await self._deliveries.idle()
            await self._find_offset(lost.truncation)
        except BlockedError as error:
            self._interrupt(error)

    async def _step(self, feed: FetchPosition, before: int) -> None:
        await self.outlet.budget.room()
        while not self._context.rate_limiter.is_free:
            await self._context.rate_limiter.wait()
            await self.outlet.budget.room()
        if feed.suspended:
            return
        if schema_ids := self._dispatch(feed, before):
            await self._encoder.learn(schema_ids)
        elif self._blocked:
            await self._deliveries.idle()  # One chunk shows whether the error is over.
            if not self._error:
                self._unblock()

    def _dispatch(self, feed: FetchPosition, before: int) -> SchemaIds | None:
        """Send the feed's next chunk on its way, as far as the encoder gets."""
        chunk = feed.peek(before)
        encoded = self._encoder.encode(chunk)
        objection = self._invalid_records.object_to("decode", len(encoded.rows), encoded.invalid)
        if objection:
            encoded = self._encoder.encode(replace(chunk, next_offset=encoded.invalid[0].offset))
        chunk = replace(chunk, next_offset=encoded.next_offset)
        feed.advance(chunk.next_offset)
        # The records stay in memory beside their rows, since BigQuery may yet refuse one.
        size = chunk.nbytes + len(encoded.rows.data)
        self.outlet.budget.take(size)
        self._context.rate_limiter.spend(len(encoded.rows.data))
        self.timeline.take_up(chunk)
        write = self.outlet.writer.submit(encoded.rows) if encoded.rows else None
        self._deliveries.spawn(self._deliver(chunk, encoded, write, size))
        if objection:
            raise objection
        return encoded.schema_ids

    async def _deliver(self, chunk: Chunk, encoded: Encoded, write: PendingWrite | None, size: int) -> None:
        result = await write.outcome() if write else WriteResult()
        if result.error:
            self._interrupt(result.error)
        if result.written or result.invalid or not result.error:  # Or else all of it is read again.
            await self._settle(chunk, encoded, result)
        self.outlet.budget.release(size)

    async def _settle(self, chunk: Chunk, encoded: Encoded, result: WriteResult) -> None:
        invalid, unfinished = encoded.invalid, result.given_back
        if objection := self._invalid_records.object_to("write", result.written, result.invalid):
            self._interrupt(objection)
            unfinished += _offsets(result.invalid)
        else:
            invalid = invalid + result.invalid
        try:
            await self._invalid_records.dead_letter(chunk, invalid)
        except BlockedError as error:
            self._interrupt(error)
            unfinished += _offsets(invalid)
        self.ledger.finish(range(chunk.first_offset, chunk.next_offset), holes=unfinished)
        self.timeline.advance(self.visible)
        shown = 0 if self.outlet.unflushed else result.written
        self._context.tally.add(self.partition.topic, rows_written=shown, tombstones=encoded.tombstones)

    def _rewind(self) -> None:
        """A buffer keeps to Kafka's order, so what has finished beyond a gap must be done again.

        That costs a new stream, and streams are rationed. So the gap is tried alone until it passes.
        """
        gap = self.ledger.next_gap(self.ledger.acknowledged)
        if self.outlet.unflushed and gap.stop != ENDLESS:
            self.outlet.unflushed.discard_from(gap.start)
            self.ledger, self._suspect = Ledger(gap.start), gap

    def _interrupt(self, error: RecoverableError) -> None:
        if not isinstance(self._error, BlockedError):
            self._error = error.with_traceback(None)  # Its frames would keep a chunk in memory.
        self._interrupted.set()

    async def _block(self, error: BlockedError) -> None:
        if str(error) != str(self._blocked):
            log.error(
                "blocked",
                partition=str(self.partition),
                offset=self.ledger.acknowledged,
                reason=error.reason,
                cause=str(error),
            )
        self._blocked = error
        await asyncio.sleep(self._recheck_seconds)
        self._recheck_seconds = min(2 * self._recheck_seconds, _LAST_RECHECK_SECONDS)

    def _unblock(self) -> None:
        if self._blocked:
            log.info("unblocked", partition=str(self.partition))
        self._blocked, self._recheck_seconds = None, _FIRST_RECHECK_SECONDS

    async def _find_offset(self, truncation: int | None) -> None:
        """Block, or go on at the nearest offset that the partition still holds."""
        cluster, partition, ours = self._context.cluster, self.partition, self.ledger.acknowledged
        start = (await retry_forever(lambda: start_offsets(cluster, [partition]), through=RecoverableError))[
            partition
        ]
        end = (await retry_forever(lambda: end_offsets(cluster, [partition]), through=RecoverableError))[
            partition
        ]
        if ours < start:
            await self._pass_over(start, "retention has deleted unread records")
        elif truncation is not None and ours > truncation:
            self.truncated_to = truncation
        elif ours > end:
            self.truncated_to = end

    async def _pass_over(self, nearest: int, cause: str) -> None:
        partition, ours = self.partition, self.ledger.acknowledged
        if self._context.config.kafka.on_offset_lost == "block":
            message = (
                f"Offset {ours} is gone, because {cause}. To go on at the nearest offset, "
                "set kafka.on_offset_lost: continue, or reset the group's offsets."
            )
            self._interrupt(BlockedError("offset_lost", message))
            return
        self._rewind()
        if self.outlet.unflushed:
            await self.outlet.unflushed.emptied()  # It takes offsets in order only, and ours may now go back.
        log.warning("offsets lost", partition=str(partition), offset=ours, continuing_at=nearest, cause=cause)
        metrics.OFFSETS_LOST.labels(partition.topic).inc(abs(nearest - ours))
        self.ledger, self.timeline, self.truncated_to = Ledger(nearest), Timeline(), None


def _offsets(invalid_records: list[InvalidRecord]) -> list[range]:
    return [range(invalid_record.offset, invalid_record.offset + 1) for invalid_record in invalid_records]
