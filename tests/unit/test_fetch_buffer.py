"""How much is fetched ahead of a reader, and how that is accounted for."""

from types import SimpleNamespace

import pytest

from kafka2bq.kafka import OffsetLost
from kafka2bq.runtime import Budget
from kafka2bq.units import KiB, MiB
from tests.unit.fetching import arrive, buffer_in, position_in, take


@pytest.fixture
def budget():
    return Budget(64 * MiB)


@pytest.fixture
def buffer(budget):
    return buffer_in(budget)


def test_there_is_no_room_until_half_is_taken(buffer):
    position = position_in(buffer)
    assert buffer.room(now=0) == 256 * KiB

    first = arrive(position, 100 * KiB)
    assert buffer.room(now=0) == 256 * KiB - first.nbytes
    arrive(position, 100 * KiB)
    assert buffer.room(now=0) == 0

    take(position)
    assert buffer.room(now=0) == 256 * KiB - first.nbytes


def test_room_is_never_more_than_the_accounts(budget, buffer):
    budget.lease(budget.limit - 5)

    assert buffer.room(now=0) == 5


@pytest.mark.parametrize(("pace", "room"), [(10 * KiB, 256 * KiB), (4 * MiB, 4 * MiB), (40 * MiB, 16 * MiB)])
def test_room_is_about_a_second_of_what_the_reader_takes_and_shrinks_when_it_stops(buffer, pace, room):
    position = position_in(buffer)
    for tick in range(101):
        arrive(position, pace // 20)
        take(position, now=tick / 20)

    assert buffer.room(now=5) == pytest.approx(room, rel=0.05)
    assert buffer.room(now=15) == 256 * KiB


def test_position_waits_until_its_last_chunk_is_taken(budget, buffer):
    first, second = position_in(buffer, 0), position_in(buffer, 1)
    for position in second, first, second:
        arrive(position, KiB)

    take(second)
    assert list(buffer.waiting.values()) == [second, first]
    take(second)
    assert list(buffer.waiting.values()) == [first]
    take(first)
    assert (buffer.waiting, budget.used) == ({}, 0)


def test_error_keeps_a_position_waiting_after_its_chunks(buffer):
    arrive(position := position_in(buffer), KiB)
    position.error = OffsetLost()

    take(position)

    assert list(buffer.waiting.values()) == [position]


def test_chunk_that_is_read_in_part_stays_and_what_is_open_of_it_counts(budget, buffer):
    positions = [position_in(buffer, number) for number in range(2)]
    whole, part = (arrive(position, KiB) for position in positions)
    size = part.nbytes
    whole.first_offset, part.reader = whole.next_offset, SimpleNamespace(nbytes=MiB)

    buffer.taken(positions, 2 * size, now=0)
    assert ([list(each.chunks) for each in positions], budget.used) == ([[], [part]], size + MiB)

    part.first_offset, part.reader = part.next_offset, None
    buffer.taken(positions[1:], size + MiB, now=0)
    assert budget.used == 0


def test_clearing_a_position_gives_back_its_bytes_alone(budget, buffer):
    cleared, other = position_in(buffer, 0), position_in(buffer, 1)
    *_, kept = (arrive(position, KiB) for position in (cleared, cleared, other))
    cleared.error = OffsetLost()

    buffer.clear(cleared)

    assert (len(cleared.chunks), cleared.error) == (0, None)
    assert (list(buffer.waiting.values()), budget.used) == ([other], kept.nbytes)
