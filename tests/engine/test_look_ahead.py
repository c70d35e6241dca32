"""A chunk that stops at an unknown schema names the ones that follow, so that all are looked up at once."""

import pytest

from kafka2bq.engine import Encoder
from kafka2bq.formats import SchemaIds
from kafka2bq.limits import PIECE_BYTES
from kafka2bq.model import Record
from tests.engine.batches import CODECS, TRANSACTIONAL, batch, fetched, flipped
from tests.engine.steps import outcome
from tests.engine.support import chunk_of, plan_for, record

KNOWN, REFUSED = 1, 2
PLAN = plan_for(record(a="int"))


@pytest.fixture
def encoder(engine):
    encoder = Encoder(engine.name, "confluent")
    encoder.learn(SchemaIds(KNOWN), PLAN)
    encoder.refuse(SchemaIds(REFUSED), "it is listed")
    return encoder


def framed(schema_id):
    return b"\0" + schema_id.to_bytes(4) + b"\2"


def of_schemas(*schema_ids, first_offset=0, key=None):
    return [Record(offset, 0, key, framed(each)) for offset, each in enumerate(schema_ids, first_offset)]


def unknown(encoder, chunk, look_ahead):
    return [ids.schema_id for ids in encoder.encode([chunk], look_ahead=look_ahead).stops[chunk]]


@pytest.mark.parametrize(("look_ahead", "found"), [(0, [9]), (1, [9, 7]), (2, [9, 7, 8]), (32, [9, 7, 8])])
def test_each_unknown_schema_is_named_once_and_the_nearest_first(encoder, look_ahead, found):
    values = [*map(framed, [KNOWN, 9, 9, KNOWN, REFUSED]), None, b"junk", *map(framed, [7, 9, 8])]
    chunk = chunk_of(*values)

    assert unknown(encoder, chunk, look_ahead) == found
    assert chunk.first_offset == 1


@pytest.mark.parametrize("codec", CODECS)
def test_it_crosses_batches_passes_over_aborted_ones_and_loses_no_record(encoder, codec):
    chunk = fetched(
        batch(of_schemas(7, KNOWN), codec),
        batch(of_schemas(8, first_offset=2), codec, TRANSACTIONAL, producer=5),
        batch(of_schemas(9, first_offset=3), codec),
        aborted=[(5, 2)],
    )

    assert unknown(encoder, chunk, 32) == [7, 9]

    for schema_id in 7, 9:
        encoder.learn(SchemaIds(schema_id), PLAN)
    found = outcome(encoder, chunk)
    assert (found.offsets, found.stop) == ([0, 1, 3], None)


def test_damage_ahead_blocks_only_when_its_turn_comes(encoder):
    chunk = fetched(batch(of_schemas(7)), flipped(batch(of_schemas(8, first_offset=1)), 30))

    assert unknown(encoder, chunk, 32) == [7]

    encoder.learn(SchemaIds(7), PLAN)
    found = outcome(encoder, chunk)
    assert (found.offsets, found.stop[0]) == ([0], "unreadable_batch")


def test_it_goes_only_so_far_into_a_large_batch_and_loses_no_record(encoder):
    records = of_schemas(7, *[KNOWN] * 78, 8, key=bytes(PIECE_BYTES // 8))
    chunk = fetched(batch(records, "zstd"))

    assert [unknown(encoder, chunk, 32) for _ in range(20)] == [[7]] * 20

    for schema_id in 7, 8:
        encoder.learn(SchemaIds(schema_id), PLAN)
    assert outcome(encoder, chunk).records == records


def test_schema_that_is_forgotten_is_asked_for_again_and_the_others_stay(encoder):
    encoder.forget(SchemaIds(REFUSED))

    found = outcome(encoder, chunk_of(framed(KNOWN), framed(REFUSED)))

    assert (found.offsets, found.stop) == ([0], [SchemaIds(REFUSED)])
    assert (SchemaIds(KNOWN) in encoder, SchemaIds(REFUSED) in encoder) == (True, False)
