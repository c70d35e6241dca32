"""How old records are, and how long topics keep them. Each function makes one attempt."""

from collections.abc import Collection

from aiokafka.protocol.admin import DescribeConfigsRequest
from aiokafka.protocol.fetch import FetchRequest

from kafka2bq.kafka.admin.offsets import READ_COMMITTED
from kafka2bq.kafka.batches import committed_batches
from kafka2bq.kafka.cluster import Cluster, by_partition, by_topic
from kafka2bq.kafka.protocol.errors import Code, check
from kafka2bq.model import Partition

_TOPIC = 2
_MARKERS_TO_SKIP = 8


async def time_at(cluster: Cluster, partition: Partition, offset: int) -> float | None:
    """When the batch at this offset was produced, in seconds since 1970. None where there is none."""
    leader = cluster.require_leader(partition)
    for _ in range(_MARKERS_TO_SKIP):
        # Asked for one byte, a broker sends exactly one batch.
        request = FetchRequest(0, 0, 1, READ_COMMITTED, by_topic([(partition, (offset, 1))]))
        answer = await cluster.connection(leader, "look-ups").send(request)
        code, *_, fetched = by_partition(answer.topics).get(partition, (0, b""))
        if code == Code.OFFSET_OUT_OF_RANGE:
            break
        check(code, f"a fetch from {partition}")
        batches, last = committed_batches(fetched or b"", ())
        if batches:
            return batches[0].open().produced
        if not last:
            break
        offset = last.next_offset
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
