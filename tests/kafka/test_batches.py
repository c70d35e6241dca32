"""Batches that a broker cannot be made to write on demand."""

import asyncio
import struct

import pytest
from aiokafka.record.util import calc_crc32c

from kafka2bq.engine import pack_records, read_records
from kafka2bq.kafka import FetchPosition
from kafka2bq.kafka.batches import committed_batches
from kafka2bq.model import BlockedError, Partition, Record
from kafka2bq.runtime import Budget
from kafka2bq.units import KiB, MiB

GZIP, TRANSACTIONAL, CONTROL = 0x01, 0x10, 0x30
PRODUCER = 7


def batch(offset, attributes=0, key=None, value=b"value", empty=False):
    """One that spans a single offset."""
    records = pack_records([] if empty else [Record(offset, 0, key, value)])
    body = struct.pack(">hiqqqhii", attributes, 0, 0, 0, PRODUCER, 0, 0, records.size) + records.data
    return struct.pack(">qiibI", offset, len(body) + 9, 0, 2, calc_crc32c(body)) + body


def damaged(data, at):
    return data[:at] + bytes([data[at] ^ 0x80]) + data[at + 1 :]


def visible(fetched, aborted=()):
    batches, last = committed_batches(fetched, aborted)
    return [each.base_offset for each in batches], last.next_offset if last else -1


def feed_of(fetched):
    feed = FetchPosition(Partition("topic", 0), 0, Budget(MiB), asyncio.Event())
    batches, last = committed_batches(fetched, ())
    feed.receive(batches, last.next_offset)
    return feed


def test_empty_control_batch_is_no_marker():
    abort = batch(3, CONTROL, key=b"\0\0\0\0")
    log = [batch(0, TRANSACTIONAL), batch(1, CONTROL, empty=True), batch(2, TRANSACTIONAL), abort]

    assert visible(b"".join(log) + batch(4, TRANSACTIONAL), [(PRODUCER, 0)]) == ([4], 5)


def test_empty_batch_moves_the_position():
    assert visible(batch(9, empty=True)) == ([], 10)


def test_batch_that_is_cut_off_anywhere_is_left_for_the_next_fetch():
    last = batch(1)
    for size in range(len(last)):
        assert visible(batch(0) + last[:size]) == ([0], 1)
        assert visible(last[:size]) == ([], -1)


@pytest.mark.parametrize("attributes", [0, TRANSACTIONAL, CONTROL])
@pytest.mark.parametrize("at", [8, 16, 22, 24, 65], ids=["length", "magic", "flags", "span", "record"])
def test_damage_blocks_after_the_sound_batches(attributes, at):
    bad, aborted = damaged(batch(1, attributes, key=b"\0\0\0\0"), at), [(PRODUCER, 1)]

    assert visible(batch(0) + bad + batch(2), aborted) == ([0], 1)
    with pytest.raises(BlockedError, match="batch at offset 1 "):
        visible(bad + batch(2), aborted)


@pytest.mark.parametrize("codec", range(GZIP, 8))
def test_batch_that_cannot_be_decompressed_blocks_after_the_sound_ones(codec):
    feed = feed_of(batch(0) + batch(1, codec))

    assert feed.peek(before=2).next_offset == 1
    feed.advance(1)
    with pytest.raises(BlockedError, match="offset 1 cannot be decompressed"):
        feed.peek(before=2)


def test_a_chunk_opens_only_part_of_what_was_fetched():
    feed = feed_of(b"".join(batch(offset, value=bytes(200 * KiB)) for offset in range(10)))

    chunk = feed.peek(before=10)

    assert chunk.nbytes < MiB
    assert [record.offset for record in read_records(chunk)] == list(range(chunk.next_offset))


def test_a_chunk_does_not_keep_the_rest_of_its_fetch_in_memory():
    feed = feed_of(batch(0) + batch(1, value=bytes(MiB)))

    [opened] = feed.peek(before=1).batches

    assert len(opened.data.obj) < len(batch(0))
