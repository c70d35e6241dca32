"""Kafka's classic protocol, in which all members join and one of them assigns."""

import asyncio
import math
from collections.abc import Mapping
from typing import Any, ClassVar

from aiokafka.coordinator.protocol import ConsumerProtocol
from aiokafka.protocol.group import HeartbeatRequest, JoinGroupRequest, LeaveGroupRequest, SyncGroupRequest

from kafka2bq.kafka.cluster import by_topic
from kafka2bq.kafka.group.assignor import Share, Wish, assign
from kafka2bq.kafka.group.commits import Codes, Evicted
from kafka2bq.kafka.group.embedded import pack_share, pack_wish, unpack_share, unpack_wish
from kafka2bq.kafka.group.membership import REJOIN_MARGIN_SECONDS, Membership
from kafka2bq.kafka.protocol.commit import OffsetCommitRequest
from kafka2bq.kafka.protocol.errors import Code
from kafka2bq.model import Partition, Position, RecoverableError
from kafka2bq.runtime import Supervisor, now, retry_forever
from kafka2bq.telemetry import report_retry

COOPERATIVE, EAGER = "cooperative-sticky", "roundrobin"

_STRAGGLER_SECONDS = 2  # Partitions that have drained wait this long for the rest, to save a rebalance.


class ClassicMembership(Membership):
    # The group takes one that all members offer, so it is eager until the last older replica has left.
    ASSIGNORS: ClassVar[tuple[str, ...]] = (COOPERATIVE, EAGER)
    OFFSET_RETENTION_MS: ClassVar[int] = -1  # the brokers' own

    _joined_generation = 0  # It is ahead of the claim's until SyncGroup is answered.
    _withheld: frozenset[Partition] = frozenset()  # from the others, until we join without them
    _handover: asyncio.TimerHandle | None = None
    _overdue_at = math.inf  # when the session has ended, if the request that we await did not arrive

    async def leave(self) -> None:
        if self.member_id:
            request = LeaveGroupRequest(self._coordinator.group_id, self.member_id)
            answer = await self._coordinator.send(request, "group")
            if answer.error_code != Code.UNKNOWN_MEMBER_ID:
                self._coordinator.check(answer.error_code, "a request to leave")

    @property
    def _hands_over_together(self) -> bool:
        return self.protocol == EAGER

    async def _take_part(self) -> None:
        while self.claim.partitions or not self._is_leaving:
            if await retry_forever(self._join, through=RecoverableError):
                async with Supervisor() as supervisor:
                    supervisor.spawn_daemon(self._beat())
                    await self._has_news.wait()
                    if self.protocol == EAGER:
                        await self._revoke_all()

    def _report_release(self) -> None:
        if self._withheld - self._target - self.claim.partitions:
            if not self._revoking:
                self._has_news.set()
            elif not self._handover:
                self._handover = self._supervisor.call_later(_STRAGGLER_SECONDS, self._has_news.set)

    async def _join(self) -> bool:
        """Returns False where the protocol asks for another round."""
        await self._refresh_topics()
        group_id, wish = self._coordinator.group_id, self._wish()
        joined = await self._ask(
            JoinGroupRequest(
                group_id,
                self._properties.session_timeout_ms,
                round(self._rebalance_seconds * 1000),
                self.member_id,
                None,
                ConsumerProtocol.PROTOCOL_TYPE,
                [(assignor, pack_wish(wish)) for assignor in self.ASSIGNORS],
            )
        )
        if not joined:
            return False
        self.member_id, generation = joined.member_id, joined.generation_id
        if not self._is_claim_unbroken(joined):
            await self._drop(self.claim.partitions)
        self._joined_generation = generation
        shares = await self._assign(joined) if joined.leader_id == self.member_id else []
        if not (
            synced := await self._ask(SyncGroupRequest(group_id, generation, self.member_id, None, shares))
        ):
            return False
        share, self.protocol = unpack_share(synced.member_assignment), joined.group_protocol
        await self._drop(self._given_away(generation, share))
        self._withheld = wish.owned | share.partitions if self.protocol == COOPERATIVE else frozenset()
        self._accept(generation, share.partitions - share.revoking)
        self._report_release()
        return True

    def _wish(self) -> Wish:
        if self._handover:
            self._handover.cancel()
        self._withheld, self._handover = frozenset(), None
        self._subscribe_to()
        topics = frozenset(() if self._is_leaving else self._subscription.names)
        return Wish(topics, self.claim.epoch, self.claim.partitions, frozenset(self._revoking))

    def _is_claim_unbroken(self, joined: Any) -> bool:
        """Whether each assignment since ours was made by someone who knew what we hold.

        A group that a broker has converted to the consumer protocol has no leader. The broker knows only
        the last assignment that was handed out.
        """
        known = self._joined_generation if joined.leader_id else self.claim.epoch
        return joined.group_protocol == COOPERATIVE and joined.generation_id in (known, known + 1)

    def _given_away(self, generation: int, share: Share) -> frozenset[Partition]:
        """Those that may have another owner already, since a conversion made the broker forget our claim.

        One that we are to drain would be in a leader's share, and a broker would have kept our epoch for it.
        """
        return self.claim.partitions - share.partitions if generation != self.claim.epoch else frozenset()

    async def _assign(self, joined: Any) -> list[tuple[str, bytes]]:
        wishes = {member[0]: unpack_wish(member[-1]) for member in joined.members}
        if joined.group_protocol == EAGER:
            wishes = {member: Wish(wish.topics) for member, wish in wishes.items()}
        topics, _ = await self._cluster.describe({topic for each in wishes.values() for topic in each.topics})
        # What is held must be in its owner's share, even if its topic is unwanted, or hidden from us.
        unlisted = {each for wish in wishes.values() for each in wish.owned if each.topic not in topics}
        shares = assign(unlisted.union(*topics.values()), wishes)
        return [(member, pack_share(share)) for member, share in shares.items()]

    async def _ask(self, request: Any) -> Any:
        """The coordinator answers once the others are ready, and keeps our session alive until then."""
        deadline = self._session.when()
        self._end_session_at(None)
        self._overdue_at = deadline or math.inf
        try:
            answer = await self._coordinator.send(
                request, "group", self._rebalance_seconds + REJOIN_MARGIN_SECONDS
            )
        finally:
            is_overdue, self._overdue_at = now() > self._overdue_at, math.inf
            self._end_session_at(deadline)
        match answer.error_code:
            case Code.MEMBER_ID_REQUIRED:
                self.member_id = answer.member_id
            case Code.UNKNOWN_MEMBER_ID if not self.protocol:
                self.member_id = ""
            case Code.UNKNOWN_MEMBER_ID:
                raise Evicted("the group has moved on (UNKNOWN_MEMBER_ID)")
            case Code.REBALANCE_IN_PROGRESS | Code.ILLEGAL_GENERATION:
                self._renew_session()
            case code:
                self._coordinator.check(code, "a request to join")
                # A converted group answers at once, and takes in a member that it has removed as a new one.
                if is_overdue and isinstance(request, JoinGroupRequest) and not answer.leader_id:
                    raise Evicted("no request to join got through within session.timeout.ms")
                self._renew_session()
                return answer
        return None

    async def _beat(self) -> None:
        request = HeartbeatRequest(self._coordinator.group_id, self.claim.epoch, self.member_id)
        while True:
            await asyncio.sleep(self._properties.heartbeat_interval_ms / 1000)
            try:
                # A dead connection must leave time in the session to try another.
                code = (await self._coordinator.send(request, "group", self._session_seconds / 3)).error_code
                if code in (Code.UNKNOWN_MEMBER_ID, Code.ILLEGAL_GENERATION):
                    raise Evicted(f"the group has moved on ({Code(code).name})")
                if code == Code.REBALANCE_IN_PROGRESS:
                    self._has_news.set()
                else:
                    self._coordinator.check(code, "a heartbeat")
                self._renew_session()
            except RecoverableError as error:
                report_retry(error)

    async def _send_commit(self, epoch: int, positions: Mapping[Partition, Position]) -> Codes:
        if now() > self._overdue_at:  # The answer will show whether we have been a member throughout.
            return dict.fromkeys(positions, Code.REBALANCE_IN_PROGRESS)
        group_id, offsets = self._coordinator.group_id, by_topic(positions.items())
        request = OffsetCommitRequest(group_id, self.member_id, epoch, offsets, self.OFFSET_RETENTION_MS)
        return await self._coordinator.commit(request)
