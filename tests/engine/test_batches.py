"""Batches that a broker cannot be made to write on demand."""

import sys

import pytest

from kafka2bq.engine import scan_batches
from kafka2bq.formats.wire import varint
from kafka2bq.model import Record
from kafka2bq.units import KiB, MiB
from tests.engine.batches import ABORT, CONTROL, TRANSACTIONAL, batch, fetched, flipped, marker, numbered
from tests.engine.steps import outcome
from tests.engine.support import counted, plan_for, record

PRODUCER = 7


@pytest.fixture
def encoder(engine):
    return engine.encoder(plan_for(record(a="int")))


def one(offset, attributes=0, producer=PRODUCER, **options):
    return batch(numbered([offset]), attributes=attributes, producer=producer, **options)


def empty(offset, attributes=0):
    return one(offset, attributes, payload=b"", count=0)


def visible(encoder, *batches, **options):
    found = outcome(encoder, fetched(*batches, **options))
    assert (found.stop, found.invalid) == (None, [])
    return found.offsets, found.next_offset


def test_empty_control_batch_is_no_marker(encoder):
    log = one(0, TRANSACTIONAL), empty(1, CONTROL), one(2, TRANSACTIONAL), marker(3, ABORT, PRODUCER)

    assert visible(encoder, *log, one(4, TRANSACTIONAL), aborted=[(PRODUCER, 0)]) == ([4], 5)


def test_empty_batch_moves_the_position(encoder):
    assert visible(encoder, empty(9)) == ([], 10)


def test_batch_that_is_cut_off_anywhere_is_left_for_the_next_fetch(encoder):
    last = one(1)
    for size in range(len(last)):
        assert visible(encoder, one(0), last[:size]) == ([0], 1)
        assert scan_batches(last[:size]) == (-1, -1, -1)


@pytest.mark.parametrize("attributes", [0, TRANSACTIONAL, CONTROL])
@pytest.mark.parametrize("at", [22, 23, 24, 65], ids=["flags", "negative span", "span", "record"])
def test_damage_blocks_after_the_sound_batches(encoder, attributes, at):
    bad = flipped(batch([Record(1, 0, ABORT, varint(1))], attributes=attributes, producer=PRODUCER), at)

    found = outcome(encoder, fetched(one(0), bad, one(2), aborted=[(PRODUCER, 1)]))

    assert (found.offsets, found.next_offset) == ([0], 1)
    assert found.stop[0] == "unreadable_batch"
    assert "batch at offset 1 of orders[3] fails its checksum" in found.stop[1]


@pytest.mark.parametrize("at", [8, 16], ids=["length", "magic"])
def test_chunk_ends_before_a_malformed_header(encoder, at):
    """The fetcher blocks the partition when that batch comes first in an answer."""
    assert visible(encoder, one(0), flipped(one(1), at), one(2)) == ([0], 1)


@pytest.mark.parametrize("codec", range(1, 8))
def test_batch_that_cannot_be_decompressed_blocks_after_the_sound_ones(encoder, codec):
    found = outcome(encoder, fetched(one(0), one(1, codec, payload=b"not compressed at all")))

    assert (found.offsets, found.next_offset) == ([0], 1)
    assert "offset 1 of orders[3] cannot be decompressed" in found.stop[1]


def test_step_opens_only_part_of_what_was_fetched(engine):
    value = counted(bytes(200 * KiB))
    chunk = fetched(*(batch([Record(offset, 0, None, value)], "zstd") for offset in range(50)))

    encoded = engine.encoder(plan_for(record(a="bytes"))).encode([chunk])

    assert 0 < chunk.first_offset < 10
    assert list(encoded.rows.offsets) == list(range(chunk.first_offset))
    assert chunk.nbytes < MiB


def test_rows_do_not_keep_the_rest_of_their_fetch_in_memory(encoder):
    data = one(0) + batch([Record(1, 0, None, bytes(MiB))])
    references, chunk = sys.getrefcount(data), fetched(data)
    assert chunk.data is data
    chunk.next_offset = 1

    rows = encoder.encode([chunk]).rows
    del chunk

    assert sys.getrefcount(data) == references
    assert rows.record(0) == numbered([0])[0]
    assert rows.nbytes < KiB
