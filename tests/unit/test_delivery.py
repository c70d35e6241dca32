"""What a partition does differently at least once and exactly once."""

import pytest

from kafka2bq.bigquery import FlushIntent
from kafka2bq.model import ENDLESS, BlockedError, Position
from kafka2bq.pipeline.metadata import Metadata
from kafka2bq.pipeline.partition import Commit, Phase
from tests.unit.partitions import BLOCKED, ROOM, STREAM, TIME, TRANSIENT, Driver


@pytest.fixture
def at_least_once():
    (driver := Driver(exactly_once=False)).start()
    return driver


@pytest.fixture
def exactly_once():
    (driver := Driver(exactly_once=True)).start()
    return driver


def leave_a_gap(driver, error):
    """From 110 to 120, with rows on both sides."""
    driver.write(100, 110)
    driver.take(110, 120)
    driver.write(120, 130)
    driver.give_back(110, 120, error)
    driver.state.rewind(now=0)


def intent_at(offset, flush_to, next_offset):
    intent = FlushIntent(STREAM, flush_to, next_offset, TIME)
    return Commit(Metadata(intent).at(offset, ROOM), intent)


def test_at_least_once_commits_what_is_acknowledged_in_one_step(at_least_once):
    at_least_once.take(100, 110)
    assert at_least_once.next_commit() is None

    at_least_once.land(100, 110)
    assert at_least_once.next_commit() == Commit(Position(110))


def test_at_least_once_keeps_and_commits_what_landed_beyond_a_gap(at_least_once):
    leave_a_gap(at_least_once, TRANSIENT)

    assert (at_least_once.state.span.start, at_least_once.state.rereads_until) == (110, 130)
    assert at_least_once.commit_all() == Position(110, "kafka2bq-finished:110,10+10")

    at_least_once.write(110, 120)
    assert at_least_once.commit_all() == Position(130)


def test_exactly_once_commits_an_intent_at_the_old_offset_then_flushes_then_advances(exactly_once):
    state = exactly_once.state
    exactly_once.write(100, 110)
    commit = exactly_once.next_commit()
    assert commit == intent_at(100, flush_to=4, next_offset=110)
    assert (state.intent, state.visible) == (None, 100)

    state.commit_stored(commit)
    assert (state.intent, state.visible, state.leaves_intent) == (commit.intent, 100, True)

    assert state.flushed(commit.intent) == 5
    assert (state.visible, exactly_once.next_commit()) == (110, Commit(Position(110)))


def test_intent_whose_commit_failed_is_not_flushed(exactly_once):
    exactly_once.write(100, 110)
    commit = exactly_once.next_commit()

    exactly_once.state.commit_failed(TRANSIENT)

    assert (exactly_once.state.intent, exactly_once.next_commit()) == (None, commit)


def test_no_commit_erases_an_intent_and_the_next_one_rides_with_the_advance(exactly_once):
    exactly_once.write(100, 110)
    exactly_once.state.commit_stored(commit := exactly_once.next_commit())
    exactly_once.write(110, 120)
    assert exactly_once.next_commit() is None
    assert exactly_once.state.has_more_to_commit(ROOM)

    exactly_once.state.flushed(commit.intent)

    assert exactly_once.next_commit() == intent_at(110, flush_to=9, next_offset=120)


def test_offsets_without_rows_need_no_intent(exactly_once):
    exactly_once.take(100, 110)
    exactly_once.state.settle(100, 110)

    assert exactly_once.next_commit() == Commit(Position(110))


def test_rows_beyond_a_gap_are_neither_flushed_nor_committed_and_are_read_again(exactly_once):
    leave_a_gap(exactly_once, TRANSIENT)

    assert exactly_once.next_commit() == intent_at(100, flush_to=4, next_offset=110)
    assert exactly_once.commit_all() == Position(110)
    assert exactly_once.state.ledger.next_gap(110) == exactly_once.state.span == range(110, ENDLESS)
    assert exactly_once.unflushed.spoiled == STREAM


def test_gap_that_cost_a_stream_is_tried_alone_until_it_lands(exactly_once):
    state = exactly_once.state
    leave_a_gap(exactly_once, BLOCKED)

    state.retry(now=100)
    assert (state.phase, state.span) == (Phase.STREAMING, range(110, 120))
    exactly_once.take(110, 120)
    exactly_once.give_back(110, 120, BLOCKED)
    state.rewind(now=100)

    state.retry(now=200)
    assert (state.phase, state.span) == (Phase.STREAMING, range(110, 120))
    exactly_once.write(110, 120)
    state.rewind(now=200)

    assert (state.phase, state.span, state.obstacle) == (Phase.STREAMING, range(120, ENDLESS), None)


def test_appends_share_the_error_of_a_flush_until_it_works(exactly_once):
    exactly_once.write(100, 110)
    exactly_once.state.commit_stored(commit := exactly_once.next_commit())

    exactly_once.state.flush_failed(BLOCKED)
    with pytest.raises(BlockedError, match="It is gone"):
        exactly_once.unflushed.check()

    exactly_once.state.flushed(commit.intent)
    assert exactly_once.unflushed.error is None


def test_stream_of_our_own_that_is_gone_does_not_pass_for_flushed(exactly_once):
    exactly_once.write(100, 110)
    exactly_once.state.commit_stored(commit := exactly_once.next_commit())

    assert not exactly_once.state.stream_gone(commit.intent)
    assert (exactly_once.state.visible, exactly_once.next_commit()) == (100, None)
