"""A topic that ACLs forbid blocks alone and by name, and goes on by itself once it is allowed."""

import json

import pytest

from kafka2bq_loadtest.service import MODES
from tests.e2e.acls import DESCRIBE, READ, KafkaWithAcls
from tests.e2e.metrics import blocked
from tests.e2e.topics import create_topics, send_to_each


@pytest.fixture(scope="module")
def kafka(java):
    with KafkaWithAcls() as broker:
        yield broker


@pytest.fixture
def job(job, kafka):
    """Its own topic is always allowed."""
    kafka.allow_group(job.group)
    kafka.allow_only(job.topic, READ)
    job.configure(kafka=kafka.service_settings)
    # A drain that waited for a forbidden topic would outlast every wait in these tests.
    return job.configure(kafka={"properties": {"metadata.max.age.ms": 300}}, flow={"shutdown_timeout": "5m"})


def subscribe(job, topics, by):
    if by == "list":
        job.configure(kafka={"topics": [job.topic, *topics]})
    else:
        job.configure(kafka={"topics": None, "topic_pattern": f"{job.topic}.*"})


def blocked_topics(*services):
    return {topic for service in services for topic, _ in blocked(service)}


def logged_as_blocked(*services):
    events = [each for service in services for each in service.events("blocked", reason="kafka_refused")]
    return {each.get("topic") or each["partition"].partition("[")[0] for each in events}


def wait_for_commits(job, service, topics, offset):
    def is_committed():
        return all(job.kafka.committed(job.group, topic) == {0: offset} for topic in topics)

    service.wait_until(is_committed, f"commits at {offset}")


def landed(job, topic):
    return job.bigquery.landed(f"{job.dataset}.{topic}")


@pytest.mark.parametrize("by", ["list", "pattern"])
def test_topics_that_are_forbidden_from_the_start(job, kafka, by):
    topics = unread, empty, hidden = create_topics(job, 3)
    kafka.allow_only(unread, DESCRIBE)
    kafka.allow_only(empty, DESCRIBE)
    send_to_each(job, [job.topic, unread, hidden], job.events(range(3)))
    subscribe(job, topics, by)
    # Kafka does not tell a pattern of a topic that may not be described.
    names = {f"{unread}[0]", f"{empty}[0]", *([hidden] if by == "list" else [])}
    forbidden = {name.removesuffix("[0]") for name in names}

    causes = job.catch_up(exit_code=3)["blocked"]
    assert causes.keys() == names
    assert all("Grant this client's principal access" in cause for cause in causes.values())
    assert job.committed() == {0: 3}

    service = job.start()
    service.wait_until(lambda: blocked_topics(service) == logged_as_blocked(service) == forbidden, "blocks")
    job.send(job.events([3]))
    job.wait_until_committed(service)

    for topic in topics:
        kafka.allow_only(topic, READ)
    wait_for_commits(job, service, [unread, hidden], 3)
    wait_for_commits(job, service, [empty], 0)
    service.wait_until(lambda: not blocked(service), "the end of the blocks")
    assert [landed(job, topic) for topic in (job.topic, unread, hidden)] == [(4, 4, 0), (3, 3, 0), (3, 3, 0)]


@pytest.mark.parametrize(("by", "mode"), [("list", "exactly_once"), ("pattern", "insert_all")])
def test_acls_that_are_revoked_before_a_rebalance(job, kafka, by, mode):
    topics = create_topics(job, 4)
    busy, idle = topics[:2], topics[2:]
    for topic in topics:
        kafka.allow_only(topic, READ)
    subscribe(job, topics, by)
    send_to_each(job, [job.topic, *topics], job.events([0]))
    first = job.configure(bigquery=MODES[mode]).start()
    wait_for_commits(job, first, topics, 1)

    for without_read, without_any in busy, idle:
        kafka.allow_only(without_read, DESCRIBE)
        kafka.allow_only(without_any)
    first.wait_until(lambda: blocked_topics(first) == logged_as_blocked(first) == set(topics), "blocks")
    send_to_each(job, busy, job.events([1]))
    second = job.start()
    job.send(job.events([1]))
    job.wait_until_committed(first)
    first.wait_until(lambda: blocked_topics(first, second) == set(topics), "blocks after the rebalance")

    assert second.terminate() == 0
    assert second.events("drained")
    first.wait_until(lambda: blocked_topics(first) == set(topics), "blocks in the replica that is left")
    for topic in topics:
        kafka.allow_only(topic, READ)
    wait_for_commits(job, first, busy, 2)
    first.wait_until(lambda: not blocked(first), "the end of the blocks")

    assert [landed(job, topic) for topic in (job.topic, *topics)] == [(2, 2, 0)] * 3 + [(1, 1, 0)] * 2
    assert not first.events("drain cut short")


@pytest.mark.parametrize("left", [[DESCRIBE], []], ids=["Read", "every ACL"])
def test_catching_up_ends_when_an_acl_is_revoked_on_the_way(job, kafka, left):
    [revoked] = create_topics(job, 1)
    kafka.allow_only(revoked, READ)
    subscribe(job, [revoked], "list")
    send_to_each(job, [job.topic, revoked], job.events(range(3)))
    job.inject("hang")
    service = job.command("--catch-up", "--json")
    service.wait_until(lambda: job.bigquery.stats(f"{job.dataset}.{revoked}").requests, "a request")

    kafka.allow_only(revoked, *left)
    job.bigquery.clear_faults()

    assert service.wait() == 3
    assert {name.removesuffix("[0]") for name in json.loads(service.stdout)["blocked"]} == {revoked}
    assert job.committed() == {0: 3}
    assert service.events("drain cut short")  # Its rows have landed, and their offsets are not committed.


def test_catching_up_names_a_forbidden_topic_when_nothing_else_is_left_to_do(job):
    job.catch_up()
    subscribe(job, hidden := create_topics(job, 1), "list")

    assert list(job.catch_up(exit_code=3)["blocked"]) == hidden
