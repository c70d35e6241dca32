from dataclasses import replace
from uuid import UUID

import pytest

from kafka2bq.engine import Encoder
from kafka2bq.formats import SchemaIds
from kafka2bq.model import InvalidRecord, Record
from tests.engine.support import chunk_of, plan_for, record, rows

GUID = UUID("12345678-1234-5678-1234-567812345678")


def framed(schema_id, avro):
    return b"\0" + schema_id.to_bytes(4) + avro


def with_header(header, value):
    return Record(0, 0, None, value, (("trace", b"1"), ("__value_schema_id", header)))


@pytest.fixture
def encoder(engine):
    encoder = Encoder(engine.name, "confluent")
    encoder.learn(1, plan_for(record(a="int")))
    return encoder


def test_stops_at_a_new_schema_and_goes_on_once_it_is_learned(encoder):
    chunk = chunk_of(framed(1, b"\2"), framed(2**32 - 1, b"\4"), framed(1, b"\6"))

    first = encoder.encode(chunk)
    assert (rows(first), first.next_offset, first.schema_ids) == ([{"a": 1}], 1, SchemaIds(2**32 - 1))

    encoder.learn(2**32 - 1, plan_for(record(b="int")))
    rest = encoder.encode(replace(chunk, first_offset=1))
    assert (rows(rest), rest.next_offset, rest.schema_ids) == ([{"b": 2}, {"a": 3}], 3, None)


def test_bare_avro_asks_for_its_one_schema(engine):
    assert Encoder(engine.name, "bare").encode(chunk_of(b"\2")).schema_ids == SchemaIds(None)


@pytest.mark.parametrize(("header", "schema_id"), [(b"\1" + GUID.bytes, GUID), (framed(7, b""), 7)])
def test_schema_id_in_a_header(encoder, header, schema_id):
    chunk = chunk_of(with_header(header, b"\2"))
    assert encoder.encode(chunk).schema_ids == SchemaIds(schema_id)

    encoder.learn(schema_id, plan_for(record(b="int")))
    assert rows(encoder.encode(chunk)) == [{"b": 1}]


def test_null_header_leaves_the_id_to_the_prefix(encoder):
    assert rows(encoder.encode(chunk_of(with_header(None, framed(1, b"\2"))))) == [{"a": 1}]


def test_schema_is_refused_until_it_is_learned_again(encoder):
    chunk = chunk_of(framed(1, b"\2"))

    encoder.refuse(1, "schema 1 is listed")
    assert encoder.encode(chunk).invalid == [InvalidRecord(0, "decode", "schema 1 is listed")]

    encoder.learn(1, plan_for(record(b="int")))
    assert rows(encoder.encode(chunk)) == [{"b": 1}]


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
def test_refusal_says_what_the_message_seems_to_be(encoder, message, reason):
    [invalid_record] = encoder.encode(chunk_of(message)).invalid

    assert reason in invalid_record.reason


def test_framed_message_on_a_bare_topic_points_to_the_registry(engine):
    assert "set schema_registry" in engine.invalid_record(record(a="int"), framed(1, b"\2"))
