"""Batching, concurrency, splitting and retries."""

import asyncio
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Protocol

from kafka2bq.bigquery.batch import Backlog, Batch, PendingWrite
from kafka2bq.bigquery.table import StaleRows, Table
from kafka2bq.config import FlowConfig
from kafka2bq.model import BlockedError, Rows, TransientError
from kafka2bq.runtime import Supervisor, retry_forever
from kafka2bq.telemetry import metrics
from kafka2bq.units import MiB

# Both APIs take 10 MB. insertAll applies a second limit after parsing, which is not published.
_MAX_REQUEST_BYTES = 5 * MiB
_MAX_REQUEST_ROWS = 10_000
_FULL_REQUEST_BYTES = 1 * MiB
_MAX_ROW_BYTES = 10 * MiB - 1024
_FULL_REQUESTS_PER_BUDGET = 16


class Writer(Protocol):
    """Serves one table for one assignment."""

    async def run(self) -> None:
        """Do the sending. Cancelling this abandons whatever is in flight."""

    def submit(self, rows: Rows) -> PendingWrite:
        """Take rows that were just encoded for the table's present version."""

    def hurry(self) -> None:
        """No more rows are coming, so stop waiting for them."""


@dataclass
class AppendResult:
    """BigQuery's answer to a request, by row. The rows that it does not list are stored."""

    invalid: dict[int, str] = field(default_factory=dict)
    resend: set[int] = field(default_factory=set)
    error: TransientError | None = None  # why to wait before resending


class RequestRejected(Exception):
    """BigQuery refuses the request for its size or for a row in it, and does not say which."""


class Sender(Protocol):
    slots: int  # requests in flight at once. With one, rows are stored in the order in which they came.

    async def send(self, batch: Batch) -> AppendResult:
        """One attempt. Raises TransientError, BlockedError, StaleRows or RequestRejected."""

    def close(self) -> None: ...


class BatchWriter:
    """A request leaves when it is full or has waited long enough, and grows while every slot is busy."""

    def __init__(self, table: Table, sender: Sender, flow: FlowConfig) -> None:
        self._table = table
        self._sender = sender
        self._max_wait = flow.max_batch_wait
        self._full_bytes = min(_FULL_REQUEST_BYTES, flow.max_in_flight_bytes // _FULL_REQUESTS_PER_BUDGET)
        self._backlog = Backlog()
        self._slots = asyncio.Semaphore(sender.slots)
        self._changed = asyncio.Event()

    def submit(self, rows: Rows) -> PendingWrite:
        write, was_empty = PendingWrite(rows, self._table.version, time.monotonic()), not self._backlog
        self._backlog.add(write)
        if was_empty or self._backlog.nbytes >= self._full_bytes:
            self._changed.set()
        return write

    def hurry(self) -> None:
        self._max_wait = 0
        self._changed.set()

    async def run(self) -> None:
        with closing(self._sender):
            async with Supervisor() as requests:
                while True:
                    await self._due()
                    await self._slots.acquire()
                    requests.spawn(self._deliver(self._backlog.take(_MAX_REQUEST_BYTES, _MAX_REQUEST_ROWS)))

    async def _due(self) -> None:
        while self._backlog.nbytes < self._full_bytes:
            wait = self._backlog.waiting_since + self._max_wait - time.monotonic() if self._backlog else None
            if wait is not None and wait <= 0:
                return
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._changed.wait()

    async def _deliver(self, batch: Batch) -> None:
        unsettled = [batch]

        async def attempt() -> None:
            while unsettled:
                unsettled[:1], error = await self._send(unsettled[0])
                if error:
                    raise error

        try:
            await retry_forever(attempt)
        except (BlockedError, StaleRows) as error:
            for part in unsettled:
                part.give_back(error.with_traceback(None))
        finally:
            self._slots.release()

    async def _send(self, batch: Batch) -> tuple[list[Batch], TransientError | None]:
        """Returns what is left to send, and any reason to wait first."""
        await self._table.ready_for(batch.version)
        try:
            if (size := sum(map(len, batch.data))) > _MAX_ROW_BYTES:
                raise RequestRejected(f"the row takes {size:,} bytes, and BigQuery accepts 10 MB")
            metrics.REQUEST_BYTES.observe(size)
            with metrics.REQUEST_SECONDS.time():
                result = await self._sender.send(batch)
        except RequestRejected as error:
            if len(batch) > 1:
                return batch.halves(), None
            result = AppendResult(invalid={0: str(error)})
        if not (result.invalid or result.resend):
            batch.land()
            return [], None
        batch.only(set(range(len(batch))) - result.resend - result.invalid.keys()).land()
        batch.refuse(result.invalid)
        return [batch.only(result.resend)] if result.resend else [], result.error
