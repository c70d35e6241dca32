"""What to do about each failure of the Storage Write API."""

import re

from kafka2bq.bigquery.batch import RowBatch
from kafka2bq.bigquery.storage.status import Code, Detail, Status
from kafka2bq.bigquery.table import Table
from kafka2bq.bigquery.writer import AppendResult, RequestRejected
from kafka2bq.model import BlockedError, RecoverableError, TransientError

_ABOUT_THE_TABLE = (Code.INVALID_ARGUMENT, Code.NOT_FOUND, Code.PERMISSION_DENIED)
_ABOUT_THE_DESCRIPTOR = re.compile("schema|descriptor", re.IGNORECASE)
# The encoder leaves no REQUIRED column empty, so a server that says otherwise has an older schema.
_LAG = re.compile("missing required|required (field|column)|cannot be empty", re.IGNORECASE)
# Only from the start, since the error for a row may quote its value.
_LAG_IN_A_ROW = re.compile(r"missing required|field value of \S+ cannot be empty", re.IGNORECASE)


async def judge(status: Status, batch: RowBatch, table: Table) -> AppendResult:
    """For an append that failed. Raises as `Sender.send` does."""
    await look_again(status, batch, table)
    if status.row_errors:
        invalid = {index: why for index, why in status.row_errors.items() if not _LAG_IN_A_ROW.match(why)}
        lag = None if invalid else TransientError("table_lag", f"{table.id} is taking in a change. {status}")
        return AppendResult(invalid, resend=set(range(len(batch))) - invalid.keys(), error=lag)
    if status.code == Code.INVALID_ARGUMENT and not (
        status.detail or _LAG.search(str(status)) or _ABOUT_THE_DESCRIPTOR.search(str(status))
    ):
        raise RequestRejected(str(status))
    raise error_for(status, table)


async def look_again(status: Status, batch: RowBatch, table: Table) -> None:
    """Raises StaleRows if a change to the table explains the failure."""
    if status.code in _ABOUT_THE_TABLE:
        await table.refresh()
        await table.ready_for(batch.schema)


def error_for(status: Status, table: Table) -> RecoverableError:
    """For a failure that no row is to blame for."""
    match status.code:
        case Code.RESOURCE_EXHAUSTED:
            return TransientError("bigquery_quota", str(status))
        case Code.NOT_FOUND:
            return TransientError("table_lag", f"{table.id} takes no rows yet. {status}")
        # This is also the answer for a table that the API has not heard of yet.
        case Code.PERMISSION_DENIED if table.is_new and "may not exist" in str(status):
            return TransientError("table_lag", f"{table.id} is new, and takes no rows yet. {status}")
        case Code.PERMISSION_DENIED:
            return BlockedError(
                "bigquery_refused",
                f"{status} This service account needs roles/bigquery.dataEditor on the dataset, "
                "and the project needs billing and the BigQuery Storage API.",
            )
        case Code.INVALID_ARGUMENT if status.detail == Detail.SCHEMA_MISMATCH_EXTRA_FIELDS or _LAG.search(
            str(status)
        ):
            return TransientError("table_lag", f"{table.id} is taking in a change. {status}")
        case Code.INVALID_ARGUMENT | Code.UNIMPLEMENTED:
            return BlockedError("table", f"{table.id} cannot be written with storage_write. {status}")
        case Code.UNAVAILABLE | Code.DEADLINE_EXCEEDED:
            return TransientError("bigquery_unreachable", str(status))
    return TransientError("bigquery_error", str(status))
