"""The one place that commits offsets, and that flushes rows for exactly-once delivery.

Where rows wait in a buffer, an offset moves in three steps. docs/guarantees.md gives the reasons.

1. Intent: commit the old offset, with metadata that says what to flush. This fences out a former owner.
2. Flush, only once that commit has succeeded. After a crash, the next owner does it.
3. Advance the offset, with the next intent if there is one.
"""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from kafka2bq.bigquery import FlushIntent, StreamGone
from kafka2bq.kafka import Evicted, Membership
from kafka2bq.model import BlockedError, Partition, Position, RecoverableError
from kafka2bq.pipeline.context import Context
from kafka2bq.pipeline.lane import Lane
from kafka2bq.pipeline.metadata import (
    holds_intent,
    read_intent,
    read_truncation,
    write_intent,
    write_truncation,
)
from kafka2bq.runtime import Supervisor, retry_forever, run_until
from kafka2bq.telemetry import log

_INTERVAL_SECONDS = 1
_RETRY_SECONDS = 0.1


@dataclass
class _Account:
    lane: Lane
    committed: Position | None
    visible: int  # Each record before this offset shows in the table, or needs no row.
    is_flushing: bool = False

    @property
    def is_stuck(self) -> bool:
        """With a flush that needs an operator."""
        unflushed = self.lane.outlet.unflushed
        return bool(unflushed and isinstance(unflushed.error, BlockedError))

    def next_step(self) -> tuple[Position, FlushIntent | None] | None:
        """What to commit now, and what to flush if that succeeds."""
        if self.is_flushing or self.lane.recovery:
            return None  # A commit would erase an intent that is not carried out yet.
        acknowledged, unflushed = self.lane.ledger.acknowledged, self.lane.outlet.unflushed
        if intent := unflushed and unflushed.intent(acknowledged):
            return Position(self.visible, write_intent(intent)), intent
        self.visible = acknowledged
        position = Position(acknowledged, write_truncation(self.lane.truncated_to))
        return None if self.committed == position else (position, None)


class Committer:
    def __init__(
        self,
        context: Context,
        membership: Membership,
        lanes: Sequence[Lane],
        starts: Mapping[Partition, Position],
        committed: Mapping[Partition, Position],
    ) -> None:
        self._context = context
        self._membership = membership
        self._starts = starts
        self._accounts = {
            lane.partition: _Account(lane, committed.get(lane.partition), starts[lane.partition].offset)
            for lane in lanes
        }
        self._flushes = Supervisor()
        self._closing = asyncio.Event()
        for partition, account in self._accounts.items():
            account.lane.truncated_to = read_truncation(starts[partition].metadata)
            if holds_intent(starts[partition].metadata):
                account.lane.recovery = partial(self._recover, account, starts[partition])

    async def open(self) -> None:
        """Commit where each new partition starts, before any of them is read.

        One that never gets a record would otherwise show as lag for ever, and one that starts at `latest`
        would start at a later one after a crash.
        """
        while new := {each: self._starts[each] for each, at in self._accounts.items() if not at.committed}:
            if len(await self._commit(new)) < len(new):
                await asyncio.sleep(_RETRY_SECONDS)

    async def run(self) -> None:
        async with self._flushes:
            while not self._closing.is_set():
                await run_until(self._closing, asyncio.sleep(_INTERVAL_SECONDS))
                await self._step()
            while self._has_work():
                await asyncio.sleep(_RETRY_SECONDS)
                await self._step()

    @property
    def leaves_intent(self) -> bool:
        return any(account.is_flushing or account.lane.recovery for account in self._accounts.values())

    def close(self) -> None:
        """Have `run` commit what is acknowledged by now, and return. A commit under way is not cut short."""
        self._closing.set()

    def _has_work(self) -> bool:
        return any(
            each.next_step() or (each.is_flushing and not each.is_stuck) for each in self._accounts.values()
        )

    async def _step(self) -> None:
        steps = {each: step for each, account in self._accounts.items() if (step := account.next_step())}
        for partition in await self._commit({each: position for each, (position, _) in steps.items()}):
            if intent := steps[partition][1]:
                self._accounts[partition].is_flushing = True
                self._flushes.spawn(self._flush(self._accounts[partition], intent))

    async def _commit(self, positions: Mapping[Partition, Position]) -> set[Partition]:
        stored = await self._membership.commit(positions) if positions else set()
        for partition in stored:
            self._accounts[partition].committed = positions[partition]
        return stored

    async def _flush(self, account: _Account, intent: FlushIntent) -> None:
        unflushed = account.lane.outlet.unflushed
        assert unflushed

        async def attempt() -> None:
            try:
                await self._context.bigquery.flush(intent)
            except RecoverableError as error:
                unflushed.error = error
                raise

        try:
            await retry_forever(attempt, through=RecoverableError)
        except StreamGone as cause:  # Starting afresh meets it again, as an intent to recover.
            raise Evicted(f"a stream of {account.lane.partition} is gone. {cause}") from None
        self._context.tally.add(account.lane.partition.topic, rows_written=unflushed.flushed(intent))
        account.lane.timeline.advance(account.lane.visible)
        account.visible, account.is_flushing, unflushed.error = intent.next_offset, False, None

    async def _recover(self, account: _Account, found: Position) -> int:
        """Carry out a former owner's intent, in whatever mode we run. Returns where to go on."""
        intent = read_intent(found.metadata)
        try:
            await retry_forever(lambda: self._context.bigquery.flush(intent))
        except StreamGone as cause:
            log.warning(
                "stream gone",
                partition=str(account.lane.partition),
                cause=str(cause),
                consequence=f"Offsets {found.offset} to {intent.next_offset - 1} may be written twice.",
            )
        else:
            account.visible = intent.next_offset
        return account.visible
