"""What reaches the table, and when. The stand-in knows exactly; elsewhere the service has to be asked."""

import time
from collections import Counter
from contextlib import suppress
from typing import Protocol

from confluent_kafka import KafkaException

from kafka2bq_loadtest.scenarios.fleet import Fleet
from kafka2bq_loadtest.scenarios.sandbox import Sandbox
from kafka2bq_loadtest.stack.bigquery import Arrivals, StandIn


class TableObserver(Protocol):
    def written(self) -> int:
        """Records that show in the table so far."""

    def arrivals(self) -> Arrivals:
        """Since the last call."""


class StandInObserver:
    def __init__(self, stand_in: StandIn, table: str) -> None:
        self._stand_in = stand_in
        self._table = table
        stand_in.watch(table)

    def written(self) -> int:
        return self._stand_in.reached(self._table)

    def arrivals(self) -> Arrivals:
        return self._stand_in.arrivals(self._table)


class ServiceObserver:
    """Takes latency from the service's histogram, and pauses from its commits. Both err on the long side."""

    def __init__(self, fleet: Fleet, sandbox: Sandbox) -> None:
        self._fleet = fleet
        self._sandbox = sandbox
        self._latencies: Counter[float] = Counter()
        self._offsets: dict[tuple[str, int], int] = {}
        self._moved_at: dict[tuple[str, int], float] = {}

    def written(self) -> int:
        return self._fleet.scrape().totals["rows_written_total"]

    def arrivals(self) -> Arrivals:
        before, self._latencies = self._latencies, self._fleet.scrape().latencies
        now = time.monotonic()
        longest_pause = now - min(self._moved_at.values(), default=now)
        with suppress(KafkaException):  # A new group has no coordinator for a moment.
            for partition, offset in self._sandbox.committed(self._sandbox.topics).items():
                if offset > self._offsets.get(partition, 0):
                    self._offsets[partition], self._moved_at[partition] = offset, now
        return Arrivals(self._latencies - before, longest_pause)
