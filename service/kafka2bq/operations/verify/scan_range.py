"""Which of a table's partitions a scan takes in, and which records may have their rows beyond those."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from kafka2bq.mapping.columns import quote

_EPOCH = datetime.fromtimestamp(0, UTC)
_CLOCK_SKEW = timedelta(days=1)  # how far a producer's clock may be ahead of BigQuery's
_UNITS = ("YEAR", "MONTH", "DAY", "HOUR")


class ScanRange:
    """By default, the whole table. Times in milliseconds are Kafka's."""

    def __init__(self, table: Mapping[str, Any]) -> None:
        by_time = table.get("timePartitioning") or {}
        self.by_ingestion = bool(by_time) and not by_time.get("field")
        self._by_time = by_time
        self._by_range = table.get("rangePartitioning") or {}
        self._created_ms = int(table.get("creationTime", 0))
        self._from = _EPOCH

    def skip_before(self, milliseconds: int) -> None:
        """Leave out what was ingested before a record with this stamp can have been produced.

        There is no bound at the other end, since lag or a replay can bring a row in at any later time.
        """
        self._from = max(_EPOCH, self._partition_of(_moment(milliseconds) - _CLOCK_SKEW))

    @property
    def filter(self) -> str:
        """A column's values are the producer's choice, so its filter only meets require_partition_filter."""
        if self.by_ingestion:  # It is NULL while a row is in the streaming buffer.
            column, lowest = "_PARTITIONTIME", f"TIMESTAMP '{self._from:%Y-%m-%d %H:%M:%S}+00'"
        elif self._by_time:
            column, lowest = f"source.{quote(self._by_time['field'])}", "'0001-01-01'"
        elif self._by_range:
            column, lowest = f"source.{quote(self._by_range['field'])}", str(-(2**63))
        else:
            return "TRUE"
        return f"{column} >= {lowest} OR {column} IS NULL"

    def excuse(self, milliseconds: int) -> str | None:
        """Why a record with this stamp may have been written although the scan found no row."""
        if not self._by_time:
            return None
        earliest = _moment(max(milliseconds, self._created_ms) if self.by_ingestion else milliseconds)
        lifetime = int(self._by_time.get("expirationMs") or 0) / 1000
        if lifetime and self._partition_of(earliest).timestamp() + lifetime <= time.time():
            return "Rows may have expired with the table's partitions. Give a later --from."
        if earliest < self._from:
            return (
                "Records are stamped over a day before the start of the range, so their rows may be in "
                "partitions that were not scanned. Give an earlier --from."
            )
        return None

    def _partition_of(self, moment: datetime) -> datetime:
        kept = _UNITS.index(self._by_time.get("type", "DAY")) + 1
        year, month, day, hour = (*moment.timetuple()[:kept], *(1, 1, 1, 0)[kept:])
        return datetime(year, month, day, hour, tzinfo=UTC)


def _moment(milliseconds: int) -> datetime:
    """A producer can stamp anything, but no record that we read was made in the future."""
    return _EPOCH + timedelta(seconds=min(max(milliseconds / 1000, 0), time.time()))
