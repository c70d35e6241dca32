"""What fastavro, left to itself, gets wrong or lets through. Neither engine may."""

import pytest

from kafka2bq.formats.wire import varint
from tests.engine.support import counted, decimal, items, logical, map_of, record, unscaled


def test_decimal_beyond_its_precision_is_not_rounded(engine):
    assert engine.row(record(a=decimal(4, 2)), unscaled(1_234_567)) == {"a": "12345.67"}


def test_like_shaped_branches_are_told_apart(engine):
    spec = record(a=[record("Credit", n="int"), record("Debit", n="int")])

    assert engine.row(spec, b"\0\2") == {"a": {"Credit": {"n": 1}}}
    assert engine.row(spec, b"\2\2") == {"a": {"Debit": {"n": 1}}}


def test_equal_map_keys_are_both_kept(engine):
    row = engine.row(record(a=map_of("int")), items(counted(b"k") + b"\2", counted(b"k") + b"\4"))

    assert row == {"a": [{"key": "k", "value": 1}, {"key": "k", "value": 2}]}


def test_schema_that_only_a_registry_accepts(engine):
    spec = record(a="string", b={"type": "enum", "name": "E", "symbols": ["not-a-name"], "default": "?"})
    spec["fields"][0]["default"] = None

    assert engine.row(spec, counted(b"x") + b"\0") == {"a": "x", "b": "not-a-name"}


def test_nan_does_not_become_null(engine):
    assert engine.row(record(a="float"), b"\0\0\xc0\x7f") == {"a": "NaN"}


@pytest.mark.parametrize(
    ("type_", "avro", "reason"),
    [
        ("int", b"\2\0\0", "2 bytes are left after the last field"),
        (["null", "int"], varint(-1) + b"\2", "a: the union has no branch -1"),
        ({"type": "enum", "name": "E", "symbols": ["A"]}, varint(-1), "a: the enum has no symbol -1"),
        ("int", varint(2**31), "a: 2147483648 is too large for an int"),
        ("long", b"\xff" * 9 + b"\2", "a: a number is longer than 64 bits"),
        ("boolean", b"\2", "a: 2 is not a boolean"),
        ("bytes", varint(-1), "a: a length is negative"),
        (
            record("In", b=logical("int", "date")),
            varint(3_000_000),
            "a.b: 3000000 is outside the years 1 to 9999",
        ),
        (logical("long", "time-micros"), varint(-1), "a: -1 is not a time of day"),
    ],
)
def test_bad_value_is_refused_with_its_path(engine, type_, avro, reason):
    assert engine.invalid_record(record(a=type_), avro).startswith(reason)
