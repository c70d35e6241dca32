"""The pace of exactly-once delivery on many partitions: a fetch and an append for each intent."""

import math
from collections.abc import Callable, Mapping

from kafka2bq.kafka import Fetcher, FetchPosition
from kafka2bq.model import Partition
from kafka2bq.pipeline.delivery import ExactlyOnce
from kafka2bq.pipeline.partition import PartitionState, Phase
from kafka2bq.runtime import Budget, now, wait_while

_MANY_PARTITIONS = 20
_HELD_SHARE = 1 / 8  # of the budget for rows
_FETCH_SECONDS, _FETCH_AND_APPEND_SECONDS = 0.2, 0.5  # for which a commit waits at most


class Gathering:
    """Rows show only after the next intent, so to append them sooner would only make appends small.

    Until then a partition's few rows are held in its writer or, where no other partition needs a fetch
    sooner, left in Kafka. This decides when rows move, and never which of them an intent covers.
    """

    def __init__(
        self,
        states: Mapping[Partition, PartitionState],
        positions: Mapping[Partition, FetchPosition],
        fetcher: Fetcher,
        rows: Budget,
    ) -> None:
        self._states = states
        self._positions = positions
        self._fetcher = fetcher
        self._rows = rows

    async def gather(self, next_time: float, is_cut_short: Callable[[], bool]) -> None:
        """Append what has waited, and give BigQuery a moment to acknowledge it. Call again at `next_time`."""
        writers = {
            state: state.delivery.writer
            for state in self._states.values()
            if isinstance(state.delivery, ExactlyOnce)
        }
        are_many = len(writers) >= _MANY_PARTITIONS
        is_alone = len(writers) == len(self._states)
        self._fetcher.linger.needed_at = next_time if are_many and is_alone else -math.inf
        for writer in writers.values():
            writer.hold(int(self._rows.limit * _HELD_SHARE / len(writers)) if are_many else 0)
        if not are_many:
            return
        began = now()
        await wait_while(lambda: self._fetcher.is_collecting and not is_cut_short(), began + _FETCH_SECONDS)
        unhurried = {state: each for state in writers if (each := self._positions.get(state.partition))}
        fetched = {state: position.offset for state, position in unhurried.items()}

        def is_done(state: PartitionState) -> bool:
            return state.phase is not Phase.STREAMING or state.ledger.acknowledged >= fetched[state]

        def hurry_the_rest() -> bool:
            """Returns whether there are any. Some may have been encoded since the last call."""
            for state, position in list(unhurried.items()):
                writers[state].hurry()
                if not position.chunks or state not in fetched or is_done(state):
                    del unhurried[state]
            while fetched and is_done(next(reversed(fetched))):
                fetched.popitem()
            return bool(fetched)

        await wait_while(lambda: hurry_the_rest() and not is_cut_short(), began + _FETCH_AND_APPEND_SECONDS)
