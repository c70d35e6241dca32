"""All that touches Kafka. It builds on aiokafka's connections, protocol and codecs, not on its consumer.

docs/architecture.md says why.
"""

from kafka2bq.kafka.admin.offsets import end_offsets, known_end_offsets, offsets_at, start_offsets
from kafka2bq.kafka.admin.replication import Replicas, replicas_of
from kafka2bq.kafka.admin.retention import retention_seconds, time_at, topic_settings
from kafka2bq.kafka.cluster import Cluster
from kafka2bq.kafka.fetcher import Fetcher, open_fetcher
from kafka2bq.kafka.group.coordinator import Coordinator
from kafka2bq.kafka.group.membership import Evicted, Group, Membership
from kafka2bq.kafka.position import FetchPosition, OffsetLost
from kafka2bq.kafka.protocol.errors import LoginError

__all__ = [
    "Cluster",
    "Coordinator",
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
