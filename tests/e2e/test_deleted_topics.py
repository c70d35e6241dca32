"""A topic is deleted while some of its records are not committed."""

import json

import pytest

from kafka2bq_loadtest.service import MODES
from tests.e2e.topics import create_topics, send_to_each


@pytest.fixture
def doomed(job):
    """A second topic, whose table answers no request. A drain that waited for it would outlast the test."""
    [topic] = create_topics(job, 1)
    job.configure(kafka={"topics": [job.topic, topic]}, flow={"shutdown_timeout": "5m"})
    job.inject("hang", table=f"{job.dataset}.{topic}")
    send_to_each(job, [job.topic, topic], job.events([0]))
    return topic


def delete_with_a_row_in_flight(job, service, topic):
    service.wait_until(lambda: job.bigquery.stats(f"{job.dataset}.{topic}").requests, "a request")
    job.kafka.delete_topic(topic)
    job.bigquery.clear_faults()


@pytest.mark.parametrize("mode", ["insert_all", "exactly_once"])
def test_its_partitions_are_dropped_and_the_others_go_on(job, doomed, mode):
    service = job.start(bigquery=MODES[mode], kafka={"properties": {"metadata.max.age.ms": 300_000}})

    delete_with_a_row_in_flight(job, service, doomed)

    service.wait_for("assigned", partitions=1)
    job.send(job.events([1]))
    job.wait_until_committed(service)
    assert job.ids() == [0, 1]
    assert doomed not in job.kafka.topics()


def test_catching_up_ends_and_names_it(job, doomed):
    service = job.command("--catch-up", "--json")

    delete_with_a_row_in_flight(job, service, doomed)

    assert service.wait() == 3
    assert "was deleted" in json.loads(service.stdout)["blocked"][f"{doomed}[0]"]
    assert (job.ids(), job.committed()) == ([0], {0: 1})
