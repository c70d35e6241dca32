"""The API's calls, over a pool of channels."""

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import grpc
from google.cloud.bigquery_storage_v1 import types

from kafka2bq.bigquery.endpoint import Endpoint
from kafka2bq.bigquery.errors import Call
from kafka2bq.bigquery.storage.channels import Channels
from kafka2bq.bigquery.storage.connection import Connection
from kafka2bq.bigquery.storage.status import Code, Status
from kafka2bq.bigquery.table import Table
from kafka2bq.limits import STREAMS_PER_SECOND
from kafka2bq.model import TableId, TransientError
from kafka2bq.runtime import now

_SERVICE = "/google.cloud.bigquery.storage.v1.BigQueryWrite"
_CREATE_SECONDS = 180  # A stream that we give up on still counts against the quota.
_FLUSH_SECONDS = _LOOK_UP_SECONDS = 10


def table_name(table: TableId) -> str:
    return f"projects/{table.project}/datasets/{table.dataset}/tables/{table.name}"


class WriteApi:
    """Each call is one attempt, and raises Status, TransientError or BlockedError."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.channels = Channels(endpoint)
        self._endpoint = endpoint
        self._next_creation = -math.inf
        self._refused_token: str | None = None

    async def create_stream(self, table: TableId) -> str:
        """A BUFFERED stream: its rows are invisible until they are flushed."""
        turn = max(self._next_creation, now())
        self._next_creation = turn + 1 / STREAMS_PER_SECOND
        await asyncio.sleep(turn - now())
        request = types.CreateWriteStreamRequest.pb()(
            parent=table_name(table), write_stream={"type_": "BUFFERED"}
        )
        answer = await self._ask(
            "CreateWriteStream", request, f"parent={quote(request.parent)}", _CREATE_SECONDS
        )
        return str(types.WriteStream.pb().FromString(answer).name)

    async def look_up_default_stream(self, table: TableId) -> None:
        request = types.GetWriteStreamRequest.pb()(name=f"{table_name(table)}/streams/_default")
        await self._ask("GetWriteStream", request, f"name={quote(request.name)}", _LOOK_UP_SECONDS)

    async def flush(self, stream: str, offset: int) -> None:
        """Rows that an earlier attempt or a former owner has flushed already are no error."""
        try:
            await self._flush_rows(stream, offset)
        except Status as status:
            if status.code != Code.ALREADY_EXISTS:
                raise

    def connect(self, table: Table, stream: str) -> Connection:
        return Connection(self, table, stream)

    async def start_appending(self, stream: str) -> tuple[Any, grpc.aio.Channel, str | None]:
        """An AppendRows call that takes requests as bytes, its channel, and the token that it carries."""
        token, channel = await self._endpoint.token(), self.channels.take()
        method: Any = channel.stream_stream(
            f"{_SERVICE}/AppendRows", response_deserializer=types.AppendRowsResponse.pb().FromString
        )
        call = method(metadata=self._metadata(f"write_stream={quote(stream)}", token))
        return self.channels.count(call, channel), channel, token

    @contextmanager
    def translating(self, token: str | None) -> Iterator[None]:
        """Turn the ways in which a gRPC call can end into our own errors."""
        try:
            yield
        except grpc.aio.AioRpcError as error:
            raise self.sort(Status.of_call(error), token) from None
        except asyncio.CancelledError:
            # grpc.aio reports a call that was cancelled as if this task had been.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise TransientError("bigquery_unreachable", "A call to BigQuery was cancelled.") from None

    def answered(self) -> None:
        """BigQuery has taken a token."""
        self._refused_token = None

    def sort(self, status: Status, token: str | None) -> Exception:
        """A refused token is renewed once before an operator is asked."""
        if status.code != Code.UNAUTHENTICATED:
            return status
        if token:
            self._endpoint.refused(token)
            self._refused_token = self._refused_token or token
            if token == self._refused_token:
                return TransientError("credentials", str(status))
        return status.blocking(Call.APPEND)

    async def close(self) -> None:
        await self.channels.close()

    async def _flush_rows(self, stream: str, offset: int) -> None:
        request = types.FlushRowsRequest.pb()(write_stream=stream, offset={"value": offset})
        await self._ask("FlushRows", request, f"write_stream={quote(stream)}", _FLUSH_SECONDS)

    async def _ask(self, name: str, request: Any, routing: str, seconds: float) -> bytes:
        """The request is a plain protobuf message, since Google's wrappers are slow to fill."""
        token, channel = await self._endpoint.token(), self.channels.take()
        method: Any = channel.unary_unary(f"{_SERVICE}/{name}", type(request).SerializeToString)
        try:
            with self.translating(token):
                call = method(request, metadata=self._metadata(routing, token), timeout=seconds)
                answer = await self.channels.count(call, channel)
        except Status as status:
            if status.code == Code.DEADLINE_EXCEEDED:
                self.channels.retire(channel)
            raise
        self.answered()
        return bytes(answer)

    def _metadata(self, routing: str, token: str | None) -> list[tuple[str, str]]:
        return [("x-goog-request-params", routing), *self._endpoint.headers(token).items()]
