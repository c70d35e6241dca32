"""Membership of a consumer group, by Kafka's classic protocol."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor as RoundRobin
from aiokafka.coordinator.protocol import ConsumerProtocol
from aiokafka.protocol.commit import OffsetCommitRequest
from aiokafka.protocol.group import HeartbeatRequest, JoinGroupRequest, LeaveGroupRequest, SyncGroupRequest

from kafka2bq.config import Config
from kafka2bq.kafka.cluster import Cluster, by_partition, by_topic
from kafka2bq.kafka.group.coordinator import Coordinator, assigned
from kafka2bq.kafka.protocol.connection import Unanswered
from kafka2bq.kafka.protocol.errors import Code
from kafka2bq.model import Partition, Position, RecoverableError
from kafka2bq.runtime import Supervisor, retry_forever
from kafka2bq.telemetry import report_retry

Topics = dict[str, list[Partition]]

_FENCED = (Code.UNKNOWN_MEMBER_ID, Code.ILLEGAL_GENERATION)
_BROKERS_RETENTION = -1
_LEAVE_SECONDS = 2
_REJOIN_MARGIN_SECONDS = 10


class Evicted(Exception):
    """The partitions may have a new owner already, so nothing more can be committed."""


class Group:
    def __init__(
        self, cluster: Cluster, config: Config, offset_retention_ms: int = _BROKERS_RETENTION
    ) -> None:
        self.offset_retention_ms = offset_retention_ms
        self.coordinator = Coordinator(cluster, config.kafka.group_id)
        self.properties = cluster.properties
        self._cluster = cluster
        self._config = config
        self._member_id = ""
        self._last: Membership | None = None
        # The group waits this long for a member to hear of a rebalance, drain and come back.
        self._rebalance_seconds = (
            self.properties.heartbeat_interval_ms / 1000
            + config.flow.shutdown_timeout
            + _REJOIN_MARGIN_SECONDS
        )

    async def topics(self) -> Topics:
        """The topics to read, as they are now."""
        existing = await self._cluster.partitions(self._config.kafka.topics or None)
        return {topic: partitions for topic, partitions in existing.items() if self._config.reads(topic)}

    async def join(self) -> "Membership":
        if self._last and self._last.has_unanswered_commit:
            # That commit could still land on top of a later one, unless its member id is gone by then.
            await retry_forever(self._leave, through=RecoverableError)
        self._last = None
        while not self._last:
            self._last = await retry_forever(self._try_to_join, through=RecoverableError)
        return self._last

    async def leave(self) -> None:
        """Spare the others the wait for our session to time out, if that can be done quickly."""
        with suppress(RecoverableError, TimeoutError):
            async with asyncio.timeout(_LEAVE_SECONDS):
                await self._leave()

    async def _leave(self) -> None:
        if self._member_id:
            request = LeaveGroupRequest(self.coordinator.group_id, self._member_id)
            answer = await self.coordinator.send(request, "group")
            if answer.error_code != Code.UNKNOWN_MEMBER_ID:
                self.coordinator.check(answer.error_code, "a request to leave")
            self._member_id = ""

    async def _try_to_join(self) -> "Membership | None":
        """Returns None where the protocol asks for another round."""
        group_id, topics = self.coordinator.group_id, await self.topics()
        joined = await self._ask(
            JoinGroupRequest(
                group_id,
                self.properties.session_timeout_ms,
                round(self._rebalance_seconds * 1000),
                self._member_id,
                None,
                ConsumerProtocol.PROTOCOL_TYPE,
                [(RoundRobin.name, RoundRobin.metadata(sorted(topics)).encode())],
            )
        )
        if not joined:
            return None
        self._member_id = joined.member_id
        assignments = await self._assign(joined.members) if joined.leader_id == joined.member_id else []
        synced = await self._ask(
            SyncGroupRequest(group_id, joined.generation_id, joined.member_id, None, assignments)
        )
        if not synced:
            return None
        partitions = assigned(synced.member_assignment)
        return Membership(self, joined.generation_id, joined.member_id, partitions, topics)

    async def _ask(self, request: Any) -> Any:
        answer = await self.coordinator.send(
            request, "group", self._rebalance_seconds + _REJOIN_MARGIN_SECONDS
        )
        match answer.error_code:
            case Code.MEMBER_ID_REQUIRED:
                self._member_id = answer.member_id
            case Code.UNKNOWN_MEMBER_ID:
                self._member_id = ""
            case Code.REBALANCE_IN_PROGRESS | Code.ILLEGAL_GENERATION:
                pass
            case code:
                self.coordinator.check(code, "a request to join")
                return answer
        return None

    async def _assign(self, members: list[tuple[Any, ...]]) -> list[tuple[str, bytes]]:
        wishes = {member[0]: ConsumerProtocol.METADATA.decode(member[-1]) for member in members}
        topics = await self._cluster.partitions(
            {topic for each in wishes.values() for topic in each.subscription}
        )
        shares = RoundRobin.assign(
            _AssignorView(lambda topic: [p.number for p in topics.get(topic, [])]), wishes
        )
        return [(member_id, share.encode()) for member_id, share in shares.items()]


@dataclass(frozen=True)
class _AssignorView:
    """All that aiokafka's assignor asks of a cluster."""

    partitions_for_topic: Callable[[str], list[int]]


