"""The rows of a partition that BigQuery has stored and does not show yet."""

import re
from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from kafka2bq.bigquery.batch import RowBatch
from kafka2bq.model import RecoverableError, TableId

STREAM_NAME = re.compile(r"projects/([^/]+)/datasets/([^/]+)/tables/([^/]+)/streams/[^/]+")


class StreamGone(Exception):
    """The stream has expired, or its table was dropped. Whether it was flushed before that is unknown."""


class FlushIntent(NamedTuple):
    """Flushing the stream to this offset shows every row from before `next_offset`, and no other."""

    stream: str
    flush_to: int
    next_offset: int
    time: int  # in seconds since 1970

    @property
    def table(self) -> TableId:
        match = STREAM_NAME.fullmatch(self.stream)
        assert match
        return TableId(*match.groups())


class _Run(NamedTuple):
    stream: str
    start: int  # in the stream
    offsets: Sequence[int]  # in Kafka, one for each row


class UnflushedRows:
    """Rows are added in Kafka's order."""

    def __init__(self) -> None:
        self.error: RecoverableError | None = None  # with the flush that is under way
        self.spoiled: str | None = None  # the last stream to hold rows that were discarded
        self._runs: deque[_Run] = deque()

    @property
    def first_offset(self) -> int | None:
        return self._runs[0].offsets[0] if self._runs else None

    def check(self) -> None:
        """Rows that cannot be flushed must not pile up, so appends share the flush's error."""
        if self.error:
            raise type(self.error)(self.error.reason, str(self.error))

    def add(self, stream: str, start: int, batch: RowBatch) -> None:
        for write, first, stop in batch.pieces:
            offsets = write.rows.offsets
            span = range(offsets[first], offsets[stop - 1] + 1)
            self._runs.append(_Run(stream, start, span if len(span) == stop - first else offsets[first:stop]))
            start += stop - first

    def intent(self, acknowledged: int, time: float) -> FlushIntent | None:
        """As far toward this Kafka offset as one flush can go. None if no row comes before it."""
        intent = None
        for stream, start, offsets in self._runs:
            if not (rows := bisect_left(offsets, acknowledged)):
                break
            if intent and intent.stream != stream:
                return intent._replace(next_offset=offsets[0])
            intent = FlushIntent(stream, start + rows - 1, acknowledged, int(time))
        return intent

    def flushed(self, intent: FlushIntent) -> int:
        """Returns the number of rows that now show."""
        shown = 0
        while self._runs and (rows := bisect_left(self._runs[0].offsets, intent.next_offset)):
            stream, start, offsets = self._runs.popleft()
            if rows < len(offsets):
                self._runs.appendleft(_Run(stream, start + rows, offsets[rows:]))
            shown += rows
        return shown

    def discard_from(self, offset: int) -> bool:
        """The records from this Kafka offset on will be read again. Returns whether any had a row here."""
        if not self._runs or self._runs[-1].offsets[-1] < offset:
            return False
        self.spoiled = self._runs[-1].stream
        while self._runs and self._runs[-1].offsets[-1] >= offset:
            run = self._runs.pop()
            if kept := run.offsets[: bisect_left(run.offsets, offset)]:
                self._runs.append(run._replace(offsets=kept))
        return True
