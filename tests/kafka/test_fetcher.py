"""Fetching under pressure and under faults."""

import asyncio
from contextlib import ExitStack

import pytest
from confluent_kafka import TopicPartition

from kafka2bq.kafka import OffsetLost
from kafka2bq.kafka.protocol.errors import Code
from kafka2bq.model import BlockedError, Record
from kafka2bq.units import KiB
from tests.kafka.proxy import FETCH, METADATA, hang_up, refuse, refuse_partitions
from tests.kafka.support import NOW, drain, producer, read, running, send, until, varied

NOT_LEADER, FETCH_SESSION_ID_NOT_FOUND = 6, 70
BATCH_BYTES = 10 * KiB


def send_batches(writer, partition, count):
    for offset in range(count):
        send(writer, partition, [Record(offset, NOW, None, bytes(BATCH_BYTES - 100))])


@pytest.fixture
def backlog(kafka, new_topic):
    [partition] = new_topic()
    send(producer(kafka), partition, records := varied(range(10)))
    return partition, records


async def test_prefetch_stays_in_its_budget_however_many_partitions(kafka, new_topic, cluster):
    partitions, limit, writer = new_topic(40), 4 * BATCH_BYTES, producer(kafka)
    for partition in partitions:
        send_batches(writer, partition, 3)
    held = []

    async def consume(feed):
        while feed.position < 3:
            await feed.ready()
            held.append(source.budget.used)
            feed.advance(feed.position + 1)

    async with running(cluster, limit) as source:
        with ExitStack() as stack:
            feeds = [stack.enter_context(source.feed(partition, 0)) for partition in partitions]
            await until(lambda: source.budget.used >= limit)
            await asyncio.gather(*map(consume, feeds))

    assert len(held) == 3 * len(partitions)
    assert limit <= max(held) <= limit * 1.5
    assert source.budget.used == 0


async def test_closing_a_feed_gives_its_bytes_to_the_others(kafka, new_topic, cluster):
    first, second = new_topic(2)
    for partition in first, second:
        send_batches(producer(kafka), partition, 2)

    async with running(cluster, prefetch_bytes=KiB) as source:
        with source.feed(first, 0) as feed:
            await feed.ready()
        with source.feed(second, 0) as feed:
            assert len(await drain(feed, 2)) == 2


async def test_a_busy_topic_does_not_starve_the_next(kafka, new_topic, cluster):
    (idle, busy), [other] = new_topic(2, suffix="-a"), new_topic(suffix="-b")
    writer = producer(kafka)
    send_batches(writer, busy, 10)
    send_batches(writer, other, 1)

    async with running(cluster, prefetch_bytes=KiB) as source:
        with source.feed(idle, 0), source.feed(busy, 0) as busy_feed, source.feed(other, 0) as other_feed:
            reading = asyncio.create_task(drain(busy_feed, 10))
            await other_feed.ready()
            assert busy_feed.position == 1
            other_feed.advance(1)
            await reading


async def test_passing_error_for_one_partition_loses_nothing(kafka, new_topic, proxy, cluster):
    partitions, writer, records = new_topic(3), producer(kafka), varied(range(10))
    for partition in partitions:
        send(writer, partition, records)
    proxy.always(FETCH, refuse_partitions(NOT_LEADER, only=1))

    async with running(cluster) as source:
        with ExitStack() as stack:
            before, troubled, after = (stack.enter_context(source.feed(each, 0)) for each in partitions)
            assert await drain(before, 10) == await drain(after, 10) == records
            assert troubled.fetch_from == 0
            proxy.heal()
            assert await drain(troubled, 10) == records


async def test_refusal_blocks_only_its_partition(kafka, new_topic, proxy, cluster):
    denied, allowed = new_topic(2)
    send(producer(kafka), allowed, records := varied(range(10)))
    proxy.always(FETCH, refuse_partitions(Code.TOPIC_AUTHORIZATION_FAILED, only=denied.number))

    async with running(cluster) as source:
        with source.feed(denied, 0) as blocked, source.feed(allowed, 0) as feed:
            with pytest.raises(BlockedError, match="Grant"):
                await blocked.ready()
            assert await drain(feed, 10) == records


async def test_a_topic_that_cannot_be_looked_up_holds_up_no_other(backlog, new_topic, proxy, cluster):
    (partition, records), [leaderless] = backlog, new_topic(suffix="-leaderless")

    def lose_leader(answer):
        others = [topic for topic in answer.topics if topic[1] != leaderless.topic]
        answer.topics = [(NOT_LEADER, leaderless.topic, False, []), *others]

    proxy.always(METADATA, lose_leader)
    async with running(cluster) as source:
        with source.feed(leaderless, 0), source.feed(partition, 0) as feed:
            assert await drain(feed, 10) == records


@pytest.mark.parametrize("offset", [4, 11], ids=["deleted", "beyond the end"])
async def test_out_of_range_is_offset_lost(kafka, backlog, cluster, offset):
    partition, records = backlog
    [deletion] = kafka.admin.delete_records([TopicPartition(*partition, 5)]).values()
    deletion.result()

    with pytest.raises(OffsetLost):
        await read(cluster, partition, range(offset, 20))
    assert await read(cluster, partition, range(5, 10)) == records[5:]


@pytest.mark.parametrize(
    "fault",
    [hang_up, refuse(FETCH_SESSION_ID_NOT_FOUND), lambda answer: answer.topics.clear()],
    ids=["dropped", "refused", "throttled"],
)
async def test_failed_fetch_is_made_again(backlog, proxy, cluster, fault):
    partition, records = backlog
    proxy.once(FETCH, fault)

    assert await read(cluster, partition, range(10)) == records
    assert len(proxy.requests[FETCH]) > 1


async def test_leader_change_found_by_another_look_up_is_followed(kafka, backlog, new_proxy, proxy, cluster):
    partition, records = backlog
    async with running(cluster) as source:
        with source.feed(partition, 0) as feed:
            assert await drain(feed, 10) == records
            proxy.advertised = new_leader = await new_proxy()
            await cluster.partitions([partition.topic])
            await until(lambda: new_leader.requests[FETCH])
            send(producer(kafka), partition, more := varied(range(10, 20)))
            assert await drain(feed, 20) == more


async def test_bootstraps_again_when_every_broker_has_moved(kafka, backlog, new_proxy, proxy, cluster):
    partition, records = backlog
    proxy.advertised = old = await new_proxy()
    async with running(cluster) as source:
        with source.feed(partition, 0) as feed:
            assert await drain(feed, 10) == records
            proxy.advertised = new = await new_proxy()
            await old.stop()
            await proxy.drop_connections()
            send(producer(kafka), partition, more := varied(range(10, 20)))
            assert await drain(feed, 20) == more

    assert old.requests[FETCH]
    assert new.requests[FETCH]
