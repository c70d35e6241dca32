"""Small inputs whose right values were worked out apart from either engine."""

import base64
import json
from pathlib import Path

import pytest

from kafka2bq.mapping import columns_for
from tests.engine.support import NO_METADATA, parse, record, sql

CASES = json.loads((Path(__file__).parents[1] / "data" / "cases.json").read_text())["cases"]
LANDING = {case["name"]: case for case in CASES if not case.get("dead_letter")}
REFUSED = {case["name"]: case for case in CASES if case.get("dead_letter")}

READERS = {
    "INT64": int,
    "BYTES": lambda text: base64.b64decode(text, validate=True).hex(),
    "TIMESTAMP": lambda text: text.removesuffix("Z"),
    "JSON": json.loads,
}


def schema_of(case):
    spec = record(a=case["type"])
    if "default" in case:
        spec["fields"][0]["default"] = case["default"]
    return spec


def read_back(column, value):
    if column.mode == "REPEATED":
        return [read_one(column, item) for item in value or ()]
    return None if value is None else read_one(column, value)


def read_one(column, value):
    if column.type == "RECORD":
        assert value.keys() <= {field.name for field in column.fields}
        return {field.name: read_back(field, value.get(field.name)) for field in column.fields}
    return READERS.get(column.type, lambda same: same)(value)


@pytest.mark.parametrize("case", LANDING.values(), ids=LANDING)
def test_value_lands(engine, case):
    [column] = columns_for(parse(schema_of(case)), NO_METADATA)
    row = engine.row(schema_of(case), bytes.fromhex(case["hex"]))

    assert sql(column) == f"a {case['column']}"
    # As text, because 0 == 0.0 == False.
    assert json.dumps(read_back(column, row.get("a"))) == json.dumps(case["value"])


@pytest.mark.parametrize("case", REFUSED.values(), ids=REFUSED)
def test_record_is_invalid(engine, case):
    encoded = engine.encode(schema_of(case), bytes.fromhex(case["hex"]))

    assert len(encoded.rows) == 0
    assert [(each.offset, each.stage) for each in encoded.invalid.values()] == [(0, "decode")]
