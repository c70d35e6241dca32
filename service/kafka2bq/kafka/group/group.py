"""Joining and leaving a consumer group, by Kafka's classic protocol."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor as RoundRobin
from aiokafka.coordinator.protocol import ConsumerProtocol
from aiokafka.protocol.group import JoinGroupRequest, LeaveGroupRequest, SyncGroupRequest

from kafka2bq.config import Config
from kafka2bq.kafka.cluster import Cluster
from kafka2bq.kafka.group.coordinator import Coordinator, assigned
from kafka2bq.kafka.group.membership import Evicted, Membership
from kafka2bq.kafka.group.subscription import Subscription
from kafka2bq.kafka.protocol.errors import Code
from kafka2bq.model import Partition, Position, RecoverableError
from kafka2bq.runtime import retry_forever

_BROKERS_RETENTION = -1
_LEAVE_SECONDS = 2
_REJOIN_MARGIN_SECONDS = 10


class Group:
    """Lives as long as the process. Each join gives a new `Membership`."""

    def __init__(
        self, cluster: Cluster, config: Config, offset_retention_ms: int = _BROKERS_RETENTION
    ) -> None:
        self.subscription = Subscription(cluster, config)
        self._offset_retention_ms = offset_retention_ms
        self.coordinator = Coordinator(cluster, config.kafka.group_id)
        self.properties = cluster.properties
        self._cluster = cluster
        self._member_id = ""
        self._last: Membership | None = None
        # The group waits this long for a member to hear of a rebalance, drain and come back.
        self._rebalance_seconds = (
            self.properties.heartbeat_interval_ms / 1000
            + config.flow.shutdown_timeout
            + _REJOIN_MARGIN_SECONDS
        )

    async def join(self) -> Membership:
        if self._needs_new_member_id():
            await retry_forever(self._leave, through=RecoverableError)
        self._last = None
        while not self._last:
            self._last = await retry_forever(self._try_to_join, through=RecoverableError)
        return self._last

    async def commit(self, positions: Mapping[Partition, Position]) -> dict[Partition, RecoverableError]:
        """As the latest member. Returns why any partition was not stored. Raises Evicted."""
        if not self._last:
            raise Evicted("we are not a member")
        return await self._last.commit(positions)

    async def leave(self) -> None:
        """Spare the others the wait for our session to time out, if that can be done quickly."""
        with suppress(RecoverableError, TimeoutError):
            async with asyncio.timeout(_LEAVE_SECONDS):
                await self._leave()

    def _needs_new_member_id(self) -> bool:
        """A commit with no answer could still land on top of a later one, unless its member id is gone."""
        return bool(self._last and self._last.has_unanswered_commit)

    async def _leave(self) -> None:
        if self._member_id:
            request = LeaveGroupRequest(self.coordinator.group_id, self._member_id)
            answer = await self.coordinator.send(request, "group")
            if answer.error_code != Code.UNKNOWN_MEMBER_ID:
                self.coordinator.check(answer.error_code, "a request to leave")
            self._member_id = ""

    async def _try_to_join(self) -> Membership | None:
        """Returns None where the protocol asks for another round."""
        await self.subscription.refresh()
        group_id = self.coordinator.group_id
        joined = await self._ask(
            JoinGroupRequest(
                group_id,
                self.properties.session_timeout_ms,
                round(self._rebalance_seconds * 1000),
                self._member_id,
                None,
                ConsumerProtocol.PROTOCOL_TYPE,
                [(RoundRobin.name, RoundRobin.metadata(self.subscription.names).encode())],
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
        return Membership(
            self.coordinator,
            self.subscription,
            self.properties,
            joined.generation_id,
            joined.member_id,
            assigned(synced.member_assignment),
            self._offset_retention_ms,
        )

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
        topics, _ = await self._cluster.describe(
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
