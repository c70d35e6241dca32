"""Which partitions a fetch asks for, in which order, and for how much."""

import pytest

from kafka2bq.kafka.fetch_plan import FetchPlan, plan_fetch
from kafka2bq.runtime import Budget
from kafka2bq.units import KiB, MiB
from tests.unit.fetching import arrive, buffer_in, position_in, take

BACKLOG = 1000 * MiB


@pytest.fixture
def budget():
    return Budget(32 * MiB)


@pytest.fixture
def planned(budget):
    def plan(*positions, max_bytes=8 * MiB, partition_bytes=2 * MiB, now=0):
        return plan_fetch(positions, budget, max_bytes, partition_bytes, now)

    return plan


def numbers(plan):
    return [partition.number for partition, _, _ in plan.asked]


def test_every_partition_at_the_head_is_asked_for_from_its_offset(budget, planned):
    buffer = buffer_in(budget)
    positions = [position_in(buffer, number) for number in range(3000)]

    assert planned(*positions) == FetchPlan([(each.partition, 100, MiB) for each in positions], 0, False)


def test_partition_that_is_paused_or_backing_off_is_not_asked_for_and_forbids_a_long_wait(budget, planned):
    paused, backing_off = (position_in(buffer_in(budget), number) for number in range(2))
    paused.is_active, backing_off.retry_at = False, 5

    assert planned(paused, backing_off, now=4) == FetchPlan([], 0, True)
    assert numbers(planned(paused, backing_off, now=5)) == [1]


def test_table_without_room_is_left_out_and_the_others_are_not(budget, planned):
    full, other = buffer_in(budget), buffer_in(budget)
    positions = position_in(full, 0), position_in(full, 1, BACKLOG), position_in(other, 2)
    arrive(positions[0], MiB)

    plan = planned(*positions)

    assert (numbers(plan), plan.leaves_out) == ([2], True)


def test_slow_reader_is_asked_for_in_its_least_recently_served_partition_alone(budget, planned):
    buffer = buffer_in(budget)

    plan = planned(*(position_in(buffer, number, BACKLOG) for number in (2, 0, 1)))

    assert (numbers(plan), plan.expected_bytes, plan.leaves_out) == ([2], MiB, True)


def test_fast_reader_is_asked_for_in_as_many_partitions_as_the_answer_holds(budget, planned):
    buffer = buffer_in(budget)
    positions = [position_in(buffer, number, BACKLOG) for number in range(10)]
    for _ in range(9):
        buffer_in(budget)
    arrive(positions[0], 16 * MiB)
    take(positions[0])

    plan = planned(*positions)

    assert [(partition.number, most) for partition, _, most in plan.asked] == [(n, 2 * MiB) for n in range(4)]
    assert (plan.expected_bytes, plan.leaves_out) == (8 * MiB, True)


def test_limit_for_a_partition_is_never_above_the_setting(budget, planned):
    [(_, _, most)] = planned(position_in(buffer_in(budget), 0, BACKLOG), partition_bytes=KiB).asked

    assert most == KiB


def test_partitions_with_little_to_fetch_go_before_a_backlog(budget, planned):
    buffers = [buffer_in(budget) for _ in range(100)]
    sizes = [BACKLOG, 0, BACKLOG, KiB]

    plan = planned(*(position_in(buffers[number], number, size) for number, size in enumerate(sizes)))

    assert plan == FetchPlan(plan.asked, 2 * MiB + KiB, False)
    assert numbers(plan) == [1, 3, 0, 2]


def test_quiet_table_is_asked_for_when_backlogs_have_taken_all_the_shared_room(budget, planned):
    buffers = [buffer_in(budget) for _ in range(100)]
    budget.lease(budget.shared)

    plan = planned(position_in(buffers[0], 0, BACKLOG), position_in(buffers[1], 1, KiB))

    assert (numbers(plan), plan.leaves_out) == ([1], True)


def test_thousand_backlogs_are_asked_for_no_more_than_the_answer_holds(budget, planned):
    plan = planned(*[position_in(buffer_in(budget), number, BACKLOG) for number in range(1000)])

    assert (numbers(plan), plan.expected_bytes) == (list(range(8)), 8 * MiB)


def test_partition_that_got_none_of_its_records_goes_first(budget, planned):
    """Only the first is sure to get a batch that is larger than its limit."""
    positions = [
        position_in(buffer_in(budget), number, size) for number, size in enumerate([0, KiB, KiB, KiB])
    ]
    positions[2].is_starved = positions[3].is_starved = True

    assert numbers(planned(*positions)) == [2, 0, 1, 3]
