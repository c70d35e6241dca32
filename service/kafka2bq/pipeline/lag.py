"""How far behind each partition is. Where fetching has stopped it asks Kafka itself, so it stays fresh."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from kafka2bq.kafka import EARLIEST, LATEST, Cluster, list_offsets, retention_seconds, time_at, topic_settings
from kafka2bq.model import Partition, RecoverableError
from kafka2bq.pipeline.partition import PartitionState
from kafka2bq.pipeline.pipeline import Pipeline
from kafka2bq.runtime import now

_FRESH_SECONDS = 2
_RETENTION_SECONDS = 300  # between looks at what topics keep


class Lag(NamedTuple):
    records: int
    seconds: float | None
    retention_left: float | None


@dataclass(slots=True)
class _Log:
    """What is known of a partition's log."""

    end: int
    not_before: float | None = None  # for when an unfinished record was produced
    kept: float | None = None  # for how many seconds it keeps a record
    kept_as_of: float = -math.inf


class LagWatch:
    def __init__(self, cluster: Cluster, pipeline: Pipeline) -> None:
        self._cluster = cluster
        self._states = pipeline.states
        self._positions = pipeline.positions
        self._logs: dict[PartitionState, _Log] = {}
        self.behind: set[PartitionState] = set()  # as of the last refresh

    @property
    def knows_any(self) -> bool:
        return any(map(self._is_held, self._logs))

    async def refresh(self) -> None:
        """Raises RecoverableError, and what it knew before then stands."""
        asked_at, fresh_from = time.time(), now() - _FRESH_SECONDS
        ends, unfetched = {}, {}
        for partition, state in self._states.items():
            if (position := self._positions.get(partition)) and position.answered_at > fresh_from:
                ends[state] = position.end
            elif state.origin:
                unfetched[partition] = state
        if unfetched:
            for partition, end in (await list_offsets(self._cluster, unfetched, LATEST))[0].items():
                ends[unfetched[partition]] = end
                if position := self._positions.get(partition):
                    position.end = max(position.end, end)
        self._logs = {state: log for state, log in self._logs.items() if self._is_held(state)}
        self.behind = {state for state, end in ends.items() if state.visible < min(end, state.stop)}
        for state, end in ends.items():
            log = self._logs.get(state) or self._logs.setdefault(state, _Log(end))
            log.end = end
            if state not in self.behind and end <= state.stop:
                log.not_before = asked_at
        await self._look_at_retention()
        for state in self.behind:
            if self._is_held(state) and not (self._logs[state].not_before or state.oldest_produced):
                self._logs[state].not_before = await self._time_at(state.partition, state.visible)

    def lags(self) -> dict[Partition, Lag]:
        """A partition that is new since the last refresh counts from its first fetch."""
        logs = {self._states[each]: _Log(at.end) for each, at in self._positions.items() if at.end >= 0}
        logs |= self._logs
        return {state.partition: _lag(state, log) for state, log in logs.items() if self._is_held(state)}

    def _is_held(self, state: PartitionState) -> bool:
        return self._states.get(state.partition) is state

    async def _look_at_retention(self) -> None:
        stale_before = now() - _RETENTION_SECONDS
        if not (
            due := {
                state.partition: log for state, log in self._logs.items() if log.kept_as_of < stale_before
            }
        ):
            return
        for log in due.values():
            log.kept_as_of = now()
        settings = await topic_settings(self._cluster, {partition.topic for partition in due})
        described = [partition for partition in due if partition.topic in settings]
        by_size = [each for each in described if int(settings[each.topic].get("retention.bytes", -1)) >= 0]
        starts, _ = await list_offsets(self._cluster, by_size, EARLIEST)
        for partition in described:
            limits = [retention_seconds(settings[partition.topic])]
            # Under a limit on size, the oldest record that is left shows how long they last.
            if start := starts.get(partition):
                oldest = await self._time_at(partition, start)
                limits.append(oldest and time.time() - oldest)
            due[partition].kept = min((limit for limit in limits if limit is not None), default=None)

    async def _time_at(self, partition: Partition, offset: int) -> float | None:
        with suppress(RecoverableError):
            return await time_at(self._cluster, partition, offset)
        return None


def _lag(state: PartitionState, log: _Log) -> Lag:
    records = max(0, log.end - state.visible)
    if not records:
        seconds: float | None = 0
    elif produced := max(filter(None, (state.oldest_produced, log.not_before)), default=None):
        seconds = max(0, time.time() - produced)
    else:
        seconds = None
    return Lag(records, seconds, None if log.kept is None or seconds is None else log.kept - seconds)
