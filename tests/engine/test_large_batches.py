"""A batch that opens to more than one piece is read in bounded steps, once, and up to a limit."""

import tracemalloc
from functools import partial
from random import Random

import lz4.frame
import pytest

from kafka2bq.engine.records import pack_record
from kafka2bq.formats.wire import varint
from kafka2bq.limits import MAX_BATCH_BYTES, MAX_RECORD_BYTES, MAX_SNAPPY_BLOCK_BYTES, PIECE_BYTES
from kafka2bq.model import Record
from kafka2bq.units import KiB, MiB
from tests.engine.batches import CODECS, HEADER_SIZE, batch, fetched, numbered, packed
from tests.engine.steps import outcome, outcomes

STREAMING = ["gzip", "xerial", "lz4", "zstd"]
zstd = CODECS["zstd"][1]


def with_keys(sizes):
    """The bulk is in the keys, where it costs no time to encode. No two are alike."""
    random = Random(1)
    return [
        each._replace(key=(random.randbytes(50) * (size // 50 + 1))[:size])
        for each, size in zip(numbered(range(len(sizes))), sizes, strict=True)
    ]


def tombstones(sizes):
    """A zstd batch of records that take exactly so many bytes each, made without holding them all."""
    frames, keys = [], {}
    for offset, size in enumerate(sizes):
        head = b"\0\0" + varint(offset)
        body = next(size - width for width in range(1, 6) if len(varint(size - width)) == width)
        rest = body - len(head) - 2
        key = next(rest - width for width in range(1, 6) if len(varint(rest - width)) == width)
        if key not in keys:
            keys[key] = zstd(bytes(key) + varint(-1) + varint(0))
        frames += zstd(varint(body) + head + varint(key)), keys[key]
    return batch(numbered([0, len(sizes) - 1]), "zstd", payload=b"".join(frames), count=len(sizes))


@pytest.mark.parametrize("codec", CODECS)
def test_records_that_straddle_pieces_come_whole(encoder, codec):
    records = with_keys([70_001] * 40 + [3 * PIECE_BYTES, 0, PIECE_BYTES, 5])

    found = outcome(encoder, fetched(batch(records, codec), batch(numbered([44]), codec)))

    assert found.stop is None
    assert found.records == records + numbered([44])


def test_piece_may_end_at_any_byte_of_a_record(encoder):
    second = Record(1, 1000, bytes(100), varint(1), (("name", b"value"),))
    overhead = len(packed(with_keys([PIECE_BYTES - 999]))) - (PIECE_BYTES - 999)
    for within in [*range(12), *range(108, len(pack_record(second, 0, 0)) + 8)]:
        records = [*with_keys([PIECE_BYTES - overhead - within]), second, *numbered([2])]
        assert len(packed(records[:1])) == PIECE_BYTES - within

        assert outcome(encoder, fetched(batch(records, "zstd"))).records == records


def test_lz4_block_that_is_larger_than_a_piece(encoder):
    records = with_keys([100 * KiB] * 35)
    payload = lz4.frame.compress(packed(records), block_size=lz4.frame.BLOCKSIZE_MAX4MB)

    assert outcome(encoder, fetched(batch(records, "lz4", payload=payload))).records == records


@pytest.mark.parametrize("codec", STREAMING)
def test_reading_may_start_and_stop_in_any_piece(encoder, codec):
    records = with_keys([100 * KiB] * 80)
    chunk = fetched(batch(records, codec), first_offset=55)
    chunk.next_offset = 70

    assert outcome(encoder, chunk).records == records[55:70]


@pytest.mark.parametrize("codec", STREAMING)
def test_stream_that_is_cut_off_in_a_later_piece_blocks_after_the_records_before(encoder, codec):
    records = with_keys([100 * KiB] * 60)
    whole = CODECS[codec][1](packed(records))

    found = outcome(encoder, fetched(batch(records, codec, payload=whole[: len(whole) * 3 // 4])))

    assert found.stop[0] in ("corrupt_batch", "unreadable_batch")
    assert 10 <= found.next_offset < 60
    assert found.records == records[: found.next_offset]


@pytest.mark.parametrize("codec", [*STREAMING, "snappy"])
@pytest.mark.parametrize("size", [10, 100 * KiB], ids=["one piece", "several"])
def test_batch_is_decompressed_once_however_many_steps_it_takes(encoder, codec, size):
    records = with_keys([size] * 50)
    chunk = fetched(batch(records, codec))
    chunk.data = bytearray(chunk.data)
    while not chunk.first_offset:
        encoder.encode([chunk], room=1)

    # Opening the batch again would now fail.
    chunk.data[HEADER_SIZE : HEADER_SIZE + 20] = b"\xff" * 20
    [found] = outcomes(partial(encoder.encode, room=1), [chunk])

    assert (found.records, found.stop) == (records[1:], None)


@pytest.mark.parametrize("codec", STREAMING)
def test_memory_and_steps_stay_small_and_what_is_open_is_counted(encoder, codec):
    records = [Record(offset, 0, key, None) for offset, key in enumerate([bytes(128 * KiB)] * 400)]
    chunk, advances, counted = fetched(batch(records, codec)), [], []

    tracemalloc.start()
    try:
        while (before := chunk.first_offset) < chunk.next_offset:
            assert encoder.encode([chunk]).stops == {}
            advances.append(chunk.first_offset - before)
            counted.append(chunk.nbytes - len(chunk.data))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak < 12 * MiB
    assert max(advances) * 128 * KiB < 5 * MiB
    assert PIECE_BYTES <= max(counted) < 12 * MiB


def test_batch_at_the_limit_is_read(encoder):
    found = outcome(encoder, fetched(tombstones([512 * KiB] * (count := MAX_BATCH_BYTES // (512 * KiB)))))

    assert (found.tombstones, found.stop) == (count, None)


def test_batch_past_the_limit_blocks_before_much_of_it_is_read(encoder):
    found = outcome(encoder, fetched(tombstones([128 * KiB] * (MAX_BATCH_BYTES // (120 * KiB)))))

    assert found.next_offset * 128 * KiB <= 32 * MiB
    assert found.stop[0] == "batch_too_large"
    assert "offset 0 of orders[3] opens to more than 1,024 MiB, which is the limit" in found.stop[1]


def test_batch_whose_first_records_hide_its_size_still_blocks_at_the_limit(encoder):
    sizes = [20] * 5000 + [512 * KiB] * (MAX_BATCH_BYTES // (512 * KiB))

    found = outcome(encoder, fetched(tombstones(sizes)))

    assert found.next_offset < len(sizes)
    assert "more than 1,024 MiB" in found.stop[1]


def test_record_at_the_limit_is_read(encoder):
    found = outcome(encoder, fetched(tombstones([20, MAX_RECORD_BYTES + len(varint(MAX_RECORD_BYTES)), 20])))

    assert (found.tombstones, found.stop) == (3, None)


@pytest.mark.parametrize("before", [20, PIECE_BYTES - 2], ids=["within a piece", "across two"])
def test_record_past_the_limit_blocks_before_it_is_opened(encoder, before):
    chunk = fetched(tombstones([before, MAX_RECORD_BYTES + len(varint(MAX_RECORD_BYTES)) + 1]))

    tracemalloc.start()
    try:
        found = outcome(encoder, chunk)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert (found.next_offset, found.stop[0]) == (1, "batch_too_large")
    assert "holds a record of more than 64 MiB, which is the limit" in found.stop[1]
    assert peak < 12 * MiB


def test_snappy_block_past_the_limit_blocks_where_small_blocks_of_the_same_are_read(encoder):
    records = [Record(offset, 0, key, None) for offset, key in enumerate([bytes(MiB)] * 128)]
    assert len(records) * MiB == MAX_SNAPPY_BLOCK_BYTES

    found = outcome(encoder, fetched(batch(records, "snappy")))

    assert (found.next_offset, found.stop[0]) == (0, "batch_too_large")
    assert "holds a snappy block that opens to more than 128 MiB, which is the limit" in found.stop[1]
    assert outcome(encoder, fetched(batch(records, "xerial"))).tombstones == len(records)