@dataclass
class Membership:
    """One generation of the group, and our share of it."""

    group: Group
    generation: int
    member_id: str
    partitions: list[Partition]
    topics: Topics
    revoked: asyncio.Event = field(default_factory=asyncio.Event)  # set once it is time to drain and rejoin
    has_unanswered_commit: bool = False

    async def run(self) -> None:
        """Stay a member, whatever the pipeline is waiting for. Ends only by raising Evicted."""
        async with Supervisor() as supervisor:
            supervisor.spawn_daemon(self._watch_topics())
            with suppress(TimeoutError):
                await self._beat()
        raise Evicted("no heartbeat got through within session.timeout.ms")

    async def committed(self) -> dict[Partition, Position]:
        return await retry_forever(
            lambda: self.group.coordinator.committed(self.partitions), through=RecoverableError
        )

    async def commit(self, positions: Mapping[Partition, Position]) -> set[Partition]:
        """Send the commit once, fenced by this generation. Returns the partitions that were stored."""
        if self.has_unanswered_commit:
            raise Evicted("a commit got no answer")
        coordinator = self.group.coordinator
        offsets = by_topic(sorted(positions.items()))
        request = OffsetCommitRequest(
            coordinator.group_id, self.generation, self.member_id, self.group.offset_retention_ms, offsets
        )
        self.has_unanswered_commit = True  # Stays set if we are cancelled meanwhile.
        try:
            answer = await coordinator.send(request, "offsets")
        except Unanswered as error:
            raise Evicted("a commit got no answer") from error
        except RecoverableError as unsent:
            self.has_unanswered_commit = False
            report_retry(unsent)
            return set()
        codes = {partition: code for partition, (code,) in by_partition(answer.topics).items()}
        if Code.REQUEST_TIMED_OUT in codes.values():
            raise Evicted("a commit timed out in the broker")
        self.has_unanswered_commit = False
        for code in set(codes.values()):
            self._heed(code, "a commit")
        return {partition for partition, code in codes.items() if not code}

    def _heed(self, code: int, doing: str) -> bool:
        """Whether the coordinator still counts us as a member."""
        if code in _FENCED:
            raise Evicted(f"the group has moved on ({Code(code).name})")
        if code == Code.REBALANCE_IN_PROGRESS:
            self.revoked.set()
            return True
        try:
            self.group.coordinator.check(code, doing)
        except RecoverableError as error:
            report_retry(error)
        return not code

    async def _beat(self) -> None:
        """Raises TimeoutError when the session has run out."""
        properties, coordinator = self.group.properties, self.group.coordinator
        request = HeartbeatRequest(coordinator.group_id, self.generation, self.member_id)
        session_seconds = properties.session_timeout_ms / 1000
        async with asyncio.timeout(session_seconds) as session:
            while True:
                await asyncio.sleep(properties.heartbeat_interval_ms / 1000)
                try:
                    # A dead connection must leave time in the session to try another.
                    answer = await coordinator.send(request, "group", patience=session_seconds / 3)
                except RecoverableError as error:
                    report_retry(error)
                else:
                    if self._heed(answer.error_code, "a heartbeat"):
                        session.reschedule(asyncio.get_running_loop().time() + session_seconds)

    async def _watch_topics(self) -> None:
        while True:
            await asyncio.sleep(self.group.properties.metadata_max_age_ms / 1000)
            if await retry_forever(self.group.topics, through=RecoverableError) != self.topics:
                self.revoked.set()
