"""The broker that keeps a group's members and offsets."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from aiokafka.protocol.admin import DescribeGroupsRequest
from aiokafka.protocol.commit import OffsetFetchRequest
from aiokafka.protocol.coordination import FindCoordinatorRequest

from kafka2bq.kafka.cluster import Cluster, by_partition
from kafka2bq.kafka.group.embedded import numbers_by_topic, unpack_share
from kafka2bq.kafka.protocol.commit import ConsumerGroupCommitRequest, OffsetCommitRequest
from kafka2bq.kafka.protocol.errors import Code, UnsupportedError, error_for
from kafka2bq.kafka.protocol.groups import ConsumerGroupDescribeRequest
from kafka2bq.model import Partition, Position, RecoverableError, TransientError

_GROUP = 0
_ABOUT_A_TOPIC = (Code.TOPIC_AUTHORIZATION_FAILED, Code.UNKNOWN_TOPIC_OR_PARTITION)


class Member(NamedTuple):
    name: str  # for people: its client id, the end of its member id, and its host
    partitions: list[Partition]


def _member(member_id: str, client_id: str, host: str, partitions: Iterable[Partition]) -> Member:
    return Member(f"{client_id}-{member_id[-4:]}@{host.lstrip('/')}", sorted(partitions))


def _partitions(assignment: Any) -> list[Partition]:
    return [Partition(each.topic_name, n) for each in assignment.topic_partitions for n in each.partitions]


class Coordinator:
    """Each method makes one attempt. After any error the coordinator is looked up again."""

    def __init__(self, cluster: Cluster, group_id: str) -> None:
        self.group_id = group_id
        self._cluster = cluster
        self._address: str | None = None

    async def send(self, request: Any, purpose: str, patience: float | None = None) -> Any:
        address = self._address = self._address or await self._find()
        try:
            return await self._cluster.connection(address, purpose).send(request, patience)
        except TransientError:
            self._address = None
            raise

    def check(self, code: int, doing: str) -> None:
        if code:
            raise self.error_for(code, doing)

    def error_for(self, code: int, doing: str) -> RecoverableError:
        if code not in _ABOUT_A_TOPIC:
            self._address = None
        return error_for(code, f"{doing} in group {self.group_id}")

    async def commit(self, request: OffsetCommitRequest | ConsumerGroupCommitRequest) -> dict[Partition, int]:
        """Returns each partition's error code."""
        answer = await self.send(request, "offsets")
        return {Partition(topic, number): code for topic, codes in answer.topics for number, code in codes}

    async def committed(self, partitions: Collection[Partition]) -> dict[Partition, Position]:
        """Those for which the group has no offset are left out."""
        positions, errors = await self.read_offsets(partitions)
        for error in errors.values():
            raise error
        return positions

    async def read_offsets(
        self, partitions: Collection[Partition]
    ) -> tuple[dict[Partition, Position], dict[Partition, RecoverableError]]:
        """Like `committed`, but an error that concerns one partition is returned."""
        if not partitions:
            return {}, {}
        answer = await self.send(OffsetFetchRequest(self.group_id, numbers_by_topic(partitions)), "offsets")
        # A coordinator that is moving or loading lists nothing, which must not pass for "no offsets".
        self.check(answer.error_code, "a read of offsets")
        positions, errors = {}, {}
        for partition, (offset, metadata, code) in by_partition(answer.topics).items():
            if code:
                errors[partition] = self.error_for(code, f"a read of the offset of {partition}")
            elif offset >= 0:
                positions[partition] = Position(offset, metadata or "")
        return positions, errors

    async def members(self) -> list[Member]:
        """Each kind of group has its own request, and to the classic one the other kind looks dead."""
        with suppress(UnsupportedError):
            [group] = (await self.send(ConsumerGroupDescribeRequest(self.group_id), "offsets")).groups
            if group.error_code not in (Code.GROUP_ID_NOT_FOUND, Code.UNSUPPORTED_VERSION):
                self.check(group.error_code, "a listing of members")
                return [
                    _member(each.member_id, each.client_id, each.client_host, _partitions(each.assignment))
                    for each in group.members
                ]
        return await self._classic_members()

    async def _classic_members(self) -> list[Member]:
        answer = await self.send(DescribeGroupsRequest([self.group_id]), "offsets")
        [(code, _group, _state, kind, _protocol, members, *_)] = answer.groups
        self.check(code, "a listing of members")
        return [
            _member(member_id, client_id, host, unpack_share(share).partitions if kind == "consumer" else ())
            for member_id, client_id, host, _wishes, share in members
        ]

    async def _find(self) -> str:
        answer = await self._cluster.ask_any(FindCoordinatorRequest(self.group_id, _GROUP))
        self.check(answer.error_code, "a search for the coordinator")
        return f"{answer.host}:{answer.port}"
