import pytest

from kafka2bq.formats import SchemaError, parse_schema
from kafka2bq.formats.wire import varint
from kafka2bq.mapping import Column, Layout, columns_for
from tests.engine.support import (
    NO_METADATA,
    array,
    counted,
    decimal,
    fixed,
    items,
    logical,
    map_of,
    parse,
    record,
    sql,
    unscaled,
)


def table_for(spec, layout=NO_METADATA):
    return columns_for(parse(spec), layout)


@pytest.mark.parametrize(
    ("type_", "column", "avro", "sent"),
    [
        ("boolean", "BOOL", b"\1", True),
        ("int", "INT64", varint(-7), -7),
        ("long", "INT64", varint(7), "7"),
        ({"type": "enum", "name": "E", "symbols": ["A", "B"]}, "STRING", varint(1), "B"),
        (fixed(2), "BYTES", b"hi", "aGk="),
        (fixed(16, logicalType="uuid"), "STRING", bytes(range(16)), "00010203-0405-0607-0809-0a0b0c0d0e0f"),
        (logical("int", "time-millis"), "TIME", varint(3_723_004), "01:02:03.004000"),
        (logical("long", "timestamp-nanos"), "TIMESTAMP", varint(-1), "1969-12-31T23:59:59.999999Z"),
        (logical("long", "local-timestamp-millis"), "DATETIME", varint(1), "1970-01-01T00:00:00.001000"),
        (decimal(29, 0), "NUMERIC", unscaled(12), "12"),
        (decimal(30, 0), "BIGNUMERIC", unscaled(-128), "-128"),
        (decimal(39, 0), "STRING", unscaled(10**38), "1" + "0" * 38),
        (decimal(2, 3), "BYTES", counted(b"\1"), "AQ=="),
        (logical("string", "date"), "STRING", counted(b"today"), "today"),
        ({"type": "int", "connect.name": "io.debezium.time.Date"}, "DATE", varint(1), "1970-01-02"),
        (
            {"type": "string", "connect.name": "io.debezium.time.ZonedTimestamp"},
            "TIMESTAMP",
            counted(b"2024-01-01T00:00:00.123456789+01:00"),
            "2024-01-01T00:00:00.123456+01:00",
        ),
        (
            fixed(12, logicalType="duration"),
            "STRUCT<months INT64, days INT64, milliseconds INT64>",
            b"\1\0\0\0\2\0\0\0\xff\xff\xff\xff",
            {"months": 1, "days": 2, "milliseconds": 2**32 - 1},
        ),
        (
            array(map_of("int")),
            "ARRAY<STRUCT<value ARRAY<STRUCT<key STRING, value INT64>>>>",
            items(items(counted(b"k") + varint(1))),
            [{"value": [{"key": "k", "value": 1}]}],
        ),
        (
            ["int", array("int")],
            "STRUCT<int INT64, array ARRAY<INT64>>",
            b"\2" + items(b"\2"),
            {"array": [1]},
        ),
        ([fixed(1, "x.Id"), fixed(1, "y.Id")], "STRUCT<x_Id BYTES, y_Id BYTES>", b"\2a", {"y_Id": "YQ=="}),
        (array("null"), "JSON", items(b"", b""), "[null,null]"),
    ],
)
def test_mapping(engine, type_, column, avro, sent):
    assert sql(*table_for(record(a=type_))) == f"a {column}"
    assert engine.row(record(a=type_), avro) == {"a": sent}


@pytest.mark.parametrize(
    ("name", "kind", "column", "sent"),
    [
        ("io.debezium.time.Time", "int", "TIME", "00:00:01.000000"),
        ("io.debezium.time.MicroTime", "long", "TIME", "00:00:00.001000"),
        ("io.debezium.time.NanoTime", "long", "TIME", "00:00:00.000001"),
        ("io.debezium.time.Timestamp", "long", "DATETIME", "1970-01-01T00:00:01.000000"),
        ("io.debezium.time.MicroTimestamp", "long", "DATETIME", "1970-01-01T00:00:00.001000"),
        ("io.debezium.time.NanoTimestamp", "long", "DATETIME", "1970-01-01T00:00:00.000001"),
        ("org.apache.kafka.connect.data.Date", "int", "DATE", "1972-09-27"),
        ("org.apache.kafka.connect.data.Time", "int", "TIME", "00:00:01.000000"),
        ("org.apache.kafka.connect.data.Timestamp", "long", "TIMESTAMP", "1970-01-01T00:00:01.000000Z"),
    ],
)
def test_connect_times(engine, name, kind, column, sent):
    spec = record(a={"type": kind, "connect.name": name})

    assert (sql(*table_for(spec)), engine.row(spec, varint(1000))) == (f"a {column}", {"a": sent})


