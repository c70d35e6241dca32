"""Requests and their answers over one socket, one at a time.

aiokafka's connection reads through a stream, which copies a large answer three times and runs Python for
each 256 kB. Here the kernel writes it where it is decoded.
"""

import asyncio
import ssl
import struct
import sys
from io import BytesIO
from socket import SO_RCVLOWAT, SOL_SOCKET
from typing import Any, Self, cast

from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.admin import ApiVersionRequest

from kafka2bq.kafka.protocol.entities import skip_tagged_fields
from kafka2bq.kafka.protocol.typed import PackedRequest
from kafka2bq.units import KiB, MiB

_SIZE = struct.Struct(">i")
_REQUEST = struct.Struct(">hhih")  # API key, version, correlation id, length of the client id
_ANSWER = struct.Struct(">ii")  # size, correlation id
_FIRST_READ_BYTES, _KEPT_BYTES = 4 * KiB, 18 * MiB
_TLS_RECORD_BYTES = 17 * KiB  # at most. One that has arrived in part is still in the hands of TLS.


class KafkaSocket(asyncio.BufferedProtocol):
    def __init__(self, client_id: str) -> None:
        self._client_id = client_id.encode()
        self._transport: asyncio.Transport | None = None
        self._versions: dict[int, tuple[int, int]] = {}
        self._correlation_id = 0
        self._low_water_mark = 1
        self._answer: asyncio.Future[memoryview] | None = None
        self._frame, self._received = _room(_FIRST_READ_BYTES), 0
        self._kept = _room(0)  # Answers are read into it, so whatever is decoded must be a copy.

    @classmethod
    async def open(cls, host: str, port: int, client_id: str, tls: ssl.SSLContext | None = None) -> Self:
        """Raises KafkaError or OSError."""
        loop = asyncio.get_running_loop()
        _, socket = await loop.create_connection(lambda: cls(client_id), host, port, ssl=tls)
        try:
            answer = await socket.send(ApiVersionRequest())
        except BaseException:
            socket.close()
            raise
        socket._versions = {key: (lowest, highest) for key, lowest, highest in answer.api_versions}
        return socket

    def connected(self) -> bool:
        return self._transport is not None and not self._transport.is_closing()

    async def send(self, request: Any) -> Any:
        """Raises KafkaError. After any error, or a cancellation, it must be closed."""
        request = request.prepare(self._versions)
        if not (self._transport and self.connected()):
            raise KafkaConnectionError
        self._correlation_id = (self._correlation_id + 1) % 2**31
        is_packed = isinstance(request, PackedRequest)
        is_flexible = request.is_flexible if is_packed else request.SCHEMA.has_tagged_fields
        head = _REQUEST.pack(request.API_KEY, request.API_VERSION, self._correlation_id, len(self._client_id))
        message = b"".join([head, self._client_id, b"\0" * is_flexible, request.encode()])
        self._answer = asyncio.get_running_loop().create_future()
        self._transport.write(_SIZE.pack(len(message)) + message)
        try:
            frame = await self._answer
        finally:
            self._answer = None
        try:
            body = frame[skip_tagged_fields(frame, 0) :] if is_flexible else frame
            return request.decode(body) if is_packed else request.RESPONSE_TYPE.decode(BytesIO(body))
        except Exception as error:  # Each of three decoders has its own.
            raise KafkaConnectionError from error

    def close(self) -> None:
        self.connection_lost(None)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, cause: Exception | None) -> None:
        if transport := self._transport:
            self._transport, self._frame, self._received = None, _room(_FIRST_READ_BYTES), 0
            self._kept = _room(0)
            transport.close()
        if self._answer and not self._answer.done():
            error = KafkaConnectionError()
            error.__cause__ = cause
            self._answer.set_exception(error)

    def eof_received(self) -> None:
        self.close()

    def get_buffer(self, _size_hint: int) -> memoryview:
        return self._frame[self._received :]

    def buffer_updated(self, nbytes: int) -> None:
        self._received += nbytes
        if self._received < _ANSWER.size:
            return
        size, correlation_id = _ANSWER.unpack_from(self._frame)
        end, answer = _SIZE.size + size, self._answer
        if not answer or answer.done() or correlation_id != self._correlation_id or self._received > end:
            self.close()  # Whatever this is, it is no answer of Kafka's, and its size means nothing.
        elif self._received == end:
            answer.set_result(self._frame[_ANSWER.size : end].toreadonly())
            self._frame, self._received = _room(_FIRST_READ_BYTES), 0
        elif len(self._frame) < end:
            start, self._frame = self._frame, self._large_room(end)
            self._frame[: len(start)] = start
        self._sleep_until(max(1, end - self._received) if self._received else 1)

    def _large_room(self, size: int) -> memoryview:
        """The same each time. A new one would be zeroed, and would seldom fit a gap in the heap."""
        if size > _KEPT_BYTES:
            return _room(size)
        if len(self._kept) < size:
            self._kept = _room(min(size + size // 4, _KEPT_BYTES))
        return self._kept[:size]

    def _sleep_until(self, nbytes: int) -> None:
        """A broker writes twice for each partition, and each write would wake us.

        Only Linux is sure to grow the socket's buffer to fit, and to wake us sooner if that fills.
        """
        if self._transport and sys.platform == "linux":
            if self._transport.get_extra_info("ssl_object"):
                nbytes = max(1, nbytes - _TLS_RECORD_BYTES)
            if nbytes != self._low_water_mark:
                self._transport.get_extra_info("socket").setsockopt(SOL_SOCKET, SO_RCVLOWAT, nbytes)
                self._low_water_mark = nbytes


def _room(size: int) -> memoryview:
    return memoryview(bytearray(size))
