"""Whether a topic's name still means the topic that we read."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from kafka2bq.kafka.cluster import Cluster
from kafka2bq.kafka.protocol.metadata import TopicIdsRequest
from kafka2bq.kafka.topics import id_of


async def topics_in_doubt(
    cluster: Cluster, topics: Iterable[str], ask: Callable[[TopicIdsRequest], Awaitable[Any]]
) -> set[str]:
    """Those that the broker behind `ask` knows by another id than we do. One attempt."""
    ours = {topic: topic_id for topic in topics if (topic_id := cluster.topic_id(topic))}
    if not ours:
        return set()
    answer = await ask(TopicIdsRequest(ours))
    return {each.name for each in answer.topics if id_of(each) not in (None, ours[each.name])}
