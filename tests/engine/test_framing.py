from uuid import UUID

import pytest

from kafka2bq.engine import Encoder
from kafka2bq.formats import SchemaIds
from kafka2bq.model import InvalidRecord, Record
from tests.engine.support import chunk_of, plan_for, record, rows, unknown_schemas

GUID = UUID("12345678-1234-5678-1234-567812345678")


def framed(schema_id, avro):
    return b"\0" + schema_id.to_bytes(4) + avro


def with_header(header, value):
    return Record(0, 0, None, value, (("trace", b"1"), ("__value_schema_id", header)))


@pytest.fixture
def encoder(engine):
    encoder = Encoder(engine.name, "confluent")
    encoder.learn(SchemaIds(1), plan_for(record(a="int")))
    return encoder


def test_stops_at_a_new_schema_and_goes_on_once_it_is_learned(encoder):
    chunk = chunk_of(framed(1, b"\2"), framed(2**32 - 1, b"\4"), framed(1, b"\6"))

    first = encoder.encode([chunk])
    assert (rows(first), chunk.first_offset, first.stops) == ([{"a": 1}], 1, {chunk: [SchemaIds(2**32 - 1)]})

    encoder.learn(SchemaIds(2**32 - 1), plan_for(record(b="int")))
    rest = encoder.encode([chunk])
    assert (rows(rest), chunk.first_offset, rest.stops) == ([{"b": 2}, {"a": 3}], 3, {})


def test_bare_avro_asks_for_its_one_schema(engine):
    assert unknown_schemas(Encoder(engine.name, "bare"), chunk_of(b"\2")) == [SchemaIds(None)]


@pytest.mark.parametrize(("header", "schema_id"), [(b"\1" + GUID.bytes, GUID), (framed(7, b""), 7)])
def test_schema_id_in_a_header(encoder, header, schema_id):
    chunk = chunk_of(with_header(header, b"\2"))
    assert unknown_schemas(encoder, chunk) == [SchemaIds(schema_id)]

    encoder.learn(SchemaIds(schema_id), plan_for(record(b="int")))
    assert rows(encoder.encode([chunk])) == [{"b": 1}]


def test_null_header_leaves_the_id_to_the_prefix(encoder):
    assert rows(encoder.encode([chunk_of(with_header(None, framed(1, b"\2")))])) == [{"a": 1}]


def test_schema_is_refused_until_it_is_learned_again(encoder):
    message = Record(0, 0, None, framed(1, b"\2"))

    encoder.refuse(SchemaIds(1), "schema 1 is listed")
    assert encoder.encode([chunk_of(message)]).invalid == {
        0: InvalidRecord(message, "decode", "schema 1 is listed")
    }

    encoder.learn(SchemaIds(1), plan_for(record(b="int")))
    assert rows(encoder.encode([chunk_of(message)])) == [{"b": 1}]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (b"", "does not start with a schema id"),
        (b"\0\0\0\1", "does not start with a schema id"),
        (b"\x08bare", "set avro.schema_file"),
        (b'{"a": 1}', "looks like JSON text"),
        (b"\xc3\1" + bytes(9), "single-object encoding: set avro.schema_file"),
        (b"Obj\1....", "looks like an Avro container file"),
        (with_header(b"\1short", b"\2"), "header holds no schema id"),
    ],
)
def test_reason_says_what_the_message_seems_to_be(encoder, message, reason):
    [invalid_record] = encoder.encode([chunk_of(message)]).invalid.values()

    assert reason in invalid_record.reason


def test_framed_message_on_a_bare_topic_points_to_the_registry(engine):
    assert "set schema_registry" in engine.invalid_record(record(a="int"), framed(1, b"\2"))
