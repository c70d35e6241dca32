"""How old records are, and how long topics keep them. Each function makes one attempt."""

from collections.abc import Collection

from aiokafka.protocol.admin import DescribeConfigsRequest

from kafka2bq.engine import committed_batches, scan_batches
from kafka2bq.kafka.cluster import Cluster
from kafka2bq.kafka.protocol.errors import Code, check
from kafka2bq.kafka.protocol.fetch import Fetch
from kafka2bq.model import Chunk, Partition

_TOPIC = 2
_MARKERS_TO_SKIP = 8


async def time_at(cluster: Cluster, partition: Partition, offset: int) -> float | None:
    """When the batch at this offset was produced, in seconds since 1970. None where there is none."""
    leader = cluster.require_leader(partition)
    for _ in range(_MARKERS_TO_SKIP):
        # Asked for one byte, a broker sends exactly one batch.
        answer = await cluster.connection(leader, "look-ups").send(Fetch([(partition, offset, 1)], 0, 0, 1))
        if not answer.partitions:
            break
        [(_, _, code, *_, data)] = answer.partitions
        if code == Code.OFFSET_OUT_OF_RANGE:
            break
        check(code, f"a fetch from {partition}")
        if (next_offset := scan_batches(data)[0]) <= offset:
            break
        for batch in committed_batches(Chunk(partition, offset, next_offset, data)):
            return batch.produced
        offset = next_offset
    return None


async def topic_settings(cluster: Cluster, topics: Collection[str]) -> dict[str, dict[str, str]]:
    """Topics on which this client lacks DescribeConfigs are left out."""
    if not topics:
        return {}
    answer = await cluster.ask_any(DescribeConfigsRequest([(_TOPIC, topic, None) for topic in topics]))
    return {
        topic: {name: value for name, value, *_ in entries}
        for code, _message, _kind, topic, entries in answer.resources
        if not code
    }


def retention_seconds(settings: dict[str, str]) -> float | None:
    """None for a topic that deletes nothing by age."""
    milliseconds = int(settings.get("retention.ms", -1))
    return milliseconds / 1000 if milliseconds >= 0 and "delete" in settings["cleanup.policy"] else None
