"""A model of the tables behind the Storage Write API. A call returns its error, if it has one."""

from collections import Counter
from dataclasses import dataclass, field

from kafka2bq.bigquery.storage.status import Code, Status
from tests.simulation.chance import Fault
from tests.simulation.topics import TABLES, Kind


@dataclass
class _Stream:
    rows: list = field(default_factory=list)
    flushed: int = 0
    last_shown: list = field(default_factory=list)
    is_finalized: bool = False


class BigQueryModel:
    def __init__(self, chance, outages, topics):
        self.visible = Counter()
        self.by_default_stream = set()  # the rows that were written at least once
        self.in_doubt = Counter()  # the rows of each last flush of a stream that is gone
        self._chance = chance
        self._outages = outages
        self._topics = topics
        self._columns = {table: ["text"] for table in TABLES.values()}
        self._streams = {}  # None for one that is gone
        self._checks_rows_first = chance.random() < 0.5  # Google does not say.

    def serve(self, method, name, *args):
        """`name` is that of a table, or of one of its streams."""
        if self._outages.holds(Fault.TABLE_DENIED, _table(name), 0.06):
            answer = Status(Code.PERMISSION_DENIED, "Access denied")
        elif self._outages.holds(Fault.TABLE_DOWN, _table(name), 0.04):
            answer = Status(Code.UNAVAILABLE, "Try again")
        else:
            answer = getattr(self, method)(name, *args)
        self._chance.note(method, name.partition("tables/")[2], *args, "->", answer or "ok")
        return answer

    def get_table(self, name):
        columns = self._columns[_table(name)]
        if self._chance.strikes(Fault.SCHEMA_CHANGE, 0.4):
            columns.append(f"added{len(columns)}")
        fields = [{"name": column, "type": "STRING"} for column in columns]
        return {"creationTime": "1000", "schema": {"fields": fields}}

    def create_stream(self, table):
        name = f"{table}/streams/s{len(self._streams)}"
        self._streams[name] = _Stream()
        return name

    def append(self, name, offset, rows):
        assert all(TABLES[row.partition.topic] == _table(name) for row in rows), f"{rows} went to {name}"
        if name.endswith("/_default"):
            return self._row_errors(rows) or self.by_default_stream.update(rows) or self.visible.update(rows)
        if error := _stream_error(stream := self._streams[name]):
            return error
        bad_rows, bad_offset = self._row_errors(rows), _offset_error(offset, len(stream.rows))
        error = (bad_rows or bad_offset) if self._checks_rows_first else (bad_offset or bad_rows)
        return error or stream.rows.extend(rows)

    def flush(self, name, offset):
        if self._streams[name] and self._chance.strikes(Fault.STREAM_GONE, 0.15):
            self.in_doubt.update(self._streams[name].last_shown)
            self._streams[name] = None
        if error := _stream_error(stream := self._streams[name]):
            return error
        if offset >= len(stream.rows):
            return Status(Code.OUT_OF_RANGE, "Offset is beyond the end of the stream")
        if offset < stream.flushed:
            return Status(Code.ALREADY_EXISTS, "Offset is flushed already")
        stream.last_shown, stream.flushed = stream.rows[stream.flushed : offset + 1], offset + 1
        self.visible.update(stream.last_shown)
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
        kind = self._topics.kind(row)
        return kind is Kind.REFUSED or (
            kind is Kind.DOUBTFUL and self._chance.strikes(Fault.PASSING_ROW_ERROR, 0.4)
        )


def _table(name):
    return name.split("/")[5]


def _stream_error(stream):
    if not stream:
        return Status(Code.NOT_FOUND, "Stream is not found")
    return Status(Code.INVALID_ARGUMENT, "Stream is finalized") if stream.is_finalized else None


def _offset_error(offset, end):
    if offset is None or offset == end:
        return None
    code = Code.ALREADY_EXISTS if offset < end else Code.OUT_OF_RANGE
    return Status(code, f"expected offset {end}, received {offset}")
