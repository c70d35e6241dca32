"""A model of the broker that keeps a group: its offsets, and its conversions from one kind to the other.

It has no rebalance timeout. A member that holds up a rebalance is not removed, and so shows as a stall.
"""

from itertools import count
from types import SimpleNamespace as Answer

from aiokafka.errors import GroupCoordinatorNotAvailableError, NotCoordinatorForGroupError
from aiokafka.protocol.commit import OffsetFetchRequest
from aiokafka.protocol.group import HeartbeatRequest, JoinGroupRequest, LeaveGroupRequest, SyncGroupRequest

from kafka2bq.kafka.cluster import by_partition, by_topic
from kafka2bq.kafka.protocol.commit import ConsumerGroupCommitRequest, OffsetCommitRequest
from kafka2bq.kafka.protocol.errors import Code
from kafka2bq.kafka.protocol.groups import ConsumerGroupHeartbeatRequest
from tests.simulation.chance import Fault
from tests.simulation.classic_group import ClassicGroup
from tests.simulation.consumer_group import ConsumerGroup
from tests.simulation.members import Member, Sessions, partitions_in, write_assignment
from tests.simulation.topics import TOPIC_IDS

RETENTION_SECONDS = 12  # of offsets

_NO_GENERATION = _LEAVING = -1
_NO_OFFSET = -1, ""
_MOVED = GroupCoordinatorNotAvailableError.errno, NotCoordinatorForGroupError.errno
_TOPIC_NAMES = {topic_id: topic for topic, topic_id in TOPIC_IDS.items()}