@pytest.mark.parametrize(
    ("parameters", "column", "sent"),
    [
        ({"scale": "2", "connect.decimal.precision": "10"}, "NUMERIC", "1.25"),
        ({"scale": "2"}, "STRING", "1.25"),
        ({"scale": "two"}, "BYTES", "fQ=="),
    ],
)
def test_connect_decimal(engine, parameters, column, sent):
    name = "org.apache.kafka.connect.data.Decimal"
    spec = record(a={"type": "bytes", "connect.name": name, "connect.parameters": parameters})

    assert (sql(*table_for(spec)), engine.row(spec, unscaled(125))) == (f"a {column}", {"a": sent})


@pytest.mark.parametrize(
    ("spec", "columns", "avro", "row"),
    [
        ("string", "value STRING", counted(b"x"), {"value": "x"}),
        (["null", record(n="int")], "n INT64", b"\2\2", {"n": 1}),
        (["null", record(n="int")], "n INT64", b"\0", {}),
        (
            [record("A", n="int"), record("B", n="int")],
            "A STRUCT<n INT64>, B STRUCT<n INT64>",
            b"\2\2",
            {"B": {"n": 1}},
        ),
        (record(gone="null", n="int"), "n INT64", b"\2", {"n": 1}),
        (
            record(**{"a-b": "int", "1st": "int", "_TABLE_x": "int"}),
            "a_b INT64, _1st INT64, f_TABLE_x INT64",
            b"\2\4\6",
            {"a_b": 1, "_1st": 2, "f_TABLE_x": 3},
        ),
    ],
)
def test_top_level(engine, spec, columns, avro, row):
    assert sql(*table_for(spec)) == columns
    assert engine.row(spec, avro) == row


def test_nesting_past_fifteen_levels_becomes_json(engine):
    spec = "int"
    for level in range(18):
        spec = record(f"R{level}", a=spec)

    [column], value = table_for(spec), engine.row(spec, b"\2")["a"]
    for _ in range(15):
        assert column.type == "RECORD"
        [column], value = column.fields, value["a"]

    assert (column.type, value) == ("JSON", '{"a":{"a":1}}')


def test_columns_are_nullable_and_carry_their_docs():
    spec = record(a="int")
    spec["fields"][0]["doc"] = "d" * 2000

    assert table_for(spec) == (Column("a", "INT64", "NULLABLE", description="d" * 1024),)


def test_metadata_column_comes_last():
    assert sql(*table_for(record(a="int"), Layout())) == (
        "a INT64, _kafka STRUCT<topic STRING, partition INT64, offset INT64, timestamp TIMESTAMP>"
    )


def test_references_supply_named_types():
    schema = parse_schema('["null", "shop.Money"]', ['{"type": "fixed", "name": "shop.Money", "size": 4}'])

    assert sql(*columns_for(schema, NO_METADATA)) == "value BYTES"


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        (record(id="int", ID="int"), "'id' and 'ID' in Row would share the column"),
        (record(**{"a-b": "int", "a.b": "int"}), "'a-b' and 'a.b'"),
        (record(_KAFKA="int"), "Set bigquery.metadata_column"),
        (record(a="Missing"), "'Missing' is not defined"),
        (record(a=["null", ["int"]]), "may not hold another union"),
        ({"type": "array"}, "not a complete Avro type"),
        ({"type": "record", "name": "R", "fields": [{"name": "a"}]}, "needs a name and a type"),
    ],
)
def test_schema_that_no_table_can_hold(spec, problem):
    with pytest.raises(SchemaError, match=problem):
        table_for(spec, Layout())


def test_schema_that_is_not_json():
    with pytest.raises(SchemaError, match="not JSON"):
        parse_schema('syntax = "proto3";')


def test_table_needs_a_column():
    with pytest.raises(SchemaError, match="has no fields"):
        table_for(record())


def test_misspelt_logical_type_is_ignored_with_a_warning(caplog):
    schema = parse_schema('{"type": "long", "logicalType": "Timestamp-Micros"}')

    assert schema.logical is None
    assert "Timestamp-Micros" in caplog.text
