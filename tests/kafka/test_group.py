"""Membership, and the rules that every commit keeps."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from confluent_kafka.cimpl import NewPartitions

from kafka2bq.kafka import Evicted
from kafka2bq.kafka.protocol.errors import Code
from kafka2bq.model import Position, TransientError
from kafka2bq.runtime import Supervisor
from tests.kafka.proxy import (
    COMMIT,
    FETCH,
    FIND_COORDINATOR,
    HEARTBEAT,
    READ_OFFSETS,
    hang_up,
    refuse,
    refuse_partitions,
)
from tests.kafka.support import PATIENCE, Reader, producer, running, send, until, varied

LOADING, NOT_AVAILABLE, NOT_COORDINATOR = 14, 15, 16


@pytest.fixture
def group(new_group):
    return new_group()


@pytest.fixture
def partition(new_topic):
    return new_topic()[0]


@pytest.fixture
async def member(group, partition):
    return await group.join()


@asynccontextmanager
async def beating(member):
    async with asyncio.timeout(PATIENCE), Supervisor() as supervisor:
        supervisor.spawn_daemon(member.run())
        yield


async def heartbeats(proxy, count):
    target = len(proxy.requests[HEARTBEAT]) + count
    await until(lambda: len(proxy.requests[HEARTBEAT]) >= target)


async def admit(newcomer, group, member):
    """Both memberships of the next generation."""
    joining = asyncio.create_task(newcomer.join())
    async with beating(member):
        await member.revoked.wait()
    return await group.join(), await joining


async def test_join_commit_and_leave(kafka, name, group, member, partition):
    assert member.partitions == [partition]
    assert await group.coordinator.members() == [(f"kafka2bq-{member.member_id[-4:]}@127.0.0.1", [partition])]
    assert await member.committed() == {}

    assert await member.commit({partition: Position(5, "note")}) == {}
    assert await member.committed() == {partition: Position(5, "note")}
    await group.leave()

    assert kafka.committed(name, name) == {0: 5}
    assert kafka.members(name) == []


async def test_assignment_is_round_robin_across_topics(kafka, name, new_topic, new_group, group):
    partitions = new_topic(3, suffix="-a") + new_topic(3, suffix="-b")

    members = await admit(new_group(), group, await group.join())

    assert sorted(member.partitions for member in members) == [partitions[::2], partitions[1::2]]
    seen_by_others = {each.member_id: each.partitions for each in kafka.members(name)}
    assert seen_by_others == {member.member_id: set(member.partitions) for member in members}


async def test_member_beyond_the_partitions_gets_none(new_group, group, member, partition):
    members = await admit(new_group(), group, member)

    assert sorted(each.partitions for each in members) == [[], [partition]]


async def test_new_topic_under_the_pattern_triggers_a_rejoin(new_topic, new_group):
    group = new_group({"metadata.max.age.ms": 20})
    member = await group.join()
    assert member.partitions == []

    async with beating(member):
        partitions = await asyncio.to_thread(new_topic, 2)
        await member.revoked.wait()

    assert (await group.join()).partitions == partitions


@pytest.mark.parametrize("by", ["pattern", "name"])
async def test_new_partition_triggers_a_rejoin(kafka, name, partition, new_group, by):
    group = new_group({"metadata.max.age.ms": 20}, **({"topics": [name]} if by == "name" else {}))
    member = await group.join()

    async with beating(member):
        kafka.admin.create_partitions([NewPartitions(name, 2)])[name].result()
        await member.revoked.wait()

    assert (await group.join()).partitions == [partition, partition._replace(number=1)]


@pytest.mark.parametrize("code", [LOADING, NOT_AVAILABLE, NOT_COORDINATOR])
async def test_loading_or_moving_coordinator_is_never_no_offset(proxy, group, member, partition, code):
    def list_nothing(answer):
        answer.topics, answer.error_code = [], code

    await member.commit({partition: Position(5)})
    searches = len(proxy.requests[FIND_COORDINATOR])
    proxy.once(READ_OFFSETS, list_nothing, list_nothing)

    with pytest.raises(TransientError):
        await group.coordinator.committed([partition])
    assert await member.committed() == {partition: Position(5)}
    assert len(proxy.requests[FIND_COORDINATOR]) == searches + 2


async def test_error_for_one_offset_is_never_no_offset(proxy, member, partition):
    def hide(answer):
        answer.topics = [(partition.topic, [(partition.number, -1, "", LOADING)])]

    await member.commit({partition: Position(5)})
    proxy.once(READ_OFFSETS, hide)

    assert await member.committed() == {partition: Position(5)}


async def test_old_generation_commits_nothing(proxy, group, member, partition):
    successor = await group.join()  # A leader that joins again starts a new generation.
    assert successor.member_id == member.member_id

    with pytest.raises(Evicted, match="ILLEGAL_GENERATION"):
        await member.commit({partition: Position(5)})

    [sent] = proxy.requests[COMMIT]
    assert sent.consumer_group_generation_id == member.generation < successor.generation
    assert await successor.committed() == {}


async def test_membership_that_has_ended_sends_no_commit(proxy, member, partition):
    async with beating(member):
        await heartbeats(proxy, 1)

    with pytest.raises(Evicted, match="has ended"):
        await member.commit({partition: Position(5)})

    assert proxy.requests[COMMIT] == []


async def test_member_can_commit_while_the_group_waits_for_it(new_group, group, member, partition):
    joining = asyncio.create_task(new_group().join())
    async with beating(member):
        await member.revoked.wait()
        assert await member.commit({partition: Position(5)}) == {}
    await group.leave()

    assert await (await joining).committed() == {partition: Position(5)}


@pytest.mark.parametrize(
    "fault", [hang_up, refuse_partitions(Code.REQUEST_TIMED_OUT)], ids=["dropped", "timed out"]
)
async def test_unanswered_commit_is_sent_once_and_ends_the_member_id(
    kafka, name, proxy, group, member, partition, fault
):
    proxy.once(COMMIT, fault)

    for offset in 5, 6:
        with pytest.raises(Evicted):
            await member.commit({partition: Position(offset)})
    successor = await group.join()

    assert len(proxy.requests[COMMIT]) == 1
    assert [each.member_id for each in kafka.members(name)] == [successor.member_id] != [member.member_id]


async def test_abandoned_commit_ends_the_member_id(kafka, name, proxy, group, member, partition):
    proxy.swallowed.add(COMMIT)
    committing = asyncio.create_task(member.commit({partition: Position(5)}))
    await until(lambda: proxy.requests[COMMIT])
    committing.cancel()

    successor = await group.join()

    assert [each.member_id for each in kafka.members(name)] == [successor.member_id] != [member.member_id]
    assert await successor.committed() == {}


async def test_commit_reports_the_partitions_that_were_not_stored(proxy, new_topic, group):
    partitions = new_topic(2)
    member = await group.join()
    proxy.once(COMMIT, refuse_partitions(NOT_COORDINATOR, only=0))

    assert list(await member.commit(dict.fromkeys(partitions, Position(5)))) == [partitions[0]]
    assert len(proxy.requests[COMMIT]) == 1
    assert await member.commit({partitions[0]: Position(5)}) == {}


async def test_commit_that_never_left_costs_no_membership(proxy, member, partition):
    proxy.once(COMMIT, refuse_partitions(NOT_COORDINATOR))
    proxy.once(FIND_COORDINATOR, hang_up)

    not_stored = [list(await member.commit({partition: Position(5)})) for _ in range(3)]

    assert not_stored == [[partition], [partition], []]
    assert len(proxy.requests[COMMIT]) == 2


async def test_heartbeats_go_on_while_nobody_reads(kafka, proxy, cluster, member, partition):
    send(producer(kafka), partition, varied(range(10)))

    async with beating(member), running(cluster, limit=2) as fetcher:
        await Reader(fetcher, partition).ready()
        await heartbeats(proxy, 10)

    assert len(proxy.requests[FETCH]) == 1
    assert not member.revoked.is_set()


async def test_membership_outlasts_dropped_connections_and_a_moved_coordinator(
    new_proxy, proxy, member, partition
):
    async with beating(member):
        await heartbeats(proxy, 1)
        await proxy.drop_connections()
        await heartbeats(proxy, 2)
        proxy.advertised = moved = await new_proxy()
        proxy.always(HEARTBEAT, refuse(NOT_COORDINATOR))
        await heartbeats(moved, 2)

        assert await member.commit({partition: Position(5)}) == {}
    assert not member.revoked.is_set()


async def test_member_that_is_cut_off_evicts_itself_and_can_join_again(proxy, new_group, partition):
    group = new_group({"session.timeout.ms": 1000})
    member = await group.join()
    proxy.swallowed |= {HEARTBEAT, FIND_COORDINATOR}

    with pytest.raises(Evicted, match="no heartbeat"):
        await member.run()
    proxy.heal()

    assert (await group.join()).partitions == [partition]


async def test_member_that_the_group_has_forgotten_is_evicted(group, member):
    await group.leave()

    with pytest.raises(Evicted, match="UNKNOWN_MEMBER_ID"):
        await member.run()


async def test_leaving_gives_up_on_a_broker_that_is_gone(kafka, name, proxy, group, member):
    await proxy.stop()

    await group.leave()

    assert [each.member_id for each in kafka.members(name)] == [member.member_id]
