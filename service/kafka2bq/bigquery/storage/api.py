"""The API's calls, over a pool of channels."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, urlsplit

import grpc
from google.cloud.bigquery_storage_v1 import types

from kafka2bq.bigquery.storage.connection import Connection
from kafka2bq.bigquery.storage.status import Code, Status
from kafka2bq.bigquery.table import Table
from kafka2bq.credentials import GoogleCredentials
from kafka2bq.model import BlockedError, TableId, TransientError

_SERVICE = "/google.cloud.bigquery.storage.v1.BigQueryWrite"
_CALLS_PER_CHANNEL = 64  # Google takes 100, and leaves the next one hanging.
_CREATE_SECONDS = 60
_FLUSH_SECONDS = 10
_OPTIONS = [
    ("grpc.use_local_subchannel_pool", 1),  # or all the channels would share one socket
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.max_reconnect_backoff_ms", 5_000),
    ("grpc.enable_retries", 0),  # It would keep a copy of each request, outside the budget.
    ("grpc.primary_user_agent", "kafka2bq"),
]


def table_name(table: TableId) -> str:
    return f"projects/{table.project}/datasets/{table.dataset}/tables/{table.name}"


class WriteApi:
    """Each call is one attempt, and raises Status, TransientError or BlockedError."""

    def __init__(self, endpoint: str, credentials: GoogleCredentials | None) -> None:
        self._endpoint = urlsplit(endpoint)
        self._credentials = credentials
        self._calls: dict[grpc.aio.Channel, int] = {}
        self._refused_token: str | None = None

    async def create_stream(self, table: TableId) -> str:
        """A BUFFERED stream: its rows are invisible until they are flushed."""
        stream = types.WriteStream(type_=types.WriteStream.Type.BUFFERED)
        request = types.CreateWriteStreamRequest(parent=table_name(table), write_stream=stream)
        answer = await self._ask(
            "CreateWriteStream", request, f"parent={quote(request.parent)}", _CREATE_SECONDS
        )
        return str(types.WriteStream.deserialize(answer).name)

    async def flush(self, stream: str, offset: int) -> None:
        """Rows that an earlier attempt or a former owner has flushed already are no error."""
        try:
            await self._flush_rows(stream, offset)
        except Status as status:
            if status.code != Code.ALREADY_EXISTS:
                raise

    def connect(self, table: Table, stream: str) -> Connection:
        return Connection(self, table, stream)

    async def start_appending(self, stream: str) -> tuple[Any, str | None]:
        """An AppendRows call that takes requests as bytes, and the token that it carries."""
        token, channel = await self._token(), self._channel()
        method: Any = channel.stream_stream(
            f"{_SERVICE}/AppendRows", response_deserializer=types.AppendRowsResponse.pb().FromString
        )
        return self._counted(
            method(metadata=_metadata(f"write_stream={quote(stream)}", token)), channel
        ), token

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
        if self._credentials and token:
            self._credentials.refused(token)
            self._refused_token = self._refused_token or token
            if token == self._refused_token:
                return TransientError("credentials", str(status))
        return BlockedError(
            "credentials", f"{status} Check the service account's key or Workload Identity binding."
        )

    async def close(self) -> None:
        for channel in list(self._calls):
            await channel.close()

    async def _flush_rows(self, stream: str, offset: int) -> None:
        request = types.FlushRowsRequest(write_stream=stream, offset=offset)
        await self._ask("FlushRows", request, f"write_stream={quote(stream)}", _FLUSH_SECONDS)

    async def _ask(self, name: str, request: Any, routing: str, seconds: float) -> bytes:
        token, channel = await self._token(), self._channel()
        method: Any = channel.unary_unary(f"{_SERVICE}/{name}", type(request).serialize)
        with self.translating(token):
            call = method(request, metadata=_metadata(routing, token), timeout=seconds)
            answer = await self._counted(call, channel)
        self.answered()
        return bytes(answer)

    async def _token(self) -> str | None:
        return await self._credentials.token() if self._credentials else None

    def _counted(self, call: Any, channel: grpc.aio.Channel) -> Any:
        self._calls[channel] += 1
        call.add_done_callback(lambda _: self._calls.update({channel: self._calls[channel] - 1}))
        return call

    def _channel(self) -> grpc.aio.Channel:
        for channel, calls in self._calls.items():
            if calls < _CALLS_PER_CHANNEL:
                return channel
        url = self._endpoint
        if url.scheme == "https":
            channel = grpc.aio.secure_channel(url.netloc, grpc.ssl_channel_credentials(), _OPTIONS)
        else:
            channel = grpc.aio.insecure_channel(url.netloc if url.port else f"{url.netloc}:80", _OPTIONS)
        self._calls[channel] = 0
        return channel


def _metadata(routing: str, token: str | None) -> list[tuple[str, str]]:
    return [("x-goog-request-params", routing), *([("authorization", f"Bearer {token}")] if token else [])]
