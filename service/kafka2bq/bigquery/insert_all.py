"""Streaming inserts: tabledata.insertAll."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from kafka2bq.bigquery.batch import RowBatch
from kafka2bq.bigquery.body import Body
from kafka2bq.bigquery.rest import ApiError, Rest, table_path
from kafka2bq.bigquery.table import Table
from kafka2bq.bigquery.writer import AppendResult, RequestRejected
from kafka2bq.mapping import Column
from kafka2bq.model import RecoverableError, TransientError


class InsertAll:
    slots = 16

    def __init__(self, table: Table, rest: Rest) -> None:
        self._table = table
        self._rest = rest
        self._path = f"{table_path(table.id)}/insertAll"

    async def send(self, batch: RowBatch) -> AppendResult:
        *rows, last = batch.data  # Each row ends in a comma.
        body = Body([b'{"skipInvalidRows":true,"rows":[', *rows, last[:-1], b"]}"])
        try:
            answer = await self._rest.call("POST", self._path, body)
        except ApiError as error:
            await self._table.refresh()
            await self._table.ready_for(batch.schema)
            if error.status in (400, 413):
                raise RequestRejected(str(error)) from None
            raise TransientError("table_lag", f"{self._table.id} takes no rows yet. {error}") from None
        if not (failures := answer.get("insertErrors")):
            return AppendResult()

        # Rows are not to blame for a change to the table. The others are stored, so nothing may raise here.
        is_current = False
        with suppress(RecoverableError):
            await self._table.refresh()
            is_current = batch.schema is self._table.schema
        result = AppendResult()
        for failure in failures:
            self._judge(failure["index"], failure.get("errors", []), is_current, result)
        return result

    def close(self) -> None:
        """The connections belong to the HTTP session."""

    def _judge(
        self, index: int, errors: list[dict[str, Any]], is_current: bool, result: AppendResult
    ) -> None:
        reasons = [_describe(error) for error in errors if error.get("reason") == "invalid"]
        lagging = [_describe(error) for error in errors if self._may_be_lag(error.get("message", ""))]
        if reasons and is_current and not lagging:
            result.invalid[index] = "; ".join(reasons)
            return
        result.resend.add(index)
        if lagging and not result.error:
            result.error = TransientError(
                "table_lag", f"{self._table.id} is taking in a change: {lagging[0]}"
            )
        elif not result.error:
            kinds = ", ".join(str(error.get("reason")) for error in errors)
            result.error = TransientError("bigquery_error", f"{self._table.id} did not store a row: {kinds}.")

    def _may_be_lag(self, message: str) -> bool:
        """The servers that take rows learn of a new or relaxed column minutes after the table has it."""
        complaint, _, path = message.lower().partition(":")
        if "missing required field" in complaint:
            return path.strip(" .") not in _required(self._table.columns)
        return "no such field" in complaint


def _describe(error: dict[str, Any]) -> str:
    return ": ".join(filter(None, [error.get("location"), error.get("message")])) or "invalid"


def _required(columns: Sequence[Column], prefix: str = "") -> Iterator[str]:
    for column in columns:
        path = prefix + column.name.lower()
        if column.mode == "REQUIRED":
            yield path
        yield from _required(column.fields, f"{path}.")
