"""The Fetch request, versions 7 to 11, and 13, which asks for topics by id (KIP-516).

aiokafka's classes take a dozen Python calls for each partition, in each direction. At the head of a topic
that costs more than the records do, so these pack and unpack a partition with one or two.
"""

import struct
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple
from uuid import UUID

from aiokafka.protocol import fetch
from aiokafka.protocol.api import Request

from kafka2bq.kafka.protocol.entities import skip_tagged_fields
from kafka2bq.kafka.protocol.lengths import (
    ID_BYTES,
    INT32,
    MORE,
    NO_TAGS,
    flexible_string,
    length,
    read_length,
    read_string,
    string,
)
from kafka2bq.kafka.protocol.typed import PackedRequest
from kafka2bq.model import Partition

READ_COMMITTED = 1

_CONSUMER = _UNKNOWN = _NO_SESSION_EPOCH = -1
_LEADER_EPOCHS, _RACKS, _TOPIC_IDS = 9, 11, 13  # the versions that brought them

_REQUEST = struct.Struct(">iiiibii")  # replica, wait, least and most bytes, isolation, session and its epoch
_ASKED = struct.Struct(">iqqi")  # partition, offset, log start, most bytes
_ASKED_WITH_EPOCH = struct.Struct(">iiqqi")
_ANSWER = struct.Struct(">ih4x")  # throttle time, error, (session)
# partition, error, (high watermark), last stable offset, (log start), aborted transactions
_SERVED = struct.Struct(">ih8xq8xi")
_ABORTED = struct.Struct(">qq")  # producer id, first offset
_REPLICA_AND_SIZE = struct.Struct(">ii")

# Versions from 12 are flexible.
_ASKED_BY_ID = struct.Struct(">iiqiqix")  # partition, epoch, offset, last epoch, log start, most bytes
_SERVED_BY_ID = struct.Struct(">ih8xq8xB")  # as above, with the first byte of the number of transactions
_REPLICA_AND_BYTE = struct.Struct(">iB")  # the first of the size

Asked = tuple[Partition, int, int]  # with the offset and the most bytes
# topic, partition, error code, last stable offset, aborted transactions, a nearer replica or -1, batches.
# The batches are a copy, so that a slow table keeps only its own share of an answer in memory.
Served = tuple[str, int, int, int, Sequence[tuple[int, int]], int, bytes]


class FetchAnswer(NamedTuple):
    error_code: int
    partitions: list[Served]
    throttle_time_ms: int = 0


class Fetch(
    Request[  # type: ignore[misc]
        fetch.FetchRequest_v7
        | fetch.FetchRequest_v8
        | fetch.FetchRequest_v9
        | fetch.FetchRequest_v10
        | fetch.FetchRequest_v11
    ]
):
    """The broker serves the partitions in this order, until the answer is full."""

    API_KEY = 1

    def __init__(
        self,
        asked: Iterable[Asked],
        wait_ms: int,
        min_bytes: int,
        max_bytes: int,
        rack: str = "",
        topic_ids: Mapping[str, UUID] = {},
    ) -> None:
        """Asked by id, a broker refuses to serve another topic that has taken the name."""
        self._runs = [(topic, list(run)) for topic, run in groupby(asked, lambda each: each[0][0])]
        limits = wait_ms, min_bytes, max_bytes
        self._head = _REQUEST.pack(_CONSUMER, *limits, READ_COMMITTED, 0, _NO_SESSION_EPOCH)
        self._rack = rack
        self._ids = {topic: topic_ids.get(topic) for topic, _ in self._runs}

    def prepare(self, versions: Mapping[int, tuple[int, int]]) -> Any:
        lowest, highest = versions.get(self.API_KEY, (0, -1))
        ids = {topic: each.bytes for topic, each in self._ids.items() if each}
        if not (lowest <= _TOPIC_IDS <= highest and len(ids) == len(self._ids)):
            return super().prepare(versions)
        topics = [_topic_by_id(ids[name], run) for name, run in self._runs]
        rack, forgotten = flexible_string(self._rack), length(0)
        parts = [self._head, length(len(topics)), *topics, forgotten, rack, NO_TAGS]
        return _FetchById(b"".join(parts), {each: topic for topic, each in ids.items()})

    def build(self, request_struct_class: Any) -> "_FetchByName":
        version = request_struct_class.API_VERSION
        topics = [_topic(name, run, version) for name, run in self._runs]
        forgotten, rack = INT32.pack(0), string(self._rack) if version >= _RACKS else b""
        body = b"".join([self._head, INT32.pack(len(topics)), *topics, forgotten, rack])
        return _FetchByName(self.API_KEY, version, is_flexible=False, body=body)


