"""The comparison that all the surfaces rest on."""

import pytest

from tests.release.facts import broken, shape

RESULT = {"rows": 1, "seconds": 0.5, "verdict": "passed", "partitions": [{"runs": [[1, 2]]}]}


def faults(later):
    pinned, present = (set(shape("json", each, exact=(".verdict",))) for each in (RESULT, later))
    return broken(pinned, present)


def test_new_keys_and_other_numbers_break_nothing():
    assert faults(RESULT | {"rows": 7, "seconds": 2, "tables": ["orders"]}) == []


@pytest.mark.parametrize(
    ("change", "lost"),
    [
        ({"rows": 1.5}, "json.rows is an integer"),
        ({"seconds": "0.5"}, "json.seconds is a number"),
        ({"verdict": "ok"}, 'json.verdict = "passed"'),
        ({"partitions": [{"runs": [["1", "2"]]}]}, "json.partitions[].runs[][] is an integer"),
    ],
)
def test_another_type_or_value_is_a_break(change, lost):
    assert faults(RESULT | change) == [f"No longer true: {lost}"]


def test_only_a_new_command_may_require_more():
    pinned = {"backfill exists", "backfill requires --table"}
    present = {"backfill exists", "backfill requires --topic", "reset exists", "reset requires --to"}

    assert broken(pinned, present) == ["New demand: backfill requires --topic"]
