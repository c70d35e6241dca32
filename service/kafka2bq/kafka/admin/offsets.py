"""Where partitions start and end. Each function makes one attempt."""

import asyncio
from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from aiokafka.protocol.offset import OffsetRequest

from kafka2bq.kafka.cluster import Cluster, by_partition, by_topic
from kafka2bq.kafka.protocol.errors import NoLeaderError, error_for
from kafka2bq.kafka.protocol.fetch import READ_COMMITTED
from kafka2bq.model import Partition, RecoverableError

LATEST, EARLIEST = -1, -2
_CONSUMER = -1


async def start_offsets(cluster: Cluster, partitions: Collection[Partition]) -> dict[Partition, int]:
    return await _all_offsets(cluster, partitions, EARLIEST)


async def end_offsets(cluster: Cluster, partitions: Collection[Partition]) -> dict[Partition, int]:
    """How far one can read: an open transaction hides all that follows its first record."""
    return await _all_offsets(cluster, partitions, LATEST)


async def offsets_at(
    cluster: Cluster, partitions: Collection[Partition], time: datetime
) -> dict[Partition, int]:
    """The first record stamped at or after `time`, or the end where there is none."""
    ends = await end_offsets(cluster, partitions)  # First, so that no record slips in between the two.
    found = await _all_offsets(cluster, partitions, milliseconds(time))
    return {partition: offset if offset >= 0 else ends[partition] for partition, offset in found.items()}


def milliseconds(time: datetime) -> int:
    return max(0, round(time.timestamp() * 1000))


async def list_offsets(
    cluster: Cluster, partitions: Collection[Partition], time: int
) -> tuple[dict[Partition, int], dict[Partition, RecoverableError]]:
    """The offsets that can be had now, and why the others cannot."""
    offsets: dict[Partition, int] = {}
    errors: dict[Partition, RecoverableError] = {}

    async def ask(leader: str, asked: list[Partition]) -> None:
        request = OffsetRequest(_CONSUMER, READ_COMMITTED, by_topic((each, (time,)) for each in asked))
        try:
            answer = await cluster.connection(leader, "look-ups").send(request)
        except RecoverableError as error:
            errors.update(dict.fromkeys(asked, error))
            return
        for partition, (code, _timestamp, offset, *_) in by_partition(answer.topics).items():
            if code:
                errors[partition] = error_for(code, f"a look-up of the offsets of {partition}")
            else:
                offsets[partition] = offset

    refused = (await cluster.describe({each.topic for each in partitions})).errors if partitions else {}
    by_leader = defaultdict(list)
    for partition in sorted(partitions):
        if partition.topic not in refused and (leader := cluster.leader(partition)):
            by_leader[leader].append(partition)
        else:
            errors[partition] = refused.get(partition.topic) or NoLeaderError(partition)
    await asyncio.gather(*(ask(leader, asked) for leader, asked in by_leader.items()))
    return offsets, errors


async def _all_offsets(
    cluster: Cluster, partitions: Collection[Partition], time: int
) -> dict[Partition, int]:
    offsets, errors = await list_offsets(cluster, partitions, time)
    for error in errors.values():
        raise error
    return offsets
