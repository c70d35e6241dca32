from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from kafka2bq_loadtest.stack.bigquery import Fault
from kafka2bq_loadtest.stack.bigquery.faults import Injected
from kafka2bq_loadtest.stack.bigquery.storage.limits import InsertIds, Window
from kafka2bq_loadtest.stack.lifecycle import wait_until
from tests.standin.support import TABLE, column, failure, row_errors


@pytest.mark.parametrize(
    ("kind", "expected", "stored"),
    [
        ("server_error", (503, "backendError"), [2]),
        ("error_after_store", (503, "backendError"), [1, 2]),
        ("rate_limit", (403, "rateLimitExceeded"), [2]),
        ("quota", (403, "quotaExceeded"), [2]),
        ("access_denied", (403, "accessDenied"), [2]),
        ("billing", (403, "billingNotEnabled"), [2]),
        ("blocked", (403, "blocked"), [2]),
        ("not_found", (404, "notFound"), [2]),
    ],
)
def test_a_refusal_strikes_as_often_as_asked(kind, expected, stored, numbers, insert, stand_in):
    stand_in.inject(Fault(kind, times=1))
    assert failure(insert({"n": 1})) == expected
    insert({"n": 2})
    assert numbers() == stored
    assert stand_in.stats(TABLE).faults == {kind: 1}


@pytest.mark.parametrize(("kind", "stored"), [("drop", []), ("drop_after_store", [1])])
def test_a_dropped_connection(kind, stored, numbers, insert, stand_in):
    stand_in.inject(Fault(kind))
    with pytest.raises(requests.ConnectionError):
        insert({"n": 1})
    assert numbers() == stored


def test_requests_hang_until_faults_are_cleared(numbers, insert, stand_in):
    stand_in.inject(Fault("hang"))
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(insert, {"n": 1}) for _ in range(3)]
        wait_until(lambda: stand_in.stats(TABLE).faults["hang"] == 3, "three hung requests")
        stand_in.clear_faults()
    assert all(isinstance(call.exception(), requests.ConnectionError) for call in calls)
    assert stand_in.stats(TABLE).peak_concurrent_requests == 3
    assert numbers() == []


def test_too_large_is_not_json(numbers, insert, stand_in):
    stand_in.inject(Fault("too_large"))
    response = insert({"n": 1})
    assert (response.status_code, response.text[:15]) == (413, "<!DOCTYPE html>")


def test_row_errors_store_exactly_the_unlisted_rows(numbers, insert, stand_in):
    stand_in.inject(Fault("row_errors"))
    errors = row_errors(insert(*({"n": n} for n in range(60))))
    assert set(errors.values()) == {"backendError", "timeout"}
    assert numbers() == [n for n in range(60) if n not in errors]


def test_content_provokes_a_fault(numbers, insert, stand_in):
    stand_in.inject(Fault("bad_request", containing="666"), Fault("invalid_row", containing="777"))
    assert failure(insert({"n": 1}, {"n": 666})) == (400, "badRequest")
    assert row_errors(insert({"n": 2}, {"n": 777})) == {0: "stopped", 1: "invalid"}
    insert({"n": 3})
    assert numbers() == [3]


def test_a_fault_keeps_to_its_table_its_calls_and_its_time(numbers, create, insert, api, stand_in):
    stand_in.inject(Fault("quota", table="d.other", on="tables"), Fault("blocked", on="all", seconds=0))
    assert failure(create(column("a"), name="other")) == (403, "quotaExceeded")
    assert failure(insert({}, table="other")) == (404, "notFound")
    assert api("GET", "/t").ok


def test_chance_repeats_itself(numbers, insert, stand_in):
    def outcomes():
        stand_in.clear_faults()
        stand_in.inject(Fault("server_error", probability=0.5))
        return [insert({"n": 1}).ok for _ in range(12)]

    first = outcomes()
    assert set(first) == {True, False}
    assert outcomes() == first


def test_a_token_is_required_once_set(numbers, api, stand_in):
    stand_in.configure(token="secret")
    assert api("GET", "/t").status_code == 401
    assert api("GET", "/t", headers={"Authorization": "Bearer secret"}).ok
    assert numbers() == []


def test_throughput_beyond_the_quota_is_refused(numbers, insert, stand_in):
    stand_in.configure(max_bytes_per_second=0)
    assert failure(insert({"n": 1})) == (403, "quotaExceeded")


def test_one_table_can_be_held_to_a_rate(numbers, create, insert, stand_in):
    create(column("n", "INT64"), name="other")
    stand_in.inject(Fault("quota", table=TABLE, above_bytes_per_second=0.01))
    assert insert({"n": 1}).ok
    assert failure(insert({"n": 2})) == (403, "quotaExceeded")
    assert insert({"n": 3}, table="other").ok
    assert numbers() == [1]


@pytest.mark.parametrize("size", [10, 1000])
def test_the_rate_holds_for_requests_of_any_size(size):
    injected = Injected(Fault("quota", above_bytes_per_second=100), strikes_left=1, ends_at=0)
    spared = sum(size for tick in range(10_000) if injected.spares(size, now=tick / 100))
    assert 100 * 100 <= spared <= 100 * 101 + size


def test_a_window_reopens():
    window = Window(seconds=1)
    assert [window.admit(now, limit=10, amount=6) for now in (0, 0.5, 0.9, 1)] == [True, True, False, True]


def test_insert_ids_are_forgotten_after_a_minute():
    ids = InsertIds()
    assert [ids.first_sightings(now, ["a"]) for now in (0, 59, 60)] == [[True], [False], [True]]
