"""The requests of the consumer protocol (KIP-848)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from types import ModuleType
from typing import Any
from uuid import UUID

from kafka2bq.kafka.protocol.typed import TypedRequest


@dataclass(frozen=True)
class ConsumerGroupHeartbeatRequest(TypedRequest):
    """It always has every field, and so its answer always has the assignment. A lost one costs nothing."""

    API_KEY = 68
    VERSIONS = range(1, 2)  # Version 0 is the preview in Kafka 3, where the broker chooses the member id.

    group_id: str
    member_id: str
    epoch: int
    rack: str | None
    rebalance_seconds: float
    topics: Sequence[str]
    owned: Mapping[UUID, tuple[int, ...]]

    def payload(self, layout: ModuleType) -> Any:
        return layout.ConsumerGroupHeartbeatRequest(
            group_id=self.group_id,
            member_id=self.member_id,
            member_epoch=self.epoch,
            rack_id=self.rack,
            rebalance_timeout=timedelta(seconds=self.rebalance_seconds),
            subscribed_topic_names=tuple(self.topics),
            topic_partitions=tuple(
                layout.TopicPartitions(topic_id=topic_id, partitions=numbers)
                for topic_id, numbers in self.owned.items()
            ),
        )


@dataclass(frozen=True)
class ConsumerGroupDescribeRequest(TypedRequest):
    API_KEY = 69
    VERSIONS = range(1)

    group_id: str

    def payload(self, layout: ModuleType) -> Any:
        return layout.ConsumerGroupDescribeRequest(
            group_ids=(self.group_id,), include_authorized_operations=False
        )
