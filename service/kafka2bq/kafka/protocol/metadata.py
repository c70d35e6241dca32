"""The Metadata request. Version 7 brought leader epochs, and version 10 topic ids."""

from collections.abc import Collection, Mapping
from dataclasses import fields
from types import ModuleType
from typing import Any

from kio.index import load_response_schema

from kafka2bq.kafka.protocol.entities import skip_tagged_fields, unpack
from kafka2bq.kafka.protocol.lengths import INT32, MORE, read_length
from kafka2bq.kafka.protocol.typed import PackedRequest, TypedRequest

_PARTITION_HEAD_BYTES = 14  # error, number, leader and its epoch
_LISTS_OF_BROKERS = "replicas", "in sync", "offline"


class MetadataRequest(TypedRequest):
    """About these topics, or all with None. It creates none."""

    API_KEY, VERSIONS = 3, range(4, 13)

    def __init__(self, topics: Collection[str] | None) -> None:
        self.topics = None if topics is None else sorted(topics)

    def payload(self, layout: ModuleType) -> Any:
        entry = layout.MetadataRequestTopic
        topics = self.topics and [_of_version(entry, name=name, topic_id=None) for name in self.topics]
        return _of_version(
            layout.MetadataRequest,
            topics=None if topics is None else tuple(topics),
            allow_auto_topic_creation=False,
            include_cluster_authorized_operations=False,
            include_topic_authorized_operations=False,
        )


class TopicIdsRequest(MetadataRequest):
    """The answer's topics may have no partitions. It comes before each commit, and they are slow to read."""

    def prepare(self, versions: Mapping[int, tuple[int, int]]) -> PackedRequest:
        packed = super().prepare(versions)
        if not packed.is_flexible:
            return packed
        return _WithoutPartitions(self.API_KEY, packed.API_VERSION, is_flexible=True, body=packed.encode())


class _WithoutPartitions(PackedRequest):
    def decode(self, data: memoryview) -> Any:
        kind = load_response_schema(self.API_KEY, self.API_VERSION)
        return unpack(kind, bytes(data), own=(("partitions", _skip_partitions),))


def _skip_partitions(data: bytes, start: int) -> tuple[tuple[()], int]:
    count, at = read_length(data, start)
    for _ in range(count):
        at += _PARTITION_HEAD_BYTES
        for _ in _LISTS_OF_BROKERS:
            brokers, at = (data[at] - 1, at + 1) if 0 < data[at] < MORE else read_length(data, at)
            at += brokers * INT32.size
        at = skip_tagged_fields(data, at) if data[at] else at + 1
    return (), at - start


def _of_version(kind: Any, **values: Any) -> Any:
    """Leaves out the fields that this version lacks."""
    return kind(**{each.name: values[each.name] for each in fields(kind)})
