"""One record, or one schema, can cost only so much."""

import json

import pytest

from kafka2bq import limits
from kafka2bq.engine.reference.engine import ReferenceEngine
from kafka2bq.formats import SchemaError, parse_schema
from kafka2bq.formats.wire import varint
from kafka2bq.mapping import Column, build_plan, columns_for
from kafka2bq.model import BlockedError
from tests.engine.support import (
    NO_METADATA,
    array,
    chunk_of,
    counted,
    decimal,
    items,
    parse,
    plan_for,
    record,
    rows,
)


def test_depth(engine):
    spec = record(next=["null", "Row"])

    def chain(length):
        return b"\2" * (length - 1) + b"\0"

    assert engine.row(spec, chain(limits.MAX_DEPTH))["next"].count("{") == limits.MAX_DEPTH - 1
    assert "nested more than" in engine.invalid_record(spec, chain(limits.MAX_DEPTH + 1))
    assert "nested more than" in engine.invalid_record(spec, chain(1_000_000))


def test_record_that_holds_itself_without_end(engine):
    assert "nested more than" in engine.invalid_record(record(again="Row"), b"")


def test_items_that_take_no_bytes(engine):
    spec = record(a=array("null"))
    allowed = limits.SPARE_EMPTY_VALUES

    assert json.loads(engine.row(spec, varint(allowed) + b"\0")["a"]) == [None] * allowed
    assert "items cannot be in" in engine.invalid_record(spec, varint(2**62) + b"\0")
    assert "items cannot be in" in engine.invalid_record(spec, varint(-(2**63)) + b"\0\0")
    assert "take no bytes" in engine.invalid_record(spec, varint(allowed + 4) + b"\0")


def doubling(levels, leaf):
    spec = leaf
    for level in range(levels):
        spec = record(f"R{level}", left=spec, right=spec["name"])
    return spec


def test_empty_records_that_double_at_each_level(engine):
    spec = record(a=doubling(60, record("Leaf")))

    assert "take no bytes" in engine.invalid_record(spec, b"", table=[Column("a", "JSON")])


def test_schema_with_too_many_columns():
    with pytest.raises(SchemaError, match="more than the 10,000 columns"):
        columns_for(parse(doubling(60, record("Leaf", n="int"))), NO_METADATA)


def test_row_size_to_the_byte(engine):
    spec = record(a="string")
    room = limits.MAX_ROW_BYTES - len(engine.encode(spec, counted(b"")).rows.data)

    assert len(engine.encode(spec, counted(b"x" * room)).rows.data) == limits.MAX_ROW_BYTES
    assert "larger than BigQuery's limit" in engine.invalid_record(spec, counted(b"x" * (room + 1)))


def test_small_message_that_would_be_a_huge_row(engine):
    spec = record(a=array({"type": "enum", "name": "E", "symbols": ["S" * 1_000_000, "s"]}))

    encoded = engine.encode(spec, items(*[b"\0"] * 10_000), items(b"\2"))

    assert "larger than BigQuery's limit" in encoded.invalid[0].reason
    assert rows(encoded) == [{"a": ["s"]}]


def test_decimal_length(engine):
    spec = record(a=decimal(limits.MAX_DECIMAL_PRECISION, 0))
    least = b"\x80".ljust(limits.MAX_DECIMAL_BYTES, b"\0")

    assert engine.row(spec, counted(least)) == {"a": str(int.from_bytes(least, signed=True))}
    assert "decimal is longer" in engine.invalid_record(spec, counted(least + b"\0"))


def test_step_ends_at_its_size_and_the_next_takes_the_rest(engine):
    encoder = engine.encoder(plan_for(record(a="string")))
    # The native engine's step is for rows and their records together.
    step = limits.STEP_BYTES // 2 if engine.name == "native" else limits.SLOW_STEP_BYTES
    chunk = chunk_of(*[counted(b"x" * (step // 2))] * 3)

    first = encoder.encode([chunk])
    rest = encoder.encode([chunk])

    assert (list(first.rows.offsets), first.stops) == ([0, 1], {})
    assert (list(rest.rows.offsets), chunk.first_offset) == ([2], 3)


def test_step_ends_after_many_invalid_records(engine):
    encoded = engine.encode(record(a="int"), *[b""] * (limits.STEP_INVALID_RECORDS + 1))

    assert len(encoded.invalid) == encoded.runs[-1].next_offset == limits.STEP_INVALID_RECORDS


def test_step_ends_after_a_large_invalid_record(engine):
    assert engine.encode(record(a="int"), *[bytes(limits.SLOW_STEP_BYTES)] * 2).runs[-1].next_offset == 1


def test_item_count(engine):
    flags = varint(limits.MAX_ITEMS + 1) + bytes(limits.MAX_ITEMS + 2)

    assert "limit of 1,000,000 items" in engine.invalid_record(record(a=array("boolean")), flags)


def test_most_items_land(native):
    flags = varint(limits.MAX_ITEMS) + bytes(limits.MAX_ITEMS + 1)

    assert len(native.row(record(a=array("boolean")), flags)["a"]) == limits.MAX_ITEMS


def test_message_size(engine):
    assert "message is longer than" in engine.invalid_record(
        record(a="int"), bytes(limits.MAX_MESSAGE_BYTES + 1)
    )


def test_engines_that_disagree_block_the_partition(native, monkeypatch):
    monkeypatch.setattr(ReferenceEngine, "row", lambda *_: b"{}")

    with pytest.raises(BlockedError, match=r"offset 0 of orders\[3\].*set avro.engine: fastavro"):
        native.encode(record(a="int"), b"")


def ring(length):
    """Shallow documents that make one long path: from each child to its parent, then to the child before."""
    specs = [record("Start", a="int")]
    for n in range(length):
        before = f"Child{n - 1}" if n else "Start"
        child = record(f"Child{n}", up=["null", f"Parent{n}"])
        specs.append(record(f"Parent{n}", child=child, before=before))
    return [json.dumps(each) for each in specs]


def test_records_that_hold_each_other(engine):
    def plan(length):
        schema = parse_schema(json.dumps(record(a=f"Child{length - 1}")), ring(length))
        return build_plan(schema, columns_for(schema, NO_METADATA), NO_METADATA)

    assert rows(engine.encoder(plan(40)).encode([chunk_of(b"\0")])) == [{"a": {}}]
    with pytest.raises(SchemaError, match="hold each other more than 128 deep"):
        plan(1000)


def chained(length):
    """Records that each hold the one before, in documents that are all shallow."""
    documents = [json.dumps(record(f"R{n}", a=["null", f"R{n - 1}" if n else "int"])) for n in range(length)]
    return documents[-1], documents[:-1]


def test_deepest_schema_works(engine):
    schema = parse_schema(*chained(limits.MAX_SCHEMA_DEPTH // 2))
    plan = build_plan(schema, columns_for(schema, NO_METADATA), NO_METADATA)

    encoded = engine.encoder(plan).encode([chunk_of(b"\2" * (limits.MAX_SCHEMA_DEPTH // 2 + 1))])

    assert encoded.rows.data.count(b":1}") == 1


def test_schema_nested_too_deeply():
    with pytest.raises(SchemaError, match="nested more than 128 deep"):
        parse_schema(*chained(limits.MAX_SCHEMA_DEPTH // 2 + 1))
    with pytest.raises(SchemaError, match="nested more than 128 deep"):
        parse_schema('{"type": "array", "items": ' * 5000 + '"int"' + "}" * 5000)
