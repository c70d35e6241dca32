"""The Fetch request, versions 7 to 11.

aiokafka's classes take a dozen Python calls for each partition, in each direction. At the head of a topic
that costs more than the records do, so these pack and unpack a partition with one.
"""

import struct
from collections.abc import Iterable, Sequence
from io import BytesIO
from itertools import groupby
from typing import Any, NamedTuple

from aiokafka.protocol import fetch
from aiokafka.protocol.api import Request, RequestStruct
from aiokafka.protocol.types import Schema

from kafka2bq.model import Partition

READ_COMMITTED = 1

_CONSUMER = _UNKNOWN = _NO_SESSION_EPOCH = -1
_LEADER_EPOCHS, _RACKS = 9, 11  # the versions that brought them

_INT16, _INT32 = struct.Struct(">h"), struct.Struct(">i")
# replica, wait, least and most bytes, isolation, session and its epoch, topics
_REQUEST = struct.Struct(">iiiibiii")
_ASKED = struct.Struct(">iqqi")  # partition, offset, log start, most bytes
_ASKED_WITH_EPOCH = struct.Struct(">iiqqi")
_ANSWER = struct.Struct(">ih4xi")  # throttle time, error, (session), topics
# partition, error, (high watermark), last stable offset, (log start), aborted transactions
_SERVED = struct.Struct(">ih8xq8xi")
_ABORTED = struct.Struct(">qq")  # producer id, first offset
_REPLICA_AND_SIZE = struct.Struct(">ii")

Asked = tuple[Partition, int, int]  # with the offset and the most bytes
# topic, partition, error code, last stable offset, aborted transactions, a nearer replica or -1, batches
Served = tuple[str, int, int, int, Sequence[tuple[int, int]], int, bytes]


class FetchAnswer(NamedTuple):
    error_code: int
    partitions: list[Served]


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
        self, asked: Iterable[Asked], wait_ms: int, min_bytes: int, max_bytes: int, rack: str = ""
    ) -> None:
        self._asked = asked
        self._limits = wait_ms, min_bytes, max_bytes
        self._rack = rack

    def build(self, request_struct_class: Any) -> "_PackedFetch":
        version = request_struct_class.API_VERSION
        topics = [_topic(name, run, version) for name, run in groupby(self._asked, lambda each: each[0][0])]
        head = _REQUEST.pack(_CONSUMER, *self._limits, READ_COMMITTED, 0, _NO_SESSION_EPOCH, len(topics))
        forgotten, rack = _INT32.pack(0), _string(self._rack) if version >= _RACKS else b""
        return _PackedFetch(version, b"".join([head, *topics, forgotten, rack]))


class _PackedFetch(RequestStruct):  # type: ignore[misc]
    """What aiokafka's connection asks of a request. It is its own RESPONSE_TYPE, to know the version."""

    API_KEY, API_VERSION, SCHEMA = Fetch.API_KEY, _RACKS, Schema()

    def __init__(self, version: int, body: bytes) -> None:
        self.API_VERSION, self._body = version, body

    @property
    def RESPONSE_TYPE(self) -> "_PackedFetch":
        return self

    def encode(self) -> bytes:
        return self._body

    def decode(self, frame: BytesIO) -> FetchAnswer:
        data, at, has_replica = frame.getvalue(), frame.tell(), self.API_VERSION >= _RACKS
        _, error_code, topics = _ANSWER.unpack_from(data, at)
        at += _ANSWER.size
        served: list[Served] = []
        for _ in range(topics):
            start = at + _INT16.size
            at = start + _INT16.unpack_from(data, at)[0]
            topic, (count,) = data[start:at].decode(), _INT32.unpack_from(data, at)
            at += _INT32.size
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
                    replica, (size,), start = _UNKNOWN, _INT32.unpack_from(data, at), at + _INT32.size
                at = start + size if size > 0 else start
                served.append((topic, number, code, end, aborted, replica, data[start:at]))
        return FetchAnswer(error_code, served)


def _topic(name: str, asked: Iterable[Asked], version: int) -> bytes:
    if version >= _LEADER_EPOCHS:
        entries = [_ASKED_WITH_EPOCH.pack(each[1], _UNKNOWN, at, _UNKNOWN, most) for each, at, most in asked]
    else:
        entries = [_ASKED.pack(each[1], at, _UNKNOWN, most) for each, at, most in asked]
    return b"".join([_string(name), _INT32.pack(len(entries)), *entries])


def _string(text: str) -> bytes:
    return _INT16.pack(len(encoded := text.encode())) + encoded
