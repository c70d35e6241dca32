"""Loads a range of time into a table. It joins no group and commits nothing."""

import asyncio
import time
from dataclasses import dataclass
from datetime import datetime

from kafka2bq.config import Config
from kafka2bq.model import Partition
from kafka2bq.operations.spans import cut_by_retention, spans_between
from kafka2bq.pipeline import Context, Pipeline, Progress, Summary, launch, preflight
from kafka2bq.runtime import Supervisor

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Backfilled(Summary):
    complete: bool
    expired: list[str]  # partitions that may have lost the start of the range to retention


def backfill(
    config: Config, table: str, since: datetime, until: datetime | None, progress: Progress | None = None
) -> Backfilled:
    async def load(context: Context, stop: asyncio.Event) -> Backfilled:
        began = time.monotonic()
        spans = await spans_between(context.cluster, await preflight(context), since, until)
        expired = await cut_by_retention(context.cluster, spans)
        flow = Pipeline(context, spans, table)
        async with Supervisor() as supervisor:
            flowing = supervisor.spawn(flow.run())
            while not (flowing.done() or flow.is_stuck or stop.is_set()):
                await asyncio.wait([flowing], timeout=_POLL_SECONDS)
                if progress:
                    progress(_done(flow, spans), sum(map(len, spans.values())))
            flow.drain()
            await asyncio.wait([flowing])
        return Backfilled(
            **context.tally.as_dict(),
            seconds=time.monotonic() - began,
            blocked=flow.blocked,
            complete=all(lane.finished for lane in flow.lanes),
            expired=[str(partition) for partition in expired],
        )

    return launch(config, load, grace=config.flow.shutdown_timeout)


def _done(flow: Pipeline, spans: dict[Partition, range]) -> int:
    return sum(lane.ledger.acknowledged - spans[lane.partition].start for lane in flow.lanes)
