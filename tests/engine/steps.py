"""Takes an engine through chunks step by step, and checks at each step what its runs promise."""

from dataclasses import dataclass, field

from kafka2bq.model import BlockedError

_MOST_STEPS = 100_000


@dataclass
class Outcome:
    """All that became of one chunk, however the work was divided into steps."""

    next_offset: int
    data: bytearray = field(default_factory=bytearray)
    records: list = field(default_factory=list)  # one for each row
    invalid: list = field(default_factory=list)
    tombstones: int = 0
    stop: list | tuple | None = None  # unknown schemas, or the reason and the message of an error

    @property
    def offsets(self):
        return [record.offset for record in self.records]


def outcomes(step_through, chunks):
    """The chunks are of different partitions. Each is read to its end, or until it stops."""
    found = {chunk.partition: Outcome(chunk.first_offset) for chunk in chunks}
    for _ in range(_MOST_STEPS):
        unread = [
            chunk
            for chunk in chunks
            if chunk.first_offset < min(chunk.until, chunk.next_offset) and not found[chunk.partition].stop
        ]
        if not unread:
            return list(found.values())
        _add(step_through(unread), found)
        assert [chunk.first_offset for chunk in chunks] == [each.next_offset for each in found.values()]
    raise AssertionError("the engine makes no progress")


def outcome(encoder, chunk):
    [only] = outcomes(encoder.encode, [chunk])
    return only


def _add(step, found):
    rows, next_row = step.rows, 0
    starts = [0, *rows.ends]
    assert step.invalid.keys() <= set(range(len(step.runs)))
    for index, run in enumerate(step.runs):
        own = found[run.partition]
        assert (run.first_offset, run.first_row) == (own.next_offset, next_row)
        assert run.first_offset < run.next_offset
        own.next_offset, next_row = run.next_offset, run.next_row
        records = [rows.record(row) for row in range(run.first_row, next_row)]
        assert all(run.first_offset <= record.offset < run.next_offset for record in records)
        own.data += rows.data[starts[run.first_row] : starts[next_row]]
        own.records += records
        own.tombstones += run.tombstones
        if index in step.invalid:
            assert step.invalid[index].offset == run.next_offset - 1
            own.invalid.append(step.invalid[index])
    assert (next_row, starts[-1]) == (len(rows), len(rows.data))
    for chunk, stop in step.stops.items():
        assert stop
        found[chunk.partition].stop = (stop.reason, str(stop)) if isinstance(stop, BlockedError) else stop
