"""How far behind each partition is. It asks Kafka itself, so it stays fresh while fetching has stopped."""

import math
import time
from contextlib import suppress
from typing import NamedTuple

from kafka2bq.kafka import (
    Cluster,
    known_end_offsets,
    retention_seconds,
    start_offsets,
    time_at,
    topic_settings,
)
from kafka2bq.model import Partition, RecoverableError
from kafka2bq.pipeline.lane import Lane

_RETENTION_SECONDS = 300  # between looks at what topics keep


class Lag(NamedTuple):
    records: int
    seconds: float | None
    retention_left: float | None


class LagWatch:
    """Serves one assignment."""

    def __init__(self, cluster: Cluster, lanes: list[Lane]) -> None:
        self._cluster = cluster
        self._lanes = lanes
        self._ends: dict[Partition, int] = {}
        self._not_before: dict[Partition, float | None] = {}  # for when an unfinished record was produced
        self._kept: dict[Partition, float | None] = {}  # seconds
        self._kept_as_of = -math.inf

    async def refresh(self) -> None:
        """Raises RecoverableError, and what it knew before then stands."""
        asked_at = time.time()
        ends = await known_end_offsets(self._cluster, [lane.partition for lane in self._lanes])
        self._ends |= ends
        for lane in (each for each in self._lanes if each.partition in ends):
            if lane.visible >= ends[lane.partition]:
                self._not_before[lane.partition] = asked_at
            elif lane.timeline.oldest_produced is None and not self._not_before.get(lane.partition):
                self._not_before[lane.partition] = await self._time_at(lane.partition, lane.visible)
        if time.monotonic() > self._kept_as_of + _RETENTION_SECONDS:
            self._kept_as_of = time.monotonic()
            await self._look_at_retention()

    def lags(self) -> dict[Partition, Lag]:
        return {lane.partition: self._lag(lane) for lane in self._lanes if lane.partition in self._ends}

    def _lag(self, lane: Lane) -> Lag:
        records = max(0, self._ends[lane.partition] - lane.visible)
        times = filter(None, (lane.timeline.oldest_produced, self._not_before.get(lane.partition)))
        if not records:
            seconds: float | None = 0
        elif produced := max(times, default=None):
            seconds = max(0, time.time() - produced)
        else:
            seconds = None
        kept = self._kept.get(lane.partition)
        return Lag(records, seconds, None if kept is None or seconds is None else kept - seconds)

    async def _look_at_retention(self) -> None:
        settings = await topic_settings(self._cluster, {partition.topic for partition in self._ends})
        described = [partition for partition in self._ends if partition.topic in settings]
        for partition, start in (await start_offsets(self._cluster, described)).items():
            topic = settings[partition.topic]
            limits = [retention_seconds(topic)]
            # Under a limit on size, the oldest record that is left shows how long they last.
            if start and int(topic.get("retention.bytes", -1)) >= 0:
                oldest = await self._time_at(partition, start)
                limits.append(oldest and time.time() - oldest)
            self._kept[partition] = min((limit for limit in limits if limit is not None), default=None)

    async def _time_at(self, partition: Partition, offset: int) -> float | None:
        with suppress(RecoverableError):
            return await time_at(self._cluster, partition, offset)
        return None
