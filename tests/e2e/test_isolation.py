"""An error in one table is that table's alone."""

import pytest

from kafka2bq_loadtest.producer import produce


@pytest.mark.parametrize("error", ["access_denied", "quota"], ids=["blocked", "retrying"])
def test_other_tables_go_on_and_the_failing_one_follows_once_fixed(new_job, stack, error):
    job = new_job(partitions=8)
    job.bigquery.configure(keep="kafka")
    job.kafka.create_topic(healthy := f"{job.topic}.healthy")
    job.inject(error, table=job.table)
    job.send_beacons(20_000)  # Many times the budget.
    service = job.start(
        kafka={"topics": [job.topic, healthy]},
        bigquery={"tables": {healthy: "healthy"}},
        flow={"max_in_flight_bytes": "2MiB"},
    )
    service.wait_until(lambda: job.stats().faults, "the error")

    produce(stack, healthy, count=5000)
    service.wait_until(lambda: job.kafka.committed(job.group, healthy) == {0: 5000}, "the healthy topic")
    assert job.landed().rows == 0
    job.bigquery.clear_faults()
    job.wait_until_committed(service)

    assert job.landed() == (20_000, 20_000, 0)
    assert job.bigquery.landed("loadtest.healthy") == (5000, 5000, 0)
    assert len(service.events("assigned")) == 1
