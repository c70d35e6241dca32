"""The run loop: join the group, stream our share, drain, and join again."""

import asyncio
import time
from dataclasses import dataclass

from kafka2bq.kafka import Evicted, Group, Membership
from kafka2bq.ledger import ENDLESS
from kafka2bq.pipeline.catch_up import CatchUp, Progress
from kafka2bq.pipeline.committer import Committer
from kafka2bq.pipeline.context import Context
from kafka2bq.pipeline.monitor import Monitor
from kafka2bq.pipeline.pipeline import Pipeline
from kafka2bq.pipeline.preflight import preflight
from kafka2bq.pipeline.start import Start
from kafka2bq.runtime import Supervisor, run_until
from kafka2bq.telemetry import Health, log, metrics

_DRAIN_SHARE = 0.85  # of flow.shutdown_timeout. The last commit has the rest.


@dataclass(frozen=True)
class Summary:
    """What this process did."""

    records_consumed: int
    rows_written: int
    dead_letters: int
    tombstones: int
    seconds: float
    blocked: dict[str, str]  # each partition that was blocked at the end, with the cause


class Service:
    def __init__(self, context: Context, stop: asyncio.Event) -> None:
        self.flow: Pipeline | None = None
        self.health = Health()
        self._monitor = Monitor(context, self.health)
        self._context = context
        self._stop = stop
        self._group = Group(context.cluster, context.config)
        self._catch_up: CatchUp | None = None

    async def run(self, catch_up: bool = False, progress: Progress | None = None) -> Summary:
        """Stream until `stop` is set or, with `catch_up`, until the group has reached the present."""
        began = time.monotonic()
        try:
            async with Supervisor() as supervisor:
                if start := await run_until(self._stop, self._prepare(catch_up)):
                    supervisor.spawn_daemon(self._monitor.run())
                    if self._catch_up:
                        supervisor.spawn(self._stop_when_caught_up(self._catch_up, progress))
                    await self._serve(start)
        finally:
            await self._group.leave()
        return Summary(
            **self._context.tally.as_dict(), seconds=time.monotonic() - began, blocked=self._blocked()
        )

    async def _prepare(self, catch_up: bool) -> Start:
        partitions = await preflight(self._context)
        start = Start(self._context, partitions)
        await start.check(self._group.coordinator)
        if catch_up:
            self._catch_up = await CatchUp.to_now(self._context.cluster, self._group.coordinator, partitions)
        return start

    async def _serve(self, start: Start) -> None:
        while not self._stop.is_set() and (membership := await run_until(self._stop, self._group.join())):
            self.health.not_ready = None
            metrics.REBALANCES.inc()
            try:
                async with Supervisor() as supervisor:
                    supervisor.spawn_daemon(membership.run())
                    supervisor.spawn(self._revoke_at_stop(membership))
                    if opened := await run_until(membership.revoked, self._open(membership, start)):
                        await self._stream(membership, *opened)
            except Evicted as cause:
                log.warning("evicted", generation=membership.generation, cause=str(cause))
            if not self._stop.is_set():
                self.flow = None

    async def _open(self, membership: Membership, start: Start) -> tuple[Pipeline, Committer]:
        committed = await membership.committed()
        starts = await start.positions(membership.partitions, committed)
        spans = {
            partition: self._catch_up.span(partition, offset) if self._catch_up else range(offset, ENDLESS)
            for partition, (offset, _) in starts.items()
        }
        flow = Pipeline(
            self._context, spans, buffered=self._context.config.bigquery.delivery == "exactly_once"
        )
        committer = Committer(self._context, membership, flow.lanes, starts, committed)
        await committer.open()
        return flow, committer

    async def _stream(self, membership: Membership, flow: Pipeline, committer: Committer) -> None:
        log.info("assigned", partitions=len(flow.lanes), generation=membership.generation)
        self.flow, timeout = flow, self._context.config.flow.shutdown_timeout
        async with Supervisor() as supervisor:
            supervisor.spawn_daemon(self._monitor.follow(flow))
            flowing, committing = supervisor.spawn(flow.run()), supervisor.spawn(committer.run())
            flowing.add_done_callback(lambda _: committer.close())
            await membership.revoked.wait()

            deadline = time.monotonic() + timeout
            flow.drain()
            await asyncio.wait([flowing], timeout=timeout * _DRAIN_SHARE)
            committer.close()
            await asyncio.wait([committing], timeout=deadline - time.monotonic())
            if flowing.done() and committing.done() and not committer.leaves_intent:
                log.info("drained", generation=membership.generation)
            else:
                log.warning(
                    "drain cut short",
                    consequence="The next owner finishes the work. Do not reset the offsets.",
                )

    async def _revoke_at_stop(self, membership: Membership) -> None:
        await self._stop.wait()
        self.health.not_ready = "is draining"
        membership.revoked.set()

    async def _stop_when_caught_up(self, catch_up: CatchUp, progress: Progress | None) -> None:
        await catch_up.wait(self._group.coordinator, lambda: bool(self.flow and self.flow.is_stuck), progress)
        self._stop.set()

    def _blocked(self) -> dict[str, str]:
        return self.flow.blocked if self.flow else {}
