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


def test_without_a_topic_one_invalid_record_blocks_and_the_earliest_is_named():
    limit = DeadLetterLimit(DeadLettersConfig())
    assert limit.objection(1000, []) is None

    error = limit.objection(1000, [invalid_at(9), invalid_at(4, "a is too long.")])

    assert error.reason == "bad_record"
    assert str(error).startswith(
        "The record at offset 4 cannot become a row: a is too long. Set dead_letters"
    )


def test_objection_names_the_ratio_and_a_record():
    error = limit_of(0.025).objection(0, [invalid_at(offset) for offset in range(7, 107)])

    assert error.reason == "too_many_bad_records"
    assert str(error).startswith("Over 2.5% of the recent records are invalid. The record at offset 7 ")


def test_records_that_the_config_asks_for_do_not_count():
    limit = DeadLetterLimit(DeadLettersConfig(topic="dead"), asked_for=["it is listed"])

    assert limit.objection(0, [invalid_at(0, "it is listed")] * 5000) is None
    assert admits(limit, seen=99, invalid=99)
    assert not admits(limit, seen=1, invalid=1)


@pytest.mark.parametrize(("invalid", "admitted"), [(200, True), (201, False)])
def test_valid_records_that_the_owner_counts_up_count_once(invalid, admitted):
    limit = limit_of(0.1)
    limit.valid += 1800
    assert not admits(limit, seen=5000, invalid=5000)

    assert admits(limit, seen=invalid, invalid=invalid) == admitted
