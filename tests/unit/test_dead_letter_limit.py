import pytest

from kafka2bq.dead_letters import DeadLetterLimit


def test_a_few_bad_records_are_too_few_to_judge():
    breaker = DeadLetterLimit(0.1)
    assert breaker.admits(seen=99, bad=99)
    assert not breaker.admits(seen=1, bad=1)


def test_the_ratio_itself_is_admitted_and_more_is_not():
    assert DeadLetterLimit(0.1).admits(seen=2000, bad=200)
    assert not DeadLetterLimit(0.1).admits(seen=2000, bad=201)


def test_steady_trickle_of_bad_records_never_trips():
    breaker = DeadLetterLimit(0.1)
    assert all(breaker.admits(seen=1000, bad=90) for _ in range(200))


def test_long_good_history_does_not_hide_a_bad_deploy():
    breaker = DeadLetterLimit(0.1)
    breaker.admits(seen=50_000_000, bad=0)
    admitted = sum(100 for _ in range(1000) if breaker.admits(seen=100, bad=100))
    assert 900 <= admitted <= 1100


def test_refused_records_do_not_count_since_they_are_read_again():
    breaker = DeadLetterLimit(0.1)
    assert not breaker.admits(seen=5000, bad=5000)
    assert breaker.admits(seen=2000, bad=200)


@pytest.mark.parametrize(("bad", "admitted"), [(1, True), (3, False)])
def test_small_ratio_is_enforced_as_given(bad, admitted):
    breaker = DeadLetterLimit(0.001)
    assert all(breaker.admits(seen=2000, bad=bad) for _ in range(1000)) == admitted


def test_ratio_of_zero_forgets_no_bad_record():
    breaker = DeadLetterLimit(0)
    assert sum(breaker.admits(seen=1_000_000, bad=1) for _ in range(200)) == 99


def test_ratio_of_one_admits_everything():
    breaker = DeadLetterLimit(1)
    assert all(breaker.admits(seen=777, bad=777) for _ in range(100))
