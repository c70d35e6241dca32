"""The OffsetCommit request. It names each busy partition every second, so we pack it as we do a fetch."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple
from uuid import UUID

from kafka2bq.kafka.protocol.entities import skip_tagged_fields
from kafka2bq.kafka.protocol.lengths import (
    ID_BYTES,
    INT32,
    NO_TAGS,
    flexible_string,
    length,
    read_length,
    read_string,
    string,
)
from kafka2bq.kafka.protocol.typed import PackedRequest, common_version

_THROTTLE_TIMES, _TOPIC_IDS = 3, 10  # the versions that brought them
_NO_LEADER_EPOCH, _NO_INSTANCE_ID = -1, b"\0"

_RETENTION = struct.Struct(">q")
_OFFSET, _OFFSET_WITH_EPOCH = struct.Struct(">iq"), struct.Struct(">iqi")
_CODE = struct.Struct(">ih")  # with its partition


class CommitAnswer(NamedTuple):
    topics: list[tuple[str, list[tuple[int, int]]]]  # with partition and error code
    throttle_time_ms: int = 0


@dataclass(frozen=True)
class _Commit:
    API_KEY: ClassVar[int] = 8

    group_id: str
    member_id: str
    epoch: int  # the generation, in a classic group
    topics: Sequence[tuple[str, Sequence[tuple[int, int, str]]]]  # with partition, offset and metadata


@dataclass(frozen=True)
class OffsetCommitRequest(_Commit):
    """In the versions that take a retention."""

    VERSIONS = range(2, 4)

    retention_ms: int

    def prepare(self, versions: Mapping[int, tuple[int, int]]) -> PackedRequest:
        parts = [string(self.group_id), INT32.pack(self.epoch), string(self.member_id)]
        parts += _RETENTION.pack(self.retention_ms), INT32.pack(len(self.topics))
        for name, entries in self.topics:
            parts += string(name), INT32.pack(len(entries))
            parts += [_OFFSET.pack(number, offset) + string(metadata) for number, offset, metadata in entries]
        return _Classic(self.API_KEY, common_version(self, versions), is_flexible=False, body=b"".join(parts))


@dataclass(frozen=True)
class ConsumerGroupCommitRequest(_Commit):
    """In the versions that take a member epoch."""

    VERSIONS = range(9, 11)

    topic_ids: Mapping[str, UUID]

    def prepare(self, versions: Mapping[int, tuple[int, int]]) -> PackedRequest:
        version, names = common_version(self, versions), {}
        parts = [flexible_string(self.group_id), INT32.pack(self.epoch), flexible_string(self.member_id)]
        parts += _NO_INSTANCE_ID, length(len(self.topics))
        for name, entries in self.topics:
            key = self.topic_ids[name].bytes if version >= _TOPIC_IDS else flexible_string(name)
            names[key] = name
            parts += key, length(len(entries))
            parts += [
                _OFFSET_WITH_EPOCH.pack(number, at, _NO_LEADER_EPOCH) + flexible_string(metadata) + NO_TAGS
                for number, at, metadata in entries
            ]
            parts.append(NO_TAGS)
        return _Flexible(version, b"".join([*parts, NO_TAGS]), names)


class _Classic(PackedRequest):
    def decode(self, data: memoryview) -> CommitAnswer:
        at = INT32.size if self.API_VERSION >= _THROTTLE_TIMES else 0
        answer = CommitAnswer([], INT32.unpack_from(data)[0] if at else 0)
        (topics,), at = INT32.unpack_from(data, at), at + INT32.size
        for _ in range(topics):
            name, at = read_string(data, at)
            (count,), start = INT32.unpack_from(data, at), at + INT32.size
            at = start + count * _CODE.size
            answer.topics.append((name, [_CODE.unpack_from(data, i) for i in range(start, at, _CODE.size)]))
        return answer


class _Flexible(PackedRequest):
    def __init__(self, version: int, body: bytes, names: Mapping[bytes, str]) -> None:
        super().__init__(_Commit.API_KEY, version, is_flexible=True, body=body)
        self._names = names  # by what stands for them on the wire

    def decode(self, data: memoryview) -> CommitAnswer:
        answer = CommitAnswer([], INT32.unpack_from(data)[0])
        topics, at = read_length(data, INT32.size)
        for _ in range(topics):
            end = at + ID_BYTES if self.API_VERSION >= _TOPIC_IDS else sum(read_length(data, at))
            name, codes = self._names[data[at:end].tobytes()], []
            count, at = read_length(data, end)
            for _ in range(count):
                codes.append(_CODE.unpack_from(data, at))
                at += _CODE.size
                at = skip_tagged_fields(data, at) if data[at] else at + 1
            answer.topics.append((name, codes))
            at = skip_tagged_fields(data, at)
        return answer
