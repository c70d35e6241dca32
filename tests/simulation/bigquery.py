"""A model of one table behind the Storage Write API. A call returns its error, if it has one."""

from collections import Counter
from dataclasses import dataclass, field

from kafka2bq.bigquery.storage.status import Code, Status
from tests.simulation.chance import Fault, Outage
from tests.simulation.topic import Kind


@dataclass
class _Stream:
    rows: list = field(default_factory=list)
    flushed: int = 0
    is_finalized: bool = False


class BigQueryModel:
    def __init__(self, chance, topic):
        self.visible = Counter()
        self._chance = chance
        self._topic = topic
        self._streams = {}
        self._denial = Outage(chance, Fault.BIGQUERY_DENIED, 0.08)
        self._checks_rows_first = chance.random() < 0.5  # Google does not say.

    def serve(self, method, *args):
        denied = self._denial.holds() and Status(Code.PERMISSION_DENIED, "Access denied")
        answer = denied or getattr(self, method)(*args)
        self._chance.note(method, *args, "->", answer or "ok")
        return answer

    def create_stream(self, table):
        name = f"{table}/streams/s{len(self._streams)}"
        self._streams[name] = _Stream()
        return name

    def append(self, name, offset, rows):
        if name.endswith("/_default"):
            return self._row_errors(rows) or self.visible.update(rows)
        stream = self._streams[name]
        if stream.is_finalized:
            return Status(Code.INVALID_ARGUMENT, "Stream is finalized")
        bad_rows, bad_offset = self._row_errors(rows), _offset_error(offset, len(stream.rows))
        error = (bad_rows or bad_offset) if self._checks_rows_first else (bad_offset or bad_rows)
        return error or stream.rows.extend(rows)

    def flush(self, name, offset):
        stream = self._streams[name]
        if stream.is_finalized:
            return Status(Code.INVALID_ARGUMENT, "Stream is finalized")
        if offset >= len(stream.rows):
            return Status(Code.OUT_OF_RANGE, "Offset is beyond the end of the stream")
        if offset < stream.flushed:
            return Status(Code.ALREADY_EXISTS, "Offset is flushed already")
        self.visible.update(stream.rows[stream.flushed : offset + 1])
        stream.flushed = offset + 1
        return None

    def finalize(self, name):
        self._streams[name].is_finalized = True

    def _row_errors(self, rows):
        if not (bad := [index for index, row in enumerate(rows) if self._refuses(row)]):
            return None
        listed = self._chance.sample(bad, self._chance.randint(1, len(bad)))
        return Status(
            Code.INVALID_ARGUMENT, f"Rows {listed} are bad", row_errors=dict.fromkeys(listed, "bad value")
        )

    def _refuses(self, row):
        kind = self._topic.kind(row)
        return kind is Kind.REFUSED or (
            kind is Kind.DOUBTFUL and self._chance.strikes(Fault.PASSING_ROW_ERROR, 0.4)
        )


def _offset_error(offset, end):
    if offset is None or offset == end:
        return None
    code = Code.ALREADY_EXISTS if offset < end else Code.OUT_OF_RANGE
    return Status(code, f"expected offset {end}, received {offset}")
