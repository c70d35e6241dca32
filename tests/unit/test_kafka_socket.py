"""Answers as a socket may hand them over: in any pieces, cut short, or not Kafka's at all."""

import asyncio
import ssl
import struct
from unittest.mock import Mock

import pytest
from aiokafka.errors import KafkaConnectionError

from kafka2bq.kafka.protocol.socket import KafkaSocket
from kafka2bq.kafka.protocol.typed import PackedRequest
from kafka2bq_loadtest.stack.certificates import self_signed
from tests.unit.support import settle


class Echo(PackedRequest):
    def prepare(self, _versions):
        return self

    def decode(self, data):
        return bytes(data)


def framed(correlation_id, body):
    return struct.pack(">ii", len(body) + 4, correlation_id) + body


@pytest.fixture
def socket():
    socket = KafkaSocket("me")
    socket.connection_made(Mock(is_closing=lambda: False))
    return socket


async def ask(socket, received, piece=2**20, is_flexible=False):
    asking = asyncio.create_task(socket.send(Echo(3, 9, is_flexible, b"body")))
    await settle()
    while received and socket.connected():
        size = min(piece, len(buffer := socket.get_buffer(-1)), len(received))
        buffer[:size], received = received[:size], received[size:]
        socket.buffer_updated(size)
    return asking


@pytest.mark.parametrize("piece", [1, 7, 2**20])
async def test_answers_of_any_size_come_whole(socket, piece):
    for number, size in enumerate([0, 1, 4087, 4088, 4089, 20_000, 5], 1):
        body = (b"0123456789" * 2000)[:size]
        assert await (await ask(socket, framed(number, body), piece)) == body


async def test_a_large_answer_holds_nothing_of_the_one_before(socket):
    for number, size in enumerate([50_000, 5000, 60_000, 70_000, 19 * 2**20, 5000], 1):
        body = bytes([number]) * size
        assert await (await ask(socket, framed(number, body), piece=2**23)) == body


@pytest.mark.parametrize("is_secure", [False, True], ids=["plain", "tls"])
async def test_the_last_bytes_of_an_answer_wake_it_however_few_they_are(tmp_path, is_secure):
    """The kernel is told how many to wait for, and TLS takes some before we see them."""
    server_tls = client_tls = None
    if is_secure:
        identity = self_signed(tmp_path, "broker")
        server_tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        server_tls.load_cert_chain(identity.cert_file, identity.key_file)
        client_tls = ssl.create_default_context(cafile=identity.cert_file)
    answers = [(40_000, 1), (9, 1), (40_000, 30_000), (40_000, 17_500), (12_000_000, 6_000_000), (0, 1)]

    async def broker(reader, writer):
        for number, (size, held_back) in enumerate(answers, 1):
            await reader.readexactly(int.from_bytes(await reader.readexactly(4)))
            frame = framed(number, bytes(size))
            for piece in frame[:-held_back], frame[-held_back:-1], frame[-1:]:
                writer.write(piece)
                await asyncio.sleep(0.01)
        writer.close()

    async with await asyncio.start_server(broker, "127.0.0.1", ssl=server_tls) as server, asyncio.timeout(30):
        _, socket = await asyncio.get_running_loop().create_connection(
            lambda: KafkaSocket("me"), *server.sockets[0].getsockname(), ssl=client_tls
        )
        for size, _ in answers:
            assert len(await socket.send(Echo(3, 9, False, b"body"))) == size
        socket.close()


async def test_flexible_versions_have_tagged_fields_in_both_headers(socket):
    assert await (await ask(socket, framed(1, b"\1\7\2..answer"), is_flexible=True)) == b"answer"
    socket._transport.write.assert_called_once_with(b"\0\0\0\x11\0\3\0\x09\0\0\0\1\0\2me\0body")


@pytest.mark.parametrize(
    "received",
    [b"HTTP/1.1 400 Bad Request", framed(2, b""), framed(1, b"") + b"more", b"\xff" * 4 + b"\0\0\0\1"],
)
async def test_what_is_no_answer_closes_it(socket, received):
    with pytest.raises(KafkaConnectionError):
        await (await ask(socket, received))
    assert not socket.connected()


async def test_an_answer_that_is_cut_short_fails_with_the_cause(socket):
    asking = await ask(socket, framed(1, b"answer")[:-1])
    socket.connection_lost(cause := ConnectionResetError())

    with pytest.raises(KafkaConnectionError) as raised:
        await asking
    assert raised.value.__cause__ is cause
