"""The end of a run that stops at the offsets which it saw at its start."""

import asyncio
from collections.abc import Callable, Collection
from typing import Self

from kafka2bq.kafka import Cluster, Coordinator, end_offsets, start_offsets
from kafka2bq.model import Partition, RecoverableError
from kafka2bq.runtime import retry_forever

Progress = Callable[[int, int], None]  # offsets done, of so many

_POLL_SECONDS = 0.2


class CatchUp:
    """Judges by the group's commits, so that no member reports success while another's share is undone."""

    def __init__(
        self, starts: dict[Partition, int], ends: dict[Partition, int], lost: dict[Partition, int]
    ) -> None:
        self._ends = ends
        self._lost = lost  # offsets that were committed beyond the end of their partition
        self._starts = starts

    @classmethod
    async def to_now(cls, cluster: Cluster, group: Coordinator, partitions: Collection[Partition]) -> Self:
        committed = await retry_forever(lambda: group.committed(partitions))  # First, as a peer may move on.
        starts = await retry_forever(lambda: start_offsets(cluster, partitions))
        ends = await retry_forever(lambda: end_offsets(cluster, partitions))
        return cls(
            starts, ends, {each: at.offset for each, at in committed.items() if at.offset > ends[each]}
        )

    def span(self, partition: Partition, start: int) -> range:
        """What is left to read. A lost offset is not the end: it must be fetched, to show that it is lost."""
        return range(start, start + 1 if self._lost.get(partition) == start else self._ends.get(partition, 0))

    async def wait(self, group: Coordinator, is_stuck: Callable[[], bool], progress: Progress | None) -> None:
        total = 0
        while not is_stuck():
            committed = await retry_forever(lambda: group.committed(self._ends), through=RecoverableError)
            reached = self._starts | {partition: position.offset for partition, position in committed.items()}
            left = sum(len(self.span(partition, offset)) for partition, offset in reached.items())
            total = max(total, left)
            if progress:
                progress(total - left, total)
            if not left and self._ends.keys() <= committed.keys():
                return
            await asyncio.sleep(_POLL_SECONDS)
