"""Tables made by hand, by `bq load` or by the Kafka Connect sink."""

import json
from datetime import UTC, datetime

import pytest

from kafka2bq.formats.wire import varint
from kafka2bq.mapping import Column, Layout
from kafka2bq.model import BlockedError
from tests.engine.support import (
    array,
    counted,
    decimal,
    fixed,
    items,
    logical,
    map_of,
    plan_for,
    record,
    struct,
    unscaled,
)

PRICE = Column("a", "NUMERIC", extra={"precision": "4", "scale": "1"})


@pytest.mark.parametrize(
    ("type_", "column", "avro", "sent"),
    [
        (logical("long", "timestamp-micros"), Column("a", "INTEGER"), varint(5), "5"),
        (logical("int", "date"), Column("a", "INT64"), varint(5), 5),
        (decimal(10, 2), Column("a", "FLOAT"), unscaled(-1234), -12.34),
        ("long", Column("a", "FLOAT64"), varint(2**53 + 1), 2.0**53),
        ("long", Column("a", "NUMERIC"), varint(2**63 - 1), str(2**63 - 1)),
        (decimal(10, 3), PRICE, unscaled(999_900), "999.9"),
        (logical("long", "timestamp-millis"), Column("a", "DATETIME"), b"\0", "1970-01-01T00:00:00.000000"),
        (
            logical("long", "local-timestamp-millis"),
            Column("a", "TIMESTAMP"),
            b"\0",
            "1970-01-01T00:00:00.000000Z",
        ),
        (fixed(16, logicalType="uuid"), Column("a", "BYTES"), bytes(16), "A" * 22 + "=="),
        ("string", Column("a", "JSON"), counted(b'{"n": 1}'), '{"n": 1}'),
        ("string", Column("a", "GEOGRAPHY"), counted(b"POINT(1 2)"), "POINT(1 2)"),
        (array(["null", "int"]), Column("a", "INT64", "REPEATED"), items(b"\2\2"), [1]),
        (
            ["int", "string"],
            struct("a", Column("int_value", "INT64"), Column("string_value", "STRING")),
            b"\2" + counted(b"x"),
            {"string_value": "x"},
        ),
        (["null", "int"], Column("a", "INT64", extra={"defaultValueExpression": "7"}), b"\0", None),
        ("int", Column("A", "INT64", "REQUIRED"), b"\2", 1),
    ],
)
def test_column_type_picks_the_form(engine, type_, column, avro, sent):
    assert engine.row(record(a=type_), avro, table=[column]) == {column.name: sent}


def test_json_column_takes_any_value(engine):
    inner = record(
        "Inner", union=["null", "long"], map=map_of("bytes"), day=logical("int", "date"), text="string"
    )
    avro = b"\2" + varint(2**60) + items(counted(b"k") + counted(b"hi")) + varint(0) + counted(b'"\\\n')

    row = engine.row(record(a=inner), avro, table=[Column("a", "JSON")])

    assert json.loads(row["a"]) == {
        "union": 2**60,
        "map": {"k": "aGk="},
        "day": "1970-01-01",
        "text": '"\\\n',
    }


@pytest.mark.parametrize(
    ("type_", "column", "avro", "reason"),
    [
        (decimal(10, 3), PRICE, unscaled(1250), "a: 1.250 does not fit the column"),
        ("int", PRICE, varint(1000), "a: 1000 does not fit the column"),
        (array(["null", "int"]), Column("a", "INT64", "REPEATED"), items(b"\0"), "a: the value is null"),
        (["null", "int"], Column("a", "INT64", "REQUIRED"), b"\0", "a: the value is null"),
    ],
)
def test_value_that_the_column_cannot_hold_refuses_the_row(engine, type_, column, avro, reason):
    assert engine.invalid_record(record(a=type_), avro, table=[column]).startswith(reason)


@pytest.mark.parametrize(
    ("type_", "table", "message"),
    [
        ("string", [Column("a", "INT64")], "column a is INT64, but Row sends string"),
        ("int", [Column("a", "INT64", "REPEATED")], "column a is REPEATED INT64, but Row sends int"),
        (array("int"), [Column("a", "INT64")], "column a is INT64, but Row sends array"),
        (record("In", b="double"), [struct("a", Column("b", "NUMERIC"))], "column a.b is NUMERIC"),
        ("int", [Column("b", "INT64")], "there is no column a"),
        ("int", [Column("a", "INT64"), Column("b", "INT64", "REQUIRED")], "column b is REQUIRED"),
    ],
)
def test_column_that_cannot_hold_the_type_blocks(type_, table, message):
    with pytest.raises(BlockedError, match=message) as caught:
        plan_for(record(a=type_), table)

    assert caught.value.reason == "column_type"


def test_connect_metadata_gets_the_time_of_writing(engine):
    coordinates = Column("topic", "STRING"), Column("partition", "INT64"), Column("offset", "INT64")
    table = [Column("a", "INT64"), struct("kafkaData", *coordinates, Column("insertTime", "TIMESTAMP"))]

    before = datetime.now(UTC)
    metadata = engine.row(record(a="int"), b"\2", table=table, layout=Layout("kafkaData"))["kafkaData"]

    assert before <= datetime.fromisoformat(metadata.pop("insertTime")) <= datetime.now(UTC)
    assert metadata == {"topic": "orders", "partition": 3, "offset": "0"}


def test_metadata_column_of_another_type_blocks():
    with pytest.raises(BlockedError, match="column _kafka is STRING"):
        plan_for(record(a="int"), [Column("a", "INT64"), Column("_kafka", "STRING")], Layout())
