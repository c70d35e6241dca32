"""Where partitions start and end. Each function makes one attempt."""

import asyncio
from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from aiokafka.protocol.offset import OffsetRequest

from kafka2bq.kafka.cluster import Cluster, by_partition, by_topic
from kafka2bq.kafka.protocol.errors import error_for
from kafka2bq.model import Partition, RecoverableError, TransientError

READ_COMMITTED = 1
_CONSUMER, _LATEST, _EARLIEST = -1, -1, -2


async def start_offsets(cluster: Cluster, partitions: Collection[Partition]) -> dict[Partition, int]:
    return await _list_offsets(cluster, partitions, _EARLIEST)


async def end_offsets(cluster: Cluster, partitions: Collection[Partition]) -> dict[Partition, int]:
    """How far one can read: an open transaction hides all that follows its first record."""
    return await _list_offsets(cluster, partitions, _LATEST)


async def known_end_offsets(cluster: Cluster, partitions: Collection[Partition]) -> dict[Partition, int]:
    """Those that can be had now. A broker that is down hides only its own."""
    return (await _ask_leaders(cluster, partitions, _LATEST))[0]


async def offsets_at(
    cluster: Cluster, partitions: Collection[Partition], time: datetime
) -> dict[Partition, int]:
    """The first record stamped at or after `time`, or the end where there is none."""
    ends = await end_offsets(cluster, partitions)  # First, so that no record slips in between the two.
    found = await _list_offsets(cluster, partitions, max(0, round(time.timestamp() * 1000)))
    return {partition: offset if offset >= 0 else ends[partition] for partition, offset in found.items()}


async def _list_offsets(
    cluster: Cluster, partitions: Collection[Partition], time: int
) -> dict[Partition, int]:
    offsets, errors = await _ask_leaders(cluster, partitions, time)
    if errors:
        raise errors[0]
    return offsets


async def _ask_leaders(
    cluster: Cluster, partitions: Collection[Partition], time: int
) -> tuple[dict[Partition, int], list[RecoverableError]]:
    offsets: dict[Partition, int] = {}
    errors: list[RecoverableError] = []

    async def ask(leader: str, questions: list[tuple[Partition, tuple[int]]]) -> None:
        request = OffsetRequest(_CONSUMER, READ_COMMITTED, by_topic(questions))
        try:
            answer = await cluster.connection(leader, "look-ups").send(request)
        except RecoverableError as failure:
            errors.append(failure)
            return
        for partition, (code, _timestamp, offset, *_) in by_partition(answer.topics).items():
            if code:
                errors.append(error_for(code, f"a look-up of the offsets of {partition}"))
            else:
                offsets[partition] = offset

    if partitions:
        await cluster.partitions({partition.topic for partition in partitions})
    by_leader = defaultdict(list)
    for partition in sorted(partitions):
        if leader := cluster.leader(partition):
            by_leader[leader].append((partition, (time,)))
        else:
            errors.append(TransientError("kafka_error", f"{partition} has no leader."))
    await asyncio.gather(*(ask(leader, questions) for leader, questions in by_leader.items()))
    return offsets, errors
