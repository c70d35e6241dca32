"""How many brokers hold each partition, and how many of them keep up."""

from collections.abc import Collection
from typing import NamedTuple

from aiokafka.protocol.metadata import MetadataRequest

from kafka2bq.kafka.cluster import Cluster
from kafka2bq.model import Partition


class Replicas(NamedTuple):
    has_leader: bool
    assigned: int
    in_sync: int


async def replicas_of(cluster: Cluster, topics: Collection[str]) -> dict[Partition, Replicas]:
    """One attempt. Topics that do not exist are left out, and not created."""
    answer = await cluster.ask_any(MetadataRequest(sorted(topics), allow_auto_topic_creation=False))
    return {
        Partition(topic, number): Replicas(leader >= 0, len(assigned), len(in_sync))
        for _code, topic, _is_internal, entries in answer.topics
        for _, number, leader, assigned, in_sync, *_ in entries
    }
