"""The six invariants of docs/guarantees.md."""

import signal
import sys
import textwrap
import time

import pytest

from kafka2bq.units import MiB
from kafka2bq_loadtest.service import ServiceProcess
from tests.e2e.job import headers

SEVERAL_COMMITS = 2.5  # seconds in which a wrong commit would have been made


def test_1_commit_never_passes_a_record_that_is_not_stored(job):
    job.inject("hang", containing="slow")
    service = job.start()
    job.send(job.events([0]))
    job.wait_until_committed(service)
    job.send(job.events([1], note="slow"))
    service.wait_until(lambda: job.stats().concurrent_requests, "the slow request")
    job.send(job.events([2]))
    service.wait_until(lambda: job.landed().rows == 2, "the later request to overtake it")
    time.sleep(SEVERAL_COMMITS)

    assert job.committed() == {0: 1}

    service.kill()
    job.bigquery.clear_faults()
    job.catch_up()
    assert set(job.ids()) == {0, 1, 2}


def test_2_memory_does_not_grow_with_lag(new_job):
    job = new_job(partitions=8).configure(flow={"max_in_flight_bytes": "8MiB"})
    job.bigquery.configure(keep="kafka")
    service = job.start()
    job.send(job.events([0]))
    job.wait_until_committed(service)
    base = service.peak_rss

    job.inject("quota")
    for partition in range(8):
        job.send(job.events(range(200), note="x" * 175_000), partition)  # 280 MB in all
    job.bigquery.clear_faults()
    job.wait_until_committed(service)

    assert job.landed().distinct == 1601
    assert service.peak_rss - base < 80 * MiB


def test_3_absent_bigquery_and_registry_cause_no_rebalance_and_no_dead_letter(job):
    job.with_dead_letters().send(job.events(range(10)))
    job.registry.fail_with(503)
    job.inject("server_error", on="all")
    service = job.start(kafka={"start_from": "earliest", "properties": {"session.timeout.ms": 2000}})
    member = job.kafka.members(job.group)

    service.wait_for("retrying", reason="registry")
    time.sleep(SEVERAL_COMMITS)
    job.registry.fail_with(None)
    service.wait_for("retrying", reason="bigquery_error")
    time.sleep(SEVERAL_COMMITS)
    assert job.committed() == {0: 0}
    job.bigquery.clear_faults()
    job.wait_until_committed(service)

    assert job.kafka.members(job.group) == member
    assert len(service.events("assigned")) == 1
    assert (job.ids(), job.dead_letters()) == (list(range(10)), [])


def test_4_result_from_an_earlier_epoch_commits_nothing(job):
    job.bigquery.configure(latency=1)
    job.send(job.events([0]))
    zombie = job.start(kafka={"properties": {"session.timeout.ms": 2000}})
    zombie.wait_until(lambda: job.stats().concurrent_requests, "a request in flight")
    zombie.signal(signal.SIGSTOP)
    job.bigquery.configure(latency=0)
    job.send(job.events([1, 2]))
    job.catch_up()

    zombie.signal(signal.SIGCONT)
    zombie.wait_for("evicted")
    zombie.wait_until(lambda: len(zombie.events("assigned")) == 2, "the zombie to join again")

    assert zombie.terminate() == 0
    assert job.committed() == {0: 3}
    assert [each for each in job.ids() if each] == [1, 2]


def test_5_each_error_is_retried_or_dead_lettered_or_blocks(job):
    job.with_dead_letters().send([*job.events([0]), *job.events([1], note="poison"), *job.events([2])])
    job.inject("server_error", times=2)
    job.inject("access_denied", times=1)
    job.inject("invalid_row", containing="poison")
    service = job.start()

    job.wait_until_committed(service)

    assert service.events("retrying", reason="bigquery_error")
    assert "roles/bigquery.dataEditor" in service.events("blocked", reason="bigquery_refused")[0]["cause"]
    assert [headers(letter)["kafka2bq.offset"] for letter in job.dead_letters()] == ["1"]
    assert job.ids() == [0, 2]


@pytest.mark.parametrize("ending", ["return", "raise asyncio.CancelledError"])
def test_6_background_task_that_ends_unasked_ends_the_process(job, ending):
    sabotage = f"""
        import asyncio
        from kafka2bq import cli, kafka

        async def run(self):
            {ending}

        kafka.Fetcher.run = run
        cli.main()
    """
    command = [sys.executable, "-c", textwrap.dedent(sabotage), "run"]

    with ServiceProcess(job.config(), command=command) as service:
        assert service.wait() == 1
        assert "ended unasked" in service.stderr
