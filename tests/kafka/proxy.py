"""A broker's double on loopback, which notes each request and can tamper with the answers."""

import asyncio
import struct
from collections import defaultdict
from contextlib import suppress
from io import BytesIO

from aiokafka.protocol import admin, commit, coordination, fetch, group, metadata, produce
from aiokafka.protocol.api import RequestHeader_v1

COMMIT = commit.OffsetCommitRequest
FETCH = fetch.FetchRequest
FIND_COORDINATOR = coordination.FindCoordinatorRequest
HEARTBEAT = group.HeartbeatRequest
METADATA = metadata.MetadataRequest
PRODUCE = produce.ProduceRequest
READ_OFFSETS = commit.OffsetFetchRequest
VERSIONS = admin.ApiVersionRequest

_APIS = {
    api.API_KEY: api
    for api in (COMMIT, FETCH, FIND_COORDINATOR, HEARTBEAT, METADATA, PRODUCE, READ_OFFSETS, VERSIONS)
}
_HOST = "127.0.0.1"


def hang_up(_answer):
    """The broker has acted on the request, and the client never hears of it."""
    raise ConnectionResetError


def refuse(code):
    def tamper(answer):
        answer.error_code = code

    return tamper


def refuse_partitions(code, only=None):
    def tamper(answer):
        for _topic, entries in answer.topics:
            entries[:] = [(n, code if only in (None, n) else was, *rest) for n, was, *rest in entries]

    return tamper


class Proxy:
    def __init__(self, broker):
        self.requests = defaultdict(list)
        self.advertised = self  # the proxy that answers name as leader and coordinator
        self.swallowed = set()  # requests of these kinds go no further, and get no answer
        self._broker_port = int(broker.rpartition(":")[2])
        self._once = defaultdict(list)
        self._always = {}
        self._connections = set()

    @property
    def address(self):
        return f"{_HOST}:{self.port}"

    def once(self, api, *tampers):
        """One for each of the next answers."""
        self._once[api] += tampers

    def always(self, api, tamper):
        self._always[api] = tamper

    def heal(self):
        self._always.clear()
        self.swallowed.clear()

    async def start(self):
        self._server = await asyncio.start_server(self._accept, _HOST)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def drop_connections(self):
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    async def stop(self):
        self._server.close()
        await self.drop_connections()

    def _accept(self, reader, writer):
        connection = asyncio.create_task(self._relay(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)
        connection.add_done_callback(lambda _: writer.close())

    async def _relay(self, from_client, to_client):
        from_broker, to_broker = await asyncio.open_connection(_HOST, self._broker_port)
        try:
            with suppress(ConnectionError, EOFError):
                while True:
                    frame = await _receive(from_client)
                    api, request = self._note(frame)
                    if api not in self.swallowed:
                        _send(to_broker, frame)
                        answer = await _receive(from_broker)
                        _send(to_client, self._tamper(api, request, answer) if api else answer)
        finally:
            to_broker.close()

    def _note(self, frame):
        body = BytesIO(frame)
        key, version, *_ = RequestHeader_v1.SCHEMA.decode(body)
        if not (api := _APIS.get(key)):
            return None, None
        [layout] = [each for each in api._CLASSES if version == each.API_VERSION]
        self.requests[api].append(request := layout.decode(body))
        return api, request

    def _tamper(self, api, request, frame):
        correlation_id, answer = frame[:4], request.RESPONSE_TYPE.decode(frame[4:])
        if api is METADATA:
            answer.brokers = [(node, _HOST, self.advertised.port, None) for node, *_ in answer.brokers]
        if api is FIND_COORDINATOR:
            answer.port = self.advertised.port
        if tamper := self._once[api].pop(0) if self._once[api] else self._always.get(api):
            tamper(answer)
        return correlation_id + answer.encode()


async def _receive(reader):
    return await reader.readexactly(int.from_bytes(await reader.readexactly(4)))


def _send(writer, frame):
    writer.write(struct.pack(">i", len(frame)) + frame)
