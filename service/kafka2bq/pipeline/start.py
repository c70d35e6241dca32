"""Where to start in a partition for which the group has no offset."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from datetime import datetime
from typing import Protocol, TypeVar

from kafka2bq.bigquery import Table
from kafka2bq.config import KafkaConfig, OtherGroup
from kafka2bq.kafka import EARLIEST, LATEST, Cluster, Coordinator, list_offsets, milliseconds
from kafka2bq.model import ConfigError, Failure, Partition, Position, RecoverableError
from kafka2bq.runtime import Supervisor, retry_forever

_TABLES_AT_ONCE = 8

T = TypeVar("T")


class Retry(Protocol):
    async def __call__(self, attempt: Callable[[], Awaitable[T]], /) -> T: ...


class Start:
    def __init__(
        self,
        cluster: Cluster,
        config: KafkaConfig,
        partitions: Collection[Partition],
        retry: Retry = retry_forever,
    ) -> None:
        """`partitions` are those that exist when the process starts."""
        self._cluster = cluster
        self._retry = retry
        self._policy = config.start_from
        self._partitions = set(partitions)
        self._original: set[Partition] = set()  # that were there when the group first started

    async def check(self, group: Coordinator, table_for: Callable[[str], Table]) -> None:
        """Refuse a start that would write rows which the table has, or is getting from someone else."""
        started = await self._started_by(group)
        self._original = set() if started else self._partitions
        if self._policy is None and not started:
            await self._check_tables_are_empty(group, {table_for(each.topic) for each in self._partitions})
        elif isinstance(self._policy, OtherGroup) and not self._partitions <= started:
            other = Coordinator(self._cluster, self._policy.group)
            await self._check_has_stopped(other)
            if not started:  # Its offsets expire after the takeover, and a topic may be added later still.
                await self._check_has_offsets(other)

    async def choose(
        self, partitions: Collection[Partition]
    ) -> tuple[dict[Partition, Position], dict[Partition, RecoverableError]]:
        """One attempt. Returns where each partition starts, or why that cannot be told now."""
        chosen: dict[Partition, int] = {}
        theirs: dict[Partition, Position] = {}  # with their metadata, which may hold an intent to carry out
        errors: dict[Partition, RecoverableError] = {}
        match self._policy:
            case "latest":
                # A partition that came later holds only records that came later, and none may be skipped.
                chosen, errors = await list_offsets(
                    self._cluster, self._original.intersection(partitions), LATEST
                )
            case datetime() as time:
                # The ends come first, so that no record slips in between the two.
                ends, errors = await list_offsets(self._cluster, partitions, LATEST)
                found, more_errors = await list_offsets(self._cluster, ends, milliseconds(time))
                chosen = {each: offset if offset >= 0 else ends[each] for each, offset in found.items()}
                errors |= more_errors
            case OtherGroup(group=other):
                theirs, errors = await Coordinator(self._cluster, other).read_offsets(partitions)
        rest = [each for each in partitions if not (each in chosen or each in theirs or each in errors)]
        earliest, more_errors = await list_offsets(self._cluster, rest, EARLIEST)
        return theirs | {each: Position(at) for each, at in (chosen | earliest).items()}, errors | more_errors

    async def _started_by(self, group: Coordinator) -> set[Partition]:
        """Offsets that cannot be read hold up the start only where they might be all that the group has."""

        async def attempt() -> set[Partition]:
            positions, errors = await group.read_offsets(self._partitions)
            is_any_start_alike = self._policy == "earliest" or isinstance(self._policy, datetime)
            if errors and not (positions or is_any_start_alike):
                raise next(iter(errors.values()))
            return set(positions)

        return await self._retry(attempt)

    async def _check_tables_are_empty(self, group: Coordinator, tables: Collection[Table]) -> None:
        turns = asyncio.Semaphore(_TABLES_AT_ONCE)

        async def check(table: Table) -> None:
            async with turns:
                # A replica commits before it writes, so rows from one that started with us show as offsets.
                if await self._retry(table.has_rows) and not await self._started_by(group):
                    raise ConfigError(
                        f"Group {group.group_id} has no offsets, and {table.id} already has rows, "
                        "which a start from the beginning could repeat. If kafka.group_id is right, "
                        "set kafka.start_from to earliest, latest, a time or {group: NAME}."
                    )

        async with Supervisor() as checks:
            for table in tables:
                checks.spawn(check(table))
            await checks.idle()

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
