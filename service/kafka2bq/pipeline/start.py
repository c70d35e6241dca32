"""Where to start in a partition for which the group has no offset."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from datetime import datetime
from typing import Protocol, TypeVar

from kafka2bq.config import OtherGroup
from kafka2bq.kafka import Coordinator, end_offsets, offsets_at, start_offsets
from kafka2bq.model import ConfigError, Failure, Partition, Position, RecoverableError
from kafka2bq.pipeline.context import Context
from kafka2bq.runtime import retry_forever

T = TypeVar("T")


class Retry(Protocol):
    async def __call__(self, attempt: Callable[[], Awaitable[T]], /) -> T: ...


class Start:
    def __init__(
        self, context: Context, partitions: Collection[Partition], retry: Retry = retry_forever
    ) -> None:
        """`partitions` are those that exist when the process starts."""
        self._context = context
        self._retry = retry
        self._policy = context.config.kafka.start_from
        self._partitions = set(partitions)
        self._original: set[Partition] = set()  # that were there when the group first started

    async def check(self, group: Coordinator) -> None:
        """Refuse a start that would write rows which the table has, or is getting from someone else."""
        started = await self._started_by(group)
        self._original = set() if started else self._partitions
        if self._policy is None and not started:
            await self._check_tables_are_empty(group)
        elif isinstance(self._policy, OtherGroup) and not self._partitions <= started:
            other = Coordinator(self._context.cluster, self._policy.group)
            await self._check_has_stopped(other)
            if not started:  # Its offsets expire after the takeover, and a topic may be added later still.
                await self._check_has_offsets(other)

    async def positions(
        self, partitions: Collection[Partition], committed: Mapping[Partition, Position]
    ) -> dict[Partition, Position]:
        new = [partition for partition in partitions if partition not in committed]
        chosen = await retry_forever(lambda: self.choose(new), through=RecoverableError) if new else {}
        return {each: committed.get(each) or chosen[each] for each in partitions}

    async def choose(self, partitions: list[Partition]) -> dict[Partition, Position]:
        """One attempt."""
        cluster = self._context.cluster
        chosen: dict[Partition, int] = {}
        theirs: dict[Partition, Position] = {}  # with their metadata, which may hold an intent to carry out
        match self._policy:
            case "latest":
                # A partition that came later holds only records that came later, and none may be skipped.
                chosen = await end_offsets(cluster, self._original.intersection(partitions))
            case datetime() as time:
                chosen = await offsets_at(cluster, partitions, time)
            case OtherGroup(group=other):
                theirs = await Coordinator(cluster, other).committed(partitions)
        rest = [each for each in partitions if each not in chosen and each not in theirs]
        chosen |= await start_offsets(cluster, rest)
        return theirs | {partition: Position(offset) for partition, offset in chosen.items()}

    async def _started_by(self, group: Coordinator) -> set[Partition]:
        return set(await self._retry(lambda: group.committed(self._partitions)))

    async def _check_tables_are_empty(self, group: Coordinator) -> None:
        for table in {self._context.encoder(partition.topic).table for partition in self._partitions}:
            # A replica commits before it writes, so rows from one that started with us show as offsets.
            if await self._retry(table.has_rows) and not await self._started_by(group):
                raise ConfigError(
                    f"Group {group.group_id} has no offsets, and {table.id} already has rows, "
                    "which a start from the beginning could repeat. If kafka.group_id is right, "
                    "set kafka.start_from to earliest, latest, a time or {group: NAME}."
                )

    async def _check_has_stopped(self, other: Coordinator) -> None:
        if members := await self._retry(other.members):
            names = ", ".join(member.name for member in members[:3])
            raise Failure(
                f"kafka.start_from names group {other.group_id}, which still has members "
                f"({names}). Stop it first, or both would write the same records."
            )

    async def _check_has_offsets(self, other: Coordinator) -> None:
        if not await self._started_by(other):
            raise ConfigError(
                f"kafka.start_from names group {other.group_id}, which has no offsets for these topics. "
                "Check the name."
            )
