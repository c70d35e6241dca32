"""One step through the chunks of many partitions: its runs, and where it ends."""

from functools import partial

import pytest

from kafka2bq.engine import Encoder, Run
from kafka2bq.formats import SchemaIds
from kafka2bq.formats.wire import varint
from kafka2bq.mapping import Column, Layout, TableSchema
from kafka2bq.model import Chunk, Partition, Record
from tests.engine.batches import APPEND_TIME, CODECS, batch, fetched, flipped, numbered
from tests.engine.steps import outcome, outcomes
from tests.engine.support import PARTITION, TIMESTAMP, chunk_of, envelopes, plan_for, record

PARTITIONS = [Partition("orders", number) for number in range(100)]
VALID, INVALID, TOMBSTONE = b"\2", b"", None


@pytest.fixture
def encoder(engine):
    return engine.encoder(plan_for(record(a="int"), layout=Layout()))


def timed(*values):
    """The record at offset n has the time 100 + n."""
    return [Record(offset, 100 + offset, None, value) for offset, value in enumerate(values)]


def one_for_each(partitions, size):
    """Chunks that take the codecs in turn, and each start at the number of their partition."""
    return [
        fetched(
            batch(numbered(range(each.number, each.number + size)), [*CODECS][each.number % len(CODECS)]),
            first_offset=each.number,
            partition=each,
        )
        for each in partitions
    ]


def test_one_call_takes_many_partitions_and_each_row_names_its_own(encoder):
    encoded = encoder.encode(chunks := one_for_each(PARTITIONS, size=2))

    assert encoded.chunks_read == len(chunks)
    assert encoded.runs == [
        Run(each, n, n + 2, 2 * n, 2 * n + 2, 0, TIMESTAMP + n) for n, each in enumerate(PARTITIONS)
    ]
    assert [
        (each["insertId"], each["json"]["_kafka"]["partition"], each["json"]["a"])
        for each in envelopes(encoded)
    ] == [(f"orders-{n}-{offset}", n, offset) for n in range(len(chunks)) for offset in (n, n + 1)]


def test_invalid_record_ends_its_run_and_tombstones_are_counted_in_theirs(encoder):
    records = timed(TOMBSTONE, VALID, TOMBSTONE, INVALID, INVALID, VALID, TOMBSTONE, VALID)

    encoded = encoder.encode([chunk_of(*records)])

    assert encoded.runs == [
        Run(PARTITION, 0, 4, first_row=0, next_row=1, tombstones=2, timestamp=100),
        Run(PARTITION, 4, 5, first_row=1, next_row=1, tombstones=0, timestamp=104),
        Run(PARTITION, 5, 8, first_row=1, next_row=3, tombstones=1, timestamp=105),
    ]
    assert {index: each.record for index, each in encoded.invalid.items()} == {0: records[3], 1: records[4]}


def test_runs_cover_the_offsets_that_hold_no_record(encoder):
    records = [Record(5, 105, None, VALID), Record(8, 108, None, INVALID)]

    encoded = encoder.encode([fetched(batch(records, last_offset=11), first_offset=2)])

    assert encoded.runs == [Run(PARTITION, 2, 9, 0, 1, 0, 105), Run(PARTITION, 9, 12, 1, 1, 0, -1)]


def test_run_has_the_time_of_its_first_record_within_the_range(encoder):
    [run] = encoder.encode([fetched(batch(timed(VALID, VALID, VALID)), first_offset=1)]).runs

    assert run.timestamp == 101


def test_run_and_records_have_the_time_that_the_broker_gave(encoder):
    encoded = encoder.encode([fetched(batch(timed(VALID, INVALID), attributes=APPEND_TIME, latest_time=7))])

    assert encoded.runs[0].timestamp == encoded.rows.record(0).timestamp == 7
    assert encoded.invalid[0].record.timestamp == 7


def test_chunk_that_stops_holds_up_no_other(encoder):
    before, damaged, after = chunks = one_for_each(PARTITIONS[:3], size=2)
    damaged.data = flipped(damaged.data, 30)

    encoded = encoder.encode(chunks)

    assert list(encoded.stops) == [damaged]
    assert [run[:5] for run in encoded.runs] == [
        (before.partition, 0, 2, 0, 2),
        (after.partition, 2, 4, 2, 4),
    ]
    assert (damaged.first_offset, encoded.chunks_read) == (1, 3)


