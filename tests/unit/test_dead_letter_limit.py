import pytest

from kafka2bq.config.sections import DeadLettersConfig
from kafka2bq.dead_letters import DeadLetterLimit
from kafka2bq.model import InvalidRecord, Record


def limit_of(ratio):
    return DeadLetterLimit(DeadLettersConfig(topic="dead", max_ratio=ratio))


def invalid_at(offset, reason="it is not Avro"):
    return InvalidRecord(Record(offset, 0, None, b""), "decode", reason)


def admits(limit, seen, invalid):
    return limit.objection(seen - invalid, [invalid_at(0)] * invalid) is None


def test_a_few_invalid_records_are_too_few_to_judge():
    limit = limit_of(0.1)
    assert admits(limit, seen=99, invalid=99)
    assert not admits(limit, seen=1, invalid=1)


def test_the_ratio_itself_is_admitted_and_more_is_not():
    assert admits(limit_of(0.1), seen=2000, invalid=200)
    assert not admits(limit_of(0.1), seen=2000, invalid=201)


def test_steady_trickle_of_invalid_records_never_trips():
    limit = limit_of(0.1)
    assert all(admits(limit, seen=1000, invalid=90) for _ in range(200))


def test_long_good_history_does_not_hide_a_bad_deploy():
    limit = limit_of(0.1)
    admits(limit, seen=50_000_000, invalid=0)
    admitted = sum(100 for _ in range(1000) if admits(limit, seen=100, invalid=100))
    assert 900 <= admitted <= 1100


def test_records_that_block_do_not_count_since_they_are_read_again():
    limit = limit_of(0.1)
    assert not admits(limit, seen=5000, invalid=5000)
    assert admits(limit, seen=2000, invalid=200)


@pytest.mark.parametrize(("invalid", "admitted"), [(1, True), (3, False)])
def test_small_ratio_is_enforced_as_given(invalid, admitted):
    limit = limit_of(0.001)
    assert all(admits(limit, seen=2000, invalid=invalid) for _ in range(1000)) == admitted


def test_ratio_of_zero_forgets_no_invalid_record():
    limit = limit_of(0)
    assert sum(admits(limit, seen=1_000_000, invalid=1) for _ in range(200)) == 99


def test_ratio_of_one_admits_everything():
    limit = limit_of(1)
    assert all(admits(limit, seen=777, invalid=777) for _ in range(100))
