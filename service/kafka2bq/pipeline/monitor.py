"""Watches the flow from the side, for the gauges, the liveness probe and a line in the log."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kafka2bq.model import Partition, RecoverableError, State
from kafka2bq.pipeline.context import Context
from kafka2bq.pipeline.lag import Lag, LagWatch
from kafka2bq.pipeline.lane import Lane
from kafka2bq.pipeline.pipeline import Pipeline
from kafka2bq.runtime import Supervisor
from kafka2bq.telemetry import Health, log, metrics, seconds_since_error

_SAMPLE_SECONDS = 0.25
_LAG_SECONDS = 2
_REPORT_SECONDS = 60
_STALL_SECONDS = 300
_LAG_GAUGES = (metrics.LAG_RECORDS, metrics.LAG_SECONDS, metrics.RETENTION_LEFT)


class Monitor:
    def __init__(self, context: Context, health: Health) -> None:
        self._context = context
        self._health = health
        self._flow: Pipeline | None = None
        self._lags: dict[Partition, Lag] = {}
        metrics.IN_FLIGHT_LIMIT.set(context.config.flow.max_in_flight_bytes)

    async def run(self) -> None:
        async with Supervisor() as supervisor:
            supervisor.spawn_daemon(self._report())
            await self._sample()

    async def follow(self, flow: Pipeline) -> None:
        """Until it is cancelled, which takes the partitions' gauges away."""
        watch = LagWatch(self._context.cluster, flow.lanes)
        with self._following(flow):
            async with Supervisor() as supervisor:
                supervisor.spawn_daemon(self._watch_for_stalls())
                while True:
                    # A look-up that hangs must not freeze the gauges.
                    looking = supervisor.spawn(_refresh(watch))
                    while not looking.done():
                        await asyncio.wait([looking], timeout=_LAG_SECONDS)
                        self._publish(flow.lanes, watch.lags())
                    await asyncio.sleep(_LAG_SECONDS)

    @contextmanager
    def _following(self, flow: Pipeline) -> Iterator[None]:
        self._flow = flow
        metrics.ASSIGNED.set(len(flow.lanes))
        for topic in {lane.partition.topic for lane in flow.lanes}:
            self._context.tally.add(topic)
            metrics.OFFSETS_LOST.labels(topic)
        try:
            yield
        finally:
            self._flow, self._health.not_live = None, None
            metrics.ASSIGNED.set(0)
            self._publish([], {})

    def _publish(self, lanes: list[Lane], lags: dict[Partition, Lag]) -> None:
        self._lags = lags
        for gauge in (*_LAG_GAUGES, metrics.BLOCKED):
            gauge.clear()
        for partition, lag in lags.items():
            for gauge, value in zip(_LAG_GAUGES, lag, strict=True):
                if value is not None:
                    gauge.labels(*partition).set(value)
        for lane in lanes:
            if lane.obstacle:
                metrics.BLOCKED.labels(*lane.partition, lane.obstacle.reason).set(1)
        metrics.TASKS.set(len(asyncio.all_tasks()))

    async def _sample(self) -> None:
        """Time off the CPU is shared out among whatever the partitions with work to do are waiting for."""
        then, busy_then = time.monotonic(), _busy_seconds()
        while True:
            await asyncio.sleep(_SAMPLE_SECONDS)
            now, busy_now = time.monotonic(), _busy_seconds()
            busy = min(busy_now - busy_then, now - then)
            waits = Counter(lane.waiting_for for lane in self._lanes_at_work()) or Counter([State.KAFKA])
            for state in State:
                idle = (now - then - busy) * waits[state] / waits.total()
                metrics.TIME.labels(state).inc(busy if state is State.CPU else idle)
            metrics.IN_FLIGHT.set(self._flow.in_flight_bytes if self._flow else 0)
            then, busy_then = now, busy_now

    def _lanes_at_work(self) -> Iterator[Lane]:
        for lane in self._flow.lanes if self._flow else ():
            lag = self._lags.get(lane.partition)
            if (lag and lag.records and not lane.finished) or lane.timeline.seconds_in_hand:
                yield lane

    async def _watch_for_stalls(self) -> None:
        """Lag that nothing explains and nothing reduces is the one thing that a restart may fix."""
        suspects: dict[Lane, int] = {}
        while True:
            await asyncio.sleep(_STALL_SECONDS)
            before = suspects
            suspects = {
                lane: lane.visible for lane in self._lanes_at_work() if lane.waiting_for is State.KAFKA
            }
            stalled = [lane.partition for lane, visible in suspects.items() if before.get(lane) == visible]
            is_explained = not stalled or seconds_since_error() < _STALL_SECONDS
            self._health.not_live = None if is_explained else f"{stalled[0]} has stalled for no known reason"

    async def _report(self) -> None:
        while True:
            await asyncio.sleep(_REPORT_SECONDS)
            lag = sum(each.records for each in self._lags.values()) if self._lags else None
            blocked = len(self._flow.blocked) if self._flow else 0
            log.info("progress", **self._context.tally.as_dict(), lag=lag, blocked=blocked)


async def _refresh(watch: LagWatch) -> None:
    with suppress(RecoverableError):  # The fetches meet and report the same.
        await watch.refresh()


def _busy_seconds() -> float:
    """Linux also tells the time spent waiting for a core, which a CPU limit or a crowded node adds."""
    with suppress(OSError, ValueError):
        running, runnable, _ = map(int, Path("/proc/thread-self/schedstat").read_text().split())
        if running:
            return (running + runnable) / 1e9
    return time.thread_time()