@pytest.mark.parametrize("room", [1, 500, 3000])
def test_step_fills_its_room_and_exceeds_it_by_one_row_at_most(encoder, room):
    rows = encoder.encode([chunk_of(*[VALID] * 100)], room).rows
    with_one_fewer = encoder.encode([chunk_of(*[VALID] * (len(rows) - 1), TOMBSTONE)]).rows

    assert with_one_fewer.nbytes < room <= rows.nbytes


def test_record_counts_against_the_room_as_its_row_does(encoder):
    chunk = chunk_of(*(Record(offset, 0, bytes(10_000), VALID) for offset in range(5)))

    assert len(encoder.encode([chunk], room=15_000).rows) == 2


def test_chunks_beyond_the_room_are_left_unread(encoder):
    chunks = one_for_each(PARTITIONS[:3], size=2)
    room = encoder.encode(one_for_each(PARTITIONS[:1], size=2)).rows.nbytes + 1

    encoded = encoder.encode(chunks, room)

    assert encoded.chunks_read == 2
    assert [chunk.first_offset - chunk.partition.number for chunk in chunks] == [2, 1, 0]
    assert chunks[2].reader is None


def test_step_without_room_reads_nothing(encoder):
    encoded = encoder.encode([chunk_of(VALID)], room=0)

    assert (encoded.runs, encoded.chunks_read) == ([], 0)


@pytest.mark.parametrize("room", [1, 700])
def test_small_steps_give_what_large_ones_do(encoder, room):
    def chunks():
        records = timed(*[VALID, TOMBSTONE, VALID, INVALID, VALID] * 6)
        return [
            fetched(batch(records[:11], codec), batch(records[11:], codec), first_offset=2, partition=each)
            for each, codec in zip(PARTITIONS, CODECS, strict=False)
        ]

    in_small_steps = outcomes(partial(encoder.encode, room=room), chunks())

    assert in_small_steps == outcomes(encoder.encode, chunks())
    assert {(len(each.records), len(each.invalid), each.tombstones) for each in in_small_steps} == {
        (17, 6, 5)
    }


@pytest.mark.parametrize("codec", ["none", "lz4"])
@pytest.mark.parametrize("until", range(1, 10))
def test_chunk_is_read_until_an_offset_and_then_from_any_later_one(encoder, codec, until):
    offsets = [0, 1, 3, 4, 7, 8, 9]
    for resumed in range(until, 10):
        chunk = fetched(batch(numbered(offsets[:4]), codec), batch(numbered(offsets[4:]), codec))
        chunk.until = until

        first = outcome(encoder, chunk)
        chunk.first_offset, chunk.until = resumed, 99
        rest = outcome(encoder, chunk)

        assert (first.offsets, first.next_offset) == ([each for each in offsets if each < until], until)
        assert (rest.offsets, rest.next_offset) == ([each for each in offsets if each >= resumed], 10)


def test_batch_beyond_the_range_is_not_looked_at(encoder):
    found = outcome(encoder, Chunk(PARTITION, 0, 1, batch(numbered([0])) + flipped(batch(numbered([1])), 30)))

    assert (found.offsets, found.stop) == ([0], None)


@pytest.mark.parametrize("codec", CODECS)
def test_each_row_gives_its_whole_record_back(encoder, codec):
    records = [
        Record(3, 100, b"key", varint(3), (("größe", b"\0"), ("empty", b""), ("empty", None))),
        Record(4, -1, b"", varint(4)),
        Record(9, 50, None, varint(9)),
    ]
    chunk = fetched(batch(records[:2], codec), batch([Record(5, 0, b"gone", None), records[2]], codec))

    rows = encoder.encode([chunk]).rows

    assert [rows.record(row) for row in range(len(rows))] == records


def test_rows_carry_the_table_schema_that_they_were_encoded_for(engine):
    schema = TableSchema.of([Column("a", "INT64")], created=5)
    encoder = Encoder(engine.name, "bare", schema=schema)
    encoder.learn(SchemaIds(None), plan_for(record(a="int")))

    assert encoder.encode([chunk_of(VALID)]).rows.schema is schema