class _FetchByName(PackedRequest):
    def decode(self, data: memoryview) -> FetchAnswer:
        has_replica = self.API_VERSION >= _RACKS
        throttle_time_ms, error_code = _ANSWER.unpack_from(data)
        (topics,) = INT32.unpack_from(data, _ANSWER.size)
        at = _ANSWER.size + INT32.size
        served: list[Served] = []
        for _ in range(topics):
            topic, at = read_string(data, at)
            (count,), at = INT32.unpack_from(data, at), at + INT32.size
            for _ in range(count):
                number, code, end, transactions = _SERVED.unpack_from(data, at)
                at += _SERVED.size
                aborted: Sequence[tuple[int, int]] = ()
                if transactions > 0:
                    start, at = at, at + transactions * _ABORTED.size
                    aborted = list(_ABORTED.iter_unpack(data[start:at]))
                if has_replica:
                    replica, size = _REPLICA_AND_SIZE.unpack_from(data, at)
                    start = at + _REPLICA_AND_SIZE.size
                else:
                    replica, (size,), start = _UNKNOWN, INT32.unpack_from(data, at), at + INT32.size
                at = start + size if size > 0 else start
                served.append((topic, number, code, end, aborted, replica, data[start:at].tobytes()))
        return FetchAnswer(error_code, served, throttle_time_ms)


class _FetchById(PackedRequest):
    def __init__(self, body: bytes, names: Mapping[bytes, str]) -> None:
        super().__init__(Fetch.API_KEY, _TOPIC_IDS, is_flexible=True, body=body)
        self._names = names

    def decode(self, data: memoryview) -> FetchAnswer:
        throttle_time_ms, error_code = _ANSWER.unpack_from(data)
        topics, at = read_length(data, _ANSWER.size)
        served: list[Served] = []
        for _ in range(topics):
            topic = self._names[data[at : at + ID_BYTES].tobytes()]
            count, at = read_length(data, at + ID_BYTES)
            for _ in range(count):
                number, code, end, transactions = _SERVED_BY_ID.unpack_from(data, at)
                at += _SERVED_BY_ID.size
                aborted: Sequence[tuple[int, int]] = ()
                if transactions > 1:
                    aborted, at = _read_aborted(data, at - 1)
                replica, size = _REPLICA_AND_BYTE.unpack_from(data, at)
                start = at + _REPLICA_AND_BYTE.size
                if size < MORE:
                    at = start + size - 1 if size else start
                elif data[start] < MORE:  # Sizes up to 16 KiB are too many to spend a call on each.
                    start, at = start + 1, start + size - MORE + data[start] * MORE
                else:
                    size, start = read_length(data, start - 1)
                    at = start + size
                served.append((topic, number, code, end, aborted, replica, data[start:at].tobytes()))
                at = skip_tagged_fields(data, at) if data[at] else at + 1
            at = skip_tagged_fields(data, at) if data[at] else at + 1
        return FetchAnswer(error_code, served, throttle_time_ms)


def _read_aborted(data: memoryview, at: int) -> tuple[list[tuple[int, int]], int]:
    count, at = read_length(data, at)
    aborted = []
    for _ in range(count):
        aborted.append(_ABORTED.unpack_from(data, at))
        at = skip_tagged_fields(data, at + _ABORTED.size)
    return aborted, at


def _topic_by_id(topic_id: bytes, asked: Iterable[Asked]) -> bytes:
    pack = _ASKED_BY_ID.pack
    entries = [pack(each[1], _UNKNOWN, at, _UNKNOWN, _UNKNOWN, most) for each, at, most in asked]
    return b"".join([topic_id, length(len(entries)), *entries, NO_TAGS])


def _topic(name: str, asked: Iterable[Asked], version: int) -> bytes:
    if version >= _LEADER_EPOCHS:
        entries = [_ASKED_WITH_EPOCH.pack(each[1], _UNKNOWN, at, _UNKNOWN, most) for each, at, most in asked]
    else:
        entries = [_ASKED.pack(each[1], at, _UNKNOWN, most) for each, at, most in asked]
    return b"".join([string(name), INT32.pack(len(entries)), *entries])
