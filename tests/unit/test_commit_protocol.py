"""A commit, and the look at topic ids before it, against the classes of kio and aiokafka."""

import struct
from datetime import timedelta
from uuid import UUID

import pytest
from aiokafka.errors import IncompatibleBrokerVersion
from aiokafka.protocol import commit
from kio.index import load_payload_module, load_request_schema
from kio.schema.errors import ErrorCode
from kio.serial import entity_reader
from kio.static.constants import EntityType

from kafka2bq.kafka.protocol.commit import ConsumerGroupCommitRequest, OffsetCommitRequest
from kafka2bq.kafka.protocol.entities import pack
from kafka2bq.kafka.protocol.metadata import TopicIdsRequest, _of_version

OFFSETS = [
    ("a", [(number, 2**40 + number, "é" * number) for number in range(300)]),
    ("b" * 200, [(7, 0, "")]),
]
CODES = [("a", [(number, number % 3) for number in range(300)]), ("b" * 200, [(7, 27)])]
IDS = {"a": UUID(int=1), "b" * 200: UUID(int=2)}
THROTTLE = timedelta(milliseconds=250)


@pytest.mark.parametrize("version", [2, 3])
def test_a_classic_commit(version):
    request = OffsetCommitRequest("gröup", "member", 5, OFFSETS, 1000).prepare({8: (0, version)})
    theirs = getattr(commit, f"OffsetCommitRequest_v{version}")("gröup", 5, "member", 1000, OFFSETS)
    answer = theirs.RESPONSE_TYPE(*([250, CODES] if version == 3 else [CODES])).encode()

    assert (request.API_VERSION, request.encode()) == (version, theirs.encode())
    assert request.decode(memoryview(answer)) == (CODES, 250 if version == 3 else 0)
    with pytest.raises(struct.error):
        request.decode(memoryview(answer[:-6]))


@pytest.mark.parametrize("version", [9, 10])
def test_a_commit_under_the_consumer_protocol(version):
    request = ConsumerGroupCommitRequest("gröup", "member", 5, OFFSETS, IDS).prepare({8: (2, version)})
    sent, size = entity_reader(load_request_schema(8, version))(request.encode(), 0)
    layout = load_payload_module(8, version, EntityType.response)
    entry = layout.OffsetCommitResponsePartition
    topics = tuple(
        _of_version(
            layout.OffsetCommitResponseTopic,
            name=name,
            topic_id=IDS[name],
            partitions=tuple(entry(partition_index=n, error_code=ErrorCode(code)) for n, code in codes),
        )
        for name, codes in CODES
    )
    answer = pack(layout.OffsetCommitResponse(throttle_time=THROTTLE, topics=topics))

    assert size == len(request.encode())
    assert (sent.group_id, sent.member_id, sent.generation_id_or_member_epoch) == ("gröup", "member", 5)
    assert sent.group_instance_id is None
    for topic, (name, entries) in zip(sent.topics, OFFSETS, strict=True):
        assert topic.topic_id == IDS[name] if version == 10 else topic.name == name
        assert {each.committed_leader_epoch for each in topic.partitions} == {-1}
        assert [
            (p.partition_index, p.committed_offset, p.committed_metadata) for p in topic.partitions
        ] == entries
    assert request.decode(memoryview(answer)) == (CODES, 250)


def test_a_newer_brokers_tagged_fields_and_error_codes_are_read():
    request = ConsumerGroupCommitRequest("g", "m", 5, [("t", []), ("u", [])], {}).prepare({8: (2, 9)})
    tags = b"\x02" + b"\x05\x02ab" + b"\x90\x4e\x01c"
    partitions = b"\x03" + 2 * ((7).to_bytes(4) + (999).to_bytes(2) + tags) + tags
    answer = bytes(4) + b"\x03" + b"\x02t" + partitions + b"\x02u" + partitions + tags

    assert request.decode(memoryview(answer)).topics == [("t", [(7, 999)] * 2), ("u", [(7, 999)] * 2)]


def test_a_broker_that_knows_none_of_our_versions_gets_no_commit():
    with pytest.raises(IncompatibleBrokerVersion):
        ConsumerGroupCommitRequest("g", "m", 5, OFFSETS, IDS).prepare({8: (0, 8)})


@pytest.mark.parametrize("version", range(8, 13))
def test_each_topic_is_found_behind_the_partitions_of_the_one_before(version):
    layout = load_payload_module(3, version, EntityType.response)
    partitions = tuple(
        layout.MetadataResponsePartition(
            error_code=ErrorCode.none,
            partition_index=number,
            leader_id=1,
            replica_nodes=tuple(range(number)),
            isr_nodes=(1, 2),
            offline_replicas=(3,) * (number % 2),
        )
        for number in range(200)
    )
    topics = tuple(
        _of_version(
            layout.MetadataResponseTopic,
            error_code=ErrorCode.none,
            name=name,
            topic_id=topic_id,
            is_internal=False,
            partitions=partitions,
            topic_authorized_operations=0,
        )
        for name, topic_id in IDS.items()
    )
    answer = layout.MetadataResponse(throttle_time=THROTTLE, brokers=(), topics=topics)

    read = TopicIdsRequest(IDS).prepare({3: (0, version)}).decode(memoryview(pack(answer)))

    assert read.throttle_time == THROTTLE
    assert {each.name: getattr(each, "topic_id", None) for each in read.topics} == (
        IDS if version >= 10 else dict.fromkeys(IDS)
    )
