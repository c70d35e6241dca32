"""All that touches Kafka. It builds on aiokafka's connections, protocol and codecs, not on its consumer.

docs/architecture.md says why.
"""

from kafka2bq.kafka.cluster import Cluster
from kafka2bq.kafka.coordinator import Coordinator
from kafka2bq.kafka.dead_letters import DeadLetterTopic
from kafka2bq.kafka.errors import LoginError
from kafka2bq.kafka.feed import FetchPosition, OffsetLost
from kafka2bq.kafka.group import Evicted, Group, Membership
from kafka2bq.kafka.letter import DeadLetter
from kafka2bq.kafka.offsets import end_offsets, known_end_offsets, offsets_at, start_offsets
from kafka2bq.kafka.replication import Replicas, replicas_of
from kafka2bq.kafka.retention import retention_seconds, time_at, topic_settings
from kafka2bq.kafka.source import Fetcher, open_fetcher

__all__ = [
    "Cluster",
    "Coordinator",
    "DeadLetter",
    "DeadLetterTopic",
    "Evicted",
    "FetchPosition",
    "Fetcher",
    "Group",
    "LoginError",
    "Membership",
    "OffsetLost",
    "Replicas",
    "end_offsets",
    "known_end_offsets",
    "offsets_at",
    "open_fetcher",
    "replicas_of",
    "retention_seconds",
    "start_offsets",
    "time_at",
    "topic_settings",
]
