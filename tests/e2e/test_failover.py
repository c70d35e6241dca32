"""Three brokers. The first is also the controller, and stays up."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from confluent_kafka.admin import NewTopic

from kafka2bq_loadtest.service import MODES
from kafka2bq_loadtest.stack import DATASET, ApacheKafka, Stack
from kafka2bq_loadtest.stack.lifecycle import HOST, free_port, wait_until
from tests.e2e.job import Job
from tests.e2e.metrics import blocked


def broker(number, controller):
    port = free_port()
    properties = {
        "node.id": number,
        "listeners": f"PLAINTEXT://{HOST}:{port}",
        "controller.quorum.voters": f"1@{controller}",
        "broker.heartbeat.interval.ms": 300,
        "broker.session.timeout.ms": 5000,
        "unclean.leader.election.interval.ms": 300,
    }
    if number == 1:
        properties["listeners"] += f",CONTROLLER://{controller}"
    else:
        properties["process.roles"] = "broker"
    return ApacheKafka(properties, port)


@pytest.fixture(scope="module")
def brokers(java):
    controller = f"{HOST}:{free_port()}"
    brokers = {number: broker(number, controller) for number in (1, 2, 3)}
    with ExitStack() as running, ThreadPoolExecutor() as threads:
        list(threads.map(running.enter_context, brokers.values()))
        wait_until(lambda: brokers[1].brokers() == 3, "three brokers")
        create(brokers[1], "__consumer_offsets", [[2, 1]])
        yield brokers


@pytest.fixture
def job(brokers, registry, bigquery):
    bigquery.create_dataset(DATASET)
    with Job(Stack(brokers[1], registry, bigquery)) as job:
        job.topic += "_replicated"
        job.table += "_replicated"
        yield job.configure(bigquery=MODES["exactly_once"])


def create(kafka, topic, replicas, config=()):
    new = NewTopic(topic, len(replicas), replica_assignment=replicas, config=dict(config))
    kafka.admin.create_topics([new])[topic].result()
    wait_until(lambda: topic in kafka.topics(), topic)


def wait_for_leader(job, number):
    def leaders():
        partitions = job.kafka.admin.list_topics(timeout=30).topics[job.topic].partitions
        return {each.leader for each in partitions.values()}

    wait_until(lambda: leaders() == {number}, f"broker {number} to lead")


def test_crash_of_a_leader_and_the_coordinator_loses_and_repeats_nothing(brokers, job):
    create(job.kafka, job.topic, [[2, 1], [1, 2], [3, 2]])
    service = job.start()

    with ThreadPoolExecutor() as background:
        sending = background.submit(job.send_beacons, 4000, rate=1000)
        service.wait_until(lambda: job.stats().rows, "the first rows")
        brokers[2].halt(patience=0)
        sending.result()
    brokers[2].resume()
    job.wait_until_committed(service)

    assert job.landed() == (4000, 4000, 0)
    assert not service.events("blocked")


def test_offsets_that_an_unclean_leader_gives_out_again_are_not_skipped(brokers, job):
    create(job.kafka, job.topic, [[2, 3], [2, 3]], {"unclean.leader.election.enable": "true"})

    def send(first, second):
        job.send(job.events(first), partition=0)
        job.send(job.events(second), partition=1)

    send([0, 1], [10, 11])
    brokers[3].halt()
    send([2, 3], [12, 13])
    service = job.start(kafka={"properties": {"session.timeout.ms": 120_000}})
    job.wait_until_committed(service)

    service.signal(signal.SIGSTOP)
    brokers[2].halt()
    brokers[3].resume()
    wait_for_leader(job, 3)
    send([4, 5, 6], [14])  # One log grows past our offset, and the other does not.
    service.signal(signal.SIGCONT)

    service.wait_until(lambda: len(service.events("blocked", reason="offset_lost")) == 2, "two blocks")
    assert service.terminate() == 0
    assert job.committed() == {0: 4, 1: 4}

    job.catch_up(kafka={"on_offset_lost": "continue"})
    assert sorted(job.ids()) == [*range(7), *range(10, 15)]
    assert job.committed() == {0: 5, 1: 3}


def test_partitions_without_a_leader_block_alone_until_they_have_one(brokers, job):
    create(job.kafka, job.topic, [[1], [3], [3]])
    for partition in 0, 1:
        job.send(job.events([partition]), partition=partition)
    job.kafka.commit(job.group, job.topic, {1: 0})  # The last partition is new to the group, and empty.
    brokers[3].halt()
    try:
        catching_up = job.command("--catch-up", "--json")
        assert catching_up.wait() == 3
        causes = json.loads(catching_up.stdout)["blocked"]
        assert causes.keys() == {f"{job.topic}[1]", f"{job.topic}[2]"}
        assert all("has no leader" in cause for cause in causes.values())
        assert catching_up.events("drained")

        service = job.start()
        service.wait_for("blocked", partition=f"{job.topic}[2]", reason="no_leader")
        assert blocked(service) == {(job.topic, "2"): "no_leader"}
        assert job.ids() == [0]
    finally:
        brokers[3].resume()

    service.wait_until(lambda: job.committed() == {0: 1, 1: 1, 2: 0}, "commits")
    service.wait_until(lambda: not blocked(service), "the end of the blocks")
    assert job.ids() == [0, 1]
