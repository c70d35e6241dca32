import asyncio
from array import array
from itertools import accumulate

from hypothesis import given, settings
from hypothesis import strategies as st

from kafka2bq.bigquery.batch import Backlog, PendingWrite, WriteResult
from kafka2bq.model import BlockedError, InvalidRecord, Rows
from tests.unit.support import settle


def write(text, first_offset=0, version=1, arrived=0.0):
    """A row for each word, at every other offset so that a row's number cannot pass for its offset."""
    rows = text.encode().split()
    offsets = range(first_offset, first_offset + 2 * len(rows), 2)
    encoded = Rows(b"".join(rows), array("q", accumulate(map(len, rows))), array("q", offsets))
    return PendingWrite(encoded, version, arrived)


def backlog_of(*parcels):
    backlog = Backlog()
    for each in parcels:
        backlog.add(each)
    return backlog


def batch_of(*parcels):
    return backlog_of(*parcels).take(max_bytes=1000, max_rows=1000)


def text(batch):
    return b"".join(batch.data).decode()


def drain(backlog, max_bytes=1000, max_rows=1000):
    batches = []
    while backlog:
        batches.append(backlog.take(max_bytes, max_rows))
    return batches


def test_request_fills_across_parcels_up_to_its_bytes():
    backlog = backlog_of(write("aa bb"), write("cc dd ee"))
    assert list(map(text, drain(backlog, max_bytes=6))) == ["aabbcc", "ddee"]


def test_request_stops_at_its_rows():
    assert list(map(text, drain(backlog_of(write("a b c"), write("d e")), max_rows=2))) == ["ab", "cd", "e"]


def test_oversized_row_goes_alone():
    assert list(map(text, drain(backlog_of(write("a bbbbbb c")), max_bytes=3))) == ["a", "bbbbbb", "c"]


def test_rows_for_two_versions_of_a_table_never_share_a_request():
    batches = drain(backlog_of(write("a"), write("b"), write("c", version=2)))
    assert [(text(batch), batch.version) for batch in batches] == [("ab", 1), ("c", 2)]


def test_backlog_knows_the_size_and_age_of_what_is_left():
    backlog = backlog_of(write("a b", arrived=1.0), write("ccc", arrived=2.0))
    backlog.take(max_bytes=1000, max_rows=1)
    assert (backlog.nbytes, backlog.waiting_since) == (4, 1.0)
    backlog.take(max_bytes=1000, max_rows=1)
    assert (backlog.nbytes, backlog.waiting_since) == (3, 2.0)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    parcels=st.lists(st.lists(st.text("abc", min_size=1, max_size=6), min_size=1, max_size=6), max_size=4),
    max_bytes=st.integers(1, 20),
    max_rows=st.integers(1, 6),
)
def test_every_row_leaves_once_in_order_and_within_the_limits(parcels, max_bytes, max_rows):
    backlog = backlog_of(*(write(" ".join(rows)) for rows in parcels))
    batches = drain(backlog, max_bytes, max_rows)
    assert [text(batch.only([row])) for batch in batches for row in range(len(batch))] == [
        row for rows in parcels for row in rows
    ]
    assert all(len(batch) <= max_rows for batch in batches)
    assert all(len(batch) == 1 or len(text(batch)) <= max_bytes for batch in batches)
    assert backlog.nbytes == 0


def test_selections_number_their_rows_afresh():
    batch = batch_of(write("a b c"), write("d e"))
    assert list(map(text, batch.halves())) == ["ab", "cde"]
    assert text(batch.only({4, 0, 2, 3})) == "acde"
    assert text(batch.only({4, 0, 2, 3}).only([1, 3])) == "ce"


def test_refusals_reach_their_own_parcel_with_the_kafka_offset():
    first, second = write("a b", first_offset=10), write("c d", first_offset=50)
    batch_of(first, second).refuse({3: "too long", 1: "not a date"})
    assert first.result.invalid == [InvalidRecord(12, "write", "not a date")]
    assert second.result.invalid == [InvalidRecord(52, "write", "too long")]


async def test_receipt_comes_only_when_every_row_is_accounted_for():
    rows, error = write("a b c d"), BlockedError("table", "gone")
    batch, outcome = batch_of(rows), asyncio.create_task(rows.outcome())
    batch.only([0]).land()
    batch.refuse({1: "invalid"})
    await settle()
    assert not outcome.done()

    batch.only([2, 3]).give_back(error)
    assert await outcome == WriteResult(1, [InvalidRecord(2, "write", "invalid")], [range(4, 7)], error)
