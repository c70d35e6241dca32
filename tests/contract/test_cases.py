"""The cases of tests/data/cases.json, from a topic to what Google's client reads back."""

import json
import math
from datetime import date, datetime, time
from decimal import Decimal

import pytest

from tests.contract.survey import VARIANTS, survey
from tests.engine.test_cases import LANDING, REFUSED, schema_of

pytestmark = pytest.mark.parametrize("variant", VARIANTS)

SQL_NAMES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL"}


@pytest.fixture(scope="module")
def outcomes(open_job):
    cases = LANDING | REFUSED
    inputs = {name: (schema_of(case), [bytes.fromhex(case["hex"])]) for name, case in cases.items()}
    return survey(open_job, inputs)


def sql_type(column):
    element = SQL_NAMES.get(column.field_type, column.field_type)
    if column.fields:
        element = f"STRUCT<{', '.join(f'{each.name} {sql_type(each)}' for each in column.fields)}>"
    return f"ARRAY<{element}>" if column.mode == "REPEATED" else element


def spelled(value):
    """As cases.json spells it."""
    match value:
        case dict():
            return {name: spelled(each) for name, each in value.items()}
        case list():
            return [spelled(each) for each in value]
        case float() if not math.isfinite(value):
            return str(Decimal(value))
        case Decimal():
            return str(value)
        case bytes():
            return value.hex()
        case datetime() | time():
            return value.isoformat(timespec="microseconds").removesuffix("+00:00")
        case date():
            return value.isoformat()
    return value


@pytest.mark.parametrize("name", LANDING)
def test_value_lands(outcomes, variant, name):
    outcome, case = outcomes[variant, name], LANDING[name]

    assert outcome.letters == []
    assert [sql_type(column) for column in outcome.columns] == [case["column"]]
    # As text, because 0 == 0.0 == False.
    assert json.dumps(spelled(outcome.rows)) == json.dumps([{"a": case["value"]}])


@pytest.mark.parametrize("name", REFUSED)
def test_record_is_dead_lettered(outcomes, variant, name):
    outcome = outcomes[variant, name]

    assert outcome.rows == []
    assert [letter["kafka2bq.stage"] for letter in outcome.letters] == ["decode"]
