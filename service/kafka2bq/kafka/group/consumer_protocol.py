"""The consumer protocol (KIP-848), in which the broker assigns, and heartbeats carry all that is said."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID, uuid4

from kafka2bq.kafka.cluster import by_topic
from kafka2bq.kafka.group.commits import FENCED, Codes, Evicted
from kafka2bq.kafka.group.embedded import numbers_by_topic
from kafka2bq.kafka.group.membership import Membership
from kafka2bq.kafka.protocol.commit import ConsumerGroupCommitRequest
from kafka2bq.kafka.protocol.errors import Code, UnsupportedError
from kafka2bq.kafka.protocol.groups import ConsumerGroupHeartbeatRequest
from kafka2bq.model import Partition, Position, RecoverableError
from kafka2bq.runtime import retry_forever, wait_for_signal

_JOINING, _LEAVING = 0, -1  # as epochs
_BEATS_IN_A_SESSION = 3


class ProtocolRefused(Exception):
    """The brokers lack the consumer protocol, or will not convert this group to it."""


class ConsumerMembership(Membership):
    KEEPS_FORBIDDEN_TOPICS = False  # One of them would have the broker refuse every heartbeat.

    def __init__(self, *parts: Any) -> None:
        super().__init__(*parts)
        self.member_id = str(uuid4())
        self._topic_ids: dict[str, UUID] = {}  # under which our partitions were assigned
        self._assigned: set[tuple[UUID, int]] = set()

    async def leave(self) -> None:
        answer = await self._send_heartbeat(_LEAVING, [])
        if answer.error_code not in (*FENCED, Code.GROUP_ID_NOT_FOUND):
            self._coordinator.check(answer.error_code, "a request to leave")

    @property
    def _hands_over_together(self) -> bool:
        return True

    async def _take_part(self) -> None:
        await retry_forever(self._refresh_topics, through=RecoverableError)
        while True:
            await wait_for_signal(self._has_news, await retry_forever(self._beat, through=RecoverableError))

    def _report_release(self) -> None:
        if not (self._revoking or self._is_leaving):
            self._has_news.set()

    async def _beat(self) -> float:
        """Returns the seconds until the next."""
        try:
            answer = await self._send_heartbeat(self.claim.epoch, sorted(self._subscribe_to()))
        except UnsupportedError:
            raise ProtocolRefused("Kafka before 4.0 lacks it.") from None
        await self._heed(answer)
        interval: float = answer.heartbeat_interval.total_seconds()
        # The broker does not say how long its sessions are.
        self._session_seconds = max(self._session_seconds, _BEATS_IN_A_SESSION * interval)
        self._renew_session()
        target = await self._resolve(answer.assignment)
        self.protocol = "consumer"
        self._accept(answer.member_epoch, target)
        return interval

    async def _send_heartbeat(self, epoch: int, topics: list[str]) -> Any:
        held = numbers_by_topic(self.claim.partitions)
        request = ConsumerGroupHeartbeatRequest(
            self._coordinator.group_id,
            self.member_id,
            epoch,
            self._properties.client_rack,
            self._rebalance_seconds,
            topics,
            {self._topic_ids[topic]: numbers for topic, numbers in held},
        )
        # A dead connection must leave time in the session to try another.
        return await self._coordinator.send(request, "group", self._session_seconds / _BEATS_IN_A_SESSION)

    async def _heed(self, answer: Any) -> None:
        code = answer.error_code
        if code in (Code.UNSUPPORTED_VERSION, Code.GROUP_ID_NOT_FOUND) and self.claim.epoch == _JOINING:
            raise ProtocolRefused(answer.error_message or Code(code).name)
        if code in (*FENCED, Code.GROUP_ID_NOT_FOUND):
            raise Evicted(f"the group has moved on ({Code(code).name})")
        if code == Code.TOPIC_AUTHORIZATION_FAILED:
            await self._refresh_topics()
        self._coordinator.check(code, "a heartbeat")

    async def _resolve(self, assignment: Any) -> frozenset[Partition]:
        """A topic whose name we do not know yet waits for the next heartbeat."""
        assigned = self._assigned
        if assignment:
            assigned = {(each.topic_id, n) for each in assignment.topic_partitions for n in each.partitions}
        if assigned != self._assigned or len(assigned) != len(self._target):
            await self._refresh_topics()
        # An offset that was read in a topic must not be committed to a later one of the same name.
        ids = {
            topic: found for topic in self._subscription.topics if (found := self._cluster.topic_id(topic))
        }
        await self._drop_topics({topic for topic, was in self._topic_ids.items() if ids.get(topic) != was})
        self._topic_ids, self._assigned = ids, assigned
        names = {found: topic for topic, found in ids.items()}
        return frozenset(Partition(names[topic], number) for topic, number in assigned if topic in names)

    async def _send_commit(self, epoch: int, positions: Mapping[Partition, Position]) -> Codes:
        group_id, offsets = self._coordinator.group_id, by_topic(positions.items())
        request = ConsumerGroupCommitRequest(group_id, self.member_id, epoch, offsets, self._topic_ids)
        codes = await self._coordinator.commit(request)
        if {Code.STALE_MEMBER_EPOCH, Code.UNKNOWN_TOPIC_ID}.intersection(codes.values()):
            self._has_news.set()
        return codes
