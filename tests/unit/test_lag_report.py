import pytest

from kafka2bq.model import Partition
from kafka2bq.operations.lag_report import Reading, lag_report
from kafka2bq.units import spell_duration

A, B = Partition("t", 0), Partition("t", 1)
OWNERS = {A: "slow", B: "quick"}


def after_ten_seconds(reached, ends, within=100):
    before = Reading(0, {A: 0, B: 0}, {A: 50_000, B: 100}, OWNERS)
    return lag_report(before, Reading(10, reached, ends, OWNERS), within)


def test_replicas_are_counted_by_the_member_that_is_behind():
    result = after_ten_seconds(reached={A: 3000, B: 1000}, ends={A: 51_000, B: 1100})

    assert [(each.partition, each.lag_records) for each in result.partitions] == [(0, 48_000), (1, 100)]
    assert [each.catch_up_seconds for each in result.partitions] == [240, 0]
    assert (result.total.produced_per_second, result.total.consumed_per_second) == (200, 400)
    assert result.skew == pytest.approx(2, abs=0.01)
    assert result.replicas_needed == 3  # (200 + 48,100 / 100) a second, at 300 each


def test_group_that_commits_nothing_never_catches_up():
    result = after_ten_seconds(reached={A: 0, B: 0}, ends={A: 50_000, B: 100})

    assert (result.total.catch_up_seconds, result.replicas_needed) == (None, None)


@pytest.mark.parametrize(
    ("seconds", "text"), [(0.2, "0s"), (59.6, "1m"), (1800, "30m"), (3725, "1h 2m"), (86_460, "1d")]
)
def test_duration_is_spelled_in_two_units(seconds, text):
    assert spell_duration(seconds) == text