class GroupCoordinator:
    def __init__(self, chance, outages, on_commit):
        self.offsets = {}  # by partition: (offset, metadata)
        self._committed_at = {}
        self._chance = chance
        self._outages = outages
        self._on_commit = on_commit
        self._owners = {}  # by partition: the member that was last given it. No broker checks that.
        self._ids = count(1)
        self._sessions = Sessions(chance, self._time_out)
        self._group = ClassicGroup(chance, self._sessions, self._owners)

    def serve(self, request):
        match request:
            case HeartbeatRequest():
                return Answer(error_code=self._group.heartbeat(request._member_id, request._generation_id))
            case ConsumerGroupHeartbeatRequest():
                return self._consumer_heartbeat(request)
            case OffsetCommitRequest() | ConsumerGroupCommitRequest():
                codes = self._commit(request.member_id, request.epoch, request.topics)
                return Answer(topics=by_topic((partition, (code,)) for partition, code in codes))
            case OffsetFetchRequest():
                return self._fetch(request._partitions)
            case JoinGroupRequest():
                return self._join(request._member_id, dict(request._group_protocols))
            case SyncGroupRequest():
                return self._group.sync(request._member_id, request._generation_id, request._group_assignment)
            case LeaveGroupRequest():
                return self._remove(request._member_id)
        raise NotImplementedError(request)

    # Offsets

    def expire_offsets(self):
        """For a group that has just become empty. A classic one counts their retention only from then."""
        if isinstance(self._group, ConsumerGroup) and not self._group.members:
            for partition in list(self.offsets):
                if self._chance.loop.time() > self._committed_at[partition] + RETENTION_SECONDS:
                    self._chance.note("the offset of", partition, "expires")
                    del self.offsets[partition]

    def _commit(self, member_id, epoch, topics):
        chance, positions = self._chance, by_partition(topics)
        denials = {each: self._denial(Fault.COMMITS_DENIED, each) for each in positions}
        allowed = [each for each in positions if not denials[each]]
        # Kafka takes a commit without a generation only while the group is empty. Assume the worst.
        error = 0 if epoch == _NO_GENERATION else self._group.fence_commit(member_id, epoch, allowed)
        is_stored = not error
        if is_stored and chance.strikes(Fault.COORDINATOR_MOVED, 0.15):  # before the write was replicated
            error, is_stored = chance.choice(_MOVED), chance.random() < 0.7
        codes = []
        for partition, position in positions.items():
            code = denials[partition] or (is_stored and self._store(member_id, partition, *position)) or error
            chance.note("commit by", member_id, "in", epoch, "of", partition, *position, "->", code)
            codes.append((partition, code))
        return codes

    def _store(self, member_id, partition, offset, metadata):
        if self._chance.strikes(Fault.PARTIAL_COMMIT, 0.2):
            return Code.UNKNOWN_TOPIC_OR_PARTITION
        code = Code.REQUEST_TIMED_OUT if self._chance.strikes(Fault.COMMIT_TIMEOUT, 0.05) else 0
        if not code or self._chance.random() < 0.5:
            self.offsets[partition] = offset, metadata
            self._committed_at[partition] = self._chance.loop.time()
            self._on_commit(partition, offset, self._owners.get(partition) == member_id)
        return code

    def _fetch(self, topics):
        entries = []
        for partition in sorted(partitions_in(topics)):
            code = self._denial(Fault.OFFSET_READS_DENIED, partition)
            position = _NO_OFFSET if code else self.offsets.get(partition, _NO_OFFSET)
            entries.append((partition, (*position, code)))
        return Answer(error_code=0, topics=by_topic(entries))

    def _denial(self, fault, partition):
        holds, topic = self._outages.holds, partition.topic
        is_denied = holds(fault, topic, 0.05) or holds(Fault.TOPIC_DENIED, topic, 0)
        return Code.TOPIC_AUTHORIZATION_FAILED if is_denied else 0

    # Members

    def _join(self, member_id, protocols):
        if isinstance(self._group, ConsumerGroup) and not self._group.members:
            self._group = ClassicGroup(
                self._chance, self._sessions, self._owners
            )  # Its generations start again.
        if member_id:
            return self._group.join(member_id, protocols)
        self._group.invite(member_id := f"member-{next(self._ids)}")
        return Answer(error_code=Code.MEMBER_ID_REQUIRED, member_id=member_id)

    def _consumer_heartbeat(self, request):
        if self._chance.has(Fault.CONSUMER_PROTOCOL_OFF):
            return _refusal(Code.UNSUPPORTED_VERSION)
        if any(self._outages.holds(Fault.TOPIC_DENIED, topic, 0) for topic in request.topics):
            return _refusal(Code.TOPIC_AUTHORIZATION_FAILED)
        if isinstance(self._group, ClassicGroup):
            if request.epoch or (self._group.members and self._chance.has(Fault.NO_CONVERSION)):
                return _refusal(Code.GROUP_ID_NOT_FOUND)
            self._convert_to_consumer_group()
        if request.epoch == _LEAVING:
            return self._remove(request.member_id)
        owned = partitions_in((_TOPIC_NAMES[each], numbers) for each, numbers in request.owned.items())
        return self._group.consumer_heartbeat(request.member_id, request.epoch, set(request.topics), owned)

    def _time_out(self, member_id):
        if member_id not in self._group.waiting:
            self._remove(member_id)

    def _remove(self, member_id):
        if member_id not in self._group.members:
            return _refusal(Code.UNKNOWN_MEMBER_ID)
        self._chance.note(member_id, "is out of the group")
        others = {each: member for each, member in self._group.members.items() if each != member_id}
        are_classic = others and all(member.protocols for member in others.values())
        if (
            isinstance(self._group, ConsumerGroup)
            and are_classic
            and not self._chance.has(Fault.NO_CONVERSION)
        ):
            self._convert_to_classic_group(others)
        else:
            self._group.remove(member_id)
        return Answer(error_code=0)

    def _convert_to_consumer_group(self):
        self._group.turn_away()
        self._become(ConsumerGroup(self._chance, self._sessions, self._owners, self._group))

    def _convert_to_classic_group(self, members):
        """Each is taken to hold its target, even where it has not reached it."""
        classic = {
            each: Member(member.protocols, assignment=write_assignment(member.target))
            for each, member in members.items()
        }
        self._become(ClassicGroup(self._chance, self._sessions, self._owners, classic, self._group.epoch))
        self._group.rebalance()

    def _become(self, group):
        self._group = group
        if group.members:
            self._chance.note("converted to a", type(group).__name__, "of", *group.members)
        for member_id in group.members:
            self._sessions.renew(member_id)


def _refusal(code):
    return Answer(error_code=code, error_message=None)
