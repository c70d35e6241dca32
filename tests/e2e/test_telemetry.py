"""What the metrics and probes say while things go wrong."""

import signal
import sys
import textwrap
import time

import pytest

from kafka2bq_loadtest.service import MODES, ServiceProcess
from tests.e2e.metrics import get, series, total, wait_for

HOUR = 3600


def probes(service):
    return get(service, "livez").status_code, get(service, "readyz").status_code


@pytest.mark.parametrize("mode", ["insert_all", "exactly_once"])
def test_outage_leaves_probes_green_while_lag_rises_and_bigquery_is_named(new_job, mode):
    job = new_job(partitions=2, topic_config={"retention.ms": str(10 * HOUR * 1000)})
    job.bigquery.configure(keep="kafka")
    job.inject("quota")
    an_hour_ago = int(time.time() - HOUR) * 1000
    job.send(job.events(range(100), note="x" * 50_000), timestamp=an_hour_ago)  # Five times the budget.
    service = job.start(flow={"max_in_flight_bytes": "1MiB"}, bigquery=MODES[mode])
    wait_for(service, "lag_records", lambda lag: lag == 100)
    wait_for(service, "retries_total", bool, reason="bigquery_quota")
    kafka_time = total(service, "time_seconds_total", state="kafka")
    age = total(service, "lag_seconds", partition="0")

    job.send(job.events(range(20)), partition=1)
    wait_for(service, "lag_records", lambda lag: lag == 120)
    wait_for(service, "lag_seconds", lambda seconds: seconds > age, partition="0")

    assert probes(service) == (200, 200)
    assert HOUR <= age < 2 * HOUR
    assert 0 < total(service, "lag_seconds", partition="1") < HOUR
    assert 8 * HOUR < total(service, "retention_left_seconds", partition="0") < 9 * HOUR
    assert total(service, "time_seconds_total", state="bigquery") > 0
    assert total(service, "time_seconds_total", state="kafka") == kafka_time
    assert total(service, "in_flight_bytes") > 0

    job.bigquery.clear_faults()
    wait_for(service, "lag_records", lambda lag: lag == 0)
    assert total(service, "rows_written_total", topic=job.topic) == 120
    assert total(service, "lag_seconds") == 0
    assert total(service, "end_to_end_latency_seconds_sum") > HOUR


def test_blocked_partition_shows_until_it_is_revoked(new_job):
    job = new_job(partitions=2)
    for partition in 0, 1:
        job.send([b"garbage"], partition)
    first = job.start()
    wait_for(first, "partition_blocked", lambda count: count == 2, reason="bad_record")
    wait_for(first, "time_seconds_total", bool, state="person")

    job.start()
    wait_for(first, "rebalances_total", lambda count: count == 2)
    wait_for(first, "partition_blocked", lambda count: count == 1)

    assert series(first, "lag_records") == series(first, "assigned_partitions") == [1]
    assert probes(first) == (200, 200)


def test_replica_is_ready_from_joining_until_it_drains(job):
    job.inject("server_error", on="tables")  # It cannot tell whether a new group is safe to start.
    job.send(job.events([0]))
    service = job.command()
    assert probes(service) == (200, 503)

    job.bigquery.clear_faults()
    job.inject("hang")
    service.wait_until(lambda: job.stats().concurrent_requests, "a request")
    assert probes(service) == (200, 200)

    service.signal(signal.SIGTERM)
    service.wait_until(lambda: probes(service) == (200, 503), "the drain")


def test_stall_that_nothing_explains_fails_the_liveness_probe(job):
    sabotage = """
        import asyncio
        from kafka2bq import cli, kafka
        from kafka2bq.pipeline import monitor

        monitor._STALL_SECONDS = 0.3
        kafka.Fetcher.run = lambda _: asyncio.Event().wait()
        cli.main()
    """
    job.send(job.events([0]))

    with ServiceProcess(
        job.config(), command=[sys.executable, "-c", textwrap.dedent(sabotage), "run"]
    ) as service:
        service.wait_until(lambda: probes(service) == (503, 200), "the probe to fail")
        assert f"{job.topic}[0] has stalled" in get(service, "livez").text


def test_rate_limit_holds_rows_back_and_says_so(job):
    job.send(job.events(range(100), note="x" * 100_000))
    service = job.start(flow={"max_bytes_per_second": "100kB"})

    wait_for(service, "time_seconds_total", bool, state="throttle")
    service.wait_until(lambda: job.landed().rows, "the first rows")

    assert service.terminate() == 0
    assert job.landed().rows == job.committed()[0] < 100


def test_port_that_is_taken_is_named(job):
    port = job.start().wait_for("listening")["port"]

    second = job.command(http={"port": port})

    assert second.wait() == 2
    assert f"Cannot listen on port {port}" in second.stderr
