import pytest
from fastavro.schema import to_parsing_canonical_form

from kafka2bq.formats.avro.single_object import canonical_form, marker
from tests.engine.support import array, counted, decimal, fixed, map_of, parse, record, rows

SPEC = record(n="long", text="string")


def test_canonical_form_is_fastavros():
    kind = {"type": "enum", "name": "Kind", "doc": "Dropped", "symbols": ["A", "B"]}
    inner = record("other.Inner", id=fixed(4), price=decimal(9, 2), outer=["null", "shop.Order"])
    spec = record("Order", kinds=array(kind), by_name=map_of("Kind"), inner=inner) | {"namespace": "shop"}

    assert canonical_form(parse(spec)) == to_parsing_canonical_form(spec)


@pytest.mark.parametrize(("spec", "number"), [("null", 7195948357588979594), ("int", 8247732601305521295)])
def test_fingerprints_that_the_avro_project_publishes(spec, number):
    assert marker(parse(spec)) == b"\xc3\1" + number.to_bytes(8, "little")


def test_mixes_with_bare_avro_that_starts_with_the_same_magic(engine):
    bare = b"\xc3\1" + counted(b"long enough")

    encoded = engine.encode(SPEC, bare, marker(parse(SPEC)) + bare)

    assert rows(encoded) == [{"n": "-98", "text": "long enough"}] * 2


def test_another_fingerprint_is_named(engine):
    other = marker(parse("int"))

    reason = engine.invalid_record(SPEC, other + b"\2")

    assert f"fingerprint {other[2:].hex()}, but that of avro.schema_file is" in reason


def test_damage_under_the_right_fingerprint_is_not_blamed_on_it(engine):
    assert engine.invalid_record(SPEC, marker(parse(SPEC)) + b"\2") == "text: the message ends too soon"
