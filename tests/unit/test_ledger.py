from itertools import count

from hypothesis import given, settings
from hypothesis import strategies as st

from kafka2bq.ledger import Ledger
from kafka2bq.model import ENDLESS

LAST = 40
offsets = st.integers(0, LAST)


def runs(first, last):
    ends = st.integers(first, last)
    return st.tuples(ends, ends).map(lambda pair: range(*sorted(pair)))


chunks = runs(0, LAST).flatmap(
    lambda chunk: st.tuples(st.just(chunk), st.lists(runs(chunk.start, chunk.stop), max_size=3))
)


def test_acknowledged_waits_for_the_slowest_earlier_chunk():
    ledger = Ledger(100)
    ledger.finish(110, 120)
    ledger.finish(120, 130)
    assert ledger.acknowledged == 100
    ledger.finish(100, 110)
    assert ledger.acknowledged == 130


def test_reading_again_covers_only_the_holes():
    ledger = Ledger(0)
    ledger.finish(0, 10, holes=[range(7, 8), range(2, 4)])
    assert [ledger.next_gap(each) for each in (0, 4, 8)] == [range(2, 4), range(7, 8), range(10, ENDLESS)]


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(start=offsets, chunks=st.lists(chunks, max_size=8))
def test_ledger_agrees_with_a_set_of_finished_offsets(start, chunks):
    ledger, finished = Ledger(start), set(range(start))

    def next_gap(offset):
        first = next(each for each in count(offset) if each not in finished)
        return range(first, min((each for each in finished if each > first), default=ENDLESS))

    for chunk, holes in chunks:
        ledger.finish(chunk.start, chunk.stop, holes)
        finished |= set(chunk).difference(*holes)
        assert ledger.acknowledged == next_gap(0).start
    assert [ledger.next_gap(each) for each in range(LAST + 2)] == [next_gap(each) for each in range(LAST + 2)]


def test_finished_ranges_are_those_beyond_the_first_gap():
    ledger = Ledger(10, [range(30, 35), range(15, 20), range(20, 22)])
    assert (ledger.finished, ledger.has_gaps) == ([range(15, 22), range(30, 35)], True)

    ledger.finish(10, 15)
    assert (ledger.acknowledged, ledger.finished) == (22, [range(30, 35)])

    ledger.finish(22, 30)
    assert (ledger.acknowledged, ledger.finished, ledger.has_gaps) == (35, [], False)


def test_ranges_that_it_starts_with_may_reach_back_before_its_start():
    ledger = Ledger(10, [range(2, 4), range(8, 12), range(14, 15)])

    assert (ledger.acknowledged, ledger.finished) == (12, [range(14, 15)])


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(start=offsets, chunks=st.lists(chunks, max_size=8))
def test_next_owner_that_is_given_the_ranges_has_the_same_gaps(start, chunks):
    ours = Ledger(start)
    for chunk, holes in chunks:
        ours.finish(chunk.start, chunk.stop, holes)

    theirs = Ledger(ours.acknowledged, ours.finished)

    assert list(map(theirs.next_gap, range(LAST + 2))) == list(map(ours.next_gap, range(LAST + 2)))
